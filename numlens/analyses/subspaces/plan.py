"""Everything that fixes a DAS training."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from numlens.errors import InputError
from numlens.prose import counted
from numlens.quantities.settings import ROTATION, setting
from numlens.quantities.typed import TYPED_POOLS
from numlens.task.named_tokens import SITE, read_token

if TYPE_CHECKING:
    from numlens.engine.model import Model

ALL = "all"
TYPED = "typed"
_ROTATIONS = {ALL: ROTATION, TYPED: (*TYPED_POOLS, "typed length", "typed mass")}
BATCH = 16
_LIMITS = {"layer": (1, 1000), "rank": (1, 4096), "families": (20, 20_000), "steps": (0, 100_000), "seed": (0, 10**9)}


@dataclass(frozen=True)
class Plan:
    layer: int  # the residual entering this block
    token: str = SITE
    rank: int = 24  # of all the variables together, so that rivals get the same
    #: A name, a list of units, "all" for the five published ones, or "typed" for lengths, masses and times as typed.
    setting: str = "metric-length"
    families: int = 200  # of training pairs: each has a base and about seven sources
    steps: int = 20  # through the model, of BATCH interventions each
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "token", read_token(self.token))
        several = self.setting.strip().lower()
        object.__setattr__(self, "setting", several if several in _ROTATIONS else setting(self.setting).name)
        for name, (low, high) in _LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"The {name} must be from {low} to {high:,}, not {getattr(self, name)}.")
        if self.setting in _ROTATIONS and self.families < 60:
            raise InputError("Training on several settings needs at least 60 families.")

    def __str__(self) -> str:
        return (
            f"layer {self.layer}, {self.token}, total rank {self.rank}, {self.setting}, {counted(self.steps, 'step')}"
        )

    @property
    def shares(self) -> dict[str, int]:
        """Families by setting."""
        rotation = _ROTATIONS.get(self.setting, (self.setting,))
        return {name: self.families * turns // len(rotation) for name, turns in Counter(rotation).items()}

    @property
    def tested_on(self) -> str:
        return "metric-length" if self.setting in _ROTATIONS else self.setting

    def seconds(self, model: "Model", trainings: int, n: int, tests: int) -> float:
        """Roughly how long so many trainings take, with so many `tests` of `n` interventions and nothing cached."""
        above = 1 - self.layer / model.layers
        material = self.families * (25 * (1 - above) + 14 + 13 * above) + 20 * n
        reruns = 7 * above * (2 * BATCH * self.steps * trainings + n * tests)
        return model.seconds_for(material + reruns) + 3 * trainings


def require_tests(n: int) -> int:
    """A study keeps the passes of as many held-out pairs in memory."""
    if not 30 <= n <= 1200:
        raise InputError(f"A study tests on 30 to 1,200 interventions, not {n:,}.")
    return n
