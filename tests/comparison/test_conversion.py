import math
from pathlib import Path

import numpy as np
import pytest
from planted import planted_study
from tiny import plain_logits, untouched

import numlens
from benchmarks.planted import CONVERTERS, FOLLOWERS, Converter, planted, verdicts
from numlens.comparison import rivals, scorers
from numlens.comparison.conversion import CONVERSIONS, MODEL_PAIRS, second_prompt
from numlens.comparison.questions import ask
from numlens.comparison.spelling import SpelledPair, respelled_so_far
from numlens.comparison.spelling_study import SpellingStudy, spelled_pairs
from numlens.store import files


@pytest.mark.parametrize("name", CONVERTERS)
def test_a_converter_keeps_one_scale(name):
    wanted = "exact" if name.startswith("exact") else "own scale"
    assert numlens.conversion(planted(CONVERTERS[name], 0)).verdict == wanted
    assert set(verdicts(CONVERTERS[name], 4, MODEL_PAIRS)) <= {wanted, "cannot tell"}


@pytest.mark.parametrize("name", FOLLOWERS)
def test_a_follower_of_cues_has_no_single_scale(name):
    assert numlens.conversion(planted(FOLLOWERS[name], 0, kind="fixed"), "metric-mass").verdict == "no single scale"
    assert verdicts(FOLLOWERS[name], 2, MODEL_PAIRS) == {"no single scale": 2}


def test_the_shape_of_a_converters_link_is_no_gain_for_the_cues():
    ignores_units = Converter((0, 0, 0, 0), link=lambda x: math.tanh(x**3))
    assert numlens.conversion(planted(ignores_units, 0, noise=0)).verdict == "own scale"


@pytest.mark.parametrize("noise", [0, 1])
def test_no_signal_gives_no_verdict(noise):
    found = numlens.conversion(planted(lambda *_: 0, 0, noise), n=300)
    assert (found.verdict, found.to_dict()["n"]) == ("cannot tell", 300)
    assert "cannot tell" in found.view().sentence


def test_circles_are_real_and_no_numeral_is_seen_twice():
    scorer = planted(FOLLOWERS["thresholded: number + 2 sign(unit)"], 0, noise=0)
    found = numlens.conversion(scorer, n=300)
    a, b, c = found.strongest.corners
    assert min(scorer(a, b), scorer(b, c), scorer(c, a)) == pytest.approx(found.strongest.strength)
    assert (found.circles, found.circle_p) == (10, pytest.approx(0.25**10))
    groups = [{text for one in found.triangles for text in one.corners}]
    groups += [{*own["first"], *own["second"]} for _, own in found.rows.groupby(found.rows["tournament"] % 4)]
    numerals = [{text.split()[0] for text in group} for group in groups]
    assert sum(map(len, numerals)) == len(set().union(*numerals))


def test_the_rivals_have_as_many_parameters():
    sides = rivals.Sides(np.zeros((1, 2)), np.array([[0, 1]]), np.arange(4.0))
    assert sides.scale_columns.shape[1] + rivals._curves(np.zeros(1)).shape[1] == rivals._cue_columns(sides).shape[1]


@pytest.mark.parametrize(("margin", "cause"), [(math.nan, "finite"), ("big", "one number"), ((1, 2), "one number")])
def test_a_scorer_must_give_numbers(margin, cause):
    with pytest.raises(numlens.InputError, match=cause):
        numlens.conversion(lambda a, b: margin)


def test_a_models_test_has_plain_transformers_margins_and_resumes(models, fresh_home, monkeypatch):
    model, prompt = models("llama"), numlens.Prompt.named("smaller", examples=False)

    def stop(stage, done, total):
        if "triangles" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        numlens.conversion(model, prompt=prompt, progress=stop)
    read = []
    monkeypatch.setattr(scorers, "read_pair", lambda *texts: read.append(texts) or numlens.read_pair(*texts))
    found, network = numlens.conversion(model, prompt=prompt), untouched(model)
    assert numlens.conversion(model, prompt=prompt) == found
    assert len(read) == 10 * 3 * 2 * 2  # the triangles alone, once

    def plain(prompt, first, second, swapped):
        question = ask(model, prompt, numlens.read_pair(first, second), swapped)
        logits = plain_logits(network, question.prompt_ids, question.answer_ids[0])[question.shared]
        return float(logits[question.decision_tokens].diff())  # second less first: it asks for the smaller

    match, triangle = found.matches[20], found.triangles[3]
    both = [plain(prompt, match.first, match.second, swapped) for swapped in (False, True)]
    assert [match.margin, match.swapped_margin] == pytest.approx(both, abs=1e-3)
    other = second_prompt(prompt)
    assert other.name == "preposed-smaller"
    edge = np.mean([plain(other, *triangle.corners[::-2], swapped) for swapped in (False, True)])
    assert triangle.second_edges[2] == pytest.approx(edge, abs=1e-3)
    (saved,) = (one for one in CONVERSIONS.list() if not one.recorded)
    assert numlens.Conversion.load(saved.name) == found


@pytest.mark.parametrize(
    ("pair", "firsts", "seconds"),
    [
        (("900 cm", "2 m"), "9000 mm|900 cm|9 m|0.009 km", "2000 mm|200 cm|2 m|0.002 km"),
        (("5 ft", "3 dm"), "60 in|5 ft", "300 mm|30 cm|3 dm|0.3 m|0.0003 km"),
        (("1.5 kilograms", "3 lb"), "1500000 mg|1500 g|1.5 kilograms|0.0015 t", "48 oz|3 lb"),
    ],
)
def test_spellings_are_exact(pair, firsts, seconds):
    assert numlens.spellings(*pair) == (firsts.split("|"), seconds.split("|"))


@pytest.mark.parametrize("pair", [("9.9", "9.11"), ("$5", "$6"), ("5 ft", "3 kg"), ("20 C", "70 F")])
def test_a_pair_without_a_family_is_refused(pair):
    with pytest.raises(numlens.InputError, match="no family"):
        numlens.spellings(*pair)


def test_cells_come_one_by_one_are_cached_and_equal_compares(models, fresh_home):
    model, seen = models("llama"), []
    assert "None of the 16" in respelled_so_far(model, "900 cm", "2 m").view().sentence
    found = numlens.respell(model, "900 cm", "2 m", each=seen.append)
    assert [len(one.cells) for one in seen] == list(range(1, 17))
    assert seen[0].view().figures["spelling"].data[1].customdata == (["900 cm", "2 m"],)
    assert numlens.respell(model, "9 m", "200 cm", each=seen.append).cells == found.cells
    assert (len(seen), found.complete) == (16, True)
    for row in found.rows.iloc[[2, 13]].itertuples():
        result = numlens.compare(model, row.first, row.second)
        assert (row.margin, row.swapped_margin) == pytest.approx((result.margin, result.outcome.swapped_margin))
        assert row.right == result.verdict.correct
    assert files.from_json(files.to_json("spelling", found), "", "spelling", numlens.Respelled) == found
    assert "of 12 spellings" in numlens.respell(model, "1 m", "100 cm").view().sentence


@pytest.mark.parametrize(("unit_weight", "changes"), [(1, 0), (0, 1)])
def test_variance_is_split_into_value_and_spelling(unit_weight, changes):
    def cell(texts):
        cues = numlens.read_pair(*texts).cues
        margin = cues.number + unit_weight * cues.unit
        return SpelledPair(*texts, margin + 3, margin - 3)

    grids = spelled_pairs("metric-length", 6, 0)
    made_for = planted_study(lambda rows: 0, numlens.Recipe().pairs(1)).about.made_for
    found = SpellingStudy(made_for, "metric-length", 0, [list(map(cell, grid)) for grid in grids]).estimates
    values = np.mean([numlens.read_pair(*grid[0]).cues.margin ** 2 for grid in grids])
    spelling = (1 - unit_weight) * 2 * np.var([-3, -2, 0, 3])
    assert found["spelling_share"].value == pytest.approx(spelling / (spelling + values), abs=1e-9)
    assert (found["answer_changes"].value, found["right_same_unit"].value) == (changes, 1)


def test_cues_that_beat_only_an_overfitted_own_scale_are_no_evidence():
    """On 210 masses of SmolLM3-3B, at seed 0."""
    found = CONVERSIONS.load(Path(__file__).with_name("overfitted_scale.json"))
    assert found.gain("two cues", "exact").low < 0 < found.gain("two cues", "own scale").low
    assert found.verdict == "cannot tell"
