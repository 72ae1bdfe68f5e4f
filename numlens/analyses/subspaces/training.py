"""`train_subspaces`: one DAS training, with its tests, its controls and its repair."""

from contextlib import suppress
from dataclasses import replace

from numlens.analyses.subspaces import library
from numlens.analyses.subspaces.controls import controlled
from numlens.analyses.subspaces.counterfactuals import NoCounterfactuals
from numlens.analyses.subspaces.das import Watch
from numlens.analyses.subspaces.evaluation import evaluate_in
from numlens.analyses.subspaces.findings import Use
from numlens.analyses.subspaces.fitting import fit, require_study
from numlens.analyses.subspaces.hypotheses import Hypothesis, as_hypothesis
from numlens.analyses.subspaces.interchanges import MIXES
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.plan import Plan
from numlens.analyses.subspaces.repair_fitting import with_repair
from numlens.analyses.subspaces.use import COUNTERFACTUALS, use_in
from numlens.engine.model import Model
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import Subspaces
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.task.prompts import Prompt, as_prompt

_PROBED_A_FAMILY = 10  # training pairs of the repair's probe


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
    declared = as_hypothesis(hypothesis, plan.setting)
    require_study([plan], [declared], n)
    recipe = Recipe(plan.tested_on)
    lab = Lab(model, as_prompt(prompt, model), [plan.place], progress)
    subspaces = fit(lab, plan, declared, watch)
    with lab.part("Tests and controls"):
        if controls:
            tests = controlled(lab, plan, declared, lab.held_out(recipe, "test", n), n)
        else:
            tests = [evaluate_in(lab, subspaces, declared, n, recipe, mix) for mix in MIXES]
        subspaces = with_repair(lab, subspaces, _PROBED_A_FAMILY * plan.families, {plan.tested_on: n})
    subspaces = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(tests)))
    subspace_library.keep(subspaces)
    if controls:
        with suppress(NoCounterfactuals):
            library.FINDINGS[Use].get_or_run(
                library.use_name(lab.made_for, subspaces.digest),
                None,  # any earlier measurement of these subspaces will do
                lambda _: use_in(lab, subspaces, recipe, COUNTERFACTUALS),
            )
    return subspaces
