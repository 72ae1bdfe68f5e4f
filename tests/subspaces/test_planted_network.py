"""The whole method, on networks whose variables and subspaces are known."""

import zlib
from dataclasses import replace
from functools import cached_property, partial
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import numlens
from numlens import Cancelled, InputError, Plan
from numlens.analyses.subspaces.controls import controlled
from numlens.analyses.subspaces.evaluation import draw_among, hits
from numlens.analyses.subspaces.fitting import learn
from numlens.analyses.subspaces.hypotheses import (
    DECIMAL_HYPOTHESES,
    EXACT,
    GLOBALS,
    RULE_OF_THUMB,
    TWO_CUES,
    primitives,
)
from numlens.analyses.subspaces.lab import Bases, Lab, TrainingPool
from numlens.analyses.subspaces.plan import Place
from numlens.analyses.subspaces.study import rivals_in, transfer_in
from numlens.analyses.subspaces.use import use_in
from numlens.engine.identity import Identity
from numlens.fitted.subspaces import Subspaces

WIDTH = 300
AXES, DORMANT = torch.linalg.qr(torch.randn(WIDTH, 4, generator=torch.Generator().manual_seed(1))).Q.T.chunk(2)
PLAN = Plan(layer=1, rank=12, families=100, steps=4)


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    """These networks are nearly linear, and their pairs few."""
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 200)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 30_000)


class PlantedLab(Lab):
    """A network that holds a hypothesis's two variables along `AXES`, among noise, and answers as it says.

    It reads a share `through` of each variable there, and gets the rest past the site. With `dormant`, it also reads
    `DORMANT`, along which nothing varies.
    """

    def __init__(self, truth, progress=lambda *report: None, through=1.0, dormant=0.0):
        self.through, self.dormant = through, dormant
        identity = Identity(truth.name, "r", f"{truth.name} {through} {dormant}", "float32", "cpu")
        model = Mock(identity=identity, layers=2, row_tokens=384, tensor=partial(torch.as_tensor, dtype=torch.float32))
        super().__init__(model, numlens.Prompt(), [Place(1, PLAN.token)], progress)
        self.truth, self.passes = truth, 0

    def training(self, setting, families):
        return PlantedTraining(self, setting, families)

    def bases(self, pairs, whole=False):
        return PlantedBases(self, pairs, whole)

    def encode(self, pairs):
        seeds = [zlib.crc32(f"{pair.first.text}|{pair.second.text}".encode()) for pair in pairs]
        noise = self.model.tensor(np.array([np.random.default_rng(seed).normal(0, 0.1, WIDTH) for seed in seeds]))
        planted = torch.cat([AXES, DORMANT])
        return self.model.tensor(self.truth.values(primitives(pairs))) @ AXES + noise - noise @ planted.T @ planted

    def answer(self, residuals, logs):
        read = residuals @ (self.through * AXES + self.dormant * DORMANT).T
        bypassing = (1 - self.through) * self.model.tensor(self.truth.values(logs))
        return 12 * torch.tanh(self.truth.answer(*(read + bypassing).T) / 6)


class PlantedBases(Bases):
    def residuals(self, place):
        return self.encoded

    @cached_property
    def encoded(self):
        return self.lab.encode(self.pairs)

    def unedited(self):
        return self.lab.answer(self.residuals(None), self.logs)

    def reach(self, place, rows):
        return 1

    def edited(self, place, rows, changes, whole=False):
        self.lab.passes += 1
        residuals, rows = self.residuals(place), list(rows)
        edited = [change(residuals[row]) for row, change in zip(rows, changes, strict=True)]
        return self.lab.answer(torch.stack(edited), self.logs[rows])


class PlantedTraining(TrainingPool):
    def residuals(self, place):
        return self.lab.encode(self.pairs)

    def tangents(self, place):
        residuals = self.bases.residuals(place).clone().requires_grad_()
        scores = self.lab.answer(residuals, self.bases.logs)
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


@pytest.mark.parametrize(
    ("truth", "rivals"), [(TWO_CUES, EXACT), (GLOBALS, [TWO_CUES, GLOBALS]), (RULE_OF_THUMB, [TWO_CUES, RULE_OF_THUMB])]
)
def test_the_planted_hypothesis_beats_its_rivals(truth, rivals):
    found = rivals_in(PlantedLab(truth), PLAN, rivals, seeds=1, n=300, controls=0)
    assert found.winner == truth.name
    assert f"“{truth.name}” wins" in found.sentence
    dispute = found.disputes[0]
    own, other = (dispute.first_iia, dispute.second_iia)[:: 1 if truth is TWO_CUES else -1]
    assert own.low > other.high
    assert found.best.near_ties.value == max(rival.near_ties.value for rival in found.rivals)
    assert found.best.controlled[0].random_iia.value == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("answer", "winner", "used"),
    [
        (lambda difference, digits: 30 * difference, "true difference", "difference"),
        (lambda difference, digits: 6 * digits, "whole numbers", "digits"),
    ],
)
def test_das_on_decimals_finds_the_variable_that_is_used_where_both_can_be_read(answer, winner, used):
    held = DECIMAL_HYPOTHESES["true difference"].variables | DECIMAL_HYPOTHESES["whole numbers"].variables
    lab, plan = PlantedLab(numlens.Hypothesis(winner, held, answer)), replace(PLAN, setting="decimals", rank=2, steps=0)
    found = rivals_in(lab, plan, list(DECIMAL_HYPOTHESES.values())[1:], 1, 150, controls=0, near_ties=False)
    assert found.winner == winner
    assert found.best.balanced.value > 0.9
    assert list(found.best.controlled[0].one_cue) == ["digits", "length"]
    overlap = (AXES @ torch.tensor(learn(lab, plan, DECIMAL_HYPOTHESES[winner])["bases"][0])).norm(dim=1)
    assert list(held)[overlap.argmax()] == used


def test_both_kinds_of_hypothesis_score_alike_on_a_converter_on_its_own_scale_so_no_sentence_denies_conversion():
    sizes = {"first": lambda r1, u1: r1 + 3 * u1, "second": lambda r2, u2: r2 + 3 * u2}
    own_scale = numlens.Hypothesis("own scale", sizes, GLOBALS.answer)
    found = rivals_in(PlantedLab(own_scale), PLAN, [TWO_CUES, RULE_OF_THUMB], seeds=1, n=300, controls=0)
    assert found.winner is None
    assert "conver" not in found.sentence
    assert "does not tell exact conversion, conversion to the model's own scale and no single scale" in found.caveat


def planted_use(lab, bases, n=10):
    about = SimpleNamespace(layer=1, token=PLAN.token, hypothesis=TWO_CUES.name, reads=TWO_CUES.reads)
    centre = lab.encode(numlens.Recipe().pairs(100)).mean(0).numpy()
    return use_in(lab, Subspaces(about, bases, centre, None, None), numlens.Recipe(), n)


@pytest.mark.parametrize(
    ("through", "dormant", "verdict"),
    [(1, 0, "used"), (0.2, 2, "partly used"), (0, 2, "only usable"), (0, 0, "not used")],
)
def test_a_used_subspace_is_told_from_one_that_drives_a_dormant_path(through, dormant, verdict):
    bases = (AXES + DORMANT) / 2**0.5 if dormant else AXES
    for found in planted_use(PlantedLab(TWO_CUES, through=through, dormant=dormant), bases[:, :, None].numpy()).cues:
        assert found.verdict == verdict
        assert found.shares["site"].value == pytest.approx(through, abs=0.06)
        assert max(abs(found.shares[f"random_{edit}"].value) for edit in ("removed", "patched")) < 0.1
        # Removing and patching look alike on a used path and on a dormant one: only the whole residual differs.
        for edit in ("removed", "patched"):
            assert found.shares[edit].value == pytest.approx(1 if through or dormant else 0, abs=0.2)


def test_das_succeeds_on_a_dormant_path_and_is_found_out():
    lab = PlantedLab(TWO_CUES, through=0, dormant=2)
    bases, held = learn(lab, PLAN, TWO_CUES)["bases"], lab.held_out(numlens.Recipe(), "test", 90)
    assert hits(held, Place(1, PLAN.token), bases, draw_among(held, TWO_CUES, 90, "balanced")).mean() > 0.85
    assert [one.verdict for one in planted_use(lab, bases).cues] == ["only usable"] * 2


def test_a_cue_that_does_not_move_the_answer_has_no_shares():
    blind = numlens.Hypothesis("blind", TWO_CUES.variables, lambda number, unit: 0 * number + unit)
    number, unit = planted_use(PlantedLab(blind), AXES[:, :, None].numpy()).cues
    assert (number.verdict, set(number.shares.values()), unit.verdict) == ("cannot tell", {None}, "used")
    assert "too unclear to take shares of" in number.sentence


def test_two_declarations_of_one_hypothesis_cannot_be_told_apart():
    again = numlens.Hypothesis("again", TWO_CUES.variables, lambda number, unit: 2 * (number + unit))
    found = rivals_in(PlantedLab(TWO_CUES), PLAN, [TWO_CUES, again], seeds=1, n=120, controls=0)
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
