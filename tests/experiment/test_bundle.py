"""Bundles, the command, and the files for a paper."""

import json
import random
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner
from views.test_paper_files import compile_latex, needs

import numlens
from numlens import InputError, Prompt
from numlens.analyses.experiment import measuring
from numlens.analyses.experiment.bundle import Bundle
from numlens.analyses.experiment.conditions import Intervention, prompt_data, read_prompt
from numlens.cli import application

CSV = """drug;first;second;larger
50% & µ_;1,5 g;12.000 mg;second
50% & µ_;Maus;Elefant;second
=b;3 km;2 m;first
=b;1 g;2 kg;second
"""
BY_HAND = """
pairs = [["3 km", "20 m"], ["5 g", "1 kg"]]
[prompts]
plain = { examples = false }
[edits]
head = { heads = ["1.1"] }
"""


def command(*words):
    return CliRunner().invoke(application.app, ["experiment", *map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="module")
def result(models):
    prompts = {
        "plain": Prompt(examples=False),
        "drug": Prompt("{drug}: which is larger, {q1} or {q2}?", examples=False),
    }
    vector = numlens.Edit("blocks.1.hook_resid_pre", "second-unit", add=np.linspace(-1, 1, 32))
    table = numlens.read_pairs_text(CSV, truth="larger")
    return numlens.experiment(models("llama"), table, prompts, {"steer #1": {"edits": vector, "heads": "2.0"}}, "drug")


def test_a_bundle_rebuilds_its_results_in_an_empty_home_and_tells_when_they_differ(
    result, models, fresh_home, tmp_path
):
    model, path = models("llama"), tmp_path / "sent.toml"
    path.write_text(result.bundle())
    assert str(tmp_path.parent) not in result.bundle()
    with pytest.raises(InputError, match=r"is not in its folder.*--model"):
        numlens.run_bundle(path)
    rerun = numlens.run_bundle(path, model)
    pd.testing.assert_frame_equal(rerun.rows, result.rows, atol=1e-4)
    assert (rerun.match.matches, rerun.match.compared) == (True, 4 * 2 * 6)

    margin = result.rows["margin"].iloc[0]
    path.write_text(result.bundle().replace(f"{margin:.4f}", f"{margin + 0.1:.4f}", 1))
    done = command(path, "--model", model.name, "--dtype", "float32", "--out", tmp_path)
    assert done.exit_code == 1
    assert not (tmp_path / "experiment.toml").exists()  # which would pass the next check
    assert "do not match those that came with the bundle. 1 of 48 margins differ" in done.stdout
    assert "has other weights here" in numlens.run_bundle(path, models("qwen3")).match.sentence


def test_a_bundles_results_are_checked_by_new_passes_where_they_are_saved_and_cached(
    result, models, fresh_home, tmp_path, monkeypatch
):
    model, path = models("llama"), tmp_path / "sent.toml"
    path.write_text(result.bundle())
    assert numlens.run_bundle(path, model).match.matches
    score = measuring.score_usable

    def drifted(*arguments):
        scores, errors = score(*arguments)
        return scores | {"logprobs": 2 * scores["logprobs"]}, errors

    monkeypatch.setattr(measuring, "score_usable", drifted)
    assert not numlens.run_bundle(path, model).match.matches


def test_a_hub_model_is_stated_with_its_revision(models, fresh_home, tmp_path):
    model = models("HuggingFaceTB/SmolLM2-135M-Instruct")
    (tmp_path / "mine.toml").write_text(f'models = "{model.name}"\n' + BY_HAND.partition("[edits]")[0])
    text = numlens.run_bundle(tmp_path / "mine.toml", model).bundle()
    assert list(tomllib.loads(text)["models"].values()) == [f"{model.name}@{model.identity.revision}"]
    assert list(Bundle.from_bytes(text.encode(), "sent.toml").models().values()) == [model.name]


@needs("pdflatex")
def test_one_command_goes_from_a_table_to_a_papers_files(models, fresh_home, tmp_path):
    (tmp_path / "doses.csv").write_text(CSV)
    words = [tmp_path / "doses.csv", "--truth=larger", "--model", models("llama").name, "--dtype=float32", "--by=drug"]
    words += ['--prompt=plain={"examples": false}', "--prompt=less={drug}: which is smaller, {q1} or {q2}?"]
    words += ['--edit=a_b={"heads": "1.1"}', "--out", tmp_path / "paper", "--format=svg", "--json"]
    printed = json.loads(command(*words, "--label", "change towards the truth (nats)=My axis").stdout)
    assert (len(printed["rows"]), len(printed["effects"])) == (16, 6)
    assert "My axis" in (tmp_path / "paper" / "figure.svg").read_text()
    table, methods = ((tmp_path / "paper" / name).read_text() for name in ("table.tex", "methods.tex"))
    compile_latex(table + methods, tmp_path)
    assert all(f"{abs(effect['effect']):.2f}" in table for effect in printed["effects"])
    for words in ("about 4 pairs", "head 1.1 switched off", f"{len(printed['comparisons'])} comparisons were made"):
        assert words in methods
    assert Bundle.read(tmp_path / "paper" / "experiment.toml").plan.by == "drug"


@pytest.mark.parametrize(
    "text",
    [
        'pairs = "../outside.csv"',
        'pairs = "{outside}/outside.csv"',
        'pairs = "link.csv"',
        BY_HAND + 'mine = { edits = { hook = "blocks.1.hook_resid_pre", token = 0, add = "../outside.csv" } }',
        BY_HAND + 'mine = { repair = true, subspaces = "../outside.csv" }',
        'models = "{outside}"' + BY_HAND,
        'models = "../"' + BY_HAND,
    ],
)
def test_a_bundle_reads_nothing_outside_its_folder(text, tmp_path):
    (tmp_path / "outside.csv").write_text("first,second\n1 m,2 cm\n3 m,4 km\n")
    (tmp_path / "sent").mkdir()
    (tmp_path / "sent" / "link.csv").symlink_to(tmp_path / "outside.csv")
    (tmp_path / "sent" / "bundle.toml").write_text(text.replace("{outside}", str(tmp_path)))
    with pytest.raises(InputError, match="lies outside its folder"):
        numlens.run_bundle(tmp_path / "sent" / "bundle.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pairs = [", "not valid TOML"),
        ("title = 'x'", "“pairs” is missing"),
        ("prompt = 'larger'" + BY_HAND, "no key “prompt”"),
        ("version = 2\nnovel = 1" + BY_HAND, "format version 2"),
        ("seed = 'x'" + BY_HAND, "value of “seed”"),
        ("models = []" + BY_HAND, "conditions"),
        (BY_HAND + "[results]\nrows = 'a,b'", "results are damaged"),
        ("pairs = [{first = '1 m'}]", "Pair 1 needs"),
        ("pairs = {setting = 'time', n = 0}", "from 1 to 100,000 pairs"),
    ],
)
def test_a_malformed_bundle_names_its_cause(text, cause):
    with pytest.raises(InputError, match=f"^The bundle sent.toml cannot be used.*{cause}"):
        Bundle.from_bytes(text.encode(), "sent.toml")


def test_any_value_under_any_key_gives_a_bundle_or_a_message(result):
    lines, rng = result.bundle().splitlines(), random.Random(0)
    keyed = [place for place, line in enumerate(lines) if re.match(r"\w+ = .*[^\[\"]$|\w+ = \".+\"$", line)]
    values = ["0", "-1", "1e400", "nan", "true", '""', '"x"', "[]", "[[1]]", "{}", "{a = 1}", "1979-05-27", '"{q1}"']
    for _ in range(300):
        place = rng.choice(keyed)
        changed = [*lines[:place], f"{lines[place].partition(' = ')[0]} = {rng.choice(values)}", *lines[place + 1 :]]
        try:
            assert Bundle.from_bytes("\n".join(changed).encode(), "sent.toml").plan.table.pairs
        except InputError as error:
            assert "sent.toml" in str(error)


def test_generated_pairs_follow_the_bundles_seed():
    bundle = Bundle.from_bytes(b"seed = 3\npairs = {setting = 'time', n = 6}", "sent.toml")
    assert bundle.plan.table.pairs == numlens.Recipe("time", 3, "balanced").pairs(6)


def test_prompts_and_edits_come_back_from_their_data():
    prompts = [
        Prompt(),
        Prompt.named("think", think=7, opener="So"),
        Prompt.named("chat", False, system=""),
        Prompt("Is {q1} larger than {q2}?", answers=("Yes", "No"), terminator=None, own_examples=["Maus < Elefant"]),
    ]
    assert [read_prompt(json.loads(json.dumps(prompt_data(prompt)))) for prompt in prompts] == prompts
    edits = {"shift": {"unit": 2}, "swap": {"number": "1 m vs 2 km"}, "patch": (2, "second-unit"), "ablate": "1.7"}
    edits |= {"silence": "unit", "edits": numlens.Edit("blocks.1.attn.hook_z", -1, replace=[0.1, 2], index=1)}
    edits["clamp"] = "1.7@next=0.5"
    intervention = Intervention.read(edits)
    assert Intervention.read(json.loads(json.dumps(intervention.data))) == intervention
