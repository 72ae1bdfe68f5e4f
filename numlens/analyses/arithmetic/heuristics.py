"""The five types of heuristic, the labelling of neurons with them, and their boost of right and wrong answers.

A neuron's rule is chosen from its activations alone, on training problems, so its lens cannot earn it a label.
On held-out problems the rule is then scored twice: on activation × lens for the right token, which makes it
*direct*, and on the activation alone, which makes it *indirect*.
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
_RIGHT_FOR_EACH = 3
ACCEPTED_FROM = 0.6

_MODULI = (*range(2, 12), 13, 15)
_LEAST_SUPPORT = 5  # held-out problems; a narrow rule is hard to meet by chance
_WIDEST = 0.6  # a rule that covers more of the problems than this says too little


def fixed_rules(symbol: str) -> Iterator[Rule]:
    """Every type but multi-result. Of two rules that say the same, the plainer comes first."""
    yield Rule("the operands are equal", "equal operands")
    for variable in (RESULT, 0, 1):
        name, largest = VARIABLES[variable], LARGEST_RESULT if variable == RESULT else LARGEST_OPERAND
        for length in (2, 10, 100) if symbol == "/" else (10, 30, 50, 100):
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
    """For each neuron and sign, the 2 to 4 results on which it is strongest."""
    values, counts = np.unique(results, return_counts=True)
    common = values[counts >= 3]
    if len(common) > 4:
        order = np.argsort([activations[results == value].mean(0) for value in common], axis=0).T
        found = {tuple(sorted(common[own[:k]].tolist())) for own in (*order, *order[:, ::-1]) for k in (2, 3, 4)}
        for own in sorted(found):
            yield Rule(f"the result is {', '.join(map(str, own[:-1]))} or {own[-1]}", "multi-result", RESULT, own)


def _distinct(candidates: Sequence[Rule], variables: np.ndarray) -> tuple[list[Rule], np.ndarray]:
    """The rules that the sample can test and tell apart, with their masks."""
    found: dict[bytes, tuple[Rule, np.ndarray]] = {}
    for rule in candidates:
        mask = satisfied(rule, variables)
        if not found or _LEAST_SUPPORT <= mask.sum() <= _WIDEST * len(mask):
            found.setdefault(mask.tobytes(), (rule, mask))
    return [rule for rule, _ in found.values()], np.array([mask for _, mask in found.values()])


def label(
    symbol: str, variables: np.ndarray, activations: np.ndarray, lens: np.ndarray, held_out: np.ndarray
) -> tuple[list[Rule], Arrays]:
    """`activations` and `lens`, each neuron's logit for the right token, are (problems, neurons)."""
    order = np.random.default_rng(0).permutation(len(variables))  # so that tied activations favour no rule
    variables, activations, lens, held_out = (array[order] for array in (variables, activations, lens, held_out))
    candidates = list(fixed_rules(symbol))
    if symbol == "/":
        candidates += _multi_results(activations[~held_out], variables[~held_out, RESULT])
    known, masks = _distinct(candidates, variables)
    fitted = rules.fit(activations, masks, held_out, conjunctions=False, least_support=_LEAST_SUPPORT)
    best, chance, alone = fitted["rules"][:, 0], fitted["coverage"].astype(float), fitted["score"].astype(float)
    covered = masks[best][:, held_out]
    weighted = rules.top_share((activations * lens)[held_out].T, covered) * (covered.sum(1) >= _LEAST_SUPPORT)
    direct, indirect = ((score >= ACCEPTED_FROM) & rules.holds(score, chance) for score in (weighted, alone))
    arrays = {
        "wording": fitted["wording"],
        "score": np.where(direct, weighted, alone).astype(np.float16),
        "chance": fitted["coverage"],
        "holds": direct | indirect,
        "direct": direct,
    }
    return [known[at] for at in best], arrays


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
    if len(problems) < _LEAST_WRONG:
        return None
    groups = np.concatenate(right), np.concatenate(wrong)
    right_boost, wrong_boost, right_neurons, wrong_neurons = (
        intervals.mean(group[:, column]) for column in (0, 1) for group in groups
    )
    right_boosts, wrong_boosts = (group[:, 0].round(2).tolist() for group in groups)
    return Failures(right_boost, wrong_boost, right_neurons, wrong_neurons, right_boosts, wrong_boosts, problems)
