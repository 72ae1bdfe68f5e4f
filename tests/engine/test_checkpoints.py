"""Revisions, PEFT adapters, models in memory and over several devices, against plain transformers."""

import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from tiny import SMALL, plain_margin
from transformers import AutoModelForCausalLM, AutoTokenizer

import numlens
from numlens import ModelError
from numlens.engine import hardware, multi_gpu
from numlens.engine.identity import WORKING_MEMORY

FLOAT32 = {"device": "cpu", "dtype": "float32"}


def network(scale=1):
    found = AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32).requires_grad_(False)
    found.model.layers[1].mlp.down_proj.weight.mul_(scale)
    return found


def tuned():
    torch.manual_seed(0)
    config = LoraConfig(r=2, target_modules=["q_proj", "down_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    return get_peft_model(network(), config).requires_grad_(False).eval()


def checked_margin(model, reference):
    order = numlens.compare(model, "3 km", "20 m").orders[0]
    assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)
    return order.margin


@pytest.fixture
def revisions(empty_hub, tmp_path):
    """Three branches of owner/tiny, as the hub's client leaves them after a download."""
    root, networks = tmp_path / "hub" / "models--owner--tiny", {}
    (root / "refs").mkdir(parents=True)
    for scale, branch in enumerate(("main", "step1", "step2"), 1):
        (root / "refs" / branch).write_text(commit := str(scale) * 40)
        networks[branch] = network(scale)
        networks[branch].save_pretrained(shutil.copytree(SMALL, root / "snapshots" / commit))
    return networks


def test_a_revision_is_its_own_model_however_it_is_named(revisions):
    one, again = numlens.load("owner/tiny@step1", **FLOAT32), numlens.load("owner/tiny", revision="step1", **FLOAT32)
    assert one.identity == again.identity
    latest = checked_margin(numlens.load("owner/tiny", **FLOAT32), revisions["main"])
    assert abs(checked_margin(one, revisions["step1"]) - latest) > 0.01


@pytest.mark.parametrize(
    ("name", "revision", "cause"),
    [
        ("owner/tiny@step9", None, "Unknown revision.*'step9'"),
        ("owner/tiny@", None, "no revision"),
        ("owner/tiny@step1", "step2", "Give it once"),
        (SMALL, "step1", "is a folder"),
    ],
)
def test_a_bad_revision_names_its_cause(revisions, name, revision, cause):
    with pytest.raises(ModelError, match=cause):
        numlens.load(name, revision=revision)


def test_a_list_of_checkpoints_is_loaded_one_at_a_time(revisions, fresh_home, monkeypatch):
    opened, held, load = [], [], numlens.load

    def progress(stage, done, total):
        held.append(sum(model._memory.loaded is not None for model in opened))

    monkeypatch.setattr(numlens, "load", lambda *a, **k: opened.append(load(*a, **k)) or opened[-1])
    names = ["owner/tiny@step1", "owner/tiny@step2", "owner/tiny"]
    found = numlens.sweep_models(names, n=9, prompt=numlens.Prompt(examples=False), progress=progress, **FLOAT32)
    assert (found.names, max(held)) == (["tiny@step1", "tiny@step2", "tiny"], 1)
    assert len({study.digest for study in found.studies}) == 3
    assert list(found.rows["accuracy"]) == [numlens.Behaviour(study).accuracy.value for study in found.studies]


def test_an_adapter_folder_is_merged_and_is_another_model_than_its_base(tmp_path):
    (reference := tuned()).save_pretrained(tmp_path)
    adapted, base = numlens.load(tmp_path, **FLOAT32), numlens.load(SMALL, **FLOAT32)
    assert abs(checked_margin(adapted, reference) - checked_margin(base, network())) > 0.01
    assert adapted.identity.fingerprint != base.identity.fingerprint
    assert numlens.compare(adapted, "3 km", "20 m", ablate="1.3").edited


def test_the_doctor_checks_an_adapter_against_the_adapted_network(tmp_path, monkeypatch):
    monkeypatch.setattr("numlens.analyses.doctor.study._RUNS", 1)
    tuned().save_pretrained(tmp_path)
    assert numlens.doctor(str(tmp_path), **FLOAT32).passed


@pytest.mark.parametrize("make", [network, tuned])
def test_a_model_in_memory_is_used_and_left_as_it_was(make):
    own, ids = make(), torch.tensor([[5, 6, 7]])
    before = own(ids).logits
    checked_margin(numlens.load(own, tokenizer=AutoTokenizer.from_pretrained(SMALL)), make())
    assert torch.equal(own(ids).logits, before)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in own.modules())


def test_training_a_model_in_memory_changes_the_next_answer():
    model = numlens.load(own := network(), tokenizer=AutoTokenizer.from_pretrained(SMALL))
    before = checked_margin(model, network())
    own.model.layers[1].mlp.down_proj.weight.data.mul_(3)
    assert abs(checked_margin(model, network(3)) - before) > 0.01


def test_a_bridge_is_a_model():
    checked_margin(numlens.load(numlens.load(SMALL, **FLOAT32).bridge()), network())
    with pytest.raises(ModelError, match="needs its transformers tokenizer"):
        numlens.load(network())


def test_a_model_that_is_too_large_for_one_gpu_leaves_its_last_matrices_on_the_others(monkeypatch):
    skeleton = network()
    size = 4 * sum(weight.numel() for weight in skeleton.parameters())
    block = 4 * sum(weight.numel() for weight in skeleton.model.layers[-1].parameters() if weight.ndim > 1)
    monkeypatch.setattr(hardware, "free_memory", lambda device: WORKING_MEMORY + size - block)
    placed = multi_gpu.placement("tiny", skeleton, "cuda", "float32", {"cuda:1": block / 2, "cuda:2": block})
    assert {path.split(".")[2] for path in placed} == {str(len(skeleton.model.layers) - 1)}
    assert set(placed.values()) == {"cuda:1", "cuda:2"}
    with pytest.raises(ModelError, match="must stay on the first GPU"):
        multi_gpu.placement("tiny", skeleton, "cuda", "float32", {"cuda:1": block / 2})
