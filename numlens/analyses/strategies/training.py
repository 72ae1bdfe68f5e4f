"""Train LoRA adapters through PEFT, test them and compare their updates, on copies of the model that nobody shares."""

import gc
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache as once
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
from numlens.core import cache, files, jobs
from numlens.core.files import Arrays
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
    found = []
    for a, b in adapters.problems(training.traces, training.digits, training.seed, held_out=False):
        found.append((a, b, text := traces.trace(training.kind, a, b)))
        if fault := checking.fault(training.kind, a, b, text):
            raise NumLensError(f"The {training.kind} trace of {a} × {b} is faulty: {fault} Please report this.")
    return found


def example(model: Model, a: int, b: int, text: str) -> Forced:
    """The question, and the trace as the whole reply. Only the reply and its end are learnt."""
    if (end := model.tokenizer.end) is None:
        raise ModelError(f"{model.name} has no end-of-text token to end a trace with. Choose another model.")
    found = forced(model, frame_of(model).prompt(a, b), text)
    return Forced([*found.ids, end], found.start)


class _Trainer:
    def __init__(self, copy: Model, training: AdapterTraining) -> None:
        self.copy, self.tuned = copy, _with_lora(copy, training.rank)
        self.weights = {name: p for name, p in self.tuned.named_parameters() if p.requires_grad}
        random = torch.Generator().manual_seed(training.seed)
        for name, weight in self.weights.items():
            if "lora_A" in name:  # PEFT's own distribution, from a seed that other threads cannot disturb
                reach = weight.shape[1] ** -0.5
                weight.data.copy_(torch.empty(weight.shape).uniform_(-reach, reach, generator=random))
        self.optimizer = torch.optim.Adam(self.weights.values(), training.rate, fused=True)
        self.losses: list[float] = []

    def step(self, batch: list[Forced], rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        weights, longest = list(self.weights.values()), max(len(one.ids) for one in batch)
        losses, slopes = differentiate(
            self.copy, batch, longest, lambda part: torch.cat(token_losses(self.copy, part)), weights
        )
        if not (loss := losses.mean()).isfinite():
            raise ModelError("The training loss is no longer finite. Lower the learning rate, or use float32.")
        for weight, slope in zip(weights, slopes, strict=True):
            weight.grad = slope.contiguous() / len(losses)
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
        state: dict[int, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            part, name = key.split()
            if part == "weight":
                self.weights[name].data.copy_(torch.from_numpy(array))
            else:
                state.setdefault(int(name), {})[part] = (
                    torch.tensor(array).squeeze(0) if part == "step" else torch.tensor(array)
                )
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


def train_adapter(model: Model, training: AdapterTraining, progress: Progress = silent) -> Adapter:
    """One pass over the traces with Adam, at a rate that falls linearly. The adapter is saved, and not trained twice.

    Calling it again after an interruption resumes, and gives the same weights as an unbroken run.
    """
    from peft import get_peft_model_state_dict

    name = name_of(model.identity, training)
    if saved := ADAPTERS.find(name):
        return Adapter.load(saved.path)
    written, steps = checked_traces(training), -(-training.traces // training.batch)
    stage = f"Training the {traces.LABELS[training.kind]} adapter, seed {training.seed}"
    with jobs.job("training", name, saves=True) as job:
        progress(stage, 0, steps)
        trainer, checkpoint = _Trainer(own_copy(model, "+training"), training), job.folder / "state.safetensors"
        with suppress(StoredFileError):
            trainer.restore(checkpoint)
        for step in range(len(trainer.losses), steps):
            batch = written[step * training.batch :][: training.batch]
            trainer.step([example(trainer.copy, *one) for one in batch], training.rate * (1 - step / steps))
            try:
                progress(stage, step + 1, steps)
            except Cancelled:
                trainer.save(checkpoint)
                raise
            if (step + 1) % CHECKPOINT_STEPS == 0 and step + 1 < steps:
                trainer.save(checkpoint)
        weights = get_peft_model_state_dict(trainer.tuned, save_embedding_layers=False)
        adapter = Adapter(
            AdapterHeader(model.identity, training, tuple(trainer.losses)), {k: _array(w) for k, w in weights.items()}
        )
        with ADAPTERS.saving(name) as path:
            adapter.save(path.parent)
    return adapter


def ask(model: Model, problems: Sequence[Operands]) -> list[Reply]:
    """Greedy replies, each free to work the product out in its own way."""

    def tokens(text: str) -> int:
        return len(model.tokenizer.encode(text)[0])

    limit = _SLACK + max(tokens(trace(kind, max(a, 10), max(b, 10))) for a, b in problems for kind in KINDS)
    prompts = [frame_of(model).prompt(a, b) for a, b in problems]
    texts = greedy(model, prompts, limit + _SLACK // 4, opening=frame_of(model).before)
    return [Reply(text, tokens(text) < limit) for text in texts]


def ask_adapter(model: Model, adapter: Adapter, a: int, b: int) -> Worked:
    """One product, asked of a copy of the model with the adapter on."""
    (reply,) = ask(with_adapter(model, adapter), [(a, b)])
    return Worked(adapter.name, adapter.about.training.kind, a, b, reply)


def _tested(job: jobs.Job, kind: str, problems: list[Operands], opened: Callable[[], Model]) -> tuple[Reply, ...]:
    """The model is opened only if some shard is missing, and is let go afterwards."""
    model, shape = once(opened), cache.adapter(list[Reply])

    def work(items: range) -> Arrays:
        return {"json": np.frombuffer(shape.dump_json(ask(model(), [problems[i] for i in items])), np.uint8)}

    shards = job.shards(f"Held-out problems: {NAMES[kind]}", len(problems), _SHARD, work)
    return tuple(reply for shard in shards for reply in shape.validate_json(shard["json"].tobytes()))


def study_adapters(model: Model, size: AdapterPlan | str = "quick", progress: Progress = silent) -> AdapterStudy:
    """Run a plan or a preset, and save its adapters and its result. After an interruption it resumes.

    All work is done on copies of the model, one at a time, so `model` may be lazy and never reads its weights.
    """
    size = AdapterPlan.named(size) if isinstance(size, str) else size
    name = study_name(model.identity, size)
    trainings = {(kind, run): size.training(kind, run) for kind in KINDS for run in range(size.runs)}
    if done := ADAPTER_STUDIES.find(name):
        for training in trainings.values():  # one may have been damaged or deleted since
            if not ADAPTERS.find(name_of(model.identity, training)):
                train_adapter(model, training, progress)
        return done.load()
    problems = adapters.problems(size.tests, size.digits, size.seed, held_out=True)
    with jobs.job("adapter study", model.identity, size, progress=progress, saves=True) as job:
        made = {place: train_adapter(model, training, progress) for place, training in trainings.items()}
        replies = {BASE: _tested(job, BASE, problems, lambda: own_copy(model))}
        for kind in KINDS:
            replies[kind] = _tested(job, kind, problems, partial(with_adapter, model, made[kind, 0]))
        cosines = update_cosines([one.weights for one in made.values()]).round(5).tolist()
        trained = [Trained(one.name, kind, run, one.about.losses) for (kind, run), one in made.items()]
        study = AdapterStudy(model.identity, size, tuple(problems), replies, tuple(trained), tuple(map(tuple, cosines)))
        with ADAPTER_STUDIES.saving(name) as path:
            files.write(path, files.to_json("adapters", study))
    return study
