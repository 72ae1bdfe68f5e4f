"""An experiment from Python, on tiny models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import numlens
from numlens import InputError, Prompt
from numlens.analyses.experiment import measuring
from numlens.analyses.experiment.plan import Plan
from numlens.analyses.experiment.running import Run
from numlens.quantities.tables import as_table, group_labels

CSV = """id,drug,first,second,prompt
007,digoxin,500 mcg,0.25 mg,x
008,digoxin,125 mcg,0.5 mg,y
009,saline,1 L,1500 mL,x
010,saline,1 L,500 mL,y
011,saline,1 L,1000 mL,x
012,saline,tall,2 L,x
"""
PLAIN = Prompt(examples=False)
DRUG = Prompt("Which dose of {drug} is smaller, {q1} or {q2}? The answer is", examples=False)
PAIRS = [("3 km", "20 m"), ("5 g", "1 kg"), ("2 h", "500 s")]


@pytest.fixture
def doses(tmp_path):
    (tmp_path / "doses.csv").write_text(CSV)
    return tmp_path / "doses.csv"


@pytest.fixture
def scored(monkeypatch):
    """Each pair that is run, with the number of edited runs that it gets."""
    calls, score = [], measuring.score_usable

    def counting(model, prompt, pairs, edits, by):
        calls.extend((pair.texts(), len(edits)) for pair in pairs)
        return score(model, prompt, pairs, edits, by)

    monkeypatch.setattr(measuring, "score_usable", counting)
    return calls


def test_every_row_is_compares_own_in_both_orders(llama, doses):
    edits = {"dial": {"shift": {"unit": 2}}, "patch": {"patch": (2, "second-unit")}}
    result = numlens.experiment(llama, doses, {"plain": None, "drug": DRUG}, edits, by="Drug")
    assert len(result.rows) == 5 * 2 * 3
    assert result.rows["id"].iloc[0] == "007" and result.rows["table_prompt"].iloc[0] == "x"
    assert [row.row for row in result.about.skipped] == [7]
    for row in result.rows.query("row == 4").itertuples():
        if row.prompt == "drug" and row.edit == "dial":
            continue  # `compare` has no subspaces for that prompt
        filled = Prompt(DRUG.template.replace("{drug}", "saline"), examples=False)
        asked = numlens.compare(
            llama, "1 L", "1500 mL", prompt=filled if row.prompt == "drug" else None, **edits.get(row.edit, {})
        )
        outcome = asked.outcome if row.edit == "unedited" else asked.edited
        assert (row.margin, row.swapped_margin) == pytest.approx((outcome.margin, outcome.swapped_margin), abs=1e-3)
        toward_second = -(outcome.margin + outcome.swapped_margin) / 2
        assert row.toward_truth == pytest.approx(-toward_second if row.prompt == "drug" else toward_second, abs=1e-3)
        assert np.isnan(row.control_margin) == (row.edit == "unedited")

    margins = result.rows.pivot_table("toward_truth", ["drug", "row"], ["prompt", "edit"])
    assert len(result.effects) == 2 * 5
    for effect in result.effects.itertuples():
        changes = (margins[effect.prompt, effect.edit] - margins["plain", "unedited"])[effect.group]
        assert (effect.effect, effect.n) == (pytest.approx(changes.mean()), 2)
    assert "1 tie" in " ".join(result.notes) and "“dial” uses what was fitted" in result.methods
    assert result.grouped("prompt").effects["group"].unique().tolist() == ["x", "y"]
    json.dumps(result.to_dict(), allow_nan=False)
    pd.testing.assert_frame_equal(numlens.Experiment.load("doses").rows, result.rows)


def test_a_path_a_table_a_frame_and_a_list_give_the_same_pairs(doses):
    frame = pd.read_csv(doses)
    forms = [doses, str(doses), numlens.read_pairs_text(CSV), frame, frame.to_dict("records")]
    tables = [as_table(form) for form in forms]
    assert all(table.pairs == tables[0].pairs for table in tables)
    assert all(group_labels(table, "drug") == ["digoxin"] * 2 + ["saline"] * 3 for table in tables)
    listed = as_table(zip(frame["first"], frame["second"], strict=True))
    assert (listed.pairs, len(listed.skipped)) == (tables[0].pairs, 1)
    assert group_labels(listed, "decides") == ["number decides", "unit decides"] * 2 + ["tie"]


def test_only_what_is_new_is_computed(models, fresh_home, scored):
    model = models("llama")
    numlens.sweep(model, PAIRS[:2], prompt=PLAIN)
    first = numlens.experiment(model, PAIRS, {"plain": PLAIN})
    assert scored == [(PAIRS[2], 0)]
    assert first.effects.empty and list(first.view().figures) == ["accuracies"]
    scored.clear()
    edits = {"none": {}, "head": {"heads": "1.1"}}
    numlens.experiment(model, PAIRS, {"plain": PLAIN}, edits)
    assert scored == [(pair, 2) for pair in PAIRS]
    scored.clear()
    again = numlens.experiment(model, [*PAIRS, ("1 m", "2 mm")], {"renamed": PLAIN}, edits, title="More")
    assert scored == [(("1 m", "2 mm"), 2)]
    assert again.rows["edit"].unique().tolist() == ["none", "head"]
    assert Run.of(Plan.of(PAIRS[:2], {"plain": PLAIN}, edits), model).expected_seconds() == 0
    assert Run.of(Plan.of(PAIRS[:2], {"plain": PLAIN}, {"other": {"heads": "1.0"}}), model).expected_seconds() > 0


def test_a_cancelled_experiment_resumes_without_the_cache(models, fresh_home, no_cache, scored):
    def cancel(stage, done, total):
        if done == 18:
            raise numlens.Cancelled("Stopped.")

    pairs = numlens.Recipe().pairs(20)
    with pytest.raises(numlens.Cancelled):
        numlens.experiment(models("llama"), pairs, {"plain": PLAIN}, progress=cancel)
    result = numlens.experiment(models("llama"), pairs, {"plain": PLAIN})
    assert len(scored) == len(result.rows) == 20


def test_models_that_are_named_are_in_memory_one_at_a_time(models, fresh_home, monkeypatch):
    opened, held, load = [], [], numlens.load
    names = [models(name).name for name in ("llama", "qwen3")]
    monkeypatch.setattr(numlens, "load", lambda *name, **options: opened.append(load(*name, **options)) or opened[-1])

    def progress(*_):
        held.append(sum(model._memory.loaded is not None for model in opened))

    result = numlens.experiment(names, PAIRS, {"plain": PLAIN}, dtype="float32", progress=progress)
    assert max(held) == 1
    assert result.effects["model"].tolist() == [Path(names[1]).name]
    other = numlens.compare(models("qwen3"), *PAIRS[0], prompt=PLAIN)
    assert result.rows["margin"].iloc[3] == pytest.approx(other.margin, abs=1e-3)


def test_replies_are_graded_in_both_orders_under_the_edit_and_its_control(models, fresh_home, monkeypatch):
    asked = []

    def first_named(model, prompt, pairs, editor, thoughts, similar):
        """The unedited model picks what it reads first, and an edited one the larger."""
        asked.extend(pairs)
        return [numlens.Reply("text", pair.truth if editor else "first") for pair in pairs]

    monkeypatch.setattr(measuring, "write_replies", first_named)
    pairs = numlens.Recipe(sampling="balanced").pairs(12)
    result = numlens.experiment(
        models("llama"), pairs, {"plain": PLAIN}, {"head": {"heads": "1.1"}}, "decides", replies=6
    )
    assert len(asked) == 6 * 2 * 3
    assert result.levels["reply_accuracy"].tolist() == [0.5] * 3 + [1] * 3
    assert result.outcomes.compared("replies")[["effect", "n"]].to_numpy().tolist() == [[0.5, 2]] * 3
    assert result.outcomes.compared("replies", "beyond_control")["effect"].tolist() == [0] * 3
    assert "replies" in result.view().figures


def test_an_edited_reply_in_the_other_order_is_that_of_the_swapped_pair(models, fresh_home, monkeypatch):
    monkeypatch.setattr("numlens.task.writing.REPLY_TOKENS", 4)
    model, edit = models("qwen3"), {"edits": numlens.Edit("blocks.1.hook_resid_pre", "second-unit", add=np.full(32, 9))}
    row = numlens.experiment(model, PAIRS[:2], {"plain": PLAIN}, {"vector": edit}, replies=True).rows.iloc[2]
    assert row.reply == numlens.compare(model, *PAIRS[0], prompt=PLAIN, **edit).reply.text
    assert row.swapped_reply == numlens.compare(model, *PAIRS[0][::-1], prompt=PLAIN, **edit).reply.text


def test_a_pair_that_one_prompt_cannot_ask_is_left_out_of_all(models, fresh_home):
    frame = pd.DataFrame(PAIRS, columns=["first", "second"]).assign(story=["a", "b " * 2100, "c"])
    prompts = {"plain": PLAIN, "story": Prompt("{story} {{json}} Which is larger, {q1} or {q2}?", examples=False)}
    assert Plan.of(frame, prompts).filled_texts("story")[0][0].startswith("a {json} Which")
    result = numlens.experiment(models("llama"), frame, prompts)
    assert result.rows["row"].tolist() == [1, 3, 1, 3]
    assert "tokens" in result.about.skipped[0].cause


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"by": "route"}, "no column “route”.*decides, id, drug"),
        ({"by": "id"}, "only one pair.*“007”"),
        ({"by": ["drug"]}, "one column"),
        ({"prompts": {"mine": "For {route}, which is larger, {q1} or {q2}?"}}, "“mine” has the slot {route}"),
        ({"prompts": {"mine": "Pick {q1} or {q2}"}}, "“mine” cannot be used.*does not plainly ask"),
        ({"prompts": {"mine": {"sytem": "x"}}}, "no key “sytem”"),
        ({"prompts": ["larger"]}, "by name"),
        ({"edits": {"mine": {"silense": "unit"}}}, "“mine” cannot be used. Unknown edit"),
        ({"edits": {"mine": "unit"}}, "compare's keywords"),
        ({"edits": {"unedited": {"heads": "1.1"}}}, "another name"),
        ({"edits": {f"head {i}": {"heads": f"1.{i}"} for i in range(64)}}, "at most 64 conditions.*not 65"),
        ({"replies": -1}, "Replies are written"),
        ({"table": [("12 in", "1 ft"), ("1 m", "2 m")]}, "at least 2 pairs with a true answer"),
        ({"table": "missing.csv"}, "cannot be read"),
        ({"table": 7}, "a DataFrame"),
    ],
)
def test_bad_input_is_named_before_any_model_is_opened(choices, cause, doses):
    with pytest.raises(InputError, match=cause):
        numlens.experiment("no/such-model", **{"table": doses} | choices)
