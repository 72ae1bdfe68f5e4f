"""What holds for any input."""

import random
from decimal import Decimal
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from numlens.errors import InputError
from numlens.quantities import read_pair
from numlens.quantities.definitions import pint_units
from numlens.quantities.units import find_measure
from numlens.quantities.vocabulary import NOT_UNITS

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
PIECES += ["(", ")", "T", "CAD", " point ", " hundred", "-", "thousandths", " below zero", " quarters", " of water"]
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


# From the SI brochure, not from the vocabulary.
PREFIXES = [("a", "atto", -18), ("f", "femto", -15), ("p", "pico", -12), ("n", "nano", -9), ("µ", "micro", -6)]
PREFIXES += [("m", "milli", -3), ("k", "kilo", 3), ("M", "mega", 6), ("G", "giga", 9), ("T", "tera", 12)]
PREFIXES += [("P", "peta", 15), ("E", "exa", 18), ("Z", "zetta", 21), ("Y", "yotta", 24)]
METRIC = {"g": "grams", "s": "seconds", "J": "joules", "W": "watts", "Pa": "pascals", "V": "volts", "Hz": "hertz"}
METRIC |= {"T": "teslas", "H": "henries", "S": "siemens", "Gy": "grays", "Sv": "sieverts", "Bq": "becquerels"}
METRIC |= {"bar": "bars", "M": "molar", "Wb": "webers", "cd": "candelas", "eV": "electronvolts", "mol": "moles"}
METRIC |= {"K": "kelvins", "Da": "daltons", "cal": "calories", "Ω": "ohms", "lm": "lumens", "pc": "parsecs"}
OTHERS = {"in": "inches", "ft": "feet", "yr": "years", "psi": "psi", "lb": "pounds", "atm": "atmospheres"}
# These spell something else first.
TAKEN = {"MT", "PM", "as", "min"}


def test_every_prefix_scales_every_unit():
    for letter, word, power in PREFIXES:
        for symbol, name in (METRIC | OTHERS).items():
            spellings = [f"1 {word}{name}"]
            if letter + symbol not in TAKEN and (symbol in METRIC or letter in "µmkMGT"):
                spellings += [f"1 {letter}{symbol}"]
            for text in spellings:
                assert read_pair(text, f"1e{power} {name}").truth == "tie", text


def test_no_unit_that_pint_knows_is_a_counted_thing():
    for name in sorted(pint_units().keys() - NOT_UNITS):
        measure = find_measure(name.replace("_", " "), literal=True)
        # A quotient is read by its parts, which need not be units.
        assert "_per_" in name or (measure and not measure.noun and measure.size > 0), name


@quick
@given(
    st.sampled_from([("CAD", "C$", "Canadian dollars"), ("BRL", "R$", "reais"), ("NGN", "₦", "naira")]),
    st.sampled_from([("NZD", "NZ $", "New Zealand dollars"), ("RUB", "₽", "Russian rubles"), ("EUR", "€", "euros")]),
    st.lists(st.sampled_from(["{0} {n}", "{n} {0}", "{1}{n}", "{n} {1}", "{n} {2}"]), min_size=2, max_size=2),
    st.integers(1, 999),
)
def test_a_currency_is_one_kind_by_any_name_and_never_another(currency, other, forms, n):
    assert read_pair(*(form.format(*currency, n=n) for form in forms)).truth == "tie"
    assert read_pair(forms[0].format(*currency, n=n), forms[1].format(*other, n=n)).truth == "none"


WORDS = ["", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@quick
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=3, max_size=3), st.integers(0, 999))
def test_digits_and_words_mix(groups, seed):
    rng = random.Random(seed)

    def either(digit):
        return rng.choice([str(digit), WORDS[digit]])

    parts, value = [], 0
    for (hundreds, ones), scale in zip(groups, (" million", " thousand", ""), strict=True):
        value = 1000 * value + 100 * hundreds + ones
        group = [f"{either(hundreds)} hundred"] * bool(hundreds) + [either(ones)] * bool(ones)
        parts += [rng.choice([" ", " and "]).join(group) + scale] * bool(group)
    assert read_pair(" ".join(parts) or "0", "1").first.value == value


@quick
@given(st.integers(1, 9), st.sampled_from([("", 0), ("ten-", 1), ("hundred-", 2)]), st.integers(0, 3), st.booleans())
def test_a_hyphenated_denominator_is_one_word(digit, many, index, in_words):
    word = ["thousandths", "millionths", "billionths", "trillionths"][index]
    text = f"{WORDS[digit] if in_words else digit} {many[0]}{word}"
    assert read_pair(text, "1").first.value == Fraction(digit, 10 ** (many[1] + 3 * index + 3))
