"""Words beside a unit that say what is measured, and leave its size alone: "feet tall", "mg paracetamol", "mg N/l".

Each function cuts a phrase into its unit and its description.
"""

import re

from numlens.quantities.lexicon import closest, is_plain, is_plural, look_up
from numlens.quantities.units import Measure, find_measure

_MARKED = re.compile(
    r"(.+?)[ -](tall|long|wide|high|deep|thick|old|away|heavy|across|a\.?s\.?l"
    r"|in (?:diameter|length|height|width|depth|size|weight|volume|total)|of (.+))",
    re.IGNORECASE,
)
_FORMULA = r"(?:[A-Z][a-z]?\d{0,2}){1,6}(?:-[A-Z]|-?eq?)?"
# What is weighed stands before the slash or after the whole unit. In both places, its N, C or K would pass for a unit.
_SUBSTANCE_INSIDE = re.compile(rf"([^\W\d]+ |[mkμu]?g)({_FORMULA}|(?<= )[a-z]{{4,}})((?: ?/| per | \S+-\d).*)")
_SUBSTANCE_AFTER = re.compile(rf"(([^\W\d]+)/\w+) (?:as )?({_FORMULA})")
_BASIS = r"[wvm] ?/ ?[wvm]|wt\.? ?/ ?(?:wt|vol)\.?|vol\.? ?/ ?vol\.?|(?:by )?(?:weight|mass|volume)|wt\.?|vol\.?|ABV"
_BASIS_AFTER = re.compile(rf"(?P<unit>%|‰|per ?cent|pp[mbt]) ?\(?(?P<basis>{_BASIS}|[vw])\)?(?: (?P<thing>.+))?", re.I)
_BASIS_BEFORE = re.compile(r"(?P<basis>wt|vol|mol|at|mass|weight)[. -]*(?P<unit>%)(?: (?P<thing>.+))?", re.I)
# After a unit, these make it another unit or a rate.
_CHANGING = re.compile(
    r"metric|imperial|imp|us|uk|british|troy|fluid|nautical|statute|short|long|force|sq|cu|light|each|every|apiece"
    r"|hourly|daily|nightly|weekly|monthly|quarterly|yearly|annually|twice|thrice|bid|tid|qid|by|x|minimum|maximum",
    re.IGNORECASE,
)
_SUBSTANCE_KINDS = ("mass", "volume", "amount of substance")
# Before a noun, these are seldom the units that they spell: "5 in total", "0.1 N HCl".
_NO_UNITS_BEFORE_A_NOUN = ("in", "In", "IN", "a", "N", "'", '"')


def share_with_basis(phrase: str) -> tuple[str, str] | None:
    """As in "% (w/v) agarose", "wt%" and "ppmv"."""
    match = _BASIS_AFTER.fullmatch(phrase) or _BASIS_BEFORE.fullmatch(phrase)
    if match is None or (match["thing"] and not _names_a_thing(match["thing"])):
        return None
    return match["unit"], match["basis"]


def with_substance(phrase: str) -> tuple[str, str] | None:
    """As in "kg N/ha" and "mg/l N"."""
    inside = _SUBSTANCE_INSIDE.fullmatch(phrase)
    after = _SUBSTANCE_AFTER.fullmatch(phrase)
    if inside:
        amount = inside[1].strip()
        substance = inside[2]
        unit = amount + inside[3]
    elif after:
        unit, amount, substance = after.groups()
    else:
        return None
    measure = find_measure(amount)
    if measure and measure.kind in _SUBSTANCE_KINDS and _names_a_substance(substance):
        return unit, substance
    return None


def marked_description(phrase: str) -> tuple[str, str] | None:
    """As in "feet tall" and "kg of feathers"."""
    match = _MARKED.fullmatch(phrase)
    if match is None or (match[3] and not (is_plain(match[3]) or re.fullmatch(_FORMULA, match[3]))):
        return None
    return match[1], match[2]


def bare_description(phrase: str) -> tuple[str, str] | None:
    """As in "fl oz orange juice". The longest unit counts."""
    words = phrase.split()
    for cut in range(len(words) - 1, max(len(words) - 4, 0), -1):
        unit = " ".join(words[:cut])
        thing = " ".join(words[cut:])
        measure = find_measure(unit)
        if measure is None or measure.noun or unit in _NO_UNITS_BEFORE_A_NOUN:
            continue
        # "Kilo metrs" is a slip, and no mass.
        if _can_describe(measure, thing) and not closest(phrase):
            return "molar" if unit == "M" else unit, thing
    return None


def _can_describe(measure: Measure, thing: str) -> bool:
    if measure.kind in ("angle", "temperature") or measure.is_money:
        # The word may name a scale or a currency that is not known: "20 degrees Brix".
        return False
    if measure.kind in _SUBSTANCE_KINDS:
        return _names_a_substance(thing)
    # "3 second graders" and "5 m people" count things.
    return _names_a_thing(thing) and (thing.endswith(("us", "ss")) or not is_plural(thing))


def _names_a_substance(phrase: str) -> bool:
    """After a mass, a lone capital is an element."""
    return bool(re.fullmatch("[BCFHIKNOPSUVW]2?", phrase)) or _names_a_thing(phrase)


def _names_a_thing(phrase: str) -> bool:
    """A formula, or words of which none is a unit or changes one."""
    if re.fullmatch(_FORMULA, phrase) and not phrase.isalpha():
        return find_measure(phrase) is None
    return is_plain(phrase) and not any(look_up(word) or _CHANGING.fullmatch(word) for word in phrase.split())
