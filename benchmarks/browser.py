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
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

import numlens
from benchmarks.session import Session, scratch_home, timed
from benchmarks.table import Row, ratio_row
from numlens.analyses.compare.examples import DEFAULT_PAIR
from numlens.engine.model import Model
from numlens.fitted.subspace_library import find_subspaces
from numlens.task.provenance import Provenance

_FIRST, _SECOND = DEFAULT_PAIR
_PATIENCE = 300_000  # milliseconds

#: Notes, on the page's clock, each key and the frame after each change of a needle, the lens or the script's state.
_WATCH = """
window.seen = [];
const find = (selector) => document.querySelector(selector);
addEventListener("keydown", () => { window.entered = performance.now(); }, true);
let last = "";
new MutationObserver(() => {
    const now = {
        finding: (find(".nl-finding") ?? find(".stText"))?.textContent ?? "",
        live: find(".st-key-compare-details")?.textContent.includes("Computed by"),
        sides: find(".nl-sides")?.textContent ?? "",
        margin: find(".nl-reading.nl-answer")?.dataset.margin ?? "",
        edited: find(".st-key-nl-effect strong")?.textContent ?? "",
        lens: find(".st-key-nl-lens .infolayer")?.textContent ?? "",
        idle: find("[data-testid=stApp]")?.dataset.testScriptState == "notRunning",
    };
    if (last != (last = JSON.stringify(now))) requestAnimationFrame(() => seen.push({...now, at: performance.now()}));
}).observe(document, {
    subtree: true, childList: true, characterData: true, attributeFilter: ["data-test-script-state"],
});
"""
_LIVE = "() => seen.at(-1)?.idle && seen.at(-1).live && seen.at(-1).lens"
_ANSWERED = "(text) => seen.at(-1).idle && seen.at(-1).lens.includes(text)"


@dataclass(frozen=True)
class Answer:
    """What followed Enter. The times are in seconds."""

    margin: float
    to_verdict: float
    to_panel: float
    runs: int  # of the page's script


@contextmanager
def serving(model: Model, log: Path) -> Iterator[int]:
    """The app on a free port, which is given."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url = f"http://localhost:{port}"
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
    page.goto(f"{url}/?{urlencode({'a': _FIRST, 'b': _SECOND})}", timeout=_PATIENCE)
    page.wait_for_function(_LIVE, polling=500, timeout=_PATIENCE)
    return page, page.evaluate("seen.find((state) => state.finding).at") / 1000


def _wait(page: Any, condition: str, argument: object = None) -> Any:
    return page.wait_for_function(condition, arg=argument, polling=500, timeout=_PATIENCE).json_value()


def _enter(page: Any, text: str) -> Answer:
    field = page.get_by_role("textbox", name="Second quantity")
    field.fill(text)
    time.sleep(0.5)  # typing is over before Enter
    field.press("Enter")
    _wait(page, _ANSWERED, text)
    entered, seen = page.evaluate("[entered, seen.filter((state) => state.at > entered)]")
    last = seen[-1]
    verdict = next(state for state in seen if all(state[part] == last[part] for part in ("finding", "sides", "margin")))
    panel = next(state for state in seen if text in state["lens"])
    idle = [True, *(state["idle"] for state in seen)]
    runs = sum(1 for before, after in pairwise(idle) if before and not after)
    return Answer(float(last["margin"]), (verdict["at"] - entered) / 1000, (panel["at"] - entered) / 1000, runs)


def _dial(page: Any) -> float:
    """The seconds from one step of the unit's dial to its needle and sentence."""
    time.sleep(0.5)  # the last step's lens is drawn
    before = page.evaluate("seen.at(-1).edited")
    page.get_by_role("slider", name="Unit dial").press("ArrowRight")
    moved = "(before) => seen.find((state) => state.at > entered && state.edited && state.edited != before)?.at"
    moved_at = _wait(page, moved, before)
    _wait(page, "() => seen.at(-1).idle")
    return float(moved_at - page.evaluate("entered")) / 1000


def _dials(page: Any, typed: list[str], log: Path) -> tuple[list[float], list[float]]:
    """A first touch on each pair, whose passes are kept; then as many steps among positions computed ahead."""
    touches: list[float] = []
    for text in typed:
        if touches:
            page.get_by_role("button", name="Reset all edits").click()
            _wait(page, "() => seen.at(-1).idle && !seen.at(-1).edited")
        _enter(page, text)
        touches.append(_dial(page))
    deadline = time.monotonic() + _PATIENCE / 1000
    while f"curve {typed[-1]}" not in _served(log):
        if time.monotonic() > deadline:
            raise TimeoutError("The dial's positions were not computed ahead.")
        time.sleep(0.5)
    return touches, [_dial(page) for _ in typed[:9]]


def _served(log: Path) -> dict[str, float]:
    """The engine's seconds for each piece of work, the first time that it was asked for."""
    return dict(json.loads(line) for line in reversed(log.read_text().splitlines()))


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
            url = f"http://localhost:{port}"
            page, seconds = _visit(browser, url)
            who = "a new server's first visitor, while the model loads"
            yield Row("First paint of a verdict", seconds, who, value=seconds, unit="s", target=("at most", 2))
            _enter(page, warm_up)
            answers = [_enter(page, text) for text in typed]
            touches, ahead = _dials(page, typed, log) if dialled else ([], [])
            page.close()
            _, seconds = _visit(browser, url)
            yield Row("First paint of a verdict", seconds, "a later visitor, with an empty browser cache")
        served = _served(log)
    alone, results = zip(*(timed(partial(numlens.compare, session.model, _FIRST, b)) for b in typed), strict=True)
    margins = [answer.margin for answer in answers]
    difference = session.agreed("The page", margins, [result.margin for result in results], slack=0.005)
    size = f"median of {len(typed)}"

    def beyond(work: str, seconds: Sequence[float], against: str, engine: Sequence[float], most: int) -> Row:
        extra = 1000 * median(wait - needed for wait, needed in zip(seconds, engine, strict=True))
        return Row(work, median(seconds), size, against, median(engine), extra, "ms", ("at most", most), difference)

    verdicts = [answer.to_verdict for answer in answers]
    panels = [answer.to_panel for answer in answers]
    in_request = [served[f"pair {b}"] for b in typed]
    yield beyond("Enter to the verdict", verdicts, "the engine, in that request", in_request, 250)
    for work, waits in (("Enter to the verdict", verdicts), ("Enter to the first panel", panels)):
        yield ratio_row(work, waits, "the engine, with no browser running", alone, size, target=("at most", 1.3))
    most_runs = max(answer.runs for answer in answers)
    yield Row("Runs of the page for one Enter", None, f"most of {len(typed)}", value=most_runs, target=("at most", 1))
    if dialled:
        edits = [served[f"edit {b}"] for b in typed]
        yield beyond("A dial to its needle", touches, "the engine, in that request", edits, 150)
        yield beyond("A dial position computed ahead", ahead, "no pass", [0] * len(ahead), 100)
