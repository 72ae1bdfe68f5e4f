import json
import subprocess
import sys

import pytest

import numlens
from numlens import cli
from numlens.engine.identity import SMALLER_MODEL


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

    def call(*arguments, model=True, in_words=True):
        arguments += ("--model", llama.name, "--dtype", "float32", "--device", "cpu") * model
        if in_words:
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
    assert printed["curve"]["true"] == pytest.approx(120)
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


def test_a_sweep_replaces_no_file_without_again_and_never_its_own_pairs(ask, run, llama, tmp_path):
    model = ("--model", llama.name, "--dtype", "float32", "--device", "cpu")
    (own := tmp_path / "rows.csv").write_text(text := "first,second\n1 m,2 cm\n")
    for more in (("--pairs", own), ("--pairs", own, "--again"), ("--n", 2)):
        assert (run("sweep", *more, "--out", tmp_path, *model)[0], own.read_text()) == (2, text)
    ask("sweep", "--n", 2, "--out", out := tmp_path / "out")
    for command in (("sweep", "--n", 3, *model), ("studies", "metric-mass")):
        code, _, message = run(*command, "--out", out)
        assert (code, "--again" in message, "Starting" in message) == (2, True, False)
        assert numlens.Study.load(out).about.n == 2
    ask("sweep", "--n", 3, "--out", out, "--again")
    assert numlens.Study.load(out).about.n == 3


def test_a_benchmarks_questions_are_read_with_their_template(ask, tmp_path):
    (file := tmp_path / "questions.jsonl").write_text('{"question": "Does 3 m exceed 20 cm?", "label": "yes"}\n')
    (row,) = ask("sweep", "--pairs", file, "--question-template", "Does {q1} exceed {q2}?")["rows"]
    assert (row["first"], row["second"]) == ("3 m", "20 cm")


def test_a_table_is_previewed_and_its_questions_name_flags(ask, run, llama, tmp_path):
    (file := tmp_path / "animals.csv").write_text(text := "id,first,second,label\n7,ant,dog,1\n8,whale,cat,0\n")
    for command in (("pairs", file), ("sweep", "--pairs", file)):
        code, _, message = run(*command, "--truth", "label")
        assert (code, "Give --labels 0,1 or --labels 1,0." in message) == (2, True)
    flags = ("--truth", "label", "--labels", "0,1")
    table = numlens.read_pairs_text(text, truth="label", labels="0,1")
    assert ask("pairs", file, *flags, model=False)["pairs"] == table.records()
    _, printed, remarks = run("sweep", "--pairs", file, *flags, "--model", llama.name, "--json")
    assert [row["truth"] for row in json.loads(printed)["rows"]] == ["second", "first"]
    assert remarks.index("left out: “id”") < remarks.index("Starting")
    assert "--columns says how to read" in run("sweep", "--columns", "1,2")[2]


def test_respell_and_conversion_give_what_python_gives(ask, llama, tmp_path):
    assert ask("respell", "5 ft", "2 yd")["rows"] == numlens.respell(llama, "5 ft", "2 yd").to_dict()["rows"]
    study = ask("respell", "--setting", "m, km", "--n", 2)
    assert study["finding"] == numlens.spelling_study(llama, "m, km", 2).sentence
    (file := tmp_path / "scorers.py").write_text("def margin(a, b):\n    return len(a) - len(b)\n")
    printed = ask("conversion", "--scorer", f"{file}:margin", "--n", 150, model=False)
    assert printed["fits"] == numlens.conversion(lambda a, b: len(a) - len(b), n=150).to_dict()["fits"]
    assert ask("conversion")["verdict"] == numlens.conversion(llama).verdict


def test_fitting_commands(ask, tmp_path):
    assert ask("prepare")["layer"] == 2
    assert ask("subspaces", "evaluate", "--n", 6)["iia"] == ask("prepare")["evaluations"][0]["iia"]["value"]
    assert [dial["cue"] for dial in ask("subspaces", "dials", "--n", 2)["dials"]] == ["number", "unit"]
    written = ask("record", "--only", "examples", "--only", "mixed-mass", "--preset", "quick", "--out", tmp_path)[
        "files"
    ]
    assert numlens.Study.load(written[-1]).about.recipe.setting == "mixed-mass"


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
        (["sweep", "--out", "x" * 300], "cannot be written"),
        (["sweep", "--out", "caf\udce9"], "cannot be written"),
        (["surrogates", "/no/such"], "no study"),
        (["respell", "9.9", "9.11"], "no family"),
        (["sweep", "--silence", "units"], "Unknown family"),
        (["respell", "3 m"], "two quantities"),
        (["conversion", "--setting", "decimals"], "no units"),
        (["conversion", "--n", "20"], "from 150"),
        (["conversion", "--scorer", "margin"], "scorers.py:margin"),
        (["conversion", "--saved", "nope"], "no conversion test"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, arguments, cause):
    code, printed, message = run(*arguments, "--json")
    assert (code, printed, message.count("\n")) == (2, "", 1)
    assert cause in message


def test_the_repair_is_on_compare_and_on_sweep(ask, llama):
    printed, result = (
        ask("compare", "110 cm", "1.2 m", "--repair"),
        numlens.compare(llama, "110 cm", "1.2 m", repair=True),
    )
    assert (printed["edited"]["margin"], printed["repair"]["reading"]) == (result.edited.margin, result.repair.reading)
    assert all("edited_margin" in row for row in ask("sweep", "--n", 3, "--repair")["rows"])
    assert ask("subspaces", "repair", "--n", 3)["repaired"]["n"] == 3


def test_trained_subspaces_are_listed_shared_and_drive_compare(ask, run, tmp_path, monkeypatch):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)
    small = ("--families", 20, "--steps", 2, "--rank", 6, "--n", 30)
    train = ("subspaces", "train", "--hypothesis", "number-and-two-units", *small, "--out", tmp_path / "file")
    trained = ask(*train, in_words=False)  # `saved` prints the same report, and trains nothing
    assert [test["mix"] for test in trained["evaluations"]] == ["balanced", "natural"]
    assert "u1 swapped alone" in trained["evaluations"][0]["controls"]
    assert trained["name"] in [one["name"] for one in ask("subspaces", "saved", model=False)["subspaces"]]
    assert ask("subspaces", "saved", tmp_path / "file", model=False) == trained
    by_name, by_file = (
        ask("compare", "3 m", "2 km", "--remove", "unit", "--no-neurons", "--subspaces", given)["edited"]["margin"]
        for given in (trained["name"], tmp_path / "file")
    )
    assert by_name == by_file
    scanned = ask("subspaces", "scan", "--other-layer", 1, *small)
    assert [one["plan"]["layer"] for one in scanned["runs"]] == [2, 1]
    assert set(ask("subspaces", "transfer", "--on", "time", "--on", "volume", *small)["iia"]["time"]) == {
        "time",
        "volume",
    }
    code, _, message = run("subspaces", "train", "--token", "verb")
    assert (code, "Unknown token 'verb'" in message) == (2, True)


@pytest.mark.parametrize("study", ["maps", "scan", "rivals", "transfer"])
def test_recorded_subspace_studies_need_no_model(ask, study):
    printed = ask("subspaces", "recorded", study, model=False)
    model = SMALLER_MODEL if study == "transfer" else numlens.DEFAULT_MODEL
    assert (printed["recorded"], printed["made_for"]["model"]["name"]) == (True, model)


def test_versus_and_models_give_what_python_does(ask, llama):
    sides = ask("versus", "3 km", "20 m", "--other-prompt", "smaller")["sides"]
    assert sides[1]["margin"] == pytest.approx(numlens.compare(llama, "3 km", "20 m", prompt="smaller").margin)
    recorded = ask("versus", "--studies", "metric-length", "metric-length-second-model", model=False)
    assert recorded["difference"]["n"] > 200
    assert ask("models", "--model", llama.name, model=False)["models"][0]["prepared"] == ["larger, with examples"]


def test_own_questions_reach_the_model(ask, run, llama, tmp_path):
    printed = ask("compare", "3 km", "20 m", "--think", 4, "--example", "Maus < Elefant", "--no-neurons")
    prompt = numlens.Prompt(think=4, own_examples=["Maus < Elefant"])
    assert printed["thinking"]["text"] == numlens.compare(llama, "3 km", "20 m", prompt=prompt).thinking.text
    (tmp_path / "own.csv").write_text("first,second,truth\nMaus,Elefant,second\n")
    assert ask("sweep", "--pairs", tmp_path / "own.csv", "--truth", "truth")["rows"][0]["truth"] == "second"
    assert "Add --chat or --think" in run("compare", "3 km", "20 m", "--system", "Hello")[2]


def test_thinking_and_series_give_what_python_gives(ask, llama, fresh_home):
    name = ask("sweep", "--n", 9)["study"]
    assert ask("thinking", name, "--n", 2, "--think", 3)["finding"] == numlens.find_mending(llama.name).sentence
    printed = ask("series", llama.name, llama.name, "--pairs-of", name, "--dtype", "float32", model=False)
    assert printed["finding"] == numlens.Series([numlens.Study.load(name)] * 2).sentence


def test_tables_leave_as_latex(run, tmp_path):
    assert run("export", "/surrogates?study=metric-length", "-o", tmp_path / "fits.tex")[0] == 0
    assert (tmp_path / "fits.tex").read_text() == numlens.open_view("/surrogates?study=metric-length").latex()
