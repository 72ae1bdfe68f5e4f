from browsing import draw_only, enter, expect, settle


def test_an_upload_and_its_title_outlast_an_error_and_a_look_at_another_view(page, app, tmp_path):
    table = tmp_path / "doses.csv"
    table.write_text("first,second\n500 mcg,0.25 mg\n2 g,900 mg\n")
    draw_only(page)
    page.goto(f"{app}/behaviour?view=your+own+pairs")
    expect(page.get_by_text("It is running on")).to_be_visible()
    settle(page)
    page.locator("input[type=file]").set_input_files(table)
    title = page.get_by_role("textbox", name="Title")
    expect(title).to_have_value("doses")
    enter(page, "Title", "For Tuesday")
    settle(page)
    enter(page, "Column of truths", "no such column")
    expect(title).to_have_count(0)
    enter(page, "Column of truths", "")
    expect(title).to_have_value("For Tuesday")
    settle(page)

    page.get_by_role("radio", name="stump").click()
    expect(title).to_have_count(0)
    settle(page)
    page.get_by_role("radio", name="your own pairs").click()
    expect(page.get_by_text("In use: doses.csv")).to_be_visible()
    expect(title).to_have_value("For Tuesday")
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(title).to_have_count(0)
