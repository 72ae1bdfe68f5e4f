"""Which pairs subspaces are trained on, as a plan or a stored file names them.

The name is that of a setting, a list of units, or one of the mixtures "all" and "typed". The user's own units may
follow a plus sign, as in "typed + mcg, mg, g". Their pairs are drawn as people type them, on top of the others.
"""

from collections import Counter
from collections.abc import Sequence

from numlens.errors import InputError
from numlens.quantities import read_unit
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import ROTATION, setting
from numlens.quantities.typed import TYPED_POOLS, units_of

ALL = "all"
TYPED = "typed"
#: The pools that each mixture takes in turn. A pool that is named twice counts double.
MIXTURES = {ALL: ROTATION, TYPED: (*TYPED_POOLS, "typed length", "typed mass")}

_PLUS = " + "


def read_own_units(units: str | Sequence[str]) -> str:
    """The user's units as one clean list, such as "mcg, mg, g". They must be of one kind and of several sizes."""
    chosen = setting(units if isinstance(units, str) else ", ".join(units))
    names = (*chosen.units, *chosen.others)
    if len({read_unit(name).size for name in names}) < 2:
        raise InputError(f"{chosen.name[:60]!r} has no two units of different sizes. List some, such as 'mcg, mg, g'.")
    return ", ".join(names)


def symbols_of(units: str) -> tuple[str, ...]:
    """The units of a list as quantities name them: mcg is μg."""
    return tuple(dict.fromkeys(read_unit(name).symbol for name in units_of(units)))


def with_own_units(name: str, units: str) -> str:
    return f"{name}{_PLUS}{units}" if units else name


def split(name: str) -> tuple[str, str]:
    """The setting or mixture, and the user's own units, which may be empty."""
    usual, _, units = name.partition(_PLUS)
    return usual, units


def read_name(text: str) -> str:
    """The clean spelling of a name, or `InputError`."""
    usual, units = split(text)
    mixture = usual.strip().lower()
    usual = mixture if mixture in MIXTURES else setting(usual).name
    return with_own_units(usual, units and read_own_units(units))


def shares(name: str, families: int) -> dict[str, int]:
    """How many families of pairs each pool gives. The user's own units get half as many as all the others."""
    usual, units = split(name)
    pools = MIXTURES.get(usual, (usual,))
    by_pool = {pool: families * turns // len(pools) for pool, turns in Counter(pools).items()}
    if units:
        by_pool[f"typed {units}"] = families // 2
    return by_pool


def tested_on(name: str) -> str:
    """The setting on which such subspaces are tested, unless another is chosen."""
    usual, units = split(name)
    if units:
        return units
    return Recipe.setting if usual in MIXTURES else usual
