"""Planted neurons, on samples of the size that ships."""

import numpy as np
import pytest

from numlens.analyses.arithmetic import heuristics
from numlens.analyses.arithmetic.heuristics import Boosts, compare_boosts
from numlens.analyses.arithmetic.problems import draw, split_of
from numlens.analyses.neurons import operands
from numlens.fitted.rules import Rule

PLANTED = {
    "-": {
        ("the first operand is from 150 to 199", "range"): lambda a, b, r: (a >= 150) & (a < 200),
        ("the result is from 40 to 69", "range"): lambda a, b, r: (r >= 40) & (r < 70),
        ("the second operand mod 7 is 3", "modulo"): lambda a, b, r: b % 7 == 3,
        ("the result mod 2 is 0", "modulo"): lambda a, b, r: r % 2 == 0,
        ("the result matches .5.", "digit pattern"): lambda a, b, r: r // 10 % 10 == 5,
        ("the first operand matches 2.4", "digit pattern"): lambda a, b, r: (a // 100 == 2) & (a % 10 == 4),
        ("the operands are equal", "equal operands"): lambda a, b, r: a == b,
    },
    "/": {
        ("the result is 2, 5 or 9", "multi-result"): lambda a, b, r: np.isin(r, (2, 5, 9)),
        ("the result is from 3 to 4", "range"): lambda a, b, r: np.isin(r, (3, 4)),
    },
}


def sample(symbol):
    drawn = draw(symbol, 720, 0, ("train", "validation"))
    return np.array([p.variables for p in drawn]), np.array([split_of(p) == "validation" for p in drawn])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("symbol", PLANTED)
@pytest.mark.parametrize("sign", [1, -1])
def test_planted_neurons_of_each_type_are_recovered(symbol, sign):
    variables, held_out = sample(symbol)
    signals = np.column_stack([fires(*variables.T) for fires in PLANTED[symbol].values()])
    activations = sign * signals + 0.1 * noise(*signals.shape)
    rules, found = heuristics.label(symbol, variables, activations, noise(*signals.shape, seed=1), held_out)
    assert [(rule.text, rule.type) for rule in rules] == list(PLANTED[symbol])
    assert found["holds"].all()
    assert (found["wording"] == (sign < 0)).all()


def test_a_neuron_is_direct_only_if_it_raises_the_right_token():
    variables, held_out = sample("+")
    eights = variables[:, 2] % 10 == 8
    activations = np.column_stack([eights, eights, -1.0 * eights]) + 0.1 * noise(720, 3)
    lens = np.outer(eights - 0.1, [1, -1, -1])
    rules, found = heuristics.label("+", variables, activations, lens, held_out)
    assert {rule.text for rule in rules} == {"the result mod 10 is 8"}
    assert (found["holds"].tolist(), found["direct"].tolist()) == ([True] * 3, [True, False, True])


@pytest.mark.parametrize("symbol", ["+", "*", "/"])
def test_few_noise_neurons_get_a_label_even_with_a_sharp_lens(symbol):
    variables, held_out = sample(symbol)
    activations = noise(720, 600) + np.repeat([0, 5, 0], 200)
    activations[:, 400:] = np.maximum(activations[:, 400:] - 1.5, 0)  # mostly tied at 0, as after a ReLU
    lens = (variables[:, 2:] % 10 == np.arange(600) % 10) - 0.1
    holds = heuristics.label(symbol, variables, activations, lens, held_out)[1]["holds"]
    assert holds.reshape(3, -1).mean(1).max() <= 0.05


def test_a_rule_that_fails_on_held_out_problems_is_no_label():
    variables, held_out = sample("+")
    activations = ((variables[:, 0] % 5 == 0) & ~held_out)[:, None] + 0.1 * noise(720, 1)
    rules, found = heuristics.label("+", variables, activations, np.ones((720, 1)), held_out)
    assert (rules[0].text, found["holds"][0]) == ("the first operand mod 5 is 0", False)


def test_no_rule_holds_for_a_variable_outside_the_grid():
    variables = np.array([[-1, -1, -1], [9, 9, 9]])
    for rule in (Rule("", "modulo", 2, (10, 9)), Rule("", "equal operands"), Rule("", "digit pattern", 0, (-1, -1, 9))):
        assert operands.satisfied(rule, variables).tolist() == [False, True]


@pytest.mark.parametrize(("drop", "verdict"), [(2, "is smaller"), (0, "not clearly smaller")])
def test_failures_are_compared_within_a_place(drop, verdict):
    """The place with small boosts has most of the errors, which must not pass for a difference."""
    places = []
    for level, errors in ((10, 5), (3, 40)):
        right = np.arange(200) >= errors
        places.append(Boosts(["p"] * 200, right, level - drop * ~right + 0.1 * noise(200), np.full(200, 7)))
    found = compare_boosts(places)
    assert found.right_boost.value - found.wrong_boost.value == pytest.approx(drop, abs=0.1)
    assert verdict in found.sentence
    assert compare_boosts([Boosts(["p"] * 9, np.ones(9, dtype=bool), noise(9), noise(9))]) is None


@pytest.mark.parametrize(
    ("text", "place", "given"),
    [
        ("the result matches .5.", 0, True),
        ("the result matches .5.", 1, False),
        ("the result is from 0 to 99", 1, True),
        ("the result is from 200 to 299", 2, False),
        ("the result is from 15 to 24", 0, False),
        ("the result mod 2 is 1", 0, False),
        ("the first operand matches .5.", 0, False),
    ],
)
def test_a_rule_is_given_away_only_by_digits_before_its_own(text, place, given):
    (rule,) = [rule for rule in heuristics.fixed_rules("+") if rule.text == text]
    assert operands.given_away(rule, place, "addition") == given
