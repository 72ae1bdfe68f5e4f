"""The double dissociation: each cue's weight in the margin on held-out pairs, with each family of neurons silenced."""

from dataclasses import dataclass
from pathlib import Path

from numlens.core import files
from numlens.core.intervals import Estimate
from numlens.core.keeping import keeping_earlier
from numlens.core.result import Result
from numlens.engine.fingerprints import is_of
from numlens.prose import counted
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance, fitted_store

NOTHING = "nothing"
CUES = ("number", "unit")


@dataclass(frozen=True)
class CueWeight:
    """One cue's weight under one silencing, in nats per standard deviation of that cue."""

    pairs: str  # which held-out set, such as "metric lengths"
    silenced: str  # NOTHING, "number", "unit", or "random, as number" and "random, as unit"
    neurons: int
    cue: str
    weight: Estimate
    change: Estimate  # from the weight with nothing silenced, on the same pairs


@dataclass(frozen=True)
class MapCheck:
    """The map of patches against real patches, on held-out pairs."""

    steps: int  # 0 for the map of real patches, whose lines between layers are checked
    correlation: Estimate  # n counts the pairs
    cells: int
    tokens: float | None = None  # in earlier files, what the map costs in the tokens of a new pair
    good: Estimate | None = None  # the share of pairs whose own correlation reaches 0.8

    def row(self) -> dict[str, object]:
        return {
            "map": f"estimated from {counted(self.steps, 'gradient')}" if self.steps else "lines between real patches",
            "correlation with real patches": str(self.correlation),
            "pairs where it reaches 0.8": str(self.good or ""),
            "pairs": self.correlation.n,
            "patches": self.cells,
        }


@dataclass(frozen=True)
class SignCheck:
    family: str
    agrees: Estimate  # the share of pairs on which its pull has the sign of really silencing it


@dataclass(frozen=True)
class AccountCheck:
    """The median share of a margin that its account leaves over, on held-out typed pairs."""

    leftover: Estimate
    without_other_heads: Estimate  # if only the strongest heads count as named
    without_heads: Estimate
    signs: list[SignCheck]

    @property
    def sentence(self) -> str:
        sentence = (
            f"On {counted(self.leftover.n, 'held-out typed pair')}, position, copying, the families and the heads "
            f"leave {self.leftover.value:.0%} of the margin over in the median. That is "
            f"{self.without_other_heads.value:.0%} without the many weak heads, and {self.without_heads.value:.0%} "
            "without any head."
        )
        if not self.signs:
            return sentence
        agreements = ", ".join(f"{sign.agrees.value:.0%} for {sign.family}" for sign in self.signs)
        return f"{sentence} A family's pull has the sign of really silencing it on {agreements}."


@dataclass(frozen=True)
class Dissociation(Result):
    shown_by = "families.dissociation_view:dissociation_view"

    made_for: Provenance
    families: str  # the digest of the families that were silenced
    weights: list[CueWeight]
    maps: list[MapCheck]
    account: AccountCheck | None = None
    typed_pairs: int = 0  # that were drawn to check the maps and the account

    @property
    def sets(self) -> list[str]:
        """The held-out sets of pairs, the main one first."""
        return list(dict.fromkeys(row.pairs for row in self.weights))

    def weight(self, cue: str, silenced: str = NOTHING, pairs: str | None = None) -> CueWeight:
        wanted = (cue, silenced, pairs or self.sets[0])
        return next(row for row in self.weights if (row.cue, row.silenced, row.pairs) == wanted)

    @property
    def sentence(self) -> str:
        def moved(cue: str, other: str) -> str:
            before = self.weight(cue)
            after = self.weight(cue, cue)
            return (
                f"{counted(after.neurons, f'{cue} neuron')} takes the {cue}'s weight from {before.weight.value:z.2f} "
                f"to {after.weight.value:z.2f} nats, and changes the {other}'s by "
                f"{self.weight(other, cue).change.value:+z.2f}"
            )

        main = [row for row in self.weights if row.pairs == self.sets[0]]
        chance = max(abs(row.change.value) for row in main if row.silenced.startswith("random"))
        return (
            f"On {main[0].weight.n:,} held-out {self.sets[0]}, silencing {moved('unit', 'number')}. Silencing "
            f"{moved('number', 'unit')}. As many random neurons change neither by more than {chance:.2f}."
        )

    def rows(self) -> list[dict[str, object]]:
        """As a table."""
        return [
            {
                "pairs": row.pairs,
                "n": row.weight.n,
                "silenced": row.silenced,
                "neurons": row.neurons,
                "cue": row.cue,
                "weight (nats)": str(row.weight),
                "change": "" if row.silenced == NOTHING else str(row.change),
            }
            for row in self.weights
        ]

    def save(self, path: str | Path) -> None:
        with keeping_earlier(path) as place:
            files.write(place, files.to_json("findings", self))

    @classmethod
    def load(cls, path: str | Path) -> "Dissociation":
        return files.load_json(Path(path), "findings", cls)


DISSOCIATIONS = fitted_store(
    "dissociation",
    "dissociation",
    "json",
    Dissociation.load,
    lambda result: result.made_for.entry("double dissociation", counted(result.weights[0].weight.n, "pair")),
    files.json_writer("findings"),
)


def find_dissociation(model: str, prompt: Prompt | None = None) -> Dissociation | None:
    """The user's own or else the recorded one, by the model's short or hub name. It needs no weights."""
    wanted = (prompt or Prompt()).settled(model)
    for saved in reversed(DISSOCIATIONS.list()):
        result = saved.load()
        if result.made_for.prompt == wanted and is_of(model, result.made_for.model):
            return result
    return None
