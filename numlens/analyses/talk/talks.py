"""A talk: pinned figures in a sequence. Its file holds the figures themselves, so it plays without a model."""

import re
import textwrap
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

import plotly.graph_objects as go

from numlens.analyses.talk import stored_links
from numlens.core import cache, files
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.errors import InputError, StoredFileError
from numlens.prose import counted
from numlens.views import documents, folders, style
from numlens.views.links import Link
from numlens.views.view import Finding, Origin, Panel, View, part_html

CURRENT = "current"
MAX_SLIDES = 60
MAX_BYTES = 20_000_000
MAX_CHARACTERS = 600

#: Kinds of trace that draw from their own data alone. Maps and images fetch from the addresses in them.
_TRACES = {"bar", "box", "contour", "heatmap", "histogram", "scatter", "scattergl", "violin", "waterfall"}
_FETCHING = ("images", "map", "geo", "template")


@dataclass(frozen=True)
class Slide:
    name: str
    sentence: str
    origins: list[Origin]
    link: str | None  # to the live view, from the app's root
    figure: dict[str, Any] | None  # Plotly's JSON; None for a sentence alone
    #: What a page's buttons know it by, wherever it has moved meanwhile. A file's slides get one if they have none.
    key: str = field(default="", compare=False)

    @classmethod
    def of(cls, view: View, panel: Panel) -> "Slide":
        name = f"{view.title}: {panel.chart.label if panel.chart else 'Finding'}"
        figure = panel.chart.to_plain() if panel.chart else None
        return cls(name, panel.sentence, panel.origins, str(view.link) if view.link else None, figure, uuid4().hex)

    @property
    def paths(self) -> set[str]:
        """The full paths that it names."""
        paths = folders.paths_in([self.sentence, *map(str, self.origins)])
        if self.link:
            paths |= folders.paths_among(chain.from_iterable(Link.read(self.link).query.values()))
        return paths

    def html(self, place: int, count: int) -> str:
        """As slide `place`, from 0, of `count`."""
        parts = [part_html(Finding(self.sentence))]
        if self.figure:
            plot = documents.plot(style.enlarged(documents.themed(self.figure)), place)
            parts.append(f'<div class="figure">{plot}</div>')
        parts += map(part_html, self.origins)
        parts.append(f'<div class="number">{place + 1} of {count}</div>')
        return f"<section>{''.join(parts)}</section>"

    def check(self) -> None:
        """Raise `ValueError` or `TypeError` unless it can be shown, and shown without a request."""
        if self.link is not None:
            Link.read(self.link)
        if self.figure is not None:
            drawn = go.Figure(self.figure)
            keys = drawn.layout.to_plotly_json().keys() & self.figure.get("layout", {}).keys()
            if set(self.figure) != {"data", "layout"} or any(key.startswith(_FETCHING) for key in keys):
                raise ValueError("not a layout of NumLens")
            if {trace.type for trace in drawn.data} - _TRACES:
                raise ValueError("not a trace of NumLens")


@dataclass(frozen=True)
class Talk(Result):
    """Each change gives a new talk. Slides count from 0."""

    shown_by = "talk.page:talk_view"
    title: str = "Talk"
    slides: tuple[Slide, ...] = ()

    def __repr__(self) -> str:
        return f"<Talk {self.title}: {counted(len(self.slides), 'slide')}>"

    def pinned(self, view: View, figure: str | None = None) -> "Talk":
        """With one more slide: the figure of this name, or else the view's first."""
        named = {panel.chart.name if panel.chart else "finding": panel for panel in view.panels}
        if not named:
            raise InputError("This view has no figure or finding to pin.")
        name = figure or next(iter(named))
        if name not in named:
            raise InputError(f"This view has no figure {name!r}. Choose from: {', '.join(named)}.")
        if len(self.slides) >= MAX_SLIDES:
            raise InputError(f"A talk has at most {MAX_SLIDES} slides. Remove one first.")
        return replace(self, slides=(*self.slides, Slide.of(view, named[name])))

    def _place(self, index: int) -> int:
        if not -len(self.slides) <= index < len(self.slides):
            raise InputError(f"This talk has {counted(len(self.slides), 'slide')}, and none at index {index}.")
        return index % len(self.slides)

    def without(self, index: int) -> "Talk":
        index = self._place(index)
        return replace(self, slides=self.slides[:index] + self.slides[index + 1 :])

    def moved(self, index: int, to: int) -> "Talk":
        others = self.without(index).slides
        to = max(to, 0)
        return replace(self, slides=(*others[:to], self.slides[index], *others[to:]))

    def worded(self, index: int, sentence: str) -> "Talk":
        """With the speaker's own sentence on one slide."""
        sentence = sentence.strip()
        if len(sentence) > MAX_CHARACTERS:
            raise InputError(f"A slide's sentence has at most {MAX_CHARACTERS} characters. Shorten it.")
        index = self._place(index)
        slides = list(self.slides)
        slides[index] = replace(slides[index], sentence=sentence)
        return replace(self, slides=tuple(slides))

    @property
    def _keys(self) -> list[str]:
        return [slide.key for slide in self.slides]

    def index(self, key: str) -> int:
        """Where the slide with this key is now."""
        if key not in self._keys:
            raise InputError("That slide is no longer in the talk: it was removed in another tab.")
        return self._keys.index(key)

    def is_same(self, other: "Talk") -> bool:
        """Equal, and with the same keys."""
        return self._keys == other._keys and self == other

    def with_new_keys(self) -> "Talk":
        """Its slides are new to every tab, even if this is the talk in progress as it was saved."""
        return replace(self, slides=tuple(replace(slide, key=uuid4().hex) for slide in self.slides))

    def undoing(self, before: "Talk", after: "Talk") -> "Talk":
        """As it was before a change. What another program has added, removed or reworded since then is kept."""
        now = {slide.key: slide for slide in self.slides}
        left_by_change = {slide.key: slide for slide in after.slides}
        slides = []
        for slide in before.slides:
            if now.get(slide.key) == left_by_change.get(slide.key):
                slides.append(slide)
            elif slide.key in now:
                slides.append(now[slide.key])
        known = {*before._keys, *after._keys}
        slides += [slide for slide in self.slides if slide.key not in known]
        if len(slides) > MAX_SLIDES:
            raise InputError(f"A talk has at most {MAX_SLIDES} slides. Remove some first.")
        return Talk(before.title if self.title == after.title else self.title, tuple(slides))

    def html(self) -> str:
        """One page that plays in any browser, without NumLens or a network. Models' folders lose their paths."""
        slides = "".join(slide.html(place, len(self.slides)) for place, slide in enumerate(self.slides))
        paths = {path for slide in self.slides for path in slide.paths}
        body = folders.without_paths(slides, paths) + documents.SLIDE_KEYS
        return documents.document(self.title, body, any(slide.figure for slide in self.slides))

    def to_bytes(self) -> bytes:
        data = files.to_json("talk", self)
        if len(data) > MAX_BYTES:
            raise InputError(f"A talk holds at most {MAX_BYTES / 1e6:.0f} MB. Remove a slide first.")
        return data

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Talk":
        """`name` is for messages."""
        if len(data) > MAX_BYTES:
            raise StoredFileError(f"{name} is over {MAX_BYTES / 1e6:.0f} MB, the most that a talk holds.")
        talk = files.from_json(data, name, "talk", _File)
        if len(talk.slides) > MAX_SLIDES:
            raise StoredFileError(f"{name} has {len(talk.slides):,} slides, and a talk has at most {MAX_SLIDES}.")
        try:
            for slide in talk.slides:
                slide.check()
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise files.damaged(name, "talk") from error
        keys = [slide.key for slide in talk.slides]
        if not all(re.fullmatch("[0-9a-f]{32}", key) for key in keys) or len(set(keys)) < len(keys):
            keys = [cache.digest(i, slide)[:32] for i, slide in enumerate(talk.slides)]
        slides = []
        for slide, key in zip(talk.slides, keys, strict=True):
            link = slide.link and stored_links.upgraded(slide.link)
            slides.append(replace(slide, key=key, link=link))
        return cls(talk.title, tuple(slides))

    def save(self, path: str | Path) -> Path:
        """As `html()` if the name ends in .html; otherwise as the file that `load` and the Talk page open.

        Another file of that name is kept, as NAME-earlier-1 and so on.
        """
        path = files.require_new(Path(path), again=True)
        is_html = path.suffix.lower() in (".html", ".htm")
        files.write_keeping(path, self.html().encode() if is_html else self.to_bytes())
        return path

    @classmethod
    def load(cls, path: str | Path) -> "Talk":
        """From a file, or by the name or title of a talk that the Talk page kept."""
        return TALKS.load(path)

    @classmethod
    def current(cls) -> "Talk":
        """The one in progress on the Talk page."""
        path = TALKS.path(CURRENT)
        return TALKS.open(path) if path.exists() else cls()


@dataclass(frozen=True)
class _File:
    """A talk without its defaults, under which any object would pass for an empty one."""

    title: str
    slides: tuple[Slide, ...]


def _read(path: Path) -> Talk:
    return Talk.from_bytes(files.read(path), path.name)


def _entry(talk: Talk) -> Entry:
    size = counted(len(talk.slides), "slide")
    if talk.slides:
        size += f", from “{textwrap.shorten(talk.slides[0].sentence, 50, placeholder='…')}”"
    return Entry(talk.title, size=size).opened_on("Talk", "saved")


TALKS = Store("talk", "talks", "{}.json", _read, _entry)
