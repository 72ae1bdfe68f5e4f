"""One default model, and one prompt for a model's weights, by every door."""

import json
import re
import shlex
import shutil
from dataclasses import replace

import pytest
from presenting import drawn, run_page
from tiny import SMALL
from transformers import AutoModelForCausalLM, AutoTokenizer
from typer.testing import CliRunner

import numlens
from numlens import Prompt
from numlens.cli import application
from numlens.core import memory
from numlens.engine import hardware, hub, identity
from numlens.engine.startup_model import opening_model
from numlens.fitted.subspace_library import prepared
from numlens.task import advice
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to

A, B = "3 km", "20 m"
ON_CPU = {"device": "cpu", "dtype": "float32"}
TEMPLATE = "Of {q1} and {q2}, the larger is"
TAUGHT = Prompt(examples=True, terminator="\n")


@pytest.fixture
def copy_of_smollm3(monkeypatch, tmp_path):
    """A tiny model takes the place of SmolLM3-3B. This is the folder of a copy of it."""
    usual = identity.SHORT_NAMES["smollm3"]
    tiny = replace(usual, hub_name=SMALL, fingerprint=hub.find(SMALL).sample)
    monkeypatch.setitem(identity.SHORT_NAMES, "smollm3", tiny)
    return str(shutil.copytree(SMALL, tmp_path / "copy"))


def compared(*flags):
    words = ["compare", A, B, "--device=cpu", "--dtype=float32", "--no-neurons", "--json", *flags]
    return json.loads(CliRunner().invoke(application.app, words, catch_exceptions=False).stdout)


def test_the_shipped_fingerprints_are_those_of_the_recorded_results():
    made_for = [entry.load().about.made_for for entry in numlens.list_studies() if entry.recorded]
    for short, model in identity.SHORT_NAMES.items():
        recorded = {(one.model.fingerprint, one.prompt) for one in made_for if one.model.name == model.hub_name}
        assert recorded == {(model.fingerprint, Prompt.suiting(short))}


def test_one_template_gives_one_margin_by_every_door_and_name(copy_of_smollm3):
    settled = Prompt(TEMPLATE, "larger", examples=False, terminator=None)
    expected = numlens.compare(numlens.load(SMALL, **ON_CPU), A, B, prompt=settled).margin
    network = AutoModelForCausalLM.from_pretrained(copy_of_smollm3).float()
    lent = numlens.load(network, tokenizer=AutoTokenizer.from_pretrained(SMALL))
    assert numlens.compare(lent, A, B, prompt=TEMPLATE).prompt == settled
    for name in (" SmolLM3 ", SMALL, copy_of_smollm3):
        model = numlens.load(name, **ON_CPU)
        margins = [numlens.compare(model, A, B, prompt=prompt).margin for prompt in (TEMPLATE, Prompt(TEMPLATE))]
        margins.append(compared("--model", name, "--prompt", TEMPLATE)["margin"])
        assert margins == pytest.approx([expected] * 3, abs=1e-3)
        link = Link.to("Compare", model=name, prompt="own template", template=TEMPLATE)
        assert PromptOptions.read(link).asked == settled


def test_any_other_model_gets_examples_and_a_line_break(models):
    assert numlens.compare(models(SMALL), A, B).prompt == TAUGHT == Prompt.suiting("owner/other")


def test_where_the_default_does_not_fit_python_and_commands_refuse_it(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 6e9)
    monkeypatch.setattr(hardware, "free_memory", lambda device: 6e9)
    for door in (lambda: numlens.load(device="cpu"), compared):
        with pytest.raises(numlens.ModelError, match=r"SmolLM3-3B needs .*--model smollm2"):
            door()
    assert numlens.DEFAULT_MODEL in numlens.open_view("/?a=900+cm&b=2+m").origins[0].facts


def test_where_the_default_does_not_fit_the_app_opens_on_the_smaller_and_says_so(no_models, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 6e9)
    monkeypatch.setattr("numlens.ui.state._opening", opening_model)
    app = run_page("/?a=900+cm&b=2+m")
    assert identity.SMALLER_MODEL in drawn(app).origins[0].facts
    assert any("Opened on smollm2" in caption.value for caption in app.sidebar.caption)


@pytest.mark.parametrize(
    "prompt",
    [
        Prompt(),
        TAUGHT,
        Prompt.named("smaller", False, None),
        Prompt("It's {q1} or {q2}.\nPick:", "smaller", False, ";"),
        Prompt(own_examples=["Maus < Hund", "3 kg > 4 g"]),
        Prompt.named("preposed", chat=True, system=""),
        Prompt.named("think", False, think=2, opener="So"),
    ],
)
@pytest.mark.parametrize("ships", [True, False])
def test_advice_names_the_users_model_and_prompt(prompt, ships, request, monkeypatch):
    name = request.getfixturevalue("copy_of_smollm3") if ships else SMALL
    made_for = Provenance(numlens.load(name, lazy=True, **ON_CPU).identity, prompt)

    def prepare(model, prompt, *_, **__):
        raise StopIteration(Provenance(model.identity, prompt))

    monkeypatch.setattr("numlens.analyses.prepare.study.prepare", prepare)
    words = shlex.split(advice.preparing(made_for).strip("`"))
    done = CliRunner().invoke(application.app, [*words[1:], "--device=cpu", "--dtype=float32"])
    assert done.exception.value == made_for


def test_work_fitted_under_the_other_prompt_is_found_and_the_refusal_says_how(llama, monkeypatch):
    fitted = prepared(Provenance(llama.identity, TAUGHT)).load()
    usual = replace(identity.SHORT_NAMES["smollm3"], fingerprint=llama.checkpoint.sample)
    monkeypatch.setitem(identity.SHORT_NAMES, "smollm3", usual)
    with pytest.raises(numlens.StoredFileError, match=re.escape("`--examples --terminator '\\n'`")):
        numlens.compare(llama, A, B, shift={"unit": 1}, subspaces=fitted)
    assert compared("--model", llama.name, "--shift=unit=1", "--examples", "--terminator", "\\n")["edited"]
    assert PromptOptions.read(link_to("Compare", fitted.about.made_for)).asked == TAUGHT
