"""With the hub off and no model. The `page` fixture fails on an exception, and on a request beyond localhost."""

from browsing import expect, finding, settle

import numlens
from numlens.analyses.tour.steps import STEPS
from numlens.views.links import NAVIGATION, PLAIN_NAMES

FIGURE = ".js-plotly-plot .main-svg"
#: The Multiplication page opens on a drawn product, and these two pages hold no study.
SHOWN = {"Multiplication": "[data-testid=stImage] img", "Talk": ".nl-finding", "Models": ".nl-finding"}
SCROLLS = "() => document.querySelector('.stMain').scrollHeight > innerHeight"


def test_a_clicker_walks_the_tour_and_every_page_opens_on_a_recorded_result(page, bare_app):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{bare_app}/tour?model=smollm3")
    for number, step in enumerate(numlens.Tour("smollm3").steps(), 1):
        expect(finding(page)).to_have_text(step.sentence)
        if step.figure:
            expect(page.locator(f".st-key-chart-{step.name} {FIGURE}").first).to_be_in_viewport(ratio=1)
        origin = page.get_by_text(f"Recorded result from {step.origin.facts[:24]}")
        expect(origin).to_contain_text("held-out" if STEPS[number - 1] in ("gate", "opened") else "To go live")
        settle(page)
        expect(page.get_by_role("button", name="Next")).to_be_in_viewport(ratio=1)
        assert not page.evaluate(SCROLLS)
        assert f"step={STEPS[number - 1]}" in page.url or number == 1
        page.keyboard.press("PageDown")

    expect(page.get_by_role("combobox", name="Model")).to_be_in_viewport(ratio=1)
    for title in (title for pages in NAVIGATION.values() for title in pages):
        link = page.get_by_test_id("stSidebar").get_by_role("link", name=f"{PLAIN_NAMES[title]} {title}")
        expect(link).to_be_in_viewport(ratio=1)
        link.click()
        expect(page).to_have_title(f"{title} · NumLens")
        settle(page)
        expect(page.locator(SHOWN.get(title, FIGURE)).first).to_be_visible()
        expect(page.get_by_role("button", name="Export")).to_be_visible()
        if title not in ("Talk", "Models"):
            expect(page.get_by_text("Recorded result").first).to_be_visible()
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
        expect(page.get_by_test_id("stException")).to_have_count(0)
