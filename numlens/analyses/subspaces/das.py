"""Distributed alignment search (DAS).

One matrix is orthonormalised by QR and cut into a subspace for each variable. Each subspace of a base
activation is replaced by that of its own source, and the matrix is trained, with the model frozen, so that
the model gives the answer that the swapped-in variables imply. Training starts on the model's `Tangent`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces.interchanges import Interventions
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.engine.rows import differentiate
from numlens.fitted.bases import orthonormal

BETAS = (0.9, 0.99)

#: Steps between two writes of the matrix and its moments, and so between two chances to cancel.
_CPU_SHARD = 2
_ACCELERATOR_SHARD = 50
_GRADIENT_AXES = 64
_ACTIVATION_AXES = 192

#: Given the bases and a step, it returns the loss and the share of that step's interventions that were right.
Objective = Callable[[Tensor, int], tuple[Tensor, float]]
#: It is given the accuracy of every step so far, as training goes on.
Watch = Callable[[list[float]], None]


def loss(scores: Tensor) -> Tensor:
    """The cross-entropy of the predicted answers, from scores that are positive where the model gives them."""
    return torch.nn.functional.softplus(-scores).mean()


def loss_in_rows(
    model: Model, score: Callable[[Tensor, np.ndarray], Tensor], bases: Tensor, n: int, tokens: int
) -> tuple[Tensor, Tensor]:
    """The loss and the scores of `n` interventions that rerun so many tokens each. `score` is given their numbers.

    The loss has its gradient to `bases`, but holds on to no pass of the model.
    """
    leaf = bases.detach().requires_grad_()

    def share_of_loss(scores: Tensor) -> Tensor:
        return loss(scores) * len(scores) / n

    scores, (gradient,) = differentiate(
        model, range(n), tokens, lambda rows: score(leaf, np.array(rows)), [leaf], share_of_loss
    )
    carrier = (gradient * (bases - bases.detach())).sum()  # its value is zero, and its gradient is the loss's
    return loss(scores) + carrier, scores


class Descent:
    """Adam, at a rate that falls to zero."""

    def __init__(self, objective: Objective, start: Tensor, steps: int, rate: float) -> None:
        self.objective = objective
        self.variables = len(start)
        self.steps = steps
        self.rate = rate
        self.matrix = torch.cat(list(start), dim=1).clone().requires_grad_()
        self.optimiser = torch.optim.Adam([self.matrix], betas=BETAS)

    @property
    def bases(self) -> Tensor:
        return orthonormal(self.matrix.detach(), self.variables)

    @torch.enable_grad()
    def advance(self, span: range) -> Arrays:
        """Take these steps. Returns each one's accuracy, and all that `restore` needs."""
        accuracies = []
        for step in span:
            step_loss, accuracy = self.objective(orthonormal(self.matrix, self.variables), step)
            self.optimiser.zero_grad()
            step_loss.backward()
            self.optimiser.param_groups[0]["lr"] = self.rate * (1 - step / self.steps)
            self.optimiser.step()
            accuracies.append(accuracy)
        state = {"matrix": self.matrix, **self.optimiser.state[self.matrix]}
        arrays = {name: tensor.detach().cpu().numpy().copy() for name, tensor in state.items()}
        return {"accuracy": np.array(accuracies), **arrays}

    def restore(self, shard: Arrays) -> None:
        device = self.matrix.device
        self.matrix.data = torch.tensor(shard["matrix"], device=device)
        self.optimiser.state[self.matrix] = {
            "exp_avg": torch.tensor(shard["exp_avg"], device=device),
            "exp_avg_sq": torch.tensor(shard["exp_avg_sq"], device=device),
            "step": torch.tensor(shard["step"].item()),
        }


def solve(objective: Objective, start: Tensor, steps: int, rate: float) -> Tensor:
    """The trained bases, for an objective so cheap that nothing needs keeping on the way."""
    descent = Descent(objective, start, steps, rate)
    descent.advance(range(steps))
    return descent.bases


def train(
    job: Job, objective: Objective, start: Tensor, steps: int, rate: float, watch: Watch | None = None
) -> tuple[Tensor, list[float]]:
    """The trained bases, and each step's accuracy before its update. The job resumes after its last stored step."""
    descent = Descent(objective, start, steps, rate)
    shard_steps = _CPU_SHARD if start.is_cpu else _ACCELERATOR_SHARD
    curve: list[float] = []
    for shard in job.shards("Training subspaces", steps, shard_steps, descent.advance):
        descent.restore(shard)
        curve += shard["accuracy"].tolist()
        if watch:
            watch(list(curve))
    return descent.bases, curve


def principal_axes(rows: Tensor, count: int) -> Tensor:
    """(width, at most `count`). The rows are not centred here."""
    return torch.linalg.svd(rows, full_matrices=False).Vh[:count].T


def _search_axes(centred: Tensor, gradients: Tensor, rank: int) -> Tensor:
    """Orthonormal axes for `Tangent`. Where the data give fewer than `rank`, random ones fill them up."""
    times = math.ceil(2 * rank / (_GRADIENT_AXES + _ACTIVATION_AXES))  # a search needs more room than its rank
    written_along = principal_axes(gradients, times * _GRADIENT_AXES)
    read_along = principal_axes(centred, times * _ACTIVATION_AXES)
    leading = torch.cat([written_along, read_along], 1)
    width, count = leading.shape
    spare = torch.randn(width, max(0, rank - count), generator=torch.Generator().manual_seed(0))
    return torch.linalg.qr(torch.cat([leading, spare.to(leading)], 1)).Q


@dataclass(frozen=True)
class Tangent:
    """The linear approximation of the model above a place, around each base pair.

    An edit's score is then the base's score plus gradient × change, which costs no pass. DAS on this stand-in takes
    seconds, and starts the real steps near their end. Coordinates are those of a few axes: the leading principal
    axes of the gradients, which an edit must write along, and of the activations, which it must read.
    """

    axes: Tensor  # (width, k), orthonormal
    coordinates: Tensor  # (pairs, k)
    scores: Tensor  # (pairs,), and 0 for a pair that is no base
    gradients: Tensor  # (pairs, k), likewise

    @classmethod
    def around(
        cls, residuals: Tensor, base_rows: np.ndarray, scores: Tensor, gradients: Tensor, rank: int
    ) -> "Tangent":
        """`scores` and `gradients` belong to the `base_rows` of `residuals`."""
        centred = residuals - residuals.mean(0)
        axes = _search_axes(centred, gradients, rank)
        coordinates = centred @ axes
        all_scores = torch.zeros_like(coordinates[:, 0])
        all_scores[base_rows] = scores
        all_gradients = torch.zeros_like(coordinates)
        all_gradients[base_rows] = gradients @ axes
        return cls(axes, coordinates, all_scores, all_gradients)

    def edited(self, bases: Tensor, drawn: Interventions) -> Tensor:
        """Each intervention's score. `bases` is (variables, k, rank)."""
        change = self.coordinates[drawn.sources.T] - self.coordinates[drawn.bases]
        effects = (change @ bases) * (self.gradients[drawn.bases] @ bases)
        return self.scores[drawn.bases] + effects.sum((0, 2))
