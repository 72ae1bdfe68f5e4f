"""Why answers go wrong: the correct token's summed boost, on right and on wrong decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from numlens import intervals
from numlens.neurons.findings import Failures

_LEAST = 5  # wrong decisions
_RIGHT_FOR_EACH = 3


@dataclass(frozen=True)
class Boosts:
    """One place's held-out decisions."""

    problems: list[str]
    right: np.ndarray
    boosts: np.ndarray
    neurons: np.ndarray


def compare_boosts(places: Sequence[Boosts]) -> Failures | None:
    """Boosts differ between places and so do error rates, so each wrong decision draws right ones of its place."""
    rng = np.random.default_rng(0)
    right, wrong, problems = [], [], []
    for place in places:
        rows, good = np.column_stack([place.boosts, place.neurons]), np.flatnonzero(place.right)
        bad = rng.permutation(np.flatnonzero(~place.right))[: len(good) // _RIGHT_FOR_EACH]
        right.append(rows[rng.permutation(good)[: len(bad) * _RIGHT_FOR_EACH]])
        wrong.append(rows[bad])
        problems += [place.problems[at] for at in bad]
    if len(problems) < _LEAST:
        return None
    groups = np.concatenate(right), np.concatenate(wrong)
    right_boost, wrong_boost, right_neurons, wrong_neurons = (
        intervals.mean(group[:, column]) for column in (0, 1) for group in groups
    )
    right_boosts, wrong_boosts = (group[:, 0].round(2).tolist() for group in groups)
    return Failures(right_boost, wrong_boost, right_neurons, wrong_neurons, right_boosts, wrong_boosts, problems)
