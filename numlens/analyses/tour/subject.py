"""The model and the pair that a tour is about, and the recorded results that stand in for what cannot be computed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numlens
from numlens.analyses.compare.examples import Example, Texts, examples_of
from numlens.analyses.compare.recording import tour_pairs
from numlens.analyses.compare.view import Compared
from numlens.analyses.tour.step import Source
from numlens.engine.identity import DEFAULT_MODEL, brief_name, hub_name, shipped
from numlens.quantities import Pair
from numlens.task.prompts import distinct_pair
from numlens.task.provenance import Provenance
from numlens.task.results import Verdict
from numlens.views.links import Link
from numlens.views.options import link_to
from numlens.views.view import Origin

if TYPE_CHECKING:
    from numlens.engine.model import Model


def favoured(pair: Pair, value: float) -> str:
    """The first quantity for a positive value, and the second for a negative one."""
    return pair.second.text if value < 0 else pair.first.text


def against(texts: Texts) -> str:
    return " against ".join(texts)


def kind_name(kind: str) -> str:
    """As in "comparisons of mass"."""
    return "bare numbers" if kind == "number" else kind


@dataclass(frozen=True)
class Shown:
    """A comparison that a step shows: the typed pair's, or a recorded one in its place."""

    result: Compared
    source: Source

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def pair(self) -> Pair:
        return self.verdict.pair

    def on_compare(self, **choices: str) -> Link:
        first, second = self.pair.texts()
        return link_to("Compare", self.result.made_for, a=first, b=second, **choices)


class Subject:
    def __init__(self, model: "Model | str | None", a: str | None, b: str | None) -> None:
        self.model = None if isinstance(model, str) else model
        if self.model:
            self.name = self.model.name
        else:
            self.name = model if isinstance(model, str) and model else DEFAULT_MODEL
        #: The model whose recorded results stand in.
        self.recorded_model = self.name if shipped(self.name) and examples_of(self.name) else DEFAULT_MODEL
        first, second = tour_pairs(self.recorded_model)[0]
        self.pair = distinct_pair(first if a is None else a, second if b is None else b)
        self._live: Compared | None = None

    @property
    def shown(self) -> Shown:
        """The typed pair on the running model, or else the nearest recorded one."""
        if self.model is None:
            return self.recorded()
        if self._live is None:
            self._live = numlens.compare(self.model, *self.pair.texts())
        return Shown(self._live, Source(Origin(f"{self._live.made_for}.")))

    def example(self, has_part: Callable[[Example], object] = bool) -> Example | None:
        """The recorded example that has some part: the typed pair before the opening one, and this model's first."""
        for model in (self.recorded_model, DEFAULT_MODEL):
            examples = {example.texts: example for example in examples_of(model)}
            for texts in (self.pair.texts(), tour_pairs(model)[0]):
                if texts in examples and has_part(examples[texts]):
                    return examples[texts]
        return None

    def recorded(self, has_part: Callable[[Example], object] = bool) -> Shown:
        """That example, with a notice of what it stands in for. If none has the part, the nearest one without it."""
        example = self.example(has_part) or self.example()
        assert example
        notices = [self.other_model_notice(example.made_for)]
        if example.texts != self.pair.texts():
            notices.append(f"Your pair needs the model, so this is {against(example.texts)}.")
        origin = Origin(f"{example.made_for}.", recorded=True)
        return Shown(example, Source(origin, " ".join(filter(None, notices))))

    def other_model_notice(self, made_for: Provenance) -> str:
        if made_for.model.name == hub_name(self.name):
            return ""
        return f"{brief_name(hub_name(self.name))} has no such result here, so this is another model's."
