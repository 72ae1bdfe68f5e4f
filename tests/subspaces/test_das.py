"""DAS, dials and the repair on a transformer, each against a slower way to the same number."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import torch
from tiny import plain_margin, untouched

import numlens
from numlens import InputError, Plan, StoredFileError
from numlens.analyses.families.sorting import Sorting
from numlens.analyses.prepare.study import Size
from numlens.analyses.subspaces.counterfactuals import draw_counterfactuals
from numlens.analyses.subspaces.evaluation import blocks, draw_among, lab_for
from numlens.analyses.subspaces.fitting import TrainingSet, describe
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.maps import deepest_effective
from numlens.analyses.subspaces.plan import Place
from numlens.core import files
from numlens.engine.untrained import with_random_weights
from numlens.fitted import subspace_library
from numlens.fitted.bases import interchange, random_bases
from numlens.fitted.subspace_library import require_subspaces
from numlens.interventions.cues import random_edit
from numlens.task.activations import cue_array
from numlens.task.provenance import Provenance
from numlens.task.questions import ask

PAIR = ("110 cm", "1.2 m")


@pytest.fixture(scope="module")
def trained(llama):
    """At the decision token, where an edit moves even a random model."""
    return numlens.train_subspaces(llama, Plan(2, "decision", families=20, steps=2), n=30, controls=False)


@pytest.fixture(scope="module")
def wholes(llama):
    """Of the hypothesis that mixes the cues, at another token than the usual."""
    plan = Plan(1, "next", rank=8, families=20, steps=2)
    return numlens.train_subspaces(llama, plan, "two globals", n=30, controls=False)


def texts(pair):
    return pair.first.text, pair.second.text


def test_a_dial_moves_its_own_cue_by_a_decade_and_its_control_is_as_long(trained):
    rng, cues = np.random.default_rng(0), cue_array(numlens.Recipe().pairs(600))
    axes = np.linalg.qr(rng.normal(size=(12, 12)))[0].T.astype(np.float32)
    residuals = np.hstack([cues, cues, 2 * rng.normal(size=(600, 8))]).astype(np.float32) @ axes
    subspaces = describe(trained.about, axes[:2, :, None], residuals, cues)
    np.testing.assert_allclose(subspaces.dials @ axes[:2].T, np.eye(2), atol=1e-4)
    steps = np.array([random_edit(subspaces, 2.5, rng)(torch.zeros(12)) for _ in range(50)])
    np.testing.assert_allclose(np.linalg.norm(steps, axis=1), 2.5, rtol=1e-4)
    # A cue and its copy never differ in the activations, so they never differ in a control.
    assert abs(steps @ (axes[0] - axes[2])).max() < 0.01


def test_the_layer_is_the_deepest_that_still_matters():
    assert deepest_effective(np.array([8, 10, 12, 14]), np.array([1.0, 2.0, 1.9, 0.2])) == 12
    assert deepest_effective(np.array([1, 2]), np.array([-0.1, -0.2])) == 1


@pytest.mark.parametrize("token", ["first-unit", "decision"])
def test_the_tangent_is_the_first_order_of_a_real_edit(llama, token, no_cache):
    lab = Lab(llama, numlens.Prompt.named("smaller"), [Place(1, token), Place(2, "next")])
    training_set = TrainingSet(lab, Plan(1, token, families=20))
    tangent, drawn, held = training_set.tangent(), training_set.draw(TWO_CUES)[:8], training_set.pools[0].bases
    torch.testing.assert_close(
        training_set.residuals[training_set.base_rows], held.residuals(training_set.place), atol=1e-4, rtol=1e-4
    )
    subspaces, rows = random_bases(32, 2, 4, 0), np.searchsorted(training_set.base_rows, drawn.bases)

    def nudged(size, sources, residual):
        return residual + size * (interchange(tangent.axes @ subspaces, sources, residual) - residual)

    up, down = (
        held.edited(training_set.place, rows, [partial(nudged, size, training_set.residuals[s]) for s in drawn.sources])
        for size in (0.01, -0.01)
    )
    slope = tangent.edited(subspaces, drawn) - tangent.scores[drawn.bases]
    assert slope.abs().max() > 0.01
    torch.testing.assert_close((up - down) / 0.02, slope, atol=5e-3, rtol=0.02)


def test_measurements_on_a_model_agree_with_compare(llama, trained):
    columns = np.hstack(list(trained.bases))
    np.testing.assert_allclose(columns.T @ columns, np.eye(24), atol=1e-5)
    results = [
        numlens.compare(llama, *texts(p), shift={"unit": 4}, subspaces=trained)
        for p in numlens.Recipe().pairs(2, "test")
    ]
    up = numlens.measure_dials(llama, trained, n=2, directions=1)[1].up
    assert up.value == pytest.approx(np.mean([r.edited.margin - r.margin for r in results]), abs=1e-4)
    ((held, _),) = blocks(lab_for(llama, trained, None), numlens.Recipe(), 12)
    drawn, hits = draw_among(held, TWO_CUES, 12, "balanced"), []
    for base, (number, unit), wanted in zip(drawn.bases, drawn.sources, drawn.first_wins, strict=True):
        swap = {"number": texts(held.pairs[number]), "unit": texts(held.pairs[unit])}
        hits.append(
            (numlens.compare(llama, *texts(held.pairs[base]), swap=swap, subspaces=trained).edited.margin > 0) == wanted
        )
    assert numlens.evaluate_subspaces(llama, trained, n=12).iia.value == pytest.approx(np.mean(hits))


def test_what_removing_and_patching_do_agrees_with_plain_transformers(llama, trained):
    network, basis = untouched(llama), torch.tensor(trained.bases[1])

    def run(pair, change=torch.clone):
        """The logit difference, and the residual that enters layer 2 at the decision token."""
        question, seen = ask(llama, numlens.Prompt(), pair), []

        def hook(_, args):
            seen.append(args[0][0, -1].clone())
            args[0][0, -1] = change(seen[0])

        with network.model.layers[2].register_forward_pre_hook(hook):
            logits = network(torch.tensor([question.prompt_ids + question.answer_ids[0][: question.shared]])).logits
        return float(logits[0, -1, question.decision_tokens] @ torch.tensor([1.0, -1.0])), seen[0]

    def given(other):
        return lambda residual: residual + basis @ basis.T @ (torch.as_tensor(other) - residual)

    expected = []
    for base, source in draw_counterfactuals(numlens.Recipe(), "unit", 2, "test"):
        (before, _), (after, theirs) = run(base), run(source)
        remaining = run(source, given(trained.mean))[0] - run(base, given(trained.mean))[0]
        patched, site = run(base, given(theirs))[0], run(base, lambda _, theirs=theirs: theirs)[0]
        effects = [after - before, after - before - remaining, patched - before, site - before]
        expected.append(np.array(effects) * (1 if source.truth == "first" else -1))
    use = numlens.measure_use(llama, trained, 2, dial_pairs=2, directions=1)
    found = [use.cues[1].natural, *(use.cues[1].nats[edit] for edit in ("removed", "patched", "site"))]
    assert abs(np.mean(expected, 0)).min() > 1e-3
    np.testing.assert_allclose([at.value for at in found], np.mean(expected, 0), atol=3e-5)
    assert numlens.find_use(trained) == use


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_random_weights_share_nothing_with_the_model_and_leave_it_alone(models, architecture, no_cache):
    model = models(architecture)
    before, random = numlens.compare(model, *PAIR).margin, with_random_weights(model)
    pairs = zip(model.tapped.parameters(), random.tapped.parameters(), strict=True)
    assert all(abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.2 for a, b in pairs if a.ndim > 1)
    plain = untouched(model)
    plain.load_state_dict(random.tapped.state_dict())
    result = numlens.compare(random, *PAIR)
    assert result.margin == pytest.approx(plain_margin(plain, ask(model, numlens.Prompt(), result.pair)), abs=1e-3)
    assert result.margin != pytest.approx(before, abs=0.01)
    assert random.identity.fingerprint != model.identity.fingerprint
    assert numlens.compare(model, *PAIR).margin == before


def test_any_saved_subspaces_drive_the_dials_and_reload_to_the_same_margins(llama, wholes, tmp_path, no_cache):
    wholes.save(tmp_path / "shared.safetensors")
    margins = [
        numlens.compare(llama, *PAIR, shift={"unit": 3}, subspaces=given).edited.margin
        for given in (wholes, tmp_path / "shared.safetensors", subspace_library.name_of(wholes), "prepared")
    ]
    assert margins[0] == margins[1] == margins[2] != margins[3]
    with pytest.raises(StoredFileError, match="no subspaces file 'mistyped'"):
        numlens.compare(llama, *PAIR, subspaces="mistyped")
    early = replace(wholes, about=replace(wholes.about, token="first-unit"))
    assert "before the pair is complete" in numlens.compare(llama, *PAIR, subspaces=early).warnings[0]
    with pytest.raises(InputError, match="no subspace holds the unit cue alone"):
        numlens.compare(llama, *PAIR, remove="unit", subspaces=wholes).edited  # noqa: B018


def test_damaged_and_foreign_files_are_refused(models, wholes, tmp_path):
    wholes.save(path := tmp_path / "mine.safetensors")
    data = path.read_bytes()
    with pytest.raises(StoredFileError, match="was made for"):
        numlens.compare(models("qwen3"), *PAIR, subspaces=path)
    flipped = data[:-5] + bytes([data[-5] ^ 1]) + data[-4:]
    for broken in (b"", data[: len(data) // 2], flipped, data.replace(b"next", b"nekt"), b"a,b\n1,2\n"):
        with pytest.raises(StoredFileError, match=r"theirs\.safetensors is damaged"):
            numlens.Subspaces.from_bytes(broken, "theirs.safetensors")


@pytest.mark.parametrize("layer", [0, 99])
def test_a_layer_that_the_model_lacks_is_refused_by_a_sweep_as_by_compare(llama, trained, layer):
    astray = replace(trained, about=replace(trained.about, layer=layer))
    with pytest.raises(StoredFileError, match="is damaged"):
        numlens.compare(llama, *PAIR, repair=True, subspaces=astray).edited  # noqa: B018
    with pytest.raises(StoredFileError, match="is damaged"):
        numlens.sweep(llama, [PAIR], repair=True, subspaces=astray)


def test_a_file_with_only_the_required_parts_opens_and_dials_but_cannot_repair(llama, tmp_path):
    trained = require_subspaces(Provenance(llama.identity, numlens.Prompt()))
    trained.save(path := tmp_path / "plain.safetensors")
    with safetensors.safe_open(path, "np") as stored:
        envelope = json.loads(stored.metadata()["numlens"])
        arrays = {name: stored.get_tensor(name) for name in ("bases", "mean", "dials", "spread")}
    for name in ("token", "hypothesis", "reads", "setting", "curve", "repairs", "repair_spellings", "repair_decades"):
        del envelope["content"][name]
    safetensors.numpy.save_file(arrays, path, {"numlens": json.dumps(envelope | {"checksum": files.digest(arrays)})})
    edited = [numlens.compare(llama, *PAIR, remove="unit", subspaces=given).edited for given in (path, trained)]
    assert edited[0].margin == edited[1].margin
    assert "no probe" in numlens.Subspaces.load(path).repair_warning(numlens.read_pair(*PAIR))
    with pytest.raises(StoredFileError, match="no probe"):
        numlens.evaluate_repair(llama, numlens.Subspaces.load(path), n=1)


def test_prepare_finds_a_layer_on_a_model_that_cannot_be_packed_and_then_does_nothing(models, fresh_home):
    model, prompt = models("bloom"), numlens.Prompt.named("smaller", examples=False)
    first = numlens.prepare(model, prompt, Size(families=25, steps=2, tests={}, sorting=Sorting(9, 3, 0, (5,))))
    assert 0 < first.subspaces.about.layer < model.layers
    again = numlens.prepare(model, prompt, progress=lambda *report: pytest.fail("fitted again"))
    assert (again.subspaces.digest, again.atlas.digest) == (first.subspaces.digest, first.atlas.digest)
