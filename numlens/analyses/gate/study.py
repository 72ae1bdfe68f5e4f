"""The gate: where in a model the numeral's pull on the answer is lost, and whether a fixed edit gives it back.

The measure is the numeral's slope: the nats by which a tenfold numeral moves the answer. A trial patches or edits the
closed questions of `contrasts`, and its gain is the slope that it adds.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from numlens.analyses.gate.contrasts import Item
from numlens.analyses.gate.design import CHOOSING_UNITS, HELD_OUT_UNITS, USUAL_ITEMS, Contrast
from numlens.analyses.tipping.curve import Curve
from numlens.analyses.tipping_map.study import TippingMap
from numlens.core import cache
from numlens.core.export import records
from numlens.core.intervals import Estimate, simultaneous
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.engine.hook_names import Place
from numlens.interventions.edits import clamp_list
from numlens.interventions.vectors import Edit, as_vector, vector_name
from numlens.prose import counted
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.provenance import Provenance

#: What is done to the closed questions. "open" is no edit: it asks the open ones.
Kind = Literal["closed", "open", "whole", "blind", "heads", "neurons", "vector", "clamp"]

#: What an edit is judged by on the map of tipping points: the numeral's slope, and the share of right answers.
MapMeasure = Literal["slope", "right"]
#: A gain of less than this is called none however sure it is.
_NEGLIGIBLE = 0.05


def _is_sure(gain: Estimate) -> bool:
    return gain.low > 0 and gain.value > _NEGLIGIBLE


@dataclass(frozen=True)
class Trial:
    kind: Kind
    layer: int | None = None
    token: str = SITE
    size: int | None = None  # how many heads or neurons, or how many times a vector
    control: bool = False  # whether this is the matched random version

    def __str__(self) -> str:
        if self.kind == "vector":
            return f"{self.size} × the vector in layer {self.layer}"
        if self.kind == "clamp":
            return f"{counted(self.size or 0, 'neuron')} clamped"
        if self.size:
            return counted(self.size, self.kind.removesuffix("s"))
        return f"{self.kind} patch in layer {self.layer}"

    @property
    def random(self) -> "Trial":
        return Trial(self.kind, self.layer, self.token, self.size, control=True)


CLOSED = Trial("closed")
OPEN = Trial("open")


@dataclass(frozen=True)
class Half:
    """The items on which parts are chosen, or those that are held out."""

    setting: str
    items: list[Item]
    trials: list[Trial]
    slopes: list[list[list[float]]]  # (trials, items, orders)

    def of_kind(self, *kinds: Kind) -> list[Trial]:
        return [trial for trial in self.trials if trial.kind in kinds and not trial.control]

    def _by_item(self, trial: Trial, order: int | None) -> np.ndarray:
        slopes = np.array(self.slopes[self.trials.index(trial)])
        return slopes.mean(1) if order is None else slopes[:, order]

    def slope(self, trial: Trial, order: int | None = None) -> Estimate:
        """By default in both orders. Order 0 has the varied quantity first."""
        return simultaneous(self._by_item(trial, order), 1)

    def gain(self, trial: Trial, over: Trial = CLOSED, order: int | None = None, claims: int = 1) -> Estimate:
        return simultaneous(self._by_item(trial, order) - self._by_item(over, order), claims)

    def gains(self, trial: Trial, claims: int = 1) -> bool:
        """Whether it surely adds to the slope, and more than its control does."""
        rivals = [rival for rival in (CLOSED, trial.random) if rival in self.trials]
        return all(_is_sure(self.gain(trial, rival, claims=claims)) for rival in rivals)

    def rows(self, *kinds: Kind) -> pd.DataFrame:
        rows = []
        for trial in self.of_kind(*kinds):
            gain = self.gain(trial)
            row: dict[str, Any] = {"kind": trial.kind, "layer": trial.layer, "token": trial.token, "size": trial.size}
            row |= {"gain": gain.value, "low": gain.low, "high": gain.high}
            if trial.random in self.trials:
                control = self.gain(trial.random)
                row |= {"control": control.value, "control_low": control.low, "control_high": control.high}
            rows.append(row | {"n": gain.n})
        return pd.DataFrame(rows).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class Candidate:
    """An edit at the second quantity's last token that is the same for every pair and both orders."""

    trial: Trial
    vector: list[float] = field(default_factory=list)
    clamp: list[str] = field(default_factory=list)

    @property
    def hook(self) -> str:
        """Where its vector is added."""
        return str(Place(self.trial.layer or 0, "residual"))

    @property
    def keywords(self) -> dict[str, Any]:
        return {"clamp": self.clamp} if self.clamp else {"edits": [Edit(self.hook, SITE, add=self.vector)]}


@dataclass(frozen=True)
class Gate(Result):
    shown_by = "gate.view:gate_view"

    made_for: Provenance
    contrast: Contrast
    choosing: Half
    held_out: Half
    heads: list[str]  # the leading ones on the choosing items, strongest first
    neurons: list[str]
    best: Candidate  # on the choosing items
    tipping: TippingMap  # of the held-out units, under the best edit
    recorded: bool = field(default=False, compare=False)

    @property
    def map(self) -> pd.DataFrame:
        """The gain of a whole patch by layer and token, on the choosing items."""
        return self.choosing.rows("whole")

    @property
    def rows(self) -> pd.DataFrame:
        """Whole and blind patches at the second quantity's last token, by layer, on the held-out items."""
        return self.held_out.rows("whole", "blind")

    @property
    def parts(self) -> pd.DataFrame:
        """Patches of the leading heads and neurons, beside as many random ones, on the held-out items."""
        return self.held_out.rows("heads", "neurons")

    @property
    def tried(self) -> pd.DataFrame:
        """Every edit that was tried, on the choosing items."""
        return self.choosing.rows("vector", "clamp")

    def on_map(self, measure: MapMeasure, margin: str = "both") -> np.ndarray:
        """For each curve of the map: by default under the edit, or else for another of its `Margins`."""
        if measure == "slope":
            return np.concatenate([units.slopes(margin) for units in self.tipping.unit_pairs])
        curves = [curve for units in self.tipping.unit_pairs for curve in units.curves]
        return np.array([_share_right(curve, margin) for curve in curves])

    def map_gain(self, measure: MapMeasure, over: str = "unedited_margin") -> Estimate:
        return simultaneous(self.on_map(measure) - self.on_map(measure, over), claims=len(get_args(MapMeasure)))

    def improves(self, measure: MapMeasure) -> bool:
        """Whether the best edit surely adds to this measure on the map, and beats its control."""
        return all(_is_sure(self.map_gain(measure, rival)) for rival in ("unedited_margin", "control_margin"))

    @property
    def edit(self) -> dict[str, Any] | None:
        """`compare`'s keywords for the best edit, or None if it improves nothing on the map."""
        return self.best.keywords if any(map(self.improves, get_args(MapMeasure))) else None

    @property
    def stored_vector(self) -> tuple[str, np.ndarray] | None:
        """If the edit is a vector: the name by which a link or a command takes it from the store, and its numbers."""
        if not (self.edit and self.best.vector):
            return None
        vector = as_vector(self.best.vector)
        return vector_name(vector, "gate"), vector

    @property
    def link_choices(self) -> dict[str, str]:
        """The edit as keys of a link to Compare, which are also options of its command. Empty if none was found."""
        if self.stored_vector:
            return {"vector": self.stored_vector[0], "hook": self.best.hook}
        return {"clamp": clamp_list(self.best.clamp)} if self.edit else {}

    @property
    def flags(self) -> str:
        return " ".join(f"--{option} {value}" for option, value in self.link_choices.items())

    @property
    def lost_between(self) -> tuple[int, int] | None:
        """The last layer at which a blind patch has half of its best gain, and the first after that which was tried.

        A blind patch is the same for both numerals, so it can restore the slope only where the numeral is still there.
        """
        blind = self.held_out.of_kind("blind")
        gains = [self.held_out.gain(trial).value for trial in blind]
        peak = int(np.argmax(gains))
        if not (self.held_out.gains(OPEN) and self.held_out.gains(blind[peak], claims=len(blind))):
            return None
        faded = next((place for place in range(peak, len(blind)) if gains[place] < gains[peak] / 2), None)
        if faded is None:
            return None
        before, after = (blind[place].layer or 0 for place in (faded - 1, faded))
        return before, after

    @property
    def contrast_sentence(self) -> str:
        half = self.held_out
        closed, opened = (" against ".join(pairs[1]) for pairs in (half.items[0].closed(), half.items[0].open()))
        # The two numerals of an item with commas lie close together, where the slope is steeper than elsewhere.
        subject = "Near the true line, a tenfold numeral" if self.contrast == "commas" else "A tenfold numeral"
        sentence = (
            f"{subject} moves the answer by {half.slope(OPEN).value:z.1f} nats in pairs such as {opened}, and "
            f"by {half.slope(CLOSED).value:z.1f} in pairs such as {closed}."
        )
        if not half.gains(OPEN):
            return f"{sentence} On {len(half.items)} held-out items, the first is not surely the larger effect."
        return sentence

    @property
    def sentence(self) -> str:
        if not self.held_out.gains(OPEN):
            return self.contrast_sentence
        if self.lost_between is None:
            return (
                f"{self.contrast_sentence} No layer was found where it is lost: at {TOKENS[SITE]}, no patch that is "
                "blind to the numeral surely gives its pull back."
            )
        before, after = self.lost_between
        half = self.held_out
        shares = {trial.layer: half.gain(trial).value / half.gain(OPEN).value for trial in half.of_kind("blind")}
        peak = max(shares, key=shares.__getitem__)
        return (
            f"{self.contrast_sentence} The numeral is lost at {TOKENS[SITE]}, between layers {before} and {after}: a "
            f"patch there that is blind to the numeral gives back {shares[peak]:.0%} of the difference at layer "
            f"{peak}, and {shares[after]:z.0%} at layer {after}."
        )

    @property
    def edit_sentence(self) -> str:
        runs = ("unedited_margin", "both", "control_margin")
        slope, edited_slope, _ = (self.on_map("slope", run).mean() for run in runs)
        right, edited_right, random_right = (self.on_map("right", run).mean() for run in runs)
        tried = counted(len(self.choosing.of_kind("vector", "clamp")), "edit")
        best = f"The best of {tried} that know nothing of the answer"
        slopes = f"its slope on held-out units goes from {slope:z.1f} to {edited_slope:z.1f} nats"
        if self.edit is None:
            return f"No edit was found that surely gives the numeral its pull back. {best} was tested: {slopes}."
        if self.improves("slope"):
            opening = f"{best} gives the numeral its pull back: {slopes}. The"
        else:
            opening = f"{best} does not strengthen the numeral's pull: {slopes}. But the"
        return (
            f"{opening} model is then right on {edited_right:.0%} of the map's numerals, against {right:.0%} unedited "
            f"and {random_right:.0%} under a random edit."
        )

    def to_dict(self) -> dict[str, Any]:
        """What `numlens gate --json` prints."""
        half = self.held_out
        return {
            **asdict(self.made_for),
            "contrast": self.contrast,
            "choosing": self.choosing.setting,
            "held_out": half.setting,
            "finding": self.sentence,
            "closed_slope": asdict(half.slope(CLOSED)),
            "open_slope": asdict(half.slope(OPEN)),
            "lost_between": self.lost_between,
            **{name: records(getattr(self, name)) for name in ("map", "rows", "parts", "tried")},
            "heads": self.heads,
            "neurons": self.neurons,
            "edit_finding": self.edit_sentence,
            "edit": asdict(self.best) if self.edit else None,
            "flags": self.flags,
            "edit_test": records(half.rows("vector", "clamp"))[0],
            "tipping": records(self.tipping.rows),
            "tipping_gains": {measure: asdict(self.map_gain(measure)) for measure in get_args(MapMeasure)},
        }

    @classmethod
    def load(cls, where: str | Path) -> "Gate":
        """From a file, or by a saved or recorded one's name."""
        return GATES.load(where)


def _share_right(curve: Curve, margin: str) -> float:
    """Of the numerals that every curve has, half of which are above the true tipping point."""
    answers = zip(curve.points, curve.preferences(margin), strict=True)
    return float(np.mean([(lean > 0) == (point.numeral > curve.true) for point, lean in answers if point.on_grid]))


def _entry(result: Gate) -> Entry:
    size = f"{len(result.choosing.items)} + {counted(len(result.held_out.items), 'item')}"
    entry = result.made_for.entry(f"the gate, by {result.contrast}, tested on {result.held_out.setting}", size)
    return entry.opened_on("Subspaces", "gate", view="gate", contrast=result.contrast)


GATES = Store.of(Gate, "gate", "gate", _entry)


def gate_name(
    made_for: Provenance,
    contrast: Contrast = "units",
    choosing: str = CHOOSING_UNITS,
    held_out: str = HELD_OUT_UNITS,
    n: int = USUAL_ITEMS,
) -> str:
    """The name under which `gate` saves its result."""
    return made_for.name(f"gate-{contrast}-{cache.digest(choosing, held_out, n)[:6]}")
