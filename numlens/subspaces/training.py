"""`train_subspaces`: one DAS training, tested and saved."""

from dataclasses import replace

from numlens.comparison.prompts import Prompt, as_prompt
from numlens.engine.model import Model
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.subspaces import library
from numlens.subspaces.controls import controlled
from numlens.subspaces.das import Watch
from numlens.subspaces.evaluation import evaluate_in
from numlens.subspaces.fitting import fit, require_study
from numlens.subspaces.hypotheses import Hypothesis, as_hypothesis
from numlens.subspaces.interventions import MIXES
from numlens.subspaces.lab import Lab, Place
from numlens.subspaces.plan import Plan
from numlens.subspaces.repair_evaluation import repair_in
from numlens.subspaces.stored import Subspaces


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
    """Train, test on `n` balanced and `n` natural interventions, test the repair, and save under `library.name_of`.

    The full `controls` take two more trainings. Calling it again after an interruption resumes.
    """
    declared, recipe = as_hypothesis(hypothesis), Recipe(plan.tested_on)
    require_study([plan], [declared], n)
    lab = Lab(model, as_prompt(prompt, model), [Place(plan.layer, plan.token)], progress)
    subspaces = fit(lab, plan, declared, watch)
    with lab.part("Tests and controls"):
        if controls:
            tests = controlled(lab, plan, declared, lab.held_out(recipe, "test", n), n)
        else:
            tests = [evaluate_in(lab, subspaces, declared, n, recipe, mix) for mix in MIXES]
        repaired = repair_in(lab, subspaces, n, recipe)
    subspaces = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(tests), repairs=(repaired,)))
    library.keep(subspaces)
    return subspaces
