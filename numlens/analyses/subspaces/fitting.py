"""Train a hypothesis's subspaces, on balanced interventions.

On natural interventions DAS scores higher but learns little more than the unit's sign. Training starts on the
`Tangent` and goes on through the model. A real step is small, so the tangent's loss is subtracted on the same
interventions and added back on many: the expected gradient stays the real one, with less noise.
"""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces import das, interchanges
from numlens.analyses.subspaces.das import Tangent
from numlens.analyses.subspaces.hypotheses import TWO_CUES, Hypothesis, as_hypothesis
from numlens.analyses.subspaces.interchanges import Interventions
from numlens.analyses.subspaces.lab import GridCell, Lab, Place
from numlens.analyses.subspaces.plan import BATCH, TYPED, Plan, require_tests
from numlens.core import jobs
from numlens.core.files import Arrays
from numlens.errors import InputError
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspaces import CUE_PARTS, Subspaces, SubspacesHeader
from numlens.quantities.generate import NATURAL_RANGE
from numlens.quantities.typed import TYPED_RANGE
from numlens.task.activations import draw_pool
from numlens.task.provenance import Provenance

RATE = 4e-3
_TANGENT_BATCH, _TANGENT_STEPS, _TANGENT_RATE = 256, 400, 0.02
_DRAWN = 30_000
_COMPONENTS = 128


class Material:
    """A plan's training pairs, of one setting or several, at its place."""

    def __init__(self, lab: Lab, plan: Plan) -> None:
        self.lab, self.plan, self.place = lab, plan, Place(plan.layer, plan.token)
        self.parts = [lab.training(name, families) for name, families in plan.shares.items()]
        self.pairs = [pair for part in self.parts for pair in part.pairs]
        self.logs = np.concatenate([part.logs for part in self.parts])
        self.starts = np.cumsum([0, *(len(part.pairs) for part in self.parts)])[:-1]
        self.base_rows = np.concatenate([at + part.base_rows for at, part in zip(self.starts, self.parts, strict=True)])

    @cached_property
    def residuals(self) -> Tensor:
        return torch.cat([part.residuals(self.place) for part in self.parts])

    def tangent(self) -> Tangent:
        scores, slopes = map(torch.cat, zip(*(part.tangents(self.place) for part in self.parts), strict=True))
        return Tangent.around(self.residuals, self.base_rows, scores, slopes, self.plan.rank)

    def draw(self, hypothesis: Hypothesis) -> Interventions:
        """A base and its sources are of one setting."""
        drawn = []
        for at, part in zip(self.starts, self.parts, strict=True):
            n, sources = _DRAWN * len(part.base_rows) // len(self.base_rows), at + np.arange(len(part.pairs))
            seed = (self.plan.seed, at)
            drawn.append(
                interchanges.draw(
                    hypothesis, self.logs, at + part.base_rows, sources, n, "balanced", seed, every_third=False
                )
            )
        return Interventions.joined(drawn)


def _right(scores: Tensor, drawn: Interventions) -> Tensor:
    return scores * scores.new_tensor(2 * drawn.first_wins - 1)


class Objectives:
    """One training's losses, on the tangent and through the model. Subspaces are in the tangent's coordinates."""

    def __init__(self, material: Material, hypothesis: Hypothesis, shuffled: bool = False) -> None:
        self.material, self.plan, self.variables = material, material.plan, len(hypothesis.variables)
        if self.plan.rank > (width := material.residuals.shape[1]):
            raise InputError(f"The rank can be at most the model's width, {width:,}.")
        self.drawn, self.tangent = material.draw(hypothesis), material.tangent()
        if shuffled:
            self.drawn = self.drawn.shuffled(self.plan.seed)
        self.bases = material.lab.bases([material.pairs[row] for row in material.base_rows])

    def random_start(self) -> Tensor:
        axes = self.tangent.axes
        return random_bases(axes.shape[1], self.variables, self.plan.rank // self.variables, self.plan.seed).to(axes)

    def batch(self, step: int, size: int = BATCH) -> Interventions:
        """A real step's interventions."""
        return self._sample(size, 1, step)

    def scores(self, subspaces: Tensor, batch: Interventions) -> Tensor:
        """Through the model; positive where it takes the first quantity to be the larger."""
        material, whole = self.material, self.tangent.axes @ subspaces
        changes = [partial(interchange, whole, material.residuals[sources]) for sources in batch.sources]
        return self.bases.edited(material.place, np.searchsorted(material.base_rows, batch.bases), changes)

    def linear(self, subspaces: Tensor, step: int) -> tuple[Tensor, float]:
        return self._on_tangent(subspaces, self._sample(_TANGENT_BATCH, 0, step)), 0

    def real(self, subspaces: Tensor, step: int, size: int = BATCH) -> tuple[Tensor, float]:
        batch, many = self.batch(step, size), self._sample(8 * _TANGENT_BATCH, 2, step)
        loss, scores = das.loss_in_rows(
            self.material.lab.model,
            lambda leaf, rows: _right(self.scores(leaf, batch[rows]), batch[rows]),
            subspaces,
            len(batch),
            self.bases.reach(self.material.place, np.searchsorted(self.material.base_rows, batch.bases)),
        )
        steadier = self._on_tangent(subspaces, many) - self._on_tangent(subspaces, batch)
        return loss + steadier, (scores > 0).float().mean().item()

    def _sample(self, size: int, *stream: int) -> Interventions:
        return self.drawn[np.random.default_rng([self.plan.seed, *stream]).integers(len(self.drawn), size=size)]

    def _on_tangent(self, subspaces: Tensor, batch: Interventions) -> Tensor:
        return das.loss(_right(self.tangent.edited(subspaces, batch), batch))


def _train(objectives: Objectives, job: jobs.Job, watch: das.Watch | None) -> Arrays:
    job.progress("Solving the linear start", 0, 1)
    start = das.solve(objectives.linear, objectives.random_start(), _TANGENT_STEPS, _TANGENT_RATE)
    learned, curve = das.train(job, objectives.real, start, objectives.plan.steps, RATE, watch)
    return {"bases": (objectives.tangent.axes @ learned).cpu().numpy(), "curve": np.array(curve)}


def require_equal_shares(plan: Plan, hypothesis: Hypothesis) -> None:
    if plan.rank % (variables := len(hypothesis.variables)):
        raise InputError(
            f"“{hypothesis.name}” has {variables} variables, which cannot share a rank of {plan.rank} equally. "
            f"Choose a multiple of {variables}."
        )


def require_study(plans: Iterable[Plan], hypotheses: Iterable[Hypothesis | str], *tests: int) -> None:
    """The checks that need no model."""
    for plan, hypothesis in product(plans, hypotheses):
        require_equal_shares(plan, as_hypothesis(hypothesis, plan.setting))
    for n in tests:
        require_tests(n)


def training_cell(
    plan: Plan, hypothesis: Hypothesis, shuffled: bool = False, watch: das.Watch | None = None
) -> GridCell:
    require_equal_shares(plan, hypothesis)
    inputs = (asdict(plan), hypothesis.digest, shuffled)

    def compute(lab: Lab) -> Arrays:
        with jobs.job("training", lab.identity, lab.prompt, *inputs, progress=lab.progress, saves=True) as job:
            return _train(Objectives(Material(lab, plan), hypothesis, shuffled), job, watch)

    return ("bases", *inputs), compute


def learn(
    lab: Lab, plan: Plan, hypothesis: Hypothesis, shuffled: bool = False, watch: das.Watch | None = None
) -> Arrays:
    """`bases` (variables, width, rank), and the `curve`. With `shuffled`, the labels are permuted: a control."""
    inputs, compute = training_cell(plan, hypothesis, shuffled, watch)
    return lab.remembered(partial(compute, lab), *inputs)


def fit(lab: Lab, plan: Plan, hypothesis: Hypothesis = TWO_CUES, watch: das.Watch | None = None) -> Subspaces:
    """Trained subspaces, with all that the dials need."""
    learned, material = learn(lab, plan, hypothesis, watch=watch), Material(lab, plan)
    quantities = [quantity for pair in material.pairs for quantity in (pair.first, pair.second)]
    about = SubspacesHeader(
        Provenance(lab.model.identity, lab.prompt),
        plan.layer,
        len(material.pairs),
        plan.steps,
        plan.seed,
        units=tuple(sorted({quantity.unit for quantity in quantities})),
        spellings=tuple(sorted({quantity.text.partition(" ")[2] for quantity in quantities})),
        numerals=TYPED_RANGE if plan.setting == TYPED else NATURAL_RANGE,
        token=plan.token,
        hypothesis=hypothesis.name,
        reads=hypothesis.reads,
        setting=plan.setting,
        curve=tuple(learned["curve"].tolist()),
    )
    residuals, cues = material.residuals.cpu().numpy(), TWO_CUES.values(material.logs)
    return describe(about, learned["bases"], residuals, cues)


def trained_by(subspaces: Subspaces, plan: Plan, hypothesis: str) -> bool:
    """Whether their file says that this plan made them."""
    about = subspaces.about
    made = replace(plan, layer=about.layer, token=about.token, rank=subspaces.total_rank, steps=about.steps)
    if (made, about.seed, about.setting, about.hypothesis) != (plan, plan.seed, plan.setting, hypothesis):
        return False
    return about.pairs == sum(len(draw_pool(families, 0, (name,)).pairs) for name, families in plan.shares.items())


def describe(about: SubspacesHeader, bases: np.ndarray, residuals: np.ndarray, cues: np.ndarray) -> Subspaces:
    """Add to the bases what edits need: the mean, each cue's direction, and the covariance for controls."""
    mean = residuals.mean(0)
    centred = residuals - mean
    slopes = np.linalg.lstsq(cues - cues.mean(0), centred)[0].astype(np.float32)  # (cue, width): one decade's change
    reading = [[bool(set(parts) & set(reads)) for reads in about.reads.values()] for parts in CUE_PARTS.values()]
    dials = np.einsum("vdr,cvr,cv->cd", bases, np.einsum("cd,vdr->cvr", slopes, bases), np.array(reading))
    _, sizes, axes = torch.linalg.svd(torch.from_numpy(centred), full_matrices=False)
    spread = (sizes[:, None] * axes)[:_COMPONENTS].numpy() / np.sqrt(len(centred))
    return Subspaces(about, bases, mean, dials, spread.astype(np.float16), slopes.mean(0))
