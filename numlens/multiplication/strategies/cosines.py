"""Cosines between adapters' weight updates B·A, over all layers together."""

from collections.abc import Sequence

import numpy as np

from numlens.store import turns
from numlens.store.files import Arrays


def update_cosines(adapters: Sequence[Arrays]) -> np.ndarray:
    """(adapters, adapters). No B·A is formed: ⟨B₁A₁, B₂A₂⟩ is the sum of the entries of (B₁ᵀB₂) ∘ (A₁A₂ᵀ).

    A and B alone would not do: an update is the same for BM and M⁻¹A. The adapters have one rank.
    """
    count = len(adapters)
    products = np.zeros((count, count))
    for name in (name for name in adapters[0] if ".lora_A." in name):
        turns.give_way()
        downs = np.vstack([weights[name] for weights in adapters])
        ups = np.hstack([weights[name.replace(".lora_A.", ".lora_B.")] for weights in adapters])
        blocks = ((ups.T @ ups) * (downs @ downs.T)).reshape(count, len(downs) // count, count, -1)
        products += blocks.sum((1, 3), dtype=np.float64)
    norms = np.sqrt(products.diagonal())
    return products / np.outer(norms, norms)
