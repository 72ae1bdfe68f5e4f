"""The five types of heuristic, the labelling of neurons with them, and their boost of right and wrong answers.

A neuron's rule is chosen from its activations alone, on training problems, so its lens cannot earn it a label.
On held-out problems the rule is then scored twice: on activation × lens for the right token, which makes it
*direct*, and on the activation alone, which makes it *indirect*.

A rule that the answer's earlier digits already decide is marked as given. It says nothing about computing the next
digit, but knock-outs include it. Wrong decisions are set beside right ones of the same digit, which are not matched on
their operands.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from numlens.analyses.neurons.findings import Failures
from numlens.analyses.neurons.operands import ANY_DIGIT, LARGEST_OPERAND, LARGEST_RESULT, RESULT, VARIABLES, satisfied
from numlens.core import intervals
from numlens.core.files import Arrays
from numlens.fitted import rules
from numlens.fitted.rules import Rule

_LEAST_WRONG = 5  # wrong decisions
_RIGHT_FOR_EACH = 3  # right decisions for each wrong one
ACCEPTED_FROM = 0.6

_MODULI = (*range(2, 12), 13, 15)
_LEAST_SUPPORT = 5  # held-out problems; a narrow rule is hard to meet by chance
_WIDEST = 0.6  # a rule that covers more of the problems than this says too little


def fixed_rules(symbol: str) -> Iterator[Rule]:
    """The rules of every type but multi-result. Of two rules that say the same, the plainer comes first."""
    range_lengths = (2, 10, 100) if symbol == "/" else (10, 30, 50, 100)
    yield Rule("the operands are equal", "equal operands")
    for variable in (RESULT, 0, 1):
        name = VARIABLES[variable]
        largest = LARGEST_RESULT if variable == RESULT else LARGEST_OPERAND
        for length in range_lengths:
            for low in range(0, largest, min(length // 2, 10)):
                high = min(low + length - 1, largest)
                yield Rule(f"{name} is from {low} to {high}", "range", variable, (low, high))
        for modulus in _MODULI:
            for rest in range(modulus):
                yield Rule(f"{name} mod {modulus} is {rest}", "modulo", variable, (modulus, rest))
        for digits in product(range(ANY_DIGIT, 10), repeat=3):
            if digits.count(ANY_DIGIT) in (1, 2):
                pattern = "".join("." if digit == ANY_DIGIT else str(digit) for digit in digits)
                yield Rule(f"{name} matches {pattern}", "digit pattern", variable, digits)


def _multi_results(activations: np.ndarray, results: np.ndarray) -> Iterator[Rule]:
    """For each neuron and sign, the rules that name the 2 to 4 results on which it is strongest."""
    values, counts = np.unique(results, return_counts=True)
    common = values[counts >= 3]
    if len(common) <= 4:
        return
    mean_activations = np.array([activations[results == value].mean(axis=0) for value in common])
    groups = set()
    for ascending in np.argsort(mean_activations, axis=0).T:  # for each neuron, the results by its activation
        for order, size in product((ascending, ascending[::-1]), (2, 3, 4)):
            groups.add(tuple(sorted(common[order[:size]].tolist())))
    for group in sorted(groups):
        all_but_last = ", ".join(map(str, group[:-1]))
        yield Rule(f"the result is {all_but_last} or {group[-1]}", "multi-result", RESULT, group)


def _distinct(candidates: Sequence[Rule], variables: np.ndarray) -> tuple[list[Rule], np.ndarray]:
    """The rules that the sample can test and tell apart, and which problems satisfy each.

    The first rule is always kept, so that there is one to choose however small the sample is.
    """
    by_mask: dict[bytes, tuple[Rule, np.ndarray]] = {}
    for rule in candidates:
        mask = satisfied(rule, variables)
        if not by_mask or _LEAST_SUPPORT <= mask.sum() <= _WIDEST * len(mask):
            by_mask.setdefault(mask.tobytes(), (rule, mask))
    return [rule for rule, _ in by_mask.values()], np.array([mask for _, mask in by_mask.values()])


def _accepted(score: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return (score >= ACCEPTED_FROM) & rules.holds(score, chance)


def label(
    symbol: str, variables: np.ndarray, activations: np.ndarray, lens: np.ndarray, held_out: np.ndarray
) -> tuple[list[Rule], Arrays]:
    """Each neuron's best rule, and how it scores on the held-out problems.

    `lens` is each neuron's logit for the right token. It and `activations` are (problems, neurons).
    """
    order = np.random.default_rng(0).permutation(len(variables))  # so that tied activations favour no rule
    variables, activations, lens, held_out = (array[order] for array in (variables, activations, lens, held_out))
    candidates = list(fixed_rules(symbol))
    if symbol == "/":
        candidates += _multi_results(activations[~held_out], variables[~held_out, RESULT])
    testable, masks = _distinct(candidates, variables)
    fitted = rules.fit(activations, masks, held_out, conjunctions=False, least_support=_LEAST_SUPPORT)
    best = fitted["rules"][:, 0]
    chance = fitted["coverage"].astype(float)
    activation_score = fitted["score"].astype(float)
    covered = masks[best][:, held_out]  # (neurons, held-out problems)
    vote_score = rules.top_share((activations * lens)[held_out].T, covered)
    vote_score = np.where(covered.sum(axis=1) >= _LEAST_SUPPORT, vote_score, 0)
    direct = _accepted(vote_score, chance)
    arrays = {
        "wording": fitted["wording"],
        "score": np.where(direct, vote_score, activation_score).astype(np.float16),
        "chance": fitted["coverage"],
        "holds": direct | _accepted(activation_score, chance),
        "direct": direct,
    }
    return [testable[index] for index in best], arrays


@dataclass(frozen=True)
class Boosts:
    """The held-out decisions of one place, such as the tens."""

    problems: list[str]
    right: np.ndarray  # whether the model chose the right token
    boosts: np.ndarray  # the summed votes for that token, of the neurons whose rule the problem satisfies
    neurons: np.ndarray  # how many such neurons there are


def compare_boosts(places: Sequence[Boosts]) -> Failures | None:
    """The boosts of right and wrong decisions, or None if too few are wrong.

    Boosts differ between places and so do error rates, so each wrong decision draws right ones of its own place.
    """
    rng = np.random.default_rng(0)
    right_rows = []
    wrong_rows = []
    problems = []
    for place in places:
        all_right = np.flatnonzero(place.right)
        wrong = rng.permutation(np.flatnonzero(~place.right))[: len(all_right) // _RIGHT_FOR_EACH]
        matched = rng.permutation(all_right)[: len(wrong) * _RIGHT_FOR_EACH]
        rows = np.column_stack([place.boosts, place.neurons])
        right_rows.append(rows[matched])
        wrong_rows.append(rows[wrong])
        problems += [place.problems[index] for index in wrong]
    if len(problems) < _LEAST_WRONG:
        return None
    right_boosts, right_neurons = np.concatenate(right_rows).T
    wrong_boosts, wrong_neurons = np.concatenate(wrong_rows).T
    return Failures(
        intervals.mean(right_boosts),
        intervals.mean(wrong_boosts),
        intervals.mean(right_neurons),
        intervals.mean(wrong_neurons),
        right_boosts.round(2).tolist(),
        wrong_boosts.round(2).tolist(),
        problems,
    )
