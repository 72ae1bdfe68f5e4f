import json
import random
import shlex

import numpy as np
import pandas as pd
import pytest
from planted_gate import PROMPT, save_planted_gate
from tiny import SMALL
from typer.testing import CliRunner

import numlens
from numlens.analyses.locate.halves import split
from numlens.cli.application import app
from numlens.errors import InputError
from numlens.interventions.edits import Clamp, Edits
from numlens.quantities.tables import as_table

BARE = numlens.Prompt(examples=False)


def drawn_pairs(count, units, seed=0):
    rng = random.Random(seed)
    numerals = [rng.sample(range(11, 99), 2) for _ in range(count)]
    return [
        tuple(f"{numeral} {unit}" for numeral, unit in zip(two, rng.choice(units), strict=True)) for two in numerals
    ]


def both_orders(model, pair, prompt, **edit):
    """Towards the truth, from `compare` alone."""
    result = numlens.compare(model, *pair, prompt=prompt, **edit)
    outcome = result.edited or result.outcome
    return (outcome.margin + outcome.swapped_margin) / 2 * (1 if result.pair.truth == "first" else -1)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return numlens.load(save_planted_gate(tmp_path_factory.mktemp("planted")), device="cpu", dtype="float32")


@pytest.fixture(scope="module")
def noise():
    return numlens.load(SMALL, device="cpu", dtype="float32")


@pytest.fixture(scope="module")
def table():
    rows = [("same", *pair) for pair in drawn_pairs(12, [("g", "g"), ("kg", "kg")])]
    rows += [("apart", *pair) for pair in drawn_pairs(12, [("g", "kg"), ("g", "mg")], seed=1)]
    return pd.DataFrame(rows, columns=["kind", "first", "second"])


@pytest.mark.parametrize(("group", "neuron"), [("same", "2.3"), ("apart", "2.4")])
def test_each_group_finds_its_own_planted_neuron(planted, table, group, neuron):
    result = numlens.locate(planted, table, by="kind", group=group, prompt=PROMPT, top_neurons=1, top_heads=0)
    assert result.neurons.loc[0, ["neuron", "token", "chosen"]].tolist() == [neuron, "second-unit", True]
    assert result.heads["head"][0] == "4.0"  # the one that copies the answer
    assert result.test.holds
    assert result.test.high < 0
    assert abs(result.test.control) < 0.2 * abs(result.test.effect)
    assert result.test.n == 6

    flow = result.flow.set_index(["token", "layer"])
    assert flow.loc[("second-unit", 3), "high"] < 0
    assert flow.loc[("second-unit", 4), "effect"] == pytest.approx(0, abs=1e-3)  # the vote has been gathered by then
    assert flow.loc["next", "effect"].abs().max() < 1e-3


def test_on_a_random_network_nothing_holds_on_the_other_half(noise):
    result = numlens.locate(noise, drawn_pairs(16, [("cm", "cm"), ("mm", "mm")]), prompt=BARE, top_neurons=20)
    assert len(result.edit["clamp"]) == 20
    assert not result.test.holds
    assert result.test.low < 0 < result.test.high
    assert "no sure effect" in result.sentence


def test_the_test_is_what_the_keywords_do_in_compare_and_in_an_experiment(noise):
    pairs = drawn_pairs(6, [("cm", "m"), ("km", "m")])
    result = numlens.locate(noise, pairs, prompt=BARE, top_neurons=8, top_heads=1)
    edit = json.loads(json.dumps(result.edit))
    assert set(edit) == {"clamp", "heads"}
    effects = [both_orders(noise, pair, BARE, **edit) - both_orders(noise, pair, BARE) for pair in result.test.pairs]
    assert np.mean(effects) == pytest.approx(result.test.effect, abs=1e-3)

    rows = numlens.experiment(noise, result.test.pairs, prompts={"bare": BARE}, edits={"located": edit}).rows
    edited = rows[rows["edit"] == "located"]
    before = rows[rows["edit"] != "located"]["toward_truth"].mean()
    assert edited["toward_truth"].mean() - before == pytest.approx(result.test.effect, abs=1e-3)
    assert edited["control_toward_truth"].mean() - before == pytest.approx(result.test.control, abs=1e-3)
    assert numlens.tipping_point(noise, "5 cm", "3 m", prompt=numlens.Prompt.named("smaller", False), **edit).edit


def test_the_map_is_the_mean_of_the_maps_of_compare(noise):
    pairs = drawn_pairs(4, [("cm", "m")])
    result = numlens.locate(noise, pairs, prompt=BARE)
    maps = []
    for pair in pairs:
        for texts in (pair, pair[::-1]):
            compared = numlens.compare(noise, *texts, prompt=BARE)
            maps.append(np.array(compared.flow(steps=2).effects) * (1 if compared.pair.truth == "first" else -1))
    assert result.flow["effect"].to_numpy() == pytest.approx(np.mean(maps, 0).ravel(), abs=2e-3)


def test_under_an_edit_it_locates_what_is_left(planted, table):
    chosen = {"by": "kind", "group": "same", "prompt": PROMPT, "top_heads": 0}
    first = numlens.locate(planted, table, top_neurons=1, **chosen)
    second = numlens.locate(planted, table, **chosen, **first.edit)
    assert second.rows["toward_truth"].abs().max() < 0.01
    assert second.sentence != first.sentence
    assert abs(second.test.effect) < 0.01


def test_halves_share_no_pair_and_have_their_own_prompts():
    rows = [(f"drug {place}", *pair) for place, pair in enumerate(drawn_pairs(6, [("mg", "g")]))]
    rows += [("again", rows[0][2], rows[0][1]), ("tie", "1000 mg", "1 g")]
    table = as_table(pd.DataFrame(rows, columns=["drug", "first", "second"]))
    halves = split(table, numlens.Prompt("Which dose of {drug} is larger, {q1} or {q2}?"))
    cases = halves.choosing + halves.held_out
    assert sorted((case.prompt.template.split()[4], *case.pair.texts()) for case in cases) == [
        (drug.split()[1], first, second) for drug, first, second in rows[:6]
    ]
    assert halves.notes == ["Left out: 1 pair without a larger side.", "Left out: 1 repeat of a pair."]
    assert len(split(table, numlens.Prompt("{q1} or {q2}?")).held_out) == 3  # without a direction, the tie counts too


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"by": "colour", "group": "red"}, "no column “colour”"),
        ({"by": "kind"}, r"Name one group.*same \(12\)"),
        ({"by": "kind", "group": "near"}, "No pair is in a group “near”"),
        ({"n": 3}, "4 to 1,000 pairs"),
        ({"top_neurons": 0, "top_heads": 0}, "nothing to knock out"),
        ({"prompt": "Which {drug} is larger, {q1} or {q2}?"}, "no such column"),
        ({"colour": 1}, "Unknown edit"),
    ],
)
def test_bad_input_is_refused_before_the_weights_are_read(table, choices, message, monkeypatch):
    model = numlens.load(SMALL, lazy=True)
    monkeypatch.setattr(model, "read_weights", None)
    with pytest.raises(InputError, match=message):
        numlens.locate(model, table, **choices)


def test_the_command_prints_flags_that_compare_takes(tmp_path, noise):
    (tmp_path / "pairs.csv").write_text("\n".join(map(",".join, drawn_pairs(4, [("cm", "m")]))))
    shared = ["--model", SMALL, "--dtype", "float32", "--no-examples"]

    def run(*words):
        ran = CliRunner().invoke(app, [*words, *shared])
        assert ran.exit_code == 0, ran.output
        return ran.stdout

    printed = json.loads(run("locate", str(tmp_path / "pairs.csv"), "--top-neurons", "4", "--json"))
    assert printed["flags"] in run("locate", str(tmp_path / "pairs.csv"), "--top-neurons", "4")
    compared = json.loads(run("compare", "5 cm", "3 m", *shlex.split(printed["flags"]), "--json"))
    expected = numlens.compare(noise, "5 cm", "3 m", prompt=BARE, **printed["edit"]).edited.margin
    assert compared["edited"]["margin"] == pytest.approx(expected)


def test_a_clamp_is_the_replacement_of_one_neuron(noise):
    own = numlens.Edit("blocks.1.mlp.hook_post", "first-unit", replace=[3.5], index=2)
    clamped = numlens.compare(noise, "5 cm", "3 m", prompt=BARE, clamp="1.2@first-unit=3.5")
    assert clamped.edited.margin != pytest.approx(clamped.outcome.margin)
    assert clamped.edited.margin == pytest.approx(
        numlens.compare(noise, "5 cm", "3 m", prompt=BARE, edits=own).edited.margin
    )


def test_clamps_read_back_from_their_texts():
    rng = random.Random(0)
    for _ in range(50):
        clamps = [
            Clamp(layer, rng.randrange(10**4), "next", rng.gauss(0, 10 ** rng.randint(-9, 9))) for layer in range(3)
        ]
        edits = Edits.checked(clamp=clamps)
        assert edits.clamp == tuple(clamps)
        assert Edits.checked(clamp=", ".join(edits.keywords()["clamp"])) == edits
    assert Edits.checked(clamp="L1.N2 = −3").clamp == (Clamp(1, 2, "second-unit", -3),)
    for bad in ("1.2", "1.2=nan", "1.2@nowhere=1", "1.2=1 1.2=2", [(1, 2)], 7):
        with pytest.raises(InputError):
            Edits.checked(clamp=bad)
