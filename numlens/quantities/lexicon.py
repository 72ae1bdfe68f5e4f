"""One unit name to its vocabulary entry, whatever its case, dots, plural or side of the Atlantic."""

import difflib
import re
from dataclasses import replace
from functools import cache, lru_cache

from numlens.quantities.vocabulary import Entry, entries

_INITIALS = re.compile(r"\b(?:[^\W\d]\.){2,}(?:[^\W\d]\b)?")
_JOINER = re.compile(r"\.|(?<=\w)-(?=[^\W\d])|\(s\)")
# A correct spelling needs no note if it is also the likelier reading. These are the exceptions, each way.
_DOUBTFUL = ("ML", "MT")
_CLEAR = ("nm", "kN")


def _fold(name: str) -> str:
    return name.casefold().replace("metre", "meter").replace("litre", "liter").replace("gramme", "gram")


@cache
def _index() -> tuple[dict[str, Entry], dict[str, list[Entry]]]:
    """Entries by exact spelling, and by spelling without case."""
    exact: dict[str, Entry] = {}
    folded: dict[str, list[Entry]] = {}
    for entry in entries():
        for spelling in (entry.symbol, entry.singular, entry.plural, *entry.aliases):
            exact.setdefault(spelling, entry)
            rivals = folded.setdefault(_fold(spelling), [])
            if entry not in rivals:
                rivals.append(entry)
    return exact, folded


def undotted(name: str) -> str:
    """Both "fl. oz." and "fl-oz" give "fl oz"; "m.p.h." gives "mph"."""
    name = _INITIALS.sub(lambda match: match[0].replace(".", ""), name)
    return " ".join(_JOINER.sub(" ", name).split())


def look_up(name: str) -> Entry | None:
    """Exact case wins. Where another case means another unit, the entry's note says so."""
    exact, folded = _index()
    rivals = folded.get(_fold(name))
    if rivals is None:
        stem = name[:-1]
        plural_symbol = len(stem) > 1 and name[-1] in "sS" and stem[-1] not in "sS" and _fold(stem) in folded
        return look_up(stem) if plural_symbol else None
    entry = exact.get(name, rivals[0])
    others = [rival for rival in rivals if rival.definition != entry.definition]
    if not others or name in _CLEAR or (entry is rivals[0] and name in exact and name not in _DOUBTFUL):
        return entry
    note = f"“{name}” is read as {entry.plural}; if you mean {others[0].plural}, write that."
    return replace(entry, notes=(note, *entry.notes))


@lru_cache(maxsize=1024)
def closest(name: str) -> str | None:
    """The unit that a misspelt name probably means."""
    if len(name) < 4:
        return None
    folded = _index()[1]
    alike = [spelling for spelling in folded if spelling[0] == name[0].casefold()]
    matches = difflib.get_close_matches(_fold(name), alike, n=1, cutoff=0.8)
    return folded[matches[0]][0].plural if matches else None
