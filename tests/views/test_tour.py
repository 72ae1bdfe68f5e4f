from statistics import fmean

import pytest
from numlens.tour import recording

import numlens
from numlens.comparison.examples import recorded_examples
from numlens.experiments.tour_edits import DECADES, FILE, PAIRS, RecordedEdits, recorded_edits
from numlens.present.story.others import OPTIONS
from numlens.store import files
from numlens.store.home import RECORDED
from numlens.subspaces.stored import CUES


def test_without_a_model_every_step_is_recorded_and_says_so():
    steps = numlens.Tour().steps()
    assert len(steps) == 8
    assert all(step.figure and step.origin.recorded and not step.notice for step in steps)
    assert steps[0].title == "A surprising error"
    assert steps[0].sentence.endswith("it is wrong. In truth 900 cm is 4.5 times as large.")
    assert "now picks 900 cm, rightly" in steps[6].sentence
    assert recorded_edits().made_for.matches(recorded_examples()[0].made_for)
    assert (RECORDED / FILE).stat().st_size < 100_000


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
    for step in numlens.Tour(None, "7 km", "3 m").steps()[:-1]:
        assert step.notice == "Your pair needs the model, so this is 900 cm against 2 m."
    partly = numlens.Tour(None, "5 kg", "8 lb")
    assert (bool(partly.lens().notice), bool(partly.dial().notice)) == (False, True)
    assert "needs the model" in partly.other("arithmetic", "1+1").notice
    with pytest.raises(numlens.InputError, match="recorded dials stand at"):
        partly.dial("unit", 1)


@pytest.mark.parametrize("study", list(OPTIONS))
def test_the_last_step_shows_all_that_it_offers(study):
    steps = [numlens.Tour().other(study, asked) for asked in OPTIONS[study]]
    assert all(step.origin.recorded for step in steps)
    assert len({step.figure.to_json() for step in steps}) == len(steps)
    assert steps[0].figure == numlens.Tour().other(study).figure


def test_live_steps_are_the_models_own_results(llama):
    tour, plain = numlens.Tour(llama, "7 km", "30 m"), numlens.compare(llama, "7 km", "30 m")
    assert tour.error().sentence.startswith(plain.verdict.sentence)
    assert list(tour.lens().figure.data[0].y) == [row.margin for row in plain.lens]
    assert f"Neuron {plain.neurons[0].name} " in tour.neurons().sentence
    dialled, step = numlens.compare(llama, "7 km", "30 m", shift={"unit": -3}), tour.dial("unit", -3)
    assert list(step.figure.data[0].x) == [plain.margin, dialled.edited.margin, *dialled.control.margins]
    assert f"by {dialled.control.change:.2f} on average" in step.sentence
    assert tour.repair().figure.data[0].x[1] == numlens.compare(llama, "7 km", "30 m", repair=True).edited.margin
    assert not step.origin.recorded
    assert llama.name in step.origin.facts


@pytest.mark.parametrize("texts", [("1 m", "100 cm"), ("5 kg", "3 m"), ("-4 °C", "0 °F"), ("1e290 km", "1e-290 mm")])
def test_ties_and_pairs_without_truth_or_cues_have_sentences_too(llama, texts):
    tour = numlens.Tour(llama, *texts)
    error, cues, *_ = steps = [tour.error(), tour.cues(), tour.frequency(), tour.dial(), tour.repair()]
    pair = numlens.read_pair(*texts)
    assert (cues.figure is None) == (pair.cues is None)
    assert ("In truth" in error.sentence) == (texts[0] == "1e290 km")
    if pair.truth in ("tie", "none"):
        assert not any(word in step.sentence for step in steps for word in ("rightly", "wrongly"))


def test_an_unprepared_model_shows_the_recorded_edits_under_their_own_name(models, fresh_home):
    tour = numlens.Tour(models("qwen3"))
    assert not tour.lens().origin.recorded
    for step in (tour.frequency(), tour.dial(), tour.repair()):
        assert step.origin.recorded
        assert step.origin.facts.startswith(numlens.DEFAULT_MODEL)
        assert step.notice.startswith("The running model has no")


def test_recording_keeps_what_compare_gives(llama, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "DECADES", (-2,))
    (path,) = recording.record(llama, tmp_path)
    found = files.load_json(path, "tour", RecordedEdits)
    assert (len(found.dials), len(found.repairs)) == (len(PAIRS) * len(CUES), len(PAIRS))
    for dial in found.dials:
        live = numlens.compare(llama, *dial.texts, shift={dial.cue: -2})
        assert (dial.margin, fmean(dial.controls)) == pytest.approx((live.edited.margin, live.control.margin))
