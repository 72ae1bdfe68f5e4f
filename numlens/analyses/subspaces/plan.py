"""Everything that fixes a DAS training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from numlens.analyses.subspaces.limits import Families, Layer, Rank, Seed, Steps
from numlens.core.limits import within
from numlens.errors import InputError
from numlens.fitted import training_pairs
from numlens.prose import counted
from numlens.task.named_tokens import SITE, read_token

if TYPE_CHECKING:
    from numlens.engine.model import Model

BATCH = 16  # interventions in each step through the model
FEWEST_MIXED_FAMILIES = 60


class Place(NamedTuple):
    """The residual that enters a block, at a named token."""

    layer: int
    token: str


@dataclass(frozen=True)
class Plan:
    layer: int  # the residual entering this block
    token: str = SITE
    rank: int = 24  # of all the variables together, so that rival hypotheses get the same
    #: A name, a list of units, "all" for the five published ones, or "typed" for lengths, masses and times as typed.
    setting: str = "metric-length"
    families: int = 200  # of training pairs: each has a base and about seven sources
    steps: int = 20  # through the model, of BATCH interventions each
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "token", read_token(self.token))
        object.__setattr__(self, "setting", training_pairs.read_name(self.setting))
        within(Layer, self.layer)
        within(Rank, self.rank)
        within(Families, self.families)
        within(Steps, self.steps)
        within(Seed, self.seed)
        if len(self.shares) > 1 and self.families < FEWEST_MIXED_FAMILIES:
            raise InputError(f"Training on several settings needs at least {FEWEST_MIXED_FAMILIES} families.")

    def __str__(self) -> str:
        return (
            f"layer {self.layer}, {self.token}, total rank {self.rank}, {self.setting}, {counted(self.steps, 'step')}"
        )

    @property
    def place(self) -> Place:
        return Place(self.layer, self.token)

    @property
    def shares(self) -> dict[str, int]:
        """How many families of pairs each pool gives."""
        return training_pairs.shares(self.setting, self.families)

    @property
    def tested_on(self) -> str:
        return training_pairs.tested_on(self.setting)

    def seconds(self, model: "Model", trainings: int, n: int, tests: int) -> float:
        """Roughly how long so many trainings take, with so many `tests` of `n` interventions and nothing cached."""
        above = 1 - self.layer / model.layers  # the share of the blocks that an edit reruns
        first_passes = self.families * (25 * (1 - above) + 14 + 13 * above) + 20 * n
        reruns = 7 * above * (2 * BATCH * self.steps * trainings + n * tests)
        return model.seconds_for(first_passes + reruns) + 3 * trainings
