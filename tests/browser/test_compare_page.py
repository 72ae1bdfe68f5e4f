"""What only a browser shows of Compare. tests/presenters/test_compare_page.py checks its content."""

import re
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from browsing import alert, chart, draw_only, enter, expect, expect_needle, finding, needle, settle
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import numlens
from numlens.analyses.compare.examples import examples_of


def click_beside_point(page, name, index, trace=".scatterlayer .trace", offset=(0, 0)):
    """At some pixels from one of the transparent marks that lie over a figure."""
    settle(page)
    point = chart(page, name).locator(trace).first.locator(".point").nth(index)
    point.evaluate("point => point.scrollIntoView({block: 'center'})")
    box = point.bounding_box()
    x, y = box["x"] + box["width"] / 2 + offset[0], box["y"] + box["height"] / 2 + offset[1]
    # Plotly clicks what it last saw hovered, and looks only every 50 ms. So the mouse crosses no other cell.
    page.mouse.move(x - 1, y)
    page.mouse.move(x, y)
    expect(chart(page, name).locator(".hovertext")).to_be_visible()
    page.mouse.click(x, y)


def tab(page, title):
    return page.locator(".st-key-compare-panel").get_by_text(title, exact=True)


def undo(page, label):
    return page.locator(".st-key-nl-edits").get_by_role("button", name=label)


def test_the_first_screen_answers_from_recordings_and_fits(page, bare_app):
    sent = note_messages(page)
    page.set_viewport_size({"width": 1280, "height": 720})
    draw_only(page, "neurons")
    page.goto(bare_app)
    expect(finding(page)).to_contain_text("and it is wrong: 4500 g is 4.5 kg.")
    settle(page)
    example = next(example for example in examples_of("smollm3") if example.texts == ("4500 g", "3 kg"))

    sent.clear()
    page.get_by_role("slider", name="Unit dial").press("End")
    expect_needle(page, "edited", example.dial_curve("unit").margins[6])
    settle(page)
    assert "page_config_changed" not in sent  # which each run of the whole page sends
    sentence = page.get_by_text("With the unit dial at ×1,000,000, the model")
    parts = (finding(page), needle(page, "answer"), needle(page, "edited"), sentence, undo(page, "Unit dial"))
    for part in (*parts, page.locator(".st-key-nl-dials"), page.locator(".st-key-compare-panel")):
        expect(part).to_be_in_viewport(ratio=1)

    sent.clear()
    tab(page, "Neurons").click()
    click_beside_point(page, "neurons", 1, ".barlayer .trace:nth-child(2)")
    name = example.neurons[1].name
    expect(page.get_by_text(f"With neuron {name} ablated").last).to_be_visible()
    settle(page)
    assert sent.count("page_config_changed") == 2  # one run for each click
    expect(undo(page, f"Neuron {name} off")).to_be_in_viewport(ratio=1)  # though the page has scrolled

    page.set_viewport_size({"width": 390, "height": 844})
    page.reload()  # which folds the sidebar away
    expect(chart(page, "neurons")).to_be_visible()
    assert page.evaluate("(main => main.scrollWidth <= main.clientWidth)(document.querySelector('.stMain'))")


def test_edits_outlast_a_mistake_a_reload_and_back(page, app, llama):
    def visibly_moved(texts):
        result = numlens.compare(llama, *texts, remove="unit", shift={"number": 6})
        return round(result.edited.margin, 2) != round(result.margin, 2)

    # A random model hardly attends to the site in most pairs.
    a, b = next(filter(visibly_moved, ((pair.first.text, pair.second.text) for pair in numlens.Recipe().pairs(60))))
    plain, edited = numlens.compare(llama, a, b), numlens.compare(llama, a, b, remove="unit", shift={"number": 6})
    after = edited.edited.margin

    draw_only(page)
    page.goto(f"{app}/?{urlencode({'b': b, 'unit': 'remove', 'panel': 'layers'})}")
    expect(page.get_by_text("Computed by")).to_be_visible()
    settle(page)
    entries = page.evaluate("history.length")
    enter(page, "First quantity", a)
    expect_needle(page, "answer", plain.margin)
    settle(page)
    page.get_by_role("slider", name="Number dial").press("End")
    expect(page).to_have_url(re.compile("shift"))  # the dial alone may not move the needle by 0.01
    expect_needle(page, "edited", after)
    settle(page)
    assert page.evaluate("history.length") == entries + 2

    here = page.url
    page.get_by_test_id("stSidebar").get_by_role("link", name="Tour").click()
    expect(finding(page)).to_contain_text(plain.verdict.sentence)
    expect(page).to_have_title("Tour · NumLens")
    settle(page)
    assert page.evaluate("history.length") == entries + 3
    page.go_back()
    expect_needle(page, "edited", after)
    settle(page)
    expect(page).to_have_url(here)
    page.go_back()  # within the page, it undoes the dial
    expect(page.get_by_role("slider", name="Number dial")).to_have_attribute("aria-valuetext", "×1")
    settle(page)
    page.go_forward()
    expect(undo(page, "Number dial")).to_be_visible()
    expect_needle(page, "edited", after)
    settle(page)

    enter(page, "First quantity", "<b>x</b> **y** [z](u)")
    expect(alert(page, "<b>x</b> **y** [z](u)")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(page.get_by_test_id("stAlert")).to_have_count(1)
    enter(page, "First quantity", a)
    expect_needle(page, "edited", after)
    settle(page)
    undo(page, "Number dial").click()
    expect(page.get_by_role("slider", name="Number dial")).to_have_attribute("aria-valuetext", "×1")
    expect(page).to_have_url(re.compile(r"^(?!.*shift).*remove"))
    page.get_by_role("button", name="Reset all edits").click()
    expect(needle(page, "edited")).to_have_count(0)
    expect(page).to_have_url(re.compile(r"^(?!.*(remove|shift))"))


def test_a_click_anywhere_on_a_cell_patches_it_or_opens_its_spelling(page, app, llama):
    draw_only(page, "flow", "spelling")
    page.goto(f"{app}/?a=7+km&b=30+m&panel=heads")
    flow = numlens.compare(llama, "7 km", "30 m").flow()
    expect(chart(page, "flow")).to_be_visible()
    click_beside_point(page, "flow", len(flow.tokens) + 3, offset=(70, 0))
    patched = numlens.compare(llama, "7 km", "30 m", patch=(1, flow.tokens[3], None))
    expect(page.get_by_text(flow.checked(1, flow.tokens[3], patched.edited.margin - patched.margin))).to_be_visible()

    settle(page)
    tab(page, "Spellings").click()
    cell = numlens.respell(llama, "7 km", "30 m").cells[5]
    expect(chart(page, "spelling")).to_be_visible()
    click_beside_point(page, "spelling", 5, offset=(-90, 15))
    expect(page.get_by_role("textbox", name="First quantity")).to_have_value(cell.first)
    expect_needle(page, "answer", cell.margin)


def test_a_neuron_that_does_not_exist_is_refused_beside_its_field(page, app):
    draw_only(page)
    page.goto(f"{app}/?a=7+km&b=30+m&panel=neurons")
    field = page.locator(".st-key-compare-ablate")
    expect(field).to_be_visible()
    settle(page)
    field.get_by_role("combobox").fill("99.5")
    page.get_by_role("option", name="99.5").click()
    refusal = alert(page, "There is no neuron 99.5")
    expect(refusal).to_be_visible()
    settle(page)
    assert 0 < refusal.bounding_box()["y"] - field.bounding_box()["y"] < 120


@pytest.mark.slow
def test_an_own_template_can_be_prepared_through_a_reload(page, app):
    page.goto(f"{app}/?{urlencode({'prompt': 'own template', 'examples': 'false', 'a': '$5', 'b': '$2*10^3'})}")
    expect(page.locator(".nl-sides")).to_contain_text("$2*10^3 ✓")
    expect(page.get_by_role("textbox", name="Template")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Fit them: quick").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.get_by_role("slider", name="Unit dial")).to_be_enabled(timeout=300_000)
    tab(page, "Behind the dials").click()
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
    expect(finding(page)).to_have_text(numlens.compare(llama, "3 km", "2 m").verdict.sentence)
    tab_to(page.locator(".st-key-compare-unit_shift").get_by_role("slider"))
    page.keyboard.press("ArrowRight")
    expect(needle(page, "edited")).to_be_visible()
    tab_to(page.get_by_role("link", name="Behaviour"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Behaviour · NumLens")


def test_widgets_whose_code_comes_after_a_second_run_keep_the_links_values(page, app):
    held, late = [], re.compile(r"/(Multiselect|Selectbox|Slider|ButtonGroup)\.")
    page.route(late, lambda route: held.append(route))
    draw_only(page)
    page.goto(f"{app}/?ablate=1.3&unit_shift=2&number=remove&examples=true")
    expect(page.get_by_role("button", name="Export")).to_be_visible()
    page.get_by_role("button", name="0.3 km vs 850 m").click()
    expect(finding(page)).to_contain_text("850 m")
    settle(page)
    assert held
    page.unroute(late)  # which lets the held requests go on
    expect(page.get_by_role("slider", name="Unit dial")).to_be_visible()
    expect(page.get_by_test_id("stMultiSelect")).to_be_visible()
    enter(page, "First quantity", "7 m")
    expect(page.locator(".nl-sides")).to_contain_text("7 m")
    settle(page)
    query = parse_qs(urlsplit(page.url).query)
    kept = [query.get(name) for name in ("ablate", "number", "examples")]
    assert (kept, float(query["unit_shift"][0])) == ([["1.3"], ["remove"], ["true"]], 2)


def note_messages(page):
    """A list that gains the kind of each message from the server."""
    kinds = []

    def received(data):
        kinds.append(ForwardMsg.FromString(data).WhichOneof("type"))

    page.on("websocket", lambda socket: socket.on("framereceived", received))
    return kinds


class CrossingTimer:
    """Once armed, a timer fires for the last fragment as the page starts to run, before the browser hears of it."""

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
        self.timer = message.delta.fragment_id or self.timer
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
    expect(page.get_by_text("Computed by")).to_be_visible()
    settle(page)
    page.get_by_role("slider", name="Unit dial").press("End")
    expect(needle(page, "edited")).to_be_visible()
    settle(page)
    crossing.armed = True
    if reset:
        page.get_by_role("button", name="Reset all edits").click()
        expect(needle(page, "edited")).to_have_count(0)
    else:
        enter(page, "Second quantity", "950 mm")
        expect(page.locator(".nl-sides")).to_contain_text("950 mm")
    settle(page)
    page.wait_for_timeout(1000)  # the timer's run follows the page's
    query = parse_qs(urlsplit(page.url).query)
    assert not crossing.armed
    assert (query["b"], "unit_shift" in query) == (["2.7 m" if reset else "950 mm"], not reset)
