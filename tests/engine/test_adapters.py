"""Adapters in folders and in memory, against PEFT's own passes on a copy that NumLens never touched."""

import numpy as np
import pytest
import torch
from peft import IA3Config, LoraConfig, PromptTuningConfig, get_peft_model
from tiny import SMALL, plain_margin
from transformers import AutoModelForCausalLM, AutoTokenizer

import numlens
from numlens.engine import merging
from numlens.engine.writes import Writes

pytestmark = [pytest.mark.usefixtures("no_cache"), pytest.mark.filterwarnings("ignore::UserWarning:peft")]
BARE, FLOAT32 = numlens.Prompt(examples=False), {"device": "cpu", "dtype": "float32"}


def base(dtype=torch.float32):
    return AutoModelForCausalLM.from_pretrained(SMALL, dtype=dtype).requires_grad_(False)


def lora(*targets, **options):
    return LoraConfig(r=2, target_modules=list(targets), init_lora_weights=False, task_type="CAUSAL_LM", **options)


def tuned(config, network=None):
    torch.manual_seed(0)
    network = get_peft_model(network or base(), config)
    for name, weight in network.named_parameters():
        if "modules_to_save" in name or "trainable_tokens_delta" in name:
            weight.data += 0.1 * torch.randn_like(weight)
    return network.requires_grad_(False).eval()


def lent(network):
    return numlens.load(network, tokenizer=AutoTokenizer.from_pretrained(SMALL))


def checked(model, reference):
    result = numlens.compare(model, "3 km", "20 m", prompt=BARE)
    assert result.margin == pytest.approx(plain_margin(reference, result.orders[0]), abs=1e-3)
    return result


@pytest.mark.parametrize(
    "config",
    [
        lora("embed_tokens"),
        lora("lm_head"),
        lora("down_proj", use_dora=True, modules_to_save=["lm_head"]),
        IA3Config(target_modules=["down_proj"], feedforward_modules=["down_proj"], init_ia3_weights=False),
    ],
)
def test_an_adapter_changes_only_what_it_adapts_in_a_tied_model(config, tmp_path):
    reference = tuned(config)
    reference.save_pretrained(tmp_path)
    from_folder, in_memory = numlens.load(tmp_path, **FLOAT32), lent(tuned(config))
    result = checked(from_folder, reference)
    checked(in_memory, reference)
    assert abs(result.margin - plain_margin(base(), result.orders[0])) > 0.01
    assert not any(merging.adapted_layers(from_folder.tapped))
    merged, beside = (Writes(model.tapped).lens(np.ones(4, int), np.arange(4)) for model in (from_folder, in_memory))
    torch.testing.assert_close(beside, merged, atol=1e-4, rtol=1e-4)


def test_a_small_adapter_is_not_rounded_away_in_bfloat16(tmp_path):
    reference = tuned(lora("down_proj"), base(torch.bfloat16).float())
    layer = reference.get_base_model().model.layers[1].mlp.down_proj
    layer.lora_B["default"].weight.mul_(0.003 * layer.weight.norm() / layer.get_delta_weight("default").norm())
    update = layer.get_delta_weight("default")
    assert ((layer.weight + update).bfloat16() - layer.weight - update).norm() > 0.3 * update.norm()
    reference.save_pretrained(tmp_path)

    model = numlens.load(tmp_path, device="cpu", dtype="bfloat16")
    own = merging.merged(model.tapped.model.layers[1].mlp.down_proj).weight
    assert (own - layer.weight - update).norm() < 1e-3 * update.norm()
    result = numlens.compare(model, "3 km", "20 m", prompt=BARE)
    expected = plain_margin(reference, result.orders[0])
    assert result.margin == pytest.approx(expected, abs=model.identity.noise)
    assert float(result.margin_of(model.bridge()(result.sequences))) == pytest.approx(expected, abs=1e-3)
    assert result.neurons


def test_an_adapter_in_memory_counts_only_while_it_is_on():
    own, reference = tuned(lora("q_proj", "down_proj")), tuned(lora("q_proj", "down_proj"))
    model = lent(own)
    checked(model, reference)
    with own.disable_adapter():
        checked(model, base())
        checked(lent(own), base())
    own.merge_adapter()
    checked(model, reference)
    with own.disable_adapter():
        checked(model, base())
    checked(model, own)


def test_an_adapter_that_transformers_attached(tmp_path):
    def attached():
        torch.manual_seed(0)
        network = base()
        network.add_adapter(lora("q_proj", "down_proj"))
        return network.requires_grad_(False).eval()

    (own := attached()).save_pretrained(tmp_path)
    checked(numlens.load(tmp_path, **FLOAT32), attached())
    model = lent(own)
    assert checked(model, attached()).neurons
    own.disable_adapters()
    checked(model, base())


@pytest.mark.parametrize("options", [{}, {"modules_to_save": ["embed_tokens"]}, {"trainable_token_indices": True}])
def test_an_adapter_with_added_tokens(options, tmp_path):
    tokenizer, network = AutoTokenizer.from_pretrained(SMALL), base()
    tokenizer.add_tokens(["3 km"])
    network.resize_token_embeddings(len(tokenizer) + 7, mean_resizing=False)
    if "trainable_token_indices" in options:
        options = {"trainable_token_indices": [len(tokenizer) - 1]}
    reference = tuned(lora("q_proj", **options), network)
    reference.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert len(tokenizer) - 1 in checked(numlens.load(tmp_path, **FLOAT32), reference).orders[0].prompt_ids


def test_an_adapter_that_lacks_its_added_embeddings_names_the_cause(tmp_path):
    network = base()
    network.resize_token_embeddings(network.config.vocab_size + 2, mean_resizing=False)
    tuned(lora("embed_tokens"), network).save_pretrained(tmp_path, save_embedding_layers=False)
    with pytest.raises(numlens.ModelError, match=r"added tokens.*save_embedding_layers=True"):
        numlens.load(tmp_path)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2), "adds learned tokens"),
        (lora("q_proj", alora_invocation_tokens=[5]), "its input switches"),
    ],
)
def test_an_adapter_that_is_no_fixed_update_is_refused(config, cause, tmp_path):
    (network := tuned(config)).save_pretrained(tmp_path)
    for load in (lambda: numlens.load(tmp_path), lambda: lent(network)):
        with pytest.raises(numlens.ModelError, match=cause):
            load()
