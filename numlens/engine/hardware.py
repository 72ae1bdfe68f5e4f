"""Choose the device and dtype, and check that a model fits before loading it."""

import time
import warnings
from collections.abc import Callable
from functools import cache

import torch

from numlens.core import memory, scheduler
from numlens.engine import cuda, onednn
from numlens.engine.identity import BYTES, memory_needed, smaller_choice
from numlens.errors import ModelError

_DTYPE_NAMES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def devices() -> list[str]:
    """The names that torch takes here."""
    names = ["cpu"]
    if torch.cuda.is_available():
        names += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        names.append("cuda")
    if torch.backends.mps.is_available():
        names.append("mps")
    return names


def _require_device(requested: str) -> str:
    name = requested.lower()
    is_gpu = name.startswith("cuda")
    if name not in devices():
        fault = cuda.fault() if is_gpu else None
        why = f" {fault}" if fault else ""
        raise ModelError(f"This machine has no device {requested!r}.{why} Choose from: {', '.join(devices())}.")
    fault = cuda.fault(name) if is_gpu else None
    if fault:
        raise ModelError(fault)
    return name


def device_and_why(requested: str | None = None) -> tuple[str, str]:
    """CUDA is the default where it works. A GPU that torch cannot use is refused if asked for, and else warned of."""
    if requested not in (None, "auto"):
        return _require_device(str(requested)), "It was asked for."
    fault = cuda.fault()
    if fault:
        return "cpu", fault
    if torch.cuda.is_available():
        return "cuda", "torch finds a GPU, and has kernels for it."
    why = "No NVIDIA GPU is in sight."
    if torch.backends.mps.is_available():
        why += " Apple's GPU is used on request: --device mps."
    return "cpu", why


def choose_device(requested: str | None = None) -> str:
    """The device, with torch set up for it."""
    device, why = device_and_why(requested)
    if device.startswith("cuda"):
        cuda.configure()
    elif requested in (None, "auto") and cuda.fault():
        warnings.warn(f"NumLens runs on the CPU. {why}", stacklevel=1)
    return device


def choose_device_for(
    name: str,
    parameters: float,
    requested: str | None,
    dtype: str | None,
    narrow: bool = False,
    room: Callable[[str], float] | None = None,
) -> str:
    """As `choose_device`, but unless a GPU was asked for, a model that only the CPU holds runs there.

    `narrow` weights stay in 16 bits on a CPU. `room` gives a GPU's bytes, by default its free memory.
    """
    device = choose_device(requested)
    if requested not in (None, "auto") or device == "cpu":
        return device
    needed = memory_needed(parameters, choose_dtype(device, dtype))
    free = room(device) if room else free_memory(device)
    if needed <= free:
        return device
    held_on_cpu = "bfloat16" if narrow else choose_dtype("cpu", dtype)
    if not fits(parameters, "cpu", held_on_cpu):  # loading then says that it fits nowhere
        return device
    warnings.warn(
        f"{name} runs on the CPU: it needs about {needed / 1e9:.1f} GB on the GPU, which has {free / 1e9:.1f} GB free.",
        stacklevel=1,
    )
    return "cpu"


def choose_dtype(device: str, requested: str | None = None) -> str:
    """bfloat16 where the hardware has it: emulated, it is several times slower than float32."""
    if requested not in (None, "auto"):
        name = _DTYPE_NAMES.get(str(requested).lower(), str(requested).lower())
        if name not in BYTES:
            raise ModelError(f"Unknown dtype {requested!r}. Choose from: {', '.join(BYTES)}.")
        return name
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        native = device == "cpu" and any(features.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return "bfloat16" if native else "float32"


@cache
def multiply_rate(device: str, dtype: str) -> float:
    """Floating-point operations a second in a linear layer of a usual size, measured once."""
    rows = torch.ones(256, 2048, device=device, dtype=getattr(torch, dtype))
    layer = torch.nn.Linear(2048, 2048, bias=False, device=device, dtype=rows.dtype).requires_grad_(False)
    onednn.accelerate(layer)
    times = []
    with scheduler.turn():
        for _ in range(20):
            start = time.perf_counter()
            layer(rows)[0, 0].item()
            times.append(time.perf_counter() - start)
    return 2 * 256 * 2048**2 / min(times)  # the best: a browser is often drawing meanwhile


def free_memory(device: str) -> float:
    if device.startswith("cuda"):
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    if device == "mps":  # it shares the machine's memory, of which Metal grants a part
        return min(memory.available(), torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    return memory.available()


def fits(parameters: float, device: str, dtype: str) -> bool:
    return memory_needed(parameters, dtype) <= free_memory(device)


def require_memory(name: str, parameters: float, device: str, dtype: str) -> None:
    needed = memory_needed(parameters, dtype)
    free = free_memory(device)
    if needed > free:
        halved = ", use --dtype bfloat16 (half the size)" if dtype == "float32" else ""
        raise ModelError(
            f"Too little memory: {name} needs about {needed / 1e9:.1f} GB in {dtype}, and {device} has "
            f"{free / 1e9:.1f} GB free. Close other programs{halved} or choose {smaller_choice(name)}."
            f"{cpu_instead(parameters, device)}"
        )


def cpu_instead(parameters: float, device: str) -> str:
    """The end of a refusal on a GPU."""
    if not device.startswith("cuda"):
        return ""
    if fits(parameters, "cpu", "bfloat16"):
        return " Or run it on the CPU, which has room: --device cpu."
    return f" --device cpu would not help: the CPU has {free_memory('cpu') / 1e9:.1f} GB free."
