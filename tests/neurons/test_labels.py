import numpy as np
import pytest

from numlens.comparison.activations import cue_array, draw_pool
from numlens.neurons import comparison_atlas
from numlens.neurons.atlas import UNEXPLAINED
from numlens.neurons.comparison_rules import rule_type
from numlens.progress import silent
from numlens.store.jobs import Job

POOL = draw_pool(300, 0)
NUMBER, UNIT = cue_array(POOL.pairs).T
KM = np.array([pair.second.unit == "km" for pair in POOL.pairs])
BIG = np.array([pair.second.numeral >= 100 for pair in POOL.pairs])
PLANTED = {
    "fires when the second unit is km": 1.0 * KM,
    "fires negatively when the first unit is larger": -1.0 * (UNIT > 0),
    "fires when the second quantity is larger": 1.0 * (NUMBER + UNIT < 0),
    "fires when the second numeral is 100 or more": 1.0 * BIG,
    "falls silent when the second unit is km": 1.0 - KM,
    "fires when the second numeral is 100 or more and the first unit is larger": 1.0 * (BIG & (UNIT > 0)),
}
IN_TRAINING_ONLY = KM & (POOL.families % 25 < 18)
NOISE = 400


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    signals = np.column_stack([*PLANTED.values(), IN_TRAINING_ONLY, np.zeros((len(KM), NOISE))])
    activations = signals + 0.15 * np.random.default_rng(0).normal(size=signals.shape)
    activations[:, -1] = 0  # a dead neuron
    return comparison_atlas.build(Job(tmp_path_factory.mktemp("job"), silent), None, POOL, [activations[:, None]])


@pytest.mark.parametrize(("index", "text"), list(enumerate(PLANTED)))
def test_planted_rules_are_recovered(atlas, index, text):
    label = atlas.label(0, index)
    assert label.text == text
    assert label.score > 0.95


def test_a_planted_neuron_of_each_rule_type_is_recovered(tmp_path):
    pool = draw_pool(600, 0)
    number, unit = cue_array(pool.pairs).T
    numerals = np.array([float(pair.second.numeral) for pair in pool.pairs])
    units = np.array([(pair.first.unit, pair.second.unit) for pair in pool.pairs])
    planted = {
        "cue sign": number > 0,
        "margin sign": number + unit > 0,
        "margin range": number + unit > 2,
        "cue range": np.abs(number) <= 1,
        "first digit": np.array([pair.second.text[0] == "2" for pair in pool.pairs]),
        "digit count": (numerals >= 10) & (numerals < 100),
        "numeral range": numerals < 3,
        "quantity range": np.array([p.second.kind == "length" and p.second.value > 1000 for p in pool.pairs]),
        "unit": units[:, 0] == "kg",
        "unit pair": (units == ("m", "km")).all(1),  # common enough for 20 held-out pairs
        "conjunction": (number > 0) & (units[:, 1] == "cm"),
    }
    signals = np.column_stack(list(planted.values()))
    activations = signals + 0.1 * np.random.default_rng(0).normal(size=signals.shape)
    found = comparison_atlas.build(Job(tmp_path, silent), None, pool, [activations[:, None]])
    labels = [found.label(0, index) for index in range(len(planted))]
    assert [rule_type(label.text.partition(" when ")[2].split(" and ")) for label in labels] == list(planted)
    assert min(label.score for label in labels) > 0.95


def test_a_rule_that_fails_on_held_out_pairs_is_no_label(atlas):
    assert atlas.label(0, len(PLANTED)).text == UNEXPLAINED


def test_noise_stays_unexplained(atlas):
    assert {atlas.label(0, len(PLANTED) + 1 + i).text for i in range(NOISE)} == {UNEXPLAINED}


def test_a_map_is_the_mean_activation_in_each_cell(atlas):
    found = atlas.map(0, 2)
    cells = [(i, j) for i in range(8) for j in range(8) if found.counts[i][j] >= 20]
    assert len(cells) > 20
    for i, j in cells:
        inside = (found.rows.bins(UNIT) == i) & (found.columns.bins(NUMBER) == j)
        assert found.values[i][j] == pytest.approx((NUMBER + UNIT < 0)[inside].mean(), abs=0.15)
