"""The Subspaces page's content, its scripts and its links."""

import json
from dataclasses import replace
from functools import partial

import pytest
from presenting import assert_page_and_script_agree, content, drawn, run_page, run_script
from typer.testing import CliRunner

import numlens
from numlens.analyses.subspaces import library, page, recording
from numlens.analyses.subspaces.fitting import fit
from numlens.analyses.subspaces.hypotheses import as_hypothesis
from numlens.analyses.subspaces.lab import Lab
from numlens.cli import application
from numlens.core import tasks
from numlens.engine.identity import SMALLER_MODEL
from numlens.errors import Cancelled
from numlens.fitted import subspace_library
from numlens.views.saved import open_link
from numlens.views.view import Note

SMALL = "token=decision&rank=4&families=20&steps=0"


def warned(view):
    return any(isinstance(part, Note) and part.warning and "another" in part.text for part in view.parts)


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
        own = replace(found, made_for=made_for, hypothesis=hypothesis)
        library.findings_of("transfer").put(library.finding_name(own), own)
    view = assert_page_and_script_agree("/subspaces?view=transfer&model=a/b")
    assert (warned(view), view.origins[0].recorded, "latest" in view.origins[0].facts) == (False, False, True)
    earlier = numlens.open_view(f"/subspaces?view=transfer&model=a/b&finding={library.finding_name(own)}-earlier-1")
    assert "earlier" in earlier.origins[0].facts
    assert warned(numlens.open_view("/subspaces?view=transfer&model=a/b&prompt=smaller"))


@pytest.mark.parametrize("view", ["saved", "use", "repair"])
def test_a_model_without_prepared_subspaces_opens_on_its_trained_ones(no_models, fresh_home, view):
    shipped = numlens.list_subspaces()[0].load()
    made_for = replace(shipped.about.made_for, model=replace(shipped.about.made_for.model, name="a/b", fingerprint="0"))
    assert warned(numlens.open_view(f"/subspaces?view={view}&model=a/b"))
    name = subspace_library.keep(
        replace(shipped, about=replace(shipped.about, made_for=made_for), mean=2 * shipped.mean)
    )
    shown = assert_page_and_script_agree(f"/subspaces?view={view}&model=a/b")
    assert (warned(shown), shown.origins[0].facts.startswith("a/b")) == (False, True)
    assert "a/b" in numlens.open_view(str(open_link(subspace_library.SUBSPACES.require(name)))).origins[0].facts
    assert "a/b itself are under “saved”" in str(numlens.open_view("/subspaces?view=rivals&model=a/b"))
    app = run_page("/subspaces?model=a/b")
    assert drawn(app).origins[0].facts.startswith("a/b")
    assert "rivals" in drawn(app.segmented_control("subspaces-view").set_value("rivals").run()).figures


def test_a_form_says_saved_or_resume_only_of_its_own_plan(llama, monkeypatch):
    shipped = numlens.list_subspaces()[0].load()
    subspaces = replace(shipped, mean=3 * shipped.mean)

    def train(model, plan, *_, **__):
        if plan.seed == 2:
            raise Cancelled("Cancelled.")
        subspace_library.keep(subspaces)
        return subspaces

    def words(seed):
        app = run_page(f"/subspaces?view=train&{SMALL}&seed={seed}", llama)
        return " ".join([*(button.label for button in app.button), *(caption.value for caption in app.caption)])

    monkeypatch.setattr(numlens, "train_subspaces", train)
    monkeypatch.setattr(tasks, "_tasks", {})
    for seed in (1, 2):
        app = run_page(f"/subspaces?view=train&{SMALL}&seed={seed}", llama)
        next(button for button in app.button if "up to about" in button.label).click().run()
        tasks.beginning_with("subspaces-train:")[-1].wait()
    tasks.beginning_with("subspaces-train:")[-1].cancel()
    claims = [("is saved" in text, "Resume" in text) for text in map(words, (1, 2, 3))]
    assert claims == [(True, False), (False, True), (False, False)]
    subspace_library.SUBSPACES.delete(subspace_library.name_of(subspaces))
    assert "is saved" not in words(1)


@pytest.mark.parametrize(
    ("setting", "hypothesis", "kind", "dial"),
    [
        ("metric-mass", "two cues", "mass", "unit_shift"),
        ("time", "two cues", "time", "unit_shift"),
        ("decimals", "whole numbers", "number", "number_shift"),
    ],
)
def test_the_dials_open_on_a_pair_of_the_subspaces_own_setting(
    llama, fresh_home, setting, hypothesis, kind, dial, monkeypatch
):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)
    plan = numlens.Plan(2, rank=4, setting=setting, families=20, steps=0)
    subspaces = fit(Lab(llama, numlens.Prompt(), [plan.place]), plan, as_hypothesis(hypothesis, setting))
    link = page.compare_link(subspace_library.SUBSPACES.require(subspace_library.keep(subspaces)))
    pair = numlens.read_pair(link.text("a"), link.text("b"))
    assert (pair.first.kind, subspaces.warning(pair), link.text(dial)) == (kind, None, "2")
    assert not numlens.open_view(str(link), llama).problems
    assert numlens.evaluate_subspaces(llama, subspaces, n=2, mix="natural").setting == setting


@pytest.mark.parametrize("query", ["view=saved&subspaces=nope", "finding=nope", "view=use&subspaces=../x"])
def test_an_unknown_name_is_one_message_and_no_other_result(no_models, query):
    with pytest.raises(numlens.StoredFileError, match="There is no"):
        numlens.open_view(f"/subspaces?{query}")
    shown = drawn(run_page(f"/subspaces?{query}"))
    assert (len(shown.problems), shown.sentence) == (1, "")


def test_compare_refuses_another_models_subspaces(llama):
    shown = drawn(run_page(f"/?unit_shift=2&subspaces={numlens.list_subspaces()[0].name}", llama))
    assert "was made for HuggingFaceTB" in shown.problems[0]
    assert "Edited" not in str(shown)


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
    small = {"rank": 12, "families": 20, "scan_families": 20, "tests": 30, "use_patched": 2, "dial_directions": 1}
    sizes = replace(large, **small, map_patched=2, map_probed=30, map_layers=(1,), scan_ranks=())
    monkeypatch.setitem(recording.SIZES, llama.name, sizes)
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)
    written = recording.record(llama, tmp_path)
    found = {part: numlens.load_finding(part, path) for part, path in zip(sizes.parts, written, strict=True)}
    assert all(one.view().figures for one in found.values())
    assert [rival.near_ties.n for rival in found["rivals"].rivals] == [30] * 5
    assert [run.plan.layer for run in found["scan"].runs] == [2, 1, 3]
