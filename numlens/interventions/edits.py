"""The edits that a user asks for: how each keyword is read, and how it is put into words. It imports no torch."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, field, replace
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

from numlens.errors import InputError
from numlens.fitted.subspaces import CUES
from numlens.interventions.vectors import Edit
from numlens.prose import listed
from numlens.task.explanations import read_family
from numlens.task.named_tokens import SITE, TOKENS, read_token
from numlens.task.sources import Texts, read_source

MAX_DECADES = 20
MAX_CLAMPS = 5000
#: The files of this folder that make each kind of edit in the model. Edits at one place act in this order.
KINDS = (
    "patch",
    "cues",
    "neurons",
    "clamp",
    "families",
    "heads",
    "user_vectors",
)

#: A neuron or a head: "14.2031", or (14, 2031).
Address = str | Sequence[int]


@dataclass(frozen=True)
class Patch:
    layer: int
    token: str
    source: Texts | None = None  # None for the pair's default source

    def __str__(self) -> str:
        source = "“{}” against “{}”".format(*self.source) if self.source else "the default source"
        return f"{source} patched in at {TOKENS[self.token]}, in layer {self.layer}"


class Clamp(NamedTuple):
    """One neuron, held at a value at one named token."""

    layer: int
    neuron: int
    token: str
    value: float

    def __str__(self) -> str:
        """As `read_clamp` reads it."""
        return f"{self.layer}.{self.neuron}@{self.token}={self.value!r}"


def _several(given: Any) -> Iterable[Any]:
    """One item, or none, is as good as a list of them."""
    if given is None:
        return ()
    if isinstance(given, Iterable) and not isinstance(given, str):
        return given
    return [given]


def _cue(name: str) -> str:
    if name not in CUES:
        raise InputError(f"Unknown cue {name!r}. The cues are 'number' and 'unit'.")
    return name


def _by_cue(given: Mapping[str, Any] | None, example: str) -> dict[str, Any]:
    if not given:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"Name the cue, as in {example}.")
    return {cue: given[cue] for cue in sorted(map(_cue, given))}


def _read_shift(given: Mapping[str, float] | None) -> dict[str, float]:
    shift = _by_cue(given, 'shift={"unit": 2}')
    for decades in shift.values():
        if not (isinstance(decades, Real) and abs(float(decades)) <= MAX_DECADES):
            raise InputError(f"A shift is a number of decades from -{MAX_DECADES} to {MAX_DECADES}, not {decades!r}.")
    return {cue: float(decades) for cue, decades in shift.items()}


def _read_swap(given: Mapping[str, Sequence[str]] | None) -> dict[str, Texts]:
    sources = _by_cue(given, 'swap={"unit": "5 km vs 3 mm"}')
    return {cue: read_source(source, "swap") for cue, source in sources.items()}


def _read_patch(given: Patch | Sequence[Any] | None) -> Patch | None:
    match astuple(given) if isinstance(given, Patch) else given:
        case None:
            return None
        case (Integral() as layer, token, *rest) if len(rest) < 2:
            if isinstance(token, Integral) and 0 <= int(token) < len(TOKENS):  # its place in a map's row
                token = list(TOKENS)[token]
            source = read_source(rest[0]) if rest and rest[0] is not None else None
            return Patch(int(layer), read_token(str(token)), source)
    raise InputError("A patch is a layer, a named token and a source pair, as in (16, 'second-unit', ('7 km', '2 m')).")


def _read_vectors(given: Edit | Iterable[Edit] | None) -> tuple[Edit, ...]:
    vectors = tuple(_several(given))
    if not all(isinstance(vector, Edit) for vector in vectors):
        raise InputError("Give `edits` a list of numlens.Edit(hook, token, add=vector).")
    return vectors


def _read_clamps(given: Any) -> tuple[Clamp, ...]:
    """A text may list several, with spaces or commas between them."""
    clamps: list[Clamp] = []
    for item in _several([given] if isinstance(given, Clamp) else given):
        parts = re.split(r"[\s,;]+", re.sub(r"\s*([@=])\s*", r"\1", item)) if isinstance(item, str) else [item]
        if len(clamps) + len(parts) > MAX_CLAMPS:
            raise InputError(f"At most {MAX_CLAMPS:,} neurons can be clamped. Choose fewer.")
        clamps.extend(read_clamp(part) for part in parts if part != "")
    ordered = sorted(set(clamps))
    for clamp, following in pairwise(ordered):
        if clamp._replace(value=following.value) == following:
            raise InputError(f"{clamp} and {following} clamp one neuron to two values. Keep one.")
    return tuple(ordered)


def _set_of(read: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    """A reader of one or several items, whose order and repeats do not matter."""
    return lambda given: tuple(sorted({read(item) for item in _several(given)}))


@dataclass(frozen=True)
class Edits:
    """Each field is a keyword of `compare`, and of every study that takes edits. Build one with `Edits.checked`.

    A cue is removed or swapped first, then dialled, then repaired.
    """

    shift: dict[str, float] = field(default_factory=dict)  # decades; positive makes the first look larger
    remove: tuple[str, ...] = ()
    swap: dict[str, Texts] = field(default_factory=dict)  # the pair that each cue is taken from
    ablate: tuple[tuple[int, int], ...] = ()  # (layer, index) of neurons
    repair: bool = False
    silence: tuple[str, ...] = ()  # families of neurons
    patch: Patch | None = None
    heads: tuple[tuple[int, int], ...] = ()  # (layer, index) of those switched off
    edits: tuple[Edit, ...] = ()  # the user's own vectors, in their order
    clamp: tuple[Clamp, ...] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def uses_subspaces(self) -> bool:
        return bool(self.shift or self.remove or self.swap or self.repair)

    @classmethod
    def checked(cls, **keywords: Any) -> "Edits":
        """Raises `InputError` for an edit that cannot be meant in any model."""
        for keyword in keywords:
            if keyword not in _READERS:
                raise InputError(f"Unknown edit {keyword[:40]!r}. Choose from: {', '.join(_READERS)}.")
        edits = cls(**{keyword: _READERS[keyword](given) for keyword, given in keywords.items()})
        for cue in edits.remove:
            if cue in edits.swap:
                raise InputError(f"The {cue} cue cannot be both removed and swapped. Choose one.")
        return edits

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `compare` that ask for these edits. All but `edits` are plain literals."""
        given = vars(self) | {"patch": self.patch and astuple(self.patch), "clamp": tuple(map(str, self.clamp))}
        return {name: value for name, value in given.items() if value}

    def to_dict(self) -> dict[str, Any]:
        """What JSON shows, and what saved studies are named by."""
        plain = asdict(replace(self, edits=()))
        plain["edits"] = [vector.to_dict() for vector in self.edits]
        plain["clamp"] = [str(clamp) for clamp in self.clamp]
        return {name: value for name, value in plain.items() if value or name in _ALWAYS_LISTED}

    def __str__(self) -> str:
        parts = []
        if self.patch:
            parts.append(str(self.patch))
        for cue in self.remove:
            parts.append(f"the {cue} cue removed")
        for cue, (first, second) in self.swap.items():
            parts.append(f"the {cue} cue of “{first}” against “{second}” swapped in")
        for cue, decades in self.shift.items():
            parts.append(f"the {cue} cue dialled by {decades:+g} decades")
        if self.repair:
            parts.append("the repair on")
        if self.ablate:
            parts.append(f"{_named(self.ablate, 'neuron')} ablated")
        if self.clamp:
            parts.append(f"{_named([clamp[:2] for clamp in self.clamp], 'neuron')} clamped")
        if self.heads:
            parts.append(f"{_named(self.heads, 'head')} switched off")
        if self.silence:
            names = [name if name in CUES else f"“{name}”" for name in self.silence]
            parts.append(f"the {listed(names)} {'family' if len(names) == 1 else 'families'} silenced")
        parts.extend(map(str, self.edits))
        return " and ".join(parts)


def _named(addresses: Sequence[tuple[int, int]], noun: str) -> str:
    if len(addresses) > 1:
        return f"{len(addresses)} {noun}s"
    ((layer, index),) = addresses
    return f"{noun} {layer}.{index}"


def read_patch(text: str) -> tuple[int, str]:
    """ "16.second-unit" is the residual that enters block 16, at that named token."""
    match = re.fullmatch(r"\s*L?(\d{1,4})\s*[.:/, ]\s*(\D.*)", text, re.IGNORECASE)
    if not match:
        raise InputError(f"{text[:40]!r} names no patch. Write its layer and token, as in 16.second-unit.")
    return int(match[1]), read_token(match[2])


def _address(given: Address, noun: str, example: str) -> tuple[int, int]:
    if isinstance(given, str):
        match = re.fullmatch(rf"\s*L?(\d{{1,4}})\s*[.:/,]\s*{noun[0]}?(\d{{1,7}})\s*", given, re.IGNORECASE)
        if match:
            return int(match[1]), int(match[2])
    elif isinstance(given, float):  # 14.2030 would lose its last digit
        raise InputError(f"Write the {noun} {given} in quotes, as in '{example}'.")
    else:
        with suppress(TypeError, ValueError):
            layer, index = given
            return int(layer), int(index)
    raise InputError(f"{str(given)[:40]!r} names no {noun}. Write its layer and index, as in {example}.")


def read_neuron(given: Address) -> tuple[int, int]:
    """ "14.2031", or "L14.N2031", is neuron 2031 of layer 14."""
    return _address(given, "neuron", "14.2031")


def read_head(given: Address) -> tuple[int, int]:
    """ "20.3", or "L20.H3", is head 3 of layer 20."""
    return _address(given, "head", "20.3")


def _clamp_fields(text: str) -> Sequence[Any]:
    place, value = text.replace("−", "-").split("=")
    address, _, token = place.partition("@")
    return *read_neuron(address), token, value


def read_clamp(given: str | Sequence[Any]) -> Clamp:
    """ "14.2031@next=0.5", or (14, 2031, "next", 0.5). A text without a token means the second quantity's last."""
    with suppress(TypeError, ValueError, OverflowError):
        fields: Sequence[Any] = _clamp_fields(given) if isinstance(given, str) else given
        layer, neuron, token, value = fields
        if math.isfinite(float(value)):
            return Clamp(int(layer), int(neuron), read_token(str(token or SITE)), float(value))
    raise InputError(
        f"{str(given)[:40]!r} is no clamp. Write a neuron, a named token and a value, as in 14.2031@second-unit=0.5."
    )


def clamp_list(clamps: Iterable[str]) -> str:
    """Several clamps as one short text, for a link or a command line."""
    return ",".join(clamps).replace(f"@{SITE}=", "=")


#: For each field of `Edits`, what turns the user's value into it.
_READERS: dict[str, Callable[[Any], Any]] = {
    "shift": _read_shift,
    "remove": _set_of(_cue),
    "swap": _read_swap,
    "ablate": _set_of(read_neuron),
    "repair": bool,
    "silence": _set_of(read_family),
    "patch": _read_patch,
    "heads": _set_of(read_head),
    "edits": _read_vectors,
    "clamp": _read_clamps,
}
#: The names of saved studies hold these even where they are unused. Any other is listed only where it is used.
_ALWAYS_LISTED = ("shift", "remove", "swap", "ablate", "repair", "silence", "patch", "heads")
