"""oneDNN's products, pre-packed weights, attention by products and the read-out, each against the plain way."""

import pickle
import sys

import processor
import psutil
import pytest
import torch
from tiny import SMOL, plain_margin, untouched

import numlens
from numlens.core import memory
from numlens.engine import attention, hardware, onednn, readout
from numlens.engine.identity import memory_needed
from numlens.engine.untrained import with_random_weights
from numlens.engine.writes import Writes
from numlens.task import scoring
from numlens.task.questions import ask, count_tokens, run, run_rows

pytestmark = pytest.mark.usefixtures("no_cache")
needs_prepacking = pytest.mark.skipif(
    sys.platform != "linux" or not processor.has("avx512bw"), reason="weights are pre-packed on Linux, with AVX-512"
)
BARE = numlens.Prompt(examples=False, terminator="\n")


@pytest.fixture(scope="module")
def smol():
    return numlens.load(SMOL, dtype="bfloat16", device="cpu")


@pytest.mark.skipif(not processor.has("avx2"), reason="oneDNN is used on x86")
@pytest.mark.parametrize("torch_keeps_up", [False, True])
def test_onednn_linear_equals_torch_forwards_and_backwards(torch_keeps_up, monkeypatch):
    monkeypatch.setattr(onednn, "torch_keeps_up", lambda: torch_keeps_up)
    torch.manual_seed(0)
    plain, fast = torch.nn.Linear(24, 40).requires_grad_(False), torch.nn.Linear(24, 40).requires_grad_(False)
    fast.load_state_dict(plain.state_dict())
    onednn.accelerate(fast)
    assert "forward" in vars(fast)
    rows = torch.randn(2, 5, 24, requires_grad=True)
    torch.testing.assert_close(fast(rows), plain(rows))
    assert fast(rows[:, :0]).shape == (2, 0, 40)
    torch.testing.assert_close(*(torch.autograd.grad(layer(rows).sin().sum(), rows)[0] for layer in (fast, plain)))


def _mlp_and_gradient(network):
    rows = torch.randn(3, 576, generator=torch.Generator().manual_seed(0)).to(network.dtype).requires_grad_()
    output = network.model.layers[3].mlp(rows)
    (gradient,) = torch.autograd.grad(output, rows, output.detach())
    return output.float(), gradient.float()


@needs_prepacking
def test_a_download_is_prepacked_by_default_and_agrees_with_plain_float32(smol):
    assert onednn.is_prepacked(smol.tapped)
    reference = untouched(smol)
    for ours, theirs in zip(_mlp_and_gradient(smol.tapped), _mlp_and_gradient(reference), strict=True):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
    for order in numlens.compare(smol, "110 cm", "1.2 m", prompt=BARE).orders:
        assert order.margin == pytest.approx(plain_margin(reference, order), abs=2 * smol.identity.noise)


def _resident_share(model):
    """How much of the map of its file is in memory, by the system's own list."""
    address = model.tapped.model.layers[3].mlp.up_proj.weight.data_ptr()
    for region in psutil.Process().memory_maps(grouped=False):
        start, end = (int(edge, 16) for edge in region.addr.split("-"))
        if start <= address < end:
            assert region.path == str(model.checkpoint.files[0].resolve())
            return region.rss / region.size
    raise LookupError


@needs_prepacking
def test_prepacked_weights_are_held_once_also_after_gradients_and_votes(smol):
    table_share = smol.tapped.lm_head.weight.numel() / smol.checkpoint.parameters  # its rows are looked up
    assert numlens.compare(smol, "8 km", "20 m", prompt=BARE).neurons
    assert _resident_share(smol) < table_share + 0.15
    layers = torch.arange(smol.layers).numpy()
    Writes(smol.tapped).lens(layers, layers)
    assert _resident_share(smol) < table_share + 0.15


@needs_prepacking
def test_an_edit_of_a_prepacked_weight_is_kept_and_never_reaches_the_file(smol, monkeypatch):
    room = memory_needed(1.1 * smol.checkpoint.parameters, "bfloat16")
    monkeypatch.setattr(hardware, "free_memory", lambda _: room)
    model = numlens.load(SMOL, dtype="bfloat16", device="cpu")
    model.network.model.layers[3].mlp.down_proj.weight.view(torch.int16).numpy()[:] = 0
    assert not onednn.is_prepacked(model.tapped)
    for _ in range(2):  # the first backward pass would release the edited pages
        assert not any(values.any() for values in _mlp_and_gradient(model.tapped))
    assert all(values.any() for values in _mlp_and_gradient(smol.tapped))
    assert pickle.dumps(model.network.model.layers[3].self_attn.k_proj)  # as `torch.save` of a whole network needs


@needs_prepacking
def test_random_weights_are_not_multiplied_as_the_prepacked_trained_ones(smol):
    layer = with_random_weights(smol).tapped.model.layers[3].mlp.up_proj
    rows = torch.ones(2, 576, dtype=torch.bfloat16)
    torch.testing.assert_close(layer(rows), torch.nn.functional.linear(rows, layer.weight), atol=0.02, rtol=0.02)


def test_a_folder_is_not_prepacked_since_it_may_be_saved_into(llama):
    assert not onednn.is_prepacked(numlens.load(llama.name, dtype="bfloat16", device="cpu").tapped)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize(("groups", "scale"), [(6, None), (2, 0.4)])
def test_attention_by_products_equals_the_fused_kernel_forwards_and_backwards(dtype, tolerance, groups, scale):
    torch.manual_seed(0)
    query = torch.randn(1, 5, 6, 8, dtype=dtype).transpose(1, 2).requires_grad_()
    key = torch.randn(1, groups, 9, 8, dtype=dtype, requires_grad=True)
    value = torch.randn(1, groups, 9, 4, dtype=dtype, requires_grad=True)
    mask = torch.full((1, 1, 5, 9), -torch.inf, dtype=dtype).triu(3)
    assert attention.products_are_faster(query, key, mask)
    ours = attention.by_products(query, key, value, mask, scale)
    fused = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True)
    theirs = fused.transpose(1, 2)
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance)
    gradients = [torch.autograd.grad(output.sin().sum(), (query, key, value)) for output in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=2 * tolerance, rtol=tolerance)


def test_a_refined_logit_is_exact_and_gets_its_gradient_once_however_often_it_is_listed(smol):
    row = torch.randn(1, 576, generator=torch.Generator().manual_seed(0)).bfloat16().requires_grad_()
    top = int(readout.logits(smol.tapped, row, [[0]]).argmax())
    refined = readout.logits(smol.tapped, row, [[top, top]])[0, top]
    exact = readout.logits_of(smol.tapped, row, [[top]])[0, 0]
    torch.testing.assert_close(refined, exact)
    torch.testing.assert_close(*(torch.autograd.grad(logit, row)[0] for logit in (refined, exact)))


def test_questions_that_are_scored_in_parts_get_the_same_scores(llama, monkeypatch):
    prompt = numlens.Prompt(examples=False, terminator=None)
    pairs = [numlens.read_pair(*texts) for texts in [("9", "9.9"), ("8 km", "20 m"), ("1.2 m", "1.2 mm")]]
    placed = run(llama, [ask(llama, prompt, pair) for pair in pairs])
    together = scoring.score_unedited(llama, placed)
    monkeypatch.setattr(memory, "LARGEST_KEPT_BLOCK", 1)
    apart = scoring.score_unedited(llama, placed)
    assert apart.tops == together.tops
    torch.testing.assert_close(apart.logprobs, together.logprobs)


def test_a_small_rest_joins_the_last_row_and_a_large_one_has_its_own(llama, monkeypatch):
    questions = [ask(llama, BARE, numlens.read_pair(f"{numeral} km", "20 m")) for numeral in range(1, 9)]
    monkeypatch.setattr(llama, "row_tokens", count_tokens(llama, questions[:4]))
    assert [len(row) for row in run_rows(llama, questions[:5])] == [5]
    assert [len(row) for row in run_rows(llama, questions)] == [4, 4]
