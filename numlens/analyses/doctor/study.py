"""`doctor`: whether this machine's device computes what plain transformers does on the CPU, and how fast."""

import math
import platform
import re
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch

from numlens.analyses.doctor.checks import CHECKS, Case, Trial
from numlens.core import cache, memory
from numlens.engine import cuda, hardware, kernel
from numlens.engine.model import Model, load
from numlens.engine.reference import Reference, save_small_model
from numlens.progress import Progress, silent

#: The most that a result may differ from the reference, as a share of the reference's length.
TOLERANCES = {"float32": 1e-3, "float16": 0.05, "bfloat16": 0.25}
_RUNS = 3
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:|~)?[\\/]+(?:[^\\/\n'\":]+[\\/]+)+")


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    error: float | None  # as a share of the reference's length; None where there is a problem
    tolerance: float
    problem: str | None = None  # why there is no result to compare


@dataclass(frozen=True)
class Report:
    """What `doctor` found."""

    device: str
    why: str
    dtype: str
    model: str
    system: dict[str, str]
    checks: list[Check]
    #: Seconds, by check: the median of three runs and, under "first_" and its name, the run before those.
    timings: dict[str, float]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """What `numlens doctor --json` prints."""
        return {**asdict(self), "passed": self.passed}

    def __str__(self) -> str:
        """A report to paste into a bug."""
        about = {"device": f"{self.device}. {self.why}", "dtype": self.dtype, "model": self.model, **self.system}
        lines = [f"{name:<10}{text}" for name, text in about.items()]
        lines += ["", f"Against plain float32 on the CPU, with a tolerance of {self.checks[0].tolerance:g}:"]
        for check in self.checks:
            outcome = check.problem or f"relative error {check.error:.1e}"
            if check.name in self.timings:
                usual = 1e3 * self.timings[check.name]
                first = 1e3 * self.timings[f"first_{check.name}"]
                outcome += f", {usual:,.0f} ms (first run {first:,.0f} ms)"
            lines.append(f"{check.name:<10}{'ok' if check.passed else 'FAILED':<8}{outcome}")
        failed = ", ".join(check.name for check in self.checks if not check.passed)
        return "\n".join([*lines, "", f"Failed: {failed}." if failed else "All checks pass."])


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "from a checkout"


def _system(device: str) -> dict[str, str]:
    packages = ", ".join(f"{name} {_version(name)}" for name in ("numlens", "transformers"))
    system = {
        "software": f"{packages}, torch {torch.__version__}, Python {platform.python_version()}",
        "platform": f"{platform.system()} {platform.release()} {platform.machine()}",
        "cpu": f"{torch.cpu.get_capabilities().get('cpu_name') or platform.processor()}, "
        f"threads: {torch.get_num_threads()}, {memory.available() / 1e9:.1f} GB free",
    }
    for i, card in enumerate(cuda.cards()):
        system[f"gpu {i}"] = (
            f"{card.name}, driver {card.driver}, compute capability {card.capability / 10 or 'unknown'}"
        )
    if device.startswith("cuda"):
        build = f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
        free = hardware.free_memory(device)
        system["in use"] = f"{torch.cuda.get_device_name(device)}, {build}, {free / 1e9:.1f} GB free"
    return system


def _public(text: str) -> str:
    """The text with its paths cut to their last part, since a report is meant to be shared."""
    home = Path.home()
    if home.name:
        text = text.replace(str(home), "~")
    return _FOLDERS.sub("…/", text)


def _without_paths(progress: Progress, stage: str, done: int, total: int) -> None:
    progress(_public(stage), done, total)


def _failed(name: str, tolerance: float, error: Exception) -> Check:
    line = _public(str(error).strip().partition("\n")[0])
    return Check(name, False, None, tolerance, f"{type(error).__name__}: {line[:300]}")


def _measured(case: Case) -> tuple[float, list[float]]:
    """The worst relative error over some runs on the device, and each run's seconds."""
    errors = []
    seconds = []
    for _ in range(1 + _RUNS):
        start = time.perf_counter()
        result = case.on_device().cpu()  # which waits for the device
        seconds.append(time.perf_counter() - start)
        errors.append(float((result - case.expected).norm() / case.expected.norm()))
    if not all(map(math.isfinite, errors)):
        raise ArithmeticError("The result is not finite.")
    return max(errors), seconds


def _run(model: Model, progress: Progress) -> tuple[list[Check], dict[str, float]]:
    """The checks and their timings. Whatever the device raises is a finding."""
    tolerance = TOLERANCES[model.identity.dtype]
    reference = Reference(model.checkpoint)
    try:
        trial = Trial(model, reference)
    except Exception as error:
        return [_failed("load", tolerance, error)], {}
    checks: list[Check] = []
    timings = {}
    for name, case_of in CHECKS.items():
        progress("Checking", len(checks), len(CHECKS))
        try:
            worst, seconds = _measured(case_of(trial))
        except Exception as error:
            checks.append(_failed(name, tolerance, error))
            continue
        checks.append(Check(name, worst <= tolerance, worst, tolerance))
        timings[name] = median(seconds[1:])
        timings[f"first_{name}"] = seconds[0]
    return checks, timings


def doctor(
    model: str | None = None, *, device: str | None = None, dtype: str | None = None, progress: Progress = silent
) -> Report:
    """Check and time a margin, an edit, a gradient and a DAS step on the device that NumLens would choose.

    The default model is small and random, and needs no download. The reference holds a model on the CPU in float32.
    """
    requested = device
    device, why = hardware.device_and_why(requested)
    system = _system(device)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if model is None:
            save_small_model(Path(folder))
        loading = silent if model is None else partial(_without_paths, progress)
        opened = load(folder if model is None else model, device=requested, dtype=dtype, lazy=True, progress=loading)
        if opened.identity.device != device:
            device = opened.identity.device
            why = "The model does not fit the GPU."
        opened.identity = replace(opened.identity, revision=cache.VOLATILE)  # a cached pass would hide a fault
        checks, timings = _run(opened, progress)
        opened.drop_weights()
    if device == "cpu" and kernel.lanes():
        error = kernel.worst_error()
        checks.append(Check("kernel", error <= kernel.TOLERANCE, error, kernel.TOLERANCE))
    name = "a random Llama" if model is None else _public(opened.name)
    about = f"{name}, {opened.checkpoint.parameters:,} parameters"
    return Report(device, why, opened.identity.dtype, about, system, checks, timings)
