"""What a device is checked with: a small random model that needs no download, and plain transformers on the CPU."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from numlens.engine import hardware, taps
from numlens.engine.hub import ADAPTER_WEIGHTS, Checkpoint
from numlens.engine.loading import choice_of_files, explained

#: Heads of a usual size, in groups, so that a GPU picks the attention kernels that it would for a real model.
_SHAPE = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4}
_HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64}


def save_small_model(folder: Path) -> None:
    """A random Llama that reads bytes. It is stored in bfloat16, as published models are."""
    alphabet = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<end>"]
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    with explained("The small model", "cpu"), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        config = LlamaConfig(vocab_size=len(alphabet), initializer_range=0.05, **_SHAPE, **_HEADS)
        AutoModelForCausalLM.from_config(config).to(torch.bfloat16).save_pretrained(folder)
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=alphabet[-1]).save_pretrained(folder)


class Reference:
    """Whole sequences in float32 on the CPU, with eager attention and a hook: no tap, packing or fast product."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        hardware.require_memory(f"the reference for {checkpoint.name}", checkpoint.parameters, "cpu", "float32")
        with explained(checkpoint.name, "cpu"):
            self.network = AutoModelForCausalLM.from_pretrained(
                checkpoint.folder,
                dtype=torch.float32,
                attn_implementation="eager",
                use_safetensors=True,
                trust_remote_code=False,
                **choice_of_files(checkpoint),
            )
            if checkpoint.adapter:  # beside the weights, where NumLens may merge it into them
                from peft import PeftModel

                from numlens.engine.adapting import resize_vocabulary

                resize_vocabulary(checkpoint.name, self.network, load_file(checkpoint.adapter / ADAPTER_WEIGHTS))
                self.network = PeftModel.from_pretrained(self.network, checkpoint.adapter, torch_device="cpu").model
        self.network.requires_grad_(False)

    def logprobs(self, ids: Sequence[int], layer: int, position: int, change: Callable[[Tensor], Tensor]) -> Tensor:
        """(tokens, vocabulary), with one token's residual changed as it enters a block."""

        def hook(block: object, args: tuple[Any, ...]) -> tuple[Any, ...]:
            residual = args[0].clone()
            residual[0, position] = change(args[0][0, position])
            return residual, *args[1:]

        with taps.stack(self.network)[layer].register_forward_pre_hook(hook):
            return self.network(input_ids=torch.tensor([ids]), use_cache=False).logits[0].log_softmax(1)
