"""What a user asks to change inside the model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

from numlens.comparison.prompts import distinct_pair
from numlens.errors import InputError
from numlens.quantities import Pair
from numlens.subspaces.stored import CUES

MAX_DECADES = 20


@dataclass(frozen=True)
class Edits:
    """A cue is removed or swapped first, then dialled, then repaired. Build one with `Edits.checked`."""

    shift: dict[str, float] = field(default_factory=dict)  # decades; positive makes the first look larger
    remove: tuple[str, ...] = ()
    swap: dict[str, tuple[str, str]] = field(default_factory=dict)  # the pair that each cue is taken from
    ablate: tuple[tuple[int, int], ...] = ()  # (layer, index) of neurons
    repair: bool = False

    def __bool__(self) -> bool:
        return self.uses_subspaces or bool(self.ablate)

    @property
    def uses_subspaces(self) -> bool:
        return bool(self.shift or self.remove or self.swap or self.repair)

    @classmethod
    def checked(
        cls,
        shift: Mapping[str, float] | None = None,
        remove: str | Iterable[str] = (),
        swap: Mapping[str, Sequence[str]] | None = None,
        ablate: Iterable[Sequence[int]] = (),
        repair: bool = False,
    ) -> "Edits":
        shift, swap, remove = shift or {}, swap or {}, {remove} if isinstance(remove, str) else set(remove)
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
        sources = {cue: _source(swap[cue]) for cue in sorted(swap)}
        return cls(
            {cue: float(shift[cue]) for cue in sorted(shift)},
            tuple(sorted(remove)),
            {cue: (pair.first.text, pair.second.text) for cue, pair in sources.items()},
            tuple(sorted({(int(layer), int(index)) for layer, index in ablate})),
            bool(repair),
        )

    def __str__(self) -> str:
        parts = [
            *(f"the {cue} cue removed" for cue in self.remove),
            *(f"the {cue} cue of “{a}” against “{b}” swapped in" for cue, (a, b) in self.swap.items()),
            *(f"the {cue} cue dialled by {decades:+g} decades" for cue, decades in self.shift.items()),
            *["the repair on"] * self.repair,
        ]
        if len(self.ablate) == 1:
            parts.append("neuron {}.{} ablated".format(*self.ablate[0]))
        elif self.ablate:
            parts.append(f"{len(self.ablate)} neurons ablated")
        return " and ".join(parts)


def _source(texts: Sequence[str]) -> Pair:
    if isinstance(texts, str) or len(texts) != 2:
        raise InputError("A swap needs a source pair of two quantities, such as ('5 km', '3 mm').")
    try:
        return distinct_pair(*texts)
    except InputError as error:
        raise InputError(f"In the pair to swap from: {error}") from None


def read_neuron(text: str) -> tuple[int, int]:
    """ "14.2031" is neuron 2031 of layer 14."""
    if not (match := re.fullmatch(r"\s*L?(\d{1,4})\s*[.:/,]\s*N?(\d{1,7})\s*", text, re.IGNORECASE)):
        raise InputError(f"{text[:40]!r} names no neuron. Write its layer and index, as in 14.2031.")
    return int(match[1]), int(match[2])
