"""The Neurons and Arithmetic pages, through their presenters and Streamlit's test runner."""

import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens
from numlens.analyses.arithmetic.solutions import recorded_solutions
from numlens.analyses.arithmetic.task import ArithmeticTask
from numlens.analyses.families.dissociation import CUES, DISSOCIATIONS, NOTHING, CueWeight, Dissociation
from numlens.analyses.neurons.catalogue import CatalogueSize, recorded_catalogue
from numlens.analyses.neurons.knockouts import KNOCKOUTS
from numlens.analyses.neurons.page import catalogues_of
from numlens.core import tasks
from numlens.core.intervals import Estimate
from numlens.engine.identity import SHORT_NAMES
from numlens.task.provenance import Provenance
from numlens.views.saved import open_link


def click(app, label, job):
    """Press a button, wait for the job that it starts, and draw the page again."""
    next(button for button in app.button if button.label == label).click().run()
    for task in tasks.beginning_with(job):
        task.wait()
    assert not drawn(app.run()).problems
    return drawn(app)


def test_a_filtered_recorded_atlas_agrees_with_its_script(no_models):
    link = "/neurons?model=smollm2&task=subtraction&type=modulo&score=0.9&layers=18&layers=23&digit=units"
    view, catalogue = assert_page_and_script_agree(link), recorded_catalogue("subtraction", "smollm2")
    rows = catalogue.select((18, 23), ["modulo"], 0.9, place="units")
    assert (view.sentence, view.origins[0].recorded) == (catalogue.sentence, True)
    assert list(view.tables["neurons"]["neuron"]) == list(rows["neuron"])
    opened = numlens.open_view(view.tables["neurons"]["link"].iloc[2])
    assert opened["rule-fit"].about == "Neuron {neuron}: {label}".format(**rows.iloc[2])


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_both_pages_open_on_the_recordings_of_the_sidebars_model(name, no_models):
    for link, recorded in (("/neurons", recorded_catalogue(model=name)), ("/arithmetic", recorded_solutions(name)[0])):
        view = numlens.open_view(link, name)
        assert (view.sentence, all(origin.recorded for origin in view.origins)) == (recorded.sentence, True)


def test_a_rule_about_one_unit_is_drawn_over_units(no_models):
    rows = recorded_catalogue().table.set_index("label")["neuron"]
    for label, kind in (
        ("fires when the second unit is km", "bar"),
        ("fires when the first unit is larger", "heatmap"),
    ):
        view = numlens.open_view(f"/neurons?neuron={rows[[label]].iloc[0]}")
        assert view.figures["activation-map"].data[0].type == kind


def test_the_double_dissociation_is_shown_and_exported(no_models, fresh_home):
    subject, some = recorded_catalogue().about.subject, Estimate(1, 0, 2, 9)
    silenced = (NOTHING, *CUES, "random, as unit")
    weights = [CueWeight(pairs, what, 5, cue, some, some) for pairs in "ab" for what in silenced for cue in CUES]
    found = Dissociation(Provenance(subject.model, subject.prompt), "", weights, [])
    found.save(DISSOCIATIONS.path(found.made_for.name("dissociation")))
    view = assert_page_and_script_agree("/neurons?pairs=b")
    assert (view["double-dissociation"].about, view.origins[-1].recorded) == (found.sentence, False)


def test_choices_that_an_atlas_lacks_give_its_default_view(no_models):
    view = drawn(run_page("/neurons?task=&layers=0&layers=4&type=moon&digit=tens&at=tens&model=smollm2"))
    assert (view.problems, len(view.tables["neurons"])) == ([], len(recorded_catalogue().table))
    assert "There is no neuron 99.1" in numlens.open_view("/neurons?neuron=99.1").problems[0]
    with pytest.raises(numlens.NumLensError, match="no catalogue 'nope'"):
        numlens.open_view("/neurons?atlas=nope")


def test_a_step_that_the_answer_lacks_is_the_telling_one(no_models):
    solution = recorded_solutions("smollm2")[0]
    view = assert_page_and_script_agree("/arithmetic?model=smollm2&step=9")
    assert view["votes"].about == solution.telling_step.sentence
    view = numlens.open_view("/arithmetic?model=smollm2&problem=226+−+68&step=2")
    assert view["votes"].about == solution.steps[1].sentence
    assert view["boosts"].about == recorded_catalogue("subtraction", "smollm2").findings.failures.sentence


def test_a_problem_is_chosen_or_typed(no_models):
    app, last = run_page("/arithmetic?step=2"), recorded_solutions()[-1]
    next(button for button in app.button if button.label.startswith(last.problem.shown)).click().run()
    assert (drawn(app).sentence, "step" in drawn(app).link.query) == (last.sentence, False)
    app.text_input("arithmetic-problem").set_value("**print(1)** <b>").run()
    assert "'**print(1)** <b>'" in drawn(app).problems[0]


def test_a_neuron_of_a_model_without_a_catalogue_is_that_models(llama):
    view = assert_page_and_script_agree("/neurons?task=multiplication&neuron=1.3", llama)
    assert view.sentence.startswith("Neuron 1.3")
    assert llama.name in str(view.origins[0])


def test_an_atlas_is_built_and_its_neurons_are_knocked_out(llama, fresh_home, monkeypatch):
    monkeypatch.setitem(ArithmeticTask.sizes, "quick", CatalogueSize(40, 12, 3, 2, 2))
    monkeypatch.setitem(ArithmeticTask.sizes, "standard", CatalogueSize(50, 12, 3, 2, 2))
    view = assert_page_and_script_agree("/arithmetic?problem=5+÷+0", llama)
    assert (view.sentence, "Division by zero" in str(view)) == (numlens.solve(llama, "5/0").sentence, True)
    click(run_page("/neurons?task=division", llama), "Build the atlas", "atlas:")

    app = run_page("/neurons?task=division&knock=the+top+k&top=99&n=12&neuron=0.3&layers=14&layers=23", llama)
    assert drawn(app).sentence == numlens.build_catalogue(llama, "division", "quick").sentence
    view = click(app, "Run the knock-out", "knock-out:")
    assert view["saved-knockout"].about == numlens.knock_out(llama, "division", top=12, n=12).sentence
    assert len(click(app, "Measure its examples and tokens", "profile:").tables["top-examples"]) == 5

    # After a restart the knock-out is found by the page, by its script and from the saved work.
    monkeypatch.setattr(tasks, "_tasks", {})
    sentence = view["saved-knockout"].about
    (saved,) = KNOCKOUTS.list()
    assert assert_page_and_script_agree("/neurons?task=division", llama)["saved-knockout"].about == sentence
    assert len(drawn(app.run()).tables["top-examples"]) == 5
    assert "Run the knock-out" not in [button.label for button in app.button]

    # A larger atlas is on offer, and building it loses neither the earlier one nor its knock-out.
    assert app.radio("neurons-size").options == ["standard", "large", "published"]
    click(app, "Build the atlas", "atlas:")
    assert app.radio("neurons-size").options == ["large", "published"]
    assert [atlas.load().about.size.prompts for atlas in catalogues_of(saved.load().made_for.subject)] == [50, 40]
    assert numlens.open_view(str(open_link(saved)), llama)["saved-knockout"].about == sentence
