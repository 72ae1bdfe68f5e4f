"""Saved work belongs to every weight and the configuration, and what the first releases saved keeps its owner."""

import json
import os
import shutil
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from presenting import run_page
from tiny import SMALL, plain_margin, untouched
from transformers import AutoModelForCausalLM

import numlens
from numlens.analyses.behaviour.page import BehaviourOptions
from numlens.analyses.sweep.study import STUDIES
from numlens.analyses.versus.study import counterpart
from numlens.core import files, tasks
from numlens.core.home import RECORDED
from numlens.core.makers import _makers_of
from numlens.engine.identity import SHORT_NAMES
from numlens.engine.published import PUBLISHED
from numlens.task.provenance import Provenance

pytestmark = pytest.mark.usefixtures("fresh_home")
PAIR, BARE = ("3 km", "20 m"), numlens.Prompt(examples=False)


def load(folder):
    return numlens.load(folder, device="cpu", dtype="float32", lazy=True)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SMALL, tmp_path / "model")


def prune(folder):
    """Zero a third of the neurons, away from the middle of their tensors."""
    file = folder / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    for name, weight in weights.items():
        if "up_proj" in name:
            weight[: len(weight) // 3] = 0
    safetensors.torch.save_file(weights, file)


def configure(folder, **settings):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | (settings or {"rms_norm_eps": 0.5})))


def checked(model, reference):
    order = numlens.compare(model, *PAIR, prompt=BARE).orders[0]
    assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)
    return order.margin


@pytest.mark.parametrize("edit", [prune, configure])
def test_an_edited_copy_is_another_model(edit, folder):
    original = load(SMALL)
    configure(folder, transformers_version="1.0", use_cache=False)
    assert load(folder).identity.fingerprint == original.identity.fingerprint
    edit(folder)
    edited = load(folder)
    assert edited.checkpoint.sample == original.checkpoint.sample
    with pytest.raises(numlens.StoredFileError, match="was made for"):
        Provenance(original.identity, BARE).require(Provenance(edited.identity, BARE), "This file")


@pytest.mark.parametrize("edit", [prune, configure])
def test_an_adapter_follows_its_base(edit, folder, tmp_path):
    def reference():
        return PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), adapter)

    config, adapter = LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False), tmp_path / "adapter"
    torch.manual_seed(0)
    get_peft_model(AutoModelForCausalLM.from_pretrained(folder), config).save_pretrained(adapter)
    before, opened = checked(load(adapter), reference()), load(adapter)
    edit(folder)
    assert abs(checked(load(adapter), reference()) - before) > 0.01
    with pytest.raises(numlens.ModelError, match="replaced after it was opened"):
        opened.read_weights()


def test_pages_pass_over_the_study_of_a_folders_old_weights(folder, monkeypatch):
    monkeypatch.setattr(tasks, "_tasks", {})
    monkeypatch.setenv("NUMLENS_DTYPE", "float32")
    old_model = load(folder)
    old = numlens.sweep(old_model, n=18, prompt=BARE)
    prune(folder)
    page = BehaviourOptions(model=str(folder), examples=False)
    assert page.saved.recorded
    (old_saved,) = (saved for saved in STUDIES.list() if not saved.recorded)
    assert counterpart(old_saved, str(folder), old.about.made_for.prompt) is None
    new = numlens.sweep(load(folder), n=9, prompt=BARE)
    assert page.saved.load().digest == new.digest

    run_page("/?a=3+km&b=20+m&examples=false", old_model)
    (task := tasks.find(f"model:{folder}")).wait()
    checked(task.result, untouched(old_model))


def save_as_first_released(model):
    """A fitted file that names its model by the sample alone."""
    made_for = Provenance(replace(model.identity, fingerprint=model.checkpoint.sample), BARE)
    files.write(made_for.own_path("findings-maps"), files.to_json("findings", {"made_for": made_for}))


@pytest.mark.parametrize("first", ["original", "edited"])
def test_released_work_stays_with_its_model_whichever_is_opened_first(first, folder, tmp_path, fresh_home):
    prune(edited := shutil.copytree(folder, tmp_path / "edited"))
    save_as_first_released(load(folder))
    load(folder if first == "original" else edited)
    copy = shutil.copytree(folder, tmp_path / "copy")
    shutil.rmtree(folder)
    assert Provenance(load(copy).identity, BARE).find("findings-maps")
    assert not Provenance(load(edited).identity, BARE).find("findings-maps")


def test_released_work_is_not_taken_for_a_folder_that_was_edited_since(folder, fresh_home):
    save_as_first_released(load(folder))
    prune(folder)
    later = next(fresh_home.glob("fitted/*")).stat().st_mtime + 1
    os.utime(folder / "model.safetensors", (later, later))
    assert not Provenance(load(folder).identity, BARE).find("findings-maps")


def test_every_model_with_recorded_results_is_known_by_its_published_weights():
    named = {maker for file in RECORDED.rglob("*.*") for maker in _makers_of(file, 0) if file.parent.name != "scales"}
    assert {(maker.fingerprint, maker.revision) for maker in named} <= {
        (sample, published.commit) for sample, published in PUBLISHED.items()
    }
    for shipped in SHORT_NAMES.values():
        assert shipped.fingerprint in {maker.fingerprint for maker in named}
