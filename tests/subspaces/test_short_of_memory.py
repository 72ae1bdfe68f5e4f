"""Training on a device that cannot hold a whole batch's graph gives what a large one gives."""

import pytest
import torch

import numlens
from numlens.analyses.subspaces import das
from numlens.analyses.subspaces.fitting import Objectives, TrainingSet
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.plan import Place
from numlens.engine import rows
from numlens.engine.passes import PackedPass


def test_das_retries_a_backward_pass_in_shorter_rows(models, no_cache, monkeypatch):
    llama = models("llama")
    lab = Lab(llama, numlens.Prompt(), [Place(2, "second-unit")])
    training_set = TrainingSet(lab, numlens.Plan(2, "second-unit", families=20))
    objectives, gradients = Objectives(training_set, TWO_CUES), training_set.pools[0].tangents(training_set.place)[1]
    start, batch = objectives.random_start().requires_grad_(), objectives.batch(0)
    monkeypatch.setattr(objectives, "_on_tangent", lambda *_: 0)
    expected = das.loss(objectives.scores(start, batch) * llama.tensor(2 * batch.first_wins - 1))
    held, forward = [], PackedPass._forward

    def full(gradient):
        tokens = sum(held)
        held.clear()
        if tokens > 50:
            raise torch.OutOfMemoryError("CUDA out of memory")

    def counted(self, row):
        held.append(len(row.tokens))
        forward(self, row).last.register_hook(full)
        return row

    monkeypatch.setattr(PackedPass, "_forward", counted)
    monkeypatch.setattr(rows, "_shortened", {})
    monkeypatch.setattr(llama, "row_tokens", 384)
    found, _ = objectives.real(start, 0)
    assert llama.row_tokens == 48
    assert found.item() == pytest.approx(expected.item(), abs=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(one, start)[0] for one in (found, expected)), atol=1e-4, rtol=1e-3)
    llama.row_tokens = 384
    torch.testing.assert_close(training_set.pools[0].tangents(training_set.place)[1], gradients, atol=1e-4, rtol=1e-3)
    assert llama.row_tokens == 48
