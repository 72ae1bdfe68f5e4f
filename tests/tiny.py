"""Tiny random models of several architectures, and plain transformers as the reference."""

from functools import cache
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
#: A Llama in bfloat16 with a vocabulary of 400, which loads in a few hundredths of a second.
SMALL = str(Path(__file__).parent / "released" / "model")

_SHAPE = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4, "initializer_range": 0.2}
_GATED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
# Shorter than a question, so that the window cuts into the packed tokens as well as the examples.
_WINDOW = {"sliding_window": 7, "layer_types": ["sliding_attention", "full_attention"] * 2}
_SHARED = {
    "num_kv_shared_layers": 2,
    "global_head_dim": 8,
    "hidden_size_per_layer_input": 4,
    "vocab_size_per_layer_input": 49152,
}
ARCHITECTURES = {
    "llama": _GATED,
    "qwen3": _GATED,
    "olmo3": {**_GATED, **_WINDOW},
    "gpt_neox": {"intermediate_size": 48},
    "gemma": {**_GATED, "initializer_range": 0.4},
    "gemma2": {**_GATED, **_WINDOW, "final_logit_softcapping": 3.0},
    "gemma3_text": {**_GATED, **_WINDOW},
    "mistral": {**_GATED, "sliding_window": 7},
    "smollm3": {**_GATED, "no_rope_layer_interval": 2},
    "bloom": {},
    "gemma4_text": {**_GATED, **_WINDOW, **_SHARED},
}
#: ALiBi ignores position ids, and a block that takes an earlier one's keys and values cannot be resumed at.
UNPACKED = ("bloom", "gemma4_text")

_HYBRID = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 4}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16, "shared_expert_intermediate_size": 16}
#: Each of these is tested for what sets it apart.
LESS_USUAL = {
    "qwen2_moe": {
        **_GATED,
        **_WINDOW,
        **_EXPERTS,
        "use_sliding_window": True,
        "num_experts": 4,
        "mlp_only_layers": [0, 2],
    },
    "llama4_text": {**_GATED, "intermediate_size_mlp": 48, "num_local_experts": 2, "no_rope_layer_interval": 2},
    "qwen3_5_text": {**_GATED, **_HYBRID, "layer_types": ["linear_attention", "full_attention"] * 2},
    "lfm2": {**_GATED, "block_auto_adjust_ff_dim": False, "layer_types": ["conv", "full_attention"] * 2},
    "gemma3n_text": {
        **_GATED,
        **_WINDOW,
        "intermediate_size": [48, 32, 48, 40],
        "num_kv_shared_layers": 0,
        "hidden_size_per_layer_input": 4,
        "laurel_rank": 4,
        "activation_sparsity_pattern": [0.0] * 4,
    },
    "granite": {**_GATED, "residual_multiplier": 0.22, "logits_scaling": 8.0},
    "cohere": {**_GATED, "logit_scale": 0.125},
}


@cache
def _tokenizer(name):
    """By a hub name, each reading asks the hub."""
    return AutoTokenizer.from_pretrained(name)


def save_small(architecture, folder, **settings):
    """As `save_tiny`, with the vocabulary of `SMALL`."""
    return save_tiny(architecture, folder, words=SMALL, **settings)


def save_tiny(architecture, folder, seed=0, dtype=torch.float32, words=SMOL, **settings):
    tokenizer = _tokenizer(words)
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    config = AutoConfig.for_model(
        architecture, **(_SHAPE | (ARCHITECTURES | LESS_USUAL)[architecture] | ids | settings)
    )
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(config).to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def untouched(model):
    """A second copy of a model that NumLens has never seen."""
    return AutoModelForCausalLM.from_pretrained(model.checkpoint.folder, dtype=torch.float32).requires_grad_(False)


def plain_logits(network, prompt_ids, answer):
    rows = len(answer) + 1
    return network(torch.tensor([prompt_ids + answer]), logits_to_keep=rows).logits[0, -rows:-1]


def plain_margin(network, order):
    first, second = (
        plain_logits(network, order.prompt_ids, answer).log_softmax(-1)[range(len(answer)), answer].sum()
        for answer in order.answer_ids
    )
    return float(first - second)
