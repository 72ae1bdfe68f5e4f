import re
from urllib.parse import urlencode

from browsing import alert, chart, draw_only, expect, finding, metric, settle
from planted_scales import MINI

import numlens
from numlens.analyses.scales.embedding import DEFAULT_EMBEDDER


def choose(page, label):
    settle(page)
    page.get_by_text(label, exact=True).first.click()


def test_recorded_results_open_without_a_model_and_stay_in_the_link(page, bare_app):
    draw_only(page, "scale-map")
    page.goto(f"{bare_app}/scales")
    expect(metric(page, "Linearity")).to_have_text(f"{numlens.recorded_scale(DEFAULT_EMBEDDER).linearity.value:.2f}")
    expect(chart(page, "scale-map").locator(".point")).to_have_count(10)
    settle(page)
    page.get_by_role("combobox", name="Scale").click()
    page.get_by_role("option", name="words").click()
    expect(page).to_have_url(re.compile("scale=words"))
    page.reload()
    expect(finding(page)).to_have_text(numlens.recorded_scale(DEFAULT_EMBEDDER, "words").sentence)


def test_your_own_levels_stay_text(page, app):
    own = {"levels": "=poor, <b>fair</b>, **good**, $top$", "frames": "It is {x}."}
    found = numlens.analyse_scale(numlens.load_embedder(MINI), numlens.make_scale(**own))  # the app shares the cache
    draw_only(page, "scale-map")
    page.goto(f"{app}/scales?{urlencode({'scale': 'your own', 'embedder': MINI, **own})}")
    expect(finding(page)).to_have_text(found.sentence)
    expect(chart(page, "scale-map").get_by_text("<b>fair</b>")).to_be_visible()
    choose(page, "Tables")
    page.get_by_role("tab", name="Dissimilarities").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").filter(visible=True).first.click()
    assert '"\'=poor","<b>fair</b>",0.' in download.value.path().read_text()
    field = page.get_by_role("textbox", name="Levels, lowest first")
    field.fill("good, bad, good")
    field.blur()
    expect(alert(page, "“good” is repeated")).to_be_visible()
