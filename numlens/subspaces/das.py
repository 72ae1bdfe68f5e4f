"""Distributed alignment search (DAS).

One matrix is orthonormalised by QR and cut into a subspace for each variable. Each subspace of a base
activation is replaced by that of its own source, and the matrix is trained, with the model frozen, so that
the model gives the answer that the swapped-in variables imply.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.store.files import Arrays
from numlens.store.jobs import Job

LEARNING_RATE = 3e-3
_STEPS_A_SHARD = 10

#: Given the bases and a step, one score for each of that step's interventions: positive where it is right.
Objective = Callable[[Tensor, int], Tensor]


def orthonormal(matrix: Tensor, variables: int) -> Tensor:
    """(width, variables × rank) to (variables, width, rank)."""
    return torch.stack(torch.linalg.qr(matrix).Q.chunk(variables, dim=1))


def random_bases(width: int, variables: int, rank: int, seed: int) -> Tensor:
    return orthonormal(torch.randn(width, variables * rank, generator=torch.Generator().manual_seed(seed)), variables)


def interchange(bases: Tensor, sources: Tensor, residual: Tensor) -> Tensor:
    """Give `residual` (width,) the coordinates of `sources` (variables, width) in each one's subspace."""
    return residual + torch.einsum("vdr,vr->d", bases, torch.einsum("vd,vdr->vr", sources - residual, bases))


@torch.enable_grad()
def train(job: Job, objective: Objective, start: Tensor, steps: int) -> tuple[Tensor, np.ndarray]:
    """The trained bases, and each step's accuracy before its update. Adam, at a rate that falls to zero."""
    variables = len(start)
    matrix = torch.cat(list(start), dim=1).clone().requires_grad_()
    optimiser = torch.optim.Adam([matrix], betas=(0.9, 0.99))

    def advance(span: range) -> Arrays:
        accuracy = []
        for step in span:
            scores = objective(orthonormal(matrix, variables), step)
            optimiser.zero_grad()
            torch.nn.functional.softplus(-scores).mean().backward()
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1.0, 1.25 * (1 - step / steps))
            optimiser.step()
            accuracy.append((scores > 0).float().mean().item())
        state = {"matrix": matrix, **optimiser.state[matrix]}
        return {"accuracy": np.array(accuracy), **{name: t.detach().cpu().numpy().copy() for name, t in state.items()}}

    curve = []
    for shard in job.shards("Training subspaces", steps, _STEPS_A_SHARD, advance):
        restored = partial(torch.tensor, device=matrix.device)
        matrix.data = restored(shard["matrix"])
        optimiser.state[matrix] = {name: restored(shard[name]) for name in ("exp_avg", "exp_avg_sq")}
        optimiser.state[matrix]["step"] = torch.tensor(shard["step"].item())
        curve.append(shard["accuracy"])
    return orthonormal(matrix.detach(), variables), np.concatenate(curve)
