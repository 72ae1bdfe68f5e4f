"""Exact sizes and dimensions, from Pint. It sees only the vocabulary's and its own names, never typed text."""

import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

Dimension = tuple[tuple[str, int], ...]
"""Root units with their powers. Unlike Pint's dimensionality, this keeps bits, angles and numbers apart."""

UNKNOWN = "unknown"
_CURRENCIES = ("dollar", "euro", "sterling", "yen", "rupee", "franc")

# Kind, its base unit's symbol, and that unit's definition.
_KINDS = (
    ("number", "", "dimensionless"),
    ("length", "m", "meter"),
    ("mass", "kg", "kilogram"),
    ("time", "s", "second"),
    ("volume", "l", "liter"),
    ("data", "B", "byte"),
    ("temperature", "K", "kelvin"),
    ("area", "m²", "meter**2"),
    ("speed", "m/s", "meter/second"),
    ("acceleration", "m/s²", "meter/second**2"),
    ("angle", "°", "degree"),
    ("frequency", "Hz", "hertz"),
    ("force", "N", "newton"),
    ("energy", "J", "joule"),
    ("power", "W", "watt"),
    ("pressure", "Pa", "pascal"),
    ("density", "kg/m³", "kilogram/meter**3"),
    ("flow", "l/s", "liter/second"),
    ("fuel economy", "km/l", "kilometer/liter"),
    ("data rate", "bit/s", "bit/second"),
    ("current", "A", "ampere"),
    ("voltage", "V", "volt"),
    ("resistance", "Ω", "ohm"),
    ("charge", "coulombs", "coulomb"),
    ("capacitance", "farads", "farad"),
    ("amount of substance", "mol", "mole"),
    ("conductance", "S", "siemens"),
    ("inductance", "H", "henry"),
    ("magnetic flux", "Wb", "weber"),
    ("magnetic flux density", "T", "tesla"),
    ("concentration", "mol/l", "molar"),
    ("energy per mass", "J/kg", "gray"),
    ("radioactivity", "Bq", "becquerel"),
    ("luminous intensity", "cd", "candela"),
    ("luminous flux", "lm", "lumen"),
    ("illuminance", "lx", "lux"),
    ("viscosity", "Pa·s", "pascal*second"),
    ("thermal conductivity", "W/(m·K)", "watt/meter/kelvin"),
    ("money in dollars", "$", "dollar"),
    ("money in euros", "€", "euro"),
    ("money in pounds", "£", "sterling"),
    ("money in yen", "¥", "yen"),
    ("money in rupees", "₹", "rupee"),
    ("money in francs", "CHF", "franc"),
)


@cache
def _loaded() -> tuple[Any, list[str]]:
    """The registry, and its spellings before use adds prefixed ones to them."""
    # Importing Pint and loading its definitions takes about a second, so it waits for the first unit.
    import pint

    registry: Any = pint.UnitRegistry(non_int_type=Fraction)
    spellings = list(registry)
    for currency in _CURRENCIES:
        registry.define(f"{currency} = [{currency}]")
    registry.define("metric_cup = 250 * milliliter")
    registry.define("international_acre = 4840 * yard ** 2")
    return registry, spellings


def _registry() -> Any:
    return _loaded()[0]


def pint_units() -> dict[str, list[str]]:
    """Pint's units by name, each with its symbol and then all its spellings.

    Constants are left out, and so are units without a size in SI: the logarithmic and the Gaussian ones.
    So are the two names that Pint itself finds ambiguous.
    """
    registry, spellings = _loaded()
    constants = re.findall(r"^(\w+) *=", (files("pint") / "constants_en.txt").read_text("utf-8"), re.MULTILINE)
    left_out = {*constants, *registry.get_group("ESU").members, "decade", "octave", "neper", "dtex", "rads"}
    units: dict[str, list[str]] = {}
    for spelling in spellings:
        name = registry.get_name(spelling)
        if name not in left_out and not name.startswith(("decibel", "delta_")):
            units.setdefault(name, [registry.get_symbol(name)]).append(spelling)
    return units


@cache
def define(definition: str) -> tuple[Fraction, Dimension]:
    """A unit's size in root units, and its dimension."""
    if " in " in definition:
        return Fraction(1), ((definition, 1),)
    size, roots = _registry().get_root_units(definition)
    powers = _registry().Quantity(1, roots).unit_items()
    return Fraction(size), combine((name, int(power)) for name, power in powers)


def zero_point(definition: str) -> Fraction:
    """Where a temperature scale's zero lies, in kelvins."""
    return Fraction(_registry().Quantity(Fraction(0), definition).to("kelvin").magnitude)


def combine(powers: Iterable[tuple[str, int]]) -> Dimension:
    total: Counter[str] = Counter()
    for name, power in powers:
        total[name] += power
    return tuple(sorted((name, power) for name, power in total.items() if power))


@cache
def _named_kinds() -> dict[Dimension, tuple[str, str, Fraction]]:
    return {define(base)[1]: (kind, symbol, define(base)[0]) for kind, symbol, base in _KINDS}


def kind_of(dimension: Dimension) -> tuple[str, str, Fraction]:
    """The kind's name, and its base unit's symbol and size. A kind without a name is spelled out."""
    named = _named_kinds().get(dimension)
    if named:
        return named
    above = "·".join(_raised(name, power) for name, power in dimension if power > 0)
    below = "".join(f"/{_raised(name, -power)}" for name, power in dimension if power < 0)
    spelled = (above or "1") + below
    return spelled, re.sub(r"\w+ in ", "", spelled), Fraction(1)


def _raised(name: str, power: int) -> str:
    return name if power == 1 else f"{name}^{power}"
