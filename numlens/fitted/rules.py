"""Give each neuron the rule, or conjunction of two, that best says when it fires. Any task's rules will do.

A rule is chosen by correlation on the training prompts and scored on held-out ones: where k of those satisfy
it, the score is the share of the neuron's top k that do. A rule that covers half the prompts scores 0.5 by
chance, so it holds only where (score − coverage) / (1 − coverage) is at least 0.5.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from numlens.core.files import Arrays

HOLDS_FROM = 0.5
WORDINGS = ("fires", "fires negatively", "falls silent")
NO_RULE = -1

_LEAST_SUPPORT = 20  # held-out prompts on each side of a rule; with fewer, noise would pass
_CONJUNCTION_GAIN = 1.1  # a second condition must raise the correlation by this factor


@dataclass(frozen=True)
class Rule:
    text: str
    type: str
    variable: int = 0  # for arithmetic: the first operand, the second, or the result
    values: tuple[int, ...] = ()  # for arithmetic: the type's parameters


def holds(score: Any, coverage: Any) -> Any:
    """For two numbers, or two arrays."""
    return (score - coverage) / (1 - coverage) >= HOLDS_FROM


def _correlations(sums: np.ndarray, counts: np.ndarray, n: int, usable: np.ndarray) -> np.ndarray:
    """(rules, neurons), from the sums of standardised activations inside each rule."""
    return sums * (usable / np.sqrt(np.maximum(counts * (n - counts), 1)))[:, None].astype(np.float32)


def top_share(values: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Both are (neurons, prompts). Where k prompts are covered, the share of a neuron's top k that are."""
    k = np.clip(covered.sum(1), 1, covered.shape[1] - 1)
    ranked = np.take_along_axis(covered, np.argsort(-values, axis=1), axis=1)
    return ranked.cumsum(1, dtype=np.int32)[np.arange(len(k)), k - 1] / k


def fit(
    activations: np.ndarray,
    satisfied: np.ndarray,
    held_out: np.ndarray,
    *,
    conjunctions: bool = True,
    least_support: int = _LEAST_SUPPORT,
) -> Arrays:
    """`activations` is (prompts, neurons), `satisfied` (rules, prompts) and `held_out` (prompts,).

    Gives for each neuron `rules` (two indices, the second perhaps NO_RULE), `wording`, `score` and `coverage`.
    """
    train, test = activations[~held_out].astype(np.float32), activations[held_out].astype(np.float32)
    masks, test_masks = satisfied[:, ~held_out].astype(np.float32), satisfied[:, held_out]
    n, columns = len(train), np.arange(train.shape[1])
    mean, spread = train.mean(0), train.std(0) + 1e-9
    standard = (train - mean) / spread
    both = masks @ masks.T
    support = test_masks.astype(np.float32) @ test_masks.T.astype(np.float32)
    usable = np.minimum(support, len(test) - support) >= least_support

    # A rule and its complement correlate equally. Prefer the side on which the neuron is further from zero.
    single = _correlations(masks @ standard, both.diagonal(), n, usable.diagonal())
    first = (np.abs(single) * np.where(single * mean > 0, 1.02, 1)).argmax(0)
    best, second = single[first, columns], np.full(len(columns), NO_RULE)
    for rule in np.unique(first) if conjunctions else ():
        inside, neurons = masks[rule] > 0, np.flatnonzero(first == rule)
        joint = _correlations(masks[:, inside] @ standard[np.ix_(inside, neurons)], both[rule], n, usable[rule])
        joint *= np.sign(best[neurons])
        better = joint.max(0) > _CONJUNCTION_GAIN * np.abs(best[neurons])
        second[neurons[better]] = joint.argmax(0)[better]

    partner = np.where(second == NO_RULE, first, second)
    chosen = masks[first] * masks[partner]
    size = chosen.sum(1)
    mean_inside = np.einsum("np,pn->n", chosen, train) / np.maximum(size, 1)
    mean_outside = (mean * n - mean_inside * size) / np.maximum(n - size, 1)
    wording = np.where(np.abs(mean_inside) < np.abs(mean_outside), 2, mean_inside < 0)

    covered = test_masks[first] & test_masks[partner]
    k = np.clip(covered.sum(1), 1, len(test) - 1)
    score = np.where(best == 0, 0, top_share(test.T * np.sign(best)[:, None], covered))
    return {
        "rules": np.stack([first, second], 1).astype(np.int16),
        "wording": wording.astype(np.int8),
        "score": score.astype(np.float16),
        "coverage": (k / len(test)).astype(np.float16),
    }
