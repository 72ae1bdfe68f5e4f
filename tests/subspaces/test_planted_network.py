"""The whole method, on networks whose variables and subspaces are known."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import numlens
from numlens import Cancelled, InputError, Plan
from numlens.engine.identity import Identity
from numlens.subspaces.controls import controlled
from numlens.subspaces.fitting import learn
from numlens.subspaces.hypotheses import GLOBALS, HYPOTHESES, TWO_CUES, primitives
from numlens.subspaces.lab import Bases, Lab, Place, Training
from numlens.subspaces.studies import rivals_in, transfer_in

WIDTH = 300
AXES = torch.linalg.qr(torch.randn(WIDTH, 2, generator=torch.Generator().manual_seed(1))).Q.T
PLAN = Plan(layer=1, rank=12, families=100, steps=4)


class PlantedLab(Lab):
    """A network that holds a hypothesis's two variables along `AXES`, among noise, and answers as it says."""

    def __init__(self, truth, progress=lambda *report: None):
        identity = Identity(truth.name, "r", truth.name, "float32", "cpu")
        model = SimpleNamespace(identity=identity, layers=2, tensor=lambda x: torch.as_tensor(x, dtype=torch.float32))
        super().__init__(model, numlens.Prompt(), [Place(1, PLAN.token)], progress)
        self.truth, self.passes = truth, 0
        self.training = lambda setting, families: PlantedTraining(self, setting, families)

    def bases(self, pairs, whole=False):
        return PlantedBases(self, pairs, whole)

    def encode(self, pairs):
        seeds = [zlib.crc32(f"{pair.first.text}|{pair.second.text}".encode()) for pair in pairs]
        noise = self.model.tensor(np.array([np.random.default_rng(seed).normal(0, 0.1, WIDTH) for seed in seeds]))
        return self.model.tensor(self.truth.values(primitives(pairs))) @ AXES + noise - noise @ AXES.T @ AXES

    def answer(self, residuals):
        return 12 * torch.tanh(self.truth.answer(*(AXES @ residuals.T)) / 6)


class PlantedBases(Bases):
    def residuals(self, place):
        return self.lab.encode(self.pairs)

    def unedited(self, whole=False):
        return self.lab.answer(self.residuals(None))

    def edited(self, place, rows, changes, whole=False):
        self.lab.passes += 1
        residuals = self.residuals(place)
        return self.lab.answer(torch.stack([change(residuals[row]) for row, change in zip(rows, changes, strict=True)]))


class PlantedTraining(Training):
    def residuals(self, place):
        return self.lab.encode(self.pairs)

    def tangents(self, place):
        residuals = self.bases.residuals(place).requires_grad_()
        scores = self.lab.answer(residuals)
        return scores.detach(), torch.autograd.grad(scores.sum(), residuals)[0]


def test_das_finds_the_planted_subspaces_and_the_controls_stay_at_chance():
    lab = PlantedLab(TWO_CUES)
    bases = torch.tensor(learn(lab, PLAN, TWO_CUES)["bases"])
    overlap = (AXES @ bases).norm(dim=2)  # (subspace, planted axis)
    assert overlap.diagonal().min() > 0.9
    assert overlap.fliplr().diagonal().max() < 0.3
    balanced, natural = controlled(lab, PLAN, TWO_CUES, lab.held_out(numlens.Recipe(), "test", 300), 300)
    assert min(balanced.iia.value, natural.iia.value) > 0.9
    for name in ("no edit", "random subspaces", "DAS on shuffled labels", "DAS on an unrelated variable"):
        assert balanced.beside[name].value == pytest.approx(0.5, abs=0.1), name
    assert balanced.beside["the same, judged by true labels"].high < balanced.iia.low - 0.1
    assert balanced.beside["sign-inverted edits"].value < 0.5
    # Here the cues are used just where they can be read, and each works alone.
    for name in ("probe directions", "number swapped alone", "unit swapped alone"):
        assert balanced.beside[name].value > 0.9, name
    assert [at.value for at in balanced.one_cue.values()] == pytest.approx([2 / 3, 2 / 3])
    assert natural.one_cue["unit"].value > 0.85
    assert balanced.decoding["number"]["number"].value > 0.95 > balanced.decoding["number"]["unit"].value


@pytest.mark.parametrize(("truth", "rivals"), [(TWO_CUES, list(HYPOTHESES.values())), (GLOBALS, [TWO_CUES, GLOBALS])])
def test_the_planted_hypothesis_beats_its_rivals(truth, rivals, monkeypatch):
    monkeypatch.setattr("numlens.subspaces.studies.controlled", lambda *args: [])
    found = rivals_in(PlantedLab(truth), PLAN, rivals, seeds=1, n=300, controls=30)
    assert found.winner == truth.name
    assert f"“{truth.name}” wins" in found.sentence
    dispute = found.disputes[0]
    own, other = (dispute.first_iia, dispute.second_iia)[:: 1 if truth is TWO_CUES else -1]
    assert own.low > other.high


def test_two_declarations_of_one_hypothesis_cannot_be_told_apart(monkeypatch):
    monkeypatch.setattr("numlens.subspaces.studies.controlled", lambda *args: [])
    again = numlens.Hypothesis("again", TWO_CUES.variables, lambda number, unit: 2 * (number + unit))
    found = rivals_in(PlantedLab(TWO_CUES), PLAN, [TWO_CUES, again], seeds=1, n=120, controls=30)
    assert (found.winner, found.disputes) == (None, [])
    assert found.sentence.startswith("The data cannot tell")


def test_subspaces_that_all_settings_share_transfer():
    found = transfer_in(PlantedLab(TWO_CUES), PLAN, ["metric-length", "imperial-length"], TWO_CUES, 60)
    assert min(at.value for row in found.iia.values() for at in row.values()) > 0.9


def test_a_cancelled_training_resumes_and_ends_where_an_uninterrupted_one_does(fresh_home, no_cache):
    def stop(stage, done, total):
        if (stage, done) == ("Training subspaces", 2):
            raise Cancelled

    curves = []
    whole = learn(PlantedLab(TWO_CUES), PLAN, TWO_CUES, watch=curves.append)
    assert list(map(len, curves)) == [2, 4]
    with pytest.raises(Cancelled):
        learn(PlantedLab(TWO_CUES, stop), PLAN, TWO_CUES)
    resumed = learn(lab := PlantedLab(TWO_CUES), PLAN, TWO_CUES)
    assert lab.passes == 2
    np.testing.assert_allclose(resumed["bases"], whole["bases"], atol=1e-5)


@pytest.mark.parametrize(("rank", "message"), [(9, "multiple of 2"), (WIDTH + 2, "model's width")])
def test_a_rank_that_cannot_be_is_refused(rank, message):
    with pytest.raises(InputError, match=message):
        learn(PlantedLab(TWO_CUES), Plan(1, rank=rank, families=20), TWO_CUES)
