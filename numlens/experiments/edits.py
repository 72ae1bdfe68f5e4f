"""What a user asks to change inside the model. `changes` turns it into the engine's edits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, field, replace
from numbers import Integral, Real
from typing import Any

from numlens.comparison.explanations import read_family
from numlens.comparison.named_tokens import TOKENS, read_token
from numlens.comparison.sources import Texts, read_source
from numlens.errors import InputError
from numlens.experiments.vectors import Edit
from numlens.prose import listed
from numlens.subspaces.stored import CUES

MAX_DECADES = 20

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


@dataclass(frozen=True)
class Edits:
    """A cue is removed or swapped first, then dialled, then repaired. Build one with `Edits.checked`."""

    shift: dict[str, float] = field(default_factory=dict)  # decades; positive makes the first look larger
    remove: tuple[str, ...] = ()
    swap: dict[str, Texts] = field(default_factory=dict)  # the pair that each cue is taken from
    ablate: tuple[tuple[int, int], ...] = ()  # (layer, index) of neurons
    repair: bool = False
    silence: tuple[str, ...] = ()  # families of neurons
    patch: Patch | None = None
    heads: tuple[tuple[int, int], ...] = ()  # (layer, index) of those switched off
    edits: tuple[Edit, ...] = ()  # the user's own: last, in their order

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def uses_subspaces(self) -> bool:
        return bool(self.shift or self.remove or self.swap or self.repair)

    @classmethod
    def checked(
        cls,
        shift: Mapping[str, float] | None = None,
        remove: str | Iterable[str] = (),
        swap: Mapping[str, Sequence[str]] | None = None,
        ablate: str | Iterable[Address] = (),
        repair: bool = False,
        silence: str | Iterable[str] | None = None,
        patch: Patch | Sequence[Any] | None = None,
        heads: str | Iterable[Address] = (),
        edits: Edit | Iterable[Edit] | None = (),
    ) -> "Edits":
        own = tuple(_several(edits))
        if not all(isinstance(edit, Edit) for edit in own):
            raise InputError("Give `edits` a list of numlens.Edit(hook, token, add=vector).")
        shift, swap, remove = shift or {}, swap or {}, set(_several(remove))
        for cue in (*shift, *remove, *swap):
            if cue not in CUES:
                raise InputError(f"Unknown cue {cue!r}. The cues are 'number' and 'unit'.")
            if cue in remove and cue in swap:
                raise InputError(f"The {cue} cue cannot be both removed and swapped. Choose one.")
        for decades in shift.values():
            if not (isinstance(decades, Real) and abs(float(decades)) <= MAX_DECADES):
                raise InputError(
                    f"A shift is a number of decades from -{MAX_DECADES} to {MAX_DECADES}, not {decades!r}."
                )
        return cls(
            {cue: float(shift[cue]) for cue in sorted(shift)},
            tuple(sorted(remove)),
            {cue: read_source(swap[cue], "swap") for cue in sorted(swap)},
            tuple(sorted(set(map(read_neuron, _several(ablate))))),
            bool(repair),
            tuple(sorted(set(map(read_family, _several(silence))))),
            None if patch is None else _patch(astuple(patch) if isinstance(patch, Patch) else patch),
            tuple(sorted(set(map(read_head, _several(heads))))),
            own,
        )

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `compare` that ask for these edits. All but `edits` are plain literals."""
        given = vars(self) | {"patch": self.patch and astuple(self.patch)}
        return {name: value for name, value in given.items() if value}

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in asdict(replace(self, edits=())).items() if name != "edits"}
        return plain | ({"edits": [edit.to_dict() for edit in self.edits]} if self.edits else {})

    def __str__(self) -> str:
        parts = [
            *[str(self.patch)] * bool(self.patch),
            *(f"the {cue} cue removed" for cue in self.remove),
            *(f"the {cue} cue of “{a}” against “{b}” swapped in" for cue, (a, b) in self.swap.items()),
            *(f"the {cue} cue dialled by {decades:+g} decades" for cue, decades in self.shift.items()),
            *["the repair on"] * self.repair,
            *_counted(self.ablate, "neuron", "ablated"),
            *_counted(self.heads, "head", "switched off"),
        ]
        if self.silence:
            names = [name if name in CUES else f"“{name}”" for name in self.silence]
            parts.append(f"the {listed(names)} {'family' if len(names) == 1 else 'families'} silenced")
        return " and ".join([*parts, *map(str, self.edits)])


def _counted(addresses: Sequence[tuple[int, int]], noun: str, done: str) -> list[str]:
    if len(addresses) == 1:
        return ["{} {}.{} {}".format(noun, *addresses[0], done)]
    return [f"{len(addresses)} {noun}s {done}"] * bool(addresses)


def _several(given: Any) -> Iterable[Any]:
    return () if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _patch(given: Sequence[Any]) -> Patch:
    match given:
        case (Integral() as layer, token, *rest) if len(rest) < 2:
            if isinstance(token, Integral) and 0 <= int(token) < len(TOKENS):  # its place in a map's row
                token = list(TOKENS)[token]
            source = read_source(rest[0]) if rest and rest[0] is not None else None
            return Patch(int(layer), read_token(str(token)), source)
    raise InputError("A patch is a layer, a named token and a source pair, as in (16, 'second-unit', ('7 km', '2 m')).")


def read_patch(text: str) -> tuple[int, str]:
    """ "16.second-unit" is the residual that enters block 16, at that named token."""
    if not (match := re.fullmatch(r"\s*L?(\d{1,4})\s*[.:/, ]\s*(\D.*)", text, re.IGNORECASE)):
        raise InputError(f"{text[:40]!r} names no patch. Write its layer and token, as in 16.second-unit.")
    return int(match[1]), read_token(match[2])


def _address(given: Address, noun: str, example: str) -> tuple[int, int]:
    if isinstance(given, str):
        if match := re.fullmatch(rf"\s*L?(\d{{1,4}})\s*[.:/,]\s*{noun[0]}?(\d{{1,7}})\s*", given, re.IGNORECASE):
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
