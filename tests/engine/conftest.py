import threading

import pytest
from huggingface_hub import constants
from mock_hub import MockHub


@pytest.fixture
def mock_hub(monkeypatch, tmp_path):
    """The hub that NumLens asks, with Xet switched on. It starts empty, and its cache is `tmp_path / "hub"`."""
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", "hf_mock")
        yield server
        server.go_on.set()
        server.shutdown()


@pytest.fixture
def empty_hub(mock_hub):
    """The address of a hub that has nothing."""
    return mock_hub.address
