import json
import os
import shutil
from dataclasses import asdict

import pytest
from typer.testing import CliRunner

from numlens.analyses.arithmetic.recording import record as record_arithmetic
from numlens.analyses.arithmetic.solutions import recorded_solutions
from numlens.analyses.arithmetic.solving import solve
from numlens.analyses.arithmetic.task import ArithmeticTask
from numlens.analyses.neurons.catalogue import TASKS, Catalogue, CatalogueSize, recorded_catalogue
from numlens.analyses.neurons.comparison_task import ComparisonTask
from numlens.analyses.neurons.study import knock_out
from numlens.cli import application
from numlens.core import home
from numlens.engine.identity import SHORT_NAMES
from numlens.errors import InputError


def call(*arguments):
    """A command's JSON. The same command must also work in words."""
    words, data = (
        CliRunner().invoke(application.app, [*arguments, *more], catch_exceptions=False) for more in ([], ["--json"])
    )
    assert (words.exit_code, bool(words.stdout)) == (0, True), words.output
    return json.loads(data.stdout)


def test_a_knock_out_builds_what_a_new_model_lacks(llama, fresh_home, monkeypatch):
    monkeypatch.setitem(ComparisonTask.sizes, "quick", CatalogueSize(12, 30, 3, 2, 2, families=20))
    on = ("--model", llama.name, "--dtype", "float32", "--device", "cpu")
    printed = call("neurons", "knockout", "--top", "30", "--n", "9", "--seed", "2", *on)
    found = knock_out(llama, top=30, n=9, seed=2)
    assert printed["details"] == asdict(found)
    for name in ("accuracy", "ablated_accuracy", "random_accuracy"):
        assert printed[name] == getattr(found, name).value > 0


def test_the_commands_give_what_python_gives(llama, fresh_home):
    named, on = ("--model", llama.name), ("--model", llama.name, "--dtype", "float32", "--device", "cpu")
    task = ("--task", "multiplication")
    assert call("neurons", "build", "--size", "quick", *task, *on)["size"]["prompts"] == 240

    listed = call("neurons", "list", "--layers", "3", "--place", "tens", "--min-score", "0.3", *task, *named)["neurons"]
    assert {(row["layer"], row["digit"], row["score"] >= 0.3) for row in listed} == {(3, "tens", True)}
    shown = call("neurons", "show", listed[0]["neuron"], "--place", "tens", *task, *on)
    assert (shown["label"], len(shown["examples"])) == (listed[0]["label"], 5)
    assert call("neurons", "show", "0.1", *task, *on)["kept"] is False

    printed, solution = call("arithmetic", "12", "x", "7", *on), solve(llama, "12*7=")
    assert (printed["answer"], printed["truth"]) == (solution.answer, "84")
    assert [(step["token"], step["from_atlas"]) for step in printed["steps"]] == [("8", True), ("4", True)]


def test_greater_than_runs_on_gpt2_by_default():
    printed = call("greater-than", "--n", "4", "--dtype", "float32", "--device", "cpu")
    assert (printed["model"]["name"], printed["probability_difference"] > 0.5) == ("openai-community/gpt2", True)


def test_text_that_is_no_problem_is_refused_before_any_model_is_sought():
    with pytest.raises(InputError, match="not an arithmetic problem"):
        call("arithmetic", "two plus two", "--model", "no such model")


def test_a_recording_is_found_by_its_models_name(llama, tmp_path, fresh_home, monkeypatch):
    monkeypatch.setitem(ArithmeticTask.sizes, "standard", CatalogueSize(30, 6, 3, 2, 2))
    default = recorded_solutions()
    shipped = shutil.copytree(home.RECORDED, tmp_path / "recorded", copy_function=os.symlink)
    *atlases, _ = record_arithmetic(llama, shipped)
    assert [Catalogue.load(path).about.subject.task for path in atlases] == list(TASKS[2:])
    monkeypatch.setattr(home, "RECORDED", shipped)
    assert recorded_solutions(llama.name)[0] == solve(llama, "226-68=")
    assert recorded_catalogue("addition", llama.name).about.subject.model == llama.identity
    assert recorded_solutions("smollm3") == recorded_solutions("no/recording") == default


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_the_recorded_examples_carry_the_recorded_atlases_labels(name):
    assert {solution.problem.operator.task for solution in recorded_solutions(name)} == set(TASKS[2:])
    for solution in recorded_solutions(name):
        catalogue = recorded_catalogue(solution.problem.operator.task, name)
        assert solution.model == catalogue.about.subject.model
        labels = catalogue.table.set_index(["place", "neuron"])["label"]
        assert all(labels[step.place, n.name] == n.label for step in solution.steps for n in step.neurons)
