"""A pair's margins and lens by TransformerLens and by nnsight, for models laid out like Llama, Qwen3 and OLMo."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, DynamicCache

from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.task.questions import Question


def plain_network(model: Model, fast_kernels: bool = False) -> Any:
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
        for name, module in source.named_modules():
            if type(module) is torch.nn.Linear:
                network.get_submodule(name).forward = module.forward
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
    """The keys and values of the prompt's opening and any worked examples, computed once by plain transformers."""

    @torch.no_grad()
    def __init__(self, model: Model, opening: str) -> None:
        self.ids = model.tokenizer.encode(opening)[0]
        output = plain_network(model).base_model(padded([self.ids], model.identity.device), use_cache=True)
        self.kept = output.past_key_values

    def cache(self, batch: int, length: int) -> Any:
        """Views of the one copy."""
        cache = DynamicCache([(layer.keys[:, :, :1], layer.values[:, :, :1]) for layer in self.kept.layers])
        for layer, kept in zip(cache.layers, self.kept.layers, strict=True):
            layer.keys = kept.keys[:, :, :length].expand(batch, -1, -1, -1)
            layer.values = kept.values[:, :, :length].expand(batch, -1, -1, -1)
        return cache


class Peer:
    """Each way takes a pair's two orders, and gives their margins followed by their lenses."""

    def __init__(self, library: type[Library], model: Model, fast_kernels: bool = False) -> None:
        self.library = library(model, plain_network(model, fast_kernels))
        self.device = model.identity.device
        plain = plain_network(model, fast_kernels)
        self.norm = plain.base_model.norm
        self.head = plain.get_output_embeddings()
        self.endings = torch.tensor(model.tokenizer.endings(), dtype=torch.long, device=self.device)

    @torch.no_grad()
    def as_documented(self, questions: Sequence[Question]) -> list[float]:
        """One call for each of the four whole sequences."""
        steps = []
        for question in questions:
            for answer in question.answer_ids:
                residuals = self.library.residuals(padded([question.prompt_ids + answer], self.device))
                steps.append(residuals[0, len(question.prompt_ids) - 1 :].clone())
        return self._read(questions, steps)

    @torch.no_grad()
    def one_batch(self, questions: Sequence[Question], opening: Examples) -> list[float]:
        """The four sequences' ends together, after the cached opening."""
        skip = min(common_length(opening.ids, question.prompt_ids) for question in questions)
        sequences = []
        starts = []
        for question in questions:
            for answer in question.answer_ids:
                sequences.append(question.prompt_ids[skip:] + answer[:-1])
                starts.append(len(question.prompt_ids) - skip - 1)
        batch = self.library.residuals(padded(sequences, self.device), opening.cache(len(sequences), skip))
        return self._read(questions, [residuals[start:] for residuals, start in zip(batch, starts, strict=True)])

    @torch.no_grad()
    def two_batches(self, questions: Sequence[Question], opening: Examples) -> list[float]:
        """The two questions, then the four answers: fewer tokens, for a second read of the weights."""
        skip = min(common_length(opening.ids, question.prompt_ids) for question in questions)
        shared = questions[0].shared
        past = opening.cache(len(questions), skip)
        stems = [question.prompt_ids[skip:] + question.answer_ids[0][:shared] for question in questions]
        to_decision = self.library.residuals(torch.tensor(stems, device=self.device), past)[:, -shared - 1 :]
        past.batch_repeat_interleave(2)
        rests = padded([answer[shared:-1] for question in questions for answer in question.answer_ids], self.device)
        steps = torch.cat([to_decision.repeat_interleave(2, 0), self.library.residuals(rests, past)], 1)
        return self._read(questions, list(steps))

    def _read(self, questions: Sequence[Question], steps: Sequence[Tensor]) -> list[float]:
        """`steps` start at the prompt's last token. As in NumLens, the typed order's lens also gets its top tokens."""
        answers = [(question, side) for question in questions for side in (0, 1)]
        lengths = [len(question.answer_ids[side]) for question, side in answers]
        rows = [residuals[:length, -1] for residuals, length in zip(steps, lengths, strict=True)]
        decisions = [steps[2 * index][question.shared] for index, question in enumerate(questions)]
        logprobs = self.head(self.norm(torch.cat([*rows, decisions[0]]))).float().log_softmax(1)
        *by_answer, lens = logprobs.split([*lengths, len(decisions[0])])
        lens.topk(5)
        totals = torch.stack([self._total(*answer, part) for answer, part in zip(answers, by_answer, strict=True)])
        lenses = []
        for residuals, question in zip(decisions, questions, strict=True):
            first, second = self.head.weight[question.decision_tokens].float()
            lenses.append(self.norm(residuals).float() @ (first - second))
        return torch.cat([totals[::2] - totals[1::2], *lenses]).tolist()

    def _total(self, question: Question, side: int, logprobs: Tensor) -> Tensor:
        """An answer's log-probability. Without a terminator, any ending counts that does not go on to the other."""
        answer = question.answer_ids[side]
        steps = logprobs[range(len(answer)), answer]
        if question.prompt.terminator is None:
            endings = self.endings
            if question.answer_lengths[side] == question.shared:
                endings = endings[endings != question.decision_tokens[1 - side]]
            steps[-1] = logprobs[-1, endings].logsumexp(0)
        return steps.sum()
