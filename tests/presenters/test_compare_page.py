import json
import math
import re
from dataclasses import replace
from unittest import mock

import pytest
import torch
from presenting import assert_page_and_script_agree, drawn, run_page
from typer.testing import CliRunner

import numlens
from numlens.analyses.compare import view as views
from numlens.analyses.compare.balance import Balance
from numlens.analyses.compare.effects import dial_names
from numlens.analyses.compare.examples import CHOSEN, chosen_errors, example_pairs, examples_of
from numlens.analyses.compare.options import TABS, CompareOptions
from numlens.analyses.compare.panels import PANELS
from numlens.analyses.compare.shown import ShownPair
from numlens.analyses.compare.study import Comparison
from numlens.cli.application import app as command_line
from numlens.core import tasks
from numlens.engine.identity import SHORT_NAMES
from numlens.fitted import subspace_library
from numlens.interventions.edits import Edits
from numlens.task.results import DIAL_POSITIONS
from numlens.views.links import Link

PAIR = "/?a=7+km&b=30+m"


def needles(app):
    """The margins that the balance shows, by needle."""
    html = "".join(element.proto.body for element in app.get("html"))
    return dict(re.findall(r'nl-reading nl-(\w+)"[^>]* data-margin="(.*?)"', html))


def undo_buttons(app):
    buttons = [button for button in app.button if (button.key or "").startswith("undo-")]
    return {button.label.replace("\\", "").removesuffix(" ✕"): button for button in buttons}


@pytest.fixture
def no_page_links(monkeypatch):
    """The test runner forgets the pages between runs."""
    monkeypatch.setattr("streamlit.delta_generator.DeltaGenerator.page_link", lambda *_, **__: None)
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("choices", "figures"),
    [
        ("unit_shift=2&number=swap&repair=true&head=2.1&panel=layers&details=true", "lens-control"),
        ("lens=all", "token-lens"),
        ("ablate=L1.N3&silence=unit&family=unit&rule=99&neuron=2.5", "neurons activation-map tug-of-war family-rules"),
        ("patch=1.second-unit&source=9+mm+vs+4+km", "flow heads"),
        ("spellings=true", "spelling"),
        ("dial=number", "dial-curve"),
    ],
)
def test_page_and_script_agree_on_the_panel_that_a_links_choices_open(llama, choices, figures):
    view = assert_page_and_script_agree(f"{PAIR}&{choices}", llama)
    assert set(view.figures) == {"balance", *figures.split()}


def test_every_tab_has_its_panel_and_its_own_options():
    assert list(TABS) == list(PANELS)
    options = [option for tab in TABS.values() for option in tab.options]
    assert len(set(options)) == len(options)
    assert set(options) <= set(CompareOptions.model_fields)


def test_edits_act_together_but_a_patch_beside_them_is_made_apart(llama):
    patch = (1, "second-unit", ("9 mm", "4 km"))
    link = f"{PAIR}&patch=1.second-unit&source=9+mm+vs+4+km"
    patched = numlens.compare(llama, "7 km", "30 m", patch=patch)
    others = numlens.compare(llama, "7 km", "30 m", shift={"unit": 2}, heads="2.1")
    for choices, expected in (("", patched), ("&unit_shift=2&head=2.1", others)):
        view = numlens.open_view(link + choices, llama)
        needle = next(trace for trace in view.figures["balance"].data if trace.name == "With the edit")
        assert needle.x[0] == expected.edited.margin
        assert f"the real patch gives {patched.edited.margin - patched.margin:+z.2f}" in view["flow"].about


def test_only_the_verdict_and_the_open_panel_are_computed(llama):
    with mock.patch.object(Comparison, "_remembered", autospec=True, side_effect=Comparison._remembered) as asked:
        run_page(f"{PAIR}&unit_shift=1", llama)
    assert list(dict.fromkeys(call.args[1] for call in asked.call_args_list)) == ["outcome", "edited", "control"]


def test_each_edit_has_its_own_undo_and_reset_clears_them_all(llama):
    app = run_page(f"{PAIR}&ablate=L1.N3&ablate=99.5&head=L2.H1&patch=1.next&silence=unit", llama)
    (problem,) = drawn(app).problems
    assert problem.startswith("There is no neuron 99.5")
    both = numlens.compare(llama, "7 km", "30 m", ablate="1.3", heads="2.1", silence="unit")
    assert needles(app)["edited"] == f"{both.edited.margin:+z.2f}"
    assert list(undo_buttons(app)) == [
        "Neuron 1.3 off",
        "~~Neuron 99.5 off~~ not made",
        "Family “unit” silenced",
        "Head 2.1 off",
        "Patch at 1.next (made apart)",
    ]
    undo_buttons(app)["Neuron 1.3 off"].click().run()
    assert (drawn(app).link.query["ablate"], drawn(app).link.query["head"]) == (["99.5"], ["L2.H1"])
    next(button for button in app.button if button.label == "Reset all edits").click().run()
    assert drawn(app).link.query.keys() == {"a", "b", "model", "panel"}
    assert (drawn(app).link.text("panel"), undo_buttons(app), "edited" in needles(app)) == ("neurons", {}, False)


@pytest.mark.parametrize(
    ("model", "choices", "reason"),
    [("llama", "prompt=smaller&silence=unit", "no families"), ("qwen3", "think=3&unit_shift=2", "thinks first")],
)
def test_an_edit_that_cannot_be_made_says_so_and_blocks_no_other(models, llama, model, choices, reason):
    app = run_page(f"{PAIR}&examples=false&panel=layers&head=1.1&{choices}", models(model))
    assert sum("not made" in label for label in undo_buttons(app)) == 1
    assert any(reason in caption.value for caption in app.caption)
    assert "head 1.1 switched off" in drawn(app)["balance"].about
    assert not drawn(app).problems


def test_bad_input_gets_one_message_and_the_edits_stay(llama):
    app = run_page(f"{PAIR}&unit_shift=2&prompt=nope", llama)
    assert "prompt" in app.toast[0].value
    for text, cause in (("", "empty"), ("tall", "no number"), ("30 m", "same text"), ("1" * 201, "200")):
        app.text_input("compare-a").set_value(text).run()
        (problem,) = drawn(app).problems
        assert cause in problem
        assert app.text_input("compare-a").value == text
    app.text_input("compare-a").set_value("6 km").run()
    assert needles(app)["edited"] == f"{numlens.compare(llama, '6 km', '30 m', shift={'unit': 2}).edited.margin:+z.2f}"


def test_an_own_template_works_at_once_and_its_dials_wait_for_subspaces(llama, fresh_home):
    app = run_page(Link.to("Compare", prompt="own template", template="min({q1}) =", unit_shift="2"), llama)
    assert "lacks {q2}" in drawn(app).problems[0]
    app.text_area("compare-template").set_value("min({q1}, {q2}) =").run()
    expected = numlens.compare(llama, "110 cm", "1.2 m", prompt=numlens.Prompt("min({q1}, {q2}) ="))
    assert (drawn(app).sentence, drawn(app).problems) == (expected.verdict.sentence, [])
    assert list(undo_buttons(app)) == ["~~Unit dial ×100~~ not made"]
    assert any("have none yet" in info.value for info in app.info)


def test_saved_subspaces_are_offered_where_none_are_prepared(llama, monkeypatch, tmp_path):
    subspaces = subspace_library.prepared_of(llama.name)
    monkeypatch.setenv("NUMLENS_HOME", str(tmp_path))
    subspace_library.keep(subspaces)
    app = run_page(PAIR, llama)
    assert app.selectbox("compare-subspaces").options
    assert not app.info


def test_the_dials_of_decimals_have_their_own_names(llama):
    subspaces = subspace_library.prepared_of(llama.name)
    decimals = replace(subspaces, about=replace(subspaces.about, setting="decimals"))
    assert list(dial_names(subspaces).values()) == ["number", "unit"]
    result = numlens.compare(llama, "9.11", "9.9", subspaces=decimals, shift={"number": 2, "unit": -0.5})
    assert result.effect().words == "the digits dial at ×100 and the place-value dial at ÷3.2"


def test_another_models_subspaces_are_one_message(llama):
    (problem,) = drawn(run_page("/?unit_shift=2&subspaces=two-globals-layer14-rank24-e68c73", llama)).problems
    assert "was made for" in problem


def test_the_repair_declines_units_that_it_was_not_fitted_to(llama):
    view = drawn(run_page("/?a=3+h&b=90+min&repair=true", llama))
    assert "The repair declines, and changes nothing: it was not fitted to h." in str(view)


@pytest.mark.parametrize("model", [name for name in SHORT_NAMES if examples_of(name)])
def test_examples_answer_without_the_model_and_the_chosen_ones_say_so(no_models, model):
    assert tuple(example.texts for example in examples_of(model)) == example_pairs(model)
    for example in examples_of(model):
        link = Link.to("Compare", model=model, a=example.texts[0], b=example.texts[1])
        view = numlens.open_view(link.choosing(panel="neurons"))
        verdict, chosen = example.verdict, example.texts in chosen_errors(model)
        assert (view.sentence, view.origins[0].recorded) == (verdict.sentence, True)
        assert {"balance", "neurons", "tug-of-war"} <= set(view.figures)
        assert ("activation-map" in view) == bool(verdict.pair.first.unit)
        assert (CHOSEN in view.origins[0].facts) == chosen
        if chosen:
            assert verdict.correct is False
            assert verdict.outcome.margin * verdict.outcome.swapped_margin > 0
    app = run_page(f"/?model={model}")
    assert [button.label for button in app.button].count("Download and load it") == 1
    next(button for button in app.button if button.label.startswith("900")).click().run()
    assert drawn(app).sentence == next(e for e in examples_of(model) if e.texts[0].startswith("900")).verdict.sentence
    assert not drawn(app).problems


@pytest.mark.parametrize("model", SHORT_NAMES)
def test_the_page_opens_on_an_error_and_a_link_with_choices_keeps_its_old_pair(no_models, monkeypatch, model):
    monkeypatch.setenv("NUMLENS_MODEL", model)
    assert "and it is wrong" in drawn(run_page("/")).sentence == numlens.open_view("/").sentence
    assert "110 cm is 1.1 m" in numlens.open_view(f"/?model={model}").sentence


@pytest.mark.parametrize("panel", TABS)
def test_every_panel_opens_without_the_model(no_models, panel):
    link = f"/?model=smollm3&a=4500+g&b=3+kg&unit_shift=2&panel={panel}"
    page = drawn(run_page(link))
    assert (page.problems, page.figures.keys()) == ([], numlens.open_view(link).figures.keys())
    assert ("This needs the model." in str(page)) == (panel == "tools")


def test_every_position_of_the_examples_dials_is_recorded():
    for example in examples_of("smollm3"):
        for cue in ("number", "unit"):
            curve = example.dial_curve(cue)
            assert list(curve.margins) == DIAL_POSITIONS
            assert curve.margins[2] == example.effect_of(Edits(shift={cue: 2})).margin != example.outcome.margin
    both = CompareOptions(model="smollm3", a="4500 g", b="3 kg", unit_shift=2, number_shift=2)
    shown = ShownPair.of(both, None)
    assert shown.effect().words == "the unit dial at ×100"
    assert [entry.edit.option for entry in shown.waiting] == ["number_shift"]


def test_each_sentence_about_an_edit_agrees_with_its_needles():
    said = set()
    for example in examples_of("smollm3"):
        verdict = example.verdict
        for recorded in example.effects:
            scale = Balance(verdict, recorded.effect)
            sentence = recorded.effect.sentence(verdict)
            before, after = scale.answer.margin, scale.edited.margin
            meanings = {
                "too close to call": abs(after) < 0.25,
                "now picks": before * after < 0,
                "hardly moves": abs(after - before) < 0.25,
                "moves towards": 0 < after / before < 1,
                "even surer": after / before > 1,
                "neither answer": recorded.effect.orders[0].neither,
            }
            (phrase,) = (phrase for phrase in meanings if phrase in sentence)
            said.add(phrase)
            assert meanings[phrase], sentence
            assert 0 < scale.position(after) < 1
            percent = float(re.search(r"([\d.]+)%", scale.edited.reading)[1])
            assert percent == pytest.approx(100 / (1 + math.exp(-abs(after))), abs=0.5)
            assert scale.edited.choice in sentence
    assert len(said) >= 4


def test_a_tour_of_a_model_without_examples_shows_anothers_under_its_name(no_models):
    origin = numlens.open_view("/tour?model=Qwen/Qwen3-4B-Base").origins[0]
    assert str(origin).startswith(f"Recorded result from {numlens.DEFAULT_MODEL}")


def test_a_link_starts_no_download(no_models):
    app = run_page("/?model=nobody/nothing")
    assert "is not on this machine yet" in app.info[0].value
    assert not drawn(app).sentence


def test_a_studys_pair_shows_its_stored_margins_without_the_model(no_models):
    row = numlens.Study.load("metric-mass").rows.iloc[7]
    app = run_page(Link.to("Compare", model="smollm2", a=row["first"], b=row["second"]))
    assert needles(app) == {"answer": f"{row['margin']:+z.2f}"}
    assert f"Other order: {row['swapped_margin']:+z.2f}" in str(drawn(app))
    assert "Stored in the study metric-mass" in drawn(app).origins[0].facts
    assert not numlens.open_view(Link.to("Compare", a=row["first"], b=row["second"], prompt="smaller")).sentence


def test_visitors_see_nothing_of_the_hosts_studies_and_load_no_folder(no_models, fresh_home, monkeypatch, llama):
    study = numlens.Study.load("metric-length-natural")
    rows = study.rows.copy()
    rows.loc[0, ["first", "second"]] = ["77 yd", "3 mi"]
    replace(study, rows=rows.loc[[*rows.index, 0]], about=replace(study.about, n=len(rows) + 1)).keep("secret")
    links = ("/?a=77+yd&b=3+mi", "/tour?step=3&a=900+cm&b=2+m")
    links = [f"{link}&model=smollm2" for link in links]
    assert all("secret" in str(numlens.open_view(link)) for link in links)
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    assert not any("secret" in str(drawn(run_page(link))) for link in links)
    app = run_page(Link.to("Compare", model=llama.name))
    assert "does not offer" in drawn(app).problems[0]
    assert "Download and load it" not in [button.label for button in app.button]


def test_the_lens_shows_every_layer_and_a_token_only_above_those_that_read_one():
    verdict = examples_of("smollm3")[0].verdict
    lens = verdict.outcome.lens
    figure = views.lens_chart(verdict).figure
    assert list(figure.data[0].y) == [row.margin for row in lens]
    reading = [row.layer for row in lens if row.probability >= 0.01]
    assert 0 < len(reading) < len(lens) / 2
    assert [layer for layer, opacity in enumerate(figure.data[0].marker.opacity) if opacity == 1] == reading
    assert list(figure.layout.xaxis2.tickvals) == reading


def test_the_lens_at_any_token_is_the_models_own_ending_on_that_layers_output(llama):
    result = numlens.compare(llama, "7 km", "30 m")
    (parting,) = result.token_lens("decision").readings
    assert [tokens[0][0] for tokens in parting.top] == [row.top[0][0] for row in result.lens]
    question = result.token_lens().readings
    assert "".join(reading.token for reading in question).startswith("Which is larger, 7 km or 30 m?")

    printed = CliRunner().invoke(command_line, ["compare", "7 km", "30 m", "--model", llama.name, "--lens=5", "--json"])
    (in_examples,) = json.loads(printed.stdout)["token_lens"]["readings"]
    network = llama.network
    with torch.no_grad():
        states = network(result.sequences[:1], output_hidden_states=True).hidden_states
        expected = network.lm_head(network.model.norm(states[2][0, 5])).softmax(0).topk(5).values
    assert [probability for _, probability in in_examples["top"][1]] == pytest.approx(expected.tolist(), rel=0.05)
    for token, cause in ((10**6, "no token 1000000"), ("nowhere", "Unknown token")):
        with pytest.raises(numlens.InputError, match=cause):
            result.token_lens(token)


def test_a_dial_draws_only_its_own_parts_and_stops_no_other_visitors_curve(llama, no_models, no_page_links):
    visitors = [run_page(f"/?a={numeral}+cm&b=3+m", llama) for numeral in (41, 42)]
    with mock.patch("numlens.ui.verdict.answer") as whole_run:
        views_after = [drawn(app.select_slider("compare-unit_shift").set_value(2.0).run()) for app in visitors]
    assert not whole_run.called
    edited = numlens.compare(llama, "41 cm", "3 m", shift={"unit": 2}).edited.margin
    assert f"Edited: {edited:+z.2f}" in str(views_after[0])
    assert (views_after[0].link.text("unit_shift"), set(views_after[0].figures)) == ("2.0", {"balance", "lens-control"})
    ahead = tasks.beginning_with("dial:")
    assert [task.cancelling for task in ahead] in ([False, False], [False])  # the first may have finished
    for task in ahead:
        task.cancel()
        task.wait()
