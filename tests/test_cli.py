import json
import subprocess
import sys

import pytest

import numlens
from numlens import cli


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["numlens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def ask(run, llama):
    """A command's JSON on the tiny model. The same command must also work in words."""

    def call(*arguments, model=True):
        arguments += ("--model", llama.name, "--dtype", "float32", "--device", "cpu") * model
        code, words, errors = run(*arguments)
        assert (code, bool(words)) == (0, True), errors
        return json.loads(run(*arguments, "--json")[1])

    return call


def test_truth_and_help_load_no_torch():
    script = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); import numlens.__main__"
    for arguments in (["--help"], ["truth", "--json", "--", "-10 C", "20 F"]):
        *printed, torch = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).splitlines()
        assert torch == "False"
    assert json.loads(printed[0])["truth"] == "second"


def test_compare_gives_what_python_gives(ask, llama):
    edits = ("--shift", "unit=2", "--swap", "number=5 km vs 3 mm", "--ablate", "1.7", "--control", "--curve", "first")
    printed = ask("compare", "110 cm", "1.2 m", *edits)
    result = numlens.compare(
        llama, "110 cm", "1.2 m", shift={"unit": 2}, swap={"number": ("5 km", "3 mm")}, ablate=[(1, 7)]
    )
    assert (printed["truth"], printed["margin"]) == ("second", result.margin)
    assert (printed["edited"]["margin"], printed["control"]["margin"]) == (result.edited.margin, result.control.margin)
    assert [order["margin"] for order in printed["orders"]] == [order.margin for order in result.orders]
    assert [len(order["answer_ids"]) for order in printed["orders"]] == [2, 2]
    assert [row["margin"] for row in printed["lens"]] == [row.margin for row in result.lens]
    assert {"layer", "index", "activation", "effect", "label"} <= set(printed["neurons"][0])
    assert printed["curve"]["truth_flips_at"] == pytest.approx(120)
    neuron = result.neurons[0]
    assert ask("neuron", neuron.name, "--model", llama.name, model=False)["score"] == neuron.score


def test_a_sweep_feeds_the_other_commands(ask, tmp_path):
    swept = ask("sweep", "--setting", "metric-length", "--n", 30, "--seed", 2, "--out", tmp_path)
    assert (swept["n"], swept["skipped"]) == (30, [])
    assert swept["accuracy"] == sum((row["margin"] > 0) == (row["truth"] == "first") for row in swept["rows"]) / 30
    assert ask("surrogates", tmp_path, model=False)["n"] == 30
    assert swept["study"] in [study["name"] for study in ask("studies", model=False)["studies"]]
    assert ask("studies", swept["study"], model=False)["rows"] == swept["rows"]
    assert ask("stump", "--n", 3, "--study", tmp_path)["rate"]["n"] == 3
    again = ask("sweep", "--pairs", tmp_path / "rows.csv")
    assert [row["margin"] for row in again["rows"]] == pytest.approx([row["margin"] for row in swept["rows"]], abs=1e-3)


def test_fitting_commands(ask, tmp_path):
    assert ask("prepare")["layer"] == 2
    assert ask("subspaces", "evaluate", "--n", 6)["iia"] == ask("prepare")["evaluations"][0]["iia"]["value"]
    assert [dial["cue"] for dial in ask("subspaces", "dials", "--n", 2)["dials"]] == ["number", "unit"]
    written = ask("record", "--only", "examples", "--only", "mixed-mass", "--preset", "quick", "--out", tmp_path)[
        "files"
    ]
    assert numlens.Study.load(written[1]).about.recipe.setting == "mixed-mass"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["truth", "", "3 m"], "first"),
        (["compare", "3 m", "3 m"], "same text"),
        (["compare", "3 m", "1" * 300], "200"),
        (["compare", "3 m", "2 m", "--prompt", "Which of {q1}?"], "lacks {q2}"),
        (["compare", "3 m", "2 m", "--shift", "unit"], "unit=2"),
        (["compare", "3 m", "2 m", "--shift", "unit=much"], "number of decades"),
        (["compare", "3 m", "2 m", "--model", "/no/such"], "neither a folder"),
        (["sweep", "--pairs", "/no/such.csv"], "cannot be read"),
        (["sweep", "--setting", "lengths"], "neither a setting"),
        (["surrogates", "/no/such"], "no study"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, arguments, cause):
    code, printed, message = run(*arguments, "--json")
    assert (code, printed, message.count("\n")) == (2, "", 1)
    assert cause in message
