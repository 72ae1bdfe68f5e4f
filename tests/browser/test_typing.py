"""Text that was typed and never entered outlasts a click and a reload."""

from urllib.parse import parse_qs, urlsplit

from browsing import draw_only, expect, settle


def chosen(page):
    return {key: values[-1] for key, values in parse_qs(urlsplit(page.url).query).items()}


def test_typed_text_outlasts_swap_a_reload_and_a_link(page, bare_app):
    draw_only(page)
    page.goto(f"{bare_app}/?a=5+kg&b=8+lb&prompt=own+template")
    first = page.get_by_role("textbox", name="First quantity")
    second = page.get_by_role("textbox", name="Second quantity")
    template = page.get_by_role("textbox", name="Template")
    expect(template).to_be_visible()
    settle(page)

    first.fill("7 kg")
    page.get_by_role("button", name="Swap").click()
    expect(first).to_have_value("8 lb")
    expect(second).to_have_value("7 kg")
    settle(page)

    template.fill("Pick {q1} or {q2}:")
    template.press("Enter")
    page.wait_for_url(lambda url: "Pick" in url)
    settle(page)
    second.fill("9 kg")
    page.reload()
    page.wait_for_url(lambda url: "9+kg" in url)
    expect(template).to_have_value("Pick {q1} or {q2}:")
    settle(page)

    first.fill("11 lb")
    page.get_by_role("link", name="Tour").click()
    expect(page).to_have_title("Tour · NumLens")
    assert (chosen(page)["a"], chosen(page)["b"]) == ("11 lb", "9 kg")
