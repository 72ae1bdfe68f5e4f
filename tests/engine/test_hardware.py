"""What a GPU would do, by mocks."""

import subprocess
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from tiny import SMALL, plain_margin, untouched

import numlens
from numlens.core import memory
from numlens.engine import cuda, hardware, rows
from numlens.engine.model import CPU_ROW, SHORTEST_ROW
from numlens.engine.startup_model import opening_model
from numlens.errors import ModelError

CU130 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def machine(monkeypatch):
    """A machine with one card, as nvidia-smi and torch report it. torch's settings are put back afterwards."""

    def make(name, driver, capability, built_for="13.0", starts=True):
        def smi(command, **options):
            if "compute_cap" in command[1] and not capability:
                raise subprocess.CalledProcessError(2, command)
            return SimpleNamespace(stdout=", ".join(filter(None, (name, driver, capability))) + "\n")

        monkeypatch.setattr(cuda.subprocess, "run", smi)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", built_for)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CU130)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: name)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: map(int, capability.split(".")))
        cuda.cards.cache_clear()

    yield make
    cuda.cards.cache_clear()
    torch.backends.cuda.enable_cudnn_sdp(True)
    if hasattr(torch.backends, "python_native"):
        torch.backends.python_native.triton.enabled = True


@pytest.mark.parametrize(
    ("card", "said"),
    [
        (
            ("Tesla V100", "580.65", "7.0"),
            r"no kernels for the Tesla V100 \(compute capability 7.0\). Install the cu126",
        ),
        (("A100", "550.54.15", "8.0", "13.0", False), "driver 550.54.15, .* needs 580 or later. Install the cu126"),
        (("RTX 5090", "570.1", "12.0", "13.0", False), "Update the driver to 580 or later, and install the cu130"),
        (("Tesla T4", "470.82", "", "13.0", False), "Update the driver to 525 or later, and install the cu126"),
        (("RTX 4090", "581.15", "8.9", None, False), "without CUDA, so the RTX 4090 is idle. Install the cu130"),
        (("H100", "580.65", "9.0", "13.0", False), "CUDA does not start"),
        (("Tesla K80", "470.82", "3.7", "13.0", False), "No build of this torch"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_with_its_remedy(machine, card, said):
    machine(*card)
    with pytest.warns(UserWarning, match=f"runs on the CPU.*{said}"):
        assert hardware.choose_device() == "cpu"
    with pytest.raises(ModelError, match=said):
        hardware.choose_device("cuda")


@pytest.mark.filterwarnings("error")
def test_there_is_no_warning_for_a_gpu_that_the_user_hid_or_passed_over(machine, monkeypatch):
    machine("A100", "550.54", "8.0", starts=False)
    assert hardware.choose_device("cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.choose_device() == "cpu"


def test_cuda_is_set_up_by_a_torch_that_has_no_kernels_in_triton(machine, monkeypatch):
    machine("A card", "580.65", "9.0")
    monkeypatch.setattr(torch, "backends", SimpleNamespace(cuda=torch.backends.cuda))
    cuda.configure()
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.filterwarnings("ignore:Warning only once")
@pytest.mark.parametrize("capability", ["8.9", "9.0"])
def test_cuda_needs_no_flag_and_compiles_nothing_as_it_runs(machine, capability):
    registry = pytest.importorskip("torch._native.registry", reason="torch 2.11 has no kernels in Triton")

    def overrides():
        return [node.active for node in registry._graphs["bmm", "CUDA"]]

    # torch's own registration, which only a CUDA build makes.
    with pytest.MonkeyPatch.context() as patch:
        from torch._native import triton_utils
        from torch._native.ops.bmm_outer_product import triton_impl

        patch.setattr(triton_utils, "_check_runtime_available", lambda: (True, None))
        patch.setattr(triton_utils, "_version_is_sufficient", lambda: True)
        if ("bmm", "CUDA") not in registry._graphs:
            triton_impl.register_to_dispatch()
    machine("A card", "580.65", capability)
    assert overrides() == [True]
    assert hardware.choose_device() == "cuda"
    assert overrides() == [False]
    assert not torch.backends.cuda.cudnn_sdp_enabled()


class Short:
    """A model on a device that raises `error` for rows past its `room`."""

    row_tokens, fitting_row = CPU_ROW, staticmethod(lambda: CPU_ROW)

    def __init__(self, room, error=None):
        self.room, self.error, self.tried = room, error or torch.OutOfMemoryError("CUDA"), []

    @rows.shrinking
    def work(self):
        self.tried.append(self.row_tokens)
        if self.row_tokens > self.room:
            raise self.error


def test_rows_grow_again_after_a_shortage(monkeypatch):
    now = [1.0]
    monkeypatch.setattr(rows, "monotonic", lambda: now[0])
    model = Short(0)
    with pytest.raises(torch.OutOfMemoryError):
        rows.shrinking(Short.work)(model)
    model.room, model.tried = CPU_ROW, []
    model.work()
    now[0] += rows.SHORT_FOR + 1
    model.work()
    assert model.tried == [SHORTEST_ROW, CPU_ROW]


@pytest.mark.parametrize(
    ("message", "retries"),
    [
        ("MPS backend out of memory (MPS allocated: 7.50 GiB, max allowed: 8.00 GiB).", 2),
        ("Invalid buffer size: 9.54 GB", 2),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", 2),
        ("CUDA error: an illegal memory access was encountered", 0),
    ],
)
def test_a_plain_error_of_a_full_device_shrinks_rows_and_empties_its_cache(monkeypatch, message, retries):
    emptied = []
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: emptied.append(1))
    model = Short(CPU_ROW // 4, RuntimeError(message))
    with nullcontext() if retries else pytest.raises(RuntimeError):
        model.work()
    assert (len(model.tried), len(emptied)) == (retries + 1, retries)


def test_mps_has_only_the_memory_that_metal_grants(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 14e9)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 11e9)
    monkeypatch.setattr(torch.mps, "current_allocated_memory", lambda: 3e9)
    assert hardware.free_memory("mps") == 8e9


@pytest.fixture
def sized(machine, monkeypatch):
    """A machine with a card that has bfloat16, and so many free bytes on it and on the CPU."""

    def make(gpu, cpu):
        machine("RTX 3050", "580.65", "8.6")
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **options: True)
        monkeypatch.setattr(memory, "available", lambda: cpu)
        monkeypatch.setattr(hardware, "free_memory", lambda device: gpu if device.startswith("cuda") else cpu)

    return make


def test_a_model_that_only_the_cpu_holds_runs_there(sized):
    sized(gpu=1e9, cpu=16e9)
    with pytest.warns(UserWarning, match="runs on the CPU.*GPU, which has 1.0 GB"):
        model = numlens.load(SMALL, dtype="float32")
    order = numlens.compare(model, "3 km", "20 m").orders[0]
    assert order.margin == pytest.approx(plain_margin(untouched(model), order), abs=1e-3)
    with pytest.raises(ModelError, match="the CPU, which has room: --device cpu"):
        numlens.load(SMALL, device="cuda")
    sized(gpu=4e9, cpu=16e9)
    assert numlens.load(SMALL, lazy=True).identity.device == "cuda"
    sized(gpu=1e9, cpu=1e9)
    with pytest.raises(ModelError, match="--device cpu would not help"):
        numlens.load(SMALL)


@pytest.mark.parametrize(
    ("gpu", "cpu", "device", "name", "why"),
    [
        (4e9, 9e9, "auto", "smollm3", ""),
        (24e9, 6e9, "auto", "smollm3", ""),
        (6e9, 6e9, "auto", "smollm2", "6.0 GB are free; or 7.7 GB on the GPU"),
        (6e9, 64e9, "cuda", "smollm2", "the GPU, which has 6.0 GB free"),
        (24e9, 6e9, "cpu", "smollm2", "6.0 GB are free."),
    ],
)
def test_the_app_opens_on_the_best_model_that_a_device_holds(sized, monkeypatch, gpu, cpu, device, name, why):
    sized(gpu, cpu)
    monkeypatch.setenv("NUMLENS_DEVICE", device)
    opened, said = opening_model()
    assert (opened, bool(said)) == (name, bool(why))
    assert why in said


def test_the_apps_embedders_take_its_device(monkeypatch):
    from numlens.analyses.scales import page as scales

    monkeypatch.setenv("NUMLENS_DEVICE", "cpu")
    monkeypatch.setattr(scales, "find_embedder", lambda name: True)
    monkeypatch.setattr(scales, "load_embedder", lambda name, **options: options)
    assert scales._embedder("owner/embedder", False, scales.Models()) == {"device": "cpu"}
