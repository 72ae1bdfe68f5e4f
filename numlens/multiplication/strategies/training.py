"""Train one LoRA adapter through PEFT, on a copy of the model that nobody else uses."""

import gc
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from numlens.engine.model import Model
from numlens.errors import Cancelled, ModelError, NumLensError, StoredFileError
from numlens.multiplication.strategies import checking, plan, stored, traces
from numlens.multiplication.strategies.asking import prompt
from numlens.multiplication.strategies.plan import Training
from numlens.multiplication.strategies.scoring import Forced, forced, token_losses
from numlens.multiplication.strategies.stored import Adapter, AdapterHeader
from numlens.progress import Progress, silent
from numlens.store import files, jobs, turns

#: A killed process loses at most this many steps. A cancelled one loses none.
CHECKPOINT_STEPS = 10


def own_copy(model: Model, mark: str = "") -> Model:
    """The model read again from disk. A `mark` keeps its results apart from the original's in the cache."""
    gc.collect()  # a tapped network holds cycles, and the last copy should go before this one comes
    copy = Model(model.checkpoint, model.identity.device, model.identity.dtype)
    copy.identity = replace(model.identity, fingerprint=model.identity.fingerprint + mark)
    return copy


def _with_lora(copy: Model, rank: int) -> Any:
    """Put LoRA on every linear layer of the blocks, in place."""
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(r=rank, lora_alpha=stored.SCALE * rank, target_modules="all-linear", task_type="CAUSAL_LM")
    return get_peft_model(copy.network, config).eval()


def with_adapter(model: Model, adapter: Adapter) -> Model:
    """A second copy of the model, with the adapter on. `model` stays as it is."""
    from peft import set_peft_model_state_dict

    made_for = adapter.about.model
    if made_for.fingerprint != model.identity.fingerprint:
        raise StoredFileError(f"This adapter was trained on {made_for.name}, not on {model.name}. Choose that model.")
    copy = own_copy(model, f"+{files.digest(adapter.weights)}")
    tuned = _with_lora(copy, adapter.about.training.rank)
    set_peft_model_state_dict(tuned, {name: torch.from_numpy(array) for name, array in adapter.weights.items()})
    tuned.requires_grad_(False)
    return copy


def checked_traces(training: Training) -> list[tuple[int, int, str]]:
    """The operands and text of an adapter's traces. A trace that the checker rejects stops the work."""
    found = []
    for a, b in plan.problems(training.traces, training.digits, training.seed, held_out=False):
        found.append((a, b, text := traces.trace(training.kind, a, b)))
        if fault := checking.fault(training.kind, a, b, text):
            raise NumLensError(f"The {training.kind} trace of {a} × {b} is faulty: {fault} Please report this.")
    return found


def example(model: Model, a: int, b: int, text: str) -> Forced:
    """The question, and the trace as the whole reply. Only the reply and its end are learnt."""
    if (end := model.tokenizer.end) is None:
        raise ModelError(f"{model.name} has no end-of-text token to end a trace with. Choose another model.")
    found = forced(model, prompt(model, a, b), text)
    return Forced([*found.ids, end], found.start)


class _Trainer:
    def __init__(self, copy: Model, training: Training) -> None:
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
        loss = torch.cat(token_losses(self.copy, batch)).mean()
        if not loss.isfinite():
            raise ModelError("The training loss is no longer finite. Lower the learning rate, or use float32.")
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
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


def _pausing(gradient: Tensor) -> None:
    turns.give_way()


def train_adapter(model: Model, training: Training, progress: Progress = silent) -> Adapter:
    """One pass over the traces with Adam, at a rate that falls linearly. The adapter is saved, and not trained twice.

    Calling it again after an interruption resumes, and gives the same weights as an unbroken run.
    """
    from peft import get_peft_model_state_dict

    name = stored.name_of(model.identity, training)
    with suppress(StoredFileError):
        return Adapter.load(stored.folder_of(name))
    written, steps = checked_traces(training), -(-training.traces // training.batch)
    stage = f"Training the {traces.LABELS[training.kind]} adapter, seed {training.seed}"
    with jobs.job("training", name) as job:
        progress(stage, 0, steps)
        trainer, checkpoint = _Trainer(own_copy(model, "+training"), training), job.folder / "state.safetensors"
        for weight in trainer.weights.values():  # the taps pause a forward pass, and these a backward one
            weight.register_hook(_pausing)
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
        adapter.save(stored.folder_of(name))
    return adapter
