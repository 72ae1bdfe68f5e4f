"""Side by side, Models and Talk."""

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page
from typer.testing import CliRunner

import numlens
from numlens.analyses.versus.page import VersusOptions
from numlens.cli.application import app
from numlens.engine.identity import SECOND_MODEL
from numlens.views.links import Link


def test_two_prompts_side_by_side_agree_with_their_script(llama):
    link = f"/versus?a=5+km&prompt=smaller&other_examples=false&other_model={llama.name}"
    assert list(assert_page_and_script_agree(link, llama).figures) == ["both-lenses"]


def test_two_studies_side_by_side_agree_with_their_script(no_models):
    view = assert_page_and_script_agree("/versus?view=one+study")
    assert "216 pairs" in view.sentence
    assert [origin.recorded for origin in view.origins] == [True, True]


@pytest.mark.parametrize(
    ("query", "other"),
    [
        ("model=smollm3", "smollm2"),
        ("model=smollm2", "smollm3"),
        ("model=owner/name", SECOND_MODEL),
        ("view=", "smollm2"),
    ],
)
def test_a_shipped_model_stands_beside_the_other(query, other):
    options = VersusOptions.read(Link.read(f"/versus?{query}"))
    assert (options.other_model, options.view) == (other, "one pair")
    assert [side.prompt for side in options.sides] == [numlens.Prompt.suiting(n) for n in (options.model, other)]


def test_saved_work_is_listed_renamed_and_deleted(fresh_home, no_models):
    name = numlens.Study.load("metric-mass").keep("mine")
    assert assert_page_and_script_agree("/models?view=saved+work").tables["saved"]["name"].tolist() == [name]
    page = run_page("/models?view=saved+work")
    page.text_input("saved-study-mine").set_value("Masses").run()
    assert drawn(page).tables["saved"][["title", "size"]].to_numpy().tolist() == [["Masses", "216 pairs"]]
    assert numlens.Study.load("Masses").digest == numlens.Study.load("mine").digest
    assert "Masses" in CliRunner().invoke(app, ["saved"]).stdout
    assert CliRunner().invoke(app, ["saved", "delete", "Masses"]).exit_code == 0
    assert numlens.list_saved() == []
    with pytest.raises(numlens.InputError, match="ships with NumLens"):
        numlens.delete_saved("metric-mass")


def test_the_list_of_models_agrees_with_its_script(no_models):
    assert "HuggingFaceTB/SmolLM3-3B" in assert_page_and_script_agree("/models").tables["models"]["model"].tolist()


@pytest.mark.parametrize(("query", "figures"), [("", ["slide-1", "slide-2"]), ("slide=9", ["slide-2"])])
def test_a_talk_agrees_with_its_script(query, figures, fresh_home):
    view = numlens.Study.load("metric-mass").view()
    numlens.Talk().pinned(view).pinned(view, "position-bias").save(fresh_home / "talks" / "current.json")
    assert list(assert_page_and_script_agree(f"/talk?{query}").figures) == figures
