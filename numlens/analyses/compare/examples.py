"""The example pairs, with each shipped model's recorded results, so that a page has an answer at once."""

from dataclasses import dataclass, replace
from functools import cache

from numlens.analyses.spelling.grid import Respelled
from numlens.core import files, home
from numlens.engine.identity import DEFAULT_MODEL, SECOND_MODEL, SMALLER_MODEL, hub_name
from numlens.quantities import Pair, read_pair
from numlens.quantities.variables import unitless
from numlens.task.explanations import Flow, Heads, Heuristics
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import Neuron, Outcome, Verdict
from numlens.task.unlabelled import unlabelled_family, unlabelled_neurons

Texts = tuple[str, str]

#: What a link to Compare means that names no pair. Every model has it among its examples.
DEFAULT_PAIR = ("110 cm", "1.2 m")
EXAMPLES = (
    DEFAULT_PAIR,
    ("0.3 km", "850 m"),
    ("900 cm", "2 m"),
    ("5 kg", "8 lb"),
    ("6 ft 9 in", "2 m"),
    ("9.11", "9.9"),
)
FILE, SECOND_FILE = "examples.json", "examples-second.json"

CHOSEN = "This pair was chosen because the model gets it wrong in both orders."

_SUFFIXES = {SECOND_MODEL: "-second", DEFAULT_MODEL: "-smollm3"}
_CHOSEN: dict[str, tuple[Texts, ...]] = {
    SMALLER_MODEL: (("900 cm", "2 m"),),
    DEFAULT_MODEL: (("4500 g", "3 kg"),),
}


def chosen_errors(model: str) -> tuple[Texts, ...]:
    """Example pairs that were chosen because this model gets them wrong in both orders."""
    return (*_CHOSEN.get(hub_name(model), ()), *(one.texts for one in examples_of(model) if one.screened))


def was_chosen(verdict: Verdict) -> bool:
    """Under another prompt or dtype, a chosen pair need not be an error."""
    texts, erred = (verdict.pair.first.text, verdict.pair.second.text), verdict.correct is False
    return erred and not verdict.orders_disagree and texts in chosen_errors(verdict.model.name)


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
class Example:
    """A recorded comparison, with the same names as a live one."""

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

    def flow(self, source: Texts | None = None) -> Flow | None:
        return self.default_flow if self.default_flow and source in (None, self.default_flow.source) else None

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.made_for.model, self.made_for.prompt, read_pair(*self.texts), self.outcome)


@dataclass(frozen=True)
class Examples:
    examples: list[Example]


def _as_shown(example: Example) -> Example:
    if not unitless(example.verdict.pair):
        return example
    pulls = example.heuristics
    pulls = pulls and replace(pulls, families=list(map(unlabelled_family, pulls.families)))
    return replace(example, neurons=unlabelled_neurons(example.neurons), heuristics=pulls)


@cache
def recorded_examples(file: str = FILE) -> list[Example]:
    path = home.RECORDED / file
    return list(map(_as_shown, files.load_json(path, "examples", Examples).examples)) if path.exists() else []


def examples_of(model: str) -> list[Example]:
    """Those that were recorded on the model with this short name or hub name; with no name, on the default one."""
    name = hub_name(model) or DEFAULT_MODEL
    return [one for one in recorded_examples(recorded_file("examples", name)) if one.made_for.model.name == name]


def find_example(model: str, prompt: Prompt, pair: Pair) -> Example | None:
    wanted = (prompt, (pair.first.text, pair.second.text))
    return next((one for one in examples_of(model) if (one.made_for.prompt, one.texts) == wanted), None)
