"""Unit settings: the families of units that generated pairs are drawn from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

from numlens.errors import InputError
from numlens.quantities import read_unit
from numlens.quantities.variables import DECIMAL_CUES, UNIT_CUES, Variables

MAX_UNITS = 30
DECIMALS = "decimals"

LONG_NAMES = {
    **{"mm": "millimeters", "cm": "centimeters", "m": "meters", "km": "kilometers"},
    **{"in": "inches", "ft": "feet", "yd": "yards", "mi": "miles"},
    **{"mg": "milligrams", "g": "grams", "kg": "kilograms", "t": "metric tons", "oz": "ounces", "lb": "pounds"},
    **{"ms": "milliseconds", "s": "seconds", "min": "minutes", "h": "hours", "d": "days"},
    **{"ml": "milliliters", "cl": "centiliters", "dl": "deciliters", "l": "liters"},
    **{"B": "bytes", "kB": "kilobytes", "MB": "megabytes", "GB": "gigabytes", "TB": "terabytes"},
}


@dataclass(frozen=True)
class Setting:
    """A pair takes two different `units`; or, if there are `others`, one unit from each list."""

    name: str
    units: tuple[str, ...]
    others: tuple[str, ...] = ()
    variables: Variables = UNIT_CUES

    @property
    def unit_pairs(self) -> list[tuple[str, str]]:
        if self.others:
            return [*product(self.units, self.others), *product(self.others, self.units)]
        return list(permutations(self.units, 2)) or [("", "")]


METRIC_LENGTH = ("mm", "cm", "m", "km")
IMPERIAL_LENGTH = ("in", "ft", "yd", "mi")
METRIC_MASS = ("mg", "g", "kg", "t")
IMPERIAL_MASS = ("oz", "lb")

SETTINGS = {
    setting.name: setting
    for setting in (
        Setting("metric-length", METRIC_LENGTH),
        Setting("imperial-length", IMPERIAL_LENGTH),
        Setting("mixed-length", METRIC_LENGTH, IMPERIAL_LENGTH),
        Setting("metric-mass", METRIC_MASS),
        Setting("mixed-mass", METRIC_MASS, IMPERIAL_MASS),
        Setting("time", ("ms", "s", "min", "h", "d")),
        Setting("volume", ("ml", "cl", "dl", "l")),
        Setting("data", ("B", "kB", "MB", "GB", "TB")),
        Setting(DECIMALS, (), variables=DECIMAL_CUES),
    )
}
PUBLISHED = tuple(SETTINGS)[:5]
#: Settings in the order that training takes them. Metric length, the commonest input, counts double.
ROTATION = (*PUBLISHED, "metric-length")


def variables_in(name: str) -> Variables:
    """Of the setting that a plan or a stored file names. Any list of units has the two cues."""
    return SETTINGS[name].variables if name in SETTINGS else UNIT_CUES


def setting(text: str | Sequence[str]) -> Setting:
    """A setting by name, or one made of a list of units such as "tsp, tbsp, cup"."""
    if not isinstance(text, str):
        text = ", ".join(map(str, text))
    name = re.sub(r"[\s_]+", "-", text.strip().lower())
    if name in SETTINGS:
        return SETTINGS[name]
    parts = re.split(r"[,;\n]" if re.search(r"[,;\n]", text) else r"\s", text)
    names = tuple(dict.fromkeys(" ".join(part.split()) for part in parts if part.strip()))
    if not 2 <= len(names) <= MAX_UNITS:
        raise InputError(
            f"{text.strip()[:60]!r} is neither a setting ({', '.join(SETTINGS)}) nor a list of 2 to "
            f"{MAX_UNITS} units, such as 'tsp, tbsp, cup'."
        )
    units = [read_unit(name) for name in names]
    for name, unit in zip(names, units, strict=True):
        if unit.kind != units[0].kind:
            raise InputError(
                f"{names[0]} measures {units[0].kind} and {name} measures {unit.kind}. List units of one kind."
            )
    return Setting(", ".join(names), names)
