"""The repair: a probe reads each quantity's size from its tokens, and an edit writes the margin into the subspaces.

The probe is trained on true values. In use it sees activations, or input embeddings for the control, and nothing
that was parsed.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from numlens.fitted.bases import random_bases
from numlens.fitted.linear_probe import linear_readings
from numlens.fitted.size_probe import read_size
from numlens.fitted.subspaces import Subspaces
from numlens.quantities import Pair
from numlens.task.positions import PairRun, quantity_spans

#: The edit is decades × tanh(SHARPNESS × reading): nearly at full strength for the closest pairs that it takes.
SHARPNESS = 60.0
#: The probe reads the residual that enters this block. Later ones read no better, and cost more to train on.
PROBED_LAYER = 1


def quantity_tokens(asked: PairRun) -> list[tuple[list[int], np.ndarray]]:
    """For each quantity in the order asked: its tokens' ids, and their residuals at `PROBED_LAYER`."""
    placed = asked.placed
    path = placed.trace.tree.path(placed.site)
    skipped = len(placed.trace.prefix.ids)
    tokens = []
    for span in quantity_spans(asked.model, placed.question, asked.pair, asked.swapped):
        residuals = placed.trace.residuals[PROBED_LAYER][[path[at - skipped] for at in span]]
        tokens.append(([placed.question.prompt_ids[at] for at in span], residuals.float().cpu().numpy()))
    return tokens


def readings(subspaces: Subspaces, asked: PairRun) -> tuple[float, float]:
    """The Quantity Margin in the order asked, in decades: as the probe reads it, and as its control does."""
    if not (subspaces.reader and subspaces.embedding_reader):
        return linear_readings(subspaces, asked)
    sizes = []
    for ids, residuals in quantity_tokens(asked):
        embeddings = asked.model.embeddings(ids).cpu().numpy()
        sizes.append((read_size(subspaces.reader, residuals), read_size(subspaces.embedding_reader, embeddings)))
    (first, first_embedded), (second, second_embedded) = sizes
    return first - second, first_embedded - second_embedded


def step(subspaces: Subspaces, read: float, random_seed: int | None = None) -> Callable[[Tensor], Tensor]:
    """Write a reading into the subspaces or, given a seed, into random ones of their rank and at the same norm."""
    direction = torch.from_numpy(subspaces.dials.mean(0))
    if random_seed is not None:
        variables, width, rank = subspaces.bases.shape
        (basis,) = random_bases(width, 1, variables * rank, random_seed)
        projected = basis @ (basis.T @ torch.tensor(subspaces.slope))
        direction = projected * direction.norm() / projected.norm()
    offset = subspaces.about.repair_decades * float(np.tanh(SHARPNESS * read)) * direction
    return lambda residual: residual + offset.to(residual.device)


def change(subspaces: Subspaces, asked: PairRun) -> Callable[[Tensor], Tensor]:
    """The repair of one question. Where it declines, nothing changes. The probe reads the unedited residuals."""
    if subspaces.repair_warning(asked.pair):
        return torch.clone
    read, _ = readings(subspaces, asked)
    return step(subspaces, read)


def controls(subspaces: Subspaces, pair: Pair, read: float, embedded: float) -> list[Callable[[Tensor], Tensor]]:
    """From the two `readings`: the repair's control on embeddings, and its control in random subspaces."""
    if subspaces.repair_warning(pair):
        return [torch.clone, torch.clone]
    return [step(subspaces, embedded), step(subspaces, read, random_seed=0)]
