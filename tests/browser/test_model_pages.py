from urllib.parse import urlencode

from browsing import alert, chart, enter, expect, finding, settle

import numlens


def test_two_prompts_stand_side_by_side_on_a_pair_and_on_a_study(page, app, llama):
    link = urlencode({"other_model": llama.name, "other_prompt": "smaller"})
    page.goto(f"{app}/versus?{link}")
    enter(page, "First quantity", "7 km")
    sides = [numlens.compare(llama, "7 km", "1.2 m", prompt=name) for name in ("larger", "smaller")]
    expect(finding(page)).to_have_text(numlens.versus(*sides).sentence)
    expect(chart(page, "both-lenses")).to_be_visible()

    numlens.sweep(llama, "time", 12, title="times")
    name = next(entry.name for entry in numlens.list_studies() if entry.entry.title == "times")
    page.goto(f"{app}/versus?{link}&view=one+study&pairs_of={name}")
    expect(alert(page, "has not run these pairs")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(alert(page, "would give neither answer to 12 of 12 pairs")).to_be_visible()  # its weights are random

    page.goto(f"{app}/versus?model=smollm3&view=one+study&pairs_of=metric-mass")
    expect(chart(page, "both-margins")).to_be_visible()
    studies = map(numlens.Study.load, ("smollm3-metric-mass", "metric-mass"))
    expect(finding(page)).to_have_text(numlens.versus(*studies).sentence)


def test_the_models_page_unloads_and_loads(page, app, llama):
    page.goto(app)
    expect(page.get_by_text("is running on")).to_be_visible()
    page.goto(f"{app}/models")
    row = page.locator('[class*="st-key-model-"]').filter(has_text="Your own").filter(has_text="prepared: larger")
    expect(row).to_contain_text("in float32 on cpu")
    settle(page)
    row.get_by_role("button", name="Unload").click()
    expect(row).not_to_contain_text("on cpu")
    row.get_by_role("button", name="Load", exact=True).click()
    expect(row).to_contain_text("in float32 on cpu")
