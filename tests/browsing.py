"""Finding things on a page as a user would."""

import json
import time
from pathlib import Path
from urllib.parse import quote

import streamlit
from playwright import sync_api

PATIENCE = 90_000  # milliseconds; the first page waits for torch and a model

#: Has a page import another module in place of Streamlit's for figures.
_REPLACE_MODULE = """new MutationObserver((_, observer) => {
    if (!document.head) return;
    observer.disconnect();
    const map = document.createElement("script");
    map.type = "importmap";
    map.textContent = JSON.stringify({imports: IMPORTS});
    document.head.prepend(map);
}).observe(document, {childList: true, subtree: true})"""
_NO_FIGURES = "export default () => null"
_SOME_FIGURES = """import original from "original-figures";
const isWanted = ({element}) => NAMES.some((name) => element.id.endsWith(`-chart-${name}`));
export default {...original, type: (props) => (isWanted(props) ? original.type(props) : null)}"""


class _Patient:
    def __init__(self, assertions):
        self._assertions = assertions

    def __getattr__(self, name):
        def check(*args, timeout=PATIENCE, **options):
            deadline = time.monotonic() + timeout / 1000
            while True:
                try:
                    return getattr(self._assertions, name)(*args, timeout=timeout, **options)
                except AssertionError as error:
                    if "strict mode violation" not in str(error) or time.monotonic() > deadline:
                        raise
                time.sleep(0.1)

        return check


def expect(target):
    """Playwright's, but it waits for a second match to go, where Playwright fails at once.

    Until a rerun ends, Streamlit keeps the old copy of an element that moved beside the new one.
    """
    return _Patient(sync_api.expect(target))


def settle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def enter(page, label, text):
    field = page.get_by_role("textbox", name=label)
    field.fill(text)
    field.press("Enter")


def metric(page, label):
    named = page.get_by_test_id("stMetricLabel").get_by_text(label, exact=True)
    return page.get_by_test_id("stMetric").filter(has=named).get_by_test_id("stMetricValue")


def needle(page, kind):
    """The label of Compare's "answer" or "edited" needle."""
    return page.locator(f".nl-reading.nl-{kind}")


def expect_needle(page, kind, margin):
    expect(needle(page, kind)).to_have_attribute("data-margin", f"{margin:+z.2f}")


def finding(page):
    return page.locator(".nl-finding")


def alert(page, text):
    return page.get_by_test_id("stAlert").filter(has_text=text)


def chart(page, name):
    """During a rerun Streamlit may hold a hidden, stale copy beside the new one."""
    return page.locator(f".st-key-chart-{name}:not([data-stale=true]) .js-plotly-plot")


_OVERPRINTED = """(figure) => {
    const texts = [...figure.querySelectorAll("svg text")].filter((text) => {
        const isSlanted = /rotate\\((?!0[,)]|-?90[,)])/.test(text.getAttribute("transform") ?? "");
        return text.textContent.trim() && !isSlanted && !text.closest(".hoverlayer");
    });
    // A line's box is a quarter higher than its letters.
    const boxes = texts.map((text) => {
        const box = text.getBoundingClientRect(), spare = parseFloat(getComputedStyle(text).fontSize) * 0.15;
        return {left: box.left + 1, right: box.right - 1, top: box.top + spare, bottom: box.bottom - spare};
    });
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return boxes.flatMap((box, i) => boxes.slice(0, i).flatMap(
        (other, j) => (meet(box, other) ? [[texts[j].textContent, texts[i].textContent]] : [])));
}"""


def overprinted(figure):
    """The pairs of a figure's upright labels that are drawn over each other."""
    expect(figure.locator(".main-svg").first).to_be_visible()
    return figure.evaluate(_OVERPRINTED)


def draw_only(page, *names):
    """From the next visit on, the browser draws these figures and no others. The server still sends them all.

    Plotly takes half of Chromium's time. test_offline.py has every page drawn whole.
    """
    (file,) = Path(streamlit.__file__).parent.glob("static/static/js/PlotlyChart.*.js")
    address = f"/static/js/{file.name}"
    module = _SOME_FIGURES.replace("NAMES", json.dumps(names)) if names else _NO_FIGURES
    imports = {address: f"data:text/javascript,{quote(module)}", "original-figures": f"{address}?original"}
    page.add_init_script(_REPLACE_MODULE.replace("IMPORTS", json.dumps(imports)))
