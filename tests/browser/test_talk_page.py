from dataclasses import replace

import pytest
from browsing import alert, draw_only, expect, finding, settle

import numlens
from numlens.analyses.talk.talks import Slide
from numlens.core import home


def pin(page, url, figure, number):
    """Returns the page's finding."""
    page.goto(url)
    page.get_by_role("button", name="Pin").click()
    page.get_by_role("button", name=figure, exact=True).click()
    expect(page.get_by_text(f"Pinned as slide {number}.")).to_be_visible()
    return finding(page).inner_text()


def upload(page, path):
    page.locator("input[type=file]").set_input_files(path)


def test_pin_reorder_save_open_and_play_without_a_model(page, bare_app, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 720})
    compared = pin(page, f"{bare_app}/tour?step=4&a=4500+g&b=3+kg", "Lens", 1)
    page.get_by_role("button", name="The finding alone").click()
    expect(page.get_by_text("Pinned as slide 2.")).to_be_visible()
    studied = pin(page, f"{bare_app}/subspaces?view=transfer", "Transfer", 3)
    page.get_by_role("link", name="Open the talk").click()
    expect(finding(page)).to_have_text("This talk has 3 slides.")
    page.locator(".st-key-slide-2").get_by_role("button", name="Remove").click()
    expect(finding(page)).to_have_text("This talk has 2 slides.")
    settle(page)
    page.locator(".st-key-slide-2").get_by_role("button", name="Up").click()
    expect(page.locator(".st-key-slide-1 textarea")).to_have_value(studied)
    settle(page)
    for button, name in (("Save", "saved.json"), ("Save as HTML", "saved.html")):
        with page.expect_download() as download:
            page.get_by_role("button", name=button, exact=True).click()
        download.value.save_as(tmp_path / name)
    assert [slide.sentence for slide in numlens.Talk.load(tmp_path / "saved.json").slides] == [studied, compared]

    page.get_by_role("button", name="Remove all").click()
    expect(finding(page)).to_have_text("Nothing is pinned yet.")
    settle(page)
    page.get_by_role("button", name="Open", exact=True).click()
    upload(page, tmp_path / "saved.html")
    expect(alert(page, "saved.html is damaged or is no NumLens talk file")).to_be_visible()
    upload(page, tmp_path / "saved.json")
    expect(finding(page)).to_have_text("This talk has 2 slides.")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    settle(page)
    expect(finding(page)).to_have_text(studied)
    page.keyboard.press("PageDown")
    expect(finding(page)).to_have_text(compared)

    page.reload()
    expect(finding(page)).to_have_text(compared)
    expect(page.locator(".js-plotly-plot .main-svg").first).to_be_in_viewport(ratio=1)
    expect(page.get_by_text(f"Recorded result from {numlens.DEFAULT_MODEL}")).to_be_in_viewport(ratio=1)
    with page.expect_popup() as live:
        page.get_by_role("link", name="Live view").click()
    expect(live.value.get_by_role("textbox", name="First quantity")).to_have_value("4500 g")
    live.value.close()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Remove all").click()
    expect(finding(page)).to_have_text("Nothing is pinned yet.")

    page.goto((tmp_path / "saved.html").as_uri())
    page.keyboard.press("PageDown")
    expect(page.get_by_text(compared)).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("2 of 2", exact=True)).to_be_in_viewport(ratio=1)
    expect(page.locator("section .main-svg").last).to_be_in_viewport(ratio=1)
    page.keyboard.press("f")
    page.wait_for_function("() => !!document.fullscreenElement")


def test_one_visitors_pins_never_reach_another(page, browser, public_app):
    numlens.Talk().pinned(numlens.Tour().error().view()).save(own := home.folder("talks") / "current.json")
    draw_only(page)
    try:
        pin(page, f"{public_app}/tour", "Truth and choice", 1)
        page.goto(f"{public_app}/talk")
        expect(finding(page)).to_have_text("This talk has 1 slide.")
        settle(page)
        expect(page.get_by_role("button", name="Open", exact=True)).to_have_count(0)
        with browser.new_context() as stranger:
            (other := stranger.new_page()).goto(page.url)
            expect(finding(other)).to_have_text("Nothing is pinned yet.")
        assert len(numlens.Talk.load(own).slides) == 1
    finally:
        own.unlink()


@pytest.fixture
def lettered():
    """The machine's talk: slides A to D, each a sentence alone."""
    slides = tuple(Slide(f"Slide {letter}", letter, [], None, None) for letter in "ABCD")
    yield numlens.Talk("Letters", slides).save(home.folder("talks") / "current.json")
    (home.folder("talks") / "current.json").unlink()


def expect_slides(page, letters):
    """On the page and in the file, each sentence on its own slide."""
    expect(page.locator(".st-key-nl-slides textarea")).to_have_count(len(letters))
    for number, letter in enumerate(letters, 1):
        expect(page.locator(f".st-key-slide-{number} textarea")).to_have_value(letter)
    settle(page)
    assert [(s.name, s.sentence) for s in numlens.Talk.current().slides] == [(f"Slide {c}", c) for c in letters]


def slide_button(page, number, label):
    return page.locator(f".st-key-slide-{number}").get_by_role("button", name=label)


def slow_double_click(page, button):
    """Its second click comes after the page has been drawn again."""
    button.click()
    page.wait_for_timeout(700)
    settle(page)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.wait_for_timeout(300)


def test_no_click_tab_save_or_undo_loses_a_slide_or_a_sentence(page, app, lettered, tmp_path):
    page.goto(f"{app}/talk")
    expect_slides(page, "ABCD")
    slow_double_click(page, slide_button(page, 1, "Down"))
    expect_slides(page, "BACD")
    slow_double_click(page, slide_button(page, 1, "Remove"))
    expect_slides(page, "ACD")

    stale = page.context.new_page()
    stale.goto(page.url)
    expect_slides(stale, "ACD")
    slide_button(page, 1, "Down").click()
    expect_slides(page, "CAD")
    slide_button(stale, 1, "Remove").click()
    expect_slides(stale, "CD")

    pinned = Slide("Slide E", "E", [], None, None, "e" * 32)
    replace(talk := numlens.Talk.current(), slides=(*talk.slides, pinned)).save(lettered)
    stale.get_by_role("button", name="Undo").click()
    expect_slides(stale, "CADE")

    stale.locator(".st-key-slide-2 textarea").fill("Reworded")
    with stale.expect_download() as download:
        stale.get_by_role("button", name="Save", exact=True).click()
    download.value.save_as(tmp_path / "saved.json")
    assert [slide.sentence for slide in numlens.Talk.load(tmp_path / "saved.json").slides] == [
        "C",
        "Reworded",
        "D",
        "E",
    ]


def test_undo_and_redo_go_step_by_step_and_a_replaced_talk_opens_again(page, app, lettered, tmp_path):
    others = tuple(Slide(f"Slide {letter}", letter, [], None, None) for letter in "XYZ")
    page.goto(f"{app}/talk")
    page.get_by_role("button", name="Open", exact=True).click()
    upload(page, numlens.Talk("Others", others).save(tmp_path / "others.json"))
    expect_slides(page, "XYZ")
    page.keyboard.press("Escape")
    slide_button(page, 1, "Down").click()
    expect_slides(page, "YXZ")
    page.get_by_role("button", name="Undo: move a slide").click()
    expect_slides(page, "XYZ")
    page.keyboard.press("Control+Shift+Z")
    expect_slides(page, "YXZ")

    page.locator(".st-key-slide-1 textarea").fill("One line\nand another")
    page.reload()  # with the caret still in the field
    expect(page.get_by_role("button", name="Undo: reword a slide")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Play", exact=True).click()
    expect(finding(page)).to_have_text("One line\nand another", use_inner_text=True)
    assert finding(page).inner_text() == "One line\nand another"

    page.goto(f"{app}/models?view=saved+work")
    row = page.get_by_test_id("stHorizontalBlock").filter(has_text="Letters (earlier) · 4 slides, from “A”")
    row.first.get_by_role("link", name="Open").click()
    page.get_by_role("button", name="Go on with this talk").click()
    expect_slides(page, "ABCD")
    page.get_by_role("button", name="Undo: open a talk").click()
    expect(page.locator(".st-key-slide-1 textarea")).to_have_value("One line\nand another")


def test_a_download_outlasts_the_runs_that_follow_its_click(page, app, lettered):
    """When a job ends, the page runs twice by itself, and that may be before the browser has fetched the file."""
    page.goto(f"{app}/talk")
    expect_slides(page, "ABCD")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save", exact=True).click()
    for order in ("BACD", "ABCD", "BACD"):
        slide_button(page, 1, "Down").click()
        expect_slides(page, order)
    assert page.request.get(download.value.url).ok
