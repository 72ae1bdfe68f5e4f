"""An experiment on the Side by side page."""

import pandas as pd
import pytest
from presenting import assert_page_and_script_agree, drawn, run_page

import numlens
from numlens.analyses.experiment.bundle import Bundle
from numlens.analyses.experiment.recording import DOSES
from numlens.analyses.experiment.rows import pair_rows
from numlens.core import tasks

CSV = "drug,first,second\na,500 mcg,0.25 mg\na,125 mcg,0.5 mg\nb,1 L,1500 mL\nb,1 L,500 mL"


def click(app, label, key=""):
    next(button for button in app.button if button.label == label and key in (button.key or "")).click().run()


def test_conditions_are_added_costed_run_and_read(llama, fresh_home, no_models, monkeypatch):
    monkeypatch.setenv("NUMLENS_DTYPE", "float32")
    template = "Which+{drug}+is+larger,+{q1}+or+{q2}?"
    app = run_page(f"/versus?view=new+experiment&by=drug&prompt=own+template&template={template}&head=1.1", llama)
    app.text_input("versus-name-of-prompts").set_value("named").run()
    click(app, "Add it", "prompts")
    click(app, "Add it", "interventions")
    app.text_area("versus-pasted").set_value("1 m vs 2 cm\n3 m vs 4 km").run()
    assert "no column “drug”" in drawn(app).problems[0]

    app.text_area("versus-pasted").set_value(CSV).run()
    assert "left out" not in str(drawn(app))
    assert any("4 pairs under 4 conditions should take" in text.value for text in app.markdown)
    click(app, "Start")
    for task in tasks.beginning_with("experiment:"):
        task.wait()
    click(app.run(), "Show its results")

    prompts = {"larger": None, "named": "Which {drug} is larger, {q1} or {q2}?"}
    edits = {"head 1.1 switched off": {"heads": "1.1"}}
    expected = numlens.experiment(llama, numlens.read_pairs_text(CSV), prompts, edits, "drug")
    shown = assert_page_and_script_agree(drawn(app).link, llama)
    assert shown.sentence == expected.sentence
    assert shown.tables["rows"]["toward_truth"].tolist() == pytest.approx(expected.rows["toward_truth"].tolist())
    assert not numlens.open_view("/versus?view=experiment", llama).origins[0].recorded


def test_the_page_opens_on_the_recorded_doses_in_any_groups(fresh_home, no_models):
    view = assert_page_and_script_agree("/versus?view=experiment&by=drug")
    assert view.origins[0].recorded and len(view.figures["effects"].layout.yaxis.ticktext) == 21
    assert "That averages over opposite effects" in numlens.open_view("/versus?view=experiment&by=all+pairs").sentence


def test_the_recorded_doses_are_those_of_their_bundle():
    plan, recorded = Bundle.read(DOSES.with_suffix(".toml")).plan, numlens.Experiment.load("smollm3-doses")
    pd.testing.assert_frame_equal(recorded.outcomes.pairs[list(pair_rows(plan))], pair_rows(plan))
    assert (recorded.about.prompts, recorded.levels["n"].unique().tolist()) == (plan.prompts, [42])
    assert recorded.about.edits == {name: edit.data for name, edit in plan.edits.items()}


@pytest.mark.slow
def test_the_figure_of_the_doses_fits_a_column(tmp_path):
    recorded = numlens.Experiment.load("smollm3-doses")
    assert numlens.save_figure(recorded.figure(), tmp_path / "doses.pdf").read_bytes().startswith(b"%PDF")


def test_an_uploaded_bundle_is_run_anew_although_its_experiment_is_saved(llama, fresh_home, no_models, monkeypatch):
    monkeypatch.setenv("NUMLENS_DTYPE", "float32")
    bundle = numlens.experiment(llama, numlens.read_pairs_text(CSV)).bundle()
    monkeypatch.setattr(Bundle, "models", lambda self: [llama.name])  # an upload cannot name a folder
    app = run_page("/versus?view=new+experiment", llama)
    app.sidebar.file_uploader[0].set_value(("sent.toml", bundle.encode(), "application/toml"))
    assert "results match" not in str(drawn(app.run()))
    click(app, "Start")
    for task in tasks.beginning_with("experiment:"):
        task.wait()
    assert "results match" in str(drawn(app.run()))
    click(app, "Show its results")
    assert len(numlens.list_saved()) == 2  # the earlier run is kept
