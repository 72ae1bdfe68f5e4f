"""What only a browser shows: clicks in the table, and the link that they write."""

import re

from browsing import chart, draw_only, expect, settle

from numlens.analyses.neurons.catalogue import recorded_catalogue


def test_two_clicks_on_another_models_table_open_the_second_neuron(page, app, llama):
    draw_only(page, "rule-fit")
    page.goto(f"{app}/neurons?task=subtraction&type=range&score=0.5&layers=18&layers=35")
    rows = recorded_catalogue("subtraction").select((18, 35), ["range"], 0.5)
    expect(page.get_by_role("button", name="Build the atlas")).to_be_visible()
    for row in (1, 2):
        settle(page)
        page.locator(".st-key-neuron-table .dvn-scroller").click(position={"x": 150, "y": 35 * (row + 1) + 17})
        heading = page.get_by_role("heading", name="{neuron}: {label}".format(**rows.iloc[row]))
        expect(heading).to_be_visible()
    expect(page).to_have_url(re.compile(f"neuron={rows['neuron'].iloc[2]}"))
    page.reload()
    expect(heading).to_be_visible()
    expect(chart(page, "rule-fit")).to_be_visible()


def test_a_neuron_of_compare_opens_on_the_neurons_page(page, bare_app):
    draw_only(page, "activation-map")
    page.goto(f"{bare_app}/?model=smollm2&panel=neurons")
    link = page.get_by_role("link", name="on the Neurons page")
    (neuron,) = re.findall(r"neuron=([\d.]+)", link.get_attribute("href"))
    page.goto(f"{bare_app}/{link.get_attribute('href')}")
    expect(page.get_by_role("heading", name=f"{neuron}: ")).to_be_visible()
    expect(chart(page, "activation-map")).to_be_visible()
