"""The tipping point of a typed pair: how many of the first quantity it takes for the model to prefer it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from numlens.analyses.tipping.curve import Crossing, Curve, search, true_numeral
from numlens.analyses.tipping.numerals import rounded
from numlens.core.export import records
from numlens.core.result import Result
from numlens.prose import listed
from numlens.quantities import Pair
from numlens.quantities.settings import LONG_NAMES
from numlens.task.prompts import Prompt, as_prompt, distinct_pair
from numlens.task.provenance import Provenance

if TYPE_CHECKING:
    from numlens.analyses.tipping.measuring import ModelMeasure
    from numlens.engine.model import Model

#: Numerals to a pass. More would share a little more, and keep the figure and other visitors waiting.
_BATCH = 5


def number_text(value: float, digits: int = 3) -> str:
    """For a sentence, as in 7,500,000 and 0.0012."""
    return f"{rounded(value, digits).normalize():,f}"


def unit_name(unit: str) -> str:
    return LONG_NAMES.get(unit, unit)


def curve_rows(curve: Curve) -> pd.DataFrame:
    """A row for each numeral, without the margins that were not measured."""
    rows = pd.DataFrame(
        {"numeral": point.numeral, "first": point.text, "second": curve.against, **asdict(point.margins)}
        for point in curve.points
    )
    return rows.dropna(axis="columns", how="all")


@dataclass(frozen=True)
class TippingPoint(Result):
    """The margin along one quantity's numeral, and where it changes sign.

    `rows` has `numeral`, `margin` and `swapped_margin`. Under edits it also has `unedited_margin` and `control_margin`,
    which are means of both orders.
    """

    shown_by = "tipping.view:tipping_view"

    made_for: Provenance
    pair: Pair
    edit: str  # in words; empty for none
    curve: Curve
    complete: bool = True  # False while it fills in

    @property
    def true(self) -> float:
        """The first quantity's numeral at which the two are equal."""
        return self.curve.true

    @property
    def numeral(self) -> float | None:
        """Where the model's preference, averaged over both orders, crosses over; None if it never does."""
        tipping = self.curve.tipping()
        return tipping.numeral if tipping else None

    @property
    def crossings(self) -> list[Crossing]:
        return self.curve.crossings()

    @property
    def rows(self) -> pd.DataFrame:
        return curve_rows(self.curve)

    @property
    def sentence(self) -> str:
        first = self.pair.first
        second = self.pair.second
        amount = f"How many {unit_name(first.unit)}" if first.unit else "How large a number"
        question = f"{amount} does it take for the model to call that more than {second.text}?"
        truth = f"In truth {number_text(self.true, 6)}."
        if not self.complete:
            return f"{question} {truth} Asking the model…"
        who = f"with {self.edit}" if self.edit else "answering at once"
        if self.made_for.prompt.think:
            who = f"after thinking, {who}" if self.edit else "after thinking"
        sentences = [question, truth, f"For the model, {who}, {self._line(self.curve.line())}."]
        if len(self.crossings) > 1:
            places = listed([number_text(crossing.numeral, 2) for crossing in self.crossings])
            times = "twice" if len(self.crossings) == 2 else f"{len(self.crossings)} times"
            sentences.append(f"Its preference changes sides {times}: near {places}.")
        if self.curve.improbable:
            sentences.append("This is only how it leans: it would mostly give neither quantity as its answer.")
        return " ".join(sentences)

    def _line(self, tipping: Crossing | None) -> str:
        if tipping is None and self.crossings:
            return "there is no lasting line"
        if tipping is None and self.curve.preferences()[0] > 0:
            return f"any number down to {number_text(self.curve.points[0].numeral, 6)}"
        if tipping is None:
            return f"no number up to {number_text(self.curve.points[-1].numeral, 6)}"
        if tipping.rising:
            return f"about {number_text(tipping.numeral, 2)}"
        return f"fewer than about {number_text(tipping.numeral, 2)}, which is the wrong way round"

    def to_dict(self) -> dict[str, Any]:
        """What `numlens tipping --json` prints."""
        return {
            **asdict(self.made_for),
            "first": self.pair.first.text,
            "second": self.pair.second.text,
            "edit": self.edit or None,
            "finding": self.sentence,
            "true": self.true,
            "numeral": self.numeral,
            "crossings": [asdict(crossing) for crossing in self.crossings],
            "rows": records(self.rows),
        }


def model_measure(
    model: "Model",
    prompt: Prompt | str | None,
    subspaces: Any = None,
    atlas: Any = None,
    **keywords: Any,
) -> "ModelMeasure":
    """From the keywords that `compare` takes for its edits."""
    from numlens.analyses.tipping.measuring import ModelMeasure  # torch takes seconds to import
    from numlens.interventions.edits import Edits
    from numlens.interventions.kind import Fitted

    edits = Edits.checked(**keywords)
    prompt = as_prompt(prompt, model)
    fitted = Fitted.needed(edits, Provenance(model.identity, prompt), subspaces, atlas)
    return ModelMeasure(model, prompt, edits, fitted)


def tipping_point(
    model: "Model",
    a: str,
    b: str,
    *,
    prompt: Prompt | str | None = None,
    each: Callable[[TippingPoint], None] | None = None,
    subspaces: str | Path | None = None,
    atlas: str | Path | None = None,
    **edits: Any,
) -> TippingPoint:
    """Vary the numeral of `a`, in its own unit and spelling, against `b`, and find where the model's answer turns.

    The numeral goes from 1/2,500 of the true tipping point to 2,500 times it. `each` sees the result fill in. It takes
    the edits that `compare` takes; the rows then also have the margins without them and under random edits.
    """
    pair = distinct_pair(str(a), str(b))
    true_numeral(pair)  # a pair without a tipping point is refused before any model is read
    measure = model_measure(model, prompt, subspaces, atlas, **edits)
    made_for = Provenance(model.identity, measure.prompt)
    edit = str(measure.edits)
    for curve in search(measure, pair, measure.prompt.sign, batch=_BATCH, typed=True):
        if each:
            each(TippingPoint(made_for, pair, edit, curve, complete=False))
    return TippingPoint(made_for, pair, edit, curve)
