"""Downloads from a mock hub, with the real client and its real cache."""

import errno
import json
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants, hf_hub_download, scan_cache_dir
from mock_hub import COMMIT
from tiny import SMALL

import numlens
from numlens import ModelError
from numlens.core import tasks
from numlens.engine import downloads, hub, transfers

NAME = "owner/tiny"
WEIGHTS = safetensors.numpy.save({"weight": np.random.default_rng(0).random(10**6, "float32")})  # 4 MB


@pytest.fixture
def files(mock_hub, monkeypatch):
    """Of the one model on the hub."""
    monkeypatch.setattr(transfers, "_PAUSES", (0.0, 0.0))
    monkeypatch.setattr(transfers, "_SECONDS_A_REPORT", 0.01)
    files = mock_hub.publish(NAME, Path(SMALL))
    files["model.safetensors"] = WEIGHTS
    return files


def fetched_weights(progress=lambda *_: None):
    return downloads.fetch(NAME, progress).files[0].read_bytes()


def with_settings(files, file, **settings):
    files[file] = json.dumps(json.loads(files[file]) | settings).encode()


def test_a_downloaded_model_runs_as_its_folder_does_and_needs_the_hub_no_more(mock_hub, no_cache):
    mock_hub.publish(NAME, Path(SMALL))
    margins = [numlens.compare(numlens.load(name, dtype="float32"), "3 km", "20 m").margin for name in (NAME, SMALL)]
    assert margins[0] == pytest.approx(margins[1], abs=1e-4)
    mock_hub.requests.clear()
    assert downloads.fetch(NAME).revision == COMMIT
    assert mock_hub.requests == []
    assert scan_cache_dir().warnings == []


def test_weights_come_once_with_progress_and_the_token_stays_with_the_hub(mock_hub, files):
    reports = []
    assert fetched_weights(lambda *report: reports.append(report)) == WEIGHTS
    assert reports[-1] == (f"Downloading {NAME} (MB)", 5, 5)
    assert mock_hub.weights_sent == len(WEIGHTS)
    assert not [path for _, path, _ in mock_hub.requests if "xet" in path]
    for _, path, headers in mock_hub.requests:
        assert headers["Authorization"] == (None if "/storage/" in path else "Bearer hf_mock"), path


def test_cancel_stops_inside_a_file_and_starting_again_resumes(mock_hub, files):
    mock_hub.stalls_at = 3 * 10**6
    mock_hub.drops_at = [mock_hub.stalls_at]
    task = tasks.Task("download", fetched_weights)
    while task.running and not (task.total == 5 and task.done >= 3):
        time.sleep(0.01)
    task.cancel()
    task.wait()
    assert task.error.startswith("Cancelled")
    assert hub.find(NAME) is None

    mock_hub.go_on.set()
    for thread in threading.enumerate():
        if thread.name.startswith("download_"):
            thread.join()
    mock_hub.stalls_at = None
    assert mock_hub.weights_sent == 3 * 10**6
    assert fetched_weights() == WEIGHTS
    assert mock_hub.weights_sent < len(WEIGHTS) + 10**6


def test_a_connection_that_drops_now_and_then_costs_no_byte(mock_hub, files):
    mock_hub.drops_at = [1000, 1000, 10**6, 10**6, 2 * 10**6, 3 * 10**6]
    assert fetched_weights() == WEIGHTS
    assert mock_hub.weights_sent == len(WEIGHTS)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_connection_that_stays_broken_is_named_and_what_came_is_kept(mock_hub, files, honours_ranges):
    mock_hub.honours_ranges = honours_ranges
    mock_hub.drops_at = [10**6] * 4
    with pytest.raises(ModelError, match=r"The connection broke.*resumes"):
        fetched_weights()
    mock_hub.weights_sent = 0
    assert fetched_weights() == WEIGHTS
    assert mock_hub.weights_sent == (len(WEIGHTS) - 10**6 if honours_ranges else len(WEIGHTS))


def test_a_garbled_file_is_not_kept(mock_hub, files):
    mock_hub.garbles = True
    with pytest.raises(ModelError, match="arrived damaged"):
        fetched_weights()
    mock_hub.garbles = False
    assert fetched_weights() == WEIGHTS


def test_two_at_once_share_one_download(mock_hub, files):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: fetched_weights(), range(2))) == [WEIGHTS, WEIGHTS]
    assert mock_hub.weights_sent == len(WEIGHTS)


def test_too_small_a_disk_is_refused_before_the_weights(mock_hub, files, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=3 * 10**6))
    with pytest.raises(ModelError, match="needs 4 MB more, and the disk has 3 MB free"):
        fetched_weights()
    assert mock_hub.weights_sent == 0


def test_a_disk_that_fills_meanwhile_is_named(mock_hub, files, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ModelError, match=r"No space left on device\. Free some space"):
        patch.setattr(os, "fsync", full)
        fetched_weights()
    assert fetched_weights() == WEIGHTS


def test_without_symbolic_links_a_file_is_stored_once(files, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SYMLINKS", True)
    assert fetched_weights() == WEIGHTS
    assert [file.name for file in tmp_path.rglob("*") if file.stat().st_size == len(WEIGHTS)] == ["model.safetensors"]


@pytest.mark.parametrize("where", ["refusal", "weights_refusal"])
@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (403, {"X-Error-Message": "Not for this token."}, r"refuses access.*\(403: Not for this token\)"),
        (403, {"X-Error-Code": "GatedRepo"}, "is gated"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "Invalid credentials.*hf auth login"),
        (429, {"Retry-After": "120"}, "too many requests.*Wait 120 seconds"),
        (503, {}, r"The hub is failing \(503\)"),
    ],
)
def test_each_refusal_of_the_hub_is_named(mock_hub, files, where, status, headers, cause):
    setattr(mock_hub, where, (status, headers))
    with pytest.raises(ModelError, match=cause):
        fetched_weights()


def test_an_unknown_model_and_a_missing_network_are_told_apart(mock_hub, monkeypatch):
    with pytest.raises(ModelError, match=r"^Unknown model"):
        downloads.fetch(NAME)
    mock_hub.hangs_up = True
    with pytest.raises(ModelError, match=r"the hub cannot be reached\. Check the network"):
        downloads.fetch(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"the hub cannot be reached\. Unset HF_HUB_OFFLINE"):
        downloads.fetch(NAME)


def test_an_unknown_revision_is_named(files):
    with pytest.raises(ModelError, match=r"Unknown revision.*'step9'"):
        downloads.fetch(f"{NAME}@step9")


def test_weights_that_another_program_cached_get_their_tokenizer(mock_hub, files, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        for file in ("config.json", "model.safetensors"):  # as AutoModel.from_pretrained does
            hf_hub_download(NAME, file)
    assert hub.find(NAME) is None
    assert (downloads.fetch(NAME).folder / "tokenizer.json").read_bytes() == files["tokenizer.json"]
    assert mock_hub.weights_sent == len(WEIGHTS)


def test_a_model_that_has_no_tokenizer_on_the_hub_either_counts_as_here(files):
    for file in [file for file in files if file.startswith("tokenizer")]:
        del files[file]
    assert downloads.fetch(NAME) == hub.find(NAME)


@pytest.mark.parametrize(
    ("settings", "load", "cause"),
    [
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, numlens.load, "needs remote code"),
        ({"model_type": "t5"}, numlens.load, "not a causal language model"),
        ({}, numlens.load_embedder, "is no sentence embedder"),
    ],
)
def test_a_model_of_no_use_is_refused_before_its_weights(mock_hub, files, settings, load, cause):
    with_settings(files, "config.json", **settings)
    with pytest.raises(ModelError, match=cause):
        load(NAME)
    assert mock_hub.weights_sent == 0


def test_an_embedder_with_a_module_of_its_own_is_refused_before_its_weights(mock_hub, files):
    files["modules.json"] = json.dumps([{"path": "", "type": "custom_st.Transformer"}]).encode()
    with pytest.raises(ModelError, match="needs remote code"):
        numlens.load_embedder(NAME)
    assert mock_hub.weights_sent == 0


def test_a_model_that_also_runs_without_its_own_code_is_downloaded(files):
    with_settings(files, "config.json", auto_map={"AutoConfig": "own.Config"})
    assert fetched_weights() == WEIGHTS


def test_an_adapter_brings_its_base(mock_hub, files):
    mock_hub.repositories["owner/lora"] = {
        "adapter_config.json": json.dumps({"base_model_name_or_path": NAME}).encode(),
        "adapter_model.safetensors": safetensors.numpy.save({"lora_A": np.zeros(4, "float32")}),
    }
    assert downloads.fetch("owner/lora").base == hub.find(NAME) is not None


def test_files_in_folders_of_a_repository_that_is_no_model(mock_hub):
    mock_hub.repositories["owner/voices"] = {"en/one/voice.safetensors": WEIGHTS, "en/two/voice.safetensors": b"2"}
    folder = downloads.fetch_files("owner/voices", ["en/one/voice.safetensors"])
    assert (folder / "en/one/voice.safetensors").read_bytes() == WEIGHTS
    assert hub.find_files("owner/voices", ["en/one/voice.safetensors"]) == folder
    assert mock_hub.weights_sent == len(WEIGHTS)


def test_a_visitor_starts_no_download(mock_hub, files, monkeypatch):
    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    with pytest.raises(ModelError, match="visitors cannot download"):
        fetched_weights()
    assert mock_hub.requests == []
