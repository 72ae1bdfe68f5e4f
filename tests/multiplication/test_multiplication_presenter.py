"""The Multiplication page and its script, without a browser."""

import copy
import gc
import weakref
from dataclasses import replace

import pytest
from multiplication.clicking import buttons, click, rerun
from presenting import assert_page_and_script_agree, content, drawn, run_page, run_script

import numlens
from numlens.analyses.multiplication import asking, defaults
from numlens.analyses.multiplication.stimuli import render, to_png
from numlens.analyses.multiplication.studies import PRODUCT_STUDIES
from numlens.analyses.strategies.preferences import PROBES
from numlens.analyses.strategies.results import ADAPTER_STUDIES
from numlens.core import tasks
from numlens.views.links import Link


def link(view, **choices):
    return Link.to("Multiplication", view=view, **choices)


@pytest.fixture
def short_replies(monkeypatch):
    """A random model never ends one."""
    monkeypatch.setattr(asking, "finished", lambda reply: True)
    monkeypatch.setattr(tasks, "_tasks", {})


@pytest.mark.parametrize(
    ("chosen", "figures", "says"),
    [
        (link("one product", left="764", right="583"), 0, "764 × 583 = 445412, of load 36, came out right in 0 of 5"),
        (link("many products", against="digit multiplications"), 3, "gets 78% right"),
        (link("strategy probe", probe="image, image model", left="99", right="99"), 2, "Given 100 products as images"),
        (link("strategy adapters"), 3, "Accuracy is 10% with no adapter"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_each_view_and_its_script_show_the_recorded_results(no_models, chosen, figures, says):
    view = assert_page_and_script_agree(chosen.choosing(model="smollm2"))
    assert (len(view.figures), says in view.sentence) == (figures, True)
    assert view.origins and all(origin.recorded for origin in view.origins)
    assert not [part for part in view.parts if "another model" in str(part) or "has answered" in str(part)]


@pytest.mark.parametrize(
    ("view", "notice"),
    [
        ("one product", "Until smollm3 has answered, the recorded answer of SmolLM2-1.7B-Instruct is shown."),
        ("many products", "SmolLM3-3B has no such result yet, so this is another model's."),
        ("strategy probe", "SmolLM3-3B has no such result yet, so this is another model's."),
    ],
)
def test_a_model_without_a_recording_shows_anothers_and_says_so(no_models, fresh_home, view, notice):
    assert notice in str(numlens.open_view(link(view, model="smollm3")))


def test_a_models_own_study_and_probe_open_whatever_their_size(models, short_replies, fresh_home):
    model = models("llama")
    study = numlens.study_products([(model, "text")], numlens.ProductSet(3, seed=5))
    study.save()
    probe = numlens.probe_strategies(model, n=2, seed=5)
    for view, result in {"many products": study, "strategy probe": probe}.items():
        shown = numlens.open_view(link(view, model=model.name), model)
        assert (shown.sentence, shown.origins[0].recorded) == (result.sentence, False)
        assert "another model" not in str(shown)
        assert numlens.open_view(link(view, model="smollm2", left="x")).origins[0].recorded
    picked = numlens.open_view(link("many products", model=model.name, products="recorded"))
    assert "has its own among the saved ones" in str(picked)


def test_the_users_newest_adapter_study_opens_before_the_recorded_one(no_models, fresh_home):
    recorded = numlens.recorded_adapter_study()
    ADAPTER_STUDIES.put("adapters-mine", replace(recorded, plan=replace(recorded.plan, seed=9)))
    page = run_page(link("strategy adapters"))
    assert "seed 9" in drawn(page).origins[0].facts
    assert "Ask it" not in buttons(page)  # it has no adapters on this machine
    assert numlens.open_view(link("strategy adapters", adapters="recorded")).origins[0].recorded


def test_the_script_of_one_product_prints_each_answer(no_models, capsys):
    run_script(link("one product", left="764", right="583"))
    printed = capsys.readouterr().out
    for modality in ("text", "words", "image", "image-words", "audio"):
        assert f"{modality}: {numlens.recorded_product(764, 583, modality).sentence}" in printed


def test_each_figure_is_pinned_by_its_model_and_with_its_own_sentence(no_models):
    view, study = numlens.open_view(link("many products", against="carries")), numlens.load_product_study()
    first, second, failures, _ = view.panels
    assert second.chart.label == "Load curves of SmolVLM-256M-Instruct"
    assert f"through 50% at {study.runs[0].fits['carries'].half.value:.1f} carries" in first.sentence
    assert view.sentence == first.sentence  # the finding is of the count that its figure shows
    assert "SmolVLM" in second.sentence
    assert failures.sentence.startswith("Of 1,400 questions, the product was right in 718,")


@pytest.mark.parametrize(
    "chosen",
    [
        link("many products", products="no"),
        link("strategy probe", saved_probe="no"),
        link("strategy adapters", adapters="no"),
    ],
)
def test_an_unknown_name_is_a_message_and_no_other_result(no_models, chosen):
    view = drawn(run_page(chosen))
    assert (view.sentence, ["There is no" in message for message in view.problems]) == ("", [True])


def test_a_bad_operand_leaves_the_probe_shown(no_models):
    view = numlens.open_view(link("strategy probe", left="4.5"))
    assert (len(view.figures), "not a whole number" in view.problems[0]) == (2, True)


def test_a_product_is_asked_live_in_every_modality_until_a_model_is_unloaded(models, seeing, hearing, short_replies):
    defaults.fetch(defaults.VOICE)
    chosen = link("one product", left="1,200", right="six", image_model=seeing.name, audio_model=hearing.name)
    for role, model in {"image": seeing, "audio": hearing}.items():
        tasks.start(f"model:{model.name} ({role})", lambda _, model=model: model).wait()
    page = rerun(run_page(chosen, models("llama")))
    assert drawn(page).sentence.startswith("1200 × 6 = 7200, of load 15, came out right in 0 of 5")
    assert drawn(page).sentence == run_script(chosen, models("llama"))["view"].sentence
    next(button for label, button in buttons(page).items() if "Unload" in label and "hearing" in label).click()
    assert "of 4 modalities" in drawn(rerun(page)).sentence
    assert any(label.startswith("Load") and label.endswith("to hear speech") for label in buttons(page))


def test_ones_own_picture_is_read_or_refused(seeing, short_replies):
    page = run_page(chosen := link("your own picture or sound", image_model=seeing.name))
    page.file_uploader[0].set_value(("torn.png", b"\x89PNG", "image/png"))
    assert "is damaged or is no image" in drawn(rerun(page)).problems[0]
    page.file_uploader[0].set_value(("own.png", to_png(render("3 × 4")), "image/png"))
    assert drawn(rerun(rerun(page))).sentence == numlens.multiply_own(seeing, render("3 × 4")).sentence
    assert "numlens.multiply_own" in numlens.view_script(chosen)
    assert run_script(chosen)["view"].parts == []


def test_an_upload_outlives_a_look_at_another_view(seeing, short_replies):
    page = run_page(link("your own picture or sound", image_model=seeing.name))
    page.file_uploader[0].set_value(("own.png", to_png(render("3 × 4")), "image/png"))
    sentence = drawn(rerun(rerun(page))).sentence
    for view in ("strategy adapters", "your own picture or sound"):
        page.query_params["view"] = view
        rerun(page)
    assert page.file_uploader[0].value is None
    assert drawn(page).sentence == sentence != ""
    assert drawn(click(page, "Remove")).sentence == ""


def test_a_study_runs_on_a_click_is_then_shown_and_is_not_offered_once_deleted(models, short_replies, fresh_home):
    model = models("llama")
    chosen = link("many products", products="recorded", products_new="true", products_n="3", forms="numerals")
    page = click(click(run_page(chosen, model), "Run the study"), "It is done: show it")
    study = numlens.study_products([(model, "text")], numlens.ProductSet(3))
    assert content(drawn(page)) == content(study.view()) == content(run_script(drawn(page).link)["view"])
    assert not drawn(page).origins[0].recorded
    PRODUCT_STUDIES.delete(study.name)
    offered = buttons(run_page(chosen, model))
    assert "Run the study" in offered
    assert "It is done: show it" not in offered


@pytest.mark.parametrize(("view", "button"), [("many products", "Run the study"), ("strategy probe", "Run the probe")])
def test_a_jobs_button_keeps_no_unloaded_model_in_memory(seeing, short_replies, monkeypatch, view, button):
    from numlens.ui.models import unload

    monkeypatch.setattr(numlens, "probe_product", lambda *_: numlens.recorded_probes()[2].items[0])
    key = f"{seeing.name} (image)"
    task = tasks.start(f"model:{key}", lambda _: copy.copy(seeing))
    task.wait()
    in_memory = weakref.ref(task.result)
    choices = {"products_new": "true", "forms": "image of numerals", "probe": "image, image model"}
    page = run_page(link(view, image_model=seeing.name, **choices))
    assert button in buttons(page)
    unload(key)
    gc.collect()
    assert in_memory() is None


def test_a_probe_runs_on_a_click_and_is_listed_beside_the_recorded_ones(models, fresh_home):
    model, chosen = models("llama"), link("strategy probe", probe_n="2", probe_seed="7", left="1,200")
    page = click(run_page(chosen, model), "Run the probe")
    *recorded, saved = PROBES.list()
    assert content(drawn(page)) == content(saved.load().view()) == content(run_script(chosen, model)["view"])
    assert numlens.probe_product(model, 1200, 36).sentence in str(drawn(page))
    picker = page.selectbox(key="multiplication-saved_probe")
    assert picker.options == [one.label for one in (*recorded, saved)]
    picker.set_value("probe-image")
    assert drawn(rerun(page)).sentence == numlens.recorded_probes()[2].sentence


def test_a_cancelled_training_is_offered_to_resume_only_beside_its_own_plan(models, cheap_copies):
    sizes = {"adapter_traces": "2000", "adapter_tests": "2", "adapter_rank": "1", "adapter_model": models("llama").name}
    page = run_page(link("strategy adapters", adapters_new="true", **sizes))
    buttons(page)["Train 8 adapters"].click()
    buttons(rerun(page, wait=False))["Cancel"].click()
    assert "Resume: train 8 adapters" in buttons(rerun(rerun(page, wait=False)))
    page.number_input(key="multiplication-adapter_rank").set_value(2)
    assert "Train 8 adapters" in buttons(rerun(page))
    assert not [message for message in page.info if "Cancelled" in message.value]


def test_a_public_server_offers_no_download_upload_or_job(no_models, monkeypatch):
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    page = run_page(link("one product", image_model="other/model"))
    assert not [label for label in buttons(page) if label.startswith(("Download", "Load", "Unload"))]
    assert page.selectbox(key="multiplication-image_model").options == ["SmolVLM-256M-Instruct"]
    assert "takes no pictures or sounds" in run_page(link("your own picture or sound")).info[0].value
    page = run_page(link("many products", products_new="true"))
    assert not page.toggle and not page.number_input
