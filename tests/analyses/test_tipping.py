"""The tipping point of a pair, the map of them, and the dull explanations."""

import json
import math
import random
from decimal import Decimal

import numpy as np
import pytest
from presenting import assert_page_and_script_agree, drawn, run_page
from typer.testing import CliRunner

import numlens
from benchmarks.planted import CONVERTERS, GATED, planted
from numlens.analyses.compare.examples import recorded_examples
from numlens.analyses.confounds import study as confounds_study
from numlens.analyses.confounds.study import CASES, Confounds, Trial
from numlens.analyses.tipping.curve import Margins, search
from numlens.analyses.tipping.numerals import with_numeral
from numlens.analyses.tipping.study import TippingPoint
from numlens.analyses.tipping_map.study import TIPPING_MAPS
from numlens.cli.application import app
from numlens.core import tasks
from numlens.core.intervals import proportion
from numlens.engine.identity import SHORT_NAMES, hub_name

MADE_FOR = recorded_examples()[0].made_for


def searched(preference, a="5000 g", b="3 kg"):
    """The tipping point of a planted preference for the first, with a position bias of 2 nats."""

    def measure(pairs):
        margins = [preference(float(pair.first.numeral)) for pair in pairs]
        return [Margins(margin + 2, margin - 2) for margin in margins]

    pair = numlens.read_pair(a, b)
    *_, curve = search(measure, pair, 1, batch=5, typed=True)
    return TippingPoint(MADE_FOR, pair, "", curve)


@pytest.mark.parametrize("line", [7, 2900, 3000, 41_000, 5e6])
def test_a_planted_line_is_found_even_where_it_is_a_step(line):
    result = searched(lambda numeral: math.copysign(1, numeral - line))
    assert result.true == 3000
    assert abs(math.log10(result.numeral / line)) < 0.06


@pytest.mark.parametrize(("side", "said"), [(-1, "no number up to 7,500,000."), (1, "any number down to 1.2.")])
def test_a_model_that_never_turns_has_no_line(side, said):
    result = searched(lambda numeral: side)
    assert result.numeral is None
    assert result.sentence.endswith(f"In truth 3,000. For the model, answering at once, {said}")


def test_a_passing_turn_near_the_truth_is_no_line():
    passing = searched(lambda numeral: 1 if 3000 < numeral < 3500 else -1)
    assert "there is no lasting line. Its preference changes sides twice" in passing.sentence

    def scorer(first, second):
        margin = numlens.read_pair(first, second).cues.margin
        side = -1 if first.endswith("kg") else 1
        return side if 0 < side * margin < 0.1 else -side

    (row,) = numlens.tipping_map(scorer, ["g", "kg"]).rows.itertuples()
    assert math.isnan(row.rate) and (row.never_turns, row.turns_back) == (6, 6)


def test_several_crossings_and_a_falling_one_are_said():
    waving = searched(lambda numeral: 1 if 100 < numeral < 1000 or numeral > 20_000 else -1)
    assert "changes sides 3 times" in waving.sentence
    assert "the wrong way round" in searched(lambda numeral: math.log10(3000 / numeral)).sentence


@pytest.mark.parametrize(
    ("typed", "varied"),
    [
        ("5000 g", "12500 g"),
        ("5,000 g", "12,500 g"),
        ("5000g", "12500g"),
        ("5 000 Grams", "12 500 Grams"),
        ("6 lb 9 oz", "12500 lb"),
    ],
)
def test_the_users_spelling_is_kept(typed, varied):
    assert with_numeral(numlens.read_pair(typed, "3 kg"), Decimal(12500), False).first.text == varied


def test_a_varied_text_always_reads_as_its_numeral():
    rng = random.Random(0)
    pairs = [("$5", "300 cents"), ("1,5 m", "2 km"), ("2 million", "9"), ("3/4 in", "2 cm"), ("five feet", "2 m")]
    for texts in pairs * 10:
        pair = numlens.read_pair(*texts)
        numeral = Decimal(rng.randint(1, 999)).scaleb(rng.randint(-5, 5))
        varied = with_numeral(pair, numeral, rng.random() < 0.5)
        assert float(varied.first.value) == pytest.approx(float(numeral) * float(pair.first.value / pair.first.numeral))
        assert varied.second.value == pair.second.value


@pytest.mark.parametrize("pair", [("5 kg", "3 m"), ("-5 m", "3 m"), ("20 °C", "70 °F")])
def test_a_pair_without_a_line_is_refused(pair):
    with pytest.raises(numlens.InputError, match="tipping point needs"):
        numlens.tipping_point(None, *pair)


def test_the_curve_fills_in_with_the_margins_of_compare(llama, fresh_home):
    vector = np.random.default_rng(0).standard_normal(llama.tapped.config.hidden_size)
    edits = {"heads": ["1.0"], "edits": numlens.Edit("blocks.1.hook_resid_pre", 0, add=vector)}
    seen = []
    result = numlens.tipping_point(llama, "5000 g", "3 kg", prompt="smaller", each=seen.append, **edits)
    sizes = [len(one.rows) for one in seen]
    assert sizes[:3] == [5, 10, 13] and not seen[0].complete
    for row in result.rows.iloc[[0, 7, -1]].itertuples():
        compared = numlens.compare(llama, row.first, "3 kg", prompt="smaller", **edits)
        wanted = (compared.edited.margin, compared.edited.swapped_margin, compared.outcome.content)
        assert (row.margin, row.swapped_margin, row.unedited_margin) == pytest.approx(wanted, abs=1e-3)
    assert (result.rows["control_margin"] != result.rows["unedited_margin"]).all()


def test_compare_the_command_and_python_give_one_line_and_one_reply(llama, monkeypatch):
    monkeypatch.setattr("numlens.task.writing.REPLY_TOKENS", 6)
    link = "/?a=3+kg&b=5000+g&curve=second&head=1.0&curve_edited=true"
    view = assert_page_and_script_agree(link, llama) + assert_page_and_script_agree(f"{link}&panel=reply", llama)
    result = numlens.tipping_point(llama, "5000 g", "3 kg", heads=["1.0"])
    assert view["tipping-point"].about == result.sentence
    assert len(view.tables["replies"]) == 3
    arguments = [
        "tipping",
        "5000 g",
        "3 kg",
        "--model",
        llama.name,
        "--dtype",
        "float32",
        "--head-off",
        "1.0",
        "--json",
    ]
    printed = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert (printed["finding"], printed["true"]) == (result.sentence, 3000)
    assert printed["reply"]["text"] == numlens.compare(llama, "5000 g", "3 kg", heads=["1.0"]).reply.text


def test_the_map_finds_planted_rates_and_slopes():
    exact = numlens.tipping_map(planted(CONVERTERS["exact"], 0, noise=0), "metric-length")
    assert exact.rows["true_rate"].tolist() == [10, 100, 1000, 1000, 1e5, 1e6]
    assert exact.rows["rate"].tolist() == pytest.approx(exact.rows["true_rate"].tolist(), rel=0.01)
    assert exact.rows["numeral_slope"].tolist() == pytest.approx([1] * 6)
    assert "for 6 of 6 pairs" in exact.sentence

    own = numlens.tipping_map(planted(CONVERTERS["unit sizes in steps of ×100"], 0, noise=0.05), ["mm", "m"])
    (row,) = own.rows.itertuples()
    assert (row.larger_unit, row.smaller_unit) == ("m", "mm")
    assert 1000 < row.rate_low < 10_000 < row.rate_high


def test_a_numeral_that_does_not_count_gives_no_rate():
    result = numlens.tipping_map(planted(GATED["gated: it counts between neighbouring units only"], 0), "metric-mass")
    far = result.rows[result.rows["true_rate"] > 1000]
    assert far["rate"].isna().all() and (far["never_turns"] == 6).all()
    assert far["numeral_slope"].abs().max() < 0.1
    assert "For 3 of them, it mostly keeps to the larger unit" in result.sentence
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_models_map_is_saved_and_leads_behaviour(llama, fresh_home):
    result = numlens.tipping_map(llama, ["g", "kg"], separators=True)
    point = result.points.iloc[-1]
    assert "," in point["first"]
    assert point["margin"] == pytest.approx(numlens.compare(llama, point["first"], point["second"]).margin, abs=1e-3)
    (saved,) = numlens.list_saved()
    assert numlens.TippingMap.load(saved.name) == result == numlens.tipping_map(llama, "g, kg", separators=True)
    assert assert_page_and_script_agree("/behaviour?view=tipping+points", llama).sentence == result.sentence


def test_a_new_map_is_started_and_opened_on_the_page(llama, fresh_home):
    def press(page, label):
        return next(button for button in page.button if button.label == label).click().run()

    page = press(run_page("/behaviour?view=tipping+points&new=true&setting=h,+min&head=1.0", llama), "Start")
    (task,) = tasks.beginning_with("map:")
    task.wait()
    page = press(page.run(), "Show its results")
    assert drawn(page).sentence == numlens.tipping_map(llama, ["h", "min"], heads=["1.0"]).sentence
    assert "control_rate" in drawn(page).tables["unit-pairs"]


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_each_shipped_model_has_its_maps_and_dull_explanations(name, fresh_home):
    maps = [saved.load() for saved in TIPPING_MAPS.list() if saved.entry.model == hub_name(name)]
    assert len({(one.setting, one.separators) for one in maps if one.recorded}) == 4
    view = assert_page_and_script_agree(f"/behaviour?view=tipping+points&model={name}")
    assert list(view.figures) == ["exchange-rates", "numeral-slopes", "dull-explanations"]
    assert "another model's" not in str(view)


def test_a_planted_confound_is_found_and_no_other():
    def trial(way, place, numeral):
        case = CASES[place]
        margin = -1 + 3 * (way == "commas") + 0.5 * (int(str(numeral)[0]) > case.anchor)
        return Trial(way, place, numeral, *case.texts(numeral), Margins(margin + 1, margin - 1), False)

    ways = confounds_study.WAYS
    trials = [trial(way, place, n) for way in ways for place, case in enumerate(CASES) for n in case.numerals]
    result = Confounds(MADE_FOR, "", trials)
    rows = result.rows.set_index("way")
    assert rows["gain_above"].to_dict() == pytest.approx({way: 3 * (way == "commas") for way in ways})
    assert rows["lead"].tolist() == pytest.approx([0.5] * len(ways))
    assert rows.loc["plain", "right_above_high"] == pytest.approx(proportion([False] * len(CASES)).high)
    assert "“commas”, gives 100%" in result.sentence


def test_every_way_of_asking_keeps_the_truth_and_has_the_margin_of_compare(llama, fresh_home, monkeypatch):
    monkeypatch.setattr(confounds_study, "CASES", CASES[:2])
    points = numlens.confounds(llama).points
    for point in points.itertuples():
        assert (numlens.read_pair(point.first, point.second).truth == "first") == point.above
    for point in points[points["way"] != "decision token"].groupby("way").tail(1).itertuples():
        prompt = "chat" if point.way == "chat prompt" else None
        compared = numlens.compare(llama, point.first, point.second, prompt=prompt)
        assert point.margin == pytest.approx(compared.outcome.content, abs=1e-3)
    point = points[points["way"] == "decision token"].iloc[0]
    lens = numlens.compare(llama, point["first"], point["second"]).lens[-1]
    assert point["margin"] == pytest.approx((lens.margin + lens.swapped_margin) / 2, abs=1e-3)
