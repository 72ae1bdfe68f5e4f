import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from numlens.engine import downloads, hub


class NothingHere(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET


@pytest.fixture
def empty_hub(monkeypatch, tmp_path):
    """The address of a hub that has nothing, which is the one that NumLens asks. Its cache is `tmp_path / "hub"`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), NothingHere) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for module, name in (
            (hub, "snapshot_download"),
            (downloads, "snapshot_download"),
            (downloads, "hf_hub_download"),
        ):
            monkeypatch.setattr(
                module, name, partial(getattr(module, name), endpoint=address, cache_dir=tmp_path / "hub")
            )
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield address
        server.shutdown()
