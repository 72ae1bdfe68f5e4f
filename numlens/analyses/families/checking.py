"""Check a pair's account and its map of patches against real edits, on typed pairs that no fit has seen."""

from dataclasses import dataclass

import numpy as np

from numlens.analyses.families.dissociation import AccountCheck, MapCheck, SignCheck
from numlens.analyses.families.pulls import account
from numlens.core.intervals import Estimate, bootstrapped, median, proportion, resamples
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted.families import Families
from numlens.interventions.families import silenced
from numlens.quantities import Pair
from numlens.quantities.typed import TYPED_POOLS, typed_pairs
from numlens.task import routes
from numlens.task.explanations import FAMILIES
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import PairRun
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins, score_unedited
from numlens.task.sources import default_source

GOOD_CORRELATION = 0.8
_BANDS = 3  # of depth; a pair is patched at every named token of one random layer in each


@dataclass(frozen=True)
class _CheckedPair:
    margin: float
    leftover: float
    strongest_heads: float
    other_heads: float
    pulls: list[float]  # by family
    silencing: list[float]  # by family, what the margin of both orders really loses
    patches: list[float]  # some cells' real changes of margin
    maps: dict[int, list[float]]  # those cells in each map, by its steps


def _patches(asked: PairRun, seed: int) -> tuple[list[float], dict[int, list[float]]]:
    """Where it can, this takes layers that the map did not patch itself."""
    model = asked.model
    source = default_source(asked.pair)
    maps = [routes.patched_flow(asked, source), routes.estimated_flow(asked, source)]
    between = np.setdiff1d(range(model.layers), maps[0].patched).tolist() or list(range(model.layers))
    rng = np.random.default_rng(seed)
    layers = [int(rng.choice(band)) for band in np.array_split(between, min(_BANDS, len(between)))]
    real = routes.patch_effects(asked, source, layers, TOKENS).ravel().tolist()
    return real, {flow.steps: np.array(flow.effects)[layers].ravel().tolist() for flow in maps}


def _check(model: Model, families: Families, pair: Pair, seed: int) -> list[_CheckedPair]:
    """Nothing for a pair that this model's tokens cannot ask."""
    prompt = families.about.made_for.prompt
    try:
        placed = run(model, [ask(model, prompt, pair, swapped) for swapped in (False, True)])
        orders = [PairRun(model, pair, placed[swapped], swapped) for swapped in (False, True)]
        patches, maps = _patches(orders[0], seed)
    except InputError:
        return []
    margins = score_unedited(model, placed).margins
    parts = account(orders, margins.tolist(), families)
    cases = [
        (order.placed, silenced(model, families, [name], order.placed, pair, order.swapped))
        for name in FAMILIES
        for order in orders
    ]
    silencing = (margins - edited_margins(model, cases).view(len(FAMILIES), 2)).mean(1).tolist()
    strongest_heads = sum(head.effect for head in parts.heads)
    pulls = [family.effect for family in parts]
    return [
        _CheckedPair(parts.margin, parts.leftover, strongest_heads, parts.other_heads, pulls, silencing, patches, maps)
    ]


def _correlation(real: np.ndarray, mapped: np.ndarray, weights: np.ndarray | None = None) -> float:
    covariances = np.cov(real.ravel(), mapped.ravel(), aweights=weights)
    with np.errstate(invalid="ignore"):  # where no patch does anything, there is no correlation
        return float(covariances[0, 1] / np.sqrt(covariances[0, 0] * covariances[1, 1]))


def _map_checks(checked: list[_CheckedPair]) -> list[MapCheck]:
    real = np.array([pair.patches for pair in checked])
    resampled = np.repeat(resamples(len(real)), real.shape[1], axis=1)  # whole pairs are resampled
    checks = []
    for steps in checked[0].maps:
        mapped = np.array([pair.maps[steps] for pair in checked])
        pooled = bootstrapped(np.array([_correlation(real, mapped, weights) for weights in resampled]), len(real))
        good = [_correlation(*cells) >= GOOD_CORRELATION for cells in zip(real, mapped, strict=True)]
        if pooled:
            checks.append(MapCheck(steps, pooled, real.size, good=proportion(good)))
    return checks


def _account_check(checked: list[_CheckedPair], families: Families) -> AccountCheck:
    sizes = np.maximum(np.abs([pair.margin for pair in checked]), families.about.made_for.model.noise)

    def share(leftovers: list[float]) -> Estimate:
        return median(np.abs(leftovers) / sizes)

    agrees = np.array([np.sign(pair.pulls) == np.sign(pair.silencing) for pair in checked])
    signs = [SignCheck(name, proportion(hits)) for name, hits in zip(FAMILIES, agrees.T, strict=True)]
    return AccountCheck(
        leftover=share([pair.leftover for pair in checked]),
        without_other_heads=share([pair.leftover + pair.other_heads for pair in checked]),
        without_heads=share([pair.leftover + pair.other_heads + pair.strongest_heads for pair in checked]),
        signs=[sign for sign in signs if families.sizes[sign.family]],
    )


def check_pairs(job: Job, model: Model, families: Families, n: int) -> tuple[list[MapCheck], AccountCheck | None]:
    """On `n` test pairs, which are lengths, masses and times in turn."""
    by_kind = [typed_pairs(units, n, "test") for units in TYPED_POOLS.values()]
    pairs = [pair for in_turn in zip(*by_kind, strict=True) for pair in in_turn]
    results = job.results(
        "Checking against real edits", n, list[_CheckedPair], lambda index: _check(model, families, pairs[index], index)
    )
    checked = [pair for result in results for pair in result]
    if not checked:
        return [], None
    return _map_checks(checked), _account_check(checked, families)
