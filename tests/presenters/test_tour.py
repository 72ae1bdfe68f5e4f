import re
from dataclasses import replace
from statistics import fmean

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens
from numlens.analyses.compare import recording as tour_recording
from numlens.analyses.compare.examples import CHOSEN, Examples, example_pairs, examples_of
from numlens.analyses.compare.recording import DECADES, RecordedEdits, recorded_edits
from numlens.analyses.compare.view import signed
from numlens.analyses.export.links import presenter_of
from numlens.analyses.tour import answers
from numlens.analyses.tour import edits as tour_edits
from numlens.analyses.tour.others import OPTIONS
from numlens.analyses.tour.page import TourOptions
from numlens.analyses.tour.steps import STEPS, VIEWS
from numlens.core import files
from numlens.engine.identity import SHORT_NAMES, hub_name
from numlens.fitted.subspaces import CUES
from numlens.views.links import Link


@pytest.mark.parametrize("model", [name for name in SHORT_NAMES if examples_of(name)])
def test_without_a_model_every_step_is_recorded_and_says_so(model):
    tour = numlens.Tour(model)
    steps = {name: getattr(tour, name)() for name in VIEWS}
    assert [step.sentence for step in tour.steps()] == [steps[name].sentence for name in STEPS]
    assert len(STEPS) <= 9
    for name, step in steps.items():
        assert step.origin.recorded
        assert step.figure or step.quote, name
        is_own = step.origin.facts.startswith(hub_name(model))
        assert is_own or "another model's" in step.notice, name
        assert is_own or model != "smollm3", name
        assert presenter_of(step.further).options.usable(step.further)[1] == []
    assert (steps["error"].title, CHOSEN in steps["error"].note) == ("A surprising error", True)
    assert "probe on the input embeddings" in steps["repair"].sentence
    assert "scale of its own" in steps["spellings"].note
    assert all(tour.neurons(cue).figure for cue in CUES)


def test_no_model_means_the_default_one():
    step = numlens.Tour().error()
    assert step.sentence.endswith("it is wrong: 4500 g is 4.5 kg.")
    assert step.origin.facts.startswith(numlens.DEFAULT_MODEL)


def test_a_released_links_number_opens_the_view_that_it_did():
    queries = [f"step={number}" for number in range(11)] + ["step=4&inside=map", "step=reply"]
    opened = [TourOptions.read(Link.read(f"/tour?{query}")).step for query in queries]
    assert (
        " ".join(opened) == "error error cues frequency lens neurons dial repair other spellings spellings flow reply"
    )
    assert TourOptions.usable(Link.read("/tour?step=nowhere"))[0].step == "error"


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


@pytest.mark.parametrize("query", ["step=line", "step=neurons&silence=unit", "step=6&cue=unit&decades=-2", "step=9"])
def test_page_and_script_agree(llama, query):
    assert_page_and_script_agree(f"/tour?a=7+km&b=30+m&{query}", llama)


KINDS = {
    "length": ("6 ft 9 in", "2 m"),
    "mass": ("4500 g", "3 kg"),
    "time": ("90 minutes", "1.2 hours"),
    "bare numbers": ("9.11", "9.9"),
}


def percentages(text):
    return [float(number) for number in re.findall(r"([\d.]+)%", text)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_sentence_agrees_with_its_own_figure(llama, kind, monkeypatch):
    # Other tests leave studies of this model, which would come before the recorded ones.
    recorded = [saved for saved in numlens.list_studies() if saved.recorded]
    monkeypatch.setattr(answers, "list_studies", lambda: recorded)
    tour = numlens.Tour(llama, *KINDS[kind])
    pair = numlens.read_pair(*KINDS[kind])

    error = tour.error()
    sizes, choice = error.figure.data
    assert sizes.y[0] / sizes.y[1] == pytest.approx(float(pair.first.value / pair.second.value))
    assert all(label in error.sentence for label in choice.text)
    assert percentages(" ".join(choice.text)) == pytest.approx([100 * share for share in choice.y], abs=0.5)

    cues = tour.cues()
    numerals, units, truth = cues.figure.data[0].x
    assert numerals + units == pytest.approx(truth)
    assert f"numerals favour {tour.texts[numerals < 0]}" in cues.sentence
    assert (f"units favour {tour.texts[units < 0]}" in cues.sentence) == bool(units)
    assert ("numerals weigh more" in cues.sentence) == (numerals * units < 0 < numerals * truth)
    assert "nats" not in cues.sentence  # only the families of neurons say what a cue is worth to the model

    frequency = tour.frequency()
    bars = frequency.figure.data[0]
    assert percentages(frequency.sentence) == pytest.approx([100 * accuracy for accuracy in bars.y], abs=0.5)
    study = numlens.Study.load(frequency.further.text("study"))
    studied = numlens.read_pair(*study.rows.loc[0, ["first", "second"]]).first.kind
    assert (studied == pair.first.kind) == (kind != "time")  # no study of times is recorded
    assert f"comparisons of {'length' if kind == 'time' else kind}," in frequency.sentence
    assert ("holds pairs like" in frequency.note) == bool(frequency.figure.layout.shapes) == (kind != "time")
    for frame in frequency.figure.layout.shapes:
        assert bars.x[round((frame.x0 + frame.x1) / 2)].startswith("number decides")

    line = tour.line()
    true_line = line.figure.layout.shapes[0].x0
    assert true_line == pytest.approx(float(pair.second.value * pair.first.numeral / pair.first.value))
    assert f"In truth {true_line:,.6g}." in line.sentence

    for step in (tour.dial(), tour.neurons("unit")):
        unedited, edited, *controls = step.figure.data[0].x
        assert f"from {signed(unedited)} to {signed(edited)}" in step.sentence
        assert f"by {fmean(abs(control - unedited) for control in controls):.2f} on average" in step.sentence


@pytest.mark.parametrize("kind", KINDS)
def test_the_geometry_has_the_pairs_units_or_says_that_it_has_not(kind):
    texts = {"length": ("900 cm", "2 m")}.get(kind, KINDS[kind])
    step = numlens.Tour("smollm3", *texts).geometry()
    drawn = {trace.name for trace in step.figure.data}
    pair = numlens.read_pair(*texts)
    assert ({pair.first.unit, pair.second.unit} <= drawn) == (not step.notice) == (kind in ("length", "mass"))
    assert (set(texts) <= drawn) == ("The probe reads" in step.note) == (kind == "length")
    opened = numlens.open_view(step.further)
    assert opened.sentence.startswith(step.sentence)
    assert opened.figures["quantity-map"] == step.figure


def test_a_running_model_marks_the_pair_in_its_own_geometry_and_starts_none(llama, fresh_home):
    tour = numlens.Tour(llama, "4500 g", "3 kg")
    assert "another model's" in tour.geometry().notice
    assert list(numlens.list_saved()) == []
    numlens.geometry(llama, "metric-mass")
    step = tour.geometry()
    assert (step.notice, step.origin.recorded) == ("", False)
    assert [trace.name for trace in step.figure.data[-2:]] == ["4500 g", "3 kg"]


def test_the_gates_steps_keep_all_that_its_study_says():
    tour = numlens.Tour("smollm3")
    lost = tour.gate()
    study = numlens.Gate.load(lost.further.text("gate"))
    assert lost.sentence in study.sentence
    assert study.contrast_sentence in f"{lost.sentence} {lost.note}"
    shaded = [(shape.x0, shape.x1) for shape in lost.figure.layout.shapes if shape.type == "rect"]
    assert [f"between layers {start} and {end}" for start, end in shaded] == re.findall(
        r"between layers \d+ and \d+", lost.sentence
    )
    opened = tour.opened()
    assert f"{opened.sentence} {opened.note}".startswith(study.edit_sentence)


def test_the_reply_is_the_models_own_and_is_set_against_its_answer_at_once():
    example = numlens.Tour().subject.example(lambda example: example.reply)
    step = numlens.Tour().reply()
    assert step.quote == example.reply.reply.text
    assert step.quote in str(step.view())
    assert step.sentence.endswith("Asked to answer at once, it picks 3 kg.")


def test_a_repair_that_breaks_the_pair_says_so(monkeypatch):
    edits = recorded_edits("smollm2")
    broken = replace(edits, repairs=[replace(one, margin=2.0) for one in edits.repairs])
    monkeypatch.setattr(tour_edits, "recorded_edits", lambda _: broken)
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
    tour = numlens.Tour("smollm3", "7 km", "3 m")
    for name in ("error", "cues", "frequency", "line", "spellings", "reply", "lens", "neurons", "repair", "dial"):
        step = getattr(tour, name)()
        assert step.notice == "Your pair needs the model, so this is 4500 g against 3 kg."
        assert step.further.text("a", "4500 g") == "4500 g"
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
    assert tour.spellings().sentence and tour.line().sentence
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
