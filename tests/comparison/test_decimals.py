"""9.11 against 9.9: the variables, and that each study finds the one that was planted."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from planted import converts, planted_study
from presenting import assert_page_and_script_agree
from typer.testing import CliRunner

import numlens
from numlens import InputError, Plan, Recipe, read_pair
from numlens.analyses.neurons import comparison_atlas
from numlens.analyses.neurons.catalogue import CatalogueSize
from numlens.analyses.subspaces.counterfactuals import draw_counterfactuals, favoured
from numlens.cli.application import app
from numlens.core.jobs import Job
from numlens.fitted.atlas import find_atlas
from numlens.progress import silent
from numlens.quantities.variables import decimal_logs, values_of
from numlens.task.activations import draw_pool, variable_array
from numlens.task.provenance import Provenance
from numlens.task.unlabelled import UNLABELLED

NAMES = ["difference", "digits", "length"]
PAIRS = Recipe("decimals", sampling="balanced").pairs(120)
#: Written apart from the variables' own formulas. Each takes the digits after the two points.
SCORERS = {
    "difference": lambda a, b: 9 * (float(f".{a}") - float(f".{b}")),
    "digits": lambda a, b: 3 * np.sign(int(a) - int(b)),
    "length": lambda a, b: 3 * np.sign(len(a) - len(b)),
}


def score(name, first, second):
    return SCORERS[name](first.partition(".")[2], second.partition(".")[2])


def study_of(name, pairs=PAIRS, prompt="larger"):
    sign = numlens.Prompt.named(prompt).sign
    margins = pd.Series([sign * score(name, pair.first.text, pair.second.text) for pair in pairs])
    return planted_study(lambda _: margins, pairs, 0.1, prompt)


def test_the_variables_of_a_pair():
    expected = {"difference": -0.79, "digits": np.log10(11 / 9), "length": 1}
    assert values_of(read_pair("9.11", "9.9")) == pytest.approx(expected)
    assert values_of(read_pair("9,11", "9,9")) == pytest.approx(expected)
    for texts in (("9.11", "8.9"), ("9.11 m", "9.9 m"), ("9.0", "9.5"), ("1,200", "1,300"), ("-9.11", "-9.9")):
        assert decimal_logs(read_pair(*texts)) is None


@pytest.mark.parametrize("prompt", ["larger", "smaller"])
@pytest.mark.parametrize(("name", "right"), [("difference", [1, 1, 1]), ("digits", [1, 0, 1]), ("length", [1, 0, 0])])
def test_a_planted_scorer_has_weight_on_its_own_variable_alone(name, right, prompt):
    found = numlens.weigh_decimals(study_of(name, prompt=prompt))
    assert Counter(found.rows["kind"]) == dict.fromkeys(found.accuracies, 40)
    assert [own["typed order"].value for own in found.accuracies.values()] == pytest.approx(right, abs=0.06)
    planted = np.mean([abs(score(name, pair.first.text, pair.second.text)) for pair in PAIRS])
    assert found.weights[name].low < planted < found.weights[name].high
    assert [at.value for at in found.weights.values()] == pytest.approx(
        [planted * (n == name) for n in NAMES], abs=0.06
    )


def test_studies_that_cannot_be_weighed_say_why():
    with pytest.raises(InputError, match=r"no pair like 9\.11"):
        numlens.weigh_decimals(planted_study(converts, Recipe().pairs(20)))
    few = numlens.weigh_decimals(study_of("digits", [read_pair("9.11", "9.9"), read_pair("9.5", "9.4")]))
    assert (len(few.rows), few.weights) == (1, {})
    assert "Weights need" in str(few.view())


def test_the_page_the_script_and_the_command_agree(fresh_home, no_models):
    name = study_of("digits").keep()
    view = assert_page_and_script_agree(f"/surrogates?view=decimals&study={name}")
    assert "0% of 40 pairs like 9.11 against 9.9" in view.sentence
    printed = json.loads(CliRunner().invoke(app, ["decimals", name, "--json"]).stdout)
    assert (printed["finding"], list(printed["weights"])) == (view.sentence, NAMES)


@pytest.mark.parametrize("cue", NAMES)
def test_counterfactuals_move_only_the_scorer_of_their_own_variable(cue):
    for base, source in draw_counterfactuals(Recipe("decimals"), cue, 20):
        for name in NAMES:
            before, after = (np.sign(score(name, pair.first.text, pair.second.text)) for pair in (base, source))
            assert (before, after) == (
                (-favoured(base, source), favoured(base, source)) if name == cue else (after,) * 2
            )


def test_planted_neurons_get_the_rules_of_their_variables(llama, tmp_path):
    pool = draw_pool(200, 0, ["decimals"])
    difference, digits, length = variable_array(pool.pairs).T
    planted = {
        "fires when the first number is larger": difference > 0,
        "fires when the first fraction is larger as a whole number": digits > 0,
        "fires when the second fraction is longer": length < 0,
    }
    signals = np.column_stack(list(planted.values())) + np.random.default_rng(0).normal(0, 0.1, (len(length), 3))
    made_for = Provenance(llama.identity, numlens.Prompt())
    atlas = comparison_atlas.build(Job(tmp_path, silent), made_for, pool, [signals[:, None]])
    assert [atlas.label(0, index).text for index in range(3)] == list(planted)


def test_maps_subspaces_and_an_atlas_of_decimals_reach_their_pages(llama, fresh_home, monkeypatch):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 5)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 5000)
    maps = numlens.map_decision(llama, 2, probed=30, setting="decimals", layers=[1])
    assert list(maps.whole) == NAMES
    assert "true difference" in numlens.open_view("/subspaces?view=where", llama).sentence
    assert "length cue" in assert_page_and_script_agree("/subspaces?view=where&cue=length", llama).sentence

    plan = Plan(2, rank=4, setting="decimals", families=20, steps=1)
    trained = numlens.train_subspaces(llama, plan, n=30, controls=False)
    assert list(trained.about.reads) == ["digits", "length"]
    assert len(trained.about.evaluations[0].thirds) == 3
    link = "/subspaces?view=train&units=decimals&layer=2&rank=4&families=20&steps=1"
    assert numlens.open_view(link, llama).sentence == trained.about.sentence
    with pytest.raises(InputError, match="Test them on decimals"):
        numlens.evaluate_subspaces(llama, trained, setting="metric-length")
    with pytest.raises(InputError, match="whole numbers"):
        numlens.train_subspaces(llama, plan, "two globals")

    assert "Build one" in numlens.open_view("/neurons?task=decimals", llama).sentence
    catalogue = numlens.build_catalogue(llama, "decimals", CatalogueSize(24, 8, 3, 2, 4, families=20))
    assert find_atlas(Provenance(llama.identity, numlens.Prompt())) is None
    view = numlens.open_view("/neurons?task=decimals", llama)
    assert view.sentence == catalogue.sentence
    assert view.figures["activation-map"].layout.yaxis.title.text == "whole-number cue (decades)"
    assert UNLABELLED not in {neuron.label for neuron in numlens.compare(llama, "9.11", "9.9").neurons}


def test_other_units_and_bare_numbers_get_no_labels_of_lengths(llama):
    others = [("9.11", "9.9"), ("500 mcg", "0.25 mg"), ("2 GB", "900 MB"), ("3 kg", "2 m")]
    for texts, bare in (*((texts, True) for texts in others), (("9 m", "11 cm"), False)):
        result = numlens.compare(llama, *texts)
        rules = [rule for family in result.heuristics.families for rule in family.rules]
        for labelled in (result.neurons, rules):
            assert {one.label == UNLABELLED for one in labelled} == {bare}
        assert ("activation-map" in result.view(whole=True)) != bare
