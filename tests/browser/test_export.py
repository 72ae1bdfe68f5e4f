import runpy
from urllib.parse import parse_qs, urlsplit

from browsing import alert, chart, draw_only, enter, expect, metric, settle

MARKUP = '5 <img src="x"></script> {q2} {0} """ \\'


def export(page, folder):
    """The link, the script and the HTML file."""
    settle(page)
    page.get_by_role("button", name="Export").click()
    link = page.get_by_test_id("stCode").inner_text()
    for button, name in (("Python script", "view.py"), ("HTML file", "view.html")):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        download.value.save_as(folder / name)
    page.keyboard.press("Escape")
    return link, folder / "view.py", folder / "view.html"


def test_the_exports_hold_what_the_page_shows(page, app, tmp_path, monkeypatch):
    draw_only(page)
    page.goto(f"{app}/?ablate=1.3&panel=layers&details=true")
    expect(metric(page, "Edited")).to_be_visible()
    page.get_by_role("button", name="0.3 km vs 850 m").click()  # a choice that no widget of the link made
    expect(page.get_by_text("and 850 metres")).to_be_visible()
    enter(page, "First quantity", "6'9\"")
    expect(page.get_by_text("Read as 6")).to_be_visible()
    page.get_by_role("slider", name="Number dial").press("End")
    expect(page.get_by_text("the number dial at ×1,000,000").first).to_be_visible()
    link, script, html = export(page, tmp_path)
    assert link.startswith(f"{app}/?")
    assert parse_qs(urlsplit(link).query) == parse_qs(urlsplit(page.url).query)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMLENS_CACHE", "off")
    ran = runpy.run_path(str(script))
    result = ran["result"]
    assert (result.edits.shift, result.edits.ablate) == ({"number": 6}, ((1, 3),))
    expect(metric(page, "Margin")).to_have_text(f"{result.margin:+z.2f}")
    expect(metric(page, "Edited")).to_have_text(f"{result.edited.margin:+z.2f}")
    expect(metric(page, "Control")).to_have_text(f"{result.control.margin:+z.2f}")

    saved, requested = page.context.new_page(), []
    saved.on("request", lambda request: requested.append(request.url))
    saved.goto(html.as_uri())
    expect(saved.locator(".finding").first).to_have_text(result.verdict.sentence)
    expect(saved.locator(".js-plotly-plot").last).to_contain_text("favours 6'9\"")
    assert requested == [html.as_uri()]

    enter(page, "First quantity", MARKUP)
    expect(alert(page, MARKUP)).to_be_visible()
    _, script, html = export(page, tmp_path)
    assert repr(MARKUP) in script.read_text()
    saved.reload()
    expect(saved.get_by_role("alert")).to_contain_text(MARKUP)
    assert saved.locator("img").count() == page.locator(".stMain img").count() == 0


def test_a_figure_downloads_as_svg_and_a_table_as_latex(page, bare_app):
    draw_only(page, "series-accuracy")
    page.goto(f"{bare_app}/versus?view=many+models")
    settle(page)
    page.get_by_role("button", name="Export").click()
    page.get_by_test_id("stRadio").get_by_text("SVG").click()
    page.keyboard.press("Escape")
    page.get_by_text("Tables").click()
    with page.expect_download() as table:
        page.get_by_role("button", name="LaTeX").first.click()
    assert "\\toprule" in table.value.path().read_text()
    settle(page)
    chart(page, "series-accuracy").hover()
    with page.expect_download() as figure:
        chart(page, "series-accuracy").locator(".modebar-btn").first.click()
    assert figure.value.suggested_filename == "series-accuracy.svg"
    assert figure.value.path().read_text().startswith("<svg")
