"""Named tokens, patching and heads, against hooks on plain transformers."""

import numpy as np
import pytest
import torch
from tiny import untouched

import numlens
from numlens.analyses.subspaces import heads, library
from numlens.analyses.subspaces.counterfactuals import draw_counterfactuals, run_counterfactuals
from numlens.analyses.subspaces.maps import patching_effects
from numlens.analyses.subspaces.plan import Place
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import positions
from numlens.task.questions import ask

PROMPT = numlens.Prompt(examples=False)
PAIRS = draw_counterfactuals(numlens.Recipe(), "number", 1)[0]


@pytest.mark.parametrize(
    ("prompt", "swapped", "expected"),
    [
        (numlens.Prompt(), False, ["7", " cm", "2", "km", "?", " is"]),
        (numlens.Prompt(), True, ["2", "km", "7", " cm", "?", " is"]),
        (numlens.Prompt("37 cm aside: {q2} or {q1}", examples=False), False, ["2", "km", "7", " cm", " cm", " cm"]),
    ],
)
def test_named_tokens_are_found_in_the_prompts_order(llama, prompt, swapped, expected):
    pair = numlens.read_pair("37 cm", "3.2km")
    question = ask(llama, prompt, pair, swapped)
    ids = question.prompt_ids + question.answer_ids[0]
    found = [llama.tokenizer.decode([ids[at]]) for at in positions(llama, question, pair, swapped).values()]
    assert found == [*expected, "3"]


class Plain:
    def __init__(self, model):
        self.network, self.questions = untouched(model), [ask(model, PROMPT, pair) for pair in PAIRS]
        self.places = [positions(model, q, pair) for q, pair in zip(self.questions, PAIRS, strict=True)]

    def run(self, which, hooks=()):
        """The logit difference, with forward pre-hooks on some modules."""
        question = self.questions[which]
        handles = [module.register_forward_pre_hook(hook) for module, hook in hooks]
        logits = self.network(torch.tensor([question.prompt_ids + question.answer_ids[0][: question.shared]])).logits
        for handle in handles:
            handle.remove()
        return float(logits[0, -1, question.decision_tokens] @ torch.tensor([1.0, -1.0]))

    def patch(self, layer, token):
        block, seen = self.network.model.layers[layer], []
        self.run(1, [(block, lambda _, args: seen.append(args[0][0, self.places[1][token]]))])

        def hook(_, args):
            args[0][0, self.places[0][token]] = seen[0]

        return block, hook


def test_the_patching_map_equals_plain_hooks(llama):
    (counterfactual,), plain = run_counterfactuals(llama, PROMPT, [PAIRS]), Plain(llama)
    expected = [[plain.run(0, [plain.patch(layer, token)]) - plain.run(0) for token in TOKENS] for layer in (1, 2)]
    towards = 1 if PAIRS[1].truth == "first" else -1
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(
        patching_effects(llama, [counterfactual], range(1, 3))[0], towards * np.array(expected), atol=1e-3
    )


def test_a_patched_head_equals_plain_hooks(llama):
    (counterfactual,), plain, seen = run_counterfactuals(llama, PROMPT, [PAIRS]), Plain(llama), []
    projection, later = plain.network.model.layers[2].self_attn.o_proj, plain.places[0]["second-unit"] + 1
    patched = plain.run(0, [plain.patch(1, "second-unit"), (projection, lambda _, args: seen.append(args[0].clone()))])

    def copy(_, args):
        args[0][0, later:, 8:16] = seen[0][0, later:, 8:16]

    expected = counterfactual.towards * (np.array([patched, plain.run(0, [(projection, copy)])]) - plain.run(0))
    assert abs(expected).min() > 1e-3
    np.testing.assert_allclose(
        heads.measured(llama, [counterfactual], Place(1, "second-unit"), [[(2, 1)]])[0], expected, atol=2e-4
    )


@pytest.mark.parametrize("architecture", ["llama", "gpt_neox", "bloom"])
def test_first_order_head_effects_predict_measured_ones(models, architecture):
    model, place = models(architecture), Place(1, "second-unit")
    counterfactuals = run_counterfactuals(model, PROMPT, draw_counterfactuals(numlens.Recipe(), "unit", 3))
    every = [[(layer, index)] for layer in (1, 2, 3) for index in range(model.heads)]
    measured = heads.measured(model, counterfactuals, place, every)[:, 1:]
    assert np.corrcoef(heads.first_order(model, counterfactuals, place).ravel(), measured.ravel())[0, 1] > 0.8


def test_a_map_is_saved_and_finds_a_cue_only_after_it_was_said(llama, no_cache):
    found = numlens.map_decision(llama, 2, probed=120, layers=[1], prompt=PROMPT)
    assert numlens.load_finding("maps", library.finding_name(found)) == found
    reopened = numlens.map_decision(llama, 2, probed=120, layers=[1], prompt=PROMPT, progress=pytest.fail)
    assert reopened == found
    assert numlens.map_decision(llama, 2, probed=30, layers=[2], prompt=PROMPT).cells[0].layer == 2
    cells = {cell.token: cell for cell in found.cells if (cell.cue, cell.layer) == ("unit", 1)}
    assert cells["first-numeral"].patching.value == pytest.approx(0, abs=1e-4)
    assert cells["first-numeral"].probe.value < 0.1 < cells["second-unit"].probe.low
