import re

import pytest
from browsing import alert, chart, draw_only, expect, expect_needle, finding, settle

import numlens
from numlens.fitted import subspace_library
from numlens.task.provenance import Provenance
from numlens.views.links import Link


@pytest.mark.slow
def test_a_training_is_cancelled_resumed_and_then_drives_compare(page, app, llama):
    page.goto(
        f"{app}/subspaces?view=train&hypothesis=two+globals&token=decision&rank=8&families=20&steps=200&controls=false"
    )
    page.get_by_role("button", name=re.compile("^Train")).click()
    expect(chart(page, "live-curve")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name=re.compile("^Resume")).click()
    expect(finding(page)).to_contain_text("Swapping first, second at layer 2")
    (saved,) = [one for one in numlens.list_subspaces() if one.load().about.steps == 200]
    link = page.get_by_role("link", name="Drive the dials on Compare").get_attribute("href")
    assert Link.read(link).text("subspaces") == saved.name
    page.goto(f"{app}/{link}")
    result = numlens.compare(llama, "110 cm", "1.2 m", shift={"unit": 2}, subspaces=saved.name)
    expect_needle(page, "edited", result.edited.margin)


def test_a_shared_file_opens_unless_it_is_damaged_or_another_models(page, app, llama):
    draw_only(page)
    page.goto(f"{app}/subspaces?view=saved")
    expect(page.get_by_text("is running on")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Open a shared file").click()
    foreign = subspace_library.prepared(numlens.recorded_finding("rivals").made_for).path.read_bytes()
    for data, message in ((foreign[:999], "is damaged"), (foreign, "was made for HuggingFaceTB")):
        settle(page)
        file = {"name": f"{len(data)}.safetensors", "mimeType": "application/octet-stream", "buffer": data}
        page.locator("input[type=file]").set_input_files(file)
        expect(alert(page, message)).to_be_visible()
    own = subspace_library.prepared(Provenance(llama.identity, numlens.Prompt()))
    settle(page)
    file = {"name": "own.safetensors", "mimeType": "application/octet-stream", "buffer": own.path.read_bytes()}
    page.locator("input[type=file]").set_input_files(file)
    expect(page).to_have_url(re.compile(f"subspaces={subspace_library.name_of(own.load())}"))
