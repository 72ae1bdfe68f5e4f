"""Truth, cues and notes of a pair."""

import csv
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from numlens.errors import InputError
from numlens.quantities import Cues, Pair, read_pair

with (Path(__file__).parent / "cases.tsv").open(encoding="utf-8", newline="") as file:
    CASES = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_reference_case(case):
    if case["truth"] == "error":
        with pytest.raises(InputError, match=r"^The first quantity"):
            read_pair(case["first"], case["second"])
        with pytest.raises(InputError, match=r"^The second quantity"):
            read_pair(case["second"], case["first"])
    else:
        assert read_pair(case["first"], case["second"]).truth == case["truth"]


def test_fields_of_a_plain_pair():
    pair = read_pair("110 cm", "1.2 m")
    first = pair.first
    assert (first.numeral, first.unit, first.kind, first.value) == (110, "cm", "length", Fraction("1.1"))
    assert first.reading == "110 centimetres = 1.1 m"
    assert pair.cues == Cues(pytest.approx(math.log10(110 / 1.2)), -2.0)
    assert pair.cues.margin == pytest.approx(math.log10(1.1 / 1.2))
    assert pair.cues.conflict
    assert pair.notes == ()


def test_a_rounded_reading_says_so():
    assert read_pair("70 °F", "1 K").first.reading == "70 degrees Fahrenheit ≈ 294.261 K"
    assert read_pair("5 ft 4", "1 m").first.reading == "about 5.33333 feet = 1.6256 m"


def test_the_model_gets_the_users_own_spelling():
    pair = read_pair("\ufeff  110\u00a0\n Centi\u00admetres\u200b ", "−1½\u2009M")
    assert (pair.first.text, pair.second.text) == ("110 Centimetres", "−1½ M")


def test_a_zero_cue_conflicts_with_nothing():
    assert not read_pair("5 m", "3 m").cues.conflict
    assert not read_pair("5 m", "5 km").cues.conflict


def test_cues_span_the_whole_range():
    assert read_pair("1e300", "1e-300").cues.number == pytest.approx(600)
    assert read_pair("1.00000000000000000001", "1").cues.number > 0


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("5 m", "5 m"),
        ("0 °C", "32 °F"),
        ("-40 C", "-40 F"),
        ("0 °C", "273.15 K"),
        ("1 gallon", "231 cubic inches"),
        ("1 acre", "43,560 sq ft"),
        ("1 KiB", "8192 bits"),
        ("1 year", "12 months"),
        ("36 km/h", "10 m s⁻¹"),
        ("1 kWh", "3.6 MJ"),
        ("60 rpm", "1 Hz"),
        ("50 cents", "$0.50"),
        ("a pound of feathers", "1 lb of steel"),
        ("760 mm of mercury", "76 cmHg"),
        ("1 ft of water column", "12 inH₂O"),
        ("4 kbar", "400 MPa"),
        ("1 mSv", "100 mrem"),
        ("1 Ci", "37 GBq"),
        ("1 cP", "1 mPa·s"),
        ("1 bushel", "4 pecks"),
        ("25 basis points", "0.25%"),
        ("1000 ppb", "1 ppm"),
        ("1 J/(g °C)", "1 kJ/(kg·K)"),
        ("9 °F/h", "5 K per hour"),
        ("1 kg m2 s-2", "1 J"),
        ("1 (m/s)/s", "1 m/s^(2)"),
        ("4 (m/s)^2", "4 J/kg"),
        ("491.67 °R", "0 °C"),
        ("30 dB", "30 decibels"),
        ("2 dollars and 3 dimes", "46 nickels"),
        ("250 paise", "₹2.50"),
        ("100 centavos", "1 peso"),
        ("150 øre", "1.5 Norwegian kroner"),
        ("125 mg/5 mL", "25 g/l"),
        ("6 l/100 km", "60 ml per km"),
        ("5 g/100 g", "5%"),
        ("50 per 100,000", "0.05%"),
        ("60 cfm", "1 cfs"),
        ("1000 mas", "1 arcsec"),
        ("7 apples a week", "1 apple per day"),
    ],
)
def test_ties_are_ties(first, second):
    assert read_pair(first, second).truth == "tie"


@pytest.mark.parametrize(
    ("first", "second", "units", "truth"),
    [
        ("5k", "4000", ("", ""), "first"),
        ("5k", "4 miles", ("km", "mi"), "second"),
        ("300K", "20 C", ("K", "°C"), "first"),
        ("5M", "3B", ("", ""), "second"),
        ("5M", "400 cm", ("m", "cm"), "first"),
        ("100B", "1 KB", ("B", "kB"), "second"),
        ("90m", "1h30m", ("min", "h"), "tie"),
        ("8 oz", "1 cup", ("fl oz", "cup"), "tie"),
        ("5 pounds", "£4", ("£", "£"), "first"),
        ("3'20\"", "200 s", ("min", "s"), "tie"),
        ("48K", "1 MB", ("kB", "MB"), "second"),
        ("640k", "1 MiB", ("kB", "MiB"), "second"),
        ("512M", "1 GB", ("MB", "GB"), "second"),
        ("70 degrees", "80 °F", ("°F", "°F"), "second"),
        ("70°", "25 C", ("°C", "°C"), "first"),
        ("500 kb", "1 MB", ("kB", "MB"), "second"),
        ("500 kb", "1 Mbit", ("kbit", "Mbit"), "second"),
        ("400 kb per second", "100 kB/s", ("kB/s", "kB/s"), "first"),
        ("5 mb/s", "8 Mbps", ("Mbit/s", "Mbit/s"), "second"),
        ("2% (w/v)", "15 g/l", ("g/100 ml", "g/l"), "first"),
        ("20°", "300 K", ("°C", "K"), "second"),
        ("20 degrees", "1 rad", ("°", "rad"), "second"),
        ("1 T", "900 kg", ("t", "kg"), "first"),
        ("1 T", "900 mT", ("T", "mT"), "first"),
        ("100 G", "20 mT", ("G", "mT"), "second"),
        ("1 H", "30 min", ("h", "min"), "first"),
        ("0.5M", "200 mM", ("M", "mM"), "first"),
        ("5 MS", "1 s", ("ms", "s"), "second"),
        ("5 MS", "1 kS", ("MS", "kS"), "first"),
        ("1 H/m", "5 mH/m", ("H/m", "mH/m"), "first"),
        ("5 Ma", "300 ka", ("Ma", "ka"), "first"),
        ("15 hands", "1.5 m", ("hand", "m"), "first"),
        ("3 m of water", "2 ft", ("m", "ft"), "first"),
        ("3 m of water", "1 bar", ("mH2O", "bar"), "second"),
        ("3 quarters", "1", ("", ""), "second"),
        ("5 quarters", "$1", ("quarter dollar", "$"), "first"),
        ("3 pennies", "2p", ("pence", "pence"), "first"),
        ("3 pennies", "a nickel", ("penny", "nickel"), "second"),
        ("¥8", "2 yuan", ("CNY", "CNY"), "first"),
        ("¥8", "2 yen", ("¥", "¥"), "first"),
        ("5 pesos", "MXN 7", ("MXN", "MXN"), "second"),
        ("50 cents", "A$1", ("cent", "AUD"), "second"),
        ("5 cad", "3 CAD", ("CAD", "CAD"), "first"),
        ("5ft2", "1 m", ("ft", "m"), "first"),
        ("5ft2", "1 m2", ("ft²", "m²"), "second"),
    ],
)
def test_the_other_quantity_settles_an_ambiguous_unit(first, second, units, truth):
    pair = read_pair(first, second)
    assert ((pair.first.unit, pair.second.unit), pair.truth) == (units, truth)
    assert read_pair(second, first).first == pair.second


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ("4,500 kg", "5 kg", "would be 4.5"),
        ("1.500 m", "5 m", "would be 1500"),
        ("½ cup", "100 ml", "metric cup"),
        ("1 ton", "950 kg", "tonne"),
        ("2 pints", "1 l", "imperial pint"),
        ("100KB", "1 mb", "megabits"),
        ("1024 KB", "1 MB", "1024"),
        ("5 Mb", "1 MB", "megabytes"),
        ("5 Mm", "1 m", "millimetres"),
        ("5 MM", "1 m", "megametres"),
        ("5 ML", "1 l", "megalitres"),
        ("5k", "4000", "kilometres"),
        ("200 calories", "1 kJ", "kcal"),
        ("20 degrees", "50 °F", "degrees Celsius"),
        ("500 mg paracetamol", "1 g", "“paracetamol” is taken as a description"),
        ("5 Mbar", "1 bar", "millibars"),
        ("2 H", "1 H", "henries"),
        ("4.2×10−3", "1", "10 to the power -3"),
        ("about 5 m", "1 m", "taken as exact"),
    ],
)
def test_a_note_names_the_other_reading(first, second, named):
    assert named in " ".join(read_pair(first, second).notes)


@pytest.mark.parametrize("text", ["5 mm", "5 nm", "5 mL", "5 KM", "5 MW", "5 oz", "5 US gallons", "1,25 m"])
def test_clear_spellings_get_no_note(text):
    assert read_pair(text, text).notes == ()


@pytest.mark.parametrize(
    ("first", "second", "why"),
    [
        ("5 kg", "3 m", "measures mass"),
        ("5 bytes", "3 degrees", "measures data"),
        ("5 m", "3", "has no unit"),
        ("90 m", "1 h", "write min"),
        ("20 mT", "1 kg", "measures magnetic flux density"),
        ("8 mM", "1 cm", "measures concentration"),
        ("CAD 15", "$9", "Exchange rates"),
        ("5 MXN", "3 Chilean pesos", "Exchange rates"),
        ("5 bags", "3 kg", "not a known unit"),
        ("1 cat", "1 hat", "neither is a known unit"),
        ("$5", "€5", "Exchange rates"),
        ("5 apples", "3 oranges", "neither is a known unit"),
        ("5 mIU", "3 MIU", "neither is a known unit"),
        ("5 cars", "3 cares", "neither is a known unit"),
        ("5 kilometrs", "3 m", "Did you mean kilometres?"),
    ],
)
def test_no_truth_comes_with_its_reason(first, second, why):
    pair = read_pair(first, second)
    assert (pair.truth, pair.cues) == ("none", None)
    assert why in pair.notes[-1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1 apple", "3 Apples"),
        ("1 person", "3 people"),
        ("1 berry", "2 berries"),
        ("1 point", "2 points"),
        ("1 pen", "2 pens"),
        ("1 unit", "2 units"),
        ("1 box", "a dozen boxes"),
    ],
)
def test_a_noun_compares_with_its_plural(first, second):
    assert read_pair(first, second).truth == "second"


@pytest.mark.parametrize(("first", "second"), [("22 °C", "300 K"), ("0 m", "3 ft"), ("-2 m", "-3 ft")])
def test_cues_that_do_not_apply_are_explained(first, second):
    pair = read_pair(first, second)
    assert pair.cues is None
    assert "cues do not apply" in pair.notes[-1]


def test_a_pair_survives_json():
    pair, adapter = read_pair("5 ft 4", "1,600 mm"), TypeAdapter(Pair)
    assert adapter.validate_json(adapter.dump_json(pair)) == pair


def test_importing_loads_no_heavy_library():
    code = "import sys, numlens.quantities; print({'torch', 'pandas', 'pint', 'openpyxl'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"
