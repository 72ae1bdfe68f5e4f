"""The first paint, Enter and a dial, in the Chromium on PATH. The app's server ends before this process loads."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numlens
from benchmarks.session import Session, scratch_home, timed
from benchmarks.table import Row
from numlens.analyses.compare.examples import DEFAULT_PAIR
from numlens.engine.model import Model
from numlens.fitted.subspace_library import find_subspaces
from numlens.task.provenance import Provenance

_FIRST, _SECOND = DEFAULT_PAIR
_PATIENCE = 300_000  # milliseconds

#: Notes, on the page's clock, each key and the frame after each change of a verdict, a margin or the script's state.
_WATCH = """
window.seen = [];
const text = (selector) => document.querySelector(selector)?.textContent ?? "";
addEventListener("keydown", () => { window.entered = performance.now(); }, true);
let last = "";
new MutationObserver(() => {
    const now = {
        finding: text(".nl-finding") || text(".stText"),
        live: text(".st-key-nl-first").includes("Computed by"),
        margin: text("[data-testid=stMetricValue]"),
        edited: [...document.querySelectorAll("[data-testid=stMetric]")]
            .find((metric) => metric.textContent.startsWith("Edited"))?.textContent ?? "",
        idle: document.querySelector("[data-testid=stApp]")?.dataset.testScriptState == "notRunning",
    };
    if (last != (last = JSON.stringify(now))) requestAnimationFrame(() => seen.push({...now, at: performance.now()}));
}).observe(document, {
    subtree: true, childList: true, characterData: true, attributeFilter: ["data-test-script-state"],
});
"""
_LIVE = "() => seen.at(-1)?.idle && seen.at(-1).live && seen.at(-1).finding"
_ANSWERED = "() => seen.at(-1).idle && seen.some((state) => state.at > entered && !state.idle)"


@contextmanager
def serving(model: Model, log: Path) -> Iterator[int]:
    """The app on a free port, which is given."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        url = f"http://localhost:{(port := free.getsockname()[1])}"
    identity = model.identity
    options = [f"--port={port}", f"--model={model.called}", f"--device={identity.device}", f"--dtype={identity.dtype}"]
    command = [sys.executable, "-m", "benchmarks.timed_app", str(log), "app", "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"{url}/_stcore/health"):
                    break
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def _visit(browser: Any, url: str) -> tuple[Any, float]:
    """A new visitor's page, once it is live, and the seconds to its first verdict."""
    page = browser.new_context(viewport={"width": 1400, "height": 1000}).new_page()
    page.add_init_script(_WATCH)
    page.goto(url, timeout=_PATIENCE)
    page.wait_for_function(_LIVE, polling=500, timeout=_PATIENCE)
    return page, page.evaluate("seen.find((state) => state.finding).at") / 1000


def _enter(page: Any, text: str) -> tuple[float, float, float, float]:
    """The margin shown, and the seconds to a first verdict, to that margin and to the whole page."""
    field = page.get_by_role("textbox", name="Second quantity")
    field.fill(text)
    time.sleep(0.5)  # typing is over before Enter
    before = page.evaluate("seen.at(-1).finding")
    field.press("Enter")
    page.wait_for_function(_ANSWERED, polling=500, timeout=_PATIENCE)
    entered, seen = page.evaluate("[entered, seen.filter((state) => state.at > entered)]")
    last = seen[-1]
    shown = next(state for state in seen if (state["finding"], state["margin"]) == (last["finding"], last["margin"]))
    first = next(state for state in seen if state["finding"] not in ("", before))  # it may not name the quantity
    return float(last["margin"]), *((state["at"] - entered) / 1000 for state in (first, shown, last))  # type: ignore[return-value]


def _dial(page: Any) -> float:
    """The seconds from one step of the unit's dial to its margin."""
    before = page.evaluate("seen.at(-1).edited")
    page.get_by_role("slider", name="Unit dial").press("ArrowRight")
    moved = "(before) => seen.find((state) => state.at > entered && state.edited && state.edited != before)?.at"
    at = page.wait_for_function(moved, arg=before, polling=500, timeout=_PATIENCE).json_value()
    page.wait_for_function("() => seen.at(-1).idle", polling=500, timeout=_PATIENCE)
    return float(at - page.evaluate("entered")) / 1000


def _dials(page: Any, typed: list[str]) -> tuple[list[float], list[float]]:
    """A first touch on each pair, whose passes are kept; then as many steps among positions computed ahead."""
    touches = []
    for text in typed:
        page.get_by_role("button", name="Reset all edits").click()
        page.wait_for_function("() => seen.at(-1).idle && !seen.at(-1).edited", polling=500, timeout=_PATIENCE)
        _enter(page, text)
        touches.append(_dial(page))
    page.get_by_text("Random edits of those sizes").wait_for(timeout=_PATIENCE)
    page.get_by_text("More positions are on their way").wait_for(state="detached", timeout=_PATIENCE)
    page.wait_for_function("() => seen.at(-1).idle", polling=500, timeout=_PATIENCE)
    return touches, [_dial(page) for _ in typed[:9]]


def rows(session: Session) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        raise FileNotFoundError("The browser's rows need Chromium on PATH.")
    others = dict.fromkeys(pair.second.text for pair in session.fresh(3 * session.rounds + 3))
    warm_up, *typed = [text for text in others if text not in (_FIRST, _SECOND)][: session.rounds + 1]
    dialled = find_subspaces(Provenance(session.opened.identity, session.prompt)) and len(typed) > 1
    with scratch_home(cache=True) as folder, sync_playwright() as playwright:
        log = folder / "engine.jsonl"
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        with serving(session.opened, log) as port:
            page, seconds = _visit(browser, url := f"http://localhost:{port}")
            who = "a new server's first visitor, while the model loads"
            yield Row("First paint of a verdict", seconds, who, value=seconds, unit="s", target=("at most", 2))
            _enter(page, warm_up)
            margins, firsts, waits, wholes = zip(*(_enter(page, text) for text in typed), strict=True)
            touches, ahead = _dials(page, typed) if dialled else ([], [])
            page.close()
            yield Row(
                "First paint of a verdict", _visit(browser, url)[1], "a later visitor, with an empty browser cache"
            )
        served = dict(json.loads(line) for line in reversed(log.read_text().splitlines()))
    alone, results = zip(*(timed(partial(numlens.compare, session.model, _FIRST, b)) for b in typed), strict=True)
    difference = session.agreed("The page", margins, [result.margin for result in results], slack=0.005)
    size = f"median of {len(typed)}"

    def beyond(work: str, seconds: Sequence[float], against: str, engine: Sequence[float], most: int) -> Row:
        extra = 1000 * median(wait - own for wait, own in zip(seconds, engine, strict=True))
        return Row(work, median(seconds), size, against, median(engine), extra, "ms", ("at most", most), difference)

    yield beyond("Enter to a first verdict", firsts, "0.65 of a whole pair", [0.65 * own for own in alone], 150)
    yield beyond("Enter to margin", waits, "the engine, in that request", [served[f"pair {b}"] for b in typed], 250)
    yield beyond("Enter to margin", waits, "the engine, with no browser running", alone, 250)
    yield Row("Enter to the whole page", median(wholes), size)
    if dialled:
        edits = [served[f"edit {b}"] for b in typed]
        yield beyond("A dial to its margin", touches, "the engine, in that request", edits, 150)
        yield beyond("A dial position computed ahead", ahead, "no pass", [0] * len(ahead), 150)
