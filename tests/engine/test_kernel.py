"""The compiled product, against torch's in float64."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import processor
import pytest
import torch
from tiny import SMALL

import numlens
from numlens.engine import kernel, tiles

pytestmark = pytest.mark.skipif(not processor.has("avx2"), reason="the kernel is for Linux, with AVX2 or AVX-512")
LANES = 16 if processor.has("avx512bw") else 8


def drawn(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def test_there_is_a_kernel_as_wide_as_the_processor_and_products_use_it(monkeypatch):
    assert kernel.lanes() == LANES
    monkeypatch.setattr(kernel, "product", lambda rows, weight: torch.zeros(len(rows), len(weight)))
    assert not tiles.product(drawn(5, 128), drawn(64, 128, dtype=torch.bfloat16)).any()


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("dtype", "inputs"), [(torch.bfloat16, 384), (torch.float16, 192)])
@pytest.mark.parametrize("lanes", [8, 16])
def test_it_equals_a_plain_product_for_any_number_of_rows(lanes, dtype, inputs, transposed, monkeypatch):
    if lanes > LANES:
        pytest.skip("no AVX-512")
    monkeypatch.setattr(kernel, "lanes", lambda: lanes)
    # A window on a larger matrix, at an odd address: the weight's stride is not its width.
    weight = drawn(400, 401, dtype=dtype)
    weight = (weight.t() if transposed else weight)[3 : 3 + 320, 1 : 1 + inputs]
    for count in [*range(2 * 24 + 2), 384, 385, 800]:
        rows = drawn(count, inputs)
        expected = (rows.double() @ weight.double().T).float()
        torch.testing.assert_close(kernel.product(rows, weight), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_every_finite_weight_is_widened_exactly(dtype):
    weight = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).nan_to_num(0, 0, 0).view(-1, 128)
    assert torch.equal(kernel.product(torch.eye(128), weight), weight.float().T)


def test_an_overflow_stays_in_its_row():
    rows, weight = drawn(3, 128), drawn(64, 128, dtype=torch.bfloat16)
    rows[1, 5] = torch.inf
    assert kernel.product(rows, weight).isfinite().all(1).tolist() == [True, False, True]


def test_a_row_gets_the_same_bits_alone_in_company_and_on_any_threads(monkeypatch):
    rows, weight = drawn(70, 256), drawn(1024, 256, dtype=torch.bfloat16)
    together = kernel.product(rows, weight)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    with ThreadPoolExecutor(4) as visitors:
        alone = list(visitors.map(lambda row: kernel.product(row[None], weight), rows))
    assert torch.equal(torch.cat(alone), together)


def test_what_it_would_misread_goes_to_the_tiles_or_is_refused():
    rows, weight = drawn(5, 128), drawn(130, 256, dtype=torch.bfloat16)
    for odd in (weight[:, :128], weight[:64, ::2]):
        assert not kernel.serves(odd)
        torch.testing.assert_close(tiles.product(rows, odd), rows @ odd.float().T, atol=1e-4, rtol=0)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        tiles.product(rows, weight[:64])


def test_it_runs_on_threads_with_small_stacks():
    script = (
        "import torch; from numlens.engine import kernel; torch.set_num_threads(3)\n"
        "print(kernel.product(torch.ones(384, 256), torch.ones(4096, 256).bfloat16()).unique().tolist())"
    )
    environment = {**os.environ, "OMP_STACKSIZE": "64K"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "[256.0]"


def test_a_kernel_that_is_wrong_on_this_processor_is_not_used_and_fails_the_doctor(monkeypatch):
    multiply = kernel._multiply
    monkeypatch.setattr(kernel, "_multiply", lambda rows, weight: multiply(rows, weight).roll(1, 0))
    monkeypatch.setattr(kernel, "_trusted", cache(kernel._trusted.__wrapped__))
    monkeypatch.setattr("numlens.analyses.doctor.study.CHECKS", {})
    rows, weight = drawn(5, 128), drawn(64, 128, dtype=torch.bfloat16)
    with pytest.warns(UserWarning, match="a slower one is used"):
        torch.testing.assert_close(tiles.product(rows, weight), rows @ weight.float().T, atol=1e-4, rtol=0)
    assert str(numlens.doctor(SMALL, device="cpu", dtype="float32")).endswith("Failed: kernel.")
