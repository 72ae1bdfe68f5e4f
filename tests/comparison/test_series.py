"""A study along a list of models."""

from dataclasses import replace

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page, run_script

import numlens
from numlens.core import tasks


def planted(number, unit, bias=0.0, n=None):
    study = numlens.Study.load("metric-length")
    rows = study.rows.head(n)
    margin = number * rows["number_cue"] + unit * rows["unit_cue"]
    return replace(study, rows=rows.assign(margin=margin + bias, swapped_margin=margin - bias))


def test_planted_weights_come_back_on_the_shared_pairs_whatever_the_position_bias():
    found = numlens.Series([planted(1, 0), planted(0.5, 2, bias=3, n=90), planted(1, 1)])
    assert list(found.rows["number"]) == pytest.approx([1, 0.5, 1])
    assert list(found.rows["unit"]) == pytest.approx([0, 2, 1])
    assert (set(found.rows["n"]), found.accuracies[-1].value) == ({90}, 1)
    assert found.accuracies[0].high < 1
    adding_the_unit = found.outcomes.effects.tail(3).set_index("group")["effect"]
    assert adding_the_unit["unit decides"] > 0 > adding_the_unit["number decides"]
    assert len(set(found.names)) == 3


def test_too_few_pairs_give_no_weights_and_one_model_no_series():
    assert "series-weights" not in numlens.Series([planted(1, 0, n=3)] * 2).view()
    with pytest.raises(numlens.InputError, match="from 2 to"):
        numlens.sweep_models("smollm3")


def test_the_page_opens_on_recorded_studies(no_models):
    view = assert_page_and_script_agree("/versus?view=many+models&model=smollm2")
    assert [origin.recorded for origin in view.origins] == [True] * 3


def test_the_page_runs_the_models_that_lack_the_pairs(llama, models, fresh_home, monkeypatch):
    monkeypatch.setenv("NUMLENS_DTYPE", "float32")
    name = numlens.sweep(llama, n=9).keep("few")
    link = f"/versus?view=many+models&pairs_of={name}&models={llama.name}&models={models('qwen3').name}"
    script = numlens.view_script(link)
    app = run_page(link, llama)
    next(button for button in app.button if button.label == "Run 9 pairs on 1 model").click().run()
    for task in tasks.beginning_with("series:"):
        task.wait()
    exec(script.partition("view = ")[0], names := {})
    assert drawn(app.run()).sentence == names["result"].sentence == run_script(link)["view"].sentence
