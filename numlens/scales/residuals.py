"""A language model as an embedder: the residual stream at a sentence's last token, after each block."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from numlens.engine.tree import Tree
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.scales.embedding import Source

if TYPE_CHECKING:
    from numlens.engine.model import Model

_ROW_TOKENS = 400  # attention is quadratic in a packed row


class ResidualEmbedder:
    batch = 64

    def __init__(self, model: "Model") -> None:
        self.model, identity = model, model.identity
        self.source = Source(identity.name, identity.revision, identity.fingerprint, identity.dtype, layered=True)

    def encode(self, sentences: Sequence[str], progress: Progress = silent) -> np.ndarray:
        rows: list[tuple[Tree, list[int]]] = []
        for sentence in sentences:
            ids = self.model.tokenizer.encode(sentence)[0]
            if len(ids) > self.model.context:
                raise InputError(f"“{sentence}” has more tokens than {self.model.name} takes. Shorten its frame.")
            if not rows or len(rows[-1][0]) > _ROW_TOKENS:
                rows.append((Tree(), []))
            tree, ends = rows[-1]
            ends.append(tree.add(ids)[-1])
        return np.concatenate([self._read(tree, ends) for tree, ends in rows])

    def _read(self, tree: Tree, ends: list[int]) -> np.ndarray:
        residuals = self.model.passes.run(self.model.prefix(()), tree).residuals
        # Layer 0 is left out: before the first block, every sentence's full stop is the same vector.
        layers = range(1, self.model.layers + 1)
        return np.stack([residuals[layer][ends].float().cpu().numpy() for layer in layers], axis=1)
