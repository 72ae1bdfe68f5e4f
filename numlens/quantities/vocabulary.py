"""The units that can be typed, and the ways people spell them.

Pint's own look-up is not used for typed text: it reads "KM" as nothing, "mb" as a millibarn and "cats" as
a pressure. These lists map spellings to Pint's names, and say which of Pint's other names to trust.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction


@dataclass(frozen=True)
class Entry:
    symbol: str
    definition: str
    """In Pint's names, or a kind of its own, such as "money in CAD"."""
    singular: str
    plural: str
    aliases: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    factor: Fraction = Fraction(1)
    """How many of `definition` the unit is."""


def _unit(symbol: str, definition: str, name: str, aliases: str = "", note: str = "") -> Entry:
    """`name` is "singular" or "singular|plural"; `aliases` are separated by commas."""
    singular, _, plural = name.partition("|")
    spellings = tuple(aliases.split(", ")) if aliases else ()
    return Entry(symbol, definition, singular, plural or singular + "s", spellings, (note,) if note else ())


def _fraction_of(unit: Entry, parts: int) -> Entry:
    return replace(unit, factor=Fraction(1, parts))


def _degrees(letter: str, *names: str) -> str:
    words = ("°", "° ", "deg", "deg ", "degs ", "degree ", "degrees ")
    return ", ".join([*names, *(word + name for word in words for name in (letter, *names))])


def _us_and_imperial(symbol: str, definition: str, name: str, aliases: str, note: str) -> Iterator[Entry]:
    spellings = [symbol, name, name + "s", *aliases.split(", ")]
    yield _unit(f"US {symbol}", definition, f"US {name}", ", ".join(f"US {each}" for each in spellings))
    yield _unit(symbol, definition, f"US {name}", ", ".join(spellings), note)
    british = (f"{where} {each}" for where in ("imp", "imperial", "UK", "British") for each in spellings)
    yield _unit(f"imp {symbol}", f"imperial_{definition}", f"imperial {name}", ", ".join(british))


_CELSIUS = _degrees("C", "Celsius", "centigrade", "celcius")
_FAHRENHEIT = _degrees("F", "Fahrenheit", "farenheit")

_TON = "A ton is read as the US ton of 907.18 kg; a tonne (metric ton) is 1000 kg and a long ton 1016.05 kg."
_CUP = "A cup is read as the US cup of 236.6 ml; a metric cup is 250 ml."
_GALLON = "A gallon is read as the US gallon of 3.785 l; an imperial gallon is 4.546 l."
_QUART = "A quart is read as the US quart of 946 ml; an imperial quart is 1137 ml."
_PINT = "A pint is read as the US pint of 473 ml; an imperial pint is 568 ml."
_FLUID_OUNCE = "A fluid ounce is read as the US one of 29.57 ml; an imperial fluid ounce is 28.41 ml."
_SPOON = "Spoons are read as US spoons of 4.93 ml and 14.79 ml; metric ones hold 5 ml and 15 ml."
_YEAR = "A year is read as 365.25 days, and a month as a twelfth of that; calendar years and months vary."
_CALORIE = "A calorie is read as 4.184 J; the Calorie on food labels is a kcal, 1000 times as much."
_PPT = "“ppt” is read as parts per trillion; for parts per thousand, write ‰."
_BYTES = "Data sizes are read in powers of 1000; for powers of 1024, write KiB, MiB or GiB."

# Where spellings differ only in case, the earlier entry is the one that sloppy case gets.
_PLAIN = (
    _unit("%", "percent", "percent|percent", "per cent, pct, percents"),
    _unit("‰", "permille", "per mille|per mille", "permille"),
    _unit("ppm", "ppm", "part per million|parts per million"),
    _fraction_of(_unit("ppb", "ppm", "part per billion|parts per billion"), 10**3),
    _fraction_of(_unit("ppt", "ppm", "part per trillion|parts per trillion", "", _PPT), 10**6),
    _fraction_of(_unit("‱", "percent", "basis point"), 100),
    _unit("m", "meter", "metre", "mtr"),
    _unit("in", "inch", "inch|inches", '"'),
    _unit("ft", "foot", "foot|feet", "'"),
    _unit("yd", "yard", "yard"),
    _unit("mi", "mile", "mile", "statute mile, statute miles"),
    _unit("nmi", "nautical_mile", "nautical mile"),
    _unit("thou", "thou", "thou|thou", "mils"),
    _unit("furlong", "furlong", "furlong"),
    _unit("fathom", "fathom", "fathom"),
    _unit("league", "league", "league"),
    _unit("Å", "angstrom", "ångström", "angstrom, angstroms"),
    _unit("au", "astronomical_unit", "astronomical unit"),
    _unit("ly", "light_year", "light year", "lightyear, lightyears"),
    _unit("pc", "parsec", "parsec"),
    _unit("g", "gram", "gram", "gm"),
    _unit("t", "metric_ton", "tonne", "metric ton, metric tons, metric tonne, metric tonnes, MT, mt"),
    _unit("kt", "kilometric_ton", "kilotonne", "kiloton, kilotons, kton"),
    _unit("Mt", "megametric_ton", "megatonne", "megaton, megatons, Mton"),
    _unit("Gt", "gigametric_ton", "gigatonne", "gigaton, gigatons, Gton"),
    _unit("short ton", "ton", "US ton", "short tons"),
    _unit("ton", "ton", "US ton", "tons", _TON),
    _unit("long ton", "long_ton", "long ton", "imperial ton, imperial tons, UK ton, UK tons"),
    _unit("oz", "ounce", "ounce"),
    _unit("lb", "pound", "pound"),
    _unit("st", "stone", "stone|stone", "stones"),
    _unit("ozt", "troy_ounce", "troy ounce", "troy oz, oz t"),
    _unit("grain", "grain", "grain"),
    _unit("ct", "carat", "carat"),
    _unit("s", "second", "second", "sec"),
    _unit("min", "minute", "minute"),
    _unit("h", "hour", "hour", "hr"),
    _unit("d", "day", "day"),
    _unit("wk", "week", "week"),
    _unit("fortnight", "fortnight", "fortnight"),
    _unit("mo", "month", "month", "mth", _YEAR),
    _unit("yr", "year", "year", "y, annum", _YEAR),
    # Pint's decade is a logarithmic unit.
    _unit("decade", "decayear", "decade", "", _YEAR),
    _unit("century", "century", "century|centuries", "", _YEAR),
    _unit("millennium", "millennium", "millennium|millennia", "millenniums", _YEAR),
    _unit("l", "liter", "litre", "L, ltr"),
    _unit("cm³", "centimeter**3", "cubic centimetre", "cc"),
    *_us_and_imperial("gal", "gallon", "gallon", "gals", _GALLON),
    *_us_and_imperial("qt", "quart", "quart", "qts", _QUART),
    *_us_and_imperial("pt", "pint", "pint", "pts", _PINT),
    *_us_and_imperial("cup", "cup", "cup", "cupful", _CUP),
    *_us_and_imperial("fl oz", "fluid_ounce", "fluid ounce", "floz, fluid oz, fl ounces", _FLUID_OUNCE),
    _unit("metric cup", "metric_cup", "metric cup"),
    _unit("tbsp", "tablespoon", "US tablespoon", "tablespoon, tablespoons, tbs", _SPOON),
    _unit("tsp", "teaspoon", "US teaspoon", "teaspoon, teaspoons", _SPOON),
    _unit("bbl", "oil_barrel", "oil barrel", "barrel, barrels", "A barrel is read as an oil barrel of 159 l."),
    _unit("ha", "hectare", "hectare"),
    # Pint's acre is the US survey acre, which is not exactly 43,560 square feet.
    _unit("acre", "international_acre", "acre", "ac"),
    _unit("ft²", "foot**2", "square foot|square feet", "sqft"),
    _unit("m²", "meter**2", "square metre", "sqm"),
    _unit("km²", "kilometer**2", "square kilometre", "sqkm"),
    _unit("mph", "mile/hour", "mile per hour|miles per hour"),
    _unit("km/h", "kilometer/hour", "kilometre per hour|kilometres per hour", "kph, kmh, kmph"),
    _unit("m/s", "meter/second", "metre per second|metres per second", "mps, ms^-1, ms-1"),
    _unit("m/s²", "meter/second**2", "metre per second squared|metres per second squared", "ms^-2, ms-2"),
    _unit("kn", "knot", "knot", "kts"),
    _unit("mpg", "mile/gallon", "mile per US gallon|miles per US gallon", "", _GALLON),
    _unit("gpm", "gallon/minute", "US gallon per minute|US gallons per minute", "", _GALLON),
    _unit("cfm", "foot**3/minute", "cubic foot per minute|cubic feet per minute"),
    _unit("cfs", "foot**3/second", "cubic foot per second|cubic feet per second"),
    _unit("bpd", "oil_barrel/day", "oil barrel per day|oil barrels per day"),
    _unit("tpd", "ton/day", "US ton per day|US tons per day", "", _TON),
    _unit("°C", "degree_Celsius", "degree Celsius|degrees Celsius", _CELSIUS),
    _unit("°F", "degree_Fahrenheit", "degree Fahrenheit|degrees Fahrenheit", _FAHRENHEIT),
    _unit("K", "kelvin", "kelvin", "°K, ° K, deg K, degrees K, degree kelvin, degrees kelvin"),
    _unit("°R", "degree_Rankine", "degree Rankine|degrees Rankine", "Rankine"),
    _unit("°", "degree", "degree", "deg"),
    _unit("rad", "radian", "radian"),
    _unit("arcmin", "arcminute", "arcminute"),
    _unit("arcsec", "arcsecond", "arcsecond"),
    _unit("mas", "milliarcsecond", "milliarcsecond"),
    _unit("B", "byte", "byte"),
    _unit("bit", "bit", "bit", "b"),
    _unit("bit/s", "bit/second", "bit per second|bits per second", "bps"),
    _unit("rpm", "1/minute", "revolution per minute|revolutions per minute"),
    _unit("rps", "1/second", "revolution per second|revolutions per second"),
    _unit("fps", "1/second", "frame per second|frames per second"),
    _unit("bpm", "1/minute", "beat per minute|beats per minute"),
    _unit("lbf", "force_pound", "pound force|pounds force"),
    _unit("N·m", "newton*meter", "newton metre", "Nm, N m"),
    _unit("kN·m", "kilonewton*meter", "kilonewton metre", "kNm, kN m"),
    _unit("ft·lbf", "foot_pound", "foot pound", "ft lb, ft lbs, ft lbf, lb ft, ft·lb, lb·ft"),
    _unit("cal", "calorie", "calorie", "", _CALORIE),
    _unit("kcal", "kilocalorie", "kilocalorie", "Cal"),
    _unit("BTU", "british_thermal_unit", "British thermal unit"),
    _unit("hp", "horsepower", "horsepower|horsepower", "bhp"),
    _unit("bar", "bar", "bar"),
    _unit("mbar", "millibar", "millibar"),
    _unit("atm", "standard_atmosphere", "atmosphere"),
    _unit("psi", "psi", "pound per square inch|pounds per square inch"),
    _unit("mmHg", "millimeter_Hg", "millimetre of mercury|millimetres of mercury", "mm Hg"),
    _unit("inHg", "inch_Hg", "inch of mercury|inches of mercury", "in Hg"),
    _unit("Torr", "torr", "torr|torr"),
    _unit("coulomb", "coulomb", "coulomb"),
    _unit("farad", "farad", "farad"),
    _unit("$", "dollar", "dollar", "USD, US$, US dollar, US dollars, buck, bucks"),
    _unit("¢", "centidollar", "cent"),
    _unit("€", "euro", "euro", "EUR"),
    _unit("euro cent", "centieuro", "euro cent"),
    _unit("£", "sterling", "pound sterling|pounds sterling", "GBP, quid"),
    _unit("pence", "centisterling", "penny|pence"),
    _unit("¥", "yen", "yen|yen", "JPY"),
    _unit("₹", "rupee", "rupee", "INR, Rs"),
    _unit("CHF", "franc", "franc"),
)

# Units whose symbols are read only in their own case.
TECHNICAL = (
    _unit("T", "tesla", "tesla"),
    # Pint's gauss belongs to a system of units that SI does not convert to.
    _fraction_of(_unit("G", "tesla", "gauss|gauss"), 10**4),
    _unit("H", "henry", "henry|henries", "henrys"),
    _unit("S", "siemens", "siemens|siemens"),
    _unit("C", "coulomb", "coulomb"),
    _unit("M", "molar", "molar|molar"),
    _unit("P", "poise", "poise|poise"),
    _unit("U", "enzyme_unit", "enzyme unit"),
    _unit("a", "year", "year", "", _YEAR),
    _unit("px", "pixel", "pixel"),
    _unit("dpi", "pixel/inch", "dot per inch|dots per inch", "DPI, ppi, PPI"),
    _unit("cps", "hertz", "cycle per second|cycles per second"),
    _unit("dB", "level in dB", "decibel"),
    _unit("bu", "bushel", "US bushel", "bushel", "A bushel is read as the US one of 35.24 l; an imperial is 36.37 l."),
    _unit("cwt", "hundredweight", "US hundredweight", "hundredweight", "A hundredweight is read as 100 lb, not 112."),
)
# The symbols that take every prefix's letter.
METRIC = {
    *("m", "g", "s", "l", "L", "A", "K", "mol", "cd", "Hz", "N", "J", "W", "Pa", "V", "Ω", "F", "C", "S", "Wb", "T"),
    *("H", "lm", "lx", "Bq", "Gy", "Sv", "kat", "rad", "sr", "M", "G", "P", "St", "bar", "cal", "eV", "Wh", "Ah"),
    *("VA", "Da", "Ci", "pc", "Torr", "B", "bit"),
}
# Pint's and the currencies' names that are far more often things. Only the other quantity makes them units.
EVERYDAY = {
    *("hand", "point", "dot", "shot", "link", "chain", "rod", "pole", "perch", "turn", "cycle", "circle", "grade"),
    *("revolution", "blob", "slug", "shake", "candle", "barn", "nit", "pond", "toe", "den", "fur", "jig", "quad"),
    *("gill", "scruple", "gamma", "lambda", "eon", "grad", "pica", "mark", "crown", "colon", "sole", "pcs", "ph"),
}
# Spellings that Pint, or a prefix and a symbol, would make a unit that nobody means.
NOT_UNITS = {
    *("count", "bag", "section", "particle", "molecule", "strain", "quarter", "fifth", "mil", "are", "at", "as"),
    *("am", "PM", "AM", "th", "rd", "pp", "bp", "gr", "eu", "sv", "jute", "dat", "das"),
}

# Each prefix's letter, word and power of ten.
PREFIXES = {
    **{"q": ("quecto", -30), "r": ("ronto", -27), "y": ("yocto", -24), "z": ("zepto", -21), "a": ("atto", -18)},
    **{"f": ("femto", -15), "p": ("pico", -12), "n": ("nano", -9), "μ": ("micro", -6), "m": ("milli", -3)},
    **{"c": ("centi", -2), "d": ("deci", -1), "da": ("deca", 1), "h": ("hecto", 2), "k": ("kilo", 3)},
    **{"M": ("mega", 6), "G": ("giga", 9), "T": ("tera", 12), "P": ("peta", 15), "E": ("exa", 18)},
    **{"Z": ("zetta", 21), "Y": ("yotta", 24), "R": ("ronna", 27), "Q": ("quetta", 30)},
}
_SMALL_FIRST = "m μ n p k M G"
_LARGE_FIRST = "k M G T P m μ n p"

# Each unit, with its prefixes in the order that settles sloppy case: "MM" is small but "mhz" is large.
_PREFIXED = (
    (_unit("m", "meter", "metre"), "m c d k μ n p f h da M G T"),
    (_unit("g", "gram", "gram"), "m c d k μ n p h da M G T"),
    (_unit("s", "second", "second", "sec"), "m μ n p f k M"),
    (_unit("l", "liter", "litre", "L"), "m c d k μ n p h da M G"),
    (_unit("Hz", "hertz", "hertz|hertz"), _LARGE_FIRST),
    (_unit("N", "newton", "newton"), "k M G m μ n p"),
    (_unit("J", "joule", "joule"), _LARGE_FIRST),
    (_unit("W", "watt", "watt"), _LARGE_FIRST),
    (_unit("Wh", "watt_hour", "watt hour", "W h"), _LARGE_FIRST),
    (_unit("eV", "electron_volt", "electronvolt", "electron volt, electron volts"), "k M G T m"),
    (_unit("Pa", "pascal", "pascal"), "h k M G m μ"),
    (_unit("V", "volt", "volt"), _SMALL_FIRST),
    (_unit("A", "ampere", "ampere", "amp, amps"), "m μ n p k M"),
    (_unit("Ah", "ampere_hour", "ampere hour", "amp hour, amp hours"), "m k"),
    (_unit("Ω", "ohm", "ohm", "Ohm"), "k M G m μ"),
    (_unit("F", "farad", "farad"), "m μ n p"),
    (_unit("mol", "mole", "mole"), "m μ n p k"),
)
_NICKNAMES = {
    "kg": ("kilo", "kilos"),
    "μg": ("mcg",),
    "μm": ("micron", "microns"),
    "ml": ("ML",),
    "kΩ": ("kilohm", "kilohms"),
    "MΩ": ("megohm", "megohms"),
    "MB": ("meg", "megs"),
    "GB": ("gig", "gigs"),
}
_DATA_PREFIXES = (
    ("k", "kilo", "kibi"),
    ("M", "mega", "mebi"),
    ("G", "giga", "gibi"),
    ("T", "tera", "tebi"),
    ("P", "peta", "pebi"),
    ("E", "exa", "exbi"),
    ("Z", "zetta", "zebi"),
    ("Y", "yotta", "yobi"),
)


def _with_prefix(unit: Entry, letter: str) -> Entry:
    word = PREFIXES[letter][0]
    symbol = letter + unit.symbol
    letters = (letter, "u") if letter == "μ" else (letter,)
    aliases = [each + spelling for each in letters for spelling in (unit.symbol, *unit.aliases)]
    aliases += [word + alias for alias in unit.aliases if len(alias) > 2]
    aliases += [f"{word} {unit.singular}", f"{word} {unit.plural}", *_NICKNAMES.get(symbol, ())]
    return Entry(symbol, word + unit.definition, word + unit.singular, word + unit.plural, tuple(aliases))


def _data_units(letter: str, decimal: str, binary: str) -> Iterator[Entry]:
    upper = letter.upper()
    sizes = ", ".join([f"{upper}B", f"{upper}byte", *_NICKNAMES.get(f"{letter}B", ())])
    yield _unit(f"{letter}B", f"{decimal}byte", f"{decimal}byte", sizes, _BYTES)
    yield _unit(f"{letter}bit", f"{decimal}bit", f"{decimal}bit", f"{upper}b")
    yield _unit(f"{upper}iB", f"{binary}byte", f"{binary}byte")
    yield _unit(f"{upper}ibit", f"{binary}bit", f"{binary}bit", f"{upper}ib")
    for word, short, symbol in (("bit", "b", "bit"), ("byte", "B", "B")):
        name = f"{decimal}{word} per second|{decimal}{word}s per second"
        rates = f"{letter}{short}ps, {upper}{short}ps, {letter}{short}/s, {letter}{short}/sec"
        yield _unit(f"{letter}{symbol}/s", f"{decimal}{word}/second", name, rates)


def entries(prefixed: bool = True) -> Iterator[Entry]:
    """Every common unit, the likelier reading of a shared spelling first."""
    yield from _PLAIN
    if prefixed:
        for prefixes in _DATA_PREFIXES:
            yield from _data_units(*prefixes)
    listed = {entry.definition for entry in _PLAIN}
    for unit, letters in _PREFIXED:
        if unit.definition not in listed:
            yield unit
        yield from (_with_prefix(unit, letter) for letter in letters.split() if prefixed)
