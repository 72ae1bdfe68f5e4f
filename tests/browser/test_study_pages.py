import re

import pytest
from browsing import alert, chart, draw_only, expect, finding, settle

import numlens


def click_point(page, name, index):
    point = chart(page, name).locator(".scatterlayer .point").nth(index)
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=50)


def test_recorded_studies_open_without_a_model_and_clicks_list_pairs(page, bare_app):
    study = numlens.Study.load("metric-length-natural")
    behaviour = numlens.Behaviour(study)
    draw_only(page, "margin-bins", "unit-grid", "surrogates")
    page.goto(f"{bare_app}/behaviour?model=smollm2")
    expect(finding(page)).to_have_text(behaviour.sentence)
    expect(page.get_by_text("Recorded result", exact=True)).to_be_visible()
    settle(page)
    click_point(page, "margin-bins", 0)
    first = behaviour.by_margin.iloc[0]
    expect(page.get_by_text(f"{first['accuracy']:.0%} of {first['n']:.0f} pairs right")).to_be_visible()
    settle(page)
    click_point(page, "unit-grid", 0)
    expect(page).to_have_url(re.compile("first_unit=cm"))
    page.reload()
    expect(page.get_by_text("cm against km")).to_be_visible()

    page.get_by_role("link", name="Surrogates").click()
    expect(finding(page)).to_have_text(numlens.surrogates(study).sentence)
    expect(chart(page, "surrogates")).to_be_visible()
    page.get_by_test_id("stMain").get_by_role("link", name="Side by side").click()
    expect(page).to_have_url(re.compile("pairs_of=metric-length-natural"))


def test_the_map_leads_behaviour_and_a_pair_of_units_opens_in_compare(page, bare_app):
    page.goto(f"{bare_app}/behaviour")
    expect(finding(page)).to_contain_text("draws the line")
    settle(page)
    click_point(page, "exchange-rates", 0)
    expect(page.get_by_role("textbox", name="First quantity")).to_have_value(re.compile(r"^6\d* m[mg]$"))
    expect(page).to_have_url(re.compile("model=smollm3"))


@pytest.mark.parametrize("name", ["behaviour", "surrogates"])
def test_a_finding_keeps_its_slot_when_the_notice_above_it_goes(page, bare_app, name):
    draw_only(page)
    page.goto(f"{bare_app}/{name}?model=nobody/unstudied")
    expect(notice := page.get_by_text("so this is another model's")).to_be_visible()
    settle(page)
    slot = page.get_by_test_id("stElementContainer").filter(has=finding(page)).element_handle()
    page.get_by_role("combobox", name="Study").click()
    page.get_by_role("option").nth(1).click()
    expect(notice).to_have_count(0)
    settle(page)
    # In another slot, the new finding would stand beside the old one until the page is whole.
    assert slot.evaluate("slot => slot.isConnected && slot.querySelector('.nl-finding') !== null")


def test_the_finding_is_shown_once_and_before_the_code_for_html_has_come(page, bare_app):
    held = []
    page.route("**/rehype-raw*", lambda route: held.append(route))
    draw_only(page)
    page.goto(f"{bare_app}/behaviour?model=smollm2")
    sentence = numlens.Behaviour(numlens.Study.load("metric-length-natural")).sentence
    expect(plain := page.get_by_test_id("stText")).to_be_visible()
    settle(page)
    assert (plain.inner_text(), finding(page).count()) == (sentence, 0)
    page.unroute("**/rehype-raw*")  # which lets the held request go on
    expect(finding(page)).to_have_text(sentence)
    expect(plain).to_be_hidden()


def test_a_long_sweep_survives_a_reload_and_can_be_cancelled(page, app):
    draw_only(page)
    page.goto(f"{app}/behaviour?view=new+sweep&preset=paper")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_text(re.compile(r"[1-9]\d* of 26,000"))).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Cancel").click()
    expect(alert(page, "Cancelled")).to_be_visible()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()


def test_uploaded_pairs_run_beside_their_bad_rows(page, app):
    draw_only(page)
    page.goto(f"{app}/behaviour?view=your+own+pairs")
    data = "My pairs\nFirst;Second\n1,2 m;5 m\n=1+1;3 m\n5 kg;3 m\n".encode("utf-16")
    page.locator("input[type=file]").set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": data})
    expect(page.get_by_text("Read 2 pairs from mine.csv")).to_be_visible()
    page.get_by_role("button", name="Start", exact=True).click()
    page.get_by_role("button", name="Show its results").click()
    expect(finding(page)).to_contain_text("neither answer to 2 of 2 pairs")  # the model is a random one
    expect(alert(page, "1 row could not be used")).to_be_visible()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").first.click()
    assert "4,\"'=1+1" in download.value.path().read_text()
