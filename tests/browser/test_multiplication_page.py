import io
import re
from urllib.parse import urlencode

import pyarrow.parquet as pq
from browsing import alert, chart, draw_only, enter, expect, finding, settle

import numlens
from numlens.analyses.multiplication.problems import generate
from numlens.analyses.multiplication.products import MODALITIES

COUNT_FINDINGS = """() => {
    window.mostFindings = 0;
    const count = () => { mostFindings = Math.max(mostFindings, document.querySelectorAll(".nl-finding").length) };
    new MutationObserver(count).observe(document.body, {childList: true, subtree: true});
}"""


def click(page, name):
    settle(page)
    page.get_by_text(name, exact=True).first.click()


def test_recorded_products_open_without_a_model_and_their_wrong_digits_are_marked(page, bare_app):
    draw_only(page)
    page.goto(f"{bare_app}/multiplication")
    expect(page.get_by_text("Recorded result", exact=True).filter(visible=True)).to_have_count(5)
    expect(page.get_by_test_id("stImage")).to_have_count(2)
    expect(page.get_by_role("button", name="Download whisper-base")).to_be_visible()
    click(page, "764 × 583")
    wrong = sum(sum(numlens.recorded_product(764, 583, modality).wrong_digits) for modality in MODALITIES)
    expect(page.locator(".nl-wrong")).to_have_count(wrong)
    expect(page).to_have_url(re.compile("left=764"))
    enter(page, "First operand", "4.5")
    expect(alert(page, "not a whole number")).to_be_visible()


def test_a_new_study_ends_where_it_began_and_the_data_set_downloads(page, app):
    link = {
        "view": "many products",
        "products": "recorded",
        "products_new": "true",
        "products_n": 3,
        "forms": "numerals",
    }
    draw_only(page, "load-curves-0")
    page.goto(f"{app}/multiplication?{urlencode(link)}")
    expect(chart(page, "load-curves-0")).to_contain_text("speech (cascade)")
    page.evaluate(COUNT_FINDINGS)
    click(page, "Run the study")
    expect(page.get_by_role("button", name="It is done: show it")).to_be_in_viewport()
    slot = page.get_by_test_id("stElementContainer").filter(has=finding(page)).element_handle()
    click(page, "It is done: show it")
    expect(page).to_have_url(re.compile("products=n3-seed0"))
    expect(finding(page)).to_contain_text("gets 0% right")
    assert page.evaluate("mostFindings") == 1  # the new result took the old one's place
    # The count sees two findings only if the browser paints between them. The slot tells at any speed.
    assert slot.evaluate("slot => slot.isConnected && slot.textContent.includes('gets 0% right')")
    click(page, "Make the data set")
    with page.expect_download() as download:
        click(page, "Download the data set")
    rows = pq.read_table(io.BytesIO(download.value.path().read_bytes()))
    assert rows["text"].to_pylist() == [problem.text for problem in generate(3)]
