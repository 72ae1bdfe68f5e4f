"""Does the repair work? Accuracy on test pairs before and after it, beside its two controls."""

import numpy as np

from numlens.engine.model import Model
from numlens.intervals import proportion
from numlens.progress import Progress, silent
from numlens.quantities.generate import Recipe
from numlens.store.files import Arrays
from numlens.subspaces import repair
from numlens.subspaces.evaluation import blocks, lab_for
from numlens.subspaces.interventions import Mix
from numlens.subspaces.lab import Bases, Lab, Place
from numlens.subspaces.stored import RepairTest, Subspaces


def _margins(lab: Lab, subspaces: Subspaces, held: Bases) -> Arrays:
    place = Place(subspaces.about.layer, subspaces.about.token)

    def compute() -> Arrays:
        read = [repair.reading(subspaces, residual) for residual in held.residuals(place)]
        embedded = [repair.embedding_reading(lab.model, subspaces, base.placed.question) for base in held.kept]
        changes = {
            "repaired": [repair.step(subspaces, value) for value in read],
            "embeddings": [repair.step(subspaces, value) for value in embedded],
            "random": [repair.step(subspaces, value, seed) for seed, value in enumerate(read)],
        }
        lab.progress("Testing the repair", 0, 1)
        # The controls are judged at the decision token, which halves their cost.
        found = {name: held.edited(place, range(len(read)), own, name == "repaired") for name, own in changes.items()}
        return {name: values.cpu().numpy() for name, values in {**found, "unedited": held.unedited(True)}.items()}

    return lab.remembered(compute, "repair", subspaces.digest, held.key)


def repair_in(lab: Lab, subspaces: Subspaces, n: int, recipe: Recipe, keep: bool = True) -> RepairTest:
    parts, units = [], set()
    for held, size in blocks(lab, recipe, n, keep):
        truths = held.logs @ [1, -1, 1, -1] > 0
        parts.append({name: ((at > 0) == truths)[:size] for name, at in _margins(lab, subspaces, held).items()})
        units |= {quantity.unit for pair in held.pairs[:size] for quantity in (pair.first, pair.second)}
    right = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return RepairTest(
        recipe.setting,
        recipe.sampling,
        recipe.seed,
        unseen=units.isdisjoint(subspaces.about.units),
        broken=int((right["unedited"] & ~right["repaired"]).sum()),
        **{name: proportion(hits) for name, hits in right.items()},
    )


def evaluate_repair(
    model: Model,
    subspaces: Subspaces,
    n: int = 150,
    seed: int = 0,
    *,
    setting: str = "metric-length",
    mix: Mix = "natural",
    progress: Progress = silent,
) -> RepairTest:
    """Repair `n` test pairs, and count the answers that it mends and breaks."""
    return repair_in(lab_for(model, subspaces, progress), subspaces, n, Recipe(setting, seed, mix), keep=False)
