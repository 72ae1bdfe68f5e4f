"""What the rows share: the model, pairs that nothing has run yet, a clock, and the check of a peer's margins."""

import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar
from unittest import mock

import numpy as np
import psutil
import torch

import numlens
from numlens.analyses.subspaces.fitting import fit
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.plan import Place
from numlens.core import home
from numlens.engine.model import Model
from numlens.fitted.subspace_library import find_subspaces, usual_layer
from numlens.quantities import Pair
from numlens.task.provenance import Provenance

T = TypeVar("T")

#: For DAS against pyvene, which scores one token.
PROMPT = numlens.Prompt(examples=True, terminator="\n")
FEWEST_FAMILIES = 20


class Disagreement(Exception):
    """A peer computed something else, so its time says nothing."""


def timed(work: Callable[[], T]) -> tuple[float, T]:
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return time.perf_counter() - start, result


def texts(pair: Pair) -> tuple[str, str]:
    return pair.first.text, pair.second.text


@contextmanager
def scratch_home(cache: bool = False) -> Iterator[Path]:
    """No saved study to reopen, and the result cache off or empty. The user's fitted files are copied."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(home.folder("fitted"), Path(folder) / "fitted")
        with mock.patch.dict(os.environ, NUMLENS_HOME=folder, NUMLENS_CACHE="on" if cache else "off"):
            yield Path(folder)


def hardware_line(model: Model) -> str:
    identity = model.identity
    cpu = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    gpu = f"{torch.cuda.get_device_name(identity.device)}; " if identity.device.startswith("cuda") else ""
    return (
        f"{model.called} in {identity.dtype} on {identity.device}. "
        f"{gpu}{cpu} ({torch.backends.cpu.get_cpu_capability()}), "
        f"{torch.get_num_threads()} threads, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB; torch {torch.__version__}."
    )


@dataclass
class Session:
    opened: Model  # its weights are read on the first use of `model`
    rounds: int = 9
    slow_rounds: int = 3
    sweep_pairs: int = 72
    harness_pairs: int = 12
    das_batch: int = 2
    _stream: Iterator[Pair] = field(default_factory=lambda: numlens.Recipe(seed=7).stream())

    @property
    def prompt(self) -> numlens.Prompt:
        return numlens.Prompt.suiting(self.opened.called)

    @cached_property
    def model(self) -> Model:
        """Loaded, with the examples' keys and values computed."""
        numlens.compare(self.opened, *texts(self.fresh(1)[0]), prompt=self.prompt)
        return self.opened

    @cached_property
    def subspaces(self) -> numlens.Subspaces:
        """The prepared ones or, without any, untrained ones at the middle layer, which take as long to apply."""
        prepared = find_subspaces(Provenance(self.model.identity, self.prompt))
        if prepared:
            return prepared
        plan = numlens.Plan(usual_layer(self.model, self.prompt), families=FEWEST_FAMILIES, steps=0)
        return fit(Lab(self.model, self.prompt, [Place(plan.layer, plan.token)]), plan)

    def fresh(self, n: int) -> list[Pair]:
        return list(islice(self._stream, n))

    def agreed(self, peer: str, theirs: Sequence[float], ours: Sequence[float], slack: float = 0) -> float:
        """The largest difference, which must be within the two sides' noise."""
        difference = float(np.abs(np.subtract(theirs, ours)).max())
        allowed = 2 * self.opened.identity.noise + slack
        if not difference <= allowed:
            raise Disagreement(f"{peer} differs from NumLens by {difference:.4f} nats; the limit is {allowed:g}.")
        return difference
