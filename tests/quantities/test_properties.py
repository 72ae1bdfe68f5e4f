"""What holds for any input."""

from decimal import Decimal
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from numlens.errors import InputError
from numlens.quantities import read_pair

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)

# From the units' legal definitions, not from Pint.
METRES = {
    "mm": "0.001",
    "cm": "0.01",
    "m": "1",
    "km": "1000",
    "in": "0.0254",
    "ft": "0.3048",
    "mi": "1609.344",
}
decimals = st.builds(lambda digits, places: Decimal(digits).scaleb(-places), st.integers(1, 10**9), st.integers(0, 6))
lengths = st.sampled_from(sorted(METRES))

PIECES = [
    "0",
    "1",
    "2",
    "30",
    "500",
    ".",
    ",",
    " ",
    " ",
    "/",
    "-",
    "^",
    "e",
    "'",
    '"',
    "½",
    "²",
    "$",
    "%",
    "k",
    "m",
    "M",
]
PIECES += ["h", "ft", "°C", "oz", "B", "per ", "a ", "half", "two", " and ", "million", "apples", "sq "]
near_misses = st.builds(
    lambda head, tail: head + "".join(tail),
    st.sampled_from(PIECES[:5]),
    st.lists(st.sampled_from(PIECES), max_size=6),
)


@quick
@given(decimals, lengths, decimals, lengths)
def test_truth_and_cues_follow_exact_arithmetic(a, unit_a, b, unit_b):
    pair = read_pair(f"{a:f} {unit_a}", f"{b:f}{unit_b}")
    gap = Fraction(a) * Fraction(METRES[unit_a]) - Fraction(b) * Fraction(METRES[unit_b])
    assert pair.first.value - pair.second.value == gap
    assert pair.truth == ("first" if gap > 0 else "second" if gap < 0 else "tie")
    assert (pair.cues.margin > 0) == (gap > 0)


@quick
@given(decimals, lengths)
def test_a_converted_length_ties_with_no_margin(number, unit):
    pair = read_pair(f"{number:f} {unit}", f"{number * Decimal(METRES[unit]):f} m")
    assert (pair.truth, pair.cues.margin) == ("tie", 0)


@quick
@given(st.integers(0, 10**14), st.sampled_from([",.", ".,", " ,", "\u2009.", "'.", "\u00a0,"]))
def test_every_locale_writes_the_same_number(cents, marks):
    text = f"{Decimal(cents).scaleb(-2):,f}".translate(str.maketrans(",.", marks))
    assert read_pair(text, "1").first.value == Fraction(cents, 100)


def outcome(first, second):
    try:
        return read_pair(first, second)
    except InputError:
        return None


@settings(quick, max_examples=300)
@given(near_misses | st.text(max_size=12), st.sampled_from(["5k", "2m", "3 h", "1 cup", "7", "4M", "1 KB"]))
def test_any_text_is_refused_or_read_alike_in_both_orders(text, other):
    forward, backward = outcome(text, other), outcome(other, text)
    assert (forward is None) == (backward is None)
    if forward:
        swapped = forward.swapped()
        assert (swapped.first, swapped.second) == (backward.first, backward.second)
        assert (swapped.truth, swapped.cues) == (backward.truth, backward.cues)
        assert len(swapped.notes) == len(backward.notes)
        assert read_pair(forward.first.text, other) == forward
