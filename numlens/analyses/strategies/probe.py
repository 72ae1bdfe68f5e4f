"""The forced-completion probe: which strategy's opening does a model find likeliest? Training shares its scoring."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from numlens.analyses.multiplication.problems import Problem, read_operand
from numlens.analyses.multiplication.stimuli import render
from numlens.analyses.strategies.preferences import MODALITIES, PROBES, Probed, StrategyProbe
from numlens.analyses.strategies.traces import ITEMS, STRATEGIES, TRAPS, continuations, ordinary_problems
from numlens.core import cache, files, jobs, scheduler
from numlens.core.files import Arrays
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
_SLOT, _REPLY = "<the question>", "<the reply>"


@dataclass(frozen=True)
class Frame:
    """What stands around a question. It holds no example, which would suggest a strategy."""

    before: str = "Question: "
    after: str = "\nAnswer:\n"
    #: Whether the model was tuned to it. Some base models, such as Qwen3's, ship their chat model's template.
    familiar: bool = True

    def prompt(self, a: int, b: int) -> str:
        return self.before + Problem(a, b).text + self.after


@lru_cache(maxsize=8)
def _frame(checkpoint: Checkpoint) -> Frame:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder := checkpoint.folder, trust_remote_code=False)
    if not tokenizer.chat_template:
        return Frame()
    said = [{"role": "user", "content": _SLOT}, {"role": "assistant", "content": _REPLY}]
    # Some templates state today's date, which would change the losses from day to day.
    fixed = {"tokenize": False, "enable_thinking": False, "strftime_now": date(2025, 1, 1).strftime}
    before, _, after = tokenizer.apply_chat_template(said[:1], add_generation_prompt=True, **fixed).partition(_SLOT)
    # A chat model stops at the token that ends its turn, and a base model only at the end of a text.
    whole = tokenizer.apply_chat_template(said, **fixed)
    ending = tokenizer.encode(whole.partition(_REPLY)[2], add_special_tokens=False)
    settings = next(file for part in ("generation_", "") if (file := folder / f"{part}config.json").exists())
    stops = np.ravel(json.loads(settings.read_bytes()).get("eos_token_id", tokenizer.eos_token_id))
    named = re.search(
        r"instruct|chat|-it\b", Path(checkpoint.name).name, re.IGNORECASE
    )  # not all of them list that token
    return Frame(before, after, bool(named or set(stops) & set(ending)))


def frame_of(model: Model) -> Frame:
    """One chat turn, wherever there is a template. Adapters learn it, so it suits any model there."""
    try:
        return _frame(model.checkpoint)
    except Exception:
        model.read_weights()  # which names whatever is wrong with a checkpoint
        raise


def _misleading_template(model: "Reader") -> bool:
    return isinstance(model, Model) and not frame_of(model).familiar


@dataclass(frozen=True)
class Forced:
    """A prompt and a continuation, as one sequence. Tokens from `start` on are scored."""

    ids: Sequence[int]
    start: int


def forced(model: Model, prompt: str, continuation: str) -> Forced:
    """Tokenized together: a token that spans the boundary counts as the continuation's."""
    ids = model.tokenizer.encode(prompt + continuation)[0]
    if len(ids) > model.context:
        raise InputError(f"This takes {len(ids)} tokens, and {model.name} reads {model.context}. Use fewer digits.")
    return Forced(ids, common_length(model.tokenizer.encode(prompt)[0], ids))


def token_losses(model: Model, sequences: Sequence[Forced], prefix: Prefix | None = None) -> list[Tensor]:
    """In nats, with gradients. As much of `prefix` is used as all the prompts begin with."""
    prefix = prefix or Prefix()
    skip = min(min(common_length(prefix.ids, one.ids), one.start - 1) for one in sequences)
    tree = Tree()
    nodes = [node for one in sequences for node in tree.add(one.ids[skip:-1])[one.start - 1 - skip :]]
    targets = [token for one in sequences for token in one.ids[one.start :]]
    rows = model.passes.run(prefix.cut(skip), tree).final[nodes]
    logits = readout.logits(model.tapped, rows, [[token] for token in targets])
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(targets, device=logits.device), reduction="none")
    return list(losses.split([len(one.ids) - one.start for one in sequences]))


def text_losses(model: Model, problem: Problem, replies: Sequence[str]) -> list[Tensor]:
    frame = Frame() if _misleading_template(model) else frame_of(model)
    sequences = [forced(model, frame.prompt(problem.a, problem.b), reply) for reply in replies]
    return token_losses(model, sequences, model.prefix(model.tokenizer.encode(frame.before)[0]))


def multimodal_losses(
    model: "MultimodalModel", problem: Problem, modality: str, replies: Sequence[str]
) -> list[Tensor]:
    """The prompt and its image are run once. The replies then go on from its keys and values, as one batch."""
    from numlens.engine.multimodal import Chat

    question, image = (IMAGE_QUESTION, render(problem.text)) if modality == "image" else (problem.text, None)
    bare, *whole = (model.inputs([Chat(question, start=reply)])["input_ids"][0] for reply in ("", *replies))
    targets = [ids[common_length(bare.tolist(), ids.tolist()) :] for ids in whole]
    inputs = model.inputs([Chat(question, image)])
    with scheduler.turn(), torch.no_grad():
        asked = model.network(**inputs, use_cache=True, logits_to_keep=1)
        memory = asked.past_key_values
        memory.reorder_cache(inputs["input_ids"].new_zeros(len(replies)))  # a copy for each reply
        # Padded on the right, where no token that is scored can see it.
        later = model.network(input_ids=pad_sequence(targets, batch_first=True), past_key_values=memory).logits
    return [
        torch.nn.functional.cross_entropy(
            torch.cat([asked.logits[0, -1:], logits[: len(ids) - 1]]).float(), ids, reduction="none"
        )
        for logits, ids in zip(later, targets, strict=True)
    ]


def _require(model: Reader, modality: str) -> None:
    if modality not in MODALITIES:
        raise InputError(f"The probe takes {' or '.join(MODALITIES)}, not {modality!r}.")
    if modality == "image" and (isinstance(model, Model) or model.medium != "image"):
        raise ModelError(f"{model.name} is not loaded as a model that takes images. Choose an image-text model.")


def _scores(model: Reader, problem: Problem, modality: str) -> list[float]:
    """The mean loss of each opening, then the summed loss of each step."""

    def compute() -> list[float]:
        if isinstance(model, Model):
            losses = text_losses(model, problem, replies)
        else:
            losses = multimodal_losses(model, problem, modality, replies)
        found = [*(one.mean() for one in losses[:-_STEPS]), *(one.sum() for one in losses[-_STEPS:])]
        if not all(value.isfinite() for value in found):
            raise ModelError(f"{model.name} gives losses that are not finite in {model.identity.dtype}. Use float32.")
        return [round(value.item(), 5) for value in found]

    replies, frame = continuations(problem), frame_of(model) if isinstance(model, Model) else None
    key = cache.key("strategy probe", model.identity, type(model).__name__, modality, problem, replies, frame)
    return cache.remembered(key, list[float], compute)


def _probed(model: Reader, problem: Problem, modality: str, scores: list[float]) -> Probed:
    openings = np.reshape(scores[1:-_STEPS], (len(STRATEGIES), -1)).tolist()
    right, wrong = np.reshape(scores[-_STEPS:], (-1, 2)).T
    margins = tuple((wrong - right).round(5).tolist())
    return Probed(model.identity, modality, problem, scores[0], tuple(map(tuple, openings)), margins)


def probe_product(model: Reader, a: int | str, b: int | str, modality: str = "text") -> Probed:
    """Score each strategy's openings, and its right and wrong step, for one product."""
    _require(model, modality)
    problem = Problem(read_operand(a), read_operand(b))
    return replace(_probed(model, problem, modality, _scores(model, problem, modality)), suits=TRAPS.get(problem))


def probe_strategies(
    model: Reader, modality: str = "text", n: int = ITEMS, seed: int = 0, progress: Progress = silent
) -> StrategyProbe:
    """Probe `n` ordinary products and the trap items, and save the result. It resumes, and is not run twice."""
    _require(model, modality)
    problems = [*ordinary_problems(n, seed), *TRAPS]
    settings = (n, seed, "plain") if _misleading_template(model) else (n, seed)
    name = f"probe-{modality}-{cache.digest(model.identity.fingerprint, model.identity.dtype, *settings)[:12]}"
    if not model.identity.volatile and (saved := PROBES.find(name)):
        return saved.load()

    def work(items: range) -> Arrays:
        return {"scores": np.array([_scores(model, problems[i], modality) for i in items])}

    with jobs.job("probe", model.identity, modality, *settings, progress=progress, saves=True) as job:
        scores = job.gather("Scoring openings and steps", len(problems), 1, work)["scores"].tolist()
        found = [_probed(model, problem, modality, row) for problem, row in zip(problems, scores, strict=True)]
        probe = StrategyProbe(
            seed, tuple(found[:n]), tuple(replace(one, suits=TRAPS[one.problem]) for one in found[n:])
        )
        with PROBES.saving(name) as path:
            files.write(path, files.to_json("probe", probe))
    return probe
