"""The analyses, on layouts that are known."""

import json

import numpy as np
import pytest
from planted_scales import planted
from scipy.spatial.distance import pdist, squareform

from numlens import InputError
from numlens.analyses.scales.layout import Map, aligned, draw_map
from numlens.analyses.scales.reading import make_scale, read_amounts
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, analyse

TEN = make_scale("x/10")
RANKS = np.arange(1.0, 11)
SHUFFLED = np.random.default_rng(0).permutation(RANKS)


def test_linear_logarithmic_stretched_and_shuffled_layouts_are_told_apart():
    layouts = {
        "linear": RANKS,
        "logarithmic": np.log(RANKS),
        "stretched at the ends": (RANKS - 5.5) + 0.1 * (RANKS - 5.5) ** 3,
        "unordered": SHUFFLED,
    }
    found = {shape: analyse(planted(TEN, points)) for shape, points in layouts.items()}
    assert [result.shape for result in found.values()] == list(layouts)
    assert found["linear"].linearity.low > 0.95 > found["logarithmic"].linearity.high
    assert found["linear"].distortions == []
    assert "no distortion" in found["linear"].sentence
    assert [(d.kind, d.levels[0]) for d in found["logarithmic"].distortions] == [
        ("long step", "1"),
        ("short step", "9"),
    ]
    chance = found["unordered"].baseline
    assert chance.low < found["unordered"].linearity.value < chance.high
    assert abs(chance.value) < 0.02
    assert "no clearer than a shuffled one" in found["unordered"].sentence


def test_a_planted_inversion_and_a_planted_long_step_are_named():
    # A hook: out along a line to 7, and back until 10 lies beside 1.
    hook = analyse(planted(TEN, [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (5, 0), (7, 0), (5, 2), (3, 2), (1, 2)]))
    assert hook.sentence.endswith(": 1 sits closer to 10 than to 7.")
    assert hook.distortions[0].gap.n == 15
    assert [claim.holds for claim in hook.published[:2]] == [False, True]

    jump = analyse(planted(TEN, [*RANKS[:-1], 11]))
    assert jump.distortions[0].claim == "the step from 9 to 10 is longer than the average step"
    assert [claim.holds for claim in jump.published] == [False, False, True, True]
    assert jump.steps["length"].idxmax() == 8


def test_a_distortion_of_the_finding_topics_alone_is_not_named():
    even, bent = planted(TEN, RANKS), planted(TEN, [*RANKS[:-1], 1.5])
    assert analyse(bent).distortions[0].kind == "order"
    even.layers[:, ::2] = bent.layers[:, ::2]
    assert analyse(even).distortions == []


def test_noise_alone_seldom_gets_a_distortion_named_and_intervals_cover():
    scale = make_scale(frames=[f"Frame {i}: {{x}}" for i in range(30)])
    results = [analyse(planted(scale, RANKS, noise=8, seed=seed)) for seed in range(100)]
    assert sum(bool(result.distortions) for result in results) <= 5
    mild = [analyse(planted(scale, RANKS, noise=0.5, seed=seed)).linearity for seed in range(100)]
    centre = np.mean([estimate.value for estimate in mild])
    assert 85 <= sum(estimate.low <= centre <= estimate.high for estimate in mild) < 100


def test_few_frames_and_few_levels_get_a_note_and_no_interval():
    result = analyse(planted(make_scale(levels="low, mid, high", frames="It is {x}."), [1, 2, 3]))
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (plain["linearity_low"], plain["distortions"], plain["shape"]) == (None, [], "linear")
    assert plain["p_value"] == pytest.approx(1 / 3)
    assert "[" not in str(result.linearity)
    assert ["need 6 topics" in result.notes[0], "too few orders" in result.notes[1]] == [True, True]


def test_levels_that_a_model_cannot_tell_apart_are_reported():
    assert "“1” from “2”" in analyse(planted(TEN, [2, *RANKS[1:]], noise=0)).notes[0]
    flat = planted(TEN, RANKS)
    flat.layers[:] = 0
    with pytest.raises(InputError, match="every level the same embedding"):
        analyse(flat)


@pytest.mark.parametrize("size", [1e-6, 1])
def test_a_flat_layout_is_mapped_without_stress_and_its_mirror_image_aligns(size):
    points = np.random.default_rng(1).normal(size=(9, 2)) * size
    drawn = draw_map(squareform(pdist(points)))
    assert drawn.stress < 1e-3
    assert pdist(drawn.points) == pytest.approx(pdist(points), rel=1e-2)
    turned, disparity = aligned(Map(points @ [[3, 4], [4, -3]] + size, 0), drawn)
    assert disparity < 1e-4
    assert turned.points == pytest.approx(drawn.points / np.linalg.norm(drawn.points), abs=1e-2)
    assert draw_map(1 - np.eye(9)).stress > 0.2


@pytest.mark.parametrize(("name", "near"), [("scores", "10/100 sits"), ("quantities", "100 cm sits")])
def test_reading_by_value_is_told_from_reading_by_numeral(name, near):
    scale = make_scale(name)
    amounts, spread = read_amounts(scale), np.log if name == "quantities" else np.array
    value = analyse(planted(scale, spread([float(amount.value) for amount in amounts])))
    numeral = analyse(planted(scale, spread([float(amount.numeral) for amount in amounts])))
    equal, lookalike = ("1/10", "10/10") if name == "scores" else ("1 m", "100 m")
    assert f"{near} nearer to {equal} than to {lookalike}" in value.sentence
    assert f"{near} nearer to {lookalike} than to {equal}" in numeral.sentence
    assert numeral.value_wins.high < 0.5 < value.value_wins.low < 1
    assert value.control.low > 0.8
    assert [max(result.fits, key=lambda ideal: result.fits[ideal].value) for result in (value, numeral)] == [
        "value",
        "numeral",
    ]


def test_models_are_ranked_and_a_near_tie_is_called_one():
    log, line, mixed = (
        analyse(planted(TEN, points, name=name))
        for name, points in {"log": np.log(RANKS), "line": RANKS, "mixed": SHUFFLED}.items()
    )
    ranking = Ranking([log, mixed, line])
    assert ranking.names == ["line", "log", "mixed"]
    assert "line spaces x/10 most evenly (linearity 0.97), ahead of log" in ranking.sentence
    assert ranking.table["map_disparity"].is_monotonic_increasing
    assert "not clearly ahead" in Ranking([line, analyse(planted(TEN, RANKS, name="twin"))]).sentence
    stars = analyse(planted(make_scale("stars"), RANKS[:5], name="log"))
    assert ScaleOverview([log, stars]).sentence.startswith("The most even choice is stars in log")
    with pytest.raises(InputError, match="one scale"):
        Ranking([log, stars])


def test_the_layer_with_a_planted_line_is_the_peak():
    found = ByLayer(planted(TEN.thinned(), SHUFFLED, RANKS, np.log(RANKS)))
    assert (found.peak, found.peak_score.n) == (2, 15)
    assert [found.at(layer).shape for layer in found.layers] == ["unordered", "linear", "logarithmic"]
    with pytest.raises(InputError, match="layers 1 to 3"):
        found.at(0)
