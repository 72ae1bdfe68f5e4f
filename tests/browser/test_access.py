"""Who gets what from a real server. Every request goes to it over loopback, whatever its Host header says."""

import os
import re
import socket
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from browsing import alert, draw_only, expect, finding, needle, settle
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from numlens.analyses.talk.talks import TALKS, Talk
from numlens.ui.access import is_loopback
from numlens.views.links import FILES, Link


def status(app, path="/_stcore/health", **headers):
    connection = HTTPConnection("localhost", urlsplit(app).port)
    connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    with connection.getresponse() as response:
        return response.status


def opens_a_websocket(app, host):
    port = urlsplit(app).port
    with socket.create_connection(("localhost", port)) as connected:
        try:
            with connect(f"ws://{host}:{port}/_stcore/stream", sock=connected, origin=f"http://{host}:{port}"):
                return True
        except InvalidStatus:
            return False


def test_only_loopback_names_and_addresses_count_as_this_machine():
    assert all(map(is_loopback, ["localhost", "LOCALHOST.", "lens.localhost", "127.0.0.1", "127.8.0.2", "::1"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "192.0.2.1", "localhost.example", "127.0.0.1.example"]))


@pytest.mark.parametrize(
    ("host", "answered"),
    [("localhost", True), ("127.0.0.1", True), ("[::1]", True), ("lens.example", False), ("localhost.example", False)],
)
def test_a_server_on_localhost_answers_no_foreign_host(bare_app, host, answered):
    for path in ("/", "/_stcore/health"):
        assert status(bare_app, path, Host=f"{host}:8501") == (200 if answered else 403)
    assert opens_a_websocket(bare_app, host) == answered


def test_a_server_on_localhost_answers_no_proxy_and_no_malformed_host(bare_app):
    assert status(bare_app, X_Forwarded_For="192.0.2.1") == 403
    assert status(bare_app, Host="[") == 403


@contextmanager
def another_account():
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.skipif(not Path("/proc/net/tcp").exists() or os.geteuid(), reason="It takes root on Linux to be another.")
def test_a_server_on_localhost_answers_no_other_account(bare_app, public_app):
    assert status(bare_app) == 200
    assert opens_a_websocket(bare_app, "localhost")
    with another_account():
        assert status(bare_app, "/") == 403
        assert not opens_a_websocket(bare_app, "localhost")
        assert status(public_app) == 200


def test_a_public_server_answers_under_any_name(public_app):
    assert status(public_app, Host="lens.example", X_Forwarded_For="192.0.2.1") == 200
    assert opens_a_websocket(public_app, "lens.example")
    for wrong in ("", "0" * 48, "%C3%A9"):
        assert status(public_app, f"/?owner={wrong}") == 403


def test_on_dockers_address_only_the_owners_link_gives_full_rights(page, serve, llama, fresh_home, tmp_path):
    with TALKS.saving("mine") as path:
        Talk("Unpublished").save(path)
    dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
    host = re.search(r'"--host", "(.*?)"', dockerfile)[1]
    app = serve(f"--host={host}", "--dtype=float32", "--device=cpu", HF_HUB_CACHE=str(tmp_path))
    assert status(app) == 200  # the image's health check
    owners_link = re.search(r"http\S+owner=\w+", (tmp_path / "printed.txt").read_text())[0]
    on_the_folder = urlencode({"model": llama.name, "a": "3 km", "b": "20 m"})

    draw_only(page)
    page.goto(f"{owners_link}&{on_the_folder}")
    expect(needle(page, "answer")).to_be_visible()  # a task has loaded it
    assert page.url == f"{app}/?{on_the_folder}"
    assert "owner" not in page.evaluate("document.cookie")

    page.goto(f"{app}/models?view=saved+work")
    title = page.get_by_role("textbox", name="Title of mine")
    title.fill("Still unpublished")
    title.press("Enter")  # a callback
    page.get_by_text("As a table").click()
    settle(page)
    assert TALKS.require("Still unpublished").name == "mine"

    page.goto(f"{app}/scales?embedder=owner/typed")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:  # made outside the page's thread
        page.get_by_role("button", name="Python script").click()
    assert "owner/typed" in download.value.path().read_text()

    page.context.clear_cookies()
    page.goto(f"{app}/?{on_the_folder}")
    expect(alert(page, "This server does not offer")).to_be_visible()
    expect(page.get_by_text("You are a visitor here.")).to_be_visible()
    page.goto(f"{app}/models?view=saved+work")
    expect(finding(page)).to_have_text("Nothing is saved yet.")
    page.goto(f"{app}/models")
    expect(page.get_by_text("With 0 models in memory")).to_be_visible()
    settle(page)
    expect(page.get_by_role("button", name=re.compile("Download$|Unload|Delete"))).to_have_count(0)


@pytest.mark.slow
def test_no_page_runs_a_folder_for_a_visitor_though_the_owner_has_loaded_it(page, serve, llama, tmp_path):
    app = serve("--public", "--dtype=float32", "--device=cpu", HF_HUB_CACHE=str(tmp_path))
    assert status(app) == 200
    owners_link = re.search(r"http\S+owner=\w+", (tmp_path / "printed.txt").read_text())[0]
    page.goto(f"{owners_link}&{urlencode({'model': llama.name})}")
    expect(needle(page, "answer")).to_be_visible()
    page.context.clear_cookies()
    for title in FILES:
        page.goto(f"{app}{Link.to(title, model=llama.name, other_model=llama.name)}")
        expect(page.get_by_role("button", name="Export")).to_be_visible()
        settle(page)
        assert "revision local-" not in page.inner_text("body"), title
