"""What every page shares: the top bar, pickers, figures that take clicks, and figures on a slide."""

import re

from browsing import chart, draw_only, expect, finding, overprinted, settle

import numlens
from numlens.core import home

IS_CUT = "(element) => element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 1"


def test_the_top_bar_covers_no_title_and_pickers_cut_no_name(page, bare_app):
    draw_only(page)
    page.goto(f"{bare_app}/scales?view=ranking")
    expect(finding(page).first).to_be_visible()
    settle(page)
    for width, height in ((1920, 1200), (1280, 720)):
        page.set_viewport_size({"width": width, "height": height})
        bar = page.get_by_test_id("stHeader").bounding_box()
        title = page.get_by_test_id("stMain").get_by_role("heading").first.bounding_box()
        assert bar["y"] + bar["height"] <= title["y"]
    assert not page.get_by_test_id("stMultiSelectTagsContainer").evaluate(IS_CUT)
    page.get_by_role("combobox", name="Embedding models").fill("a-very-long-name/" * 8)
    expect(page.get_by_role("option").first).to_be_visible()
    assert not any(name.evaluate(IS_CUT) for name in page.locator("[role=option] *").all())


def test_a_click_fades_no_number_and_the_same_cell_can_be_chosen_again_after_back(page, bare_app):
    draw_only(page, "cue-grid")
    page.goto(f"{bare_app}/behaviour?view=results")
    numbers = chart(page, "cue-grid").locator(".textpoint text")
    for _ in range(2):
        expect(numbers.first).to_be_visible()
        settle(page)
        numbers.nth(5).hover(force=True)
        expect(chart(page, "cue-grid").locator(".hovertext")).to_be_visible()
        numbers.nth(5).click(force=True)
        expect(page).to_have_url(re.compile("number_bin"))
        chosen = page.get_by_text("The larger numeral would get")
        expect(chosen).to_be_visible()
        assert set(numbers.evaluate_all("(all) => all.map((text) => getComputedStyle(text).fillOpacity)")) == {"1"}
        page.go_back()
        expect(chosen).to_have_count(0)


def test_no_labels_overprint_on_slides_with_many_rows(page, app):
    talk = numlens.Talk().pinned(numlens.open_view("/surrogates?model=smollm3"))
    talk = talk.pinned(numlens.open_view("/subspaces?model=smollm3&view=where"), "heads")
    file = talk.save(home.folder("talks") / "current.json")
    page.set_viewport_size({"width": 1280, "height": 720})
    try:
        page.goto(f"{app}/talk?slide=1")
        for name in ("slide-1", "slide-2"):
            assert overprinted(chart(page, name)) == []
            page.keyboard.press("PageDown")
    finally:
        file.unlink()
