"""What the text after a number can mean. "5k" is 5000 beside 4000, and 5 km beside 3 miles.

Each spelling gives its senses, the usual one first; the other quantity of the pair chooses among them.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from numlens.quantities.currencies import SIGN, currencies
from numlens.quantities.descriptions import bare_description, marked_description, share_with_basis, with_substance
from numlens.quantities.lexicon import is_plural, undotted
from numlens.quantities.units import BARE, Measure, find_measure, measure_of

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE_LETTERS = {
    "k": "thousand",
    "m": "million",
    "mm": "million",
    "mn": "million",
    "mil": "million",
    "b": "billion",
    "bn": "billion",
    "t": "trillion",
    "tn": "trillion",
}

_SENSES = {
    "k": ("thousand", "km", "K", "kB"),
    "K": ("K", "thousand", "km", "kB"),
    "M": ("m", "million", "min", "MB"),
    "mn": ("million", "min"),
    "mil": ("million", "thou", "ml"),
    "B": ("B", "billion"),
    "b": ("bit", "billion"),
    "G": ("g", "GB", "billion"),
    "T": ("t", "trillion", "TB"),
    "C": ("°C", "coulomb", "cup"),
    "c": ("°C", "cup", "¢"),
    "F": ("°F", "farad"),
    "f": ("°F",),
    "H": ("h", "henry"),
    "S": ("s", "siemens"),
    "oC": ("°C",),
    "oF": ("°F",),
    "w": ("W", "wk"),
    "p": ("pence",),
    "gr": ("g", "grain"),
    "kt": ("kn", "kilotonne"),
    "NM": ("nmi", "nm", "N·m"),
    "mb": ("mb", "mbar"),
    "fps": ("fps", "ft/s"),
    **dict.fromkeys(("°", "deg", "degs", "degree", "degrees"), ("°", "°C", "°F")),
    "oz": ("oz", "fl oz"),
    "ounce": ("oz", "fl oz"),
    "ounces": ("oz", "fl oz"),
    "pound": ("lb", "£"),
    "pounds": ("lb", "£"),
    "cent": ("¢", "euro cent"),
    "cents": ("¢", "euro cent"),
    "'": ("ft", "min", "arcmin"),
    '"': ("in", "s", "arcsec"),
}
# With no space after the number, as in "5M" and "90m".
_GLUED_SENSES = {
    "m": ("m", "min", "million"),
    "K": ("thousand", "K", "km", "kB"),
    "M": ("million", "m", "min", "MB"),
    "MM": ("MM", "million"),
    "B": ("billion", "B"),
    "b": ("billion", "bit"),
    "T": ("trillion", "t", "TB"),
}
# The first sense of these is so usual that a note would be noise.
_OBVIOUS = {
    *("m", "mb", "MM", "C", "F", "f", "B", "K", "oz", "ounce", "ounces", "pound", "pounds", "cent", "cents", "'", '"'),
    *("°", "deg", "degs", "degree", "degrees"),
}

_LABELS = {"°": "degrees of angle", "lb": "pounds of mass", "oz": "ounces of mass"}
_NOT_A_CLOCK = "“pm” is read as picometres; times of day are not read."
# In small letters, people write these for bytes and for bits.
_BYTES_OR_BITS = re.compile(r"(?<!\w)([kmgt])b(?!\w)")
_MASS_PER_VOLUME = re.compile(r"(?:w|m|wt\.?) ?/ ?v.*", re.IGNORECASE)
_RATE = re.compile(r" ?/.*| (?:per|an?|each) .*", re.IGNORECASE)
_SCALE_FIRST = re.compile(r"([a-z]{1,3})\b\.? ?(.*)", re.IGNORECASE)
_SCALED_MONEY = re.compile(rf"((?i:k|mm|mn|m|bn?))(?: ?((?:{SIGN}|[A-Z]{{3}}\b).*)| (.+))")


@dataclass(frozen=True)
class Sense:
    measure: Measure
    scale: int = 1
    """A multiplier that belongs to the numeral, such as the 1000 of "5k"."""


@lru_cache(maxsize=4096)
def senses(phrase: str, glued: bool) -> tuple[Sense, ...]:
    """Empty where the phrase cannot be read."""
    usual = _usual(phrase, glued)
    if not usual:
        return ()
    return _with_bits(phrase, usual) + _rare(phrase, usual)


def _with_bits(phrase: str, usual: tuple[Sense, ...]) -> tuple[Sense, ...]:
    match = _BYTES_OR_BITS.search(phrase)
    measure = find_measure(_BYTES_OR_BITS.sub(r"\1bit", phrase)) if match else None
    if match is None or measure is None or measure.noun:
        return usual
    bits = Sense(measure.noting(f"“{match[0]}” is read here as bits; for bytes, write {match[0].upper()}."))
    # Files are measured in bytes and lines in bits, and "kb" is the kilobit's own symbol.
    return (bits, *usual) if match[0] == "kb" and measure.kind == "data rate" else (*usual, bits)


def _rare(phrase: str, usual: tuple[Sense, ...]) -> tuple[Sense, ...]:
    """Senses of other kinds, which only the other quantity brings out: "T" beside "mT", "pesos" beside "MXN"."""
    name = undotted(phrase)
    kinds = {sense.measure.dimension for sense in usual}
    rare = []
    for measure in (find_measure(phrase, literal=True), *map(measure_of, currencies(name))):
        if measure and measure.dimension and not measure.noun and measure.dimension not in kinds:
            kinds.add(measure.dimension)
            note = f"“{name}” is read here as {measure.plural} ({measure.kind}), to match the other quantity."
            rare.append(Sense(measure.noting(note)))
    return tuple(rare)


def _usual(phrase: str, glued: bool) -> tuple[Sense, ...]:
    name = undotted(phrase)
    key = name.lower() if len(name) > 2 or name == "OZ" else name
    meanings = (glued and _GLUED_SENSES.get(key)) or _SENSES.get(key)
    if meanings:
        obvious = key in _OBVIOUS and meanings[0] not in _SCALES
        return _listed(name, meanings, obvious)
    if phrase and not name:
        return (Sense(BARE),) if phrase == "." else ()
    if name in ("pm", "PM"):
        # "5 pm" is far more often a time of day than five picometres.
        return (Sense(_known("pm").noting(_NOT_A_CLOCK)),) if phrase == "pm" else ()
    share = share_with_basis(phrase)
    if share:
        return _share(*share)
    weighed = with_substance(phrase)
    if weighed:
        return _describing(*weighed, glued)
    measure = find_measure(phrase)
    scaled = _scaled(phrase, glued)
    if measure is None or measure.noun:
        scaled = _scaled_money(phrase) or scaled
    if measure is None:
        return _described(phrase, glued) or scaled or _barely_described(phrase, glued)
    if measure.noun:
        return scaled or _barely_described(phrase, glued) or (Sense(measure),)
    # "5K/year" is five thousand a year sooner than kelvins a year, but "5m/s" is a speed.
    return (Sense(measure), *scaled) if phrase[:1] == "m" else (*scaled, Sense(measure))


@lru_cache(maxsize=1024)
def money_senses(currency: str, phrase: str) -> tuple[Sense, ...]:
    """After a currency sign, a letter can only be a scale: "$5m", "£20k a year"."""
    scale = 1
    match = _SCALE_FIRST.fullmatch(phrase)
    if match and match[1].lower() in _SCALE_LETTERS:
        scale = _SCALES[_SCALE_LETTERS[match[1].lower()]]
        phrase = match[2]
    money = find_measure(currency)
    after = find_measure(phrase)
    if money and after and after.symbol in ("", money.symbol):
        others = () if phrase else _rare(currency, (Sense(money),))
        return (Sense(money, scale), *(Sense(sense.measure, scale) for sense in others))
    # What follows can name the sign's country, as in "$5 CAD", or make a rate.
    whole = find_measure(f"{currency} {phrase}")
    named = currencies(undotted(f"{currency} {_RATE.sub('', phrase)}"))
    return (Sense(whole, scale),) if whole and (named or (after and after.symbol.startswith("/"))) else ()


def _listed(name: str, meanings: tuple[str, ...], obvious: bool) -> tuple[Sense, ...]:
    listed = [Sense(BARE, _SCALES[meaning]) if meaning in _SCALES else Sense(_known(meaning)) for meaning in meanings]
    labels = [
        _LABELS.get(meaning, sense.measure.plural or meaning) for sense, meaning in zip(listed, meanings, strict=True)
    ]
    for rank, sense in enumerate(listed):
        others = " or ".join(label for label in labels if label != labels[rank])
        if others and (rank or not obvious):
            note = f"“{name}” is read here as {labels[rank]}; it can also mean {others}."
            listed[rank] = Sense(sense.measure.noting(note), sense.scale)
    return tuple(listed)


def _known(symbol: str) -> Measure:
    measure = find_measure(symbol)
    assert measure is not None and not measure.noun, f"{symbol} is missing from the vocabulary"
    return measure


def _share(unit: str, basis: str) -> tuple[Sense, ...]:
    share = _describing(unit, basis, glued=False)
    if unit != "%" or not _MASS_PER_VOLUME.fullmatch(basis):
        return share
    return *share, Sense(_known("g/100 ml").noting(f"A percentage “{basis}” is read here as grams per 100 ml."))


def _described(phrase: str, glued: bool) -> tuple[Sense, ...]:
    cut = marked_description(phrase.removesuffix("."))
    # "Of" does change a pure number: 50% of the class may be more than 60% of the staff.
    return tuple(sense for sense in _describing(*cut, glued) if sense.measure.dimension) if cut else ()


def _barely_described(phrase: str, glued: bool) -> tuple[Sense, ...]:
    cut = bare_description(phrase.removesuffix("."))
    return _describing(*cut, glued) if cut else ()


def _describing(unit: str, description: str, glued: bool) -> tuple[Sense, ...]:
    note = f"“{description}” is taken as a description and does not change the value."
    measured = [sense for sense in senses(unit, glued) if sense.measure.symbol and not sense.measure.noun]
    return tuple(Sense(sense.measure.noting(note), sense.scale) for sense in measured)


def _scaled_money(phrase: str) -> tuple[Sense, ...]:
    """Before money a letter is a scale, however it is spaced: "5 M€", "5 kSEK", "5 m dollars"."""
    match = _SCALED_MONEY.fullmatch(phrase)
    measure = find_measure(match[2] or match[3]) if match else None
    if not (match and measure and measure.is_money):
        return ()
    word = _SCALE_LETTERS[match[1].lower()]
    return (Sense(measure.noting(f"“{match[1]}” is read here as {word}."), _SCALES[word]),)


def _scaled(phrase: str, glued: bool) -> tuple[Sense, ...]:
    """A scale letter before a unit: "5k miles", "3M people"."""
    match = _SCALE_FIRST.fullmatch(phrase)
    if match is None or match[1] in ("mm", "t") or not (glued or match[1] in ("k", "mn", "mil")):
        return ()
    word = _SCALE_LETTERS.get(match[1].lower())
    measure = find_measure(match[2])
    if word is None or measure is None:
        return ()
    if match[1] == "m" and measure.noun and not is_plural(measure.noun):
        # "5m views" counts millions, but "5m rope" is a length.
        return ()
    return (Sense(measure.noting(f"“{match[1]}” is read here as {word}."), _SCALES[word]),)
