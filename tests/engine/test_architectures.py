"""Masks, hybrids and multipliers of less usual architectures, and torch's modes, against plain transformers."""

import json
import shutil
from functools import partial

import pytest
import safetensors.torch
import torch
from tiny import SMALL, plain_margin, save_small, untouched
from transformers import AutoConfig

import numlens
from numlens.core import home
from numlens.engine import listeners, loading, multi_gpu
from numlens.engine.identity import WORKING_MEMORY

pytestmark = pytest.mark.usefixtures("no_cache", "fresh_home")
PAIR, BARE = ("110 cm", "1.2 m"), numlens.Prompt(examples=False)
FLOAT32 = {"device": "cpu", "dtype": "float32"}


def load(architecture, folder, **settings):
    return numlens.load(save_small(architecture, folder, **settings), **FLOAT32)


def checked(model, **options):
    result, reference = numlens.compare(model, *PAIR, **options), untouched(model)
    for order in result.orders:
        assert order.margin == pytest.approx(plain_margin(reference, order), abs=1e-3)
    return result


@pytest.mark.parametrize(
    ("architecture", "setting"), [("qwen2_moe", "sliding_window"), ("llama4_text", "attention_chunk_size")]
)
def test_a_window_or_chunk_that_is_longer_than_any_check_on_loading(architecture, setting, tmp_path):
    model = load(architecture, tmp_path, **{setting: 60})
    order = checked(model, prompt=numlens.Prompt(examples=True)).orders[0]
    assert model.packed
    unlimited = untouched(model)
    setattr(unlimited.config, setting, 4096)
    assert abs(order.margin - plain_margin(unlimited, order)) > 0.01


def test_the_check_on_loading_sees_a_fault_past_its_first_tokens(tmp_path, monkeypatch):
    mask = listeners.Packed.mask

    def without_window(self, build, **arguments):
        return mask(self, build, **arguments | {"mask_function": lambda row, head, query, key: key <= query})

    monkeypatch.setattr(listeners.Packed, "mask", without_window)
    model = load("qwen2_moe", tmp_path, sliding_window=12)
    assert not model.packed
    checked(model, prompt=BARE)


def test_what_goes_by_the_length_of_a_row_is_not_packed(tmp_path):
    model = load("llama4_text", tmp_path, floor_scale=100, attn_scale=2.0)
    assert not model.packed
    checked(model, prompt=numlens.Prompt(examples=True))


def test_a_configuration_with_fewer_layers_than_its_file_is_refused(tmp_path):
    save_small("llama", tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 3}))
    with pytest.raises(numlens.ModelError, match=r"unused, such as model\.layers\.3.*number of layers"):
        numlens.load(tmp_path)


@pytest.mark.parametrize(("extra", "refused"), [("model.layers.0.gate.weight", True), ("v_head.summary.weight", False)])
def test_weights_for_a_models_own_code_are_not_dropped(extra, refused, tmp_path):
    save_small("llama", tmp_path, auto_map={"AutoModelForCausalLM": "modeling_own.Own"})
    file = tmp_path / "model.safetensors"
    safetensors.torch.save_file(safetensors.torch.load(file.read_bytes()) | {extra: torch.ones(2)}, file)
    if refused:
        with pytest.raises(numlens.ModelError, match=r"gate\.weight.*auto_map"):
            numlens.load(tmp_path)
    else:
        checked(numlens.load(tmp_path, **FLOAT32), prompt=BARE)


def held(module, position, span, value=0):
    def hook(_, arguments):
        values = arguments[0].clone()
        values[0, position, span] = value
        return (values,)

    return module.register_forward_pre_hook(hook)


@pytest.mark.parametrize(
    ("architecture", "attending", "mlp", "attention"),
    [
        ("qwen3_5_text", {1, 3}, "mlp.down_proj", "self_attn.o_proj"),
        ("lfm2", {1, 3}, "feed_forward.w2", "self_attn.out_proj"),
        ("gemma3n_text", {0, 1, 2, 3}, "mlp.down_proj", "self_attn.o_proj"),
        ("qwen2_moe", {0, 1, 2, 3}, "mlp.down_proj", "self_attn.o_proj"),
    ],
)
def test_each_layer_has_the_panels_that_it_can_have(architecture, attending, mlp, attention, tmp_path):
    model = load(architecture, tmp_path)
    result, reference = checked(model, prompt=BARE), untouched(model)
    assert {head.layer for head in result.heads} <= attending
    assert all(head.effect and sum(head.attention) == pytest.approx(1, abs=1e-4) for head in result.heads)
    assert len(result.heads) and all(neuron.effect for neuron in result.neurons)
    named, blocks = result.activations("blocks.0.hook_resid_pre").named, reference.base_model.layers

    head = result.heads[0]
    edited = numlens.compare(model, *PAIR, prompt=BARE, heads=[(head.layer, head.index)]).edited
    with held(
        blocks[head.layer].get_submodule(attention), named["decision"], slice(8 * head.index, 8 * head.index + 8)
    ):
        assert edited.margin == pytest.approx(plain_margin(reference, result.orders[0]), abs=1e-3)
    assert abs(edited.margin - result.margin) > 2e-3

    neuron = result.neurons[0]
    edited = numlens.compare(model, *PAIR, prompt=BARE, ablate=neuron.name).edited
    with held(blocks[neuron.layer].get_submodule(mlp), named["second-unit"], neuron.index, neuron.baseline):
        assert edited.margin == pytest.approx(plain_margin(reference, result.orders[0]), abs=1e-3)
    assert abs(edited.margin - result.margin) > 2e-3


def test_a_part_that_a_layer_lacks_is_refused(tmp_path):
    with pytest.raises(numlens.InputError, match="attention only in layers 1, 3"):
        _ = numlens.compare(load("lfm2", tmp_path / "hybrid"), *PAIR, prompt=BARE, heads="0.1").edited
    result = numlens.compare(load("qwen2_moe", tmp_path / "mixture"), *PAIR, prompt=BARE)
    with pytest.raises(numlens.InputError, match=r"Layer 1 of .* has no neurons"):
        result.activations("blocks.1.mlp.hook_post")


@pytest.mark.parametrize(("architecture", "read"), [("qwen3_5_text", "conv1d"), ("lfm2", "conv.conv")])
def test_a_weight_that_is_read_directly_stays_on_the_first_gpu(architecture, read, tmp_path, monkeypatch):
    skeleton = loading._skeleton(AutoConfig.from_pretrained(save_small(architecture, tmp_path)))
    size = 4 * sum(weight.numel() for weight in skeleton.parameters())
    monkeypatch.setattr(multi_gpu.hardware, "free_memory", lambda device: WORKING_MEMORY + 0.55 * size)
    placed = multi_gpu.placement("tiny", skeleton, "cuda", "float32", {"cuda:1": size})
    assert any(path.startswith("model.layers.2.") and path.endswith("out_proj") for path in placed)
    assert any(path.endswith(read) for path, _ in skeleton.named_modules())
    assert not any(path.endswith(read) for path in placed)


@pytest.mark.parametrize("compact", [False, True])
def test_second_derivatives_through_the_network(compact, monkeypatch):
    monkeypatch.setattr("numlens.engine.onednn.torch_keeps_up", lambda: False)
    model = numlens.load(SMALL, compact=compact, **FLOAT32)

    def curvature(network):
        network.set_attn_implementation("eager")  # the fused attention has no second derivative
        rows = network.get_input_embeddings()(torch.tensor([[5, 6, 7]])).requires_grad_()
        logprob = network(inputs_embeds=rows).logits[0, -1].log_softmax(0)[9]
        (gradient,) = torch.autograd.grad(logprob, rows, create_graph=True)
        return torch.autograd.grad(gradient.square().sum(), rows)[0]

    expected = curvature(untouched(model))
    assert (curvature(model.network) - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad, partial(torch.autocast, "cpu")])
def test_the_callers_mode_changes_no_result(mode):
    def results():
        model = numlens.load(SMALL, **FLOAT32)
        result = numlens.compare(model, *PAIR, prompt=BARE, ablate="1.3")
        read = result.activations("blocks.1.hook_resid_pre")["blocks.1.hook_resid_pre"]
        study = numlens.sweep(model, [PAIR], prompt=BARE)
        shutil.rmtree(home.root() / "studies")
        effects = [part.effect for part in (*result.neurons, *result.heads)]
        return [result.margin, result.edited.margin, *effects, float(read.sum()), study.rows["margin"][0]]

    expected = results()
    with mode():
        assert results() == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_subspaces_are_trained_under_inference_mode():
    model, plan = numlens.load(SMALL, **FLOAT32), numlens.Plan(1, rank=2, families=20, steps=1)
    with torch.inference_mode(), torch.autocast("cpu"):
        assert numlens.train_subspaces(model, plan, n=30, controls=False, prompt=BARE).about.steps == 1
