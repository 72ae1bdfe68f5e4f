"""The forced-completion probe: which strategy's opening does a model find likeliest? Training shares its scoring.

- Δloss is an opening's mean token loss, less that of a neutral one. Support is the softmax of −Δloss over strategies.
- A contrast sets a right first step against one with a changed digit, so chance is 50%. It repeats the factors as text,
  and so does not show that a picture was read.
- A trap item, such as 99 × 99, looks suited to one strategy. Its lift is that strategy's support, less the usual one.

Intervals are over products, and do not cover the wordings. A common phrase has a low loss whatever the model would do,
so a result also says in how many wordings the favourite comes first.

Where an operand rounds down, rounding can have the arithmetic of a decomposition.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from numlens.analyses.multiplication.problems import Problem, read_operand
from numlens.analyses.multiplication.stimuli import render
from numlens.analyses.strategies.preferences import MODALITIES, PROBES, Probed, StrategyProbe
from numlens.analyses.strategies.traces import ITEMS, STRATEGIES, TRAPS, continuations, ordinary_problems
from numlens.core import cache, jobs, scheduler
from numlens.engine import readout
from numlens.engine.hub import Checkpoint
from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.engine.traces import Prefix
from numlens.engine.tree import Tree
from numlens.errors import InputError, ModelError
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.multimodal import MultimodalModel

Reader: TypeAlias = "Model | MultimodalModel"

_STEPS = 2 * len(STRATEGIES)  # the last of `continuations`: a right and a wrong step for each
IMAGE_QUESTION = "Answer the question in the image."
_SLOT = "<the question>"
_REPLY = "<the reply>"


@dataclass(frozen=True)
class Frame:
    """What stands around a question. It holds no example, which would suggest a strategy."""

    before: str = "Question: "
    after: str = "\nAnswer:\n"
    #: Whether the model was tuned to it. Some base models, such as Qwen3's, ship their chat model's template.
    familiar: bool = True

    def prompt(self, a: int, b: int) -> str:
        return self.before + Problem(a, b).text + self.after


def _stop_tokens(folder: Path, tokenizer: Any) -> set[int]:
    file = folder / "generation_config.json"
    if not file.exists():
        file = folder / "config.json"
    return set(np.ravel(json.loads(file.read_bytes()).get("eos_token_id", tokenizer.eos_token_id)))


@lru_cache(maxsize=8)
def _frame(checkpoint: Checkpoint) -> Frame:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
    if not tokenizer.chat_template:
        return Frame()
    question = {"role": "user", "content": _SLOT}
    reply = {"role": "assistant", "content": _REPLY}
    # Some templates state today's date, which would change the losses from day to day.
    settings = {"tokenize": False, "enable_thinking": False, "strftime_now": date(2025, 1, 1).strftime}
    prompt = tokenizer.apply_chat_template([question], add_generation_prompt=True, **settings)
    before, _, after = prompt.partition(_SLOT)
    # A chat model stops at the token that ends its turn, and a base model only at the end of a text.
    whole_chat = tokenizer.apply_chat_template([question, reply], **settings)
    end_of_turn = tokenizer.encode(whole_chat.partition(_REPLY)[2], add_special_tokens=False)
    stops_at_turn = _stop_tokens(checkpoint.folder, tokenizer) & set(end_of_turn)
    # Not every chat model lists that token, so its name counts too.
    named_as_chat = re.search(r"instruct|chat|-it\b", Path(checkpoint.name).name, re.IGNORECASE)
    return Frame(before, after, familiar=bool(stops_at_turn or named_as_chat))


def frame_of(model: Model) -> Frame:
    """One chat turn, if the model has a template. Adapters learn the frame, so for them it suits a base model too."""
    try:
        return _frame(model.checkpoint)
    except Exception:
        model.read_weights()  # which names whatever is wrong with a checkpoint
        raise


def _misleading_template(model: "Reader") -> bool:
    """Whether this is a base model that ships a chat template, to which it was never tuned."""
    return isinstance(model, Model) and not frame_of(model).familiar


@dataclass(frozen=True)
class Forced:
    """A prompt and a continuation, as one sequence. Tokens from `start` on are scored."""

    ids: Sequence[int]
    start: int


def forced(model: Model, prompt: str, continuation: str) -> Forced:
    """The two are tokenized together, and a token that spans the boundary counts as the continuation's."""
    ids = model.tokenizer.encode(prompt + continuation)[0]
    if len(ids) > model.context:
        raise InputError(f"This takes {len(ids)} tokens, and {model.name} reads {model.context}. Use fewer digits.")
    return Forced(ids, common_length(model.tokenizer.encode(prompt)[0], ids))


def token_losses(model: Model, sequences: Sequence[Forced], prefix: Prefix | None = None) -> list[Tensor]:
    """The loss of each scored token, in nats and with gradients. As much of `prefix` is used as all prompts share."""
    prefix = prefix or Prefix()
    # The token before a continuation predicts its first token, so it is run and not taken from the prefix.
    shared = min(min(common_length(prefix.ids, sequence.ids), sequence.start - 1) for sequence in sequences)
    tree = Tree()
    predicting_nodes = []
    targets: list[int] = []
    for sequence in sequences:
        nodes = tree.add(sequence.ids[shared:-1])
        predicting_nodes += nodes[sequence.start - 1 - shared :]
        targets += sequence.ids[sequence.start :]
    residuals = model.passes.run(prefix.cut(shared), tree).final[predicting_nodes]
    logits = readout.logits(model.tapped, residuals, [[token] for token in targets])
    losses = cross_entropy(logits, torch.tensor(targets, device=logits.device), reduction="none")
    return list(losses.split([len(sequence.ids) - sequence.start for sequence in sequences]))


def text_losses(model: Model, problem: Problem, replies: Sequence[str]) -> list[Tensor]:
    frame = Frame() if _misleading_template(model) else frame_of(model)
    sequences = [forced(model, frame.prompt(problem.a, problem.b), reply) for reply in replies]
    return token_losses(model, sequences, model.prefix(model.tokenizer.encode(frame.before)[0]))


def multimodal_losses(
    model: "MultimodalModel", problem: Problem, modality: str, replies: Sequence[str]
) -> list[Tensor]:
    """The prompt and its image are run once. The replies then go on from its keys and values, as one batch."""
    from numlens.engine.multimodal import Chat

    question = IMAGE_QUESTION if modality == "image" else problem.text
    image = render(problem.text) if modality == "image" else None
    prompt_ids = model.inputs([Chat(question)])["input_ids"][0].tolist()
    targets = []
    for reply in replies:
        ids = model.inputs([Chat(question, start=reply)])["input_ids"][0]
        targets.append(ids[common_length(prompt_ids, ids.tolist()) :])
    inputs = model.inputs([Chat(question, image)])
    with scheduler.turn(), torch.no_grad():
        prompt_output = model.network(**inputs, use_cache=True, logits_to_keep=1)
        keys_and_values = prompt_output.past_key_values
        keys_and_values.reorder_cache(inputs["input_ids"].new_zeros(len(replies)))  # a copy for each reply
        padded = pad_sequence(targets, batch_first=True)  # on the right, where no scored token can see the padding
        reply_logits = model.network(input_ids=padded, past_key_values=keys_and_values).logits
    losses = []
    for logits, ids in zip(reply_logits, targets, strict=True):
        predictions = torch.cat([prompt_output.logits[0, -1:], logits[: len(ids) - 1]])
        losses.append(cross_entropy(predictions.float(), ids, reduction="none"))
    return losses


def _require(model: Reader, modality: str) -> None:
    if modality not in MODALITIES:
        raise InputError(f"The probe takes {' or '.join(MODALITIES)}, not {modality!r}.")
    if modality == "image" and (isinstance(model, Model) or model.medium != "image"):
        raise ModelError(f"{model.name} is not loaded as a model that takes images. Choose an image-text model.")


def _scores(model: Reader, problem: Problem, modality: str) -> list[float]:
    """The mean loss of each opening, then the summed loss of each step."""
    replies = continuations(problem)

    def compute() -> list[float]:
        if isinstance(model, Model):
            losses = text_losses(model, problem, replies)
        else:
            losses = multimodal_losses(model, problem, modality, replies)
        scores = [opening.mean() for opening in losses[:-_STEPS]] + [step.sum() for step in losses[-_STEPS:]]
        if not all(score.isfinite() for score in scores):
            raise ModelError(f"{model.name} gives losses that are not finite in {model.identity.dtype}. Use float32.")
        return [round(score.item(), 5) for score in scores]

    frame = frame_of(model) if isinstance(model, Model) else None
    key = cache.key("strategy probe", model.identity, type(model).__name__, modality, problem, replies, frame)
    return cache.remembered(key, list[float], compute)


def _probed(model: Reader, problem: Problem, modality: str, scores: list[float]) -> Probed:
    neutral = scores[0]
    openings = np.reshape(scores[1:-_STEPS], (len(STRATEGIES), -1)).tolist()
    right, wrong = np.reshape(scores[-_STEPS:], (-1, 2)).T
    margins = tuple((wrong - right).round(5).tolist())
    return Probed(model.identity, modality, problem, neutral, tuple(map(tuple, openings)), margins, TRAPS.get(problem))


def probe_product(model: Reader, a: int | str, b: int | str, modality: str = "text") -> Probed:
    """Score each strategy's openings, and its right and wrong step, for one product."""
    _require(model, modality)
    problem = Problem(read_operand(a), read_operand(b))
    return _probed(model, problem, modality, _scores(model, problem, modality))


def probe_name(model: Reader, modality: str, n: int, seed: int) -> str:
    """The name under which `probe_strategies` saves its result."""
    settings = (n, seed, "plain") if _misleading_template(model) else (n, seed)
    return f"probe-{modality}-{cache.digest(model.identity.fingerprint, model.identity.dtype, *settings)[:12]}"


def probe_strategies(
    model: Reader, modality: str = "text", n: int = ITEMS, seed: int = 0, progress: Progress = silent
) -> StrategyProbe:
    """Probe `n` ordinary products and the trap items, and save the result. Calling it again resumes or reopens it."""
    _require(model, modality)
    problems = [*ordinary_problems(n, seed), *TRAPS]

    def score(place: int) -> list[float]:
        return _scores(model, problems[place], modality)

    def compute(job: jobs.Job) -> StrategyProbe:
        scores = job.results("Scoring openings and steps", len(problems), list[float], score)
        items = tuple(_probed(model, problem, modality, row) for problem, row in zip(problems, scores, strict=True))
        return StrategyProbe(seed, items=items[:n], traps=items[n:])

    name = probe_name(model, modality, n, seed)
    return PROBES.get_or_run(name, None, compute, progress, again=model.identity.volatile)
