import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import processor
import psutil
import pytest
import torch
from tiny import GPT2, SMOL, plain_margin

import numlens
from numlens.comparison.questions import ask, run
from numlens.comparison.scoring import edited_margins
from numlens.engine import hardware, onednn
from numlens.engine.identity import memory_needed
from numlens.engine.traces import Edit
from numlens.engine.tree import Tree
from numlens.engine.untrained import with_random_weights

pytestmark = pytest.mark.usefixtures("no_cache")


def test_a_node_sees_its_ancestors_alone():
    tree = Tree()
    assert tree.add([7, 8, 9]) == [0, 1, 2]
    assert tree.add([7, 5]) == [0, 3]
    assert tree.visibility(range(4))[3].tolist() == [True, False, False, True]
    assert tree.split(wanted=[2, 3], changed=[1]) == ([0, 3], [1, 2])


def test_no_edit_outlives_an_exception(llama):
    before = numlens.compare(llama, "3 km", "20 m")
    (placed,) = run(llama, [ask(llama, numlens.Prompt(), before.pair)])

    def fail(residual):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edited_margins(llama, [(placed, [Edit(1, placed.site, lambda r: r * 9), Edit(3, placed.site, fail)])])
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in llama.tapped.modules())
    assert plain_margin(llama.tapped, before.orders[0]) == pytest.approx(before.margin, abs=1e-3)
    with ThreadPoolExecutor(1) as other:  # nor does the lock
        assert other.submit(numlens.compare, llama, "4 km", "20 m").result(timeout=60).margin != before.margin


def test_threads_get_what_each_would_get_alone(llama):
    def edited(i):
        return numlens.compare(llama, f"{i % 3 + 1} km", "20 m", shift={"unit": i}, ablate=[(0, i)]).edited.margin

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(edited, range(12)))
    assert together == pytest.approx([edited(i) for i in range(12)], abs=1e-4)
    assert len(set(together)) == 12


@pytest.mark.skipif(not processor.has("avx2"), reason="oneDNN is used on x86")
@pytest.mark.parametrize("prepack", [False, True])
def test_onednn_linear_equals_torch_forwards_and_backwards(prepack):
    torch.manual_seed(0)
    plain, fast = torch.nn.Linear(24, 40).requires_grad_(False), torch.nn.Linear(24, 40).requires_grad_(False)
    fast.load_state_dict(plain.state_dict())
    onednn.accelerate(fast, prepack)
    assert "forward" in vars(fast)
    rows = torch.randn(2, 5, 24, requires_grad=True)
    torch.testing.assert_close(fast(rows), plain(rows))
    assert fast(rows[:, :0]).shape == (2, 0, 40)
    torch.testing.assert_close(*(torch.autograd.grad(layer(rows).sin().sum(), rows)[0] for layer in (fast, plain)))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_prepacked_folder_gives_the_same_results_and_needs_twice_the_memory(llama, monkeypatch, dtype):
    plain = numlens.compare(numlens.load(llama.name, dtype=dtype, device="cpu"), "8 km", "20 m")
    monkeypatch.setenv("NUMLENS_PREPACK", "on")
    if not processor.has("avx2" if dtype == "float32" else "avx512bw"):
        pytest.skip(f"oneDNN has no {dtype} on this processor")
    model = numlens.load(llama.name, dtype=dtype, device="cpu")
    layer = model.tapped.model.layers[0].mlp.up_proj
    assert layer.forward.args[1].values.is_mkldnn
    found = numlens.compare(model, "8 km", "20 m")
    expected = pytest.approx([plain.margin, *(row.margin for row in plain.lens)], abs=model.identity.noise / 10)
    assert [found.margin, *(row.margin for row in found.lens)] == expected
    model.network.model.layers[0].mlp.up_proj.weight.zero_()
    assert not layer(torch.ones(2, 32, dtype=layer.weight.dtype)).any()
    monkeypatch.setattr(hardware, "free_memory", lambda _: memory_needed(1.5 * model.checkpoint.parameters, dtype))
    with pytest.raises(numlens.NumLensError, match="Too little memory: with NUMLENS_PREPACK=on"):
        numlens.load(llama.name, dtype=dtype, device="cpu")


def _in_a_file(tensor):
    """By the system's own list of this process's memory."""
    for region in psutil.Process().memory_maps(grouped=False):
        start, end = (int(address, 16) for address in region.addr.split("-"))
        if start <= tensor.data_ptr() < end:
            return Path(region.path).is_file()
    raise LookupError


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's memory maps")
def test_a_prepacked_download_holds_the_packed_copy_alone(monkeypatch):
    def run(model):
        rows = torch.randn(3, 576, generator=torch.Generator().manual_seed(0)).bfloat16().requires_grad_()
        found = model.tapped.model.layers[3].mlp(rows)
        return found, *torch.autograd.grad(found, rows, found.detach())

    plain = numlens.load(SMOL, dtype="bfloat16", device="cpu")
    monkeypatch.setenv("NUMLENS_PREPACK", "on")
    if not processor.has("avx512bw"):
        pytest.skip("oneDNN has no bfloat16 on this processor")
    room = memory_needed(1.1 * plain.checkpoint.parameters, "bfloat16")
    monkeypatch.setattr(hardware, "free_memory", lambda _: room)
    model = numlens.load(SMOL, dtype="bfloat16", device="cpu")
    up, ordinary = (one.tapped.model.layers[3].mlp.up_proj for one in (model, plain))
    assert up.forward.args[1].values.is_mkldnn
    assert [_in_a_file(layer.weight) for layer in (up, model.tapped.lm_head, ordinary)] == [True, True, False]
    for ours, theirs in zip(run(model), run(plain), strict=True):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()

    model.network.model.layers[3].mlp.down_proj.weight.view(torch.int16).numpy()[:] = 0
    assert not run(model)[0].any()
    assert run(numlens.load(SMOL, dtype="bfloat16", device="cpu"))[0].any()  # the edit never reached the file


def test_random_weights_are_not_multiplied_as_the_packed_trained_ones(llama, monkeypatch):
    def untrained_margin():
        model = numlens.load(llama.name, dtype="float32", device="cpu")
        return numlens.compare(with_random_weights(model), "8 km", "20 m").margin

    expected = untrained_margin()
    monkeypatch.setenv("NUMLENS_PREPACK", "on")
    assert untrained_margin() == pytest.approx(expected, abs=1e-4)


def test_a_prefix_read_from_disk_gives_the_same_margin(llama, fresh_home, monkeypatch):
    monkeypatch.delenv("NUMLENS_CACHE")
    expected = numlens.compare(llama, "8 km", "20 m").margin
    numlens.compare(numlens.load(llama.name, dtype="float32", device="cpu"), "1 km", "2 m")
    again = numlens.load(llama.name, dtype="float32", device="cpu")
    monkeypatch.setattr(again.passes, "prefix", lambda ids: pytest.fail("computed the prefix again"))
    assert numlens.compare(again, "8 km", "20 m").margin == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", [GPT2, SMOL])
@pytest.mark.parametrize("template", ["{q1} or {q2}:", "max({q2}, {q1}) =", "{0} {x} {q1} vs {q2}\n", "Is {q1}>{q2}"])
def test_own_templates_are_tokenized_whole_and_the_site_ends_the_later_quantity(models, name, template):
    model = models(name)
    prompt = numlens.Prompt(template, examples=False)
    result = numlens.compare(model, "5'4\"", "160 Centimetres", prompt=prompt)
    question = ask(model, prompt, result.pair)
    text = template.replace("{q1}", "5'4\"").replace("{q2}", "160 Centimetres")
    gap = "" if template.endswith("\n") else " "
    assert model.tokenizer.decode(question.prompt_ids + question.answer_ids[1]) == f"{text}{gap}160 Centimetres\n"
    later = '"' if template.startswith("max") else "s"
    assert later in model.tokenizer.decode([question.prompt_ids[question.site]])
    assert result.margin == pytest.approx(plain_margin(model.tapped, question), abs=1e-3)
