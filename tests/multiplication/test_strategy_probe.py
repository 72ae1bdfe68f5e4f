import json
import shutil

import numpy as np
import pytest
import torch
from tiny import SMOL, plain_logits, untouched
from transformers import AutoTokenizer

import numlens
from numlens.analyses.multiplication.defaults import IMAGE_MODEL
from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.multiplication.stimuli import render
from numlens.analyses.strategies import probe, recording, traces, training
from numlens.analyses.strategies.adapters import AdapterPlan
from numlens.analyses.strategies.preferences import PROBES
from numlens.analyses.strategies.probe import probe_product, probe_strategies
from numlens.analyses.strategies.traces import OPENINGS, STRATEGIES, TRAPS, continuations
from numlens.engine.identity import SMALLER_MODEL
from numlens.engine.multimodal import Chat
from numlens.errors import Cancelled, ModelError

pytestmark = pytest.mark.usefixtures("cheap_copies")

PROBLEM = Problem(47, 36)


def agrees(found, losses):
    """With the token losses of `continuations`, by the definitions."""
    means, sums = [float(one.mean()) for one in losses], [float(one.sum()) for one in losses]
    delta = np.reshape(means[1:13], (3, 4)).mean(1) - means[0]
    assert list(found.to_dict()["delta_loss"].values()) == pytest.approx(delta, abs=1e-3)
    assert found.support == pytest.approx(torch.tensor(-delta).softmax(0).numpy(), abs=1e-3)
    assert found.margins == pytest.approx([sums[at + 1] - sums[at] for at in (13, 15, 17)], abs=2e-3)
    return True


def test_text_is_scored_as_plain_transformers_scores_it(models):
    model = models("llama")
    network, tokenizer = untouched(model), AutoTokenizer.from_pretrained(model.checkpoint.folder)
    asked = tokenizer.apply_chat_template([{"role": "user", "content": "What is 47 × 36?"}], add_generation_prompt=True)
    losses = [
        -plain_logits(network, asked["input_ids"], ids).log_softmax(-1)[range(len(ids)), ids]
        for ids in map(tokenizer.encode, continuations(PROBLEM))
    ]
    assert agrees(probe_product(model, 47, 36), losses)
    with pytest.raises(ModelError, match="takes images"):
        probe_product(model, 47, 36, "image")


@pytest.mark.parametrize("modality", ["text", "image"])
def test_an_image_text_model_is_scored_as_in_whole_passes_and_sees_the_image_once(seeing, modality, no_cache):
    shown = (probe.IMAGE_QUESTION, render(PROBLEM.text)) if modality == "image" else (PROBLEM.text, None)
    passes = []
    with seeing.network.register_forward_pre_hook(lambda _, __, given: passes.append(given), with_kwargs=True):
        found = probe_product(seeing, 47, 36, modality)
    assert ["pixel_values" in given for given in passes] == [modality == "image", False]
    start, losses = seeing.inputs([Chat(*shown)])["input_ids"].shape[1], []
    for reply in continuations(PROBLEM):
        inputs = seeing.inputs([Chat(*shown, reply)])
        ids = inputs["input_ids"][0, start:]
        logits = seeing.network(**inputs, logits_to_keep=len(ids) + 1).logits[0, :-1]
        losses.append(-logits.log_softmax(-1)[range(len(ids)), ids])
    assert agrees(found, losses)


@pytest.mark.parametrize(("name", "stop", "chat"), [("Base", 0, False), ("tuned", [0, 2], True), ("x-it", 0, True)])
def test_a_base_model_that_ships_a_chat_template_is_asked_plainly(models, tmp_path, name, stop, chat):
    """Token 2 ends the template's turns, and token 0 a text."""
    folder = shutil.copytree(models("llama").checkpoint.folder, tmp_path / name)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stop}))
    model = numlens.load(str(folder), device="cpu", dtype="float32", lazy=True)
    assert probe.frame_of(model).familiar == chat
    if not chat:
        asked, ids = (
            model.tokenizer.encode(text)[0] for text in ("Question: What is 47 × 36?\nAnswer:\n", traces.NEUTRAL)
        )
        loss = -plain_logits(untouched(model), asked, ids).log_softmax(-1)[range(len(ids)), ids].mean()
        assert probe_product(model, 47, 36).neutral == pytest.approx(float(loss), abs=1e-3)


def test_a_planted_preference_is_found(models):
    model = models("llama")
    planted = STRATEGIES[probe_product(model, 47, 36).support.argmin()]
    trainer = training._Trainer(training.own_copy(model, "+planted"), AdapterPlan().training(planted, 0))
    for _ in range(8):
        trainer.step([training.example(trainer.copy, 12, 85, opening) for opening in OPENINGS[planted]], 0.01)
    trainer.tuned.requires_grad_(False)
    found = probe_product(trainer.copy, 47, 36)
    assert (found.favoured, found.support.max() > 0.6) == (planted, True)


def test_a_real_model_prefers_a_true_times_table_step(models):
    assert probe_product(models(SMOL), 47, 36).margins[0] > 1


def test_a_cancelled_probe_resumes_and_is_saved(models, fresh_home, no_cache, monkeypatch):
    model, asked, score = models("llama"), [], probe.text_losses
    monkeypatch.setattr(probe, "text_losses", lambda *given: asked.append(given[1]) or score(*given))

    def cancel(stage, done, total):
        if done == 4:
            raise Cancelled

    with pytest.raises(Cancelled):
        probe_strategies(model, n=3, progress=cancel)
    found = probe_strategies(model, n=3)
    assert asked == [*traces.ordinary_problems(3, 0), *TRAPS]
    saved = PROBES.list()[-1]
    assert numlens.load_probe(saved.name) == found == probe_strategies(model, n=3)
    assert len(asked) == 9
    assert (trap := probe_product(model, 99, 99)) in found.traps
    saved.path.write_text("{")
    monkeypatch.setattr(probe, "_scores", lambda *_: [1.0] * 19)
    assert probe_strategies(model, n=3) == numlens.load_probe(saved.name) != found
    lift = found.trap_table().set_index("problem")["lift"]
    assert lift["99 × 99"] == pytest.approx(trap.support[2] - np.mean([one.support[2] for one in found.items]))
    assert np.isnan(lift["67 × 43"])


def test_the_recorded_probes_are_of_the_default_models_on_todays_problems():
    probes = numlens.recorded_probes()
    assert [(one.model.name, one.modality) for one in probes] == [
        (SMALLER_MODEL, "text"),
        (IMAGE_MODEL, "text"),
        (IMAGE_MODEL, "image"),
    ]
    for found in probes:
        assert [one.problem for one in found.items] == traces.ordinary_problems(recording.PRODUCTS, 0)
        assert {one.problem: one.suits for one in found.traps} == TRAPS
