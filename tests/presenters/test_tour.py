from dataclasses import replace
from statistics import fmean

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens
from numlens.analyses.compare import recording as tour_recording
from numlens.analyses.compare.examples import CHOSEN, Examples, example_pairs, examples_of
from numlens.analyses.compare.recording import DECADES, RecordedEdits, recorded_edits
from numlens.analyses.tour import steps as story
from numlens.analyses.tour.others import OPTIONS
from numlens.analyses.tour.page import TourOptions
from numlens.core import files
from numlens.engine.identity import SHORT_NAMES, hub_name
from numlens.fitted.subspaces import CUES
from numlens.views.links import Link


@pytest.mark.parametrize("model", [name for name in SHORT_NAMES if examples_of(name)])
def test_without_a_model_every_step_is_recorded_and_says_so(model):
    tour = numlens.Tour(model)
    *steps, spellings = tour.steps()
    if examples_of(model)[0].heuristics:
        steps += [spellings, tour.flow(), *map(tour.neurons, CUES)]
        names = "truth-and-choice two-cues cue-grid lens tug-of-war dial repair votes spelling flow silence silence"
        assert [step.name for step in steps] == names.split()
    assert all(step.figure and step.origin.recorded for step in steps)
    assert not any(step.notice for step in steps if "outside what the subspaces" not in step.notice)
    assert all(step.origin.facts.startswith(hub_name(model)) for step in steps if step.name != "votes")
    assert (steps[0].title, CHOSEN in steps[0].note) == ("A surprising error", True)
    assert "probe on the input embeddings" in steps[6].sentence
    assert "scale of its own" in spellings.note


def test_no_model_means_the_default_one():
    assert numlens.Tour().error().sentence.endswith("is 4.5 kg. In truth 4500 g is 1.5 times as large.")


@pytest.mark.parametrize(
    ("query", "pair"),
    [
        ("step=2", ("900 cm", "2 m")),
        ("a=5+km", ("5 km", "1.2 m")),
        ("a=5+km&b=1+m", ("5 km", "1 m")),
        ("step=8&other=", ("900 cm", "2 m")),
    ],
)
def test_a_link_gives_the_tours_pair_or_else_compares(query, pair):
    options = TourOptions.read(Link.read(f"/tour?model=smollm2&{query}"))
    assert (options.a, options.b, options.other) == (*pair, "arithmetic")
    assert TourOptions.read(options.link) == options


def test_typing_over_a_released_link_keeps_the_other_quantity(no_models):
    app = run_page("/tour?a=110+cm&step=4")
    app.text_input("tour-b").set_value("1.2 m").run()
    assert drawn(app).sentence == numlens.Tour(None, "110 cm", "1.2 m").lens().sentence
    assert drawn(run_page("/tour?step=8&other=")).sentence == numlens.Tour().other().sentence


@pytest.mark.parametrize("query", ["step=4&inside=map", "step=5&silence=unit", "step=6&cue=unit&decades=-2", "step=9"])
def test_page_and_script_agree(llama, query):
    assert_page_and_script_agree(f"/tour?a=7+km&b=30+m&{query}", llama)


def test_feet_against_metres_get_the_same_few_cells():
    step = numlens.Tour("smollm2", "6 ft 9 in", "2 m").frequency()
    assert "mixed-length" in step.origin.facts
    assert step.figure.data[0].z.shape == (8, 8)
    rows = numlens.Behaviour(numlens.Study.load("mixed-length")).rows
    alike = rows[rows["number_cue"].between(0, 1, "left") & rows["unit_cue"].between(-1, 0, "neither")]["right"]
    assert f"{alike.sum()} of {len(alike)} are right" in step.note


def test_a_repair_that_breaks_the_pair_says_so(monkeypatch):
    edits = recorded_edits("smollm2")
    broken = replace(edits, repairs=[replace(one, margin=2.0) for one in edits.repairs])
    monkeypatch.setattr(story, "recorded_edits", lambda _: broken)
    step = numlens.Tour("smollm2", "110 cm", "1.2 m").repair()
    assert "now picks 110 cm, wrongly" in step.sentence
    assert "Here it breaks a right answer." in step.note
    assert "Here it breaks" not in numlens.Tour("smollm2").repair().note


def test_the_sentences_follow_a_pair_that_the_model_gets_right():
    tour = numlens.Tour(None, "110 cm", "1.2 m")
    assert tour.error().title == "The model's answer"
    assert "it is right" in tour.error().sentence
    assert "still picks 1.2 m, rightly" in tour.repair().sentence
    for cue in CUES:
        for decades in DECADES:
            step = tour.dial(cue, decades)
            assert ("now picks 110 cm, wrongly" in step.sentence) == (step.figure.data[0].x[1] > 0)


def test_what_is_not_recorded_is_never_passed_off_as_the_typed_pair():
    *steps, _, spellings = numlens.Tour("smollm2", "7 km", "3 m").steps()
    for step in (*steps, spellings):
        assert step.notice == "Your pair needs the model, so this is 900 cm against 2 m."
    partly = numlens.Tour("smollm2", "5 kg", "8 lb")
    assert (bool(partly.lens().notice), bool(partly.dial().notice)) == (False, True)
    assert "needs the model" in partly.other("arithmetic", "1+1").notice
    with pytest.raises(numlens.InputError, match="recorded dials stand at"):
        partly.dial("unit", 1)


@pytest.mark.parametrize("study", list(OPTIONS))
def test_the_step_of_other_studies_shows_all_that_it_offers(study):
    steps = [numlens.Tour().other(study, asked) for asked in OPTIONS[study]]
    assert all(step.origin.recorded for step in steps)
    assert len({step.figure.to_json() for step in steps}) == len(steps)
    assert steps[0].figure == numlens.Tour().other(study).figure


def test_live_steps_are_the_models_own_results(llama):
    tour, plain = numlens.Tour(llama, "7 km", "30 m"), numlens.compare(llama, "7 km", "30 m")
    assert tour.error().sentence.startswith(plain.verdict.sentence)
    assert list(tour.lens().figure.data[0].y) == [row.margin for row in plain.lens]
    assert tour.neurons().sentence == plain.heuristics.sentence
    assert tour.neurons("unit").figure.data[0].x[1] == numlens.compare(llama, *tour.texts, silence="unit").edited.margin
    dialled, step = numlens.compare(llama, "7 km", "30 m", shift={"unit": -3}), tour.dial("unit", -3)
    assert list(step.figure.data[0].x) == [plain.margin, dialled.edited.margin, *dialled.control.margins]
    assert f"by {dialled.control.change:.2f} on average" in step.sentence
    assert tour.repair().figure.data[0].x[1] == numlens.compare(llama, "7 km", "30 m", repair=True).edited.margin
    assert not step.origin.recorded
    assert llama.name in step.origin.facts


@pytest.mark.parametrize("texts", [("1 m", "100 cm"), ("5 kg", "3 m"), ("-4 °C", "0 °F"), ("1e290 km", "1e-290 mm")])
def test_ties_and_pairs_without_truth_or_cues_have_sentences_too(llama, texts):
    tour = numlens.Tour(llama, *texts)
    error, cues, *_ = steps = [tour.error(), tour.cues(), tour.frequency(), tour.dial(), tour.repair(), tour.flow()]
    assert tour.spellings().sentence
    pair = numlens.read_pair(*texts)
    assert (cues.figure is None) == (pair.cues is None)
    assert ("In truth" in error.sentence) == (texts[0] == "1e290 km")
    if pair.truth in ("tie", "none"):
        assert not any(word in step.sentence for step in steps for word in ("rightly", "wrongly"))


def test_an_unprepared_model_shows_the_recorded_edits_under_their_own_name(models, fresh_home):
    tour = numlens.Tour(models("qwen3"))
    assert not tour.lens().origin.recorded
    assert f"Neuron {numlens.compare(tour.model, *tour.texts).neurons[0].name} " in tour.neurons().sentence
    for step in (tour.frequency(), tour.dial(), tour.repair()):
        assert step.origin.recorded
        assert step.origin.facts.startswith(numlens.DEFAULT_MODEL)
        assert step.notice.startswith("The running model has no")


def test_recording_keeps_what_compare_gives(llama, tmp_path, monkeypatch):
    monkeypatch.setattr(tour_recording, "DECADES", (-2,))
    monkeypatch.setattr(tour_recording, "DIAL_POSITIONS", (-2,))
    monkeypatch.setattr("numlens.task.writing.REPLY_TOKENS", 3)
    candidates = [(f"{n} mm", "0.2 m") for n in (300, 50, 750, 90, 4000, 8)]
    monkeypatch.setitem(tour_recording.CANDIDATES, llama.name, candidates)
    monkeypatch.setattr(tour_recording, "CONFIDENT", 0.5)
    examples, edits = tour_recording.record(llama, tmp_path)
    examples = files.load_json(examples, "examples", Examples).examples
    assert tuple(example.texts for example in examples if not example.screened) == example_pairs(llama.name)
    screened = [example.verdict for example in examples if example.screened]
    assert len(screened) == 2
    assert all(verdict.correct is False and not verdict.orders_disagree for verdict in screened)
    live = numlens.compare(llama, *examples[0].texts)
    assert (examples[0].verdict, examples[0].flow(), examples[0].heads) == (live.verdict, live.flow(), live.heads)
    dialled = numlens.compare(llama, *examples[0].texts, shift={"unit": -2})
    assert examples[0].effect_of(dialled.edits) == dialled.effect().abridged()
    assert examples[0].respelled == numlens.respell(llama, *examples[0].texts)
    found = files.load_json(edits, "tour", RecordedEdits)
    assert (len(found.dials), len(found.silenced), len(found.repairs)) == (4, 4, 2)
    for one in (*found.dials, *found.silenced):
        live = numlens.compare(llama, *one.texts, **{"shift": {one.cue: -2}} if one.decades else {"silence": one.cue})
        assert (one.margin, fmean(one.controls)) == pytest.approx((live.edited.margin, live.control.margin))
