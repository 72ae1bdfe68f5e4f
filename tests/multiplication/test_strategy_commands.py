import json
import sys
from pathlib import Path

import numpy as np
import pytest
from multiplication.clicking import click
from presenting import drawn, run_page, run_script

import numlens
from numlens import cli
from numlens.analyses.strategies.adapters import Adapter
from numlens.analyses.strategies.results import ADAPTER_STUDIES
from numlens.views.links import Link

pytestmark = pytest.mark.usefixtures("cheap_copies")


@pytest.fixture
def run(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["numlens", "strategies", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def ask(run):
    """A command's JSON. The same command must also work in words."""

    def call(*arguments):
        code, words, errors = run(*arguments)
        assert (code, bool(words)) == (0, True), errors
        return json.loads(run(*arguments, "--json")[1])

    return call


CPU = ("--dtype", "float32", "--device", "cpu")


def test_a_study_is_trained_listed_and_asked(ask, run, models, fresh_home, monkeypatch):
    sizes = ("--traces", 2, "--batch", 1, "--tests", 2, "--rank", 2)
    monkeypatch.setattr("numlens.analyses.strategies.training._SLACK", -56)  # a random model never ends a reply
    study = ask("train", *sizes, "--model", models("llama").name, *CPU)
    assert (study["accuracy"]["base"]["n"], len(study["replies"])) == (2, 10)
    assert np.shape(study["cosines"]) == (8, 8)
    groups = {row["pairs"]: row["mean"] for row in study["cosine_groups"]}
    assert groups["across strategies, from one start"] > 2 * abs(groups["across strategies"])
    saved = {row["name"]: row for row in ask("saved")}
    assert set(saved) == {one["name"] for one in study["adapters"]}
    name = study["adapters"][0]["name"]
    assert Adapter.load(saved[name]["folder"]).about.training.traces == 2
    (weights := Path(saved[name]["folder"]) / "adapter_model.safetensors").write_bytes(weights.read_bytes()[:99])
    assert run("train", *sizes, "--model", models("llama").name, *CPU)[0] == 0  # and makes that one again
    worked = json.loads(run("ask", name, *study["replies"][2]["problem"].split(" × "), *CPU, "--json")[1])
    assert (worked["kind"], worked["reply"]["text"][:10]) == ("columnar", study["replies"][2]["reply"][:10])

    own = ADAPTER_STUDIES.list()[-1]
    link = Link.to("Multiplication", view="strategy adapters", adapters=own.name)
    for name in (own.name, f"{own.entry.model}. {own.load().size}"):  # earlier links held the label
        view = numlens.open_view(link.choosing(adapters=name))
        assert study["sentence"].startswith(view.sentence)
        assert not view.origins[0].recorded
    page = run_page(link.choosing(adapter="round and compensate 2"))
    assert drawn(page).sentence == run_script(link)["view"].sentence == view.sentence
    click(page, "Ask it")
    assert any("With the round and compensate adapter" in text.value for text in page.markdown)


def test_the_probe_takes_typed_operands_a_study_and_images(ask, run, models, seeing):
    text = ("--model", models("llama").name, *CPU)
    one = ask("probe", "1,200", "thirty-six", *text)
    assert (one["problem"], sum(one["support"].values())) == ({"a": 1200, "b": 36}, pytest.approx(1))
    many = ask("probe", "--n", 2, *text)
    assert (many["support"]["rounding"]["n"], len(many["traps"])) == (2, 6)
    assert "47 × 36 as an image" in run("probe", 47, 36, "--modality", "image", "--image-model", seeing.name, *CPU)[1]


def test_traces_and_recorded_results_need_no_model(ask):
    assert ask("trace", 99, 99)["rounding"] == {
        "trace": "Round it:\n99=100-1\n100×99=9900\n1×99=99\n9900-99=9801",
        "fault": None,
    }
    assert [one["modality"] for one in ask("recorded")["probes"]] == ["text", "text", "image"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("probe 47", "two operands"),
        ("probe 4.5 36", "not a whole number"),
        ("probe --n 1", "2 to 2,000"),
        ("probe --modality image --model some/model", "--image-model"),
        ("train --runs 1", "runs must be from 2"),
        (f"ask {'x' * 5000} 47 36", "There is no adapter"),
        ("trace 7 36", "two digits"),
        ("ask nothing 47 36", "There is no adapter"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_gets_one_message(run, arguments, message):
    code, out, errors = run(*arguments.split())
    assert (code, out, message in errors) == (2, "", True)
