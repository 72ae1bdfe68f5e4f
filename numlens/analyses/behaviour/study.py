"""Where a model is right and wrong: a study's accuracies beside the one-cue baselines, and what its edit does."""

from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from numlens.analyses.experiment import sentences
from numlens.analyses.experiment.outcomes import Condition, Outcomes, judged, of_control, stacked
from numlens.analyses.sweep.study import REPAIR, Study, deciding_cues, unanswered_rows
from numlens.core.export import records
from numlens.core.intervals import Estimate, mean, proportion
from numlens.core.result import Result
from numlens.engine.identity import brief_name
from numlens.errors import InputError
from numlens.prose import counted, listed
from numlens.quantities.generate import MARGIN_EDGES, THIRDS, margin_bin
from numlens.quantities.tables import DECIDES
from numlens.task.prompts import STATE_POLARITY, UNDIRECTED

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
_MOST_UNITS = 30


def bin_label(index: int) -> str:
    """The range of Quantity Margins in one of `margin_bin`'s bins."""
    edges = (0, *MARGIN_EDGES)
    inner = edges[abs(index) - 1]
    if abs(index) == len(edges):
        return f"{inner:g} and over" if index > 0 else f"−{inner:g} and under"
    outer = edges[abs(index)]
    if index > 0:
        return f"{inner:g} to {outer:g}"
    return f"−{outer:g} to −{inner:g}" if inner else f"−{outer:g} to 0"


def outcome_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """What an experiment's statistics need to know of a study's pairs."""
    decides = [cue or "no cues" for cue in deciding_cues(rows)]
    return rows[["row", "first", "second", "truth"]].assign(**{DECIDES: decides})


@dataclass(frozen=True)
class Behaviour(Result):
    shown_by = "behaviour.view:results_view"
    study: Study

    @property
    def _edited_runs(self) -> dict[str, str]:
        """Of the edit and its control, those that the study has, each with its column of `rows`."""
        edited = "right_repaired" if self.study.about.edit == REPAIR else "right_edited"
        runs = {"edited": edited, "control": "right_control"}
        return {run: column for run, column in runs.items() if f"{run}_margin" in self.study.rows}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The pairs that can be judged, with who got each right and the bin and cell that it falls in."""
        prompt = self.study.about.made_for.prompt
        rows = self.study.rows
        rows = rows[rows["truth"].isin(["first", "second"]) & ~unanswered_rows(rows) & prompt.directed]
        first_larger = rows["truth"] == "first"
        first_wanted = first_larger == (prompt.polarity == "larger")

        def is_right(margins: pd.Series) -> pd.Series:
            return (margins > 0) == first_wanted

        right = {"right": is_right(rows["margin"]), "right_swapped": is_right(rows["swapped_margin"])}
        for run, column in self._edited_runs.items():
            right[column] = is_right(rows[f"{run}_margin"])
            if f"{run}_neither" in rows:  # an edit gains nothing by spoiling the answer
                right[column] &= ~rows[f"{run}_neither"]
        agreement = rows["number_cue"] * rows["unit_cue"]
        return rows.assign(
            **right,
            right_both=right["right"] & right["right_swapped"],
            decider=deciding_cues(rows),
            right_content=is_right(rows["margin"] + rows["swapped_margin"]),
            right_greedy=rows["greedy"] == np.where(first_wanted, "first", "second"),
            # A baseline with nothing to go on, a zero or missing cue, answers "first".
            right_number=~(rows["number_cue"] < 0) == first_larger,
            right_unit=~(rows["unit_cue"] < 0) == first_larger,
            margin_bin=rows["quantity_margin"].map(margin_bin, na_action="ignore").astype(float),
            number_bin=np.floor(rows["number_cue"].round(9)),
            unit_bin=rows["unit_cue"].round(2) + 0.0,  # adding zero turns -0.0 into 0.0
            cues=np.select([agreement > 0, agreement < 0], ["agree", "conflict"], "one cue or none"),
        )

    @property
    def every_row(self) -> pd.DataFrame:
        """All the study's pairs, with whether the typed order is `right`. That is missing where none is judged."""
        return self.study.rows.assign(right=self.rows["right"].astype("boolean").reindex(self.study.rows.index))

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

    @cached_property
    def accuracies(self) -> dict[str, Estimate]:
        """By way of answering. Empty where no pair is judged."""
        if self.rows.empty:
            return {}
        present = [column for column in ANSWERERS if column in self.rows]
        return {ANSWERERS[column]: proportion(self.rows[column].to_numpy()) for column in present}

    @property
    def accuracy(self) -> Estimate | None:
        return self.accuracies.get(ANSWERERS["right"])

    @property
    def position_bias(self) -> Estimate:
        """Nats in favour of whichever quantity is read first."""
        rows = self.study.rows
        return mean(((rows["margin"] - rows["swapped_margin"]) / 2).to_numpy())

    @cached_property
    def edit_effects(self) -> dict[str, Estimate]:
        """The typed order's mean change of margin, towards the first quantity and in size. Empty without an edit."""
        rows = self.study.rows
        changes = {run: (rows[f"{run}_margin"] - rows["margin"]).to_numpy() for run in self._edited_runs}
        signed = {run: mean(change) for run, change in changes.items()}
        return signed | {f"{run}, absolute": mean(abs(change)) for run, change in changes.items()}

    @cached_property
    def edit_outcomes(self) -> Outcomes | None:
        """The edit as an experiment, grouped by which cue decides. None without an edit, or without such a group."""
        rows = self.study.rows
        made_for = self.study.about.made_for
        if not (self._edited_runs and made_for.prompt.directed):
            return None
        orders = ("", "swapped_") if "swapped_edited_margin" in rows else ("",)

        def outcome(run: str, neither: Any) -> dict[str, Any]:
            margins = [rows[f"{order}{run}margin"] for order in orders]
            return judged(rows["truth"], made_for.prompt.sign, margins, neither)

        edited = outcome("edited_", rows.get("edited_neither", False))
        if "control" in self._edited_runs:
            edited |= of_control(outcome("control_", rows.get("control_neither", False)))
        pairs = outcome_rows(rows)
        unedited = Condition(brief_name(made_for.model.name), made_for.prompt.label)
        conditions = {
            unedited: pairs.assign(**outcome("", unanswered_rows(rows))),
            unedited._replace(edit=self.study.about.edit or "edited"): pairs.assign(**edited),
        }
        outcomes = Outcomes(stacked(conditions), DECIDES)
        return outcomes if outcomes.groups else None

    def by(self, *columns: str) -> pd.DataFrame:
        """Accuracy with its interval, greedy match and both baselines, for each value of some columns."""
        table = self.rows.groupby(list(columns)).agg(
            n=("right", "size"),
            accuracy=("right", "mean"),
            low=("right", lambda hits: proportion(hits.to_numpy()).low),
            high=("right", lambda hits: proportion(hits.to_numpy()).high),
            greedy=("right_greedy", "mean"),
            number_baseline=("right_number", "mean"),
            unit_baseline=("right_unit", "mean"),
            **{run: (column, "mean") for run, column in self._edited_runs.items()},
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
        ways = ("right", "right_content", "right_both", *self._edited_runs.values())
        table = []
        for decider in THIRDS:
            rows = self.rows[self.rows["decider"] == decider]
            if len(rows):
                table += [(decider, ANSWERERS[way], *astuple(proportion(rows[way].to_numpy()))) for way in ways]
        return pd.DataFrame(table, columns=["cues", "answer", "accuracy", "low", "high", "n"])

    @cached_property
    def by_cues(self) -> pd.DataFrame:
        return self.by("unit_bin", "number_bin")

    @cached_property
    def by_units(self) -> pd.DataFrame:
        return self.by("first_unit", "second_unit")

    @property
    def units(self) -> list[str]:
        """The commonest, smallest first."""
        sides = [self.rows.set_index(f"{side}_unit")[f"log_{side}_unit"] for side in ("first", "second")]
        sizes = pd.concat(sides).groupby(level=0).agg(["size", "median"])
        return list(sizes.nlargest(_MOST_UNITS, "size").sort_values("median").index)

    def pairs(self, **where: object) -> pd.DataFrame:
        """The pairs of one bin or cell, as in `pairs(margin_bin=-1)`, wrong ones first."""
        rows = self.rows
        for column, value in where.items():
            rows = rows[rows[column] == value]
        return rows.sort_values("right", kind="stable")

    @cached_property
    def contrasts(self) -> dict[str, Estimate]:
        """Accuracy on the subsets that the published findings are about, where they have pairs."""
        rows = self.rows
        distance = rows["quantity_margin"].abs()
        subsets = {
            "within a factor of 10": distance < 1,
            "further apart": distance >= 1,
            "cues agree": rows["cues"] == "agree",
            "cues conflict": rows["cues"] == "conflict",
            **{decider: rows["decider"] == decider for decider in THIRDS[1:]},
        }
        return {name: proportion(rows["right"][inside].to_numpy()) for name, inside in subsets.items() if inside.any()}

    @property
    def sentence(self) -> str:
        accuracy = self.accuracy
        if accuracy is None:
            return self.why_unjudged
        in_both = self.accuracies[ANSWERERS["right_both"]]
        parts = [
            f"The model is right on {accuracy.value:.0%} of {counted(accuracy.n, 'pair')}, and in both orders on "
            f"{in_both.value:.0%}."
        ]
        averaged = self.by_decider[self.by_decider["answer"] == ANSWERERS["right_content"]]
        if len(averaged) > 1:
            shares = [f"{row.accuracy:.0%} where the {row.cues}" for row in averaged.itertuples()]
            parts.append(f"Averaged over the orders, it gets {listed(shares)}.")
        parts += self._edited_accuracy_sentences()
        if self.unanswered:
            parts.append(f"Left out: {counted(self.unanswered, 'pair')} to which it would give neither answer.")
        without_truth = self.study.about.n - accuracy.n - self.unanswered
        if without_truth:
            parts.append(f"Ties and pairs without a true answer, {without_truth:,} in all, do not count.")
        return " ".join(parts)

    def _edited_accuracy_sentences(self) -> list[str]:
        if not self._edited_runs:
            return []
        rows = self.rows
        edited = rows[self._edited_runs["edited"]]
        broken = counted((rows["right"] & ~edited).sum(), "right answer breaks", "right answers break")
        parts = [f"With {self.study.about.edit} it is right on {edited.mean():.0%}, and {broken}."]
        if "repair_declined" in rows and rows["repair_declined"].any():
            declined = counted((rows["repair_declined"] != "").sum(), "pair")
            parts.append(f"The repair declined {declined}, where it has not been shown to help.")
        if "right_control" in rows:
            parts.append(f"Random edits of the same size leave {rows['right_control'].mean():.0%} right.")
        if "edited_neither" in rows and rows["edited_neither"].any():
            spoiled = counted(rows["edited_neither"].sum(), "pair")
            parts.append(f"Under the edit it would give neither answer to {spoiled}, so those are not right.")
        return parts

    @property
    def edit_size_sentence(self) -> str:
        """Empty without an edit."""
        effects = self.edit_effects
        if not effects:
            return ""
        size = effects["edited, absolute"].value
        sentence = f"With {self.study.about.edit}, a margin moves by {size:.2f} nats on average"
        if "control" in effects:
            sentence += f", and with its control by {effects['control, absolute'].value:.2f}"
        return f"{sentence}."

    @property
    def edit_sentence(self) -> str:
        """Signed towards the truth for each deciding cue, since one mean would hide effects that are opposite."""
        outcomes = self.edit_outcomes
        if outcomes is None:
            return self.edit_size_sentence
        _, edited = outcomes.by_condition
        return sentences.effect_sentence(outcomes, edited, name=self.study.about.edit)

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
            "edit": about.edit or None,
            "edit_effects": {name: asdict(value) for name, value in self.edit_effects.items()},
            "effects": records(self.edit_outcomes.effects) if self.edit_outcomes else [],
            **{name: records(getattr(self, name)) for name in ("by_margin", "by_decider", "by_cues", "by_units")},
            "rows": records(self.study.rows),
            "skipped": [asdict(row) for row in about.skipped],
        }
