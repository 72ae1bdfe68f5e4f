import json
import shlex

import pytest
from planted_gate import PROMPT, save_planted_gate
from presenting import drawn, run_page
from typer.testing import CliRunner

import numlens
from numlens.analyses.gate.contrasts import draw_items
from numlens.analyses.gate.running import CHOOSING_ANCHORS
from numlens.analyses.gate.study import CLOSED, OPEN, gate_name
from numlens.analyses.tipping_map.study import ANCHORS
from numlens.cli.application import app
from numlens.errors import InputError
from numlens.quantities import read_pair
from numlens.views.options import link_to


def study(folder, gated, n):
    model = numlens.load(save_planted_gate(folder, gated), device="cpu", dtype="float32")
    return model, numlens.gate(model, held_out="mm, m", n=n, prompt=PROMPT)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return study(tmp_path_factory.mktemp("planted"), gated=True, n=12)


def test_the_planted_gate_is_found(planted):
    _, result = planted
    missing = result.held_out.gain(OPEN).value
    assert missing > 3
    assert abs(result.held_out.slope(CLOSED).value) < 0.2

    carrying = result.map.query("gain > 1 and token not in ('prompt-end', 'decision')")
    expected = [("first-unit", 0), ("first-unit", 1), ("second-unit", 2), ("second-unit", 3)]
    assert list(zip(carrying["token"], carrying["layer"], strict=True)) == expected
    # In layer 3 a whole patch still works, but only by bringing the open question's vote with it.
    assert result.lost_between == (2, 3)
    assert "between layers 2 and 3" in result.sentence

    assert (result.heads[0], result.neurons[0]) == ("1.2", "2.3")
    for row in result.parts.itertuples():
        assert row.gain == pytest.approx(missing, rel=0.1)
        assert abs(row.control) < 0.1 * missing


def test_the_edit_gives_the_numeral_its_pull_and_teaches_no_conversion(planted):
    model, result = planted
    (row,) = result.tipping.rows.itertuples()
    assert row.rate == pytest.approx(10**0.6, rel=0.1)  # what the planted vote for the larger unit is worth
    assert row.numeral_slope_low > 0
    assert result.improves("slope")
    assert "within a factor of 2 of the truth for 0" in result.view()["opened-rates"].about

    compared = numlens.compare(model, "8000 mm", "3 m", prompt=PROMPT, **result.edit)
    assert compared.outcome.margin < 0 < compared.edited.margin
    asking = ["--model", model.name, "--dtype", "float32", "--no-examples", "--terminator", " ."]
    ran = CliRunner().invoke(app, ["compare", "8000 mm", "3 m", *asking, *shlex.split(result.flags), "--json"])
    assert json.loads(ran.stdout)["edited"]["margin"] == pytest.approx(compared.edited.margin)


def test_compare_has_a_switch_for_the_edit(planted):
    model, result = planted
    app = run_page(link_to("Compare", result.made_for, a="8000 mm", b="3 m"), model)

    def switch():
        return next(toggle for toggle in app.toggle if toggle.label == "Open the gate")

    assert not switch().value
    switch().set_value(True).run()
    assert switch().value
    assert {key: drawn(app).link.text(key) for key in result.link_choices} == result.link_choices
    assert not drawn(app).problems
    switch().set_value(False).run()
    assert not drawn(app).link.query.keys() & result.link_choices.keys()


def test_it_is_saved_whole(planted):
    _, result = planted
    name = gate_name(result.made_for, held_out="mm, m", n=12)
    printed = json.loads(CliRunner().invoke(app, ["gate", "--saved", name, "--json"]).stdout)
    assert printed["lost_between"] == [2, 3]
    assert numlens.Gate.load(name) == result
    assert set(result.view().figures) == {"gate-by-layer", "gate-map", "gate-parts", "gate-edits", "opened-rates"}


def test_without_a_gate_none_is_reported(tmp_path):
    _, result = study(tmp_path, gated=False, n=4)
    assert result.held_out.slope(CLOSED).value > 3
    assert result.lost_between is None
    assert result.edit is None
    assert "not surely" in result.sentence
    assert "No edit was found" in str(result.view())


@pytest.mark.parametrize("contrast", ["units", "commas"])
def test_every_item_straddles_its_tipping_points(contrast):
    assert not set(ANCHORS) & set(CHOOSING_ANCHORS)
    for anchors in (ANCHORS, CHOOSING_ANCHORS):
        for item in draw_items(contrast, "mm, m, km", anchors, 100):
            for pairs in (item.closed(), item.open(), item.open(swapped=True)):
                assert [read_pair(*pair).truth for pair in pairs] == ["second", "first"]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"contrast": "colours"}, "Unknown contrast"),
        ({"n": 2}, "4 to 200"),
        ({"held_out": "decimals"}, "no units"),
        ({"contrast": "commas", "held_out": "in, ft"}, "too close"),
    ],
)
def test_bad_input_is_refused_without_a_model(choices, message):
    with pytest.raises(InputError, match=message):
        numlens.gate(None, **choices)
