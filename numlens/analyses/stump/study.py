"""The result of a search for pairs that a model gets confidently wrong in both orders."""

from dataclasses import dataclass, replace
from pathlib import Path

from numlens.core.intervals import Estimate
from numlens.core.result import Result
from numlens.core.store import Entry, Store
from numlens.engine.identity import DEFAULT_MODEL, hub_name
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class Stumper:
    first: str
    second: str
    truth: str
    margin: float
    swapped_margin: float


@dataclass(frozen=True)
class Stumped(Result):
    shown_by = "stump.view:stump_view"
    made_for: Provenance
    setting: str
    found: list[Stumper]  # the most wrong first
    rate: Estimate  # of the pairs tried, the share confidently wrong in both orders
    random_rate: Estimate  # the same for random pairs, matched on |Quantity Margin|
    recorded: bool = False
    seed: int = 0

    @property
    def sentence(self) -> str:
        random_stumpers = round(self.random_rate.value * self.random_rate.n)
        return (
            f"{len(self.found)} of {self.rate.n} chosen pairs are confidently wrong in both orders, against "
            f"{random_stumpers} of {self.random_rate.n} random pairs that are as close."
        )

    @classmethod
    def load(cls, where: str | Path) -> "Stumped":
        """By the name or title of a saved or recorded search, or from its file."""
        return STUMPS.load(where)


def _entry(result: Stumped) -> Entry:
    size = f"{len(result.found)} of {result.rate.n} tries, seed {result.seed}"
    return result.made_for.entry(f"stumpers of {result.setting}", size).opened_on("Behaviour", "stump", view="stump")


STUMPS = replace(Store.of(Stumped, "search for stumpers", "stump", _entry), prefix="stump")


def recorded_stump(model: str = DEFAULT_MODEL) -> Stumped:
    """The search that ships for the model of this name, or else for another."""
    recorded = [saved for saved in STUMPS.list() if saved.recorded]
    return max(recorded, key=lambda saved: saved.entry.model == hub_name(model)).load()
