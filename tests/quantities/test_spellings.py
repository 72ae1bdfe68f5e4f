"""What people type, and the numeral and unit that it means."""

from fractions import Fraction

import pytest

from numlens.errors import InputError
from numlens.quantities import Unit, read_pair, read_unit
from numlens.quantities.lexicon import look_up
from numlens.quantities.units import find_measure
from numlens.quantities.vocabulary import entries


def read(text):
    return read_pair(text, text).first


NUMERALS = {
    "-5": ["−5", "–5", "- 5", "minus five"],
    "0.5": [".5", ",5", "0,500", "½", "1/2", "1 ⁄ 2", "5e-1", "half", "a half", "point five"],
    "5": ["5.", "+5", "005", "５", "٥", "Five", "~5"],
    "2.5": ["2½", "2 ½", "2 1/2", "2-1/2", "2¹⁄₂", "2 and 1/2", "two and a half", "two point five"],
    "1234.5": ["1,234.5", "1.234,5", "1 234,5", "1\u202f234.5", "1’234.50", "1234,5", "1_234.5"],
    "100000": ["1,00,000", "100,000", "100 000", "10⁵", "10^5", "1E+005", "1 x 10**5", "100k", "1 lakh"],
    "1234567": ["1.234.567", "1,234,567", "12,34,567", "1'234'567"],
    "0.002": ["2×10⁻³", "2 * 10^(-3)", "2·10^−3", "two thousandths"],
    "3.141592": ["3.141 592"],
    "1024": ["2^10", "one thousand and twenty-four", "a thousand, twenty four"],
    "1500000": ["1.5 million", "1,5 Mio", "1.5M", "one and a half million"],
    "500000": ["half a million", "half of a million", "0.5 mıllion"],
    "6": ["half a dozen"],
    "604": ["6 hundred and 4", "six hundred and 4", "6 hundred four", "6 hundred, 4"],
    "2305000": ["2 million 305 thousand", "2 million three hundred and 5 thousand", "23 lakh 5 thousand"],
    "4.25": ["4 point 25", "four point 2 5", "4 point two five", "FOUR POINT TWENTY-FIVE", "4 and a quarter"],
    "0.00007": ["seven hundred-thousandths", "7 hundred-thousandths", "seventy one-millionths", "7x10-5", "7×10 −5"],
    "0.7": ["seven hundred thousandths", "fourteen twentieths"],
    "0.0001": ["a ten-thousandth", "one ten-thousandth", "a hundred millionths"],
    "0.00001": ["a hundred-thousandth"],
    "300.25": ["three hundred and twenty-five hundredths", "three hundred and a quarter"],
    "1000.325": ["one thousand and three hundred twenty five thousandths"],
    "0.325": ["three hundred twenty-five thousandths"],
    "2.305": ["two and three hundred and five thousandths"],
    "240": ["two hundred & forty"],
    "3/32": ["three thirty-seconds", "six sixty-fourths"],
    "2.0003": ["two and three ten-thousandths"],
    "4e-12": ["4 trillionths", "4000 quadrillionths"],
    "1.44": ["1.2^2", "1,2²", "1.2**2"],
    "-4": ["4 below zero", "four below 0"],
    "1e300": ["1e300", "0.01e302"],
}


@pytest.mark.parametrize(("text", "value"), [(text, key) for key, texts in NUMERALS.items() for text in texts])
def test_numeral(text, value):
    assert (read(text).numeral, read(text).unit) == (Fraction(value), "")


QUANTITIES = {
    ("16/3", "ft"): ["5'4\"", "5’4”", "5′ 4″", "5'4''", "5'4", "5'-4\"", "5 ft 4", "5 ft. 4 in.", "5-foot-4"],
    ("37/6", "ft"): ["six foot two", "6ft2", "6 feet, 2 inches", "6 feet and 2 inches tall"],
    ("5.375", "ft"): ["5'4½\"", "5' 4 1/2\""],
    ("-1.5", "h"): ["-1 h 30 min"],
    ("1.5", "h"): ["1h30m", "1h30", "1 hr 30 mins", "an hour and a half", "one-and-a-half hours"],
    ("31/30", "h"): ["1h2"],
    ("5.5", "min"): ["5m30s", "5 min 30"],
    ("1.8", "m"): ["1m80", "1 m 80 cm"],
    ("7.25", "lb"): ["7 lb 4 oz", "7 lbs. 4", "7.25 Lbs."],
    ("0.5", "mi"): ["half a mile", "a half-mile", "1/2 of a mile"],
    ("0.75", "in"): ["three quarters of an inch", '¾"'],
    ("5000", "mi"): ["5k miles"],
    ("5000000", "views"): ["5m views", "5M views"],
    ("5000", "/yr"): ["5K/year", "5k per year"],
    ("-5", "$"): ["-$5", "$-5", "-5 dollars", "-5$", "USD -5"],
    ("5000000", "$"): ["$5m", "$5MM", "$5 million", "US$5,000,000", "$5M USD"],
    ("500", "ft²"): ["500 sq ft", "500 sq. ft.", "500 ft2", "500ft^2", "500 square feet", "500 ft²"],
    ("3", "cm³"): ["3 cm3", "3 cc", "3 cubic centimeters", "3 cm**3", "3 ㎤"],
    ("8", "fl oz"): ["8 fl oz", "8 fl. oz.", "8 FL OZ", "8 fluid ounces"],
    ("5", "km/h"): ["5 km per hour", "5 kph", "5 KM/H", "5 km h-1", "5 km·h⁻¹", "5 kilometres an hour"],
    ("5", "m/s"): ["5m/s", "5 ms⁻¹", "5 m.s-1"],
    ("70", "°F"): ["70 degrees F", "70° F", "70ºF", "70℉", "70 deg. f", "70 Fahrenheit", "70F", "70oF"],
    ("5", "μm"): ["5 µm", "5 μm", "5 um", "5 microns"],
    ("5", "mm"): ["5 mm", "5 MM"],
    ("5", "Mm"): ["5 Mm"],
    ("5", "MB"): ["5 MB", "5 mb", "5 megabytes"],
    ("5", "Mbit"): ["5 Mb", "5 Mbit"],
    ("5", "mW"): ["5 mW"],
    ("5", "MW"): ["5 MW", "5 mw"],
    ("5", "t"): ["5 t", "5 tonnes", "5 metric tons"],
    ("5", "kg"): ["5 kgs", "5 kilos", "5 Kilogrammes", "5-kg"],
    ("5", "cats"): ["5 cats"],
    ("5", "points"): ["5 points"],
    ("5", "data points"): ["5 data points"],
    ("7", "pH"): ["7 pH"],
    ("200", "/d"): ["2 hundred a day"],
    ("-4", "°C"): ["4 degrees Celsius below zero", "4 °C below 0", "four degrees below zero Celsius"],
    ("4", "°F"): ["4 °F above zero"],
    ("-430", "m"): ["430 m below sea level"],
    ("5", "Mbar"): ["5 Mbar", "5 megabars"],
    ("5", "mbar"): ["5 mbar", "5 MBAR", "5 millibars"],
    ("5", "kbar"): ["5 kbar", "5 Kbar", "5 KBAR", "5 kbars", "5 kilo-bars"],
    ("5", "mSv"): ["5 mSv", "5 msv", "5 Millisieverts"],
    ("5", "W/m·K"): ["5 W/(m*K)", "5 W/(m K)", "5 W/m·K", "5 W/(m.K)"],
    ("40", "$"): ["US $40", "U.S. $40", "40 US$", "USD $40", "$40 US", "40 American dollars"],
    ("15", "CAD"): ["CAD 15", "CAD15", "C$15", "CA $15", "$15 CAD", "CAD $15", "$15 Canadian", "15 dollars Canadian"],
    ("15", "CAD/h"): ["$15 CAD an hour", "CAD 15/h", "15 Canadian dollars per hour"],
    ("-3000000", "AUD"): ["-A$3m", "AUD -3 million", "-3 MAUD", "-3 m Australian dollars"],
    ("5000", "€"): ["5 k€", "5 kEUR", "€5k"],
    ("8", "CNY"): ["8 yuan", "8 RMB", "RMB 8", "CN¥8", "8元", "8 Chinese yuan"],
    ("8", "PLN"): ["8 zł", "8 zlotys", "8 Polish złoty"],
    ("8", "KRW"): ["₩8", "8 South Korean won"],
    ("2", "kg"): ["TWO kg", "∼2 kg", "2 kg N", "2 kg CO₂", "2 kg of CO2", "2 kg dry weight", "2 kg potatoes"],
    ("200", "Mbit/s"): ["200 Mb/s", "200 Mb/sec", "200 Mb per second", "200 Mbps"],
    ("200", "MB/s"): ["200 MB/s", "200 MB/S", "200 MBps"],
    ("56", "kbit/s"): ["56 kb/s", "56 Kb/s", "56 kb per second"],
    ("2", "%"): ["2% (w/v)", "2 % w/w", "2% (v/v) glycerol", "2 wt%", "2 mol.%", "2% by volume", "2% ethanol"],
    ("2", "ppm"): ["2 ppmv", "2 ppm (v/v)"],
    ("3", "mg/l"): ["3 mg N/l", "3 mgN/L", "3 mg N L⁻¹", "3 mg/l N", "3 mg CaCO₃/l", "3 mg protein/l", "3 mg l −1"],
    ("4", "J/kg·K"): ["4 J/kg K"],
    ("125", "mg/0.5 ml"): ["125 mg/0.5 mL", "125mg/0.5ml", "125 mg per 0.5 ml"],
    ("1", "M"): ["1 M HCl", "1 M sucrose"],
    ("5", "m"): ["5m rope", "5 m radius", "5 m in diameter", "5 m a.s.l."],
    ("18", "yr"): ["18-year-old", "18 years'"],
    ("12", "ka"): ["12 ka", "12 ka BP"],
}


@pytest.mark.parametrize(("text", "key"), [(text, key) for key, texts in QUANTITIES.items() for text in texts])
def test_quantity(text, key):
    assert (read(text).numeral, read(text).unit) == (Fraction(key[0]), key[1])


REFUSED = {
    "is empty": ["", " \n", "\u200b"],
    "no number": ["tall", "a lot", "a few miles", "inf", "nan", "m", "\ud800"],
    "characters": ["1" * 201],
    "past the limit": ["1e301", "1e-301", "1e300 km", "10^999999999", "9**" + "9" * 190, "1" + " googol" * 4],
    "range": ["5-10 m", "5–10 m", "5 to 10 m", "5 m - 10 cm", "5±1", "2024-01-02", "between 5 and 6"],
    "clock time": ["1:30", "1:30:00"],
    "separators": ["1.2.3", "1,23,4", "1,234,5", "1.234,567.8"],
    "zero": ["1/0", "0^-1"],
    "mixed number": ["1 3/2"],
    "not one number": ["one two", "nineteen eighty", "1 million 2 million"],
    "ordinal": ["twenty-fifth", "twenty-first"],
    "scale word": ["a million and a half"],
    "a sign and": ["-4 below zero"],
    "too many digits": ["1.0001^99999"],
    "does not start": ["over $5", ">5", "--5", "-$-5", "(5)", "__import__('os').sep * 2"],
    "not a unit": [
        *("9**9**9 m", "5+3", "5 x 3", "1/2/2024", "5!", "5+", "5 m-", "0x10", "10₂", "2nd", "5 PM", "5 am"),
        *("12 34", "1,000 200", "5 ft 13", "1m8", "5 m 3 kg", "3 in 5 ft", "1 in 5", "1.8 m 180 cm"),
        *(
            "5 m or so",
            "2^0.5",
            "4.2×103",
            "2 hundred 300",
            "€5 CAD",
            "50% of 80",
            "5 squared",
            *("5 in total", "3 second graders", "5 m people", "5 mg daily", "3 tons metric", "20 degrees Brix"),
            *("5 kilo metrs", "0.1 N HCl", "5 kg/11 lb", "20 °C/68 °F", "60 mph/97 km/h", "1 g/0 ml", "5 km/2"),
            "$5 kg",
            "5 (approx)",
            "5 ((((m))))",
        ),
    ],
}


@pytest.mark.parametrize(
    ("text", "cause"),
    [pytest.param(text, key, id=ascii(text[:20])) for key, texts in REFUSED.items() for text in texts],
)
def test_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=f"^The second quantity.*{cause}"):
        read_pair("1 m", text)


def test_every_spelling_in_the_vocabulary_has_its_entrys_size():
    for entry in entries():
        size = find_measure(entry.plural).size
        assert isinstance(size, Fraction)
        for spelling in (entry.symbol, entry.singular, entry.plural):
            assert look_up(spelling).definition == entry.definition, spelling
            assert find_measure(spelling).size == size, spelling


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("kilometers", Unit("km", "length", Fraction(1000))),
        (" LBS ", Unit("lb", "mass", Fraction("0.45359237"))),
        ("weeks", Unit("wk", "time", Fraction(604800))),
        ("mL", Unit("ml", "volume", Fraction(1, 1000))),
        ("gigabytes", Unit("GB", "data", Fraction(10**9))),
        ("K", Unit("K", "temperature", Fraction(1))),
    ],
)
def test_read_unit(name, unit):
    assert read_unit(name) == unit


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "not a known unit"),
        (".", "not a known unit"),
        ("apples", "not a known unit"),
        ("5 m", "not a known unit"),
        ("kilometrs", "Did you mean kilometres"),
        ("°C", "start at zero"),
        ("F", "start at zero"),
    ],
)
def test_read_unit_refuses(name, cause):
    with pytest.raises(InputError, match=cause):
        read_unit(name)
