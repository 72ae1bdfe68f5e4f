from dataclasses import replace

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens
from numlens.analyses.compare import view as panels
from numlens.analyses.compare.examples import CHOSEN, chosen_errors, example_pairs, examples_of, recorded_examples
from numlens.analyses.compare.study import Comparison
from numlens.engine.identity import SHORT_NAMES
from numlens.views.links import Link

PAIR = "/?a=7+km&b=30+m"


def metrics(app):
    return {one.label.replace("\\", ""): one.value.replace("\\", "") for one in app.metric}


def test_page_and_script_agree_with_every_panel_open(llama):
    choices = "unit_shift=2&number=swap&repair=true&ablate=L1.N3&silence=unit&family=unit&rule=99&head=2.1"
    more = "neuron=2.5&curve=first&spellings=true&patch=1.second-unit&source=9+mm+vs+4+km"
    view = assert_page_and_script_agree(f"{PAIR}&{choices}&{more}", llama)
    wanted = "lens-control activation-map tug-of-war family-rules flow heads tipping-point spelling"
    assert set(wanted.split()) <= set(view.figures)
    edits = {"shift": {"unit": 2}, "swap": {"number": ("900 km", "2 mm")}, "ablate": [(1, 3)], "heads": [(2, 1)]}
    result = numlens.compare(llama, "7 km", "30 m", repair=True, silence="unit", **edits)
    assert view["edited"].readings[0].value == f"{result.edited.margin:+z.2f}"
    patched = numlens.compare(llama, "7 km", "30 m", patch=(1, "second-unit", ("9 mm", "4 km")))
    assert f"the real patch gives {patched.edited.margin - patched.margin:+z.2f}" in view["flow"].about


def test_the_verdict_is_drawn_before_anything_slower_runs(llama, monkeypatch):
    from numlens.ui import text

    order = []
    monkeypatch.setattr(text, "finding", lambda sentence: order.append("verdict"))
    for name in ("edited", "control", "greedy", "neurons", "heuristics", "heads"):
        read = getattr(Comparison, name).fget
        monkeypatch.setattr(Comparison, name, property(lambda self, n=name, read=read: order.append(n) or read(self)))
    run_page(f"{PAIR}&unit_shift=1", llama)
    assert list(dict.fromkeys(order))[:3] == ["verdict", "edited", "control"]
    assert {"neurons", "heuristics", "heads"} <= set(order)


def test_a_switch_turns_off_a_neuron_or_head_however_the_link_writes_it(llama):
    result = numlens.compare(llama, "7 km", "30 m")
    neuron, head = result.neurons[0], result.heads[0]
    app = run_page(f"{PAIR}&ablate=L{neuron.layer}.N{neuron.index}&ablate=99.1&head=L{head.layer}.H{head.index}", llama)
    assert drawn(app).problems[0].startswith("There is no neuron 99.1")
    both = numlens.compare(llama, "7 km", "30 m", ablate=[neuron.name], heads=[head.name])
    assert metrics(app)["Edited"] == metrics(app)["After"] == f"{both.edited.margin:+z.2f}"
    for key in (f"compare-ablate-{neuron.name}", f"compare-head-{head.name}"):
        assert app.toggle(key).value
        app.toggle(key).set_value(False).run()
    assert "Edited" not in metrics(app)
    assert drawn(app).link.query["ablate"] == ["99.1"]


def test_bad_input_gets_one_message_and_the_edits_stay(llama):
    app = run_page(f"{PAIR}&unit_shift=2&prompt=nope", llama)
    assert "prompt" in app.toast[0].value
    for text, cause in (("", "empty"), ("tall", "no number"), ("30 m", "same text"), ("1" * 201, "200")):
        app.text_input("compare-a").set_value(text).run()
        (problem,) = drawn(app).problems
        assert cause in problem
        assert app.text_input("compare-a").value == text
    app.text_input("compare-a").set_value("6 km").run()
    assert metrics(app)["Edited"] == f"{numlens.compare(llama, '6 km', '30 m', shift={'unit': 2}).edited.margin:+z.2f}"


def test_an_own_template_works_at_once_and_its_dials_wait_for_subspaces(llama, fresh_home):
    app = run_page(Link.to("Compare", prompt="own template", template="min({q1}) =", unit_shift="2"), llama)
    assert "lacks {q2}" in drawn(app).problems[0]
    app.text_area("compare-template").set_value("min({q1}, {q2}) =").run()
    expected = numlens.compare(llama, "110 cm", "1.2 m", prompt=numlens.Prompt("min({q1}, {q2}) ="))
    assert (drawn(app).sentence, drawn(app).problems) == (expected.verdict.sentence, [])
    assert (app.slider("compare-unit_shift").value, app.slider("compare-unit_shift").disabled) == (2, True)


def test_another_models_subspaces_are_one_message(llama):
    (problem,) = drawn(run_page("/?unit_shift=2&subspaces=two-globals-layer14-rank24-e68c73", llama)).problems
    assert "was made for" in problem


def test_the_repair_declines_units_that_it_was_not_fitted_to(llama):
    (warning,) = run_page("/?a=3+h&b=90+min&repair=true", llama).warning
    assert warning.value.replace("\\", "") == "The repair declines, and changes nothing: it was not fitted to h."


@pytest.mark.parametrize("model", [name for name in SHORT_NAMES if examples_of(name)])
def test_examples_answer_without_the_model_and_the_chosen_ones_say_so(no_models, model):
    assert tuple(example.texts for example in examples_of(model)) == example_pairs(model)
    for example in examples_of(model):
        view = numlens.open_view(Link.to("Compare", model=model, a=example.texts[0], b=example.texts[1]))
        verdict, chosen = example.verdict, example.texts in chosen_errors(model)
        assert (view.sentence, view.origins[0].recorded) == (verdict.sentence, True)
        insides = {"tug-of-war", "flow", "heads"} if example.heuristics else set()
        assert {"lens", *insides} <= set(view.figures)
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
    assert metrics(app) == {"Margin": f"{row['margin']:+z.2f}", "Other order": f"{row['swapped_margin']:+z.2f}"}
    assert f"by {abs(row['margin']):.2f} nats" in drawn(app).sentence
    assert "Stored in the study metric-mass" in drawn(app).origins[0].facts
    assert not numlens.open_view(Link.to("Compare", a=row["first"], b=row["second"], prompt="smaller")).sentence


def test_visitors_see_nothing_of_the_hosts_studies_and_load_no_folder(no_models, fresh_home, monkeypatch, llama):
    study = numlens.Study.load("metric-length-natural")
    rows = study.rows.assign(first="77 yd", second="3 mi", first_unit="yd", second_unit="kg")
    rows.loc[0, "first_unit"] = "lb"
    replace(study, rows=rows.loc[[*rows.index, 0]], about=replace(study.about, n=len(rows) + 1)).keep("secret")
    links = ("/?a=77+yd&b=3+mi", "/?a=5+kg&b=8+lb", "/tour?step=3&a=5+kg&b=8+lb")
    links = [f"{link}&model=smollm2" for link in links]
    assert all("secret" in str(numlens.open_view(link)) for link in links)
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    assert not any("secret" in str(drawn(run_page(link))) for link in links)
    app = run_page(Link.to("Compare", model=llama.name))
    assert "does not offer" in drawn(app).problems[0]
    assert "Download and load it" not in [button.label for button in app.button]


def test_the_lens_folds_away_only_layers_that_read_nothing():
    verdict = recorded_examples()[0].verdict
    lens, start = verdict.outcome.lens, panels.folded_layers(verdict.outcome)
    assert start > len(lens) / 2
    assert all(row.probability < 0.01 for row in lens[:start])
    folded = panels.lens_chart(verdict).figure
    assert list(folded.data[0].y) == [row.margin for row in lens[start:]]
    assert f"0 to {start - 1} read nothing" in folded.layout.xaxis.title.text
    assert len(panels.lens_chart(verdict, all_layers=True).figure.data[0].y) == len(lens)


def test_an_edit_draws_only_its_own_panel_again(llama, no_models, monkeypatch):
    app, maps = run_page("/?a=41+cm&b=3+m", llama), []
    before = drawn(app).figures.keys()
    monkeypatch.setattr("numlens.ui.panels.flow", lambda *given: maps.append(given))
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)  # the test runner forgets the pages between runs
    view = drawn(app.toggle("compare-repair").set_value(True).run())
    edited = numlens.compare(llama, "41 cm", "3 m", repair=True).edited.margin
    assert (maps, view["edited"].readings[0].value) == ([], f"{edited:+z.2f}")
    assert (view.link.text("repair"), view.figures.keys() ^ before) == ("true", {"lens", "lens-control"})
