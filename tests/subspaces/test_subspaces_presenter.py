"""The Subspaces page's content, its scripts and its links."""

import json
from dataclasses import replace
from functools import partial

import pytest
from presenting import assert_page_and_script_agree, content, drawn, run_page, run_script
from typer.testing import CliRunner

import numlens
from numlens.analyses.subspaces import library, recording
from numlens.cli import application
from numlens.core import tasks
from numlens.engine.identity import SMALLER_MODEL
from numlens.views.view import Note

SMALL = "token=decision&rank=4&families=20&steps=0"


def warned(view):
    return any(isinstance(part, Note) and "not of the model" in part.text for part in view.parts)


@pytest.mark.parametrize(
    ("query", "figure"),
    [
        ("rival=two+globals", "controls"),
        ("view=where&cue=number", "patching-map"),
        ("view=layers", "by-rank"),
        ("view=transfer", "transfer"),
        ("view=repair", "repairs"),
        ("view=saved&subspaces=two-globals-layer14-rank24-e68c73", "curve"),
    ],
)
def test_each_view_opens_on_its_recorded_result_without_a_model(no_models, fresh_home, query, figure):
    view = assert_page_and_script_agree(f"/subspaces?model=smollm2&{query}")
    assert figure in view.figures
    assert view.origins[0].recorded
    assert SMALLER_MODEL in view.origins[0].facts
    assert not warned(view)


def test_the_sidebars_model_chooses_the_finding_and_anothers_is_marked(no_models, fresh_home):
    found = numlens.recorded_finding("transfer")
    assert warned(numlens.open_view("/subspaces?view=transfer&model=a/b"))
    made_for = replace(found.made_for, model=replace(found.made_for.model, name="a/b", fingerprint="0"))
    for hypothesis in ("earlier", "latest"):
        library.keep_finding(own := replace(found, made_for=made_for, hypothesis=hypothesis))
    view = assert_page_and_script_agree("/subspaces?view=transfer&model=a/b")
    assert (warned(view), view.origins[0].recorded, "latest" in view.origins[0].facts) == (False, False, True)
    earlier = numlens.open_view(f"/subspaces?view=transfer&model=a/b&finding={library.finding_name(own)}-earlier-1")
    assert "earlier" in earlier.origins[0].facts
    assert warned(numlens.open_view("/subspaces?view=transfer&model=a/b&prompt=smaller"))


@pytest.mark.parametrize("query", ["view=saved&subspaces=nope", "finding=nope", "view=use&subspaces=../x"])
def test_an_unknown_name_is_one_message_and_no_other_result(no_models, query):
    with pytest.raises(numlens.StoredFileError, match="There is no"):
        numlens.open_view(f"/subspaces?{query}")
    page = drawn(run_page(f"/subspaces?{query}"))
    assert (len(page.problems), page.sentence) == (1, "")


def test_compare_refuses_another_models_subspaces(llama):
    page = drawn(run_page(f"/?unit_shift=2&subspaces={numlens.list_subspaces()[0].name}", llama))
    assert "was made for HuggingFaceTB" in page.problems[0]
    assert "Edited" not in str(page)


def test_choices_beyond_the_model_give_the_nearest_form(llama):
    for view in ("rivals", "where", "layers", "transfer", "train"):
        app = run_page(f"/subspaces?view={view}&layer=99&layers=1&layers=99&ranks=7&rival=nobody&seed=-1", llama)
        assert not drawn(app).problems
    assert run_page("/subspaces?view=layers&layers=1&layers=99", llama).multiselect[0].value == [1]


def test_the_train_views_script_trains_what_the_page_then_shows(llama):
    link = f"/subspaces?view=train&{SMALL}&controls=false&seed=3"
    assert numlens.open_view(link, llama).sentence.startswith("Train subspaces")
    trained = run_script(link, llama)["view"]
    assert content(drawn(run_page(link, llama))) == content(trained)
    assert not numlens.open_view(f"{link}&families=40", llama).figures


@pytest.mark.parametrize(("view", "figure"), [("use", "use"), ("random", "random-weights")])
def test_a_study_is_started_from_the_page_and_then_shown(llama, view, figure, monkeypatch):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr(numlens, "measure_use", partial(numlens.measure_use, n=2, dial_pairs=2, directions=1))
    app = run_page(link := f"/subspaces?view={view}&{SMALL}", llama)
    next(button for button in app.button if "up to about" in button.label).click().run()
    (task,) = tasks.beginning_with(f"subspaces-{view}:")
    task.wait()
    shown = assert_page_and_script_agree(link, llama)
    assert (task.error, list(shown.figures), warned(shown)) == (None, [figure], False)
    assert shown.sentence == task.result.view().sentence


def test_the_commands_for_use_and_random_weights_give_the_saved_finding(llama, monkeypatch):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr(numlens, "measure_use", partial(numlens.measure_use, dial_pairs=2, directions=1))

    def ask(*arguments):
        model = ["--model", llama.name, "--dtype", "float32", "--device", "cpu"]
        done = CliRunner().invoke(application.app, ["subspaces", *arguments, *model])
        assert done.exit_code == 0
        return done.stdout

    printed = json.loads(ask("use", "--n", "2", "--json"))
    assert numlens.open_view("/subspaces?view=use", llama).sentence in printed["finding"] in ask("use", "--n", "2")
    assert (list(printed["verdicts"]), len(printed["dials"])) == (["number", "unit"], 2)
    words = ask("random", "--families", "20", "--steps", "0", "--rank", "4", "--n", "30")
    assert numlens.open_view("/subspaces?view=random", llama).sentence in words


def test_recording_writes_each_part_at_the_models_sizes(llama, tmp_path, monkeypatch):
    large = recording.SIZES["HuggingFaceTB/SmolLM3-3B"]
    small = {"rank": 12, "families": 20, "scan_families": 20, "tests": 30, "use_twins": 2, "dial_directions": 1}
    sizes = replace(large, **small, map_twins=2, map_probed=30, map_layers=(1,), scan_ranks=())
    monkeypatch.setitem(recording.SIZES, llama.name, sizes)
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)
    written = recording.record(llama, tmp_path)
    found = {part: numlens.load_finding(part, path) for part, path in zip(sizes.parts, written, strict=True)}
    assert all(one.view().figures for one in found.values())
    assert [rival.near_ties.n for rival in found["rivals"].rivals] == [30] * 5
    assert [run.plan.layer for run in found["scan"].runs] == [2, 1, 3]
