"""Pairs and their scores as the rows of a study."""

import json
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from numlens.core.files import Arrays
from numlens.quantities import Pair
from numlens.quantities.tables import PairTable
from numlens.task.results import gives_neither, unanswered
from numlens.task.thoughts import unpack


def _log(value: Fraction) -> float:
    """Also past the range of floats."""
    return math.log10(value.numerator) - math.log10(value.denominator)


def _described(pair: Pair) -> dict[str, object]:
    record: dict[str, object] = {"first": pair.first.text, "second": pair.second.text, "truth": pair.truth}
    for side, quantity in (("first", pair.first), ("second", pair.second)):
        record[f"{side}_unit"] = quantity.unit
        record[f"log_{side}_numeral"] = _log(quantity.numeral) if pair.cues else math.nan
        record[f"log_{side}_unit"] = _log(quantity.value / quantity.numeral) if pair.cues else math.nan
    if pair.cues is None:
        return record | dict.fromkeys(("number_cue", "unit_cue", "quantity_margin"), math.nan)
    return record | {"number_cue": pair.cues.number, "unit_cue": pair.cues.unit, "quantity_margin": pair.cues.margin}


def describe_pairs(pairs: Sequence[Pair]) -> pd.DataFrame:
    """The columns that need no model."""
    rows = pd.DataFrame(map(_described, pairs))
    if any(pair.stated for pair in pairs):
        rows["own_truth"] = [pair.stated for pair in pairs]
    return rows


def with_reading(rows: pd.DataFrame, table: PairTable) -> pd.DataFrame:
    """A study's rows with how the user's table was read, in those columns that have something to say."""
    columns = {}
    if table.groups:
        columns["group"] = table.groups
    if any(pair.decimal != "." for pair in table.pairs):
        columns["decimal"] = [pair.decimal for pair in table.pairs]
    if any(pair.notes for pair in table.pairs):
        columns["notes"] = [" ".join(pair.notes) for pair in table.pairs]
    return rows.join(pd.DataFrame(columns, index=table.rows), on="row")


def _edit_columns(scores: Arrays) -> Arrays:
    columns = {}
    for run in ("edited", "control"):
        for order in (run, f"swapped_{run}"):
            if order in scores:
                columns[f"{order}_margin"] = scores[order]
        if f"{run}_greedy" in scores:
            columns[f"{run}_neither"] = gives_neither(scores[f"{run}_greedy"] < 0, scores[f"{run}_probability"])
    return columns


def _thought_columns(scores: Arrays) -> dict[str, list[Any]]:
    if "thoughts" not in scores:
        return {}
    thoughts = unpack(scores["thoughts"])
    typed = thoughts[::2]
    swapped = thoughts[1::2]
    return {
        "thought": [thought.text for thought in typed],
        "cut_short": [thought.cut_short for thought in typed],
        "sentence_margins": [json.dumps(thought.margins) for thought in typed],
        "swapped_thought": [thought.text for thought in swapped],
        "swapped_cut_short": [thought.cut_short for thought in swapped],
    }


def scored_rows(pairs: Sequence[Pair], scores: Arrays) -> pd.DataFrame:
    """`scores` is as `score_pairs` gives them."""
    logprobs = scores["logprobs"]  # (pairs, order, answer)
    margins = logprobs[..., 0] - logprobs[..., 1]
    typed_tokens = scores["tokens"][:, 0]
    per_token = logprobs[:, 0] / typed_tokens
    return describe_pairs(pairs).assign(
        margin=margins[:, 0],
        swapped_margin=margins[:, 1],
        per_token_margin=per_token[:, 0] - per_token[:, 1],
        probability=np.exp(logprobs[:, 0]).sum(1),
        first_tokens=typed_tokens[:, 0],
        second_tokens=typed_tokens[:, 1],
        greedy=np.array(["first", "second", "neither"])[scores["greedy"][:, 0]],
        swapped_neither=unanswered(scores)[:, 1],
        **_edit_columns(scores),
        **_thought_columns(scores),
    )
