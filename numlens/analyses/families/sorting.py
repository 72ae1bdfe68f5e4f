"""Sort the neurons that matter into families, by what their activation follows on held-out pairs.

1. Read every neuron at five named tokens of crossed training pairs, and the margin's gradient on some of them.
2. A neuron *carries* a cue by its slope on that cue times its mean gradient, less the size of the same for the
   other cue. It *matters* by its spread times its root-mean-square gradient. The leaders on each count are candidates.
3. Predict each candidate from the numerals, from the units and from both, on blocks of pairs that were left out.
4. The number and unit families are the neurons of that kind that carry their cue most: as many as it takes for their
   silence to leave that cue no weight on validation pairs. The other two are those of their kind that matter most.

A neuron is of the number's kind if the numerals explain about 60% of what the best fit does, and of the unit's if the
units explain about 90%. It is "other" if no fit reaches an R² of 0.2. Each member also gets a rule, which is only a
rough guide, since a few hundred pairs are read. The means are those of these pairs, so on others silencing may do more
than remove a cue.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from numlens.analyses.families.crossed import BLOCK, crossed_pairs, cue_weights, read_neurons
from numlens.analyses.neurons.comparison_rules import comparison_rules
from numlens.core import jobs
from numlens.core.files import Arrays
from numlens.engine.model import Model
from numlens.errors import InputError, ModelError
from numlens.fitted import rules
from numlens.fitted.families import DRAWS, NEURON_FAMILIES, Families, FamiliesHeader, SizeTrial, by_place
from numlens.fitted.training_pairs import read_own_units
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.task.activations import cue_array
from numlens.task.explanations import FAMILIES
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance

SETTINGS = ("metric-length", "metric-mass", "time")
FOLLOWS_FROM = 0.2  # of a neuron's variance on held-out pairs

_NUMBER, _UNIT, _BOTH, _OTHER = range(len(FAMILIES))
_SHARD = len(SETTINGS) * BLOCK
_CANDIDATES = 5000
_NEGLIGIBLE = 1e-4  # of the figure of the neuron that matters most
_FOLDS = 5
_PENALTY = 5  # of the ridge fits
_DECADES = range(-1, 6)  # of a numeral, at which a neuron may step
_ABOUT = {_NUMBER: ("numeral",), _UNIT: ("unit", "measure")}  # words of the rules that a family may have


@dataclass(frozen=True)
class Sorting:
    """Counts are of blocks of four pairs."""

    training: int
    graded: int  # of the training blocks, those that also get a backward pass
    validation: int
    neurons: tuple[int, ...]  # the sizes at which the number and unit families are tried, the smallest first
    others: int = 250  # the size of the other two families


SORTINGS = {
    "quick": Sorting(24, 12, 12, (30, 200, 1500), others=200),
    "standard": Sorting(72, 24, 64, (20, 70, 250, 800, 2500)),
}


def fit_families(
    model: Model,
    *,
    prompt: Prompt | str | None = None,
    size: str | Sorting = "standard",
    units: str | Sequence[str] = "",
    progress: Progress = silent,
) -> Families:
    """Sort a model's neurons into the families number, unit, both and other, and save them. The job resumes.

    Pairs in the user's own `units`, such as "mcg, mg, g", are read in addition to the usual ones.
    """
    if isinstance(size, str) and size not in SORTINGS:
        raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(SORTINGS)}.")
    if not model.neurons:
        raise ModelError(f"{model.name} has no dense MLPs, so it has no neurons to sort.")
    plan = SORTINGS[size] if isinstance(size, str) else size
    prompt = as_prompt(prompt, model)
    made_for = Provenance(model.identity, prompt)
    own_units = read_own_units(units) if units else ""
    settings = (*SETTINGS, own_units) if own_units else SETTINGS
    pairs = crossed_pairs(settings, plan.training * len(settings) // len(SETTINGS), "train")
    with jobs.job("sorting", made_for, plan, settings, progress=progress, saves=True) as job:
        families = _sorted(job, model, made_for, plan, pairs)
        families = replace(families, about=replace(families.about, asked_units=own_units))
        with NEURON_FAMILIES.saving(made_for.name("families")) as path:
            families.save(path)
    return families


def _sorted(job: jobs.Job, model: Model, made_for: Provenance, plan: Sorting, pairs: Sequence[Pair]) -> Families:
    prompt = made_for.prompt
    cues = cue_array(pairs)

    def read(span: range) -> Arrays:
        return read_neurons(model, prompt, pairs[span.start : span.stop], span.start < plan.graded * BLOCK)

    def shards() -> Iterator[Arrays]:
        return job.shards("Reading neurons", len(pairs), _SHARD, read)

    means, merits = _merits(shards(), cues)
    candidates = np.unique([np.argsort(-merit, axis=None)[:_CANDIDATES] for merit in merits])
    places = np.column_stack(np.unravel_index(candidates, means.shape))
    activations = np.concatenate([shard["activations"][:, *places.T] for shard in shards()]).astype(np.float32)
    explained = _explained(activations, pairs)
    kinds = _kinds(explained, cues)
    ranked = [_ranked(family, kinds, merits, candidates) for family in range(len(FAMILIES))]

    def weights_without(tried: Sequence[np.ndarray]) -> np.ndarray:
        holds = [by_place(places[members], means[*places[members].T]) for members in tried]
        validation = crossed_pairs(SETTINGS[:1], plan.validation, "validation")
        return cue_weights(job, "Choosing the families' sizes", model, prompt, validation, holds)[0]

    sizes, trials = _sizes(plan, ranked, weights_without)
    members = np.concatenate([ranking[:size] for ranking, size in zip(ranked, sizes, strict=True)])
    wordings, labels = _labels(activations[:, members], kinds[members], pairs)
    arrays = {
        "family": kinds[members].astype(np.int8),
        "place": places[members].astype(np.int32),
        "mean": means[*places[members].T],
        "explained": explained[members].astype(np.float16),
    }
    symbols = tuple(sorted({quantity.unit for pair in pairs for quantity in (pair.first, pair.second)}))
    about = FamiliesHeader(made_for, wordings, len(pairs), trials, symbols)
    return Families(about, arrays | labels | _matched_controls(arrays, means))


def _ranked(family: int, kinds: np.ndarray, merits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The candidates of this kind, as places among all candidates, from the one with the most merit."""
    merit = merits[min(family, _BOTH)].ravel()[candidates]
    of_kind = np.flatnonzero((kinds == family) & (merit > _NEGLIGIBLE * merits[_BOTH].max()))
    return of_kind[np.argsort(-merit[of_kind])]


def _merits(shards: Iterator[Arrays], cues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every neuron's mean, (tokens, layers, neurons), and how it carries the number, carries the unit and matters."""
    regress = np.linalg.pinv((cues - cues.mean(0)) / cues.std(0))
    # Applied to a neuron's activations, these three rows give its slope on each cue, and its mean.
    readers = np.vstack([regress, np.full(len(cues), 1 / len(cues))]).astype(np.float32)
    fits = mean_squares = gradient_sums = gradient_squares = np.zeros(1)
    done = graded = 0
    for shard in shards:
        values = shard["activations"].astype(np.float32)
        fits = fits + np.tensordot(readers[:, done : done + len(values)], values, 1)
        mean_squares = mean_squares + np.square(values).sum(0) / len(cues)
        done += len(values)
        if "slopes" in shard:
            gradient_sums = gradient_sums + shard["slopes"]
            gradient_squares = gradient_squares + shard["squares"]
            graded = done
    number = fits[0] * gradient_sums / graded
    unit = fits[1] * gradient_sums / graded
    means = fits[2]
    matters = np.sqrt(np.maximum(mean_squares - means**2, 0) * gradient_squares / graded)
    return means.astype(np.float32), np.array([number - np.abs(unit), unit - np.abs(number), matters])


def _features(pairs: Sequence[Pair]) -> list[np.ndarray]:
    """What is known from the numerals, from the units, and from both."""
    number, unit = cue_array(pairs).T
    sides = [[pair.first for pair in pairs], [pair.second for pair in pairs]]
    logs = np.log10([[float(quantity.numeral) for quantity in side] for side in sides])
    names = np.array([[quantity.unit for quantity in side] for side in sides])
    numerals = [*logs, *(side >= step for side in logs for step in _DECADES), np.tanh(2 * number), np.abs(number)]
    units = [*(side == name for side in names for name in np.unique(names)), unit, np.sign(unit), unit == 0]
    joint = [np.tanh(number + unit), np.sign(number * unit), np.where(unit == 0, np.tanh(2 * number), 0)]
    return [np.array(columns, dtype=float).T for columns in (numerals, units, [*numerals, *units, *joint])]


def _explained(activations: np.ndarray, pairs: Sequence[Pair]) -> np.ndarray:
    """(neurons, 3): the R² of a ridge fit to each set of features, on blocks that the fit never saw."""
    folds = np.arange(len(pairs)) // BLOCK % _FOLDS
    shares = []
    for features in _features(pairs):
        features = (features - features.mean(0)) / np.maximum(features.std(0), 1e-9)
        errors = 0
        for held in folds == np.arange(_FOLDS)[:, None]:
            centre = features[~held].mean(0)
            level = activations[~held].mean(0)
            known = features[~held] - centre
            penalised = known.T @ known + _PENALTY * np.eye(len(centre))
            fit = np.linalg.solve(penalised, known.T @ (activations[~held] - level))
            errors += np.square((features[held] - centre) @ fit + level - activations[held]).sum(0)
        shares.append(1 - errors / np.maximum(activations.var(0) * len(pairs), 1e-12))
    return np.clip(shares, 0, 1).T


def _kinds(explained: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Units span more decades than numerals, so they explain most even of a neuron that converts exactly.

    A neuron follows one cue alone if that cue's share is at least halfway from its share in such a neuron to all.
    """
    best = explained.max(1)
    exact = cues.var(0) / cues.var(0).sum()
    alone = explained[:, :2] >= (1 + exact) / 2 * best[:, None]
    return np.select([best < FOLLOWS_FROM, alone[:, _UNIT], alone[:, _NUMBER]], [_OTHER, _UNIT, _NUMBER], _BOTH)


def _sizes(
    plan: Sorting, ranked: Sequence[np.ndarray], weights_without: Callable[[Sequence[np.ndarray]], np.ndarray]
) -> tuple[list[int], tuple[SizeTrial, ...]]:
    """`weights_without` gives both cues' weights with each set of candidates silenced."""
    if len(plan.neurons) == 1:
        return [plan.neurons[0]] * len(FAMILIES), ()
    tried = [(cue, ranked[cue][:most]) for cue in (_NUMBER, _UNIT) for most in plan.neurons]
    nothing = np.zeros(0, int)
    whole, *silenced = weights_without([nothing, *(members for _, members in tried)])
    trials = []
    for (cue, members), weights in zip(tried, silenced, strict=True):
        change = weights - whole
        trials.append(SizeTrial(FAMILIES[cue], len(members), float(change[cue]), float(change[1 - cue])))

    sizes = [plan.others] * len(FAMILIES)
    for cue in (_NUMBER, _UNIT):
        left = {trial.neurons: whole[cue] + trial.own for trial in trials if trial.family == FAMILIES[cue]}
        sizes[cue] = size_without_weight(left)
    return sizes, tuple(trials)


def size_without_weight(left: Mapping[int, float]) -> int:
    """Where the weight that is left first falls to zero, or else the size that comes nearest. Sizes are in order.

    A larger family would reverse the weight, since the neurons that push against the cue are still there.
    """
    for (smaller, above), (larger, below) in pairwise(left.items()):
        if above > 0 >= below:
            return round(smaller * (larger / smaller) ** (above / (above - below)))
    return min(left, key=lambda size: abs(left[size]))


def _labels(activations: np.ndarray, kinds: np.ndarray, pairs: Sequence[Pair]) -> tuple[tuple[str, ...], Arrays]:
    """The rules' wordings, and each member's best rule among those about its family's cue."""
    known = comparison_rules(pairs)
    held_out = np.arange(len(pairs)) // _SHARD % 3 == 1
    parts = []
    for family in range(len(FAMILIES)):
        allowed = [[any(word in text for word in _ABOUT.get(family, ("",)))] for text in known]
        satisfied = np.array(list(known.values())) & allowed
        parts.append(rules.fit(activations[:, kinds == family], satisfied, held_out, least_support=2 * BLOCK))
    return tuple(known), {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _matched_controls(arrays: Arrays, means: np.ndarray) -> Arrays:
    """For each member and draw, a random neuron of its token and layer, outside its family where there are enough."""
    rng = np.random.default_rng(0)
    places = arrays["place"]
    cells = np.unique(np.column_stack([arrays["family"], places[:, :2]]), axis=0, return_inverse=True)[1].ravel()
    twins = np.zeros((len(places), DRAWS), np.int32)
    for in_cell in cells == np.unique(cells)[:, None]:
        keys = rng.random((means.shape[2], DRAWS))
        keys[places[in_cell, 2]] += 1
        twins[in_cell] = keys.argsort(0)[: in_cell.sum()]
    return {"twins": twins, "twin_means": means[places[:, :1], places[:, 1:2], twins]}
