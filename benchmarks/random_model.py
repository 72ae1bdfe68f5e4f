"""A Qwen3 with random weights and a tokenizer of its own, built with no network."""

import json
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from benchmarks.session import PROMPT

QWEN3_4B: dict[str, Any] = {
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151_936,
    "tie_word_embeddings": True,
}
#: As deep, and so with as many operations.
NARROW = QWEN3_4B | {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "vocab_size": 1024,
    "initializer_range": 0.2,
}

_START = "<|im_start|>"
_END = "<|im_end|>"
_CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_WORDS = "user\nassistant\nsystem\n1 mm, 1 cm, 1 m, 1 km"


def build_tokenizer(size: int) -> Any:
    """As in Qwen's, each word of a question is one token, and so is each digit."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[_START, _END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([PROMPT.opening, _WORDS], trainer)

    # Made-up words fill the vocabulary. Half begin with a space, and so can end an answer.
    stored = json.loads(tokenizer.to_str())
    vocabulary = stored["model"]["vocab"]
    for token in range(len(vocabulary), size):
        vocabulary[f"Ġw{token}" if token % 2 else f"w{token}"] = token
    filled = Tokenizer.from_str(json.dumps(stored))
    return PreTrainedTokenizerFast(tokenizer_object=filled, eos_token=_END, chat_template=_CHAT_TEMPLATE)


def random_network(shape: dict[str, Any], device: str, dtype: str) -> Any:
    torch.manual_seed(0)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(AutoConfig.for_model("qwen3", **shape), dtype=getattr(torch, dtype))


def save(folder: Path, shape: dict[str, Any], device: str, dtype: str) -> str:
    """The weights are drawn on `device`, which takes a GPU seconds and a CPU minutes."""
    random_network(shape, device, dtype).save_pretrained(folder)
    build_tokenizer(shape["vocab_size"]).save_pretrained(folder)
    torch.cuda.empty_cache()
    return str(folder)
