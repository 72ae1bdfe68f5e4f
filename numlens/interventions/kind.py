"""What the file of each kind of edit is given. Such a file has two functions.

`check(model, edits)` refuses a place that the model does not have, before any pair is run.
`engine_edits(asked, edits, fitted, draw)` gives the engine's edits of one order of a pair. Given a `Draw`, it gives
their control instead: a random edit of the same size, at the same place.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from numlens.engine.traces import NodeEdit
from numlens.fitted.atlas import Atlas, find_atlas
from numlens.fitted.families import Families, require_families
from numlens.fitted.subspace_library import require_subspaces
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.edits import Edits
from numlens.task.positions import PairRun
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class Fitted:
    """The fitted files that some edits need."""

    subspaces: Subspaces | None = None
    atlas: Atlas | None = None
    families: Families | None = None
    repairing: bool = False

    @classmethod
    def needed(
        cls,
        edits: Edits,
        made_for: Provenance,
        subspaces: Subspaces | str | Path | None = None,
        atlas: Atlas | str | Path | None = None,
    ) -> "Fitted":
        """The given files, or else the prepared ones."""
        return cls(
            require_subspaces(made_for, subspaces) if edits.uses_subspaces or subspaces is not None else None,
            find_atlas(made_for, atlas) if edits.ablate else None,
            require_families(made_for) if edits.silence else None,
            edits.repair,
        )

    @property
    def digests(self) -> list[str | None]:
        digests = [file.digest if file else None for file in (self.subspaces, self.atlas, self.families)]
        if self.subspaces and self.repairing:
            digests.append(self.subspaces.repair_digest)
        return digests


@dataclass(frozen=True)
class Draw:
    """One of the random controls."""

    number: int
    rng: np.random.Generator


def distance_moved(asked: PairRun, edit: NodeEdit) -> float:
    """How far an edit moves the unedited residual."""
    residual = asked.placed.trace.residuals[edit.layer][edit.node].float()
    return float((edit.change(residual) - residual).norm())
