"""TransformerLens on the model's own weights."""

import copy

import pytest
import safetensors.torch
import torch
from tiny import GPT2, SMALL, SMOL, untouched

import numlens

PAIR, TEXT = ("3 km", "20 m"), "Is 3 km more than 20 m?"


@pytest.fixture(params=[False, True], ids=["float32", "compact"])
def model(request, fresh_home):
    return numlens.load(SMALL, device="cpu", dtype="float32", compact=request.param)


def logits(network, ids):
    return network(ids).logits.log_softmax(-1)


@pytest.mark.parametrize("name", [GPT2, SMOL, "qwen3", "smollm3"])
def test_a_bridge_has_the_models_tokens_logits_and_memory(models, name):
    model = models(name)
    bridge = model.bridge()
    ids = bridge.to_tokens(TEXT)
    assert ids.tolist() == [model.tokenizer.encode(TEXT)[0]]
    torch.testing.assert_close(bridge(ids).log_softmax(-1), logits(model.tapped, ids), atol=1e-3, rtol=0)
    own = {weight.untyped_storage().data_ptr() for weight in model.tapped.parameters()}
    assert {weight.untyped_storage().data_ptr() for weight in bridge.parameters()} == own
    assert (model.changed, model.packed) == (True, True)


def test_its_activations_and_gradients_are_those_of_float32_weights(model):
    bridge, reference = model.bridge(), untouched(model)
    ids = bridge.to_tokens(TEXT)
    embedded = reference.get_input_embeddings()(ids).requires_grad_()
    expected = reference(inputs_embeds=embedded).logits
    expected[0, -1, 5].backward()
    shift = torch.zeros_like(embedded, requires_grad=True)
    bridge.run_with_hooks(ids, fwd_hooks=[("blocks.0.hook_in", lambda x, hook: x + shift)])[0, -1, 5].backward()
    torch.testing.assert_close(shift.grad, embedded.grad, atol=1e-4, rtol=1e-4)
    bridge.set_use_attn_result(True)
    found, kept = bridge.run_with_cache(ids)
    for each in (found, bridge.ln_final(kept[f"blocks.{model.layers - 1}.hook_out"]) @ bridge.W_U):
        torch.testing.assert_close(each, expected, atol=1e-4, rtol=0)


def test_its_hooks_and_conversions_stay_its_own(model, no_cache):
    before = numlens.compare(model, *PAIR).margin
    bridge = model.bridge()
    plain = bridge(TEXT)
    bridge.add_hook("blocks.1.mlp.hook_post", lambda x, hook: 0 * x)
    assert not torch.allclose(bridge(TEXT), plain) and torch.equal(model.bridge()(TEXT), plain)
    bridge.reset_hooks()
    bridge.enable_compatibility_mode(disable_warnings=True)
    torch.testing.assert_close(bridge(TEXT).log_softmax(-1), plain.log_softmax(-1), atol=1e-3, rtol=0)
    model.bridge().requires_grad_().to(torch.float64)
    assert numlens.compare(model, *PAIR).margin == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize(
    "scale",
    [
        lambda mlp, by: mlp.out.weight.mul_(by),
        lambda mlp, by: mlp.W_out.data[:20].mul_(by),
        lambda mlp, by: setattr(mlp.out.weight, "data", mlp.out.weight * by),
    ],
)
def test_a_weight_edited_in_it_is_the_models(model, scale):
    before, bridge = numlens.compare(model, *PAIR).margin, model.bridge()
    scale(bridge.blocks[1].mlp, 4)
    ids = bridge.to_tokens(TEXT)
    assert model.changed and abs(numlens.compare(model, *PAIR).margin - before) > 0.01
    torch.testing.assert_close(bridge(ids).log_softmax(-1), logits(model.tapped, ids), atol=1e-4, rtol=0)
    scale(bridge.blocks[1].mlp, 1 / 4)


def test_its_weights_can_be_copied_and_saved(model):
    weight, plain = model.bridge().blocks[0].mlp.out.weight, untouched(model).model.layers[0].mlp.down_proj.weight
    assert torch.equal(safetensors.torch.load(safetensors.torch.save({"w": weight.detach()}))["w"].float(), plain)
    assert not copy.deepcopy(weight).zero_().any() and weight.any()
