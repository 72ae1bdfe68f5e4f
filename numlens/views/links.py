"""The app's pages, and links to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import parse_qs, urlencode, urlsplit

from numlens.engine.identity import DEFAULT_MODEL, hub_name
from numlens.errors import InputError

NAVIGATION = {
    "One pair": {"Compare": "app.py"},
    "Many pairs": {"Behaviour": "pages/behaviour.py", "Surrogates": "pages/surrogates.py"},
    "Inside the model": {"Subspaces": "pages/subspaces.py", "Neurons": "pages/neurons.py"},
    "Other studies": {
        "Arithmetic": "pages/arithmetic.py",
        "Scales": "pages/scales.py",
        "Multiplication": "pages/multiplication.py",
    },
    "On stage": {"Tour": "pages/tour.py", "Talk": "pages/talk.py"},
    "Models": {"Side by side": "pages/versus.py", "Models": "pages/models.py"},
}
#: What a visitor learns on each page. The sidebar leads with this, and the title stands beside it.
PLAIN_NAMES = {
    "Compare": "Which is larger?",
    "Behaviour": "Where it errs",
    "Surrogates": "The rule it follows",
    "Subspaces": "Where it keeps size",
    "Neurons": "What its neurons do",
    "Arithmetic": "How it does sums",
    "Scales": "Its number line",
    "Multiplication": "How it multiplies",
    "Tour": "The story in brief",
    "Talk": "Your own slides",
    "Side by side": "Which does better",
    "Models": "What is installed",
}
#: The views that lead their pages. A link that has choices, and names no view, means another.
OPENING_VIEWS = {"Behaviour": {"view": "tipping points"}}
FILES = {title: path for pages in NAVIGATION.values() for title, path in pages.items()}
#: What stands for each page in a link. Compare is the root.
_PATHS = {title: "" if path == "app.py" else PurePosixPath(path).stem for title, path in FILES.items()}


def opening_choices(page: str, model: str) -> dict[str, str]:
    """What a page opens on when its link has no choices at all. Compare opens on a pair that the model gets wrong."""
    if page != "Compare":
        return OPENING_VIEWS.get(page, {})
    if hub_name(model) == DEFAULT_MODEL:
        return {"a": "4500 g", "b": "3 kg"}
    return {"a": "900 cm", "b": "2 m"}


@dataclass(frozen=True)
class Link:
    """A page, by its title, and the choices made on it. A choice may have several values."""

    page: str
    query: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, text: str) -> "Link":
        """From a browser's address, with or without its host."""
        text = text.strip()
        is_wrapped = text[:1] + text[-1:] in ("<>", '""', "''")
        try:
            parts = urlsplit(text[1:-1] if is_wrapped else text)
        except ValueError as error:
            raise InputError(f"{text[:80]!r} is no link: {error}.") from None
        path = parts.path
        if parts.scheme and not parts.netloc:  # in "localhost:8501/tour", the host passes for a scheme
            path = path.partition("/")[2]
        name = path.rstrip("/").rpartition("/")[2].lower()
        if ":" in name or name in (".", "localhost", "compare"):
            name = ""
        titles = {path: title for title, path in _PATHS.items()}
        if name not in titles:
            raise InputError(
                f"NumLens has no page {name[:40]!r}. Copy the link from the browser, as in '/?a=110+cm&b=1.2+m'. "
                f"The other pages are: {', '.join(filter(None, titles))}."
            )
        return cls(titles[name], parse_qs(parts.query, keep_blank_values=True))

    @classmethod
    def to(cls, page: str, **choices: str) -> "Link":
        return cls(page, {key: [value] for key, value in choices.items()})

    def choosing(self, **choices: str) -> "Link":
        return Link(self.page, {**self.query, **Link.to(self.page, **choices).query})

    def __str__(self) -> str:
        """From the app's root. All that was typed is percent-encoded."""
        path = f"/{_PATHS[self.page]}"
        return f"{path}?{urlencode(self.query, doseq=True)}" if self.query else path

    @property
    def name(self) -> str:
        """For files."""
        return _PATHS[self.page] or "compare"

    def text(self, key: str, default: str = "") -> str:
        return self.query[key][-1] if self.query.get(key) else default

    def texts(self, key: str) -> list[str]:
        return [value for value in self.query.get(key, ()) if value]
