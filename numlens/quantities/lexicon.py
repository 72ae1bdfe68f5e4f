"""One word to the unit that it names, whatever its case, dots, plural or prefix; or else to a thing that is counted.

The vocabulary's own spellings come first. After them, a correctly cased symbol is never folded into another, and a
word is a counted thing only if Pint, with any prefix, and the list of currencies do not know it.
"""

import difflib
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, lru_cache

from numlens.quantities.currencies import currencies, is_uncapitalised_code
from numlens.quantities.definitions import Dimension, define, pint_units
from numlens.quantities.number_words import NUMBER_WORD
from numlens.quantities.vocabulary import EVERYDAY, METRIC, NOT_UNITS, PREFIXES, TECHNICAL, Entry, entries

_INITIALS = re.compile(r"\b(?:[^\W\d]\.){2,}(?:[^\W\d]\b)?")
_JOINER = re.compile(r"(?<!\d)\.|\.(?!\d)|(?<=\w)-(?=[^\W\d])|(?<=\w)\(s\)|(?<=[a-z]{3}s)'$")
# Pint names some powers and quotients, which the grammar of units reads for itself.
_COMPOUND = re.compile("^(?:sq|square|cu|cubic) (?!degree)| per ")
# A correct spelling needs no note if it is also the likelier reading. These are the exceptions, each way.
_DOUBTFUL = ("ML", "MT", "mt")
_CLEAR = ("nm", "kN", "ka")
# Any other letter before a symbol that is not metric spells a word sooner than a unit: "pin", "yd", "ah".
_LETTERS_OF_ANY_UNIT = ("μ", "m", "k", "M", "G", "T")

_WORDS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,2}")
# After a number these change its meaning, so counting them as things would give a wrong truth.
_QUALIFIER = re.compile(
    "and|or|to|vs|versus|than|not|plus|minus|negative|times|over|under|above|below|more|less|fewer|ish|ago"
    "|approx|max|squared|cubed|factorial|square|cubic|per|of|an?|nd|rd|th|am|bce?|o ?clock",
    re.IGNORECASE,
)
_IRREGULAR = {
    **{"person": "people", "child": "children", "mouse": "mice", "goose": "geese"},
    **{"tooth": "teeth", "ox": "oxen", "die": "dice"},
}
_ENDINGS = (("", "s"), ("", "es"), ("y", "ies"), ("f", "ves"), ("fe", "ves"), ("man", "men"), ("us", "i"))


def undotted(name: str) -> str:
    """Both "fl. oz." and "fl-oz" give "fl oz"; "m.p.h." gives "mph"."""
    name = _INITIALS.sub(lambda match: match[0].replace(".", ""), name)
    return " ".join(_JOINER.sub(" ", name).split())


@lru_cache(maxsize=4096)
def look_up(name: str, literal: bool = False) -> Entry | None:
    """The unit that people mean by a name. If `literal`, the one that it spells: "H" is a henry, "hands" a length."""
    if name in _common()[0]:
        return _common_unit(name)
    # Each side of a slash keeps its own case: "Mb/s" is not "MB/s".
    if not name or "/" in name or name in NOT_UNITS or (_is_everyday(name) and not literal):
        return None
    money = next(iter(currencies(name)), None)
    if is_uncapitalised_code(name) and not literal:
        money = None
    folded = _common_unit(name)
    spelt = money if name.isupper() and money else _by_symbol(name)
    if folded and spelt:
        return _rival(name, folded, spelt, literal)
    return folded or _by_name(name) or money or spelt or _by_loose_symbol(name)


def size_of(entry: Entry) -> tuple[Fraction, Dimension]:
    size, dimension = define(entry.definition)
    return size * entry.factor, dimension


def _rival(name: str, folded: Entry, spelt: Entry, literal: bool) -> Entry:
    """The correctly cased symbol, unless the case says nothing and the kind will tell: "5 MM" is seldom megamolar."""
    if size_of(folded) == size_of(spelt):
        return folded
    if name in _CLEAR:
        return spelt
    careless = name.isupper() or name.islower() or (name.istitle() and name.lower() in _common()[0])
    if size_of(folded)[1] == size_of(spelt)[1]:
        return _noting(name, spelt, folded) if careless else spelt
    return folded if careless and not literal else spelt


def _noting(name: str, entry: Entry, other: Entry) -> Entry:
    note = f"“{name}” is read as {entry.plural}; if you mean {other.plural}, write that."
    return replace(entry, notes=(note, *entry.notes))


def _fold(name: str) -> str:
    return name.casefold().replace("metre", "meter").replace("litre", "liter").replace("gramme", "gram")


def _singulars(name: str) -> list[str]:
    """The folded name itself, and what it may be the plural of."""
    name = _fold(name)
    return [name, *(name.removesuffix(new) + old for old, new in _ENDINGS[:3] if name.endswith(new))]


def _is_everyday(name: str) -> bool:
    return not EVERYDAY.isdisjoint(_singulars(name))


@cache
def _common() -> tuple[dict[str, Entry], dict[str, list[Entry]]]:
    """The vocabulary's entries by exact spelling, and by spelling without case."""
    exact: dict[str, Entry] = {}
    folded: dict[str, list[Entry]] = {}
    for entry in entries():
        for spelling in (entry.symbol, entry.singular, entry.plural, *entry.aliases):
            exact.setdefault(spelling, entry)
            rivals = folded.setdefault(_fold(spelling), [])
            if entry not in rivals:
                rivals.append(entry)
    return exact, folded


def _common_unit(name: str) -> Entry | None:
    """Exact case wins. Where another case means another unit, the entry's note says so."""
    exact, folded = _common()
    rivals = folded.get(_fold(name))
    if rivals is None:
        stem = name[:-1]
        plural_symbol = len(stem) > 1 and name[-1] in "sS" and stem[-1] not in "sS" and _fold(stem) in folded
        return look_up(stem) if plural_symbol and not _is_everyday(name) else None
    entry = exact.get(name, rivals[0])
    others = [rival for rival in rivals if rival.definition != entry.definition]
    if not others or name in _CLEAR or (entry is rivals[0] and name in exact and name not in _DOUBTFUL):
        return entry
    return _noting(name, entry, others[0])


@dataclass(frozen=True)
class _Known:
    """Every unit without its prefix: the vocabulary's, then the rest of Pint's."""

    symbols: dict[str, Entry]
    """By exact spelling."""
    names: dict[str, Entry]
    """By folded spelling."""


@cache
def _known() -> _Known:
    symbols: dict[str, Entry] = {}
    names: dict[str, Entry] = {}
    pints = (_from_pint(name, *spellings) for name, spellings in pint_units().items() if name not in NOT_UNITS)
    for entry in (*entries(prefixed=False), *TECHNICAL, *pints):
        for spelling in (entry.symbol, entry.singular, entry.plural, *entry.aliases):
            if spelling in NOT_UNITS or _COMPOUND.search(spelling):
                continue
            if len(spelling) > 3 or spelling == entry.singular:
                names.setdefault(_fold(spelling), entry)
            if len(spelling) <= 3 or spelling == entry.symbol:
                symbols.setdefault(spelling, entry)
    return _Known(symbols, names)


def _from_pint(name: str, symbol: str, *aliases: str) -> Entry:
    symbol, singular, *others = (each.replace("_", " ") for each in (symbol, name, *aliases))
    plural = singular if singular.endswith(("s", "x", "z")) or not singular.islower() else singular + "s"
    plural = plural.replace("foots", "feet")
    # The lone letters that people use are in the vocabulary.
    return Entry(
        symbol if len(symbol) > 1 else singular, name, singular, plural, tuple(each for each in others if len(each) > 1)
    )


def _by_symbol(name: str) -> Entry | None:
    """A correctly cased symbol, with any prefix's letter."""
    symbols = _known().symbols
    if name in symbols:
        return symbols[name]
    name = re.sub("^u", "μ", name)
    for letter in filter(name.startswith, PREFIXES):
        symbol = name.removeprefix(letter)
        unit = symbols.get(symbol)
        if unit is None or _is_everyday(symbol):
            continue
        if symbol in METRIC or (letter in _LETTERS_OF_ANY_UNIT and symbol in (unit.symbol, "a", "Btu")):
            return _prefixed(unit, letter, name)
    return None


def _by_loose_symbol(name: str) -> Entry | None:
    """A symbol in the plural ("Myrs"), or a metric one in the wrong case after k or m ("KBAR", "msv")."""
    entry = _by_symbol(name[:-1]) if re.fullmatch(".{2,}[^s]s", name) else None
    if entry:
        return entry
    symbol = next((each for each in sorted(METRIC) if len(each) > 1 and _fold(each) == _fold(name[1:])), None)
    if symbol is None or name[0] not in "kKmM":
        return None
    entry = _by_symbol(name[0].replace("K", "k") + symbol)
    other = _by_symbol(name[0].swapcase() + symbol) if name[0] in "mM" else None
    return _noting(name, entry, other) if entry and other else entry


def _by_name(name: str) -> Entry | None:
    """A name in any case, singular or plural, with any prefix's word."""
    symbols = _known().symbols
    names = _known().names
    for singular in _singulars(name.replace("deka", "deca")):
        if singular in names:
            return names[singular]
        for letter, (word, _) in PREFIXES.items():
            if not singular.startswith(word):
                continue
            stem = singular.removeprefix(word).strip()
            unit = names.get(stem) or (symbols.get(stem) if len(stem) == 3 else None)
            if unit:
                short = unit.symbol in METRIC
                return _prefixed(unit, letter, letter + unit.symbol if short else word + unit.singular)
    return None


def _prefixed(unit: Entry, letter: str, symbol: str) -> Entry | None:
    word, power = PREFIXES[letter]
    # A scale with its own zero takes no prefix, and "mB" is a careless MB sooner than a thousandth of a byte.
    dimension = dict(define(unit.definition)[1])
    if unit.definition.startswith("degree_") or ("bit" in dimension and power < 3):
        return None
    factor = unit.factor * Fraction(10) ** power
    return Entry(symbol, unit.definition, word + unit.singular, word + unit.plural, (), unit.notes, factor)


@lru_cache(maxsize=1024)
def closest(name: str) -> str | None:
    """The unit that a misspelt name probably means."""
    if len(name) < 4:
        return None
    folded = _common()[1]
    alike = [spelling for spelling in folded if spelling[0] == name[0].casefold()]
    matches = difflib.get_close_matches(_fold(name), alike, n=1, cutoff=0.8)
    return folded[matches[0]][0].plural if matches else None


def is_plain(phrase: str) -> bool:
    """A few words, none of which is a number or qualifies one."""
    return bool(_WORDS.fullmatch(phrase)) and not any(
        _QUALIFIER.fullmatch(word) or NUMBER_WORD.fullmatch(word) for word in phrase.split()
    )


def is_noun(phrase: str) -> bool:
    """Whether a phrase that names no unit can be counted. "Cups flour" cannot, since it holds one."""
    return is_plain(phrase) and not any(_common_unit(word) for word in phrase.split())


def is_plural(noun: str) -> bool:
    return noun.casefold().endswith(("s", "men", *_IRREGULAR.values()))


def same_noun(first: str, second: str) -> bool:
    # A capital inside a word marks a symbol, whose case matters: mIU is not MIU.
    if any(not word[1:].islower() and not word.isupper() for word in (first, second) if word.isalpha()):
        return first == second
    first = first.casefold()
    second = second.casefold()
    return first == second or _is_plural_of(first, second) or _is_plural_of(second, first)


def _is_plural_of(plural: str, singular: str) -> bool:
    endings = (*_ENDINGS, *_IRREGULAR.items())
    return any(singular.endswith(old) and plural == singular.removesuffix(old) + new for old, new in endings)
