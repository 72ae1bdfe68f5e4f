"""Where a model is right and wrong: a study's accuracies beside the one-cue baselines, and pairs that stump it."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.sweep.study import REPAIR, Study, unanswered_rows
from numlens.core import files, home
from numlens.core.export import records
from numlens.core.intervals import Estimate, mean, proportion
from numlens.core.result import Result
from numlens.engine.identity import DEFAULT_MODEL, hub_name
from numlens.errors import InputError
from numlens.prose import counted, listed
from numlens.quantities.generate import MARGIN_EDGES, THIRDS, margin_bin, third
from numlens.task.prompts import STATE_POLARITY, UNDIRECTED
from numlens.task.provenance import Provenance

#: Ways of answering, as columns of `Behaviour.rows` that say whether each was right.
ANSWERERS = {
    "right": "typed order",
    "right_swapped": "other order",
    "right_content": "both averaged",
    "right_both": "in both orders",
    "right_greedy": "greedy exact match",
    "right_repaired": "repaired",
    "right_edited": "edited",
    "right_control": "control edit",
    "right_number": "larger numeral wins",
    "right_unit": "larger unit wins",
}
EDITED = ("edited", "control")


def bin_label(index: int) -> str:
    edges = (0, *MARGIN_EDGES)
    low = edges[abs(index) - 1]
    if abs(index) == len(edges):
        return f"{low:g} and over" if index > 0 else f"−{low:g} and under"
    high = edges[abs(index)]
    return f"{low:g} to {high:g}" if index > 0 else f"−{high:g} to {'−' * bool(low)}{low:g}"


@dataclass(frozen=True)
class Behaviour(Result):
    shown_by = "behaviour.page:results_view"
    study: Study

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The pairs that can be judged, with who got each right and the bin and cell that it falls in."""
        rows, prompt = self.study.rows, self.study.about.made_for.prompt
        rows = rows[rows["truth"].isin(["first", "second"]) & ~unanswered_rows(rows) & prompt.directed]
        first_larger = rows["truth"] == "first"
        wanted = first_larger == (prompt.polarity == "larger")
        margins = {"right": "margin", "right_swapped": "swapped_margin", self._edited: "edited_margin"}
        margins["right_control"] = "control_margin"
        right = {name: (rows[margin] > 0) == wanted for name, margin in margins.items() if margin in rows}
        for name, neither in ((self._edited, "edited_neither"), ("right_control", "control_neither")):
            if neither in rows:  # an edit gains nothing by spoiling the answer
                right[name] &= ~rows[neither]
        return rows.assign(
            **right,
            right_both=lambda own: own["right"] & own["right_swapped"],
            decider=[None if np.isnan(n) else third(n, u) for n, u in rows[["number_cue", "unit_cue"]].to_numpy()],
            right_content=(rows["margin"] + rows["swapped_margin"] > 0) == wanted,
            right_greedy=rows["greedy"] == np.where(wanted, "first", "second"),
            # A baseline with nothing to go on, a zero or missing cue, answers "first".
            right_number=~(rows["number_cue"] < 0) == first_larger,
            right_unit=~(rows["unit_cue"] < 0) == first_larger,
            margin_bin=rows["quantity_margin"].map(margin_bin, na_action="ignore").astype(float),
            number_bin=np.floor(rows["number_cue"].round(9)),
            unit_bin=rows["unit_cue"].round(2) + 0.0,
            cues=np.select(
                [rows["number_cue"] * rows["unit_cue"] > 0, rows["number_cue"] * rows["unit_cue"] < 0],
                ["agree", "conflict"],
                "one cue or none",
            ),
        )

    @property
    def unanswered(self) -> int:
        """How many pairs the model would give neither answer to. They are not judged."""
        return int(unanswered_rows(self.study.rows).sum())

    @property
    def why_unjudged(self) -> str:
        """Empty where any pair is judged."""
        if len(self.rows):
            return ""
        if not self.study.about.made_for.prompt.directed:
            return f"{UNDIRECTED}, so there are margins but no accuracy. {STATE_POLARITY}"
        if self.study.rows["truth"].isin(["first", "second"]).any():
            return (
                f"The model would give neither answer to {self.unanswered:,} of {counted(self.study.about.n, 'pair')}, "
                "so there are margins but no accuracy. Compare shows what it writes instead."
            )
        return "No pair here has a larger side, so there are margins but no accuracy."

    def judged_rows(self) -> pd.DataFrame:
        """`rows`, for an analysis that needs some."""
        if self.why_unjudged:
            about = self.study.about
            raise InputError(f"The study “{about.title}” of {about.made_for.model.name}: {self.why_unjudged}")
        return self.rows

    @property
    def _edited(self) -> str:
        return "right_repaired" if self.study.about.edit == REPAIR else "right_edited"

    @cached_property
    def accuracies(self) -> dict[str, Estimate]:
        """Empty where no pair is judged."""
        present = {column: name for column, name in ANSWERERS.items() if len(self.rows) and column in self.rows}
        return {name: proportion(self.rows[column].to_numpy()) for column, name in present.items()}

    @property
    def accuracy(self) -> Estimate | None:
        return self.accuracies.get(ANSWERERS["right"])

    @property
    def position_bias(self) -> Estimate:
        """Nats in favour of whichever quantity is read first."""
        return mean(((self.study.rows["margin"] - self.study.rows["swapped_margin"]) / 2).to_numpy())

    @cached_property
    def edit_effects(self) -> dict[str, Estimate]:
        """The mean change of the margin under the edit and under its control, in nats. Empty without an edit."""
        rows = self.study.rows
        moved = {n: (rows[f"{n}_margin"] - rows["margin"]).to_numpy() for n in EDITED if f"{n}_margin" in rows}
        return {name: mean(at) for name, at in moved.items()} | {
            f"{name}, absolute": mean(abs(at)) for name, at in moved.items()
        }

    def by(self, *columns: str) -> pd.DataFrame:
        """Accuracy with its interval, greedy match and both baselines, for each value of some columns."""
        groups = self.rows.groupby(list(columns))
        table = groups.agg(
            n=("right", "size"),
            accuracy=("right", "mean"),
            low=("right", lambda hits: proportion(hits.to_numpy()).low),
            high=("right", lambda hits: proportion(hits.to_numpy()).high),
            greedy=("right_greedy", "mean"),
            number_baseline=("right_number", "mean"),
            unit_baseline=("right_unit", "mean"),
            **{
                n: (way, "mean")
                for n, way in zip(EDITED, (self._edited, "right_control"), strict=True)
                if way in self.rows
            },
        )
        return table.reset_index()

    @cached_property
    def by_margin(self) -> pd.DataFrame:
        table = self.by("margin_bin")
        table.insert(1, "quantity_margin", [bin_label(int(index)) for index in table["margin_bin"]])
        return table

    @cached_property
    def by_decider(self) -> pd.DataFrame:
        """Where the cues agree, and where each outweighs the other: a row for each way of answering."""
        ways = ("right", "right_content", "right_both", self._edited, "right_control")
        return pd.DataFrame(
            [
                (name, ANSWERERS[way], *astuple(proportion(own[way].to_numpy())))
                for name in THIRDS
                if len(own := self.rows[self.rows["decider"] == name])
                for way in ways
                if way in own
            ],
            columns=["cues", "answer", "accuracy", "low", "high", "n"],
        )

    @cached_property
    def by_cues(self) -> pd.DataFrame:
        return self.by("unit_bin", "number_bin")

    @cached_property
    def by_units(self) -> pd.DataFrame:
        return self.by("first_unit", "second_unit")

    @property
    def units(self) -> list[str]:
        """The 30 commonest, smallest first."""
        sides = [self.rows.set_index(f"{side}_unit")[f"log_{side}_unit"] for side in ("first", "second")]
        sizes = pd.concat(sides).groupby(level=0).agg(["size", "median"])
        return list(sizes.nlargest(30, "size").sort_values("median").index)

    def pairs(self, **where: object) -> pd.DataFrame:
        """The pairs of one bin or cell, as in `pairs(margin_bin=-1)`, wrong ones first."""
        rows = self.rows
        for column, value in where.items():
            rows = rows[rows[column] == value]
        return rows.sort_values("right", kind="stable")

    @cached_property
    def contrasts(self) -> dict[str, Estimate]:
        """Accuracy on the subsets that the published findings are about, where they have pairs."""
        distance = self.rows["quantity_margin"].abs()
        subsets = {
            "within a factor of 10": distance < 1,
            "further apart": distance >= 1,
            "cues agree": self.rows["cues"] == "agree",
            "cues conflict": self.rows["cues"] == "conflict",
            **{name: self.rows["decider"] == name for name in THIRDS[1:]},
        }
        return {
            name: proportion(self.rows["right"][inside].to_numpy()) for name, inside in subsets.items() if inside.any()
        }

    @property
    def sentence(self) -> str:
        if self.accuracy is None:
            return self.why_unjudged
        text = (
            f"The model is right on {self.accuracy.value:.0%} of {counted(self.accuracy.n, 'pair')}, and in both "
            f"orders on {self.accuracies[ANSWERERS['right_both']].value:.0%}."
        )
        averaged = self.by_decider[self.by_decider["answer"] == ANSWERERS["right_content"]]
        if len(averaged) > 1:
            shares = [f"{row.accuracy:.0%} where the {row.cues}" for row in averaged.itertuples()]
            text += f" Averaged over the orders, it gets {listed(shares)}."
        if self._edited in self.rows:
            edited = self.rows[self._edited]
            text += (
                f" With {self.study.about.edit} it is right on {edited.mean():.0%}, and "
                f"{counted((self.rows['right'] & ~edited).sum(), 'right answer breaks', 'right answers break')}."
            )
        if "repair_declined" in self.rows and self.rows["repair_declined"].any():
            declined = counted((self.rows["repair_declined"] != "").sum(), "pair")
            text += f" The repair declined {declined}, where it has not been shown to help."
        if "right_control" in self.rows:
            text += f" Random edits of the same size leave {self.rows['right_control'].mean():.0%} right."
        if "edited_neither" in self.rows and (spoiled := self.rows["edited_neither"].sum()):
            text += (
                f" Under the edit it would give neither answer to {counted(spoiled, 'pair')}, so those are not right."
            )
        if self.unanswered:
            text += f" Left out: {counted(self.unanswered, 'pair')} to which it would give neither answer."
        left_out = self.study.about.n - self.accuracy.n - self.unanswered
        return text + f" Ties and pairs without a true answer, {left_out:,} in all, do not count." * bool(left_out)

    @property
    def edit_sentence(self) -> str:
        """Empty without an edit."""
        if not (effects := self.edit_effects):
            return ""
        text = (
            f"With {self.study.about.edit}, a margin moves by {effects['edited, absolute'].value:.2f} nats on average, "
            f"and towards the first quantity by {effects['edited']}."
        )
        if "control" in effects:
            text += f" For the control, that is {effects['control, absolute'].value:.2f} and {effects['control']}."
        return text

    def to_dict(self) -> dict[str, Any]:
        """What `numlens sweep --json` prints."""
        about = self.study.about
        return {
            "title": about.title,
            "model": asdict(about.made_for.model),
            "prompt": asdict(about.made_for.prompt),
            "recipe": about.recipe and asdict(about.recipe),
            "n": about.n,
            "finding": self.sentence,
            "unanswered": self.unanswered,
            "accuracy": self.accuracy and self.accuracy.value,
            "accuracies": {name: asdict(value) for name, value in (self.accuracies | self.contrasts).items()},
            "position_bias": asdict(self.position_bias),
            "edit": about.edit if self.edit_effects else None,
            "edit_effects": {name: asdict(value) for name, value in self.edit_effects.items()},
            **{name: records(getattr(self, name)) for name in ("by_margin", "by_decider", "by_cues", "by_units")},
            "rows": records(self.study.rows),
            "skipped": [asdict(row) for row in about.skipped],
        }


@dataclass(frozen=True)
class Stumper:
    first: str
    second: str
    truth: str
    margin: float
    swapped_margin: float


@dataclass(frozen=True)
class Stumped(Result):
    shown_by = "behaviour.page:stump_view"
    made_for: Provenance
    setting: str
    found: list[Stumper]  # the most wrong first
    rate: Estimate  # of the pairs tried, the share confidently wrong in both orders
    random_rate: Estimate  # the same for random pairs, matched on |Quantity Margin|
    recorded: bool = False

    @property
    def sentence(self) -> str:
        return (
            f"{len(self.found)} of {self.rate.n} chosen pairs are confidently wrong in both orders, against "
            f"{round(self.random_rate.value * self.random_rate.n)} of {self.random_rate.n} random pairs that are "
            "as close."
        )


def recorded_stump(model: str = DEFAULT_MODEL) -> Stumped:
    """The search that ships for the model of this name, or else for another."""
    found = [files.load_json(path, "stump", Stumped) for path in sorted(home.RECORDED.glob("*stump.json"))]
    return replace(max(found, key=lambda one: one.made_for.model.name == hub_name(model)), recorded=True)


def shared_rows(studies: Sequence[Study]) -> list[pd.DataFrame]:
    """Each study's judged rows for the pairs that all have, in the first one's order. A repeat matches a repeat."""
    pair, tables = ["first", "second"], [Behaviour(study).judged_rows() for study in studies]
    tables = [rows.set_index([*pair, rows.groupby(pair).cumcount()], drop=False) for rows in tables]
    if (shared := reduce(pd.Index.intersection, (rows.index for rows in tables))).empty:
        raise InputError(
            "These studies share no pair with a larger side that each model answers. Run the same pairs for each."
        )
    return [rows.loc[shared].reset_index(drop=True) for rows in tables]
