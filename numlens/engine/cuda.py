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


def _ask_driver(*fields: str) -> list[list[str]]:
    """For each GPU, the values of these fields. There are none if the driver is absent or does not know a field."""
    command = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ") for line in output.splitlines()]
    return [row for row in rows if len(row) == len(fields)]


@cache
def cards() -> list[Card]:
    """The GPUs as their driver lists them, whatever torch sees."""
    rows = _ask_driver("name", "driver_version", "compute_cap")
    if not rows:  # an old driver
        return [Card(name, driver, 0) for name, driver in _ask_driver("name", "driver_version")]
    return [Card(name, driver, _major(capability.replace(".", ""))) for name, driver, capability in rows]


def _major(version: str) -> int:
    """The number before any full stop, or 0 if there is none."""
    digits = version.partition(".")[0].strip()
    return int(digits) if digits.isdigit() else 0


def _remedy(capability: int, driver: str) -> str:
    """Which build of torch to install, and whether the driver must be updated first."""
    least_drivers = {build: _DRIVERS[major] for build, (major, covered) in _BUILDS.items() if capability in covered}
    if not least_drivers:
        if capability:
            return "No build of this torch is known to serve it."
        least_drivers = {"cu126": _DRIVERS[12]}
    installed = _major(driver)
    runnable = [build for build, least in least_drivers.items() if not installed or installed >= least]
    if runnable:
        build = runnable[0]
        step = "Install"
    else:
        build = next(iter(least_drivers))
        step = f"Update the driver to {least_drivers[build]} or later, and install"
    return f"{step} the {build} build of torch {torch.__version__.partition('+')[0]}, as pytorch.org/get-started says."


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
        capability = 10 * major + minor
        if torch.version.hip or _has_kernels(capability):
            return None
        driver = cards()[0].driver if cards() else ""
        return (
            f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(device)} (compute "
            f"capability {major}.{minor}). {_remedy(capability, driver)}"
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not cards():
        return None
    name, driver, capability = cards()[0]
    if not torch.version.cuda:
        return f"torch {torch.__version__} is built without CUDA, so the {name} is idle. {_remedy(capability, driver)}"
    least = _DRIVERS.get(_major(torch.version.cuda), 0)
    if 0 < _major(driver) < least:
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
    python_native = getattr(torch.backends, "python_native", None)  # torch 2.11 has no such kernels
    if python_native and python_native.triton.enabled:
        python_native.triton.enabled = False
    # cuDNN's attention, the first choice on an H100, builds a plan for each new shape, and most rows have one.
    torch.backends.cuda.enable_cudnn_sdp(False)
