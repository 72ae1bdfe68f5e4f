import numpy as np
import pytest

import numlens
from numlens import Hypothesis, InputError
from numlens.analyses.subspaces import interchanges
from numlens.analyses.subspaces.counterfactuals import draw_counterfactuals
from numlens.analyses.subspaces.hypotheses import EXACT, GLOBALS, RULE_OF_THUMB, TWO_CUES, as_hypothesis, primitives
from numlens.analyses.subspaces.lab import enough
from numlens.quantities.generate import THIRDS, split_of, third
from numlens.task.activations import draw_pool

PAIRS = numlens.Recipe().pairs(300)
LOGS, EVERYONE = primitives(PAIRS), np.arange(300)


@pytest.mark.parametrize("hypothesis", EXACT, ids=lambda one: one.name)
def test_every_hypothesis_is_right_without_a_swap_and_gets_an_equally_hard_balanced_set(hypothesis):
    own = np.repeat(EVERYONE[:, None], len(hypothesis.variables), 1)
    assert list(hypothesis.predicted(LOGS, own) > 0) == [pair.truth == "first" for pair in PAIRS]
    drawn = interchanges.draw(hypothesis, LOGS, EVERYONE, EVERYONE, 600, "balanced", 0)
    assert [THIRDS[i] for i in drawn.thirds] == [third(*cues) for cues in drawn.cues]
    assert np.bincount(drawn.thirds).tolist() == [200] * 3
    assert (
        sum(wins != (PAIRS[i].truth == "first") for i, wins in zip(drawn.bases, drawn.first_wins, strict=True)) == 300
    )
    assert ((drawn.cues > 0) == drawn.first_wins[:, None]).sum(0).tolist() == [400, 400]


def test_the_rule_of_thumb_goes_in_a_circle_which_no_single_scale_can():
    circle = [numlens.read_pair(*texts) for texts in (("1000 mm", "5 m"), ("5 m", "20 cm"), ("20 cm", "1000 mm"))]
    assert (RULE_OF_THUMB.predicted(primitives(circle), np.repeat([[0], [1], [2]], 2, 1)) > 0).all()


def test_near_ties_are_within_a_factor_of_two_and_half_of_them_flip():
    drawn = interchanges.draw(TWO_CUES, LOGS, EVERYONE, EVERYONE, 60, "near-tie", 0)
    assert all(abs(PAIRS[number].cues.number + PAIRS[unit].cues.unit) < np.log10(2) for number, unit in drawn.sources)
    assert (drawn.first_wins != [PAIRS[base].truth == "first" for base in drawn.bases]).sum() == 30


def test_globals_predict_the_truth_of_one_quantity_from_each_source():
    drawn = interchanges.draw(GLOBALS, LOGS, EVERYONE, EVERYONE, 60, "natural", 0)
    assert [PAIRS[a].first.value > PAIRS[b].second.value for a, b in drawn.sources] == list(drawn.first_wins)


def test_one_cue_alone_keeps_the_other_from_the_base():
    drawn = interchanges.draw(TWO_CUES, LOGS, EVERYONE, EVERYONE, 60, "natural", 0, only=1)
    margins = [
        PAIRS[base].cues.number + PAIRS[source].cues.unit
        for base, (_, source) in zip(drawn.bases, drawn.sources, strict=True)
    ]
    assert list(np.array(margins) > 0) == list(drawn.first_wins)


def test_disputed_swaps_are_the_same_swaps_with_opposite_predictions():
    cues, wholes = interchanges.disputed([TWO_CUES, GLOBALS], LOGS, 50, 0)
    assert len(cues) == 50
    assert (cues.sources == wholes.sources).all()
    assert (cues.first_wins != wholes.first_wins).all()


def test_a_small_set_of_masses_still_has_a_pair_whose_number_decides():
    for seed in range(8):
        logs = primitives(enough(numlens.Recipe("metric-mass", seed).pairs(210), 10))
        rows = np.arange(len(logs))
        assert set(interchanges.draw(TWO_CUES, logs, rows, rows, 6, "balanced", 0).thirds) == {0, 1, 2}


@pytest.mark.parametrize(
    ("variables", "answer", "message"),
    [
        ({}, lambda: 0, "no variable"),
        ({"size": lambda x: x}, lambda size: size, "r1, r2, u1, u2"),
        ({"size": lambda r1: r1}, lambda other: other, "must take its variables: size"),
    ],
)
def test_a_wrong_declaration_says_what_is_wrong(variables, answer, message):
    with pytest.raises(InputError, match=message):
        Hypothesis("mine", variables, answer)


def test_a_changed_formula_is_another_hypothesis_and_names_are_read_loosely():
    assert Hypothesis("two cues", TWO_CUES.variables, lambda number, unit: number + 2 * unit).digest != TWO_CUES.digest
    assert as_hypothesis(" Two_Globals ") is GLOBALS


@pytest.mark.parametrize(("cue", "other"), [("number", "unit"), ("unit", "number")])
def test_counterfactuals_differ_in_one_cue_and_in_their_answer(cue, other):
    for pair, source in draw_counterfactuals(numlens.Recipe(), cue, 30):
        assert getattr(pair.cues, other) == pytest.approx(getattr(source.cues, other))
        assert {pair.truth, source.truth} == {"first", "second"}
        assert (pair.first.text[0], pair.second.text[0]) == (source.first.text[0], source.second.text[0])


def test_nothing_is_trained_on_a_test_pair():
    assert {split_of(pair) for pair in draw_pool(60, 0).pairs} == {"train"}
    assert {split_of(pair.swapped()) for pair in numlens.Recipe().pairs(50, "test")} == {"test"}
    assert {split_of(pair) for both in draw_counterfactuals(numlens.Recipe(), "unit", 5, "test") for pair in both} == {
        "test"
    }
