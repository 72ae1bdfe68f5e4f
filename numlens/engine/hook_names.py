"""The places that the taps reach, under TransformerLens's hook names."""

import re
from dataclasses import dataclass
from typing import Literal

from numlens.errors import InputError

Where = Literal["residual", "output", "neurons", "heads"]

#: The usual name of each place in a block, then the bridge's own.
_NAMES: dict[Where, tuple[str, str]] = {
    "residual": ("hook_resid_pre", "hook_in"),
    "output": ("hook_resid_post", "hook_out"),
    "neurons": ("mlp.hook_post", "mlp.out.hook_in"),
    "heads": ("attn.hook_z", "attn.o.hook_in"),
}


@dataclass(frozen=True)
class Place:
    layer: int
    where: Where

    def __str__(self) -> str:
        return f"blocks.{self.layer}.{_NAMES[self.where][0]}"


def find_place(hook: str) -> Place | None:
    match = re.fullmatch(r"blocks\.(\d{1,4})\.(.*)", hook.strip())
    if match is None:
        return None
    layer, name = match.groups()
    for where, names in _NAMES.items():
        if name in names:
            return Place(int(layer), where)
    return None


def read_place(hook: str) -> Place:
    place = find_place(hook)
    if place is None:
        raise InputError(
            f"Unknown hook {hook[:60]!r} for an edit. Write blocks.LAYER. and then one of: "
            f"{', '.join(names[0] for names in _NAMES.values())}. For any other, hook model.bridge()."
        )
    return place
