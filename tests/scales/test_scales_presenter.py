"""The Scales page and its script, without a browser."""

import pytest
from multiplication.clicking import buttons, click
from planted_scales import MINI
from presenting import assert_page_and_script_agree, content, drawn, run_page, run_script

import numlens
from numlens.analyses.scales.embedding import DEFAULT_EMBEDDER, LISTED_EMBEDDERS
from numlens.views.links import Link


@pytest.mark.parametrize(
    ("link", "figures", "says"),
    [
        ("/scales?embedder=intfloat/e5-small-v2", 4, "e5-small-v2 spaces x/10 unevenly"),
        ("/scales?view=ranking&scale=quantities", 5, "Of 4 models"),
        (f"/scales?view=all+scales&embedders={MINI}", 1, "The most even choice is stars"),
        ("/scales?view=by+layer&scale=quantities&at_layer=99", 5, "value counts most at layer 24"),
    ],
)
def test_each_view_and_its_script_show_the_recorded_results(no_models, link, figures, says):
    view = assert_page_and_script_agree(link)
    assert (len(view.figures), says in view.sentence, view.origins[0].recorded) == (figures, True, True)


def test_each_figure_is_pinned_with_its_own_sentence_and_layer(no_models):
    layers, view = numlens.recorded_layers("smollm2"), numlens.open_view("/scales?view=by+layer&at_layer=3")
    panels, third = {panel.chart.name: panel for panel in view.panels if panel.chart}, layers.at(3)
    assert {name: panel.sentence for name, panel in panels.items()} == {
        "scale-by-layer": layers.sentence,
        "scale-map": third.sentence,
        "scale-matrix": third.sentence,
        "scale-steps": third.step_sentence,
        "scale-fits": third.fit_sentence,
    }
    assert "after block 3" in panels["scale-map"].origins[0].facts


def test_a_model_without_a_recording_shows_anothers_and_says_so(no_models):
    view = assert_page_and_script_agree("/scales?view=by+layer&model=smollm3")
    assert "smollm3 has no result for this scale yet, so this is SmolLM2-1.7B-Instruct's." in str(view)
    assert view.origins[0].recorded


def test_ones_own_scale_is_embedded_on_a_click_whatever_other_names_are_mistyped(models, no_cache, monkeypatch):
    monkeypatch.setattr("numlens.engine.downloads._download", lambda name, *_, **__: raise_unknown(name))
    own = {"levels": "poor, fair, good", "frames": "It is {x}."}
    names = ["nobody/unknown", "no name", models("llama").name, MINI]
    link = Link("Scales", Link.to("Scales", view="ranking", scale="your own", **own).query | {"embedders": names})
    assert f"Not measured yet in {MINI}: up to 3 sentences to embed." in str(numlens.open_view(link))
    view = drawn(click(run_page(link), "Embed them"))
    assert view.sentence == numlens.analyse_scale(numlens.load_embedder(MINI), numlens.make_scale(**own)).sentence
    for message, cause in zip(view.problems, ("Unknown model", "nor a hub name", "no sentence embedder"), strict=True):
        assert cause in message
    other_scale = drawn(run_page(link.choosing(levels="low, mid, high")))
    assert not [message for message in other_scale.problems if "Unknown model" in message]  # that job ran another


def raise_unknown(name):
    raise numlens.ModelError(f"Unknown model: {name}.")


def test_a_language_model_runs_by_layer_on_a_click(models):
    model, link = models("llama"), "/scales?view=by+layer&scale=stars&topics=tea,+rain"
    view = drawn(click(run_page(link, model), "Embed them"))
    assert (
        view.sentence
        == numlens.analyse_layers(model, numlens.make_scale("stars", topics="tea, rain").thinned()).sentence
    )
    assert content(run_script(link, model)["view"]) == content(view)


def test_a_measured_embedders_script_gives_the_pages_figures():
    numlens.analyse_scale(numlens.load_embedder(MINI), numlens.make_scale(topics="hotel, film"))
    assert not assert_page_and_script_agree(f"/scales?embedder={MINI}&topics=hotel,+film").origins[0].recorded


def test_visitors_get_recorded_results_only(no_models, monkeypatch):
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    page = run_page("/scales?scale=your+own&embedder=/etc&frames=Is+{x}")
    assert drawn(page).sentence == numlens.recorded_scale(DEFAULT_EMBEDDER).sentence
    assert (page.selectbox[0].options, len(page.text_area)) == (list(LISTED_EMBEDDERS), 0)
    assert "Embed them" not in buttons(page)
