"""What only a browser shows of Compare. tests/presenters/test_compare_page.py checks its content."""

import re
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from browsing import alert, chart, draw_only, enter, expect, finding, metric, settle
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import numlens


def click_point(page, name, index):
    """One of the transparent points that lie over a heat map."""
    settle(page)
    point = chart(page, name).locator(".scatterlayer .trace").first.locator(".point").nth(index)
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    expect(chart(page, name).locator(".hovertext")).to_be_visible()
    point.click(force=True)


def test_edits_fit_the_first_screen_and_outlast_a_mistake_a_reload_and_back(page, app, llama):
    def visibly_moved(texts):
        result = numlens.compare(llama, *texts, remove="unit", shift={"number": 6})
        return round(result.edited.margin, 2) != round(result.margin, 2)

    # A random model hardly attends to the site in most pairs.
    a, b = next(filter(visibly_moved, ((pair.first.text, pair.second.text) for pair in numlens.Recipe().pairs(60))))
    plain, edited = numlens.compare(llama, a, b), numlens.compare(llama, a, b, remove="unit", shift={"number": 6})
    after = f"{edited.edited.margin:+z.2f}"
    assert after != f"{plain.margin:+z.2f}"

    page.set_viewport_size({"width": 1280, "height": 720})
    draw_only(page, "lens", "lens-control", "tipping-point")
    page.goto(f"{app}/?{urlencode({'b': b})}")
    expect(page.get_by_text("Computed by")).to_be_visible()
    settle(page)
    entries = page.evaluate("history.length")
    enter(page, "First quantity", a)
    expect(metric(page, "Margin")).to_have_text(f"{plain.margin:+z.2f}")
    page.locator(".st-key-compare-unit").get_by_text("remove").click()
    expect(metric(page, "Edited")).to_be_visible()
    page.get_by_role("slider", name="Number dial").press("End")
    expect(metric(page, "Edited")).to_have_text(after)
    expect(metric(page, "Control")).to_have_text(f"{edited.control.margin:+z.2f}")
    settle(page)
    assert page.evaluate("document.querySelector('.stMain').scrollTop") == 0
    controls = [page.locator(f".st-key-compare-{key}") for key in ("a", "b", "number", "unit_shift", "repair")]
    for shown in (*controls, finding(page), *(metric(page, label) for label in ("Margin", "Edited", "Control"))):
        expect(shown).to_be_in_viewport(ratio=1)
    assert page.evaluate("history.length") == entries + 3

    here, sidebar = page.url, page.get_by_test_id("stSidebar")
    for title, link in (("Tour", sidebar.get_by_role("link", name="Tour")), ("Neurons", page.get_by_text("page →"))):
        link.click()
        expect(page).to_have_title(f"{title} · NumLens")
        settle(page)
        if title == "Tour":
            expect(finding(page)).to_contain_text(plain.verdict.sentence)
        assert page.evaluate("history.length") == entries + 4
        page.go_back()
        expect(metric(page, "Edited")).to_have_text(after)
        settle(page)
        assert page.url == here
    page.go_back()  # within the page, it undoes the dial
    expect(page.get_by_role("slider", name="Number dial")).to_have_attribute("aria-valuetext", "+0.0")
    page.go_forward()
    expect(metric(page, "Edited")).to_have_text(after)

    enter(page, "First quantity", "<b>x</b> **y** [z](u)")
    expect(alert(page, "<b>x</b> **y** [z](u)")).to_be_visible()
    page.reload()
    expect(page.get_by_test_id("stAlert")).to_have_count(1)
    enter(page, "First quantity", a)
    expect(metric(page, "Edited")).to_have_text(after)
    page.get_by_role("button", name="Reset all edits").click()
    expect(metric(page, "Edited")).to_have_count(0)
    expect(page).to_have_url(re.compile(r"^(?!.*(remove|shift))"))


def test_a_click_on_a_cell_patches_it_or_opens_its_spelling(page, app, llama):
    draw_only(page, "flow", "spelling")
    page.goto(f"{app}/?a=7+km&b=30+m")
    flow = numlens.compare(llama, "7 km", "30 m").flow()
    expect(chart(page, "flow")).to_be_visible()
    click_point(page, "flow", len(flow.tokens) + 3)
    patched = numlens.compare(llama, "7 km", "30 m", patch=(1, flow.tokens[3], None))
    expect(page.get_by_text(flow.checked(1, flow.tokens[3], patched.edited.margin - patched.margin))).to_be_visible()

    settle(page)
    page.get_by_text("Ask it in all 16 spellings").click()
    cell = numlens.respell(llama, "7 km", "30 m").cells[5]
    expect(chart(page, "spelling")).to_be_visible()
    click_point(page, "spelling", 5)
    expect(page.get_by_role("textbox", name="First quantity")).to_have_value(cell.first)
    expect(metric(page, "Margin")).to_have_text(f"{cell.margin:+z.2f}")


@pytest.mark.slow
def test_an_own_template_can_be_prepared_through_a_reload(page, app):
    page.goto(f"{app}/?{urlencode({'prompt': 'own template', 'examples': 'false', 'a': '$5', 'b': '$2*10^3'})}")
    expect(page.get_by_text("In truth $2*10^3 is larger")).to_be_visible()
    expect(page.get_by_role("slider", name="Unit dial")).to_be_disabled()
    page.get_by_role("button", name="Fit them: quick").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.get_by_role("slider", name="Unit dial")).to_be_enabled(timeout=300_000)
    expect(page.get_by_text("held-out IIA")).to_be_visible()


@pytest.mark.slow
def test_the_keyboard_alone_types_a_pair_turns_a_dial_and_changes_page(page, app, llama):
    def tab_to(target, key="Tab"):
        settle(page)
        for _ in range(60):
            page.keyboard.press(key)
            if target.evaluate("element => element.contains(document.activeElement)"):
                return
        raise AssertionError("Tab does not reach it.")

    page.goto(app)
    expect(page.get_by_text("Computed by")).to_be_visible()
    tab_to(page.get_by_role("textbox", name="First quantity"))
    page.keyboard.type("3 km\n")
    expect(finding(page)).to_have_text(numlens.compare(llama, "3 km", "1.2 m").verdict.sentence)
    tab_to(page.locator(".st-key-compare-unit_shift").get_by_role("slider"))
    page.keyboard.press("ArrowRight")
    expect(metric(page, "Edited")).to_be_visible()
    tab_to(page.get_by_role("link", name="Behaviour"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Behaviour · NumLens")


def test_widgets_whose_code_comes_after_a_second_run_keep_the_links_values(page, app):
    held, late = [], re.compile(r"/(Multiselect|Selectbox|Slider|ButtonGroup)\.")
    page.route(late, lambda route: held.append(route))
    draw_only(page)
    page.goto(f"{app}/?ablate=1.3&unit_shift=2&number=remove&prompt=smaller")
    expect(page.get_by_role("button", name="Check with TransformerLens")).to_be_visible()
    page.get_by_role("button", name="0.3 km vs 850 m").click()
    expect(page.get_by_text("and 850 metres")).to_be_visible()
    settle(page)
    assert held
    page.unroute(late)  # which lets the held requests go on
    expect(page.get_by_role("slider", name="Unit dial")).to_be_visible()
    expect(page.get_by_test_id("stMultiSelect")).to_be_visible()
    enter(page, "First quantity", "7 m")
    expect(page.get_by_text("Read as 7")).to_be_visible()
    settle(page)
    query = parse_qs(urlsplit(page.url).query)
    kept = [query.get(name) for name in ("ablate", "number", "prompt")]
    assert (kept, float(query["unit_shift"][0])) == ([["1.3"], ["remove"], ["smaller"]], 2)


def note_messages(page):
    """A list that gains the kind of each message from the server."""
    kinds = []

    def received(data):
        kinds.append(ForwardMsg.FromString(data).WhichOneof("type"))

    page.on("websocket", lambda socket: socket.on("framereceived", received))
    return kinds


def test_a_touched_dial_has_its_curve_until_the_pair_changes(page, app, llama):
    sent, whole_run = note_messages(page), "page_config_changed"
    draw_only(page, "dial-curve")
    page.goto(f"{app}/?a=37+cm&b=2.9+m")
    expect(page.get_by_role("button", name="Check with TransformerLens")).to_be_visible()
    settle(page)
    assert whole_run in sent
    sent.clear()
    page.get_by_role("slider", name="Unit dial").press("End")
    edited = numlens.compare(llama, "37 cm", "2.9 m", shift={"unit": 6}).edited.margin
    expect(metric(page, "Edited")).to_have_text(f"{edited:+z.2f}")
    expect(page.get_by_text("From -6 to +6 decades, the unit dial")).to_contain_text(f"to {edited:+z.2f} nats")
    expect(page.get_by_text("More positions are on their way")).to_have_count(0)
    settle(page)
    page.wait_for_timeout(1000)  # a request may be on its way
    count = sent.count("delta")
    page.wait_for_timeout(2500)  # longer than the watcher's interval
    # A run of the whole page would withdraw a download that is clicked just then.
    assert (sent.count("delta"), whole_run in sent) == (count, False)
    enter(page, "First quantity", "38 cm")
    expect(chart(page, "dial-curve")).to_have_count(0)


class CrossingTimer:
    """Once armed, the last timer fires just as the page starts to run, when the browser has heard nothing new."""

    def __init__(self, page):
        self.armed, self.timer, self.request = False, None, None
        page.route_web_socket(re.compile("stream"), self._connect)

    def _connect(self, browser):
        self.browser, self.server = browser, browser.connect_to_server()
        browser.on_message(self._asked)
        self.server.on_message(self._answered)

    def _asked(self, data):
        if (message := BackMsg.FromString(data)).HasField("rerun_script"):
            self.request = message
        self.server.send(data)

    def _answered(self, data):
        message = ForwardMsg.FromString(data)
        self.timer = message.auto_rerun.fragment_id or self.timer
        if self.armed and message.HasField("page_config_changed"):
            self.armed, tick = False, self.request.rerun_script
            tick.fragment_id, tick.is_auto_rerun = self.timer, True
            for clicked in [widget for widget in tick.widget_states.widgets if widget.trigger_value]:
                tick.widget_states.widgets.remove(clicked)
            self.server.send(self.request.SerializeToString())
        self.browser.send(data)


@pytest.mark.parametrize("reset", [False, True], ids=["a new pair", "a reset"])
def test_a_timer_that_crosses_a_change_does_not_undo_it(page, app, reset):
    crossing = CrossingTimer(page)
    draw_only(page)
    page.goto(f"{app}/?a={41 + reset}+cm&b=2.7+m")
    expect(page.get_by_role("button", name="Check with TransformerLens")).to_be_visible()
    settle(page)
    page.get_by_role("slider", name="Unit dial").press("End")
    expect(page.get_by_text("Random edits of those sizes")).to_be_visible()
    expect(page.get_by_text("More positions are on their way")).to_have_count(0)
    settle(page)
    crossing.armed = True
    if reset:
        page.get_by_role("button", name="Reset all edits").click()
        expect(metric(page, "Edited")).to_have_count(0)
    else:
        before = finding(page).inner_text()
        enter(page, "Second quantity", "950 mm")
        expect(finding(page)).not_to_have_text(before)
    settle(page)
    page.wait_for_timeout(1000)  # the timer's run follows the page's
    query = parse_qs(urlsplit(page.url).query)
    assert not crossing.armed
    assert (query["b"], "unit_shift" in query) == (["2.7 m" if reset else "950 mm"], not reset)
