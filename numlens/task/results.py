"""What a comparison gives, as plain data. Margins are in nats, and positive favours the first typed quantity."""

import math
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Annotated, Any

import numpy as np

from numlens.core.files import Arrays
from numlens.core.limits import Limit
from numlens.core.result import Result
from numlens.engine.identity import Identity
from numlens.quantities import Pair, Quantity
from numlens.task.prompts import UNDIRECTED, Prompt
from numlens.task.provenance import Provenance

PLAIN_PASS = "This architecture cannot be packed, so it runs whole sequences: the same results, more slowly."
#: A dial goes this many decades either way, in steps of half a decade.
DIAL_REACH = 6.0
DIAL_POSITIONS = [half_decades / 2 for half_decades in range(-2 * int(DIAL_REACH), 2 * int(DIAL_REACH) + 1)]
DialPosition = Annotated[float, Limit(-DIAL_REACH, DIAL_REACH, "A dial goes from {low} to {high} decades")]
#: Two answers, or their two decision tokens, with less probability than this are not what the model would write.
IMPROBABLE = 0.01
#: With less than this together, and unless greedy decoding writes one, neither answer is right or wrong.
LEAST_JUDGED = IMPROBABLE


def gives_neither(wrote_neither: Any, probability: Any) -> Any:
    """Whether a margin compares two answers that the model would not give. It is then neither right nor wrong.

    For one question or an array: whether greedy decoding writes something else, and the answers' summed probability.
    """
    return wrote_neither & (probability < LEAST_JUDGED)


def unanswered(scores: Arrays) -> np.ndarray:
    """For each question of `score_questions` or `score_pairs`, whether the model would give neither answer."""
    return np.asarray(gives_neither(scores["greedy"] < 0, np.exp(scores["logprobs"]).sum(-1)))


def visible(token: str) -> str:
    """A token with its white space shown."""
    return token.replace(" ", "␣").replace("\n", "↵").replace("\t", "⇥")


def factor(decades: float) -> str:
    """A dial's position in everyday terms, as in ×100 and ÷3.2."""
    size = Decimal(f"{10 ** abs(decades):.2g}").normalize()
    return f"{'÷' if decades < 0 else '×'}{size:,f}"


def shares(margin: float) -> tuple[str, str]:
    """How the two answers share their probability, the likelier first, with the digits that it takes to tell."""
    odds_against = math.exp(-abs(margin))
    lesser = 100 * odds_against / (1 + odds_against)
    if lesser < 0.01:
        return "over 99.99%", "under 0.01%"
    if lesser < 0.1 or lesser > 49.95:
        decimals = 2
    elif lesser < 1 or lesser > 49.5:
        decimals = 1
    else:
        decimals = 0
    lesser = round(lesser, decimals)
    return f"{100 - lesser:.{decimals}f}%", f"{lesser:.{decimals}f}%"


def odds(margin: float) -> str:
    """As in "99% to 1%"."""
    return " to ".join(shares(margin))


def _in_unit_of(quantity: Quantity, other: Quantity) -> str:
    """As in "4500 g is 4.5 kg", with enough digits to tell the result from the other quantity."""
    exact = quantity.value * other.numeral / other.value
    for digits in range(3, 16):
        numeral = Decimal(f"{float(exact):.{digits}g}").normalize()
        if numeral == exact or numeral != other.numeral:
            break
    verb = "is" if numeral == exact else "is about"
    written = f"{numeral:,f}" if 1e-6 <= numeral < 1e15 else f"{numeral:g}"
    return f"{quantity.text} {verb} {written} {other.unit}"


def conversion_words(pair: Pair) -> str:
    """The quantity in the smaller unit, converted to the larger one. It is empty where that would explain nothing."""
    if pair.stated or not (pair.cues and pair.cues.unit and pair.first.unit and pair.second.unit):
        return ""
    if abs(pair.cues.margin) > 100:  # beyond what a float can hold for sure
        return ""
    if pair.cues.unit < 0:
        return _in_unit_of(pair.first, pair.second)
    return _in_unit_of(pair.second, pair.first)


@dataclass(frozen=True)
class Order:
    """One order of the question. In both, the answers are listed as they were typed."""

    prompt_ids: list[int]
    answer_ids: tuple[list[int], list[int]]
    logprobs: tuple[float, float]
    greedy: int  # the answer that greedy decoding writes: 0, 1, or -1 for neither

    @property
    def margin(self) -> float:
        return self.logprobs[0] - self.logprobs[1]

    @property
    def neither(self) -> bool:
        return bool(gives_neither(self.greedy < 0, sum(map(math.exp, self.logprobs))))


@dataclass(frozen=True)
class LensRow:
    """The residual after one block, read through the final norm and the head at the decision token."""

    layer: int
    margin: float
    swapped_margin: float
    top: list[tuple[str, float]]  # the likeliest tokens, with their probabilities
    probability: float  # of the two decision tokens together; where it is tiny, their margin means little


@dataclass(frozen=True)
class Outcome:
    """A run of both orders, edited or not."""

    orders: tuple[Order, Order]
    lens: list[LensRow]
    shared_text: str  # what both answers begin with
    decision_tokens: tuple[str, str]
    packed: bool  # False where the architecture needs the plain, slower pass

    @property
    def margin(self) -> float:
        return self.orders[0].margin

    @property
    def swapped_margin(self) -> float:
        return self.orders[1].margin

    @property
    def content(self) -> float:
        """The preference that does not depend on the order."""
        return (self.margin + self.swapped_margin) / 2

    @property
    def position_bias(self) -> float:
        """Positive where the model favours whichever quantity it reads first."""
        return (self.margin - self.swapped_margin) / 2

    @property
    def per_token_margin(self) -> float:
        """The difference of mean log-probabilities a token. Unlike the published one, it counts the terminator."""
        order = self.orders[0]
        first, second = (total / len(ids) for total, ids in zip(order.logprobs, order.answer_ids, strict=True))
        return first - second

    @property
    def probabilities(self) -> tuple[float, float]:
        return math.exp(self.orders[0].logprobs[0]), math.exp(self.orders[0].logprobs[1])

    @property
    def share(self) -> float:
        """The first quantity's share of the probability that the two answers have together."""
        return (1 + math.tanh(self.margin / 2)) / 2

    @property
    def remainder(self) -> float:
        """The part of the margin that comes from the tokens after the decision token."""
        return self.margin - self.lens[-1].margin

    @property
    def readable_from(self) -> int:
        """The first layer whose lens gives the two decision tokens any probability to speak of; or past the last."""
        return next((row.layer for row in self.lens if row.probability >= IMPROBABLE), len(self.lens))

    @property
    def lens_note(self) -> str:
        """Where the lens reads nothing; empty if it reads from the first layer on."""
        first = self.readable_from
        if first == 0:
            return ""
        where = "at any layer" if first == len(self.lens) else f"before layer {first}"
        return (
            f"The lens reads nothing {where}: it gives the two answers' first differing tokens under "
            f"{IMPROBABLE:.0%} of its probability."
        )


@dataclass(frozen=True)
class Control:
    """Random edits of the same size at the same site, in the typed order."""

    margins: list[float]
    change: float  # their mean absolute change of the margin
    lens: list[float]  # their mean margin by layer

    @property
    def margin(self) -> float:
        return sum(self.margins) / len(self.margins)


@dataclass(frozen=True)
class Repair:
    """What the repair read in the typed order, and the margins under its two controls, with no other edit."""

    reading: float  # the Quantity Margin, in decades
    embedding_reading: float  # from the same probe on the input embeddings
    embedding_margin: float
    random_margin: float  # the first reading, written into random subspaces at the same norm
    declined: str | None = None  # why nothing was written, where the repair has not been shown to help


@dataclass(frozen=True)
class Neuron:
    layer: int
    index: int
    activation: float
    baseline: float  # what ablation sets it to: its mean in the atlas, or 0 without one
    effect: float  # its share of the margin, to first order: (activation − baseline) × gradient
    label: str
    score: float | None  # the label's held-out score; None without an atlas
    coverage: float | None  # the score that chance would give

    @property
    def name(self) -> str:
        return f"{self.layer}.{self.index}"


@dataclass(frozen=True)
class Verdict:
    """An outcome beside the question that it answers."""

    model: Identity
    prompt: Prompt
    pair: Pair
    outcome: Outcome

    @property
    def preferred(self) -> str | None:
        """ "first", "second", or None where the margin is inside the dtype's noise."""
        if abs(self.outcome.margin) < self.model.noise:
            return None
        return "first" if self.outcome.margin > 0 else "second"

    @property
    def correct(self) -> bool | None:
        """None where there is no right or wrong: for want of a choice, a larger side or the prompt's direction."""
        if self.neither or self.preferred is None:
            return None
        if self.pair.truth not in ("first", "second") or not self.prompt.directed:
            return None
        return (self.preferred == self.pair.truth) == (self.prompt.sign > 0)

    @property
    def neither(self) -> bool:
        """Whether the model would write something else: the margin then compares two improbable answers."""
        return self.outcome.orders[0].neither

    @property
    def orders_disagree(self) -> bool:
        margins = self.outcome.margin, self.outcome.swapped_margin
        return min(margins) <= -self.model.noise and max(margins) >= self.model.noise

    @property
    def answer(self) -> str:
        """The text of the likelier answer."""
        picks_first, picks_second = self.prompt.answer_texts(*self.pair.texts())
        return picks_first if self.outcome.margin > 0 else picks_second

    @property
    def ranked(self) -> tuple[str, str]:
        """The two quantities, with the one that the model leans to first."""
        return self.pair.texts(swapped=self.outcome.margin < 0)

    @property
    def judgement(self) -> str:
        """What follows the model's choice, as in "and it is wrong". It is empty for a prompt without a direction."""
        if not self.prompt.directed:
            return ""
        if self.correct is not None:
            return "and it is right" if self.correct else "and it is wrong"
        return "but the two are equal" if self.pair.truth == "tie" else "but there is no true answer"

    @property
    def sentence(self) -> str:
        margin = self.outcome.margin
        if self.neither:
            together = sum(self.outcome.probabilities)
            sentence = f"The model would give neither answer: together they have a probability of {together:.1g}."
            if self.preferred:
                sentence += f" Of the two, it leans to {self.answer}, {odds(margin)}."
            return sentence
        chosen, other = self.ranked
        if self.preferred is None:
            return (
                f"Too close to call: between {chosen} and {other} the model stands at {odds(margin)}, which is inside "
                f"the rounding noise of {self.model.dtype}."
            )
        sentence = self._choice_sentence()
        if self.outcome.orders[1].neither:
            sentence += " Asked in the other order, it would give neither answer."
        elif self.orders_disagree:
            sentence += f" Asked in the other order, it picks {other}, {odds(self.outcome.swapped_margin)}."
        return sentence

    def _choice_sentence(self) -> str:
        chosen, other = self.ranked
        split = odds(self.outcome.margin)
        subject = "After thinking, the model" if self.prompt.think else "Asked to answer at once, the model"
        if self.prompt.answers:
            subject += f" says “{self.answer}”. So it"
        if not self.prompt.directed:
            return f"{subject} picks {chosen} over {other}, {split}. {UNDIRECTED}, so there is no right or wrong."
        if self.prompt.sign < 0:
            chosen += " as the smaller"
        sentence = f"{subject} picks {chosen}, {split}, {self.judgement}"
        conversion = conversion_words(self.pair)
        return f"{sentence}: {conversion}." if conversion else f"{sentence}."


def first_verdict(model: Identity, prompt: Prompt, pair: Pair, typed: Order) -> str:
    """The verdict's sentence as far as the typed order alone decides it."""
    return Verdict(model, prompt, pair, Outcome((typed, typed), [], "", ("", ""), True)).sentence


@dataclass(frozen=True)
class CheckedMargin:
    run: str  # "unedited" or "edited"
    numlens: float
    transformer_lens: float


@dataclass(frozen=True)
class Check(Result):
    """The typed order's margins, by NumLens and again by TransformerLens on whole sequences."""

    shown_by = "compare.view:check_view"

    made_for: Provenance
    margins: list[CheckedMargin]

    @property
    def difference(self) -> float:
        """The largest; NaN if any margin is."""
        return float(np.max([abs(checked.numlens - checked.transformer_lens) for checked in self.margins]))

    @property
    def agrees(self) -> bool:
        return self.difference < self.made_for.model.noise

    @property
    def sentence(self) -> str:
        model = self.made_for.model
        both = [
            f"{checked.transformer_lens:+z.4f} {checked.run} (NumLens: {checked.numlens:+z.4f})"
            for checked in self.margins
        ]
        verb, side = ("agree", "inside") if self.agrees else ("disagree", "beyond")
        return (
            f"TransformerLens gives {' and '.join(both)}. They {verb}: the difference of {self.difference:.2g} nats "
            f"is {side} the {model.noise:g} nats of noise in {model.dtype}."
        )

    def to_dict(self) -> dict[str, Any]:
        margins = [asdict(checked) for checked in self.margins]
        return {"margins": margins, "difference": self.difference, "agrees": self.agrees}


@dataclass(frozen=True)
class DialCurve(Result):
    """The typed order's margin along one cue's dial, by decades."""

    shown_by = "compare.view:dial_view"
    made_for: Provenance
    texts: tuple[str, str]
    cue: str
    margins: dict[float, float]
    controls: dict[float, float]  # the mean under random edits of the same size
    dial: str = ""  # what the dial is called, where that is not the cue's name

    @property
    def name(self) -> str:
        return f"{self.dial or self.cue} dial"

    @property
    def sentence(self) -> str:
        low = min(self.margins)
        high = max(self.margins)
        sentence = (
            f"From {factor(low)} to {factor(high)}, the {self.name} takes the margin from {self.margins[low]:+z.2f} "
            f"to {self.margins[high]:+z.2f} nats."
        )
        if self.controls:
            least = min(self.controls.values())
            most = max(self.controls.values())
            sentence += f" Random edits of those sizes leave it between {least:+z.2f} and {most:+z.2f}."
        return sentence

    def to_dict(self) -> dict[str, Any]:
        decades = sorted(self.margins)
        rows = [{"decades": at, "margin": self.margins[at], "control": self.controls.get(at)} for at in decades]
        return {"finding": self.sentence, "cue": self.cue, "rows": rows}
