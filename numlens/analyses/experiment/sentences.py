"""What some outcomes show, in words. Each sentence is computed from the rows that their figures draw."""

from dataclasses import replace
from typing import Any

import pandas as pd

from numlens.analyses.experiment.outcomes import ALPHA, BEYOND_CONTROL, CONTROL, Condition, Outcomes
from numlens.prose import counted, listed
from numlens.quantities.generate import THIRDS
from numlens.quantities.tables import DECIDES

#: Of more groups than this, a sentence names the lowest and the highest.
_MOST_NAMED = 4
_MEASURE_NAMES = {"margin": "margins", "accuracy": "accuracies", "replies": "replies"}


def _where(outcomes: Outcomes, group: Any) -> str:
    if outcomes.by is None:
        return ""
    if outcomes.by == DECIDES and group in THIRDS:
        return f" where the {group}"
    return f" for {outcomes.by} “{group}”"


def _by_group(outcomes: Outcomes, rows: pd.DataFrame, column: str, texts: list[str]) -> str:
    """Each row's text with its group or, of many, the range of a column."""
    placed = [text + _where(outcomes, group) for text, group in zip(texts, rows["group"], strict=True)]
    if len(placed) <= _MOST_NAMED:
        return listed(placed)
    return f"between {placed[rows[column].argmin()]} and {placed[rows[column].argmax()]}"


def _levels_of(outcomes: Outcomes, condition: Condition) -> pd.DataFrame:
    levels = outcomes.levels
    return levels[(levels[list(Condition._fields)] == list(condition)).all(axis="columns")]


def _shares(outcomes: Outcomes, levels: pd.DataFrame, column: str, size: str) -> str:
    """The number of pairs is given once where every group has the same."""
    texts = [f"{share:.0%} of {counted(n, 'pair')}" for share, n in zip(levels[column], levels[size], strict=True)]
    if len(levels) == 1 or levels[size].nunique() > 1:
        return _by_group(outcomes, levels, column, texts)
    shares = _by_group(outcomes, levels, column, [f"{share:.0%}" for share in levels[column]])
    return f"{shares} ({counted(levels[size].iloc[0], 'pair')} each)"


def baseline_sentence(outcomes: Outcomes) -> str:
    baseline = outcomes.baseline
    if outcomes.pairs["neither"].all():
        return f"Under the prompt “{baseline.prompt}”, {baseline.model} would give neither answer to any pair."
    shares = _shares(outcomes, _levels_of(outcomes, baseline), "accuracy", "n")
    return f"Under the prompt “{baseline.prompt}”, {baseline.model} is right on {shares}."


def reply_sentence(outcomes: Outcomes) -> str:
    """Empty without replies."""
    if "reply_accuracy" not in outcomes.levels:
        return ""
    levels = _levels_of(outcomes, outcomes.baseline).dropna(subset="reply_accuracy")
    shares = _shares(outcomes, levels, "reply_accuracy", "reply_n")
    return f"Left to answer in its own words, it is right on {shares}."


def _movements(outcomes: Outcomes, effects: pd.DataFrame, intervals: bool = False) -> str:
    texts = [f"{effect:+z.2f}" for effect in effects["effect"]]
    if intervals:
        texts = [f"{row.effect:+z.2f} [{row.low:z.2f}, {row.high:z.2f}]" for row in effects.itertuples()]
    return _by_group(outcomes, effects, "effect", texts)


def effect_sentence(outcomes: Outcomes, condition: Condition, name: str | None = None, intervals: bool = True) -> str:
    """One condition's effect on the margin in each group, and its control's. Empty where the pairs are too few."""
    effects = outcomes.compared("margin", condition=condition)
    if effects.empty:
        return ""
    name = name or f"“{outcomes.label(condition)}”"
    sentence = f"With {name}, the true answer's margin in nats changes by {_movements(outcomes, effects, intervals)}."
    controls = outcomes.compared("margin", CONTROL, condition)
    if len(controls):
        beyond = outcomes.compared("margin", BEYOND_CONTROL, condition)
        sentence += f" A random edit changes no mean by more than {controls['effect'].abs().max():.2f}"
        if not (beyond["p_holm"] < ALPHA).any():
            sentence += ", and the two do not clearly differ"
        sentence += "."
    return sentence


def _clear_effects(outcomes: Outcomes) -> dict[Condition, pd.Series]:
    """Those effects on the margin that hold after the correction, for each condition that has any."""
    effects = outcomes.compared("margin")
    clear = effects[effects["p_holm"] < ALPHA]
    return {Condition(*names): rows["effect"] for names, rows in clear.groupby(list(Condition._fields), sort=False)}


def _leading_condition(outcomes: Outcomes) -> Condition | None:
    """The one with the largest clear effect, among those that differ from the baseline in the fewest ways."""
    clear = _clear_effects(outcomes)

    def rank(condition: Condition) -> tuple[int, float]:
        differences = [name for name, usual in zip(condition, outcomes.baseline, strict=True) if name != usual]
        return len(differences), -clear[condition].abs().max()

    return min(clear, key=rank, default=None)


def _opposed(outcomes: Outcomes) -> list[Condition]:
    return [condition for condition, effects in _clear_effects(outcomes).items() if effects.min() < 0 < effects.max()]


def hidden_sentence(outcomes: Outcomes) -> str:
    """Empty unless the chosen groups average away effects that are opposite according to which cue decides."""
    if outcomes.by == DECIDES:
        return ""
    by_cue = replace(outcomes, by=DECIDES)
    shown = _opposed(outcomes)
    hidden = [condition for condition in _opposed(by_cue) if condition not in shown]
    if not hidden:
        return ""
    movements = _movements(by_cue, by_cue.compared("margin", condition=hidden[0]))
    return f"That averages over opposite effects: with “{outcomes.label(hidden[0])}” the change is {movements}."


def finding(outcomes: Outcomes) -> str:
    sentences = [baseline_sentence(outcomes), reply_sentence(outcomes)]
    leading = _leading_condition(outcomes)
    if leading is not None:
        sentences.append(effect_sentence(outcomes, leading, intervals=False))
    elif len(outcomes.by_condition) > 1:
        sentences.append("No other condition clearly changes its margin.")
    sentences.append(hidden_sentence(outcomes))
    return " ".join(filter(None, sentences))


def comparisons_sentence(outcomes: Outcomes) -> str:
    """How many comparisons were made, and how many hold after correcting for that. Empty without any."""
    comparisons = outcomes.comparisons
    if comparisons.empty:
        return ""
    counts = []
    for measure, rows in comparisons.groupby("measure", sort=False):
        counts.append(f"{(rows['p_holm'] < ALPHA).sum()} of the {len(rows)} on {_MEASURE_NAMES[str(measure)]}")
    made = counted(len(comparisons), "comparison was", "comparisons were")
    return f"{made} made, each with its own 95% interval. After Holm's correction, {listed(counts)} are clear."


def left_out_sentences(outcomes: Outcomes) -> list[str]:
    """What enters no figure, and what counts otherwise than one might think."""
    pairs = outcomes.pairs
    sentences = []
    ties = (pairs["truth"] == "tie").sum()
    if ties:
        sentences.append(f"Left out of every figure: {counted(ties, 'tie')}.")
    without_truth = (pairs["truth"] == "none").sum()
    if without_truth:
        sentences.append(f"Left out of every figure: {counted(without_truth, 'pair')} without a true answer.")
    for group in outcomes.lone_groups:
        sentences.append(f"The group “{group}” has one pair, and so no interval. It is left out.")
    unanswered = outcomes.rows.loc[outcomes.rows["neither"], "row"].nunique()
    if unanswered:
        sentences.append(
            f"To {counted(unanswered, 'pair')}, the model would give neither answer under some condition. Such a "
            "margin is kept, and does not count as right."
        )
    distinct = {frozenset(texts) for texts in zip(pairs["first"], pairs["second"], strict=True)}
    if len(distinct) < len(pairs):
        sentences.append(
            f"{counted(len(pairs) - len(distinct), 'pair repeats', 'pairs repeat')} the quantities of another. The "
            "intervals take every pair as independent, and so may be too narrow."
        )
    return sentences
