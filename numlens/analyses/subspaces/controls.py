"""Everything that could give a training a high IIA for a wrong reason. All is judged at the decision token.

What a high score of each control means:

- No edit, random subspaces or one cue's sign: the test gives the answer away.
- Probe directions, and their principal components: variables are used where they are easiest to read.
- DAS on shuffled labels: labels leak. By true labels it can exceed 0.5, since its loss favours a partial swap.
- DAS on whether a leading digit is odd: DAS can wire anything readable to the answer.
- Sign-inverted edits: the direction does not matter.
- One variable swapped alone: that subspace works by itself, as it should.
- Each variable's R² from each subspace: a subspace holds other variables too.
"""

from dataclasses import replace

import numpy as np

from numlens.analyses.subspaces.evaluation import draw_among, hits, judged, summary
from numlens.analyses.subspaces.fitting import TrainingSet, learn
from numlens.analyses.subspaces.hypotheses import UNRELATED, Hypothesis
from numlens.analyses.subspaces.interchanges import MIXES, Mix, NoInterventions
from numlens.analyses.subspaces.lab import Bases, Lab
from numlens.analyses.subspaces.plan import Place, Plan
from numlens.analyses.subspaces.probes import fit_probe, r_squared
from numlens.core.files import Arrays
from numlens.core.intervals import Estimate, proportion
from numlens.fitted.subspaces import Evaluation
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in


def _split_like(columns: np.ndarray, blocks: list[np.ndarray]) -> list[np.ndarray]:
    """Cut a matrix into parts that are as wide as these blocks."""
    return np.split(columns, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)


def _orthogonal(blocks: list[np.ndarray]) -> np.ndarray:
    """(variables, width, rank), from each variable's own columns. Columns of zeros, which edit nothing, fill it up."""
    parts = _split_like(np.linalg.qr(np.hstack(blocks)).Q, blocks)
    rank = max(block.shape[1] for block in blocks)
    return np.stack([np.pad(part, ((0, 0), (0, rank - part.shape[1]))) for part in parts]).astype(np.float32)


def _probe_targets(variable: np.ndarray, rank: int) -> np.ndarray:
    """A variable's values, and whether they lie above each of many thresholds."""
    thresholds = np.unique(np.quantile(variable, np.linspace(0.05, 0.95, 2 * rank), method="lower"))
    return np.column_stack([variable, variable[:, None] > thresholds[thresholds < variable.max()]])


def probe_subspaces(residuals: np.ndarray, values: np.ndarray, rank: int) -> Arrays:
    """Each variable's probe direction, and the principal components of its probes for many thresholds."""
    targets = [_probe_targets(variable, rank) for variable in values.T]
    weights = fit_probe(residuals, np.hstack(targets)).weights
    weights = weights / np.maximum(np.linalg.norm(weights, axis=0), 1e-30)
    by_variable = _split_like(weights, targets)
    components = [np.linalg.svd(probes, full_matrices=False).U[:, :rank] for probes in by_variable]
    return {
        "probe directions": _orthogonal([probes[:, :1] for probes in by_variable]),
        "probes' principal components": _orthogonal(components),
    }


def _decoding(
    training_set: TrainingSet, held: Bases, hypothesis: Hypothesis, bases: np.ndarray
) -> dict[str, dict[str, Estimate | None]]:
    """For each subspace, how well a probe on its coordinates reads each variable, and each of the setting's cues."""
    place = training_set.place
    cues = variables_in(training_set.plan.setting).named
    others = {name: cue for name, cue in cues.items() if name not in hypothesis.variables}
    names = [*hypothesis.variables, *others]

    def targets(logs: np.ndarray) -> np.ndarray:
        return np.column_stack([hypothesis.values(logs), *(cue.of(logs.T) for cue in others.values())])

    def read_held_out() -> Arrays:
        return {"rows": held.residuals(place).cpu().numpy()}

    train_residuals = training_set.residuals.cpu().numpy()
    test_residuals = held.lab.remembered(read_held_out, "residuals", held.key, place)["rows"]
    train_targets = targets(training_set.logs)
    test_targets = targets(held.logs)
    decoding = {}
    for variable, basis in zip(hypothesis.variables, bases, strict=True):
        readings = fit_probe(train_residuals @ basis, train_targets).read(test_residuals @ basis)
        decoding[variable] = {name: r_squared(test_targets[:, i], readings[:, i]) for i, name in enumerate(names)}
    return decoding


def _swapped_alone(held: Bases, place: Place, hypothesis: Hypothesis, bases: np.ndarray, n: int, mix: Mix) -> Arrays:
    by_name = {}
    for i, name in enumerate(hypothesis.variables):
        try:
            drawn = draw_among(held, hypothesis, n, mix, only=i)
        except NoInterventions:  # this variable never flips an answer by itself
            continue
        by_name[f"{name} swapped alone"] = hits(held, place, bases, drawn)
    return by_name


def controlled(lab: Lab, plan: Plan, hypothesis: Hypothesis, held: Bases, n: int) -> list[Evaluation]:
    """A training beside its controls, on `n` balanced and then `n` natural interventions among the `held` pairs."""
    place = plan.place
    training_set = TrainingSet(lab, plan)
    bases = learn(lab, plan, hypothesis)["bases"]
    residuals = training_set.residuals.cpu().numpy()
    from_probes = probe_subspaces(residuals, hypothesis.values(training_set.logs), rank=bases.shape[2])
    shuffled = learn(lab, plan, hypothesis, shuffled=True)["bases"]
    unrelated = learn(lab, plan, UNRELATED)["bases"]
    decoding = _decoding(training_set, held, hypothesis, bases)

    evaluations = []
    for mix in MIXES:
        drawn = draw_among(held, hypothesis, n, mix)
        control_hits = {
            **{name: hits(held, place, probe_bases, drawn) for name, probe_bases in from_probes.items()},
            "DAS on shuffled labels": hits(held, place, shuffled, drawn.shuffled(plan.seed)),
            "the same, judged by true labels": hits(held, place, shuffled, drawn),
            "DAS on an unrelated variable": hits(held, place, unrelated, draw_among(held, UNRELATED, n, mix)),
            "sign-inverted edits": hits(held, place, bases, drawn, inverted=True),
            **_swapped_alone(held, place, hypothesis, bases, n, mix),
        }
        controls = {name: proportion(right) for name, right in control_hits.items()}
        evaluation = summary(Recipe(plan.tested_on), mix, drawn, judged(held, place, bases, drawn))
        evaluations.append(replace(evaluation, controls=controls, decoding=decoding))
    return evaluations
