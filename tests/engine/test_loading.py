import json
import os
import shutil

import pytest
import torch
from tiny import SMALL, plain_margin
from transformers import AutoModelForCausalLM

import numlens
from numlens import ModelError
from numlens.engine import downloads, hardware, hub


@pytest.mark.parametrize(
    ("name", "cause"), [(" ", "empty"), ("/no/such/folder", "neither a folder"), ("x" * 5000, "neither a folder")]
)
def test_bad_names(name, cause):
    with pytest.raises(ModelError, match=cause):
        numlens.load(name)


def test_too_little_memory_is_refused_before_any_download(monkeypatch):
    monkeypatch.setattr(hardware, "free_memory", lambda device: 8e9)
    monkeypatch.setattr(hub, "find", lambda name: None)
    monkeypatch.setattr(downloads, "fetch", lambda *args: pytest.fail("downloaded"))
    for compact, needed in ((False, "34.3"), (None, "17.9")):
        with pytest.raises(ModelError, match=f"Too little memory: Qwen/Qwen3-8B-Base needs about {needed} GB.*8.0 GB"):
            numlens.load("Qwen/Qwen3-8B-Base", device="cpu", dtype="float32", compact=compact)


def test_unknown_device_and_dtype():
    with pytest.raises(ModelError, match="no device 'cuda:99'"):
        numlens.load(SMALL, device="cuda:99")
    with pytest.raises(ModelError, match="Unknown dtype"):
        numlens.load(SMALL, dtype="int3")


def truncate(folder):
    os.truncate(folder / "model.safetensors", 20_000)


def as_encoder(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "t5"}))


def without_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


def with_adapter(folder):
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "owner/base"}))


def only_adapter(folder):
    with_adapter(folder)
    (folder / "config.json").unlink()
    (folder / "model.safetensors").rename(folder / "adapter_model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "needs config.json and model.safetensors"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "pickles.*save it again"),
        (with_adapter, "an adapter beside whole weights"),
        (only_adapter, "an adapter for owner/base. Unknown model"),
        (lambda folder: (folder / "model.safetensors").write_text("<html>"), "damaged"),
        (truncate, "cannot be loaded"),
        (as_encoder, "not a causal language model"),
        (without_tokenizer, "tokenizer"),
    ],
)
def test_a_bad_folder_names_its_cause(tmp_path, spoil, cause, empty_hub):
    spoil(folder := shutil.copytree(SMALL, tmp_path / "copy"))
    with pytest.raises(ModelError, match=cause):
        numlens.load(folder)


def test_a_copy_of_a_model_is_the_same_model(llama, tmp_path):
    copy = numlens.load(shutil.copytree(llama.name, tmp_path / "copy"), dtype="float32")
    edited = [numlens.compare(model, "3 km", "20 m", shift={"unit": 2}).edited.margin for model in (llama, copy)]
    assert edited[0] == pytest.approx(edited[1], abs=1e-4)


def saved(folder, scale, **options):
    """Another model for each scale."""
    network = AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32).requires_grad_(False)
    network.model.layers[1].mlp.down_proj.weight.mul_(scale)
    shutil.copytree(SMALL, folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    network.save_pretrained(folder, **options)
    return network


def assert_loads(folder, network, like):
    model = numlens.load(folder, device="cpu", dtype="float32")
    found, whole = model.checkpoint, hub.find(str(like))
    assert (found.fingerprint, found.parameters) == (whole.fingerprint, whole.parameters)
    order = numlens.compare(model, "3 km", "20 m").orders[0]
    assert order.margin == pytest.approx(plain_margin(network, order), abs=1e-3)
    return model


def test_shards_with_names_of_their_own_have_their_weights_fingerprint(tmp_path):
    saved(tmp_path / "whole", 2)
    network = saved(folder := tmp_path / "shards", 2, max_shard_size="50KB")
    index = folder / "model.safetensors.index.json"
    index.write_text(index.read_text().replace('"model-', '"ft-model-'))
    for shard in folder.glob("model-*"):
        last = shard.rename(folder / f"ft-{shard.name}")
    shutil.copy(f"{SMALL}/model.safetensors", folder / "model-backup.safetensors")
    assert_loads(folder, network, like=tmp_path / "whole")
    last.unlink()
    with pytest.raises(ModelError, match=f"lacks {last.name}"):
        numlens.load(folder)


def test_a_folder_that_was_saved_into_twice_gives_what_was_saved_last(tmp_path):
    saved(tmp_path / "three", 3)
    saved(tmp_path / "four", 4)
    saved(folder := tmp_path / "twice", 2, max_shard_size="50KB")
    assert_loads(folder, saved(folder, 3), like=tmp_path / "three")
    assert_loads(folder, saved(folder, 4, max_shard_size="50KB"), like=tmp_path / "four")
    (folder / "model.safetensors").touch()  # as a copy does
    with pytest.raises(ModelError, match=r"saved into twice.*Delete model\.safetensors"):
        numlens.load(folder)


def test_weights_that_are_replaced_before_they_are_read_are_refused(tmp_path):
    saved(tmp_path, 2)
    model = numlens.load(tmp_path, lazy=True)
    saved(tmp_path, 3)
    with pytest.raises(ModelError, match="replaced after it was opened"):
        numlens.compare(model, "3 km", "20 m")
