import csv
import io
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from planted import converts, planted_study
from tiny import SMOL

import numlens
from numlens import Behaviour, Recipe, StoredFileError, Study
from numlens.analyses.families.sorting import Sorting
from numlens.analyses.sweep import running as sweeps
from numlens.core.export import to_csv


def test_a_sweeps_rows_equal_compares(models):
    model = models(SMOL)
    rows = numlens.sweep(model, Recipe("mixed-mass", names="long"), 12).rows
    assert set(rows["greedy"]) & {"first", "second"}
    for row in rows.to_dict("records"):
        result = numlens.compare(model, row["first"], row["second"])
        found = (result.margin, result.outcome.swapped_margin, result.outcome.per_token_margin)
        assert (row["margin"], row["swapped_margin"], row["per_token_margin"]) == pytest.approx(found, abs=1e-3)
        assert row["truth"] == result.truth
        assert row.get(row["greedy"], result.greedy) == result.greedy


def test_a_killed_sweep_resumes_and_gives_the_same_rows(llama, fresh_home, tmp_path, monkeypatch):
    command = [
        sys.executable,
        "-m",
        "numlens",
        "sweep",
        "--n=108",
        "--seed=3",
        "--dtype=float32",
        "--device=cpu",
        f"--model={llama.name}",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(fresh_home.glob("jobs/*/*.safetensors"))) < 2:
            time.sleep(0.01)
        process.kill()
    stored = len(list(fresh_home.glob("jobs/*/*.safetensors")))
    assert process.returncode == -9
    assert not list(fresh_home.glob("studies/*/*"))

    scored, score = [], sweeps.score_usable
    monkeypatch.setattr(sweeps, "score_usable", lambda *args: scored.extend(args[2]) or score(*args))
    resumed = numlens.sweep(llama, Recipe(seed=3), 108)
    assert len(scored) == 108 - 18 * stored
    monkeypatch.setenv("NUMLENS_HOME", str(tmp_path / "other"))
    pd.testing.assert_frame_equal(resumed.rows, numlens.sweep(llama, Recipe(seed=3), 108).rows, atol=1e-4)
    assert resumed.rows["row"].tolist() == list(range(1, 109))


def test_a_study_is_listed_reopened_and_shared_whole(llama, fresh_home, tmp_path):
    study = numlens.sweep(llama, Recipe("tsp, tbsp, cup", seed=4), 5, prompt="smaller")
    (entry,) = (entry for entry in numlens.list_studies() if not entry.recorded)
    for where in (entry.name, study.save(tmp_path / "out"), tmp_path / "out"):
        again = Study.load(where)
        pd.testing.assert_frame_equal(again.rows, study.rows)
        assert again.about == study.about
    assert (again.about.recipe.seed, again.about.made_for.model, again.about.made_for.prompt.polarity) == (
        4,
        llama.identity,
        "smaller",
    )
    data = study.to_bytes()
    for spoilt in (b"", data[:-20], data[:40] + b"\xff\xff" + data[42:]):
        with pytest.raises(StoredFileError, match="damaged"):
            Study.from_bytes(spoilt, "shared.parquet")


def test_own_pairs_keep_their_row_numbers_and_odd_ones_get_margins(llama):
    text = "first;second\n1,2 m;5 m\ntall;3 m\n5 kg;3 m\n12 in;1 ft\n-10 C;20 F\n"
    report = Behaviour(numlens.sweep(llama, numlens.read_pairs_text(text))).to_dict()
    json.dumps(report, allow_nan=False)
    assert [(row["row"], row["truth"]) for row in report["rows"]] == [
        (2, "second"),
        (4, "none"),
        (5, "tie"),
        (6, "second"),
    ]
    assert [row["row"] for row in report["skipped"]] == [3]
    assert report["accuracy"] == np.mean([report["rows"][i]["margin"] < 0 for i in (0, 3)])
    nothing = Behaviour(numlens.sweep(llama, [("", "1 m"), ("5 kg", "3 m")])).to_dict()
    assert [row["row"] for row in nothing["skipped"] + nothing["rows"]] == [1, 2]
    assert (nothing["n"], nothing["accuracy"], nothing["by_margin"]) == (1, None, [])


@pytest.mark.parametrize(("prompt", "sign"), [("larger", 1), ("smaller", -1)])
def test_behaviour_of_a_scorer_that_follows_the_unit(prompt, sign):
    study = planted_study(
        lambda rows: sign * rows["unit_cue"], Recipe(sampling="balanced").pairs(300), noise=0, prompt=prompt
    )
    behaviour = Behaviour(study)
    assert [found.value for found in behaviour.accuracies.values()] == pytest.approx([2 / 3] * 7)
    averaged = behaviour.by_decider.query("answer == 'both averaged'").set_index("cues")["accuracy"]
    assert averaged.to_dict() == {"cues agree": 1, "unit decides": 1, "number decides": 0}
    assert behaviour.sentence.endswith("100% where the unit decides and 0% where the number decides.")
    assert (behaviour.contrasts["cues agree"].value, behaviour.contrasts["cues conflict"].value) == (1, 0.5)
    assert (behaviour.accuracy.low, behaviour.accuracy.high) == pytest.approx((0.6115, 0.7176), abs=1e-3)
    for table in (behaviour.by_margin, behaviour.by_cues, behaviour.by_units):
        assert table["n"].sum() == 300
        assert table["accuracy"].equals(table["unit_baseline"])
    assert behaviour.pairs(margin_bin=-1)["quantity_margin"].between(-0.2, 0).all()
    assert behaviour.units == ["mm", "cm", "m", "km"]


def test_a_scorer_that_picks_what_comes_first_is_never_right_in_both_orders():
    study = planted_study(converts, Recipe(sampling="balanced").pairs(60), noise=0)
    study.rows["margin"] += 100
    study.rows["swapped_margin"] -= 100
    found = {name: at.value for name, at in Behaviour(study).accuracies.items()}
    assert (found["typed order"], found["both averaged"], found["in both orders"]) == (0.5, 1, 0)


def test_no_study_is_lost_to_another_of_its_name_or_folder(fresh_home, tmp_path):
    studies = [planted_study(converts, Recipe().pairs(n)) for n in (3, 4)]
    for study in studies:
        study.keep("mine")
        study.save(tmp_path)
    assert {e.name: e.load().about.n for e in numlens.list_studies() if not e.recorded} == {
        "mine": 4,
        "mine-earlier-1": 3,
    }
    assert [Study.load(path).about.n for path in (tmp_path, tmp_path / "study-earlier-1.parquet")] == [4, 3]
    with pytest.raises(numlens.InputError, match="too long"):
        study.keep("x" * 300)


@pytest.mark.parametrize("source", ["time", [("3 m", "2 km"), ("5 g", "1 kg")]])
def test_the_same_sweep_under_another_title_is_reopened(source, models, fresh_home, monkeypatch):
    model = models("llama")
    first = numlens.sweep(model, source, 2, title="Monday")
    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "_score", lambda *_: pytest.fail("The pairs were scored again."))
        second = numlens.sweep(model, source, 2, title="Tuesday")
    pd.testing.assert_frame_equal(second.rows, first.rows)
    assert second.about.title == "Tuesday"
    (saved,) = numlens.list_saved()
    assert (saved.name.partition("-")[0], saved.entry.title) == ("monday", "Monday")

    assert numlens.sweep(model, source, 1, title="Monday").about.n == 1
    assert len(numlens.list_saved()) == 2


def test_a_truncated_study_stops_nothing_and_is_made_again(llama, fresh_home):
    study = numlens.sweep(llama, n=20, title="caf\udce9")
    (path,) = fresh_home.glob("studies/*/study.parquet")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(StoredFileError, match="damaged"):
        Study.load(path.parent.name)
    assert path.parent.name not in [saved.name for saved in numlens.list_studies()]
    numlens.sweep(llama, n=20, title="caf\udce9")
    pd.testing.assert_frame_equal(Study.load(path.parent.name).rows, study.rows)


def test_a_silenced_sweep_has_compares_edited_margins_and_a_control(llama):
    numlens.fit_families(llama, size=Sorting(9, 3, 0, (30,)))
    study = numlens.sweep(llama, n=3, silence="Unit")
    for row in study.rows.itertuples():
        edited = numlens.compare(llama, row.first, row.second, silence="unit").edited
        assert row.edited_margin == pytest.approx(edited.margin, abs=1e-3)
        assert row.swapped_edited_margin == pytest.approx(edited.swapped_margin, abs=1e-3)
        assert len({row.margin, row.edited_margin, row.control_margin}) == 3
    assert "With the unit family silenced" in study.view().sentence
    assert "edited_margin" not in numlens.sweep(llama, n=3).rows


@pytest.mark.parametrize("orders", [("",), ("", "swapped_")])
def test_an_edited_sweeps_summary_shows_opposite_effects(orders):
    study = planted_study(converts, Recipe(sampling="balanced").pairs(60))
    rows = study.rows
    effects = Behaviour(study).rows["decider"].map({"cues agree": 0, "unit decides": -3.6, "number decides": 3.7})
    for order in orders:
        rows[f"{order}edited_margin"] = rows[f"{order}margin"] + effects * np.sign(rows["quantity_margin"])
        rows[f"{order}control_margin"] = rows[f"{order}margin"]
    behaviour = Behaviour(study)
    assert "-3.60 [-3.60, -3.60] where the unit decides and +3.70 [3.70, 3.70] where" in behaviour.edit_sentence
    assert [effect["effect"] for effect in behaviour.to_dict()["effects"]] == pytest.approx([0, -3.6, 3.7])
    assert behaviour.view()["edit-by-cue"].about == behaviour.edit_sentence


def test_position_bias_is_half_the_difference_of_the_orders():
    study = planted_study(converts, Recipe().pairs(20), noise=0)
    study.rows["margin"] += 0.8
    assert Behaviour(study).position_bias.value == pytest.approx(0.4)


@pytest.mark.parametrize("prompt", ["larger", "smaller"])
def test_stumpers_are_wrong_in_both_orders_on_the_model(llama, prompt):
    result = numlens.stump(llama, tries=8, prompt=prompt)
    assert len(result.found) == round(8 * result.rate.value) > 0
    for pair in result.found:
        checked = numlens.compare(llama, pair.first, pair.second, prompt=prompt)
        assert checked.verdict.correct is False
        assert checked.outcome.swapped_margin * np.sign(checked.margin) > 0.499


def test_no_downloaded_cell_is_a_formula_and_downloads_read_back():
    texts = ["=1+1", "+5 m", "-3 ft", "@SUM(A1)", " =2", "\t=3", "5 m;=4"]
    data = to_csv(pd.DataFrame({"first": texts, "second": "2 m", "margin": -1.5}))
    rows = list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))[1:]
    assert [row[0] for row in rows] == [f"'{text}" for text in texts[:-1]] + ["5 m;=4"]
    assert {row[2] for row in rows} == {"-1.5"}
    assert [pair.first.text for pair in numlens.read_pairs_file(data, "rows.csv").pairs] == ["+5 m", "-3 ft"]
