import re

from browsing import alert, chart, draw_only, enter, expect, finding, overprinted, settle

import numlens
from numlens.analyses.tour.steps import STEPS

#: Notes whether the stage is ever without a sentence.
WATCH_FOR_BLANKS = """() => new MutationObserver(() => {
    if (!document.querySelector(".nl-finding, .st-key-nl-body .stText")) window.wasBlank = true;
}).observe(document.body, {childList: true, subtree: true})"""


def expect_step(page, name):
    expect(page.locator(".nl-place")).to_have_text(f"{STEPS.index(name) + 1} of {len(STEPS)}")


def test_the_tour_is_live_and_keys_move_it_except_while_typing(page, app, llama):
    draw_only(page)
    page.goto(f"{app}/tour?step=0")
    expect(finding(page)).to_have_text(numlens.Tour(llama).error().sentence)
    settle(page)
    page.get_by_role("textbox", name="First quantity").fill("7 g")
    for key in ("PageDown", "ArrowRight", "End", "ArrowLeft", "k", "Enter"):
        page.keyboard.press(key)
    tour = numlens.Tour(llama, "7 kg", "3 kg")
    expect(finding(page)).to_have_text(tour.error().sentence)
    expect_step(page, "error")

    for key in ("ArrowLeft", "ArrowRight", "PageUp", *["PageDown"] * STEPS.index("repair")):
        page.keyboard.press(key)  # faster than the steps can be computed
    expect(finding(page)).to_have_text(tour.repair().sentence)
    settle(page)
    page.get_by_role("button", name="Present").click()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()

    page.evaluate(WATCH_FOR_BLANKS)
    page.get_by_role("radio", name="a dial").click()
    expect(finding(page)).to_have_text(tour.dial().sentence)
    assert not page.evaluate("window.wasBlank")
    page.get_by_role("combobox", name="Dial").click()
    page.get_by_role("option", name="÷100", exact=True).click()
    expect(finding(page)).to_have_text(tour.dial("number", -2).sentence)
    expect(page.get_by_role("link", name="Open in Compare")).to_have_attribute("href", re.compile("a=7.kg.*shift=-2"))
    page.keyboard.press("ArrowRight")  # after a choice in a picker
    expect_step(page, "other")
    settle(page)
    page.reload()  # on the one step that has no fields for the pair
    page.get_by_role("radio", name="scales").click()
    expect(finding(page)).to_have_text(tour.other("scales").sentence)
    page.keyboard.press("ArrowLeft")  # after a choice among buttons
    expect(finding(page)).to_have_text(tour.repair().sentence)
    settle(page)

    page.get_by_role("button", name="Examples").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    enter(page, "Second quantity", "<i>2</i>")
    expect(alert(page, "<i>2</i>")).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stSidebar")).to_be_visible()

    page.evaluate("addEventListener('click', (event) => event.stopPropagation(), {capture: true, once: true})")
    page.keyboard.press("PageUp")  # its click is lost
    page.keyboard.press("PageUp")
    expect_step(page, STEPS[STEPS.index("repair") - 2])


def test_the_cues_of_a_near_tie_can_be_read(page, app):
    page.goto(f"{app}/tour?step=cues&a=1001+g&b=1+kg&present=true")
    expect(finding(page)).to_contain_text("The numerals favour 1001 g")
    assert overprinted(chart(page, "two-cues")) == []
