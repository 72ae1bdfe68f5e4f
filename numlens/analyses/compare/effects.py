"""What some edits did to one pair, as plain data and in plain words."""

from dataclasses import dataclass, replace

from numlens.fitted.subspaces import CUES, Subspaces
from numlens.interventions.edits import Edits
from numlens.quantities.settings import variables_in
from numlens.quantities.variables import DECIMAL_CUES
from numlens.task.results import Control, Order, Repair, Verdict, factor, odds

#: In decimals the fraction is the quantity: the .11 of 9.11 has the digits 11, and the last of them is a hundredth.
_DECIMAL_DIALS = {"number": "digits", "unit": "place-value"}


def dial_names(subspaces: Subspaces | None) -> dict[str, str]:
    """What each cue's dial is called, which depends on the pairs that the subspaces were trained on."""
    if subspaces and variables_in(subspaces.about.setting) is DECIMAL_CUES:
        return _DECIMAL_DIALS
    return {cue: cue for cue in CUES}


def edit_words(edits: Edits, subspaces: Subspaces | None) -> str:
    """As in "the unit dial at ×100 and neuron 14.2031 ablated"."""
    names = dial_names(subspaces)
    parts = [f"the {names[cue]} dial at {factor(decades)}" for cue, decades in edits.shift.items()]
    others = replace(edits, shift={})
    if others:
        parts.append(str(others))
    return " and ".join(parts)


@dataclass(frozen=True)
class EditEffect:
    words: str  # the edits
    orders: tuple[Order, Order]
    lens: list[float]  # the typed order's margin by layer
    control: Control | None = None
    repair: Repair | None = None

    @property
    def margin(self) -> float:
        return self.orders[0].margin

    @property
    def swapped_margin(self) -> float:
        return self.orders[1].margin

    def verdict(self, before: Verdict) -> Verdict:
        return replace(before, outcome=replace(before.outcome, orders=self.orders, lens=[]))

    def sentence(self, before: Verdict) -> str:
        """Where the answer went, from the unedited verdict."""
        after = self.verdict(before)
        if after.neither or after.preferred is None:
            subject = "" if after.neither else "it is "
            return f"With {self.words}, {subject}{after.sentence[0].lower()}{after.sentence[1:]}"
        chosen, other = after.ranked
        choice = f"{chosen}, {odds(self.margin)}"
        if after.preferred != before.preferred or before.neither:
            ending = f", {after.judgement}" if after.judgement else ""
            return f"With {self.words}, the model now picks {choice}{ending}."
        surer_by = abs(self.margin) - abs(before.outcome.margin)
        if abs(surer_by) < before.model.noise:
            return f"With {self.words}, the model hardly moves, and still picks {choice}."
        if surer_by < 0:
            return f"With {self.words}, the model moves towards {other}, but still picks {choice}."
        return f"With {self.words}, the model is even surer of {choice}."

    def control_sentence(self, before: Verdict) -> str:
        change = f"The margin changes by {self.margin - before.outcome.margin:+z.2f} nats."
        if self.control is None:
            return change
        return f"{change} Random edits of the same size move it by {self.control.change:.2f} on average."

    def abridged(self) -> "EditEffect":
        """For a recording: without the tokens, and with the lens to two decimals."""
        typed, swapped = (replace(order, prompt_ids=[], answer_ids=([], [])) for order in self.orders)
        control = self.control and replace(self.control, lens=_rounded(self.control.lens))
        return replace(self, orders=(typed, swapped), lens=_rounded(self.lens), control=control)


def _rounded(margins: list[float]) -> list[float]:
    return [round(margin, 2) for margin in margins]
