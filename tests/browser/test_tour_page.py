import re

from browsing import alert, draw_only, enter, expect, finding, settle

import numlens


def test_the_tour_is_live_and_keys_move_it_except_while_typing(page, app, llama):
    draw_only(page)
    page.goto(f"{app}/tour?step=0")
    expect(finding(page)).to_have_text(numlens.Tour(llama).error().sentence)
    settle(page)
    field, place = page.get_by_role("textbox", name="First quantity"), page.locator(".nl-place")
    field.fill("7 g")
    for key in ("PageDown", "ArrowRight", "End", "ArrowLeft", "k", "Enter"):
        page.keyboard.press(key)
    tour = numlens.Tour(llama, "7 kg", "3 kg")
    expect(finding(page)).to_have_text(tour.error().sentence)
    expect(place).to_have_text("1 of 9")

    for key in ("ArrowLeft", "PageDown", "PageDown", "ArrowRight", "PageDown", "PageUp", "PageDown", "PageDown"):
        page.keyboard.press(key)  # faster than the steps can be computed
    expect(finding(page)).to_have_text(tour.dial().sentence)
    page.locator(".st-key-tour-decades").get_by_text("-2").click()
    expect(finding(page)).to_have_text(tour.dial("number", -2).sentence)
    settle(page)
    page.get_by_role("button", name="Present").click()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()

    page.keyboard.press("PageDown")
    page.keyboard.press("PageDown")
    expect(place).to_have_text("8 of 9")
    settle(page)
    page.reload()  # on the one step that has no fields for the pair
    expect(place).to_have_text("8 of 9")
    page.keyboard.press("PageUp")
    page.keyboard.press("PageUp")
    expect(finding(page)).to_have_text(tour.dial("number", -2).sentence)
    expect(page.get_by_role("link", name="Open in Compare")).to_have_attribute("href", re.compile("a=7.kg.*shift=-2"))
    enter(page, "Second quantity", "<i>2</i>")
    expect(alert(page, "<i>2</i>")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("stSidebar")).to_be_visible()
    page.keyboard.press("PageUp")
    expect(place).to_have_text("5 of 9")

    page.evaluate("addEventListener('click', (event) => event.stopPropagation(), {capture: true, once: true})")
    page.keyboard.press("PageUp")  # its click is lost
    page.keyboard.press("PageUp")
    expect(place).to_have_text("3 of 9")
