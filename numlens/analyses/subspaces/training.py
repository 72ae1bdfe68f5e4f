"""`train_subspaces`: one DAS training, beside everything that could give a high IIA for a wrong reason.

The controls are all judged at the decision token, on test pairs.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from numlens.analyses.subspaces import library
from numlens.analyses.subspaces.counterfactuals import NoTwins
from numlens.analyses.subspaces.das import Watch
from numlens.analyses.subspaces.evaluation import draw_among, evaluate_in, hits, judged, summary
from numlens.analyses.subspaces.fitting import Material, fit, learn, require_study
from numlens.analyses.subspaces.hypotheses import UNRELATED, Hypothesis, as_hypothesis
from numlens.analyses.subspaces.interchanges import MIXES
from numlens.analyses.subspaces.lab import Bases, Lab, Place
from numlens.analyses.subspaces.plan import Plan
from numlens.analyses.subspaces.probes import fit_probe, r_squared
from numlens.analyses.subspaces.repair_fitting import with_repair
from numlens.analyses.subspaces.use import TWINS, use_in
from numlens.core.intervals import Estimate, proportion
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import Evaluation, Subspaces
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import variables_in
from numlens.task.prompts import Prompt, as_prompt

_PROBED_A_FAMILY = 10  # training pairs of the repair's probe


def _orthogonal(blocks: list[np.ndarray]) -> np.ndarray:
    """(variables, width, rank), from each variable's own columns. Zero columns, which edit nothing, fill it up."""
    sizes = [block.shape[1] for block in blocks]
    parts = np.split(np.linalg.qr(np.hstack(blocks)).Q, np.cumsum(sizes)[:-1], axis=1)
    return np.stack([np.pad(part, ((0, 0), (0, max(sizes) - part.shape[1]))) for part in parts]).astype(np.float32)


def probe_subspaces(residuals: np.ndarray, values: np.ndarray, rank: int) -> dict[str, np.ndarray]:
    """Each variable's probe direction; and the principal components of its probes for many thresholds."""
    thresholds = [
        np.unique(np.quantile(column, np.linspace(0.05, 0.95, 2 * rank), method="lower")) for column in values.T
    ]
    targets = [
        np.column_stack([column, column[:, None] > at[at < column.max()]])
        for column, at in zip(values.T, thresholds, strict=True)
    ]
    weights = fit_probe(residuals, np.hstack(targets)).weights
    weights = weights / np.maximum(np.linalg.norm(weights, axis=0), 1e-30)
    probes = np.split(weights, np.cumsum([target.shape[1] for target in targets])[:-1], axis=1)
    components = [np.linalg.svd(own, full_matrices=False).U[:, :rank] for own in probes]
    return {
        "probe directions": _orthogonal([own[:, :1] for own in probes]),
        "probes' principal components": _orthogonal(components),
    }


def _decoding(
    material: Material, held: Bases, hypothesis: Hypothesis, bases: np.ndarray
) -> dict[str, dict[str, Estimate | None]]:
    others = {k: v for k, v in variables_in(material.plan.setting).named.items() if k not in hypothesis.variables}
    names = [*hypothesis.variables, *others]
    train, test = (
        np.column_stack([hypothesis.values(at), *(other.of(at.T) for other in others.values())])
        for at in (material.logs, held.logs)
    )
    seen = material.residuals.cpu().numpy()
    unseen = held.lab.remembered(
        lambda: {"rows": held.residuals(material.place).cpu().numpy()}, "residuals", held.key, material.place
    )["rows"]
    found = {}
    for variable, basis in zip(hypothesis.variables, bases, strict=True):
        read = fit_probe(seen @ basis, train).read(unseen @ basis)
        found[variable] = {name: r_squared(test[:, i], read[:, i]) for i, name in enumerate(names)}
    return found


def controlled(lab: Lab, plan: Plan, hypothesis: Hypothesis, held: Bases, n: int) -> list[Evaluation]:
    """On `n` balanced interventions among the `held` pairs, then on `n` natural ones."""
    material, bases = Material(lab, plan), learn(lab, plan, hypothesis)["bases"]
    place, found = material.place, []
    others = probe_subspaces(material.residuals.cpu().numpy(), hypothesis.values(material.logs), bases.shape[2])
    shuffled = learn(lab, plan, hypothesis, shuffled=True)["bases"]
    unrelated, decoding = learn(lab, plan, UNRELATED)["bases"], _decoding(material, held, hypothesis, bases)
    for mix in MIXES:
        drawn = draw_among(held, hypothesis, n, mix)
        controls = {name: hits(held, place, other, drawn) for name, other in others.items()}
        controls["DAS on shuffled labels"] = hits(held, place, shuffled, drawn.shuffled(plan.seed))
        controls["the same, judged by true labels"] = hits(held, place, shuffled, drawn)
        controls["DAS on an unrelated variable"] = hits(held, place, unrelated, draw_among(held, UNRELATED, n, mix))
        controls["sign-inverted edits"] = hits(held, place, bases, drawn, inverted=True)
        for i, name in enumerate(hypothesis.variables):
            try:
                alone = draw_among(held, hypothesis, n, mix, only=i)
            except InputError:  # this variable never flips an answer by itself
                continue
            controls[f"{name} swapped alone"] = hits(held, place, bases, alone)
        plain = summary(Recipe(plan.tested_on), mix, drawn, judged(held, place, bases, drawn))
        found.append(
            replace(plain, controls={name: proportion(at) for name, at in controls.items()}, decoding=decoding)
        )
    return found


def train_subspaces(
    model: Model,
    plan: Plan,
    hypothesis: Hypothesis | str = "two cues",
    *,
    n: int = 60,
    controls: bool = True,
    prompt: Prompt | str | None = None,
    watch: Watch | None = None,
    progress: Progress = silent,
) -> Subspaces:
    """Train, test on `n` balanced and `n` natural interventions, fit and test the repair, and save.

    The full `controls` take two more trainings, and measure whether the model uses the subspaces (`find_use`).
    Calling it again after an interruption resumes.
    """
    declared, recipe = as_hypothesis(hypothesis, plan.setting), Recipe(plan.tested_on)
    require_study([plan], [declared], n)
    lab = Lab(model, as_prompt(prompt, model), [Place(plan.layer, plan.token)], progress)
    subspaces = fit(lab, plan, declared, watch)
    with lab.part("Tests and controls"):
        if controls:
            tests = controlled(lab, plan, declared, lab.held_out(recipe, "test", n), n)
        else:
            tests = [evaluate_in(lab, subspaces, declared, n, recipe, mix) for mix in MIXES]
        subspaces = with_repair(lab, subspaces, _PROBED_A_FAMILY * plan.families, {plan.tested_on: n})
    subspaces = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(tests)))
    subspace_library.keep(subspaces)
    if controls and library.find_use(subspaces) is None:
        with suppress(NoTwins):
            library.keep_finding(use_in(lab, subspaces, recipe, TWINS))
    return subspaces
