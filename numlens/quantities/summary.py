"""How a pair was read, in a sentence and as plain data for JSON."""

from typing import Any

from numlens.quantities.records import Pair, Quantity


def _quantity(quantity: Quantity) -> dict[str, str]:
    """Numbers are exact fractions, written as text."""
    return {name: str(value) for name, value in vars(quantity).items()}


def reading_lines(pair: Pair) -> list[str]:
    truth = {
        "first": f" In truth {pair.first.text} is larger.",
        "second": f" In truth {pair.second.text} is larger.",
        "tie": " In truth they are equal.",
        "none": "",  # a note says why
    }[pair.truth]
    return [f"Read as {pair.first.reading}, and {pair.second.reading}.{truth}", *pair.notes]


def pair_summary(pair: Pair) -> dict[str, Any]:
    cues = pair.cues
    return {
        "truth": pair.truth,
        "notes": list(pair.notes),
        "first": _quantity(pair.first),
        "second": _quantity(pair.second),
        "cues": cues
        and {"number": cues.number, "unit": cues.unit, "quantity_margin": cues.margin, "conflict": cues.conflict},
    }
