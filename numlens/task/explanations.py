"""The computation behind one pair, as plain data: families of neurons, a map of patches, and attention heads.

Effects are in nats, and positive favours the first quantity. The map and the heads are of the typed order.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal, get_args

from numlens.core.result import Result
from numlens.errors import InputError
from numlens.task import advice
from numlens.task.named_tokens import TOKENS
from numlens.task.provenance import Provenance
from numlens.task.results import visible

FamilyName = Literal["number", "unit", "both", "other"]
FAMILIES: tuple[FamilyName, ...] = get_args(FamilyName)


_NEARLY = 0.8  # of a map's peak
_PART_WORDS = {
    "bias of position": "the order in which the two are named",
    "cost of copying": "that one answer is easier to copy",
    "both family": "from neurons that follow both cues",
    "other family": "from neurons that follow neither cue",
    "strongest heads": "from the strongest attention heads",
    "all other heads": "spread over many weak attention heads",
}


def read_family(text: str) -> FamilyName:
    for name in FAMILIES:
        if name == str(text).strip().lower():
            return name
    raise InputError(f"Unknown family {str(text)[:40]!r}. Choose from: {', '.join(FAMILIES)}.")


def towards(effect: float, texts: tuple[str, str]) -> str:
    """As in "0.49 nats towards 3 kg"."""
    favoured = texts[1] if effect < 0 else texts[0]
    return f"{abs(effect):.2f} nats towards {favoured}"


@dataclass(frozen=True)
class FamilyNeuron:
    """One neuron at one named token."""

    layer: int
    index: int
    token: str
    activation: float
    swapped_activation: float  # in the other order
    baseline: float  # its mean at that token, where silencing holds it
    effect: float  # its share of what silencing all the families does, in the mean of both orders
    label: str
    score: float  # of its best rule on held-out pairs, whether or not that holds
    coverage: float  # the score that chance would give

    @property
    def name(self) -> str:
        return f"{self.layer}.{self.index}"


@dataclass(frozen=True)
class FamilyRule:
    """The neurons of a family that follow one condition."""

    label: str  # such as "the second unit is cm or m", or "unexplained"
    effect: float
    size: int
    neurons: list[FamilyNeuron]  # the strongest first


@dataclass(frozen=True)
class Family:
    name: FamilyName
    effect: float  # the sum of its neurons'
    size: int
    rules: list[FamilyRule]  # the strongest first

    @property
    def neurons(self) -> list[FamilyNeuron]:
        """The strongest first."""
        neurons = [neuron for rule in self.rules for neuron in rule.neurons]
        return sorted(neurons, key=lambda neuron: -abs(neuron.effect))


@dataclass(frozen=True)
class HeadPull:
    """What one attention head brings to the decision token once the families are silenced."""

    layer: int
    index: int
    effect: float

    @property
    def name(self) -> str:
        return f"{self.layer}.{self.index}"


@dataclass(frozen=True)
class Heuristics(Result):
    """A margin in parts that add up to it. It iterates over the families of neurons, and `["unit"]` gives one."""

    shown_by = "compare.view:heuristics_view"

    made_for: Provenance
    texts: tuple[str, str]
    margin: float
    families: list[Family]  # empty where none were fitted for this model and prompt
    position_bias: float = 0.0
    copying: float = 0.0  # how much more readily one answer is written where there is nothing to decide
    heads: list[HeadPull] = field(default_factory=list)  # the strongest
    other_heads: float = 0.0

    def __iter__(self) -> Iterator[Family]:
        return iter(self.families)

    def __len__(self) -> int:
        return len(self.families)

    def __getitem__(self, which: int | str) -> Family:
        if not isinstance(which, str):
            return self.families[which]
        if not self.families:
            raise InputError(self.sentence)
        return self.families[FAMILIES.index(read_family(which))]

    @property
    def parts(self) -> dict[str, float]:
        """Each part's pull, by its name. With `leftover` they sum to the margin."""
        parts = {"bias of position": self.position_bias, "cost of copying": self.copying}
        parts |= {f"{family.name} family": family.effect for family in self.families}
        if self.heads:
            parts["strongest heads"] = sum(head.effect for head in self.heads)
            parts["all other heads"] = self.other_heads
        return parts

    @property
    def leftover(self) -> float:
        """The margin less its parts: the error of the estimates, and any route that is no attention head."""
        return self.margin - sum(self.parts.values())

    @property
    def sentence(self) -> str:
        if not self.families:
            return unfitted(self.made_for)
        sentence = (
            f"Unit neurons pull {towards(self['unit'].effect, self.texts)}, "
            f"and number neurons {towards(self['number'].effect, self.texts)}."
        )
        parts = self.parts
        largest = max(parts, key=lambda name: abs(parts[name]))
        if largest in ("unit family", "number family"):
            return sentence
        return f"{sentence} The largest part is {_PART_WORDS[largest]}: {towards(parts[largest], self.texts)}."

    def abridged(self, rules: int = 8, neurons: int = 5) -> "Heuristics":
        """With only each family's strongest rules and each rule's strongest neurons. Effects and sizes stay whole."""
        families = []
        for family in self.families:
            strongest = [replace(rule, neurons=rule.neurons[:neurons]) for rule in family.rules[:rules]]
            families.append(replace(family, rules=strongest))
        return replace(self, families=families)

    def to_dict(self) -> dict[str, Any]:
        families = [asdict(family) | {"neurons": list(map(asdict, family.neurons))} for family in self.families]
        return {
            "sentence": self.sentence,
            "parts": self.parts,
            "families": families,
            "heads": list(map(asdict, self.heads)),
            "leftover": self.leftover,
        }


def unfitted(made_for: Provenance) -> str:
    return (
        f"{made_for.model.name} has no families of neurons for this prompt ({made_for.prompt.label}). "
        f"Run {advice.preparing(made_for)} to fit them."
    )


@dataclass(frozen=True)
class Flow(Result):
    """What the margin would gain if the residual entering one block, at one token, were the source pair's."""

    shown_by = "compare.view:flow_view"

    made_for: Provenance
    texts: tuple[str, str]
    source: tuple[str, str]
    tokens: list[str]  # their names
    words: list[str]  # each token's text in the pair
    source_words: list[str]
    effects: list[list[float]]  # [layer][token]
    steps: int = 0  # where the map is estimated, the gradients that were averaged along the path to the source
    patched: list[int] = field(default_factory=list)  # the layers that were patched for real
    #: What the peak's patch does at the decision token alone. The rest of its effect is on the answers' later tokens.
    peak_choice: float | None = None

    def effect(self, layer: int, token: str) -> float:
        return self.effects[layer][self.tokens.index(token)]

    @property
    def peak(self) -> tuple[int, str]:
        """The layer and token of the largest effect."""
        cells = ((layer, token) for layer in range(len(self.effects)) for token in self.tokens)
        return max(cells, key=lambda cell: abs(self.effect(*cell)))

    @property
    def sentence(self) -> str:
        layer, token = self.peak
        effect = towards(self.effect(layer, token), self.texts)
        if layer not in self.patched:
            effect = f"an estimated {effect}"
        opening = f"Patching in {self.source[0]} against {self.source[1]} matters most at {TOKENS[token]}"
        first, last = self._plateau()
        if first == last:
            sentence = f"{opening}, in layer {layer}: {effect}."
        else:
            sentence = f"{opening}, in layers {first} to {last}: up to {effect}."
        peak = self.effect(layer, token)
        if self.peak_choice is None or abs(self.peak_choice - peak) <= (1 - _NEARLY) * abs(peak):
            return sentence
        return (
            f"{sentence} The choice itself moves {towards(self.peak_choice, self.texts)}, and the rest is in how "
            "the answer is copied."
        )

    def _plateau(self) -> tuple[int, int]:
        """The really patched layers around the peak that do nearly as much. Which of them leads means little."""
        layer, token = self.peak
        peak = self.effect(layer, token)
        if layer not in self.patched or not peak:
            return layer, layer

        def is_near(other: int) -> bool:
            return self.effect(other, token) / peak >= _NEARLY

        place = self.patched.index(layer)
        *_, first = takewhile(is_near, self.patched[place::-1])
        *_, last = takewhile(is_near, self.patched[place:])
        return first, last

    @property
    def method(self) -> str:
        if not self.patched:
            return "All are estimates from gradients."
        if len(self.patched) == len(self.effects):
            return "All were really patched."
        return "The numbered layers were really patched, and those between them are interpolated."

    def checked(self, layer: int, token: str, change: float) -> str:
        """The change of margin that one patch made, beside the map's cell where that is an estimate."""
        if layer in self.patched:
            return f"At {TOKENS[token]}, in layer {layer}, the real patch gives {change:+z.2f} nats."
        return (
            f"At {TOKENS[token]}, in layer {layer}, the map estimates {self.effect(layer, token):+z.2f} nats, "
            f"and the real patch gives {change:+z.2f}."
        )

    def to_dict(self) -> dict[str, Any]:
        names = ("sentence", "source", "tokens", "words", "source_words", "effects", "steps", "patched", "peak_choice")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Head:
    """One attention head at the decision token."""

    layer: int
    index: int
    effect: float  # output × gradient: what the margin would lose with the head switched off
    attention: list[float]  # its share for each of `Heads.words`; empty where the architecture hides it

    @property
    def name(self) -> str:
        return f"{self.layer}.{self.index}"


@dataclass(frozen=True)
class Heads(Result):
    """The heads with the largest effects, the largest first. It iterates over them."""

    shown_by = "compare.view:heads_view"

    made_for: Provenance
    texts: tuple[str, str]
    words: list[str]  # the question's, up to the decision. The first stands for all text before it, if there is any.
    heads: list[Head]  # empty where the architecture's heads cannot be read

    def __iter__(self) -> Iterator[Head]:
        return iter(self.heads)

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, place: int) -> Head:
        return self.heads[place]

    def attends_to(self, head: Head) -> str:
        """Its most attended word and that word's share. The first is left out: idle heads rest there."""
        if len(head.attention) < 2:
            return ""
        share, word = max(zip(head.attention[1:], self.words[1:], strict=True))
        return f"“{word.strip() or visible(word)}” ({share:.0%})"

    @property
    def sentence(self) -> str:
        if not self.heads:
            return f"The attention heads of {self.made_for.model.name} cannot be read."
        top = self.heads[0]
        sentence = (
            f"At the decision token, switching off head {top.name} would matter most: it gives an estimated "
            f"{towards(top.effect, self.texts)}."
        )
        word = self.attends_to(top)
        return f"{sentence} It attends most to {word}." if word else sentence

    def to_dict(self) -> dict[str, Any]:
        return {"sentence": self.sentence, "words": self.words, "heads": list(map(asdict, self.heads))}
