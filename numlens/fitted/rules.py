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

_FIRES, _FIRES_NEGATIVELY, _FALLS_SILENT = range(len(WORDINGS))
_LEAST_SUPPORT = 20  # held-out prompts on each side of a rule; with fewer, noise would pass
_CONJUNCTION_GAIN = 1.1  # a second condition must raise the correlation by this factor


@dataclass(frozen=True)
class Rule:
    text: str
    type: str
    variable: int = 0  # for arithmetic: the first operand, the second, or the result
    values: tuple[int, ...] = ()  # for arithmetic: the type's parameters


def holds(score: Any, coverage: Any) -> Any:
    """Whether a rule's score is far enough above chance. It takes two numbers, or two arrays."""
    return (score - coverage) / (1 - coverage) >= HOLDS_FROM


def top_share(values: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Where k prompts are covered, the share of a neuron's top k that are. Both arrays are (neurons, prompts)."""
    k = np.clip(covered.sum(1), 1, covered.shape[1] - 1)
    ranked = np.take_along_axis(covered, np.argsort(-values, axis=1), axis=1)
    return ranked.cumsum(1, dtype=np.int32)[np.arange(len(k)), k - 1] / k


def _correlations(sums: np.ndarray, counts: np.ndarray, n: int, usable: np.ndarray) -> np.ndarray:
    """(rules, neurons), from the sums of standardised activations inside each rule. It is 0 for an unusable rule."""
    scales = np.where(usable, 1 / np.sqrt(np.maximum(counts * (n - counts), 1)), 0)
    return sums * scales[:, None].astype(np.float32)


def _choose(
    train: np.ndarray, masks: np.ndarray, usable: np.ndarray, conjunctions: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each neuron's first condition, its second one or NO_RULE, and its correlation with the first.

    `usable` is (rules, rules): whether enough held-out prompts lie on each side of two rules' conjunction.
    """
    n, neurons = train.shape
    mean = train.mean(0)
    standardised = (train - mean) / (train.std(0) + 1e-9)
    overlaps = masks @ masks.T

    # A rule and its complement correlate equally. Prefer the side on which the neuron is further from zero.
    single = _correlations(masks @ standardised, overlaps.diagonal(), n, usable.diagonal())
    first = (np.abs(single) * np.where(single * mean > 0, 1.02, 1)).argmax(0)
    correlation = single[first, np.arange(neurons)]

    second = np.full(neurons, NO_RULE)
    if conjunctions:
        for rule in np.unique(first):
            inside = masks[rule] > 0
            followers = np.flatnonzero(first == rule)
            sums = masks[:, inside] @ standardised[np.ix_(inside, followers)]
            joint = _correlations(sums, overlaps[rule], n, usable[rule]) * np.sign(correlation[followers])
            better = joint.max(0) > _CONJUNCTION_GAIN * np.abs(correlation[followers])
            second[followers[better]] = joint.argmax(0)[better]
    return first, second, correlation


def _wordings(train: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """What each neuron does under its rule, as an index into WORDINGS. `inside` is (neurons, prompts)."""
    n = len(train)
    size = inside.sum(1)
    mean_inside = np.einsum("np,pn->n", inside, train) / np.maximum(size, 1)
    mean_outside = (train.mean(0) * n - mean_inside * size) / np.maximum(n - size, 1)
    is_quieter = np.abs(mean_inside) < np.abs(mean_outside)
    return np.select([is_quieter, mean_inside < 0], [_FALLS_SILENT, _FIRES_NEGATIVELY], _FIRES)


def fit(
    activations: np.ndarray,
    satisfied: np.ndarray,
    held_out: np.ndarray,
    *,
    conjunctions: bool = True,
    least_support: int = _LEAST_SUPPORT,
) -> Arrays:
    """Each neuron's `rules` (two indices, the second perhaps NO_RULE), `wording`, `score` and `coverage`.

    `activations` is (prompts, neurons), `satisfied` is (rules, prompts) and `held_out` is (prompts,).
    """
    train = activations[~held_out].astype(np.float32)
    test = activations[held_out].astype(np.float32)
    train_masks = satisfied[:, ~held_out].astype(np.float32)
    test_masks = satisfied[:, held_out]
    support = test_masks.astype(np.float32) @ test_masks.T.astype(np.float32)
    usable = np.minimum(support, len(test) - support) >= least_support

    first, second, correlation = _choose(train, train_masks, usable, conjunctions)
    partner = np.where(second == NO_RULE, first, second)
    covered = test_masks[first] & test_masks[partner]
    score = np.where(correlation == 0, 0, top_share(test.T * np.sign(correlation)[:, None], covered))
    coverage = np.clip(covered.sum(1), 1, len(test) - 1) / len(test)
    return {
        "rules": np.stack([first, second], 1).astype(np.int16),
        "wording": _wordings(train, train_masks[first] * train_masks[partner]).astype(np.int8),
        "score": score.astype(np.float16),
        "coverage": coverage.astype(np.float16),
    }
