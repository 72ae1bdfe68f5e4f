"""Why torch cannot use an NVIDIA GPU, and the settings that it needs where it can."""

import os
import subprocess
from functools import cache
from typing import NamedTuple

import torch

#: The oldest NVIDIA driver that each major version of CUDA runs on.
_DRIVERS = {12: 525, 13: 580}
#: torch's builds that between them serve the most GPUs: their CUDA, and the compute capabilities that they cover.
_BUILDS = {"cu130": (13, range(75, 130)), "cu126": (12, range(50, 100))}


class Card(NamedTuple):
    name: str
    driver: str
    capability: int  # 70 for 7.0; 0 where the driver does not say


def _ask_driver(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        lines = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    return [row for line in lines if len(row := line.split(", ")) == len(fields.split(","))]


@cache
def cards() -> list[Card]:
    """The GPUs as their driver lists them, whatever torch sees."""
    rows = _ask_driver("name,driver_version,compute_cap") or [[*row, ""] for row in _ask_driver("name,driver_version")]
    return [Card(name, driver, _number(capability.replace(".", ""))) for name, driver, capability in rows]


def _number(text: str) -> int:
    """The part before any full stop, or 0."""
    return int(whole) if (whole := text.partition(".")[0].strip()).isdigit() else 0


def _remedy(capability: int, driver: str) -> str:
    serving = {build: _DRIVERS[major] for build, (major, covered) in _BUILDS.items() if capability in covered}
    if capability and not serving:
        return "No build of this torch is known to serve it."
    serving = serving or {"cu126": _DRIVERS[12]}
    runs = [build for build, least in serving.items() if not _number(driver) or _number(driver) >= least]
    build = runs[0] if runs else next(iter(serving))
    first = "Install" if runs else f"Update the driver to {serving[build]} or later, and install"
    return f"{first} the {build} build of torch {torch.__version__.partition('+')[0]}, as pytorch.org/get-started says."


def _has_kernels(capability: int) -> bool:
    """A binary runs on later GPUs of its major version, and PTX on any later one."""
    for kind, _, version in (arch.partition("_") for arch in torch.cuda.get_arch_list()):
        built = int(version.rstrip("af"))
        if built <= capability and (kind == "compute" or built // 10 == capability // 10):
            return True
    return False


def fault(device: str = "cuda") -> str | None:
    """Why this GPU cannot be used, and what to install. None if it can, if there is none, or if the user hid it."""
    if torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability(device)
        if torch.version.hip or _has_kernels(10 * major + minor):
            return None
        return (
            f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(device)} (compute "
            f"capability {major}.{minor}). {_remedy(10 * major + minor, cards()[0].driver if cards() else '')}"
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not cards():
        return None
    name, driver, capability = cards()[0]
    if not torch.version.cuda:
        return f"torch {torch.__version__} is built without CUDA, so the {name} is idle. {_remedy(capability, driver)}"
    if 0 < _number(driver) < (least := _DRIVERS.get(_number(torch.version.cuda), 0)):
        return (
            f"The {name} has driver {driver}, and torch {torch.__version__} needs {least} or later. "
            f"{_remedy(capability, driver)}"
        )
    return (
        f"The {name} has driver {driver}, but CUDA does not start. Check CUDA_VISIBLE_DEVICES, and restart "
        "the machine if the driver was just updated."
    )


def configure() -> None:
    """Keep torch from compiling as it runs. Both settings hold for the whole process."""
    # A batched product of inner size 1, as in DAS's backward pass, would go to Triton, which needs a C compiler.
    if (triton := torch.backends.python_native.triton).enabled:  # type: ignore[attr-defined]
        triton.enabled = False
    # cuDNN's attention, the first choice on an H100, builds a plan for each new shape, and most rows have one.
    torch.backends.cuda.enable_cudnn_sdp(False)
