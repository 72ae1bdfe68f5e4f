from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import plain_margin, untouched
from transformers import AutoModelForCausalLM

import numlens
from numlens import Prompt, figures
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import positions
from numlens.task.questions import ask
from numlens.task.routes import EARLIER
from numlens.task.sources import default_source

PROMPT = Prompt(examples=False)
PAIR, SOURCE = ("110 cm", "1.2 m"), ("7 km", "52 mm")


def blocks(network):
    return next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList))


def to_decision(question):
    return torch.tensor([question.prompt_ids + question.answer_ids[0][: question.shared]])


def margin_with(network, module, question, row, change):
    def hook(_, args):
        values = args[0].clone()
        values[0, row] = change(values[0, row])
        return values, *args[1:]

    with module.register_forward_pre_hook(hook):
        return plain_margin(network, question)


def plain_patch(model, network, layer, token, swapped=False, share=1.0):
    pair, source = numlens.read_pair(*PAIR), numlens.read_pair(*SOURCE)
    question, donor = (ask(model, PROMPT, one, swapped) for one in (pair, source))
    states = network(to_decision(donor), output_hidden_states=True).hidden_states
    theirs = states[layer][0, positions(model, donor, source, swapped)[token]]
    row = positions(model, question, pair, swapped)[token]
    return margin_with(network, blocks(network)[layer], question, row, lambda own: own.lerp(theirs, share))


@pytest.mark.parametrize("name", ["llama", "olmo3", "bloom"])
def test_a_patch_equals_a_plain_hook_and_one_gradient_is_its_slope(models, name):
    model = models(name)
    network, flow = untouched(model), numlens.compare(model, *PAIR, prompt=PROMPT).flow(SOURCE, steps=1)
    assert (flow.tokens, np.shape(flow.effects)) == (list(TOKENS), (model.layers, len(TOKENS)))
    for layer, token in ((0, "first-numeral"), (2, "second-unit"), (3, "decision")):
        result = numlens.compare(model, *PAIR, prompt=PROMPT, patch=(layer, token, SOURCE))
        for swapped in (False, True):
            expected = plain_patch(model, network, layer, token, swapped)
            assert result.edited.orders[swapped].margin == pytest.approx(expected, abs=1e-3)
        up, down = (plain_patch(model, network, layer, token, share=share) for share in (0.01, -0.01))
        assert flow.effect(layer, token) == pytest.approx((up - down) / 0.02, rel=0.03, abs=2e-3)
        assert result.control.change > 0


@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_the_map_is_of_real_patches_with_straight_lines_between_their_layers(models, name):
    model = models(name)
    network = untouched(model)
    result = numlens.compare(model, *PAIR, prompt=PROMPT)
    whole = result.flow(SOURCE)
    assert whole.patched == list(range(model.layers))
    for layer in whole.patched:
        real = [plain_patch(model, network, layer, token) - result.margin for token in TOKENS]
        assert whole.effects[layer] == pytest.approx(real, abs=1e-3)
    assert "estimated" not in whole.sentence
    at_peak = numlens.compare(model, *PAIR, prompt=PROMPT, patch=(*whole.peak, SOURCE))
    assert whole.peak_choice == pytest.approx(at_peak.edited.lens[-1].margin - result.lens[-1].margin, abs=1e-3)
    assert "copied" in replace(whole, peak_choice=0.0).sentence
    assert "copied" not in replace(whole, peak_choice=whole.effect(*whole.peak)).sentence

    ends = result.flow(SOURCE, layers=2)
    assert ends.patched == [0, model.layers - 1]
    assert np.allclose(ends.effects, np.linspace(whole.effects[0], whole.effects[-1], model.layers), atol=1e-3)
    assert "interpolated" in ends.method
    assert "estimated" in result.flow(SOURCE, steps=1).sentence


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ([5.0, 9.0, 10.0, 2.0, 9.5], "in layers 1 to 2: up to 10.00 nats towards 110 cm."),
        ([0.0, 1.0, -10.0, 9.0, 0.0], "in layer 2: 10.00 nats towards 1.2 m."),
    ],
)
def test_a_maps_sentence_names_all_the_layers_that_do_nearly_the_most(models, column, words):
    flow = numlens.compare(models("llama"), *PAIR, prompt=PROMPT).flow(SOURCE)
    effects = [[effect, *[0.0] * (len(TOKENS) - 1)] for effect in column]
    assert replace(flow, effects=effects, patched=list(range(5)), peak_choice=None).sentence.endswith(words)


def test_gradients_along_the_path_add_up_to_the_real_change(models):
    """Where one token differs, the first layer's cell is the whole change, and the path's gradients are its own."""
    model = models("llama")
    result = numlens.compare(model, *PAIR, prompt=PROMPT, patch=(0, "second-unit", "110 cm vs 1.2 km"))
    real = result.edited.margin - result.margin
    one, many = (result.flow(("110 cm", "1.2 km"), steps).effect(0, "second-unit") for steps in (1, 8))
    assert abs(many - real) < abs(one - real) / 2
    assert np.abs(result.flow(("110 cm", "1.2 km")).effects)[:, :3].max() < 1e-4
    assert np.abs(result.flow(PAIR).effects).max() < 1e-4


@pytest.mark.parametrize(
    ("pair", "source"),
    [
        (("110 cm", "1.2 metres"), ("110 metres", "1.2 cm")),
        (("3 m", "20 m"), ("20 m", "3 m")),
        (("9.11", "9.9"), ("9.9", "9.11")),
        (("6 ft 9 in", "2 m"), ("6.75 m", "2 ft")),
        (("5 °C", "1 kg"), ("1 kg", "5 °C")),
    ],
)
def test_the_default_source_reverses_one_cue(pair, source):
    assert default_source(numlens.read_pair(*pair)) == source


@pytest.mark.parametrize("name", ["llama", "gemma3_text", "gpt_neox"])
def test_heads_equal_plain_hooks_and_plain_attention(models, name):
    model = models(name)
    network = AutoModelForCausalLM.from_pretrained(model.checkpoint.folder, attn_implementation="eager")
    network.requires_grad_(False)
    result = numlens.compare(model, *PAIR)
    question, heads = ask(model, Prompt(), result.pair), result.heads
    assert [abs(head.effect) for head in heads] == sorted((abs(head.effect) for head in heads), reverse=True)
    assert heads.words[0] == EARLIER
    assert "|".join(heads.words[1:]) == "Which| is| larger|,| 110| cm| or| 1.2| m|?| The| answer| is| 1"
    patterns, row = (
        network(to_decision(question), output_attentions=True).attentions,
        to_decision(question).shape[1] - 1,
    )
    for head in heads:
        shares = patterns[head.layer][0, head.index, -1]
        assert head.attention[-1] == pytest.approx(float(shares[-2:].sum()), abs=1e-4)
        assert head.attention[heads.words.index(" 1.2")] == pytest.approx(float(shares[-11:-7].sum()), abs=1e-4)
        assert sum(head.attention) == pytest.approx(1, abs=1e-4)

    top, block = heads[0], blocks(network)[heads[0].layer]
    output = block.attention.dense if name == "gpt_neox" else block.self_attn.o_proj

    def scaled(factor):
        scale = torch.ones(model.heads).index_fill(0, torch.tensor(top.index), factor).repeat_interleave(8)
        return margin_with(network.double(), output, question, row, scale.mul)

    off = numlens.compare(model, *PAIR, heads=[f"L{top.layer}.H{top.index}"])
    assert off.edited.margin == pytest.approx(scaled(0), abs=1e-3)
    assert off.edited.margin not in off.control.margins
    assert str(off.edits) == f"head {top.name} switched off"
    assert top.effect == pytest.approx((scaled(1.01) - scaled(0.99)) / 0.02, rel=0.03)


def test_one_backward_pass_serves_every_panel(models, no_cache, monkeypatch):
    passes, backward = [], torch.autograd.backward
    monkeypatch.setattr(torch.autograd, "backward", lambda *a, **k: passes.append(backward(*a, **k)))
    result = numlens.compare(models("llama"), "41 cm", "7 m", prompt=PROMPT)
    assert not passes
    flow, heads = result.flow(steps=2), result.heads
    assert len(result.neurons) == 10
    assert len(passes) == 1
    assert flow.source == ("41 m", "7 cm")
    assert "matters most at" in flow.sentence
    assert list(figures.flow_map(flow, flow.peak).data[1].customdata[8]) == [1, "first-unit"]
    assert np.shape(figures.head_attention(heads).data[0].z) == (8, len(heads.words))
