"""Strategy adapters: the plan of a study, and each adapter as a folder that PEFT loads and NumLens versions."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from numlens.analyses.strategies.traces import LABELS
from numlens.core import cache, files, scheduler
from numlens.core.files import Arrays
from numlens.core.keeping import keeping_earlier
from numlens.core.limits import Limit, within
from numlens.core.store import Entry, Store
from numlens.engine.identity import Identity
from numlens.errors import InputError
from numlens.prose import counted

MAX_RUNS = 8

Traces = Annotated[int, Limit(1, 20_000, "The traces must be from {low} to {high}")]
Tests = Annotated[int, Limit(2, 2_000, "The held-out tests must be from {low} to {high}")]
Runs = Annotated[int, Limit(2, MAX_RUNS, "The runs must be from {low} to {high}")]
Rank = Annotated[int, Limit(1, 256, "The rank must be from {low} to {high}")]
Digits = Annotated[int, Limit(2, 6, "The digits must be from {low} to {high}")]
Batch = Annotated[int, Limit(1, 16, "The batch must be from {low} to {high}")]
Seed = Annotated[int, Limit(0, 10**6, "The seed must be from {low} to {high}")]
#: By a plan's setting, its limited type.
LIMITS = {"traces": Traces, "tests": Tests, "runs": Runs, "rank": Rank, "digits": Digits, "batch": Batch, "seed": Seed}
#: Of the 3,321 products of two-digit operands without a zero, a fifth are held out.
_TWO_DIGIT_LIMITS = {"traces": 2_000, "tests": 500}

WEIGHTS = "adapter_model.safetensors"
CONFIG = "adapter_config.json"
#: The update is SCALE · B·A: LoRA's alpha is twice the rank.
SCALE = 2

Operands = tuple[int, int]


@dataclass(frozen=True)
class AdapterTraining:
    """All that one adapter depends on, beside its model."""

    kind: str
    seed: int  # of its problems, their order and the initial A
    traces: int
    digits: int
    rank: int
    batch: int
    rate: float


@dataclass(frozen=True)
class AdapterPlan:
    """The size of an adapter study."""

    traces: int = 24  # for each adapter, seen once
    tests: int = 16  # held-out problems
    runs: int = 2  # adapters of each kind
    rank: int = 32
    digits: int = 2  # operands have from two digits to this many
    batch: int = 2
    rate: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        for setting, limited_type in LIMITS.items():
            within(limited_type, getattr(self, setting))
        if self.digits == 2:
            for setting, most in _TWO_DIGIT_LIMITS.items():
                if getattr(self, setting) > most:
                    raise InputError(
                        f"Two-digit operands give at most {most:,} {setting}. Ask for fewer, or more digits."
                    )
        if not 0 < self.rate <= 0.1:
            raise InputError("The learning rate must be above 0 and at most 0.1.")

    @staticmethod
    def named(preset: str, **changes: Any) -> "AdapterPlan":
        """A preset, with those of `changes` that are not None."""
        if preset not in PRESETS:
            raise InputError(f"Unknown preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
        return replace(PRESETS[preset], **{name: value for name, value in changes.items() if value is not None})

    def training(self, kind: str, run: int) -> AdapterTraining:
        """Within a run, all kinds share their problems and initial weights. Each run draws its own."""
        seed = self.seed * MAX_RUNS + run
        return AdapterTraining(kind, seed, self.traces, self.digits, self.rank, self.batch, self.rate)


PRESETS = {
    "quick": AdapterPlan(),
    "standard": AdapterPlan(traces=200, tests=100, batch=4, rate=5e-4),
    "paper": AdapterPlan(traces=1000, tests=200, runs=3, digits=3, batch=8, rate=2e-4),
}


def is_held_out(a: int, b: int) -> bool:
    """Whether a product is in the fixed fifth that no adapter trains on, in either order and whatever the seed."""
    return hashlib.sha256(f"{min(a, b)} {max(a, b)}".encode()).digest()[0] % 5 == 0


def problems(n: int, digits: int, seed: int, *, held_out: bool) -> list[Operands]:
    """Distinct products. Operands have no zero digit, so that each strategy has all its steps to do."""
    rng = np.random.default_rng([seed, held_out])

    def draw_operand(length: int) -> int:
        return int("".join(map(str, rng.integers(1, 10, length))))

    in_either_order: dict[frozenset[int], Operands] = {}
    while len(in_either_order) < n:
        a, b = map(draw_operand, rng.integers(2, digits + 1, size=2))
        if is_held_out(a, b) == held_out:
            in_either_order.setdefault(frozenset((a, b)), (a, b))
    return list(in_either_order.values())


@dataclass(frozen=True)
class AdapterHeader:
    model: Identity
    training: AdapterTraining
    losses: tuple[float, ...]  # of each step, before it: nats a token


@dataclass(frozen=True)
class Adapter:
    about: AdapterHeader
    weights: Arrays  # under PEFT's names

    @property
    def name(self) -> str:
        return name_of(self.about.model, self.about.training)

    def config(self) -> dict[str, Any]:
        """The fields of PEFT's `LoraConfig`."""
        rank = self.about.training.rank
        return {
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": self.about.model.name,
            "r": rank,
            "lora_alpha": SCALE * rank,
            "target_modules": sorted({re.sub(r".*\.(\w+)\.lora_.*", r"\1", key) for key in self.weights}),
        }

    def save(self, folder: str | Path) -> None:
        with keeping_earlier(Path(folder) / CONFIG) as place:
            files.write(place, json.dumps(self.config(), indent=2).encode())
        with keeping_earlier(Path(folder) / WEIGHTS) as place:
            files.save_arrays(place, "adapter", self.about, self.weights)

    @staticmethod
    def load(where: str | Path) -> "Adapter":
        """From a folder, its weights file, or a saved adapter's name or title."""
        with suppress(OSError, ValueError, RuntimeError):  # no path at all
            given = Path(where).expanduser()
            for path in (given / WEIGHTS, given, ADAPTERS.path(str(where))):
                if path.is_file():
                    return Adapter(*files.load_arrays(path, "adapter", AdapterHeader))
        return Adapter.load(ADAPTERS.require(str(where)).path)


def name_of(model: Identity, training: AdapterTraining) -> str:
    return f"{training.kind}-seed{training.seed}-{cache.digest(model.fingerprint, model.dtype, training)[:8]}"


def study_name(model: Identity, plan: AdapterPlan) -> str:
    return f"adapters-{cache.digest(model.fingerprint, model.dtype, plan)[:12]}"


def _header(path: Path) -> AdapterHeader:
    return files.load_arrays(path, "adapter", AdapterHeader)[0]


def _entry(about: AdapterHeader) -> Entry:
    training = about.training
    title = f"Adapter: {LABELS.get(training.kind, training.kind)}"
    size = f"rank {training.rank}, {counted(training.traces, 'trace')} of seed {training.seed}"
    return Entry(title, about.model.name, size=size, identities=(about.model,))


#: This store reads headers alone, since weights take tens of megabytes. `Adapter.load` reads those.
ADAPTERS = Store("adapter", "adapters", f"{{}}/{WEIGHTS}", _header, _entry)


def update_cosines(adapters: Sequence[Arrays]) -> np.ndarray:
    """(adapters, adapters): the cosines between their weight updates B·A, over all layers together.

    Comparing A and B themselves would not do, since an update is the same for BM and M⁻¹A. Yet no B·A is formed:
    ⟨B₁A₁, B₂A₂⟩ is the sum of the entries of (B₁ᵀB₂) ∘ (A₁A₂ᵀ). The adapters must have one rank.
    """
    count = len(adapters)
    inner_products = np.zeros((count, count))
    for name in adapters[0]:
        if ".lora_A." not in name:
            continue
        scheduler.give_way()
        downs = np.vstack([weights[name] for weights in adapters])  # (adapters × rank, inputs)
        ups = np.hstack([weights[name.replace(".lora_A.", ".lora_B.")] for weights in adapters])
        rank = len(downs) // count
        blocks = ((ups.T @ ups) * (downs @ downs.T)).reshape(count, rank, count, rank)
        inner_products += blocks.sum(axis=(1, 3), dtype=np.float64)
    norms = np.sqrt(inner_products.diagonal())
    return inner_products / np.outer(norms, norms)
