import math
from pathlib import Path

import pytest
from tiny import plain_logits, untouched

import numlens
from benchmarks.planted import CONVERTERS, FOLLOWERS, GATED, UNEXPLAINED, UNSURE, Converter, planted
from numlens.analyses.conversion.study import CONVERSIONS
from numlens.task import scorers
from numlens.task.questions import ask


@pytest.mark.parametrize("name", CONVERTERS)
def test_a_converter_is_never_called_scale_free(name):
    result = numlens.conversion(planted(CONVERTERS[name], 0), n=600)
    wanted = "exact" if name.startswith("exact") else "own scale"
    assert {result.verdict, result.choices} <= {wanted, "cannot tell", "exact"}
    assert result.verdict in (wanted, "cannot tell")


@pytest.mark.parametrize(("name", "verdict"), [("exact, saturating", "exact"), ("disordered unit sizes", "own scale")])
def test_a_scale_that_fits_is_named(name, verdict):
    result = numlens.conversion(planted(CONVERTERS[name], 0))
    assert (result.verdict, result.choices) == (verdict, verdict)
    assert result.fit_sentence.startswith("No free fit")


@pytest.mark.parametrize("name", GATED | FOLLOWERS)
def test_a_gate_or_a_sum_of_cues_has_no_single_scale(name):
    scorer = planted((GATED | FOLLOWERS)[name], 0, kind="fixed")
    assert numlens.conversion(scorer, "metric-mass", 600).verdict == "no single scale"


def test_a_numeral_that_lowers_the_margin_is_found():
    result = numlens.conversion(planted(GATED["gated: its weight falls from 1.6 to −0.5"], 0))
    slopes = [slope.value for slope in result.slopes.values()]
    assert slopes == pytest.approx([1.4, 0.7, 0.25, -0.5], abs=0.15)
    assert "takes away" in result.sentence


@pytest.mark.parametrize("name", UNSURE)
def test_a_converter_that_is_less_sure_of_some_units_keeps_exact_choices(name):
    result = numlens.conversion(planted(UNSURE[name], 0))
    assert result.verdict == "no single scale"
    assert result.choices in ("exact", "cannot tell")


def test_no_account_is_named_while_the_ceiling_beats_it():
    result = numlens.conversion(planted(UNEXPLAINED["exact, with a confidence that waves along the numerals"], 0))
    assert result.fits["exact"].value > 0.7
    assert result.verdict not in ("exact", "own scale")
    assert result.fit_sentence.startswith("No account fits")


def test_the_shape_of_a_converters_link_is_no_gain_for_the_cues():
    ignores_units = Converter((0, 0, 0, 0), link=lambda x: math.tanh(x**3))
    assert numlens.conversion(planted(ignores_units, 0, noise=0), n=600).verdict != "no single scale"


@pytest.mark.parametrize("noise", [0, 1])
def test_no_signal_gives_no_verdict(noise):
    result = numlens.conversion(planted(lambda *_: 0, 0, noise), n=300)
    assert (result.verdict, result.choices, result.to_dict()["n"]) == ("cannot tell", "cannot tell", 300)
    assert "cannot tell" in result.view().sentence


def test_circles_are_real_and_no_numeral_is_in_two_folds():
    scorer = planted(FOLLOWERS["thresholded: number + 2 sign(unit)"], 0, noise=0)
    result = numlens.conversion(scorer, n=600)
    circle = result.evidence.firm_circles[0]
    a, b, c = circle.corners
    edges = [scorer(a, b), scorer(b, c), scorer(c, a)]
    assert max(min(edges), -max(edges)) == pytest.approx(circle.strength)
    assert result.choices == "no single scale"
    folds = result.rows.groupby(result.rows["tournament"] % 4)
    numerals = [{text.split()[0] for text in (*rows["first"], *rows["second"])} for _, rows in folds]
    assert sum(map(len, numerals)) == len(set().union(*numerals))


@pytest.mark.parametrize(("margin", "cause"), [(math.nan, "finite"), ("big", "one number"), ((1, 2), "one number")])
def test_a_scorer_must_give_numbers(margin, cause):
    with pytest.raises(numlens.InputError, match=cause):
        numlens.conversion(lambda a, b: margin)


def test_a_models_test_has_plain_transformers_margins_and_resumes(models, fresh_home, monkeypatch):
    model, prompt = models("llama"), numlens.Prompt.named("smaller", examples=False)

    def stop(stage, done, total):
        if done >= 120:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        numlens.conversion(model, prompt=prompt, progress=stop)
    read = []
    monkeypatch.setattr(scorers, "read_pair", lambda *texts: read.append(texts) or numlens.read_pair(*texts))
    result, network = numlens.conversion(model, prompt=prompt), untouched(model)
    assert numlens.conversion(model, prompt=prompt) == result
    assert 3 < len(set(read)) <= 3 + 30  # three pairs show whether the model gives an answer at all

    def plain(first, second, swapped):
        question = ask(model, prompt, numlens.read_pair(first, second), swapped)
        logits = plain_logits(network, question.prompt_ids, question.answer_ids[0])[question.shared]
        return float(logits[question.decision_tokens].diff())  # second less first: it asks for the smaller

    match = result.matches[20]
    both = [plain(match.first, match.second, swapped) for swapped in (False, True)]
    assert [match.margin, match.swapped_margin] == pytest.approx(both, abs=1e-3)
    (saved,) = (one for one in CONVERSIONS.list() if not one.recorded)
    assert numlens.Conversion.load(saved.name) == result


def test_a_stored_test_keeps_its_aimed_triangles():
    """On 210 masses of SmolLM3-3B, where the two cues beat only an overfitted own scale."""
    result = CONVERSIONS.load(Path(__file__).with_name("overfitted_scale.json"))
    assert result.gain("two cues", "exact").low < 0
    assert "two cues" not in result.sentence
    assert len(result.view().tables["aimed-triangles"]) == 30


@pytest.mark.parametrize("setting", ["metric-length", "metric-mass"])
def test_the_default_models_recorded_margins_fit_no_single_scale(setting, fresh_home):
    recorded = (saved.load() for saved in CONVERSIONS.list() if "SmolLM3" in saved.entry.model)
    (result,) = (one for one in recorded if one.setting == setting)
    assert (result.verdict, result.choices) == ("no single scale", "own scale")
    assert result.gain("ceiling", "own scale").low > 0.05
