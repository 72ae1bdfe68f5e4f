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
    return math.log10(value.numerator) - math.log10(value.denominator)


def describe_pairs(pairs: Sequence[Pair]) -> pd.DataFrame:
    """The columns that need no model."""
    records = []
    for pair in pairs:
        record: dict[str, object] = {"first": pair.first.text, "second": pair.second.text, "truth": pair.truth}
        for side, quantity in (("first", pair.first), ("second", pair.second)):
            record[f"{side}_unit"] = quantity.unit
            record[f"log_{side}_numeral"] = _log(quantity.numeral) if pair.cues else math.nan
            record[f"log_{side}_unit"] = _log(quantity.value / quantity.numeral) if pair.cues else math.nan
        number, unit = (pair.cues.number, pair.cues.unit) if pair.cues else (math.nan, math.nan)
        records.append({**record, "number_cue": number, "unit_cue": unit, "quantity_margin": number + unit})
    stated = [pair.stated for pair in pairs]
    return pd.DataFrame(records).assign(**{"own_truth": stated} if any(stated) else {})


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


def _thought_columns(packed: np.ndarray) -> dict[str, list[Any]]:
    thoughts = unpack(packed)
    typed, swapped = thoughts[::2], thoughts[1::2]
    return {
        "thought": [one.text for one in typed],
        "cut_short": [one.cut_short for one in typed],
        "sentence_margins": [json.dumps(one.margins) for one in typed],
        "swapped_thought": [one.text for one in swapped],
        "swapped_cut_short": [one.cut_short for one in swapped],
    }


def scored_rows(pairs: Sequence[Pair], scores: Arrays) -> pd.DataFrame:
    """`scores` as `score_pairs` gives them."""
    logprobs, tokens = scores["logprobs"], scores["tokens"][:, 0]
    margins, per_token = logprobs[..., 0] - logprobs[..., 1], logprobs[:, 0] / tokens
    return describe_pairs(pairs).assign(
        margin=margins[:, 0],
        swapped_margin=margins[:, 1],
        per_token_margin=per_token[:, 0] - per_token[:, 1],
        probability=np.exp(logprobs[:, 0]).sum(1),
        first_tokens=tokens[:, 0],
        second_tokens=tokens[:, 1],
        greedy=np.array(["first", "second", "neither"])[scores["greedy"][:, 0]],
        swapped_neither=unanswered(scores)[:, 1],
        **{
            f"{name}_neither": gives_neither(scores[f"{name}_greedy"] < 0, scores[f"{name}_probability"])
            for name in ("edited", "control")
            if f"{name}_greedy" in scores
        },
        **{f"{name}_margin": scores[name] for name in ("edited", "control") if name in scores},
        **_thought_columns(scores["thoughts"]) if "thoughts" in scores else {},
    )
