"""A view: the sentences, figures and tables of one page or one result, and where they came from."""

import json
from dataclasses import dataclass, field
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from numlens.core import files, latex
from numlens.core.export import records
from numlens.errors import InputError
from numlens.views import documents, folders
from numlens.views.links import Link


@dataclass(frozen=True)
class Finding:
    sentence: str

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class Origin:
    """The model behind what follows."""

    facts: str
    recorded: bool = False

    def __str__(self) -> str:
        return f"{'Recorded result from' if self.recorded else 'Computed by'} {self.facts}"


@dataclass(frozen=True, eq=False)
class Chart:
    name: str
    figure: go.Figure
    about: str = ""  # its own sentence, where the finding above is about something else
    title: str = ""  # what a list calls it, where its name does not say enough

    @property
    def label(self) -> str:
        return self.title or label(self.name)

    def to_plain(self) -> dict[str, Any]:
        """JSON's types, and no theme: Streamlit's holds stand-ins for colours that only its pages replace."""
        plain: dict[str, Any] = json.loads(self.figure.to_json())
        plain["layout"].pop("template", None)
        return plain


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    rows: pd.DataFrame  # a column "link" holds links into the app, relative to any page


@dataclass(frozen=True)
class Note:
    """A remark on what stands beside it, in plain text."""

    text: str
    warning: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Reading:
    label: str
    value: str
    detail: str = ""  # under the value, such as its interval
    hint: str = ""

    def __str__(self) -> str:
        text = f"{self.label}: {self.value}"
        return f"{text} ({self.detail})" if self.detail else text


@dataclass(frozen=True)
class Readings:
    """A row of single figures."""

    name: str
    readings: list[Reading]

    def __str__(self) -> str:
        return "; ".join(map(str, self.readings))


Part = Finding | Origin | Note | Readings | Chart | Table


@dataclass(frozen=True)
class Panel:
    """What can stand alone on a slide: a figure with its sentence, or a finding."""

    sentence: str
    origins: list[Origin]
    chart: Chart | None


def label(name: str) -> str:
    return name.replace("-", " ").capitalize()


def part_html(part: Part, place: int = 0) -> str:
    if isinstance(part, Table):
        return documents.table(label(part.name), part.rows.drop(columns="link", errors="ignore"))  # those need the app
    if isinstance(part, Chart):
        caption = escape(part.about or part.label)
        plot = documents.plot(documents.themed(part.to_plain()), place)
        return f"<figure><figcaption>{caption}</figcaption>{plot}</figure>"
    return f'<p class="{type(part).__name__.lower()}">{escape(str(part))}</p>'


@dataclass(eq=False)
class View:
    title: str
    parts: list[Part] = field(default_factory=list)
    link: Link | None = None
    problems: list[str] = field(default_factory=list)  # the errors that the page showed

    def __repr__(self) -> str:
        return f"<View {self.title}: {self.sentence}>"

    def __str__(self) -> str:
        """All but the figures and tables."""
        sentences = (part for part in self.parts if not isinstance(part, Chart | Table))
        return "\n".join([*map(str, sentences), *self.problems])

    def __add__(self, other: "View") -> "View":
        return View(self.title, self.parts + other.parts, self.link, self.problems + other.problems)

    def __contains__(self, name: str) -> bool:
        return any(getattr(part, "name", None) == name for part in self.parts)

    def __getitem__(self, name: str) -> Readings | Chart | Table:
        """The part of this name. Of a figure and its table, which may share one, the figure."""
        named = [part for part in self.parts if isinstance(part, Readings | Chart | Table)]
        tables_first = sorted(named, key=lambda part: not isinstance(part, Table))
        return {part.name: part for part in tables_first}[name]

    def only(self, *kinds: type) -> "View":
        """The parts of these kinds, for a page that draws them in different places."""
        return View(self.title, [part for part in self.parts if isinstance(part, kinds)])

    def split(self) -> tuple["View", "View"]:
        """The parts up to and with its finding, and the rest, for a page that puts widgets between them."""
        end = self.parts.index(self.only(Finding).parts[0]) + 1
        return View(self.title, self.parts[:end]), View(self.title, self.parts[end:])

    @property
    def sentence(self) -> str:
        return next((part.sentence for part in self.parts if isinstance(part, Finding)), "")

    @property
    def origins(self) -> list[Origin]:
        return [part for part in self.parts if isinstance(part, Origin)]

    @property
    def figures(self) -> dict[str, go.Figure]:
        return {part.name: part.figure for part in self.parts if isinstance(part, Chart)}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {part.name: part.rows for part in self.parts if isinstance(part, Table)}

    @property
    def panels(self) -> list[Panel]:
        """Each figure, under the finding and the origins that last came before it; then the first finding alone."""
        panels: list[Panel] = []
        sentence = ""
        sentence_is_used = False
        origins: list[Origin] = []
        for before, part in zip([None, *self.parts], self.parts, strict=False):
            if isinstance(part, Finding):
                sentence = part.sentence
                sentence_is_used = False
            elif isinstance(part, Origin):
                origins = [*origins, part] if isinstance(before, Origin) else [part]
                if sentence_is_used:  # this begins a new result, which the old finding says nothing about
                    sentence = ""
            elif isinstance(part, Chart):
                panels.append(Panel(part.about or sentence or part.label, origins or self.origins[:1], part))
                sentence_is_used = True
        if self.sentence:
            panels.append(Panel(self.sentence, panels[0].origins if panels else self.origins, None))
        return panels

    def html(self) -> str:
        """One page that needs no network, and holds no full path of a model's folder."""
        problems = "".join(f'<p role="alert">{escape(message)}</p>' for message in self.problems)
        link = f"<footer>The live view, in NumLens: <code>{escape(str(self.link))}</code></footer>" if self.link else ""
        parts = "".join(part_html(part, place) for place, part in enumerate(self.parts))
        body = f"<main><h1>{escape(self.title)}</h1>{problems}{parts}{link}</main>"
        return documents.document(self.title, folders.without_paths(body, self._paths()), bool(self.figures))

    def _paths(self) -> set[str]:
        sentences = [str(part) for part in self.parts if isinstance(part, Finding | Origin | Note)]
        paths = folders.paths_in(sentences + self.problems)
        if self.link:
            paths |= folders.paths_among(chain.from_iterable(self.link.query.values()))
        for rows in self.tables.values():
            shown = rows.head(documents.MOST_ROWS).select_dtypes(exclude="number")
            paths |= folders.paths_among(shown.to_numpy().flat)
        return paths

    def latex(self, name: str | None = None) -> str:
        """One table, or all, each under a comment with its name. They need the booktabs package."""
        if name is not None and name not in self.tables:
            raise InputError(f"This view has no table {name[:40]!r}. It has: {', '.join(self.tables) or 'none'}.")
        return "\n".join(f"% {key}\n{latex.table(rows)}" for key, rows in self.tables.items() if name in (None, key))

    def save(self, path: str | Path) -> Path:
        """Write `html()` to a file. Another file of that name is kept, as NAME-earlier-1 and so on."""
        path = files.require_new(Path(path), again=True)
        files.write_keeping(path, self.html().encode())
        return path

    def to_dict(self) -> dict[str, Any]:
        """What `numlens export --json` prints."""
        return {
            "title": self.title,
            "link": self.link and str(self.link),
            "finding": self.sentence,
            "origins": [str(origin) for origin in self.origins],
            "problems": self.problems,
            "notes": [str(part) for part in self.parts if isinstance(part, Note | Readings)],
            "figures": {part.name: part.to_plain() for part in self.parts if isinstance(part, Chart)},
            "tables": {name: records(rows) for name, rows in self.tables.items()},
        }

    def _ipython_display_(self) -> None:
        """Figures go through Plotly's own renderer, which knows each kind of notebook."""
        from IPython.display import HTML, display

        for part in self.parts:
            if isinstance(part, Chart):
                display(documents.themed(part.to_plain()))
            else:
                # The classes keep a notebook from reading what stands between two dollar signs as a formula.
                display(HTML(f'<div class="tex2jax_ignore mathjax_ignore">{part_html(part)}</div>'))
