"""Distributed alignment search (DAS).

One matrix is orthonormalised by QR and cut into a subspace for each variable. Each subspace of a base
activation is replaced by that of its own source, and the matrix is trained, with the model frozen, so that
the model gives the answer that the swapped-in variables imply. Training starts on the model's `Tangent`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces.interchanges import Interventions
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.rows import differentiate
from numlens.fitted.bases import orthonormal

#: Steps between two writes of the matrix and its moments, and between two chances to cancel.
_CPU_SHARD, _ACCELERATOR_SHARD = 2, 50
BETAS = 0.9, 0.99
_GRADIENT_AXES, _ACTIVATION_AXES = 64, 192

#: Given the bases and a step: the loss, and the share of that step's interventions that were right.
Objective = Callable[[Tensor, int], tuple[Tensor, float]]
#: Is given the accuracy of every step so far, as training goes on.
Watch = Callable[[list[float]], None]


def loss(scores: Tensor) -> Tensor:
    """The cross-entropy of the predicted answers, from scores that are positive where the model gives them."""
    return torch.nn.functional.softplus(-scores).mean()


def loss_in_rows(
    model: Model, scores: Callable[[Tensor, np.ndarray], Tensor], bases: Tensor, n: int, tokens: int
) -> tuple[Tensor, Tensor]:
    """The loss of `n` interventions that rerun so many tokens each, and their scores, which are asked for by number.

    The loss has its gradient to `bases`, but holds on to no pass of the model.
    """
    leaf = bases.detach().requires_grad_()
    found, (slope,) = differentiate(
        model, range(n), tokens, lambda rows: scores(leaf, np.array(rows)), [leaf], lambda own: loss(own) * len(own) / n
    )
    return loss(found) + (slope * (bases - bases.detach())).sum(), found


class Descent:
    """Adam, at a rate that falls to zero."""

    def __init__(self, objective: Objective, start: Tensor, steps: int, rate: float) -> None:
        self.objective, self.variables, self.steps, self.rate = objective, len(start), steps, rate
        self.matrix = torch.cat(list(start), dim=1).clone().requires_grad_()
        self.optimiser = torch.optim.Adam([self.matrix], betas=BETAS)

    @property
    def bases(self) -> Tensor:
        return orthonormal(self.matrix.detach(), self.variables)

    @torch.enable_grad()
    def advance(self, span: range) -> Arrays:
        accuracy = []
        for step in span:
            value, share = self.objective(orthonormal(self.matrix, self.variables), step)
            self.optimiser.zero_grad()
            value.backward()
            self.optimiser.param_groups[0]["lr"] = self.rate * (1 - step / self.steps)
            self.optimiser.step()
            accuracy.append(share)
        state = {"matrix": self.matrix, **self.optimiser.state[self.matrix]}
        return {"accuracy": np.array(accuracy), **{name: t.detach().cpu().numpy().copy() for name, t in state.items()}}

    def restore(self, shard: Arrays) -> None:
        restored = partial(torch.tensor, device=self.matrix.device)
        self.matrix.data = restored(shard["matrix"])
        self.optimiser.state[self.matrix] = {name: restored(shard[name]) for name in ("exp_avg", "exp_avg_sq")}
        self.optimiser.state[self.matrix]["step"] = torch.tensor(shard["step"].item())


def solve(objective: Objective, start: Tensor, steps: int, rate: float) -> Tensor:
    """The trained bases, for an objective so cheap that nothing needs keeping on the way."""
    descent = Descent(objective, start, steps, rate)
    descent.advance(range(steps))
    return descent.bases


def train(
    job: Job, objective: Objective, start: Tensor, steps: int, rate: float, watch: Watch | None = None
) -> tuple[Tensor, list[float]]:
    """The trained bases, and each step's accuracy before its update."""
    descent, curve = Descent(objective, start, steps, rate), []
    for shard in job.shards(
        "Training subspaces", steps, _CPU_SHARD if start.is_cpu else _ACCELERATOR_SHARD, descent.advance
    ):
        descent.restore(shard)
        curve += shard["accuracy"].tolist()
        if watch:
            watch(list(curve))
    return descent.bases, curve


def principal_axes(rows: Tensor, count: int) -> Tensor:
    """(width, at most count), of rows that are not centred here."""
    return torch.linalg.svd(rows, full_matrices=False).Vh[:count].T


@dataclass(frozen=True)
class Tangent:
    """The model above a place, to first order around each base pair.

    An edit's score is then the base's score plus gradient × change, which costs no pass. DAS on this stand-in takes
    seconds, and starts the real steps near their end. Coordinates are those of a few axes: the leading principal
    axes of the gradients, which an edit must write along, and of the activations, which it must read.
    """

    axes: Tensor  # (width, k), orthonormal
    coordinates: Tensor  # (pairs, k)
    scores: Tensor  # (pairs,), and 0 for a pair that is no base
    slopes: Tensor  # (pairs, k), likewise

    @classmethod
    def around(cls, residuals: Tensor, base_rows: np.ndarray, scores: Tensor, slopes: Tensor, rank: int) -> "Tangent":
        """`scores` and `slopes` belong to the `base_rows` of `residuals`. There are at least `rank` axes."""
        centred = residuals - residuals.mean(0)
        times = math.ceil(2 * rank / (_GRADIENT_AXES + _ACTIVATION_AXES))  # a search needs more room than its rank
        leading = principal_axes(slopes, times * _GRADIENT_AXES), principal_axes(centred, times * _ACTIVATION_AXES)
        found = torch.cat(leading, 1)
        spare = torch.randn(len(found), max(0, rank - found.shape[1]), generator=torch.Generator().manual_seed(0))
        axes = torch.linalg.qr(torch.cat([found, spare.to(found)], 1)).Q
        coordinates = centred @ axes
        every_score, every_slope = torch.zeros_like(coordinates[:, 0]), torch.zeros_like(coordinates)
        every_score[base_rows], every_slope[base_rows] = scores, slopes @ axes
        return cls(axes, coordinates, every_score, every_slope)

    def edited(self, bases: Tensor, drawn: Interventions) -> Tensor:
        """Each intervention's score. `bases` is (variables, k, rank)."""
        change = self.coordinates[drawn.sources.T] - self.coordinates[drawn.bases]
        return self.scores[drawn.bases] + ((change @ bases) * (self.slopes[drawn.bases] @ bases)).sum((0, 2))
