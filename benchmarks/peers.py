"""A pair's margins and lens by TransformerLens and by nnsight, for models laid out like Llama, Qwen3 and OLMo."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, DynamicCache

from numlens.engine import onednn
from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.task.questions import Question


def twin(model: Model, fast_kernels: bool = False) -> Any:
    """A new transformers network over the same weights in memory, without NumLens's taps or, unless asked, kernels."""
    if model.compact:
        raise MemoryError("The peers need float32 weights, which do not fit. Use --dtype bfloat16.")
    source = model.tapped
    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(
            AutoConfig.from_pretrained(model.checkpoint.folder), dtype=source.dtype
        )
    for name, value in chain(source.named_parameters(remove_duplicate=False), source.named_buffers()):
        owner, _, leaf = name.rpartition(".")
        setattr(network.get_submodule(owner), leaf, value)
    if fast_kernels:
        onednn.accelerate(network)
    return network.eval()


def own_tokenizer(model: Model) -> Any:
    """Peers change the one that they are given."""
    return AutoTokenizer.from_pretrained(model.checkpoint.folder)


def padded(sequences: Sequence[Sequence[int]], device: str) -> Tensor:
    """On the right, where a causal model needs no mask."""
    return pad_sequence([torch.tensor(ids, device=device) for ids in sequences], batch_first=True)


def _lean(past: Any, ids: Tensor) -> dict[str, Any]:
    """No logits at all. With `logits_to_keep=1`, torch copies a frozen bfloat16 head for each row of the batch."""
    return {"past_key_values": past, "logits_to_keep": ids.new_empty(0)}


class Library(Protocol):
    name: str

    def __init__(self, model: Model, network: Any) -> None: ...

    def residuals(self, ids: Tensor, past: Any = None) -> Tensor:
        """(batch, tokens, layers, width), after each block. With `past`, nothing else is kept or unembedded."""


class TransformerLens:
    name = "TransformerLens"

    def __init__(self, model: Model, network: Any) -> None:
        from transformer_lens.model_bridge import TransformerBridge

        self.bridge = TransformerBridge.boot_transformers(
            str(model.checkpoint.folder),
            hf_model=network,
            tokenizer=own_tokenizer(model),
            dtype=network.dtype,
            device=model.identity.device,
        )
        self.hooks = [f"blocks.{layer}.hook_out" for layer in range(model.layers)]

    def residuals(self, ids: Tensor, past: Any = None) -> Tensor:
        lean = {} if past is None else {"names_filter": self.hooks, **_lean(past, ids)}
        _, kept = self.bridge.run_with_cache(ids, **lean)
        return torch.stack([kept[hook] for hook in self.hooks], 2)


class Nnsight:
    name = "nnsight"

    def __init__(self, model: Model, network: Any) -> None:
        from nnsight import NNsight

        self.traced = NNsight(network)

    def residuals(self, ids: Tensor, past: Any = None) -> Tensor:
        from nnsight import save

        lean = {} if past is None else _lean(past, ids)
        with self.traced.trace(ids, **lean):
            stacked = save(torch.stack([block.output for block in self.traced.model.layers], 2))
        return stacked  # noqa: RET504 (a trace runs its block elsewhere, and hands back what was saved)


class Examples:
    """The worked examples' keys and values, computed once by plain transformers."""

    @torch.no_grad()
    def __init__(self, model: Model, opening: str) -> None:
        self.ids = model.tokenizer.encode(opening)[0]
        self.kept = twin(model).base_model(padded([self.ids], model.identity.device), use_cache=True).past_key_values

    def cache(self, batch: int, length: int) -> Any:
        """Views of the one copy."""
        cache = DynamicCache([(layer.keys[:, :, :1], layer.values[:, :, :1]) for layer in self.kept.layers])
        for layer, kept in zip(cache.layers, self.kept.layers, strict=True):
            layer.keys, layer.values = (at[:, :, :length].expand(batch, -1, -1, -1) for at in (kept.keys, kept.values))
        return cache


class Peer:
    """Each way takes a pair's two orders, and gives their margins followed by their lenses."""

    def __init__(self, library: type[Library], model: Model, fast_kernels: bool = False) -> None:
        self.library, self.device = library(model, twin(model, fast_kernels)), model.identity.device
        plain = twin(model, fast_kernels)
        self.norm, self.head = plain.base_model.norm, plain.get_output_embeddings()

    @torch.no_grad()
    def as_documented(self, questions: Sequence[Question]) -> list[float]:
        """One call for each of the four whole sequences."""
        steps = [
            self.library.residuals(padded([q.prompt_ids + answer], self.device))[0, len(q.prompt_ids) - 1 :].clone()
            for q in questions
            for answer in q.answer_ids
        ]
        return self._read(questions, steps)

    @torch.no_grad()
    def one_batch(self, questions: Sequence[Question], examples: Examples) -> list[float]:
        """The four sequences' ends together, after the cached examples."""
        skip = min(common_length(examples.ids, q.prompt_ids) for q in questions)
        ends = [(q.prompt_ids[skip:], answer[:-1]) for q in questions for answer in q.answer_ids]
        found = self.library.residuals(padded([a + b for a, b in ends], self.device), examples.cache(len(ends), skip))
        return self._read(questions, [own[len(asked) - 1 :] for own, (asked, _) in zip(found, ends, strict=True)])

    @torch.no_grad()
    def two_batches(self, questions: Sequence[Question], examples: Examples) -> list[float]:
        """The two questions, then the four answers: fewer tokens, for a second read of the weights."""
        skip, shared = min(common_length(examples.ids, q.prompt_ids) for q in questions), questions[0].shared
        past = examples.cache(len(questions), skip)
        stems = torch.tensor([q.prompt_ids[skip:] + q.answer_ids[0][:shared] for q in questions], device=self.device)
        first = self.library.residuals(stems, past)[:, -shared - 1 :].repeat_interleave(2, 0)
        past.batch_repeat_interleave(2)
        rests = padded([answer[shared:-1] for q in questions for answer in q.answer_ids], self.device)
        return self._read(questions, list(torch.cat([first, self.library.residuals(rests, past)], 1)))

    def _read(self, questions: Sequence[Question], steps: Sequence[Tensor]) -> list[float]:
        """`steps` start at the prompt's last token. As in NumLens, the typed order's lens also gets its top tokens."""
        answers = [answer for question in questions for answer in question.answer_ids]
        rows = [own[: len(answer), -1] for own, answer in zip(steps, answers, strict=True)]
        decisions = [steps[2 * i][question.shared] for i, question in enumerate(questions)]
        logprobs = self.head(self.norm(torch.cat([*rows, decisions[0]]))).float().log_softmax(1)
        *own, lens = logprobs.split([*map(len, rows), len(decisions[0])])
        lens.topk(5)
        totals = torch.stack([at[range(len(answer)), answer].sum() for at, answer in zip(own, answers, strict=True)])
        lenses = [
            self.norm(at).float() @ torch.sub(*self.head.weight[question.decision_tokens].float())
            for at, question in zip(decisions, questions, strict=True)
        ]
        return torch.cat([totals[::2] - totals[1::2], *lenses]).tolist()
