import re

from browsing import alert, chart, enter, expect, finding, settle

from numlens.arithmetic.solutions import recorded_solutions
from numlens.arithmetic.solving import solve
from numlens.comparison.examples import recorded_examples
from numlens.experiments.atlases import knock_out
from numlens.neurons.catalogue import Subject, recorded_catalogue, require_catalogue


def test_recorded_atlases_are_browsed_without_a_model(page, bare_app):
    page.goto(f"{bare_app}/neurons")
    expect(finding(page)).to_have_text(recorded_catalogue("comparison").sentence)
    expect(page.get_by_text("Recorded result", exact=True)).to_be_visible()
    page.get_by_text("subtraction", exact=True).click()
    catalogue = recorded_catalogue("subtraction")
    expect(finding(page)).to_have_text(catalogue.sentence)

    page.goto(f"{bare_app}/neurons?task=subtraction&type=modulo&score=0.9&layers=18&layers=23&digit=units")
    rows = catalogue.select((18, 23), ["modulo"], 0.9, place="units")
    expect(page.get_by_text(f"{len(rows)} of {len(catalogue.table):,} neurons pass")).to_be_visible()
    settle(page)
    page.locator(".st-key-neuron-table .dvn-scroller").click(position={"x": 150, "y": 35 * 3 + 17})
    heading = page.get_by_role("heading", name="{neuron}: {label}".format(**rows.iloc[2]))
    expect(heading).to_be_visible()
    expect(page).to_have_url(re.compile(f"neuron={rows['neuron'].iloc[2]}"))
    page.reload()
    expect(heading).to_be_visible()
    expect(chart(page, "rule-fit")).to_be_visible()
    enter(page, "Neuron", "99.1")
    expect(alert(page, "There is no neuron 99.1")).to_be_visible()


def test_a_neuron_of_compare_opens_on_the_neurons_page(page, bare_app):
    neuron = recorded_examples()[0].neurons[0]
    page.goto(bare_app)
    page.get_by_role("link", name="on the Neurons page").click()
    expect(page.get_by_role("heading", name=f"{neuron.name}: {neuron.label}")).to_be_visible()
    expect(chart(page, "activation-map")).to_be_visible()


def test_arithmetic_opens_on_a_recorded_problem_and_refuses_other_text(page, bare_app):
    first, *_, last = recorded_solutions()
    page.goto(f"{bare_app}/arithmetic")
    expect(finding(page)).to_have_text(first.sentence)
    page.goto(f"{bare_app}/arithmetic?problem=226+−+68&step=2")
    expect(page.get_by_text(first.steps[1].sentence)).to_be_visible()
    expect(chart(page, "votes")).to_be_visible()
    expect(page.get_by_text(recorded_catalogue("subtraction").findings.failures.sentence)).to_be_visible()
    page.get_by_role("button", name=last.problem.shown).click()
    expect(finding(page)).to_have_text(last.sentence)
    enter(page, "Problem", "**print(1)** <b>")
    expect(alert(page, "'**print(1)** <b>'")).to_be_visible()


def test_an_atlas_is_built_and_its_neurons_are_knocked_out(page, app, llama):
    page.goto(f"{app}/arithmetic?problem=5+÷+0")
    expect(finding(page)).to_have_text(solve(llama, "5/0").sentence)
    expect(alert(page, "Division by zero")).to_be_visible()
    page.get_by_role("button", name="Build the atlas").click()
    expect(alert(page, "has no atlas")).to_have_count(0)
    catalogue = require_catalogue(Subject(llama.identity, "division"))

    page.goto(f"{app}/neurons?task=division&knock=the+top+k&top=7&n=12&neuron=0.3")
    expect(finding(page)).to_have_text(catalogue.sentence)
    page.get_by_role("button", name="Run the knock-out").click()
    expect(chart(page, "live-knockout")).to_be_visible()
    expect(page.get_by_text(knock_out(llama, "division", top=7, n=12).sentence)).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Measure its examples and tokens").click()
    expect(page.get_by_text("Top examples")).to_be_visible()
