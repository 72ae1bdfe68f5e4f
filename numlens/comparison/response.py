"""A response curve: sweep one numeral, and see where the model flips and where the truth does."""

import math
import re
from contextlib import suppress
from itertools import pairwise
from typing import Literal

import numpy as np

from numlens.comparison.prompts import Prompt, as_prompt
from numlens.comparison.questions import ask, run
from numlens.comparison.results import Curve
from numlens.comparison.scoring import score_unedited
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.quantities import Pair, Quantity, read_pair
from numlens.quantities.generate import natural_numeral
from numlens.store import cache

_POINTS = 12  # even, so that none falls on the tie
_REACH = 2.5  # decades on each side of the true flip
_WRITABLE = 12  # decades; numerals are written without an exponent


def _around_numeral(quantity: Quantity, other: Quantity) -> tuple[str, str]:
    """The text before and after the numeral as typed, where that alone spells the unit; else the unit's symbol."""
    if typed := re.fullmatch(r"(\D*?)[\d.,]+(\D*)", quantity.text):
        with suppress(InputError):
            if read_pair(f"{typed[1]}7{typed[2]}", other.text).first.value == 7 * quantity.value / quantity.numeral:
                return typed[1], typed[2]
    return "", f" {quantity.unit}".rstrip()


def response_curve(
    model: Model, a: str, b: str, side: Literal["first", "second"] = "first", *, prompt: Prompt | str | None = None
) -> Curve:
    """The typed order's margin as one side's numeral runs through five decades around the tie."""
    pair, prompt = read_pair(a, b), as_prompt(prompt, model)
    if pair.cues is None:
        raise InputError("A response curve needs two positive quantities of one kind, on scales that start at zero.")
    moved, fixed = (pair.first, pair.second) if side == "first" else (pair.second, pair.first)
    tie = math.log10(moved.numeral) + (-pair.cues.margin if side == "first" else pair.cues.margin)
    if abs(tie) > _WRITABLE:
        raise InputError(
            f"The two would tie at a numeral of about 1e{tie:.0f}, too long to write out. Choose closer units."
        )

    def compute() -> Curve:
        numerals = [natural_numeral(10**power) for power in np.linspace(tie - _REACH, tie + _REACH, _POINTS)]
        before, after = _around_numeral(moved, fixed)
        texts = [before + numeral + after for numeral in numerals]
        pairs: list[Pair] = [read_pair(text, b) if side == "first" else read_pair(a, text) for text in texts]
        margins = score_unedited(model, run(model, [ask(model, prompt, one) for one in pairs])).margins.tolist()
        values = [float(numeral) for numeral in numerals]
        return Curve(side, texts, values, margins, 10**tie, crossings(values, margins))

    return cache.remembered(
        cache.key("curve", model.identity, prompt, pair.first.text, pair.second.text, side), Curve, compute
    )


def crossings(numerals: list[float], margins: list[float]) -> list[float]:
    """Where the margin changes sign, interpolated on the log scale."""
    return [
        x0 * (x1 / x0) ** (y0 / (y0 - y1))
        for (x0, y0), (x1, y1) in pairwise(zip(numerals, margins, strict=True))
        if (y0 > 0) != (y1 > 0)
    ]
