"""Where a model is right and wrong, from a study's rows. Every accuracy stands beside the one-cue baselines."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from numlens.comparison.study import Study
from numlens.intervals import Estimate, mean, proportion
from numlens.quantities.generate import MARGIN_EDGES, margin_bin
from numlens.store.export import records
from numlens.store.shown import Shown

#: Ways of answering, as columns of `Behaviour.rows` that say whether each was right.
ANSWERERS = {
    "right": "typed order",
    "right_swapped": "other order",
    "right_content": "both averaged",
    "right_greedy": "greedy exact match",
    "right_repaired": "repaired",
    "right_number": "larger numeral wins",
    "right_unit": "larger unit wins",
}


def bin_label(index: int) -> str:
    edges = (0, *MARGIN_EDGES)
    low = edges[abs(index) - 1]
    if abs(index) == len(edges):
        return f"{low:g} and over" if index > 0 else f"−{low:g} and under"
    high = edges[abs(index)]
    return f"{low:g} to {high:g}" if index > 0 else f"−{high:g} to {'−' * bool(low)}{low:g}"


@dataclass(frozen=True)
class Behaviour(Shown):
    study: Study

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The pairs that have a larger side, with who got each right and the bin and cell that it falls in."""
        rows = self.study.rows[self.study.rows["truth"].isin(["first", "second"])]
        first_larger = rows["truth"] == "first"
        wanted = first_larger == (self.study.about.made_for.prompt.sign > 0)
        if "edited_margin" in rows:
            rows = rows.assign(right_repaired=(rows["edited_margin"] > 0) == wanted)
        return rows.assign(
            right=(rows["margin"] > 0) == wanted,
            right_swapped=(rows["swapped_margin"] > 0) == wanted,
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

    @cached_property
    def accuracies(self) -> dict[str, Estimate]:
        """Empty where no pair has a larger side."""
        present = {column: name for column, name in ANSWERERS.items() if len(self.rows) and column in self.rows}
        return {name: proportion(self.rows[column].to_numpy()) for column, name in present.items()}

    @property
    def accuracy(self) -> Estimate | None:
        return self.accuracies.get(ANSWERERS["right"])

    @property
    def position_bias(self) -> Estimate:
        """Nats in favour of whichever quantity is read first."""
        return mean(((self.study.rows["margin"] - self.study.rows["swapped_margin"]) / 2).to_numpy())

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
        )
        return table.reset_index()

    @cached_property
    def by_margin(self) -> pd.DataFrame:
        table = self.by("margin_bin")
        table.insert(1, "quantity_margin", [bin_label(int(index)) for index in table["margin_bin"]])
        return table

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
        }
        return {
            name: proportion(self.rows["right"][inside].to_numpy()) for name, inside in subsets.items() if inside.any()
        }

    @property
    def sentence(self) -> str:
        if self.accuracy is None:
            return "No pair here has a larger side, so there are margins but no accuracy."
        text = (
            f"The model is right on {self.accuracy.value:.0%} of {self.accuracy.n:,} pair{'s' * (self.accuracy.n > 1)}"
        )
        agree, conflict = self.contrasts.get("cues agree"), self.contrasts.get("cues conflict")
        if agree and conflict:
            text += (
                f": {agree.value:.0%} where numeral and unit point the same way, "
                f"and {conflict.value:.0%} where they conflict"
            )
        if repaired := self.accuracies.get("repaired"):
            broken = (self.rows["right"] & ~self.rows["right_repaired"]).sum()
            text += f". With the repair it is right on {repaired.value:.0%}, and {broken:,} of its right answers break"
        left_out = self.study.about.n - self.accuracy.n
        return (
            text
            + "."
            + (f" Ties and pairs without a true answer, {left_out:,} in all, do not count." if left_out else "")
        )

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
            "accuracy": self.accuracy and self.accuracy.value,
            "accuracies": {name: asdict(value) for name, value in (self.accuracies | self.contrasts).items()},
            "position_bias": asdict(self.position_bias),
            **{name: records(getattr(self, name)) for name in ("by_margin", "by_cues", "by_units")},
            "rows": records(self.study.rows),
            "skipped": [asdict(row) for row in about.skipped],
        }
