from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from numlens.analyses.neurons import comparison_atlas
from numlens.analyses.neurons.catalogue import find_unit_map, recorded_catalogue
from numlens.core import files
from numlens.core.jobs import Job
from numlens.fitted.atlas import UNEXPLAINED, Atlas, find_atlas
from numlens.fitted.rule_wording import LADDERS, reworded, rule_type
from numlens.progress import silent
from numlens.quantities import read_pair
from numlens.task.activations import cue_array, draw_pool
from numlens.task.provenance import Provenance

RECORDED = recorded_catalogue(model="smollm2")
MADE_FOR = Provenance(RECORDED.about.subject.model, RECORDED.about.subject.prompt)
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
    return comparison_atlas.build(Job(tmp_path_factory.mktemp("job"), silent), MADE_FOR, POOL, [activations[:, None]])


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
    assert [rule_type(found.conditions(0, index)) for index in range(len(planted))] == list(planted)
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


def test_a_rule_about_one_unit_has_a_map_over_units(atlas):
    found = atlas.unit_map(0, 0)
    assert (found.side, found.allowed, sum(found.counts)) == ("second", ["km"], len(KM))
    assert found.values == pytest.approx([float(unit == "km") for unit in found.units], abs=0.1)
    assert atlas.unit_map(0, 1) is atlas.unit_map(0, len(PLANTED)) is None


def test_a_large_models_maps_are_coarser(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison_atlas, "_MANY_NEURONS", 0)
    coarse = comparison_atlas.build(Job(tmp_path, silent), MADE_FOR, POOL, [NUMBER[:, None, None]]).map(0, 0)
    cells = np.array(coarse.values, dtype=float)
    means = [
        [NUMBER[(coarse.rows.bins(UNIT) == i) & (coarse.columns.bins(NUMBER) == j)].mean() for j in (2, 5)]
        for i in (1, 6)
    ]
    assert len(np.unique(cells[np.isfinite(cells)])) == 6
    assert cells[np.ix_((1, 6), (2, 5))] == pytest.approx(
        np.array(means), abs=(np.nanmax(cells) - np.nanmin(cells)) / 10
    )


def test_an_atlas_is_stored_without_loss_and_version_1_opens(atlas, tmp_path, monkeypatch):
    atlas.save(tmp_path / "new")
    assert (Atlas.load(tmp_path / "new").digest, Atlas.load(tmp_path / "new").about) == (atlas.digest, atlas.about)
    monkeypatch.setitem(files.VERSIONS, "atlas", 1)
    plain = {name: array for name, array in atlas.arrays.items() if not name.startswith("unit")}
    files.save_arrays(tmp_path / "old", "atlas", replace(atlas.about, unit_counts=()), plain)
    old = Atlas.load(tmp_path / "old")
    assert (old.label(0, 0), old.map(0, 0), old.unit_map(0, 0)) == (atlas.label(0, 0), atlas.map(0, 0), None)


def test_the_released_atlas_takes_its_unit_maps_from_the_catalogues_pairs(fresh_home):
    atlas, rows = find_atlas(MADE_FOR), RECORDED.select()
    rows = rows[rows["label"] == "fires when the second unit is km"].head(5)
    assert len(rows)
    for layer, index, label in zip(rows["layer"], rows["index"], rows["label"], strict=True):
        found = find_unit_map(atlas, layer, index)
        assert (atlas.label(layer, index).text, found.units[np.argmax(found.values)]) == (label, "km")
    assert not RECORDED.table["label"].str.contains("a length of 1").any()
    as_fitted = "the second unit is a length of 1 km or more and the second unit is metric"
    assert RECORDED.rule_named(as_fitted).text == "the second unit is km"


@pytest.mark.parametrize(
    ("fitted", "plain"),
    [
        ("§ a length of 1 m or less and § a length of 1 cm or more", "§ cm, inch, ft, yd or m"),
        ("§ a length of 1 m or more and § metric", "§ m or km"),
        ("§ a length of 1 km or less", "§ a length other than mi"),
        ("§ metric and the quantities measure mass", "§ a metric mass"),
        ("§ t and the first unit is abbreviated", "§ tonne, abbreviated"),
        ("§ imperial", "§ imperial"),
        ("§ m and the first unit is a mass of 1 g or less", "§ m and the first unit is mg or g"),
        ("§ larger and § at most 100× the first", "§ larger and at most 100× the first"),
        ("the cues agree and § spelled out", "the cues agree and the units are spelled out"),
        ("the result is 2, 5 or 9", "the result is 2, 5 or 9"),
    ],
)
def test_labels_read_as_a_person_would_write_them(fitted, plain):
    fitted, plain = (f"fires when {text.replace('§', 'the second unit is')}" for text in (fitted, plain))
    assert reworded(fitted) == reworded(plain) == plain


def test_the_ladders_hold_the_pools_units_by_size():
    assert {pair.second.unit for pair in POOL.pairs} == {unit for ladder in LADDERS.values() for unit in ladder}
    for ladder in LADDERS.values():
        assert {read_pair(f"1 {low}", f"1 {high}").truth for low, high in pairwise(ladder)} == {"second"}


@pytest.mark.parametrize(
    ("units", "planted", "rule"),
    [
        ("mcg, mg, g", ["μg"], "μg"),
        ("mcg, mg, g", ["μg", "mg"], "μg or mg"),
        ("tsp, tbsp, cups, l", ["tsp", "tbsp"], "tsp or tbsp"),
    ],
)
def test_a_rule_about_the_users_own_units_is_recovered_and_mapped(tmp_path, units, planted, rule):
    pool = comparison_atlas.Labelling(300, own_units=units).pool()
    signal = np.array([pair.second.unit in planted for pair in pool.pairs])
    activations = signal + 0.1 * np.random.default_rng(0).normal(size=len(signal))
    comparison_atlas.build(Job(tmp_path, silent), MADE_FOR, pool, [activations[:, None, None]]).save(tmp_path / "atlas")
    atlas = Atlas.load(tmp_path / "atlas")
    label = atlas.label(0, 0).text
    assert label == reworded(label) == f"fires when the second unit is {rule}"
    by_unit = atlas.unit_map(0, 0)
    assert [unit for unit, mean in zip(by_unit.units, by_unit.values, strict=True) if mean > 0.5] == planted
    assert by_unit.allowed == planted
