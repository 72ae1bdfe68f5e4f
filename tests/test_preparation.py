import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import numlens
from numlens.analyses.families.sorting import Sorting
from numlens.analyses.prepare.study import SIZES, Size
from numlens.cli import application
from numlens.task.unlabelled import UNLABELLED

SMALL = Size(families=20, steps=0, tests={"metric-length": 2}, ranks=(4, 8))


@pytest.fixture(autouse=True)
def short_linear_start(monkeypatch):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)


def test_a_prepared_model_is_fitted_again_only_for_what_is_asked_and_keeps_the_earlier_work(models, fresh_home):
    model = models("llama")
    first = numlens.prepare(model, size=SMALL, layer=2).subspaces
    assert first.rank * 2 in SMALL.ranks
    assert numlens.prepare(model).subspaces.digest == numlens.prepare(model, layer=2).subspaces.digest == first.digest
    assert numlens.prepare(model, size=SMALL, layer=3).subspaces.about.layer == 3
    assert numlens.prepare(model).subspaces.about.layer == 3
    kept = [saved.load() for saved in numlens.list_saved() if isinstance(saved.load(), numlens.Subspaces)]
    assert sorted(one.about.layer for one in kept) == [2, 3]
    labelled = numlens.prepare(model).atlas.about.prompts
    assert numlens.prepare(model, size=replace(SMALL, families=40)).atlas.about.prompts > 1.5 * labelled


def test_everything_answers_for_the_users_own_units_once_they_are_prepared(models, fresh_home, monkeypatch):
    model = models("llama")
    monkeypatch.setitem(SIZES, "standard", replace(SMALL, ranks=(4,), sorting=Sorting(9, 3, 0, (5,))))

    def answers_for(a, b):
        """Whether the subspaces, the neurons' labels and the families' rules do."""
        result = numlens.compare(model, a, b, shift={"unit": 1})
        return [
            not any("outside what the subspaces" in warning for warning in result.warnings),
            all(neuron.label != UNLABELLED for neuron in result.neurons),
            all(rule.label != UNLABELLED for family in result.heuristics for rule in family.rules),
        ]

    numlens.prepare(model, layer=2)
    assert answers_for("5 tsp", "2 tbsp") == [False, False, False]
    options = ["--model", model.name, "--dtype=float32", "--device=cpu", "--layer=2", "--json"]
    printed = CliRunner().invoke(application.app, ["prepare", "--units", "tsp;tbsp", *options], catch_exceptions=False)
    about = json.loads(printed.stdout)
    assert about["evaluations"][0]["setting"] == about["repairs"][0]["setting"] == "tsp, tbsp"
    assert answers_for("5 tsp", "2 tbsp") == answers_for("110 cm", "1.2 m") == [True, True, True]
    for units in (None, ["tsp", "tbsp"]):
        assert numlens.prepare(model, units=units, progress=pytest.fail).subspaces.about.setting == "typed + tsp, tbsp"

    # No numeral of a balanced test outweighs these, so only the natural one is made.
    far_apart = numlens.prepare(model, units="mcg, g", layer=2).subspaces.about
    assert (far_apart.evaluations[0].setting, far_apart.evaluations[0].mix) == ("mcg, g", "natural")
    assert answers_for("500 mcg", "2 g") == [True, True, True]


@pytest.mark.parametrize(
    ("units", "cause"),
    [("mg", "list of 2 to"), ("mg, km", "one kind"), ("mg, blorp", "not a known unit"), ("mcg, µg", "different sizes")],
)
def test_bad_units_are_refused_before_the_model_is_used(units, cause):
    with pytest.raises(numlens.InputError, match=cause):
        numlens.prepare(None, units=units)
