import pandas as pd
import pytest
from presenting import assert_page_and_script_agree, drawn, run_page, run_script

import numlens
from numlens.analyses.behaviour.page import BehaviourOptions
from numlens.analyses.behaviour.view import UNLINKED_EDIT
from numlens.analyses.compare.page import CompareOptions
from numlens.core import tasks
from numlens.core.export import to_csv
from numlens.interventions.edits import Edits
from numlens.views.links import Link


@pytest.mark.parametrize("choices", ["study=metric-length", "study=metric-length&subset=boundary&length=false"])
def test_page_and_script_agree(choices, no_models):
    assert "surrogates" in assert_page_and_script_agree(f"/surrogates?{choices}").figures


def test_a_change_is_written_to_the_link_with_the_model(no_models):
    app = run_page("/surrogates?study=metric-length")
    app.toggle("surrogates-length").set_value(False).run()
    assert drawn(app).link.query == {"study": ["metric-length"], "model": ["smollm3"], "length": ["false"]}


@pytest.mark.parametrize("page", ["surrogates", "behaviour"])
def test_an_unknown_study_is_named(page, no_models):
    with pytest.raises(numlens.NumLensError, match="no study 'nope'"):
        numlens.open_view(f"/{page}?study=nope")
    assert "no study 'nope'" in drawn(run_page(f"/{page}?study=nope")).problems[0]


def test_behaviour_lists_the_pairs_of_a_link_as_its_script_does(no_models):
    link = "/behaviour?study=metric-length&margin_bin=-1.0&number_bin=0&unit_bin=-1&first_unit=cm&second_unit=km"
    view = assert_page_and_script_agree(link)
    assert {"pairs-of-margin-bins", "pairs-of-cue-grid", "pairs-of-unit-grid"} <= view.tables.keys()
    assert f"of {len(view.tables['pairs-of-margin-bins'])} pairs right" in str(view)
    assert "pairs-of-margin-bins" not in numlens.open_view("/behaviour?study=metric-length&margin_bin=77").tables


def test_a_page_opens_on_its_models_study_or_says_that_it_is_anothers(llama, fresh_home):
    assert "another model's" not in str(numlens.open_view("/behaviour?model=smollm2"))
    assert "another model's" in str(numlens.open_view("/behaviour?view=results", llama))
    study = numlens.sweep(llama, n=3)
    assert numlens.open_view("/behaviour?view=results", llama).sentence == study.view().sentence
    onward = BehaviourOptions(model=llama.name).onward("Side by side")
    assert numlens.Study.load(onward.text("pairs_of")).digest == study.digest


def test_the_stump_is_recorded_until_it_is_searched(llama, fresh_home, no_models):
    assert assert_page_and_script_agree("/behaviour?view=stump").origins[0].recorded
    app = run_page("/behaviour?view=stump&seed=2", llama)
    click(app, "Stump the model", "stump:")
    assert not drawn(app).origins[0].recorded
    assert drawn(app).sentence == assert_page_and_script_agree(drawn(app).link, llama).sentence
    # Without the task, the model, the setting or the seed, the page still finds the user's own search.
    later = numlens.open_view("/behaviour?view=stump", llama.name)
    assert (later.sentence, later.origins[0].recorded) == (drawn(app).sentence, False)
    assert "no such result" not in str(later)


def click(app, label, task=None):
    next(button for button in app.button if button.label == label).click().run()
    if task:
        for one in tasks.beginning_with(task):
            one.wait()
        app.run()


def test_a_table_with_two_readings_is_asked_about_before_it_can_run(llama, no_models):
    app = run_page("/behaviour?view=your+own+pairs&truth_column=label", llama)
    app.text_area("behaviour-pasted").set_value("id,first,second,label\n7,ant,dog,1\n8,whale,cat,0\n9,cow,,0").run()
    assert "Start" not in [button.label for button in app.button]
    click(app, "0\\,1")
    view = drawn(app)
    assert (view.link.text("labels"), view.tables["first-pairs"]["truth"].tolist()) == ("0,1", ["second", "first"])
    assert ("left out: “id”" in str(view), view.tables["unread-rows"]["row"].tolist()) == (True, [4])
    assert "Start" in [button.label for button in app.button]
    app.selectbox("behaviour-truth_names").set_value("smaller").run()
    assert drawn(app).tables["first-pairs"]["truth"].tolist() == ["first", "second"]


def test_a_sweep_is_started_and_shown(llama, fresh_home, no_models):
    link = "/behaviour?view=new+sweep&setting=time&prompt=smaller&examples=false&seed=5"
    app = run_page(link, llama)
    click(app, "Start", "sweep:")
    click(app, "Show its results")
    study = run_script(link, llama)["result"]
    assert (study.about.recipe, study.about.made_for.prompt.name) == (numlens.Recipe("time", 5, "bins"), "smaller")
    assert drawn(app).sentence == study.view().sentence
    row = drawn(app).tables["pairs"].iloc[0]
    options = Link.read(row["link"][1:]).query
    assert (options["a"], options["prompt"], options["examples"]) == ([row["first"]], ["smaller"], ["false"])


@pytest.mark.parametrize("choices", ["view=conversion", "view=spelling&n=2"])
def test_a_test_of_scale_is_started_and_shown(choices, llama, fresh_home, no_models):
    app = run_page(f"/surrogates?{choices}&new=true&setting=metric-mass&examples=false", llama)
    click(app, "Start", "test:")
    click(app, "Show its results")
    view = assert_page_and_script_agree(drawn(app).link, llama)
    assert llama.name in str(view.origins[0])
    assert "metric-mass" in str(view.origins[0])


def test_side_by_side_saves_an_unedited_run_under_the_pairs_own_title(llama, models, fresh_home, no_models):
    edited = numlens.sweep(llama, "time", 2, ablate=["1.1", "1.2", "1.3"])
    assert edited.about.title == "time, natural, with 3 neurons ablated"
    link = f"/versus?view=one+study&pairs_of={edited.keep()}&other_model={llama.name}&other_prompt=smaller"
    click(run_page(link, llama), "Start", "sweep:")
    (rerun,) = (saved.load() for saved in numlens.list_saved() if "smaller" in saved.entry.prompt)
    assert (rerun.about.title, rerun.about.edit) == ("time, natural", "")
    assert b"the repair" not in rerun.to_bytes() + numlens.Study.load("metric-length").to_bytes()


@pytest.mark.parametrize(
    "edit",
    [
        {"ablate": ["1.7", "2.0"], "heads": "1.1", "silence": "unit"},
        {"shift": {"unit": -1.5}, "swap": {"number": "5 km vs 3 mm"}, "patch": (2, "second-unit", ("7 km", "2 m"))},
        {"repair": True, "clamp": ["1.7@next=0.5", "2.3=-2"]},
    ],
)
def test_an_edited_studys_links_open_each_pair_under_its_edit(edit, llama):
    view = numlens.sweep(llama, n=2, **edit).view()
    for link in view.tables["pairs"]["link"]:
        assert CompareOptions.read(Link.read(link[1:])).every_edit(patch=True) == Edits.checked(**edit)
    assert UNLINKED_EDIT not in view.parts


def test_an_edit_that_no_link_can_hold_is_said_to_be_missing(llama):
    view = numlens.sweep(llama, n=2, silence=["unit", "number"]).view()
    assert UNLINKED_EDIT in view.parts and "silence" not in view.tables["pairs"]["link"][0]


def test_the_first_table_has_each_rows_number_and_verdict_and_can_be_uploaded_again(llama):
    study = numlens.sweep(llama, numlens.read_pairs_text("first,second\n1 m,2 cm\n\n12 in,1 ft\n5 g,1 kg"))
    rows = next(iter(study.view().tables.values()))
    margins = study.rows["margin"]
    assert rows["row"].tolist() == [2, 4, 5]
    assert rows["right"].tolist() == [margins[0] > 0, pd.NA, margins[2] < 0]
    assert numlens.read_pairs_file(to_csv(rows), "pairs.csv").pairs == study.pairs
