"""What the file of each kind of edit is given. Such a file has two functions.

`check(model, edits)` refuses a place that the model does not have, before any pair is run.
`engine_edits(asked, edits, fitted, draw)` gives the engine's edits of one order of a pair. Given a `Draw`, it gives
their control instead: a random edit of the same size, at the same place.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from numlens.engine.traces import NodeEdit
from numlens.fitted.atlas import Atlas, find_atlas
from numlens.fitted.families import Families, require_families
from numlens.fitted.subspace_library import require_subspaces
from numlens.fitted.subspaces import Subspaces
from numlens.interventions.edits import Edits
from numlens.task.activations import sampled_means
from numlens.task.positions import PairRun
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance


@dataclass(frozen=True)
class Fitted:
    """The fitted files that some edits of one model need."""

    subspaces: Subspaces | None = None
    atlas: Atlas | None = None
    families: Families | None = None
    repairing: bool = False
    ablating: bool = False
    #: So that a sweep samples them once, also where nothing is cached.
    _sampled_means: dict[Prompt, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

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
            bool(edits.ablate),
        )

    @property
    def digests(self) -> list[str | None]:
        digests = [file.digest if file else None for file in (self.subspaces, self.atlas, self.families)]
        if self.subspaces and self.repairing:
            digests.append(self.subspaces.repair_digest)
        if self.ablating and not self.atlas:
            digests.append("sampled means")  # released work without this mark held its neurons at zero
        return digests

    def means(self, asked: PairRun) -> np.ndarray:
        """(layers, neurons), at the site: the atlas's or, without one, those of a few generated pairs."""
        if self.atlas:
            return self.atlas.means
        if asked.prompt not in self._sampled_means:
            self._sampled_means[asked.prompt] = sampled_means(asked.model, asked.prompt)
        return self._sampled_means[asked.prompt]


@dataclass(frozen=True)
class Draw:
    """One of the random controls."""

    number: int
    rng: np.random.Generator


def distance_moved(asked: PairRun, edit: NodeEdit) -> float:
    """How far an edit moves the unedited residual."""
    residual = asked.placed.trace.residuals[edit.layer][edit.node].float()
    return float((edit.change(residual) - residual).norm())
