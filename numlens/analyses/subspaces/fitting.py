"""Train a hypothesis's subspaces, on balanced interventions.

On natural interventions DAS scores higher but learns little more than the unit's sign. Training starts on the
`Tangent` and goes on through the model. A real step is small, so the tangent's loss is subtracted on the same
interventions and added back on many: the expected gradient stays the real one, with less noise.
"""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property, partial
from itertools import product

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces import das, interchanges
from numlens.analyses.subspaces.das import Tangent
from numlens.analyses.subspaces.hypotheses import TWO_CUES, Hypothesis, as_hypothesis
from numlens.analyses.subspaces.interchanges import Interventions
from numlens.analyses.subspaces.lab import GridCell, Lab
from numlens.analyses.subspaces.limits import StudyTests
from numlens.analyses.subspaces.plan import BATCH, Plan
from numlens.core import jobs
from numlens.core.files import Arrays
from numlens.core.limits import within
from numlens.errors import InputError
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspaces import CUE_PARTS, Subspaces, SubspacesHeader
from numlens.fitted.training_pairs import TYPED
from numlens.quantities.generate import NATURAL_RANGE
from numlens.quantities.typed import TYPED_RANGE
from numlens.task.activations import draw_pool

RATE = 4e-3

_TANGENT_BATCH = 256
_TANGENT_STEPS = 400
_TANGENT_RATE = 0.02
_DRAWN = 30_000  # interventions, from which every batch is sampled
_COMPONENTS = 128  # of the activations' covariance, which random controls are drawn from
#: The three streams of batches that one seed gives.
_LINEAR, _REAL, _CONTROL_VARIATE = range(3)


class TrainingSet:
    """A plan's training pairs at its place: those of one pool, or of several one after another."""

    def __init__(self, lab: Lab, plan: Plan) -> None:
        self.lab = lab
        self.plan = plan
        self.place = plan.place
        self.pools = [lab.training(name, families) for name, families in plan.shares.items()]
        self.pairs = [pair for pool in self.pools for pair in pool.pairs]
        self.logs = np.concatenate([pool.logs for pool in self.pools])
        self.starts = np.cumsum([0, *(len(pool.pairs) for pool in self.pools)])[:-1]
        self.base_rows = np.concatenate(
            [start + pool.base_rows for start, pool in zip(self.starts, self.pools, strict=True)]
        )

    @cached_property
    def residuals(self) -> Tensor:
        return torch.cat([pool.residuals(self.place) for pool in self.pools])

    def tangent(self) -> Tangent:
        scores, gradients = zip(*(pool.tangents(self.place) for pool in self.pools), strict=True)
        return Tangent.around(self.residuals, self.base_rows, torch.cat(scores), torch.cat(gradients), self.plan.rank)

    def draw(self, hypothesis: Hypothesis) -> Interventions:
        """Balanced interventions, in each of which the base and its sources are of one pool."""
        drawn = []
        for start, pool in zip(self.starts, self.pools, strict=True):
            n = _DRAWN * len(pool.base_rows) // len(self.base_rows)
            bases = start + pool.base_rows
            sources = start + np.arange(len(pool.pairs))
            seed = (self.plan.seed, start)
            drawn.append(
                interchanges.draw(hypothesis, self.logs, bases, sources, n, "balanced", seed, every_third=False)
            )
        return Interventions.joined(drawn)


def _towards_prediction(scores: Tensor, drawn: Interventions) -> Tensor:
    return scores * scores.new_tensor(np.where(drawn.first_wins, 1, -1))


class Objectives:
    """One training's losses, on the tangent and through the model. Subspaces are in the tangent's coordinates."""

    def __init__(self, training_set: TrainingSet, hypothesis: Hypothesis, shuffled: bool = False) -> None:
        self.training_set = training_set
        self.plan = training_set.plan
        self.variables = len(hypothesis.variables)
        width = training_set.residuals.shape[1]
        if self.plan.rank > width:
            raise InputError(f"The rank can be at most the model's width, {width:,}.")
        self.drawn = training_set.draw(hypothesis)
        if shuffled:
            self.drawn = self.drawn.shuffled(self.plan.seed)
        self.tangent = training_set.tangent()
        self.bases = training_set.lab.bases([training_set.pairs[row] for row in training_set.base_rows])

    def random_start(self) -> Tensor:
        axes = self.tangent.axes
        return random_bases(axes.shape[1], self.variables, self.plan.rank // self.variables, self.plan.seed).to(axes)

    def batch(self, step: int, size: int = BATCH) -> Interventions:
        """The interventions of a step through the model."""
        return self._sample(size, _REAL, step)

    def scores(self, subspaces: Tensor, batch: Interventions) -> Tensor:
        """Through the model. A score is positive where it takes the first quantity to be the larger."""
        in_residual = self.tangent.axes @ subspaces
        residuals = self.training_set.residuals
        changes = [partial(interchange, in_residual, residuals[sources]) for sources in batch.sources]
        return self.bases.edited(self.plan.place, self._among_bases(batch), changes)

    def linear(self, subspaces: Tensor, step: int) -> tuple[Tensor, float]:
        """The objective on the tangent. It reports no accuracy."""
        return self._on_tangent(subspaces, self._sample(_TANGENT_BATCH, _LINEAR, step)), 0

    def real(self, subspaces: Tensor, step: int, size: int = BATCH) -> tuple[Tensor, float]:
        """The objective through the model, with the tangent as a control variate."""
        batch = self.batch(step, size)

        def score(leaf: Tensor, rows: np.ndarray) -> Tensor:
            return _towards_prediction(self.scores(leaf, batch[rows]), batch[rows])

        tokens = self.bases.reach(self.plan.place, self._among_bases(batch))
        loss, scores = das.loss_in_rows(self.training_set.lab.model, score, subspaces, len(batch), tokens)
        many = self._sample(8 * _TANGENT_BATCH, _CONTROL_VARIATE, step)
        control_variate = self._on_tangent(subspaces, many) - self._on_tangent(subspaces, batch)
        return loss + control_variate, (scores > 0).float().mean().item()

    def _among_bases(self, batch: Interventions) -> np.ndarray:
        return np.searchsorted(self.training_set.base_rows, batch.bases)

    def _sample(self, size: int, stream: int, step: int) -> Interventions:
        rng = np.random.default_rng([self.plan.seed, stream, step])
        return self.drawn[rng.integers(len(self.drawn), size=size)]

    def _on_tangent(self, subspaces: Tensor, batch: Interventions) -> Tensor:
        return das.loss(_towards_prediction(self.tangent.edited(subspaces, batch), batch))


def _train(objectives: Objectives, job: jobs.Job, watch: das.Watch | None) -> Arrays:
    job.progress("Solving the linear start", 0, 1)
    start = das.solve(objectives.linear, objectives.random_start(), _TANGENT_STEPS, _TANGENT_RATE)
    learned, curve = das.train(job, objectives.real, start, objectives.plan.steps, RATE, watch)
    return {"bases": (objectives.tangent.axes @ learned).cpu().numpy(), "curve": np.array(curve)}


def require_equal_shares(plan: Plan, hypothesis: Hypothesis) -> None:
    variables = len(hypothesis.variables)
    if plan.rank % variables:
        raise InputError(
            f"“{hypothesis.name}” has {variables} variables, which cannot share a rank of {plan.rank} equally. "
            f"Choose a multiple of {variables}."
        )


def require_study(plans: Iterable[Plan], hypotheses: Iterable[Hypothesis | str], *tests: int) -> None:
    """Make the checks that need no model. `tests` are the sizes of the study's tests."""
    for plan, hypothesis in product(plans, hypotheses):
        require_equal_shares(plan, as_hypothesis(hypothesis, plan.setting))
    for n in tests:
        within(StudyTests, n)


def training_cell(
    plan: Plan, hypothesis: Hypothesis, shuffled: bool = False, watch: das.Watch | None = None
) -> GridCell:
    require_equal_shares(plan, hypothesis)
    inputs = (asdict(plan), hypothesis.digest, shuffled)

    def compute(lab: Lab) -> Arrays:
        with jobs.job("training", lab.identity, lab.prompt, *inputs, progress=lab.progress, saves=True) as job:
            return _train(Objectives(TrainingSet(lab, plan), hypothesis, shuffled), job, watch)

    return GridCell(("bases", *inputs), compute)


def learn(
    lab: Lab, plan: Plan, hypothesis: Hypothesis, shuffled: bool = False, watch: das.Watch | None = None
) -> Arrays:
    """`bases` (variables, width, rank) and the `curve`. With `shuffled`, the labels are permuted, as a control."""
    return lab.cell(training_cell(plan, hypothesis, shuffled, watch))


def fit(lab: Lab, plan: Plan, hypothesis: Hypothesis = TWO_CUES, watch: das.Watch | None = None) -> Subspaces:
    """Trained subspaces, with all that the dials need."""
    learned = learn(lab, plan, hypothesis, watch=watch)
    training_set = TrainingSet(lab, plan)
    quantities = [quantity for pair in training_set.pairs for quantity in (pair.first, pair.second)]
    about = SubspacesHeader(
        lab.made_for,
        plan.layer,
        len(training_set.pairs),
        plan.steps,
        plan.seed,
        units=tuple(sorted({quantity.unit for quantity in quantities})),
        spellings=tuple(sorted({quantity.text.partition(" ")[2] for quantity in quantities})),
        numerals=TYPED_RANGE if plan.setting.startswith(TYPED) else NATURAL_RANGE,
        token=plan.token,
        hypothesis=hypothesis.name,
        reads=hypothesis.reads,
        setting=plan.setting,
        curve=tuple(learned["curve"].tolist()),
    )
    residuals = training_set.residuals.cpu().numpy()
    return describe(about, learned["bases"], residuals, TWO_CUES.values(training_set.logs))


def trained_by(subspaces: Subspaces, plan: Plan, hypothesis: str) -> bool:
    """Whether their file says that this plan made them."""
    about = subspaces.about
    stated = (about.hypothesis, about.layer, about.token, subspaces.total_rank, about.setting, about.steps, about.seed)
    if stated != (hypothesis, plan.layer, plan.token, plan.rank, plan.setting, plan.steps, plan.seed):
        return False
    # The file has the number of pairs, and not that of families.
    return about.pairs == sum(len(draw_pool(families, 0, (name,)).pairs) for name, families in plan.shares.items())


def describe(about: SubspacesHeader, bases: np.ndarray, residuals: np.ndarray, cues: np.ndarray) -> Subspaces:
    """Add to the bases what edits need: the mean, each cue's direction, and the covariance for controls."""
    mean = residuals.mean(0)
    centred = residuals - mean

    # A dial is the change that a decade of its cue makes, projected into the subspaces that read that cue.
    per_decade = np.linalg.lstsq(cues - cues.mean(0), centred)[0].astype(np.float32)  # (cue, width)
    reads_cue = [[bool(set(parts) & set(reads)) for reads in about.reads.values()] for parts in CUE_PARTS.values()]
    coordinates = np.einsum("cd,vdr->cvr", per_decade, bases)
    dials = np.einsum("vdr,cvr,cv->cd", bases, coordinates, np.array(reads_cue))

    _, sizes, axes = torch.linalg.svd(torch.from_numpy(centred), full_matrices=False)
    spread = (sizes[:, None] * axes)[:_COMPONENTS].numpy() / np.sqrt(len(centred))
    return Subspaces(about, bases, mean, dials, spread.astype(np.float16), per_decade.mean(0))
