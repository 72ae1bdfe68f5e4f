"""The real app, in the Chromium on PATH."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from browsing import PATIENCE
from playwright.sync_api import sync_playwright


def _launch():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("browser tests need Chromium on PATH")
    return {"executable_path": path, "args": ["--disable-background-networking", "--disable-gpu"]}


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**_launch())


@pytest.fixture(scope="session")
def profile(browser, tmp_path_factory):
    """One for all tests, and on disk, so that Chromium compiles Streamlit's and Plotly's code once."""
    options = {"viewport": {"width": 1400, "height": 1000}, "reduced_motion": "reduce"}
    folder = tmp_path_factory.mktemp("profile")
    with browser.browser_type.launch_persistent_context(folder, **_launch(), **options) as context:
        context.set_default_timeout(PATIENCE)
        yield context


@pytest.fixture
def page(profile):
    """Every test also checks that no traceback was shown and that no request left this machine."""
    requested, blank = [], profile.pages[0]
    profile.on("request", note := lambda request: requested.append(request.url))
    yield profile.new_page()
    profile.remove_listener("request", note)
    pages = [opened for opened in profile.pages if opened is not blank]
    shown = [(opened.get_by_test_id("stException").count(), opened.inner_text("body")) for opened in pages]
    for opened in pages:
        opened.close()
    profile.clear_cookies()
    assert not [text for exceptions, text in shown if exceptions or "failed unexpectedly" in text]
    assert [url for url in requested if url.startswith("http") and not url.startswith("http://localhost:")] == []


@contextmanager
def serving(folder, *options, **environment):
    """What the server prints goes to `folder / "printed.txt"`."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "numlens", "app", "--no-browser", f"--port={port}", *options]
    environment = {**os.environ, "NUMLENS_DEBUG": "1", **environment}
    with (
        (folder / "printed.txt").open("w") as printed,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=printed) as server,
    ):
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("localhost", port)):
                    break
                assert server.poll() is None
                time.sleep(0.1)
            yield f"http://localhost:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def app(browser, llama, tmp_path_factory):
    """Running the tiny prepared model."""
    options = (f"--model={llama.name}", "--dtype=float32", "--device=cpu")
    with serving(tmp_path_factory.mktemp("app"), *options, HF_HUB_OFFLINE="1") as url:
        yield url


@pytest.fixture(scope="session")
def bare_app(browser, tmp_path_factory):
    """On a machine with no model and no network."""
    folder = tmp_path_factory.mktemp("bare")
    empty = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "NUMLENS_HOME"), str(folder))
    with serving(folder, "--model=smollm3", HF_HUB_OFFLINE="1", **empty) as url:  # however much memory is free
        yield url


@pytest.fixture(scope="session")
def public_app(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    with serving(folder, "--public", HF_HUB_OFFLINE="1", HF_HOME=str(folder), HF_HUB_CACHE=str(folder)) as url:
        yield url


@pytest.fixture
def serve(tmp_path):
    """Starts an app with the given options and no network, for this test alone."""
    with ExitStack() as stack:
        yield lambda *options, **more: stack.enter_context(serving(tmp_path, *options, HF_HUB_OFFLINE="1", **more))
