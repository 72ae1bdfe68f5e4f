"""The statistics of the same pairs under several conditions. The first condition is the baseline.

Every effect is a mean of differences within pairs, signed towards the true answer. Ties and pairs without a true answer
have no such sign, and enter no figure. Side by side, a series, an edited sweep and the study of thinking use this too.

Margins have Student's t intervals and tests. Accuracies and replies have Wilson intervals, and their changes have
Bonett-Price intervals and exact sign tests. Each interval is 95% on its own, and Holm's correction covers all the
comparisons of one measure. A reply without a clear answer counts as wrong.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from numlens.core.intervals import Estimate, paired_difference, simultaneous, wilson
from numlens.quantities.generate import THIRDS
from numlens.quantities.tables.given import DECIDES, NO_VALUE

UNEDITED = "unedited"
ALL_PAIRS = "all pairs"
#: An interval needs a spread, and so two pairs.
FEWEST_PAIRS = 2
ALPHA = 0.05

#: Each measure's column among the rows. That of an edit's control has "control_" before it.
MEASURES = {"margin": "toward_truth", "accuracy": "right", "replies": "reply_right"}
#: What is set against what: a condition against the baseline, its control against the baseline, and an edit against
#: its control.
EFFECT = "effect"
CONTROL = "control"
BEYOND_CONTROL = "beyond_control"

#: A smaller mean change of the margin, in nats, may be rounding, however regular it is.
_NEGLIGIBLE = 0.005
_PLACE = ["group", "model", "prompt", "edit"]
_ESTIMATE = ["effect", "low", "high", "n"]
#: The comparisons that `Outcomes.effects` shows beside the margin's, by the name of their column there.
_BESIDE_THE_EFFECT = {
    "control": ("margin", CONTROL),
    "beyond_control": ("margin", BEYOND_CONTROL),
    "accuracy_effect": ("accuracy", EFFECT),
    "reply_effect": ("replies", EFFECT),
}


class Condition(NamedTuple):
    """The names of a model, a prompt and an edit."""

    model: str
    prompt: str
    edit: str = UNEDITED


def numbered(names: Sequence[str]) -> list[str]:
    """With its place after each name that is not the only one of its kind."""
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def judged(truths: ArrayLike, sign: int, margins: Sequence[ArrayLike], neither: ArrayLike = False) -> dict[str, Any]:
    """The columns `toward_truth`, `right` and `neither` of one condition.

    `margins` holds those of each order that was run, and `sign` is the prompt's. A pair to which the model would give
    `neither` answer keeps its margin, and is not right: leaving it out would reward an edit for spoiling answers.
    """
    truths = np.asarray(truths)
    wanted = sign * np.select([truths == "first", truths == "second"], [1.0, -1.0], np.nan)
    toward_truth = wanted * np.mean(np.array(margins, dtype=float), axis=0)
    gives_neither = np.broadcast_to(np.asarray(neither, dtype=bool), truths.shape)
    right = pd.array((toward_truth > 0) & ~gives_neither, dtype="boolean")
    right[np.isnan(wanted)] = pd.NA
    return {"toward_truth": toward_truth, "right": right, "neither": gives_neither}


def of_control(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {f"control_{name}": values for name, values in columns.items()}


def stacked(conditions: Mapping[Condition, pd.DataFrame]) -> pd.DataFrame:
    """One table from each condition's rows, which hold the same pairs in the same order."""
    frames = [rows.assign(**condition._asdict()) for condition, rows in conditions.items()]
    rows = pd.concat(frames, ignore_index=True)
    return rows.astype({"control_neither": "boolean"} if "control_neither" in rows else {})


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's correction, under which the chance of any false claim among all of them stays within the level."""
    p_values = np.asarray(p_values, dtype=float)
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    corrected = np.empty_like(p_values)
    corrected[order] = np.minimum(stepped, 1)
    return corrected


def _t_test(changes: np.ndarray) -> float:
    from scipy.special import stdtr  # SciPy takes a while to import

    if abs(changes.mean()) < _NEGLIGIBLE:
        return 1.0
    standard_error = changes.std(ddof=1) / np.sqrt(len(changes))
    if standard_error == 0:
        return 0.0
    return float(2 * stdtr(len(changes) - 1, -abs(changes.mean()) / standard_error))


def _sign_test(changes: np.ndarray) -> float:
    """For right and wrong answers, this is McNemar's exact test."""
    from scipy.special import bdtr  # SciPy takes a while to import

    gains = int((changes > 0).sum())
    losses = int((changes < 0).sum())
    if gains == losses:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(gains, losses), gains + losses, 0.5)))


def _paired(measure: str, treated: np.ndarray, untreated: np.ndarray) -> tuple[Estimate, float] | None:
    """The mean difference and its p-value, over the pairs that have both values. None if they are too few."""
    has_both = ~np.isnan(treated - untreated)
    if has_both.sum() < FEWEST_PAIRS:
        return None
    changes = (treated - untreated)[has_both]
    if measure == "margin":
        return simultaneous(changes, claims=1), _t_test(changes)
    return paired_difference(treated[has_both], untreated[has_both]), _sign_test(changes)


def _with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`rows` is as `stacked` gives it, with each pair's `truth` and `decides`, and the columns of `judged`."""

    rows: pd.DataFrame
    by: str | None = None  # the column that groups the pairs

    @cached_property
    def by_condition(self) -> dict[Condition, pd.DataFrame]:
        grouped = self.rows.groupby(list(Condition._fields), sort=False)
        return {Condition(*names): rows.reset_index(drop=True) for names, rows in grouped}

    @property
    def baseline(self) -> Condition:
        return next(iter(self.by_condition))

    @property
    def pairs(self) -> pd.DataFrame:
        """The baseline's rows."""
        return self.by_condition[self.baseline]

    @cached_property
    def _members(self) -> dict[Any, np.ndarray]:
        """For each group, the places of its pairs that have a larger side."""
        with_truth = self.pairs[self.pairs["truth"].isin(["first", "second"])]
        if self.by is None:
            return {ALL_PAIRS: with_truth.index.to_numpy()}
        labels = with_truth[self.by].replace("", NO_VALUE)
        members = {label: rows.index.to_numpy() for label, rows in with_truth.groupby(labels, sort=False)}
        if self.by == DECIDES:
            return {label: members[label] for label in (*THIRDS, *members) if label in members}
        return members

    @property
    def groups(self) -> dict[Any, np.ndarray]:
        """Those that are large enough for an interval."""
        return {label: places for label, places in self._members.items() if len(places) >= FEWEST_PAIRS}

    @property
    def lone_groups(self) -> list[Any]:
        """Those with a single pair."""
        return [label for label, places in self._members.items() if len(places) == 1]

    def values(self, condition: Condition, column: str) -> np.ndarray:
        """One number for each pair, missing where the condition has none."""
        rows = self.by_condition[condition]
        if column not in rows:
            return np.full(len(rows), np.nan)
        return rows[column].to_numpy(dtype=float, na_value=np.nan)

    def label(self, condition: Condition) -> str:
        """By what tells it from the baseline. The baseline goes by its model and prompt, as far as those vary."""
        return self._labels[condition]

    @cached_property
    def _labels(self) -> dict[Condition, str]:
        """Numbered where two would be alike, as when a prompt and an edit have one name."""
        labels = numbered([self._plain_label(condition) for condition in self.by_condition])
        return dict(zip(self.by_condition, labels, strict=True))

    def _plain_label(self, condition: Condition) -> str:
        if condition != self.baseline:
            return ", ".join(name for name, usual in zip(condition, self.baseline, strict=True) if name != usual)
        names = []
        if len({other.model for other in self.by_condition}) > 1:
            names.append(condition.model)
        if len({other.prompt for other in self.by_condition}) > 1:
            names.append(condition.prompt)
        return ", ".join(names) or condition.edit

    def accuracy(self, condition: Condition, places: ArrayLike | None = None, column: str = "right") -> Estimate:
        """The share of these pairs that is right, or of all. There must be one with a larger side."""
        right = self.values(condition, column)
        if places is not None:
            right = right[np.asarray(places)]
        right = right[~np.isnan(right)]
        return wilson(float(right.mean()), len(right))

    def accuracy_effect(self, condition: Condition, against: Condition) -> Estimate:
        """The share that is right under one condition less that under another, over all the groups."""
        places = np.concatenate(list(self._members.values()))
        return paired_difference(self.values(condition, "right")[places], self.values(against, "right")[places])

    @cached_property
    def levels(self) -> pd.DataFrame:
        """Each group's mean margin towards the truth and its accuracies, under each condition."""
        levels = []
        for condition in self.by_condition:
            margins = self.values(condition, "toward_truth")
            has_reply = ~np.isnan(self.values(condition, "reply_right"))
            for group, places in self.groups.items():
                level = {"group": group, **condition._asdict(), "n": len(places)}
                level |= _with_interval("toward_truth", simultaneous(margins[places], claims=1))
                level |= _with_interval("accuracy", self.accuracy(condition, places))
                if has_reply[places].any():
                    replies = self.accuracy(condition, places, "reply_right")
                    level |= _with_interval("reply_accuracy", replies) | {"reply_n": replies.n}
                levels.append(level)
        return pd.DataFrame(levels, columns=None if levels else _PLACE)

    def _contrasts(self, condition: Condition) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
        """Each measure and contrast, with the values that it subtracts."""
        for measure, column in MEASURES.items():
            baseline = self.values(self.baseline, column)
            treated = self.values(condition, column)
            control = self.values(condition, f"control_{column}")
            yield measure, EFFECT, treated, baseline
            yield measure, CONTROL, control, baseline
            yield measure, BEYOND_CONTROL, treated, control

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Every comparison that was made. `p_holm` is corrected for all those of the same measure."""
        made = []
        for condition in list(self.by_condition)[1:]:
            for measure, contrast, treated, untreated in self._contrasts(condition):
                for group, places in self.groups.items():
                    tested = _paired(measure, treated[places], untreated[places])
                    if tested is not None:
                        estimate, p_value = tested
                        made.append((group, *condition, measure, contrast, *asdict(estimate).values(), p_value))
        comparisons = pd.DataFrame(made, columns=[*_PLACE, "measure", "contrast", *_ESTIMATE, "p"])
        comparisons["p_holm"] = comparisons.groupby("measure")["p"].transform(holm).astype(float)
        return comparisons

    def compared(self, measure: str, contrast: str = EFFECT, condition: Condition | None = None) -> pd.DataFrame:
        """Some of the `comparisons`."""
        rows = self.comparisons
        rows = rows[(rows["measure"] == measure) & (rows["contrast"] == contrast)]
        if condition is not None:
            rows = rows[(rows[list(Condition._fields)] == list(condition)).all(axis="columns")]
        return rows

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row for each group and each condition but the baseline: the margin's effect, and the others beside it."""
        effects = self.compared("margin")[[*_PLACE, *_ESTIMATE, "p_holm"]].reset_index(drop=True)
        for name, (measure, contrast) in _BESIDE_THE_EFFECT.items():
            beside = self.compared(measure, contrast)
            if len(beside):
                renamed = {"effect": name, "low": f"{name}_low", "high": f"{name}_high"}
                effects = effects.merge(beside[[*_PLACE, *renamed]].rename(columns=renamed), "left", _PLACE)
        return effects
