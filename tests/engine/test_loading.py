import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import numlens
from numlens import ModelError
from numlens.engine import hardware, hub


class NothingHere(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET


def fetch_error(tmp_path, **environment):
    script = "from numlens.engine import hub\ntry: hub.fetch('nobody/nothing')\nexcept Exception as e: print(repr(e))"
    environment = {**os.environ, "HF_HOME": str(tmp_path), **environment}
    return subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120
    ).stdout


def test_an_unknown_model_and_a_missing_network_are_told_apart(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), NothingHere) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        unknown = fetch_error(tmp_path, HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HUB_OFFLINE="0")
        server.shutdown()
    assert unknown.startswith("ModelError('Unknown model")
    assert "the hub cannot be reached" in fetch_error(tmp_path, HF_HUB_OFFLINE="1")


@pytest.mark.parametrize(
    ("name", "cause"), [(" ", "empty"), ("/no/such/folder", "neither a folder"), ("x" * 5000, "neither a folder")]
)
def test_bad_names(name, cause):
    with pytest.raises(ModelError, match=cause):
        numlens.load(name)


def test_too_little_memory_is_refused_before_any_download(monkeypatch):
    monkeypatch.setattr(hardware, "free_memory", lambda device: 8e9)
    monkeypatch.setattr(hub, "find", lambda name: None)
    monkeypatch.setattr(hub, "fetch", lambda *args: pytest.fail("downloaded"))
    with pytest.raises(ModelError, match=r"Too little memory: Qwen/Qwen3-8B-Base needs about 34\.3 GB.*8\.0 GB free"):
        numlens.load("Qwen/Qwen3-8B-Base", dtype="float32")


def test_unknown_device_and_dtype(llama):
    with pytest.raises(ModelError, match="no device 'cuda:99'"):
        numlens.load(llama.name, device="cuda:99")
    with pytest.raises(ModelError, match="Unknown dtype"):
        numlens.load(llama.name, dtype="int3")


def truncate(folder):
    os.truncate(folder / "model.safetensors", 20_000)


def as_encoder(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "t5"}))


def without_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"),
            "needs config.json and model.safetensors",
        ),
        (lambda folder: (folder / "model.safetensors").write_text("<html>"), "damaged"),
        (truncate, "cannot be loaded"),
        (as_encoder, "not a causal language model"),
        (without_tokenizer, "tokenizer"),
    ],
)
def test_a_bad_folder_names_its_cause(llama, tmp_path, spoil, cause):
    spoil(folder := shutil.copytree(llama.name, tmp_path / "copy"))
    with pytest.raises(ModelError, match=cause):
        numlens.load(folder)


def test_a_copy_of_a_model_is_the_same_model(llama, tmp_path):
    copy = numlens.load(shutil.copytree(llama.name, tmp_path / "copy"), dtype="float32")
    edited = [numlens.compare(model, "3 km", "20 m", shift={"unit": 2}).edited.margin for model in (llama, copy)]
    assert edited[0] == pytest.approx(edited[1], abs=1e-4)
