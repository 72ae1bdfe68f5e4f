"""The example pairs, with each shipped model's recorded results, so that a page has an answer at once.

A recording holds one edit at a time. The errors among the examples were chosen for being wrong in both orders, and are
not typical pairs. `numlens record --only examples` makes them again.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from numlens.analyses.compare.effects import EditEffect
from numlens.analyses.compare.token_lens import PromptTokens, TokenLens
from numlens.analyses.spelling.grid import Respelled
from numlens.analyses.tipping.curve import Curve
from numlens.core import files, home
from numlens.engine.identity import DEFAULT_MODEL, SECOND_MODEL, SMALLER_MODEL, hub_name
from numlens.interventions.edits import Edits
from numlens.quantities import Pair, read_pair
from numlens.quantities.variables import unitless
from numlens.task.explanations import Flow, Heads, Heuristics
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.replies import Reply
from numlens.task.results import DIAL_POSITIONS, DialCurve, Neuron, Outcome, Verdict
from numlens.task.unlabelled import unlabelled_family, unlabelled_neurons

Texts = tuple[str, str]

#: What a link to Compare means that has other choices and names no pair. Every model has it among its examples.
DEFAULT_PAIR = ("110 cm", "1.2 m")
EXAMPLES = (
    DEFAULT_PAIR,
    ("0.3 km", "850 m"),
    ("900 cm", "2 m"),
    ("5 kg", "8 lb"),
    ("6 ft 9 in", "2 m"),
    ("9.11", "9.9"),
)
FILE = "examples.json"
SECOND_FILE = "examples-second.json"

CHOSEN = "This pair was chosen because the model gets it wrong in both orders."

_SUFFIXES = {SECOND_MODEL: "-second", DEFAULT_MODEL: "-smollm3"}
_CHOSEN: dict[str, tuple[Texts, ...]] = {
    SMALLER_MODEL: (("900 cm", "2 m"),),
    DEFAULT_MODEL: (("4500 g", "3 kg"),),
}


def chosen_errors(model: str) -> tuple[Texts, ...]:
    """Example pairs that were chosen because this model gets them wrong in both orders."""
    screened = [example.texts for example in examples_of(model) if example.screened]
    return (*_CHOSEN.get(hub_name(model), ()), *screened)


def was_chosen(verdict: Verdict) -> bool:
    """Under another prompt or dtype, a chosen pair need not be an error."""
    wrong_in_both_orders = verdict.correct is False and not verdict.orders_disagree
    return wrong_in_both_orders and verdict.pair.texts() in chosen_errors(verdict.model.name)


def fixed_pairs(model: str) -> tuple[Texts, ...]:
    """The example pairs that no screening decides."""
    if hub_name(model) != DEFAULT_MODEL:
        return EXAMPLES
    return (DEFAULT_PAIR, *_CHOSEN[DEFAULT_MODEL], ("900 cm", "2 m"), ("6 ft 9 in", "2 m"), ("9.11", "9.9"))


def example_pairs(model: str) -> tuple[Texts, ...]:
    return tuple(dict.fromkeys([*fixed_pairs(model), *chosen_errors(model)]))


def recorded_file(kind: str, model: str) -> str:
    """The name of a model's "examples" or "tour" among the recorded results."""
    return f"{kind}{_SUFFIXES.get(hub_name(model), '')}.json"


@dataclass(frozen=True)
class RecordedEffect:
    keywords: dict[str, Any]  # of `compare`
    effect: EditEffect


@dataclass(frozen=True)
class RecordedReply:
    made_for: Provenance  # with the prompt that left the model free
    reply: Reply


@dataclass(frozen=True)
class Example:
    """A recorded comparison, with the same names as a live one. An older recording lacks the later parts."""

    made_for: Provenance
    texts: Texts
    outcome: Outcome
    greedy: str
    neurons: list[Neuron]
    heuristics: Heuristics | None = None
    heads: Heads | None = None
    default_flow: Flow | None = None
    respelled: Respelled | None = None
    screened: bool = False  # picked from many candidates, as one of the model's most confident errors
    effects: list[RecordedEffect] = field(default_factory=list)  # each of one edit alone
    tipping_curve: Curve | None = None
    prompt_tokens: PromptTokens | None = None
    question_lens: TokenLens | None = None
    reply: RecordedReply | None = None

    def flow(self, source: Texts | None = None) -> Flow | None:
        if self.default_flow and source in (None, self.default_flow.source):
            return self.default_flow
        return None

    def token_lens(self, token: str | int = "all") -> TokenLens | None:
        if not (self.prompt_tokens and self.question_lens):
            return None
        wanted = self.prompt_tokens.positions(token)
        readings = [reading for reading in self.question_lens.readings if reading.position in wanted]
        return replace(self.question_lens, readings=readings) if readings else None

    def effect_of(self, edits: Edits) -> EditEffect | None:
        for recorded in self.effects:
            if Edits.checked(**recorded.keywords) == edits:
                return recorded.effect
        return None

    def dial_curve(self, cue: str) -> DialCurve | None:
        margins = dict.fromkeys(DIAL_POSITIONS, self.outcome.margin)
        controls = dict(margins)
        for decades in filter(None, DIAL_POSITIONS):
            effect = self.effect_of(Edits(shift={cue: decades}))
            if not (effect and effect.control):
                return None
            margins[decades] = effect.margin
            controls[decades] = effect.control.margin
        return DialCurve(self.made_for, self.texts, cue, margins, controls)

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.made_for.model, self.made_for.prompt, read_pair(*self.texts), self.outcome)


@dataclass(frozen=True)
class Examples:
    examples: list[Example]


def _as_shown(example: Example) -> Example:
    """Labels that were fitted on quantities with units say nothing about bare numbers."""
    if not unitless(example.verdict.pair):
        return example
    heuristics = example.heuristics
    if heuristics:
        heuristics = replace(heuristics, families=[unlabelled_family(family) for family in heuristics.families])
    return replace(example, neurons=unlabelled_neurons(example.neurons), heuristics=heuristics)


@cache
def recorded_examples(file: str = FILE) -> list[Example]:
    path = home.RECORDED / file
    if not path.exists():
        return []
    return [_as_shown(example) for example in files.load_json(path, "examples", Examples).examples]


def examples_of(model: str) -> list[Example]:
    """Those that were recorded on the model with this short name or hub name; with no name, on the default one."""
    name = hub_name(model) or DEFAULT_MODEL
    recorded = recorded_examples(recorded_file("examples", name))
    return [example for example in recorded if example.made_for.model.name == name]


def find_example(model: str, prompt: Prompt, pair: Pair) -> Example | None:
    for example in examples_of(model):
        if example.made_for.prompt == prompt and example.texts == pair.texts():
            return example
    return None
