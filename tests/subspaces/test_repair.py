"""The repair: its pairs, its probe, its edit, and where it declines."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tiny import SMOL, untouched
from vouching import vouched

import numlens
from numlens import Plan, Prompt, read_pair
from numlens.analyses.compare.recording import recorded_edits
from numlens.analyses.subspaces.repair_fitting import read_tokens
from numlens.fitted.size_probe import fit_reader, read_size
from numlens.fitted.subspace_library import prepared_of
from numlens.interventions import repair
from numlens.quantities.generate import split_of
from numlens.quantities.typed import KINDS, TYPED_RANGE, typed_pairs
from numlens.task.positions import quantity_spans
from numlens.task.questions import ask

PAIR = ("110 cm", "1.2 m")


def texts(pair):
    return pair.first.text, pair.second.text


@pytest.fixture(scope="module")
def fitted(llama):
    """At the decision token, where an edit moves even a random model."""
    return numlens.train_subspaces(llama, Plan(2, "decision", families=20, steps=2), n=30, controls=False)


@pytest.fixture(scope="module")
def trained(fitted):
    return vouched(fitted)


@pytest.mark.parametrize("kind", KINDS)
def test_typed_pairs_span_the_range_and_hold_near_ties_and_round_numerals(kind):
    pairs = typed_pairs(KINDS[kind], 300, "train")
    assert {(pair.first.kind, pair.second.kind, split_of(pair)) for pair in pairs} == {(kind, kind, "train")}
    numerals = [quantity.numeral for pair in pairs for quantity in (pair.first, pair.second)]
    assert TYPED_RANGE[0] <= min(map(float, numerals)) < 0.01 and 1e6 < max(numerals) <= TYPED_RANGE[1]
    assert sum(numeral % 100 == 0 for numeral in numerals) > 50
    ratios = 10 ** np.abs([pair.cues.margin for pair in pairs])
    assert ratios.min() > 1.0499
    assert 0.3 < np.mean(ratios < 2) < 0.6


@pytest.mark.parametrize("prompt", [Prompt(), Prompt("Is {q2} larger, or {q1}? It is"), Prompt.named("chat")])
@pytest.mark.parametrize("swapped", [False, True])
def test_the_probe_sees_each_quantitys_own_tokens(llama, prompt, swapped):
    pair = read_pair("4,500 grams", "0.5kg")
    question = ask(llama, prompt, pair, swapped)
    spans = quantity_spans(llama, question, pair, swapped)
    seen = [llama.tokenizer.decode([question.prompt_ids[at] for at in span]).strip() for span in spans]
    assert seen == (["0.5kg", "4,500 grams"] if swapped else ["4,500 grams", "0.5kg"])


def test_the_probe_learns_to_order_held_out_pairs(models):
    model, prompt = models(SMOL), Prompt(examples=False)
    tokens = read_tokens(model, prompt, typed_pairs(("mm", "cm", "m"), 400, "train"))
    reader = fit_reader(tokens["residuals"], tokens["increments"], tokens["lengths"])
    pairs = typed_pairs(("mm", "cm", "m"), 60, "test")
    held = read_tokens(model, prompt, pairs)
    ends = np.cumsum(held["lengths"])[:-1]
    sizes = np.array([part.sum() for part in np.split(held["increments"], ends)])
    assert sorted(sizes[::2] - sizes[1::2]) == pytest.approx(sorted(pair.cues.margin for pair in pairs))
    read = np.array([read_size(reader, part) for part in np.split(held["residuals"], ends)])
    assert np.mean((read[::2] > read[1::2]) == (sizes[::2] > sizes[1::2])) > 0.85


def test_the_repair_is_a_dial_set_by_the_probe_alone(llama, trained):
    result = numlens.compare(llama, *PAIR, repair=True, subspaces=trained)
    for swapped, order in enumerate(result.orders):
        states = untouched(llama)(result.sequences.new_tensor([order.prompt_ids]), output_hidden_states=True)
        residuals = states.hidden_states[repair.PROBED_LAYER][0].numpy()
        spans = quantity_spans(llama, ask(llama, Prompt(), result.pair, swapped), result.pair, swapped)
        read = np.subtract(*(read_size(trained.reader, residuals[span]) for span in spans))
        assert swapped or result.repair.reading == pytest.approx(read, abs=1e-3)
        decades = trained.about.repair_decades * float(np.tanh(repair.SHARPNESS * read)) / 2
        vector = numlens.Edit("blocks.2.hook_resid_pre", "decision", 2 * decades * trained.dials.mean(0))
        dialled = numlens.compare(llama, *(PAIR[::-1] if swapped else PAIR), edits=vector).edited.margin
        assert result.edited.orders[swapped].margin == pytest.approx(-dialled if swapped else dialled, abs=1e-3)
    assert abs(result.edited.margin - result.margin) > 0.01
    # A probe that reads nothing repairs nothing, though the truth is as plain as before.
    blind = replace(trained, reader=trained.reader | {"output": np.zeros_like(trained.reader["output"])})
    unmoved = numlens.compare(llama, *PAIR, repair=True, subspaces=blind).edited.margin
    assert unmoved == pytest.approx(result.margin, abs=1e-4)


def test_the_repair_agrees_in_compare_a_sweep_and_its_test(llama, trained):
    pairs = typed_pairs(("mm", "cm", "m", "km"), 8, "test")
    results = [numlens.compare(llama, *texts(pair), repair=True, subspaces=trained) for pair in pairs]
    assert not any(result.repair.declined for result in results)
    study = numlens.sweep(llama, map(texts, pairs), repair=True, subspaces=trained)
    reopened = numlens.Study.from_bytes(study.to_bytes(), "copy")
    np.testing.assert_allclose(reopened.rows["edited_margin"], [r.edited.margin for r in results], atol=1e-3)
    assert "edited_margin" not in numlens.sweep(llama, map(texts, pairs)).rows
    first_is_larger = np.array([pair.truth == "first" for pair in pairs])
    before = (reopened.rows["margin"] > 0) == first_is_larger
    after = (reopened.rows["edited_margin"] > 0) == first_is_larger
    tested = numlens.evaluate_repair(llama, trained, 8, mix="typed")
    assert (tested.unedited.value, tested.repaired.value) == pytest.approx((before.mean(), after.mean()))
    assert (tested.mended, tested.broken, tested.unseen) == ((after & ~before).sum(), (before & ~after).sum(), False)
    assert numlens.Behaviour(study).accuracies["repaired"].value == pytest.approx(after.mean())
    assert numlens.evaluate_repair(llama, trained, 3, setting="time").unseen


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (("2 h", "5 min"), "not fitted to h"),
        (("9.11", "9.9"), "not fitted to numbers without a unit"),
        (("two meters", "90 cm"), "written like “two meters”"),
        (("1e3 mm", "2 m"), "written like “1e3 mm”"),
        (("1 m 20 cm", "2 m"), "written like “1 m 20 cm”"),
        (("20000000 mm", "2 km"), "numerals from 0.001 to 10,000,000"),
        (("101 cm", "1 m"), "within 5% of each other"),
        (("100 cm", "1 m"), "neither quantity is the larger"),
    ],
)
def test_the_repair_declines_what_it_was_not_tested_on(llama, trained, pair, cause):
    result = numlens.compare(llama, *pair, repair=True, subspaces=trained)
    assert cause in result.repair.declined
    assert result.repair.declined in result.warnings
    assert (result.edited.margin, result.edited.swapped_margin, result.repair.random_margin) == pytest.approx(
        (result.margin, result.outcome.swapped_margin, result.margin), abs=1e-4
    )


@pytest.mark.parametrize(
    "counts",
    [{"mended": 30}, {"broken": 30}, {"errors": 4, "mended": 4}, {"errors": 0, "mended": 0}, {"mix": "natural"}],
)
def test_the_repair_declines_unless_its_test_shows_help(trained, counts):
    assert trained.repair_warning(read_pair(*PAIR)) is None
    assert "declines" in vouched(trained, **counts).repair_warning(read_pair(*PAIR))


def test_a_sweep_declines_pair_by_pair_and_says_so(llama, trained, fitted):
    pairs = [PAIR, ("2 h", "5 min"), ("101 cm", "1 m")]
    study = numlens.sweep(llama, pairs, repair=True, subspaces=trained)
    rows = numlens.Study.from_bytes(study.to_bytes(), "copy").rows
    assert ((rows["edited_margin"] - rows["margin"]).abs() > 1e-3).tolist() == [True, False, False]
    assert (rows["repair_declined"] != "").tolist() == [False, True, True]
    assert "The repair declined 2 pairs" in numlens.Behaviour(study).sentence
    unhelpful = numlens.sweep(llama, pairs, repair=True, subspaces=vouched(fitted, mended=5))
    assert unhelpful.rows["repair_declined"].all()


def test_the_probe_is_saved_with_its_subspaces(trained, tmp_path):
    trained.save(tmp_path / "own.safetensors")
    reopened = numlens.Subspaces.load(tmp_path / "own.safetensors")
    assert (reopened.digest, reopened.about) == (trained.digest, trained.about)
    assert reopened.embedding_reader.keys() == trained.reader.keys()


def test_a_linear_probe_of_format_1_repairs_nothing():
    (path,) = (Path(__file__).parents[1] / "released" / "home" / "fitted").glob("subspaces-*")
    assert "`numlens prepare --again --model " in numlens.Subspaces.load(path).repair_warning(read_pair(*PAIR))


@pytest.mark.parametrize("model", ["smollm3", "smollm2"])
def test_the_shipped_repair_mends_nine_errors_in_ten_and_takes_the_front_pages_pairs(model, fresh_home):
    subspaces = prepared_of(model)
    for pair in [("4500 g", "3 kg"), ("640 cm", "5.5 m"), ("500 mcg", "0.25 mg"), ("200 min", "3 hours")]:
        assert subspaces.repair_warning(read_pair(*pair)) is None
        test = subspaces.repair_test(read_pair(*pair))
        assert test.mended >= 0.9 * test.errors > 0
    assert "not fitted to GB" in subspaces.repair_warning(read_pair("2 GB", "900 MB"))
    for repaired in recorded_edits(model).repairs:
        assert (repaired.margin > 0) == (read_pair(*repaired.texts).truth == "first")
