import numpy as np
import pytest
import torch

import numlens
from numlens import Cancelled, fitted
from numlens.comparison.activations import cue_array, draw_pool
from numlens.comparison.provenance import Provenance
from numlens.preparation import Size
from numlens.progress import silent
from numlens.quantities.generate import THIRDS, split_of, third
from numlens.store.jobs import Job
from numlens.subspaces import das, interventions
from numlens.subspaces.editing import random_edit
from numlens.subspaces.fitting import describe
from numlens.subspaces.locate import deepest_effective

WIDTH = 12


class Planted:
    """Each cue is written along one used direction, and along a decoy that a probe would like as much."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.cues = cue_array(numlens.Recipe().pairs(600))
        self.axes = torch.tensor(np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0].T, dtype=torch.float32)
        content = np.hstack([self.cues, self.cues, 2 * rng.normal(size=(600, WIDTH - 4))])
        self.residuals = torch.tensor(content, dtype=torch.float32) @ self.axes
        self.train = interventions.draw(self.cues, np.arange(400), np.arange(400), 400 * 16, "balanced", 0)
        self.test = interventions.draw(self.cues, np.arange(400, 600), np.arange(400, 600), 600, "balanced", 1)

    def scores(self, bases, batch):
        edited = torch.stack(
            [das.interchange(bases, self.residuals[list(i.sources)], self.residuals[i.base]) for i in batch]
        )
        return 3 * edited @ (self.axes[0] + self.axes[1]) * torch.tensor([2 * i.first_is_larger - 1 for i in batch])

    def objective(self, bases, step):
        return self.scores(bases, self.train[16 * step : 16 * step + 16])

    def iia(self, bases):
        return float((self.scores(bases, self.test) > 0).float().mean())


@pytest.fixture(scope="module")
def planted():
    return Planted()


def test_das_finds_planted_subspaces_and_controls_do_not(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(das, "LEARNING_RATE", 0.03)  # entries are 13 times as large as at the default model's width
    start = das.random_bases(WIDTH, 2, 1, seed=0)
    bases, curve = das.train(Job(tmp_path, silent), planted.objective, start, 400)
    assert planted.iia(bases) > 0.95
    assert curve[-50:].mean() > 0.9
    assert abs(bases[0, :, 0] @ planted.axes[0]) > 0.65
    assert abs(bases[1, :, 0] @ planted.axes[1]) > 0.65
    assert planted.iia(start) < 0.62
    assert planted.iia(planted.axes[2:4, :, None]) == pytest.approx(0.5)


def test_resumed_training_equals_uninterrupted_training(planted, tmp_path):
    def stop(stage, done, total):
        if done == 20:
            raise Cancelled

    start = das.random_bases(WIDTH, 2, 2, seed=0)
    whole, _ = das.train(Job(tmp_path / "whole", silent), planted.objective, start, 40)
    with pytest.raises(Cancelled):
        das.train(Job(tmp_path / "parts", stop), planted.objective, start, 40)
    steps = []
    resumed, _ = das.train(
        Job(tmp_path / "parts", silent), lambda b, step: steps.append(step) or planted.objective(b, step), start, 40
    )
    assert steps == list(range(20, 40))
    torch.testing.assert_close(resumed, whole)


def test_balanced_interventions_defeat_either_cue_alone(planted):
    drawn = planted.test
    assert [sum(third(i.number, i.unit) == name for i in drawn) for name in THIRDS] == [200] * 3
    assert sum(i.first_is_larger != (planted.cues[i.base].sum() > 0) for i in drawn) == 300
    assert sum((i.unit > 0) == i.first_is_larger for i in drawn) == 400
    assert sum((i.number > 0) == i.first_is_larger for i in drawn) == 400


def test_a_dial_moves_its_own_cue_by_a_decade_and_its_control_is_as_long(planted):
    subspaces = describe(None, planted.axes[:2, :, None].numpy(), planted.residuals.numpy(), planted.cues)
    np.testing.assert_allclose(subspaces.dials @ planted.axes[:2].numpy().T, np.eye(2), atol=1e-4)
    rng = np.random.default_rng(0)
    steps = torch.stack([random_edit(subspaces, 2.5, rng)(torch.zeros(WIDTH)) for _ in range(50)])
    np.testing.assert_allclose(steps.norm(dim=1), 2.5, rtol=1e-4)
    # A cue and its decoy never differ in the activations, so they never differ in a control.
    assert (steps @ (planted.axes[0] - planted.axes[2])).abs().max() < 0.01


def test_nothing_is_trained_on_a_test_pair():
    assert {split_of(pair) for pair in draw_pool(60, 0).pairs} == {"train"}
    assert {split_of(pair.swapped()) for pair in numlens.Recipe().pairs(50, "test")} == {"test"}


def test_the_layer_is_the_deepest_that_still_matters():
    assert deepest_effective(np.array([8, 10, 12, 14]), np.array([1.0, 2.0, 1.9, 0.2])) == 12
    assert deepest_effective(np.array([1, 2]), np.array([-0.1, -0.2])) == 1


def test_measurements_on_a_model_agree_with_compare(llama):
    subspaces = fitted.require_subspaces(Provenance(llama.identity, numlens.Prompt()))
    columns = np.hstack(list(subspaces.bases))
    np.testing.assert_allclose(columns.T @ columns, np.eye(16), atol=1e-5)
    pairs = numlens.Recipe().pairs(1500, "test")
    results = [numlens.compare(llama, p.first.text, p.second.text, shift={"unit": 4}) for p in pairs[:2]]
    up = numlens.measure_dials(llama, subspaces, n=2)[1].up
    assert up.value == pytest.approx(np.mean([r.edited.margin - r.margin for r in results]), abs=1e-4)
    hits = []
    for one in interventions.draw(cue_array(pairs), np.arange(1500), np.arange(1500), 12, "balanced", 0):
        base, number, unit = ((pairs[i].first.text, pairs[i].second.text) for i in (one.base, *one.sources))
        hits.append(
            (numlens.compare(llama, *base, swap={"number": number, "unit": unit}).edited.margin > 0)
            == one.first_is_larger
        )
    assert numlens.evaluate_subspaces(llama, subspaces, n=12).iia.value == pytest.approx(np.mean(hits))


def test_prepare_finds_a_layer_on_a_model_that_cannot_be_packed_and_then_does_nothing(models, fresh_home):
    model, prompt = models("bloom"), numlens.Prompt.named("smaller", examples=False)
    first = numlens.prepare(model, prompt, Size(families=25, steps=2, tests={}))
    assert 0 < first.subspaces.about.layer < model.layers
    again = numlens.prepare(model, prompt, progress=lambda *report: pytest.fail("fitted again"))
    assert (again.subspaces.digest, again.atlas.digest) == (first.subspaces.digest, first.atlas.digest)
