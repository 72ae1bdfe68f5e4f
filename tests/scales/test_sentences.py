"""Each sentence about several models or layers, against the data of its own figure."""

import json

import numpy as np
import pytest
from planted_scales import MINI, planted
from typer.testing import CliRunner

import numlens
from numlens.analyses.scales import stored
from numlens.analyses.scales.catalogue import RATINGS
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS
from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, analyse
from numlens.cli import application

TEN = numlens.make_scale("x/10")
RANKS = np.arange(1.0, 11)
SHUFFLED = np.random.default_rng(0).permutation(RANKS)


def recorded_ranking(scale, names=LISTED_EMBEDDERS):
    return Ranking(numlens.recorded_scale(name, scale) for name in names)


@pytest.mark.parametrize("scale", RATINGS)
def test_a_model_is_called_most_even_only_where_its_dot_lies_beyond_the_grey_bar(scale):
    ranking = recorded_ranking(scale, LISTED_EMBEDDERS[1:])
    dots, shuffled = numlens.figures.scale_ranking(ranking).data
    reach = np.add(shuffled.base, shuffled.x)
    assert reach == pytest.approx([result.baseline.high for result in ranking.results])
    assert ("most evenly" in ranking.sentence) == (dots.x[0] > reach[0] + 1e-9)
    assert ("none orders" in ranking.sentence) == all(dots.x <= reach + 1e-9)
    assert f"{dots.x[0]:z.2f}" in ranking.sentence


def test_a_ranking_of_amounts_praises_no_model_that_is_below_chance():
    ranking = recorded_ranking("quantities")
    dots, chance = numlens.figures.scale_ranking(ranking).data
    assert dots.x[0] < chance.x[0] == 0.5
    assert "none reads quantities mainly by their value" in ranking.sentence
    assert f"in {dots.x[0]:.0%} of cases" in ranking.sentence
    assert "in every case" in recorded_ranking("scores", LISTED_EMBEDDERS[1:]).sentence


def test_an_overview_recommends_no_scale_that_shuffled_levels_match():
    by_chance = numlens.recorded_scale("paraphrase-multilingual-MiniLM-L12-v2", "stars")
    ordered = numlens.recorded_scale("paraphrase-multilingual-MiniLM-L12-v2", "x/10")
    assert ordered.baseline.high < ordered.score.value < by_chance.score.value < by_chance.baseline.high + 1e-9
    overview = ScaleOverview([by_chance, ordered])
    assert overview.sentence.startswith("The most even choice that beats shuffled levels is x/10")
    cells = numlens.figures.scale_overview(overview).data[0].text
    assert [row[0] for row in cells] == [f"({by_chance.score.value:.2f})", f"{ordered.score.value:.2f}"]
    assert ScaleOverview([by_chance]).sentence.startswith("No scale is ordered more clearly than chance")


def test_a_peak_says_where_it_is_within_chance_or_not_the_curves_highest_point():
    assert "within the range of shuffled levels" in ByLayer(planted(TEN.thinned(), SHUFFLED, SHUFFLED)).sentence
    measurement = planted(TEN.thinned(), RANKS, np.log(RANKS))
    measurement.layers[0, 1::2] = planted(TEN.thinned(), SHUFFLED).layers[0, 1::2]  # even on the search half alone
    result = ByLayer(measurement)
    assert (result.peak, result.table["linearity"].idxmax() + 1) == (1, 2)
    assert result.sentence.endswith("over all, layer 2 is highest.")
    assert "highest" not in ByLayer(planted(TEN.thinned(), SHUFFLED, RANKS)).sentence


def test_no_ideal_is_said_to_fit_a_scale_without_order():
    assert "fits best" not in analyse(planted(TEN, SHUFFLED)).fit_sentence
    assert "“logarithmic” fits best: r" in analyse(planted(TEN, np.log(RANKS))).fit_sentence


@pytest.mark.parametrize("together", [Ranking, ScaleOverview])
def test_a_warning_that_one_model_gets_is_kept_among_others(together):
    blind = analyse(planted(TEN, [2, 2, *SHUFFLED[2:]], name="blind", noise=0))
    result = together([analyse(planted(TEN, RANKS, name="line")), blind])
    assert "blind cannot tell “1” from “2”" in str(result.view())
    assert result.to_dict()["notes"] == blind.notes


def test_each_map_of_a_ranking_bears_its_models_name():
    ranking = recorded_ranking("words")
    maps = [figure for name, figure in ranking.view().figures.items() if "map" in name]
    assert [figure.layout.title.text for figure in maps] == ranking.names


def test_a_model_that_cannot_read_the_scale_leaves_the_others_ranked(no_models, monkeypatch):
    flat = planted(TEN, RANKS, name=MINI)
    flat.layers[:] = 0
    others = [measurement for measurement in stored.shipped() if measurement.source.name != MINI]
    monkeypatch.setattr(stored, "shipped", lambda: (flat, *others))
    view = numlens.open_view("/scales?view=ranking")
    assert view.sentence.startswith("Of 3 models")
    assert ["all-MiniLM-L6-v2 gives every level the same embedding" in problem for problem in view.problems] == [True]
    assert MINI not in numlens.view_script("/scales?view=ranking")
    printed = json.loads(CliRunner().invoke(application.app, ["scales", "--recorded", "--json"]).stdout)
    assert (len(printed["ranking"]), list(printed["left_out"])) == (3, [MINI])
