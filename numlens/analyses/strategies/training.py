"""Train LoRA adapters through PEFT, test them and compare their updates, on copies of the model that nobody shares."""

import functools
import gc
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.strategies import adapters, checking, traces
from numlens.analyses.strategies.adapters import (
    ADAPTERS,
    SCALE,
    Adapter,
    AdapterHeader,
    AdapterPlan,
    AdapterTraining,
    Operands,
    name_of,
    study_name,
    update_cosines,
)
from numlens.analyses.strategies.probe import Forced, forced, frame_of, token_losses
from numlens.analyses.strategies.results import ADAPTER_STUDIES, BASE, NAMES, AdapterStudy, Reply, Trained, Worked
from numlens.analyses.strategies.traces import KINDS, trace
from numlens.core import files, jobs
from numlens.engine.fingerprints import same_weights
from numlens.engine.generation import greedy
from numlens.engine.model import Model
from numlens.engine.rows import differentiate
from numlens.errors import Cancelled, ModelError, NumLensError, StoredFileError
from numlens.progress import Progress, silent

#: A killed process loses at most this many steps. A cancelled one loses none.
CHECKPOINT_STEPS = 10
_SHARD = 16
#: A reply may run this many tokens past the longest trace of its operands.
_SLACK = 32


def own_copy(model: Model, mark: str = "") -> Model:
    """The model read again from disk. A `mark` keeps its results apart from the original's in the cache."""
    model.require_unchanged("Work on adapters")
    if model.checkpoint.adapter and model.identity.dtype != "float32":
        raise ModelError(f"{model.name} is an adapter itself, and takes a second one only in float32. Use that dtype.")
    gc.collect()  # a tapped network holds cycles, and the last copy should go before this one comes
    copy = Model(model.checkpoint, model.identity.device, model.identity.dtype)
    copy.identity = replace(model.identity, fingerprint=model.identity.fingerprint + mark)
    return copy


def _with_lora(copy: Model, rank: int) -> Any:
    """Put LoRA on every linear layer of the blocks, in place."""
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=rank, lora_alpha=SCALE * rank, target_modules="all-linear", task_type="CAUSAL_LM")
    return get_peft_model(copy.tapped, config).eval()


def with_adapter(model: Model, adapter: Adapter) -> Model:
    """A second copy of the model, with the adapter on. `model` stays as it is."""
    from peft import set_peft_model_state_dict

    made_for = adapter.about.model
    if not same_weights(made_for, model.plain_identity):
        raise StoredFileError(f"This adapter was trained on {made_for.name}, not on {model.name}. Choose that model.")
    copy = own_copy(model, f"+{files.digest(adapter.weights)}")
    tuned = _with_lora(copy, adapter.about.training.rank)
    set_peft_model_state_dict(tuned, {name: torch.from_numpy(array) for name, array in adapter.weights.items()})
    tuned.requires_grad_(False)
    return copy


def checked_traces(training: AdapterTraining) -> list[tuple[int, int, str]]:
    """The operands and text of an adapter's traces. A trace that the checker rejects stops the work."""
    checked = []
    for a, b in adapters.problems(training.traces, training.digits, training.seed, held_out=False):
        text = traces.trace(training.kind, a, b)
        fault = checking.fault(training.kind, a, b, text)
        if fault:
            raise NumLensError(f"The {training.kind} trace of {a} × {b} is faulty: {fault} Please report this.")
        checked.append((a, b, text))
    return checked


def example(model: Model, a: int, b: int, text: str) -> Forced:
    """The question, with the trace as its whole reply. Only the reply and its end are learnt."""
    end = model.tokenizer.end
    if end is None:
        raise ModelError(f"{model.name} has no end-of-text token to end a trace with. Choose another model.")
    sequence = forced(model, frame_of(model).prompt(a, b), text)
    return Forced([*sequence.ids, end], sequence.start)


class _Trainer:
    """A copy of the model with a new adapter on it, the optimizer, and the loss of each step so far."""

    def __init__(self, copy: Model, training: AdapterTraining) -> None:
        self.copy = copy
        self.tuned = _with_lora(copy, training.rank)
        self.weights = {name: weight for name, weight in self.tuned.named_parameters() if weight.requires_grad}
        generator = torch.Generator().manual_seed(training.seed)
        for name, weight in self.weights.items():
            if "lora_A" in name:  # PEFT's own distribution, from a seed that other threads cannot disturb
                bound = weight.shape[1] ** -0.5
                weight.data.copy_(torch.empty(weight.shape).uniform_(-bound, bound, generator=generator))
        self.optimizer = torch.optim.Adam(self.weights.values(), training.rate, fused=True)
        self.losses: list[float] = []

    def step(self, batch: list[Forced], rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        weights = list(self.weights.values())
        longest = max(len(sequence.ids) for sequence in batch)
        losses, gradients = differentiate(
            self.copy, batch, longest, lambda part: torch.cat(token_losses(self.copy, part)), weights
        )
        loss = losses.mean()
        if not loss.isfinite():
            raise ModelError("The training loss is no longer finite. Lower the learning rate, or use float32.")
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous() / len(losses)
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.losses.append(loss.item())

    def save(self, path: Path) -> None:
        arrays = {f"weight {name}": _array(weight) for name, weight in self.weights.items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            arrays |= {f"{part} {index}": _array(value) for part, value in state.items()}
        files.save_arrays(path, "shard", self.losses, arrays)

    def restore(self, path: Path) -> None:
        self.losses, arrays = files.load_arrays(path, "shard", list[float])
        optimizer_state: dict[int, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            part, name = key.split()
            tensor = torch.tensor(array)
            if part == "weight":
                self.weights[name].data.copy_(tensor)
            else:  # Adam's step is a scalar, which the file holds as an array of one
                optimizer_state.setdefault(int(name), {})[part] = tensor.squeeze(0) if part == "step" else tensor
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": optimizer_state})


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


def _train(model: Model, training: AdapterTraining, job: jobs.Job) -> Adapter:
    """Train from the job's checkpoint on, or from the start if it has none."""
    from peft import get_peft_model_state_dict

    worked = checked_traces(training)
    steps = math.ceil(training.traces / training.batch)
    stage = f"Training the {traces.LABELS[training.kind]} adapter, seed {training.seed}"
    job.progress(stage, 0, steps)
    trainer = _Trainer(own_copy(model, "+training"), training)
    checkpoint = job.folder / "state.safetensors"
    with suppress(StoredFileError):
        trainer.restore(checkpoint)
    for step in range(len(trainer.losses), steps):
        done = step + 1
        batch = worked[step * training.batch : done * training.batch]
        rate = training.rate * (1 - step / steps)
        trainer.step([example(trainer.copy, a, b, text) for a, b, text in batch], rate)
        try:
            job.progress(stage, done, steps)
        except Cancelled:
            trainer.save(checkpoint)
            raise
        if done % CHECKPOINT_STEPS == 0 and done < steps:
            trainer.save(checkpoint)
    weights = get_peft_model_state_dict(trainer.tuned, save_embedding_layers=False)
    header = AdapterHeader(model.identity, training, tuple(trainer.losses))
    return Adapter(header, {name: _array(weight) for name, weight in weights.items()})


def train_adapter(model: Model, training: AdapterTraining, progress: Progress = silent) -> Adapter:
    """One pass over the traces with Adam, at a rate that falls linearly. The adapter is saved, and not trained twice.

    Calling it again after an interruption resumes, and gives the same weights as an unbroken run.
    """
    name = name_of(model.identity, training)
    # `Store.get_or_run` would keep the weights in memory, so the store of adapters reads their headers alone.
    saved = ADAPTERS.find(name)
    if saved:
        return Adapter.load(saved.path)
    with jobs.job("training", name, progress=progress, saves=True) as job:
        adapter = _train(model, training, job)
        with ADAPTERS.saving(name) as path:
            adapter.save(path.parent)
    return adapter


def ask(model: Model, problems: Sequence[Operands]) -> list[Reply]:
    """Greedy replies, each free to work the product out in its own way."""

    def length(text: str) -> int:
        return len(model.tokenizer.encode(text)[0])

    # A trace needs operands of two digits, so 10 stands in for a shorter one.
    longest_trace = max(length(trace(kind, max(a, 10), max(b, 10))) for a, b in problems for kind in KINDS)
    limit = longest_trace + _SLACK
    frame = frame_of(model)
    prompts = [frame.prompt(a, b) for a, b in problems]
    # It runs a little past the limit, since a text may take fewer tokens when it is encoded again.
    texts = greedy(model, prompts, limit + _SLACK // 4, opening=frame.before)
    return [Reply(text, finished=length(text) < limit) for text in texts]


def ask_adapter(model: Model, adapter: Adapter, a: int, b: int) -> Worked:
    """One product, asked of a copy of the model with the adapter on."""
    (reply,) = ask(with_adapter(model, adapter), [(a, b)])
    return Worked(adapter.name, adapter.about.training.kind, a, b, reply)


def _test(job: jobs.Job, kind: str, problems: list[Operands], open_model: Callable[[], Model]) -> tuple[Reply, ...]:
    """The replies to the held-out problems. The model is opened only for a missing shard, and is then let go."""
    model = functools.cache(open_model)
    stage = f"Held-out problems: {NAMES[kind]}"
    return tuple(job.in_batches(stage, problems, _SHARD, Reply, lambda batch: ask(model(), batch)))


def _run_plan(model: Model, plan: AdapterPlan, job: jobs.Job) -> AdapterStudy:
    trained = {
        (kind, run): train_adapter(model, plan.training(kind, run), job.progress)
        for kind in KINDS
        for run in range(plan.runs)
    }
    problems = adapters.problems(plan.tests, plan.digits, plan.seed, held_out=True)
    replies = {BASE: _test(job, BASE, problems, partial(own_copy, model))}
    for kind in KINDS:
        replies[kind] = _test(job, kind, problems, partial(with_adapter, model, trained[kind, 0]))
    cosines = update_cosines([adapter.weights for adapter in trained.values()]).round(5).tolist()
    summaries = [Trained(adapter.name, kind, run, adapter.about.losses) for (kind, run), adapter in trained.items()]
    return AdapterStudy(model.identity, plan, tuple(problems), replies, tuple(summaries), tuple(map(tuple, cosines)))


def study_adapters(model: Model, size: AdapterPlan | str = "quick", progress: Progress = silent) -> AdapterStudy:
    """Run a plan or a preset, and save its adapters and its result. Calling it again resumes or reopens it.

    All work is done on copies of the model, one at a time, so `model` may be lazy and never reads its weights.
    """
    plan = AdapterPlan.named(size) if isinstance(size, str) else size
    name = study_name(model.identity, plan)
    study = ADAPTER_STUDIES.get_or_run(name, None, partial(_run_plan, model, plan), progress)
    for adapter in study.adapters:  # one of a reopened study may have been damaged or deleted since
        if not ADAPTERS.find(adapter.name):
            train_adapter(model, plan.training(adapter.kind, adapter.run), progress)
    return study
