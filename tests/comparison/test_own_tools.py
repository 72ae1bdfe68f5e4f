"""Own vectors against plain hooks, and activations and hooks against TransformerLens on an untouched copy."""

import io
import json
import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from presenting import assert_page_and_script_agree, run_page
from tiny import GPT2, SMOL, plain_margin, untouched
from transformer_lens.model_bridge import TransformerBridge
from transformers import AutoTokenizer
from typer.testing import CliRunner

import numlens
from numlens import Edit, InputError, Prompt
from numlens.cli.application import app
from numlens.engine import taps
from numlens.interventions.vectors import keep_vector
from numlens.task.results import CheckedMargin
from numlens.views.links import Link

PAIR = "110 cm", "1.2 m"  # the answers begin alike, so the decision token lies after the prompt
SHORT = Prompt(examples=False)
RESIDUAL = "blocks.1.hook_resid_pre"
KINDS = ("hook_resid_pre", "hook_resid_post", "mlp.hook_post", "attn.hook_z")


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def plain_hook(block, kind, at, change):
    def changed(value):
        value = value.clone()
        value[:, at] = change(value[:, at])
        return value

    if kind == "hook_resid_post":
        return block.register_forward_hook(lambda _, __, output: changed(output))
    names = {"hook_resid_pre": [""], "mlp.hook_post": taps.MLP_OUTPUTS, "attn.hook_z": taps.ATTENTION_OUTPUTS}[kind]
    module = next(module for name, module in block.named_modules() if name in names)
    return module.register_forward_pre_hook(lambda _, args: (changed(args[0]), *args[1:]))


@pytest.mark.parametrize("name", [GPT2, SMOL, "qwen3", "smollm3"])
def test_own_vectors_equal_plain_hooks_and_activations_equal_an_untouched_bridges(models, name):
    model = models(name)
    result, network, last = numlens.compare(model, *PAIR, prompt=SHORT), untouched(model), model.layers - 1
    hooks = [f"blocks.{layer}.{kind}" for layer, kind in zip((1, last, 2, 2), KINDS, strict=True)]
    found = result.activations(hooks)
    assert "".join(found.tokens) == SHORT.question(*PAIR)[0]

    blocks, edits, handles = network.base_model.h if name == GPT2 else network.base_model.layers, [], []
    places = zip(hooks, KINDS, ("first-unit", "decision", -1, 0), ("add", "add", "replace", "add"), strict=True)
    for hook, kind, token, mode in places:
        vector = random(found[hook].shape[1]) * found.at(hook, token).std()
        edits.append(Edit(hook, token, **{mode: vector}))
        at = found.named[token] if isinstance(token, str) else token % len(found.ids)
        change = vector.add if mode == "add" else vector.expand_as
        handles.append(plain_hook(blocks[edits[-1].place.layer], kind, at, change))
    edited = numlens.compare(model, *PAIR, prompt=SHORT, edits=edits).edited
    assert edited.margin == pytest.approx(plain_margin(network, result.orders[0]), abs=1e-3)
    assert abs(edited.margin - result.margin) > 0.02
    for handle in handles:
        handle.remove()

    folder = str(model.checkpoint.folder)
    bridge = TransformerBridge.boot_transformers(
        folder, hf_model=network, tokenizer=AutoTokenizer.from_pretrained(folder)
    )
    _, cache = bridge.run_with_cache(torch.tensor([found.ids]), names_filter=hooks)
    for hook in hooks:
        torch.testing.assert_close(found[hook], cache[hook][0].flatten(1), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    "edits",
    [
        {"shift": {"unit": 3}},
        {"remove": "number", "swap": {"unit": ("5 km", "3 mm")}},
        {"repair": True},
        {"ablate": ["0.3", "1.7", "2.5"]},
        {"silence": ["number", "unit"]},
        {"patch": (1, "second-unit")},
        {"heads": ["1.2", "3.0"]},
        {"edits": [Edit("blocks.3.hook_resid_post", "decision", replace=random(32))]},
        {"edits": [Edit("blocks.0.attn.hook_z", -1, add=9 * random(8), index=2)], "shift": {"number": 2}},
        {"edits": [Edit("blocks.0.mlp.hook_post", 5, replace=50, index=7)]},  # among the worked examples
    ],
    ids=lambda edits: "+".join(edits),
)
def test_every_kind_of_edit_gives_one_margin_in_compare_in_the_bridge_and_in_a_sweep(llama, edits):
    result, close = numlens.compare(llama, *PAIR, **edits), 1e-4
    assert abs(result.edited.margin - result.margin) > 3 * close
    check = result.check()
    assert [one.transformer_lens for one in check.margins] == pytest.approx(
        [result.margin, result.edited.margin], abs=close
    )
    assert check.agrees
    row = numlens.sweep(llama, [("3 km", "20 m"), PAIR], **edits).rows.iloc[1]
    assert (row.margin, row.edited_margin) == pytest.approx((result.margin, result.edited.margin), abs=close)
    assert min(abs(row.control_margin - margin) for margin in result.control.margins) < close


def test_the_check_scores_any_ending_and_says_when_the_margins_differ(llama):
    check = numlens.compare(llama, "9", "9.9", prompt=Prompt(examples=False, terminator=None)).check()
    assert "They agree" in check.view().sentence
    for wrong in (1.01, float("nan")):
        assert "disagree" in replace(check, margins=[*check.margins, CheckedMargin("edited", 1, wrong)]).sentence


@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_activations_under_edits_and_through_the_bridge(models, name):
    vector, hook = random(32), "blocks.1.hook_resid_post"
    result = numlens.compare(models(name), *PAIR, prompt=SHORT, edits=Edit(hook, "Second unit", add=vector))
    names = [hook, "blocks.2.ln1.hook_in", "blocks.2.attn.hook_pattern"]
    before, after = result.activations(names), result.activations(names, edited=True)
    expected = before[hook].clone()
    expected[before.named["second-unit"]] += vector
    for same in names[:2]:
        torch.testing.assert_close(after[same], expected, atol=1e-4, rtol=1e-4)
    assert before[names[2]].shape == (4, len(before.tokens), len(before.tokens))
    assert result.check().agrees
    with pytest.raises(InputError, match=r"Unknown hook.*nearest.*blocks\.1\.hook_mlp_out"):
        result.activations("blocks.1.hook_mlp_ouy")


def test_the_control_moves_the_same_place_as_far(llama):
    from numlens.analyses.compare.live import LivePair
    from numlens.interventions.changes import changes, controls

    edits = [Edit(RESIDUAL, "next", replace=random(32)), Edit("blocks.2.attn.hook_z", -1, add=random(8), index=1)]
    result, values = numlens.compare(llama, *PAIR, edits=edits), random(1, 32)[0]
    asked = LivePair(llama, result.prompt, result.pair).asked[0], result.edits, result.fitted
    for real, drawn, moved in zip(changes(*asked), controls(*asked, 1)[0], (32, 8), strict=True):
        step, other = (edit.change(values) - values for edit in (real, drawn))
        assert replace(drawn, change=real.change) == real
        assert float(other.norm()) == pytest.approx(float(step.norm()), rel=1e-4)
        assert other.count_nonzero() == moved
        assert not torch.allclose(step, other)


def test_any_container_of_the_same_numbers_is_one_cached_edit(llama, tmp_path, monkeypatch):
    vector = random(32).bfloat16()
    safetensors.torch.save_file({"v": vector}, tmp_path / "v.safetensors")
    np.save(tmp_path / "v.npy", vector.double().numpy().astype(">f8")[:, None])
    array = vector.float().numpy()
    edit = Edit(RESIDUAL, "next", add=array)
    margin = numlens.compare(llama, *PAIR, edits=[edit]).edited.margin
    array[0] += 5
    assert numlens.compare(llama, *PAIR, edits=[Edit(RESIDUAL, "next", add=array)]).edited.margin != margin
    monkeypatch.setattr(llama, "request", None)  # no pass can be run
    for given in (vector.tolist(), vector[None].requires_grad_(), tmp_path / "v.npy", f"{tmp_path}/v.safetensors"):
        assert (same := Edit("blocks.1.hook_in", "next", add=given)) == edit
        assert numlens.compare(llama, *PAIR, edits=[same]).edited.margin == margin


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hook": "blocks.1.hook_resid"}, "Unknown hook"),
        ({"hook": "blocks.4.hook_resid_pre"}, "no layer 4"),
        ({"token": "verb"}, "Unknown token"),
        ({"token": 9000}, "no token 9000"),
        ({"add": np.ones(31)}, "wrong size: 31, where .* takes 32"),
        ({"add": np.ones((2, 16))}, "wrong size: 2 × 16"),
        ({"add": [0, np.nan]}, "NaN, first at index 1"),
        ({"add": [1e300]}, "infinity"),
        ({"add": [[1], [2, 3]]}, "no array of real numbers"),
        ({"add": "nowhere.npy"}, "cannot be read"),
        ({"add": None}, "either add= or replace="),
        ({"hook": "blocks.1.attn.hook_z", "index": 4}, "no index 4"),
    ],
)
@pytest.mark.parametrize("run", [numlens.compare, lambda model, *_, edits: numlens.sweep(model, n=2, edits=edits)])
def test_a_bad_edit_names_its_cause(llama, run, change, cause):
    with pytest.raises(InputError, match=cause):
        run(llama, *PAIR, edits=[Edit(**{"hook": RESIDUAL, "token": "next", "add": np.ones(32)} | change)])


def test_no_pickle_is_opened_and_a_bad_file_names_its_cause(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "opened",)

    torch.save(Marker(), saved := io.BytesIO())
    causes = {
        pickle.dumps(Marker()): "is a pickle",
        saved.getvalue(): "is a pickle",
        npy(np.array([Marker()])): "pickled objects",
        npy(np.ones(32))[:-9]: "is damaged",
        safetensors.torch.save({"a": random(2), "b": random(3)}): "holds 2 tensors",
        b"": "no .npy or safetensors",
    }
    for data, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            keep_vector(data, "v.npy")
    assert not (tmp_path / "opened").exists()


def test_the_commands_take_a_vector(llama, tmp_path, monkeypatch):
    monkeypatch.setattr("numlens.cli.options.open_model", lambda *_: llama)
    np.save(tmp_path / "v.npy", vector := random(32).numpy())
    (tmp_path / "pairs.csv").write_text("first,second\n110 cm,1.2 m\n")
    flags = ["--vector", f"{tmp_path}/v.npy", "--hook", RESIDUAL, "--token", "-2", "--scale", "2", "--json"]
    compared, swept = (
        json.loads(CliRunner().invoke(app, [*words, *flags], catch_exceptions=False).stdout)
        for words in (["compare", *PAIR, "--check"], ["sweep", "--pairs", f"{tmp_path}/pairs.csv"])
    )
    margins = [compared["edited"]["margin"], compared["check"]["margins"][1]["transformer_lens"]]
    expected = numlens.compare(llama, *PAIR, edits=[Edit(RESIDUAL, -2, add=2 * vector)])
    assert [*margins, swept["rows"][0]["edited_margin"]] == pytest.approx([expected.edited.margin] * 3, abs=1e-3)
    assert swept["edit_effects"]["edited"]["value"] == pytest.approx(expected.edited.margin - expected.margin, abs=1e-3)


def test_an_upload_goes_from_compare_to_the_scripts_and_to_a_sweep(llama, tmp_path, monkeypatch):
    name = keep_vector(npy(vector := random(32).numpy()), "Steer (1).npy")
    chosen = {"vector": name, "hook": RESIDUAL, "vector_scale": "2", "patch": "1.next", "check": "true"}
    chosen["panel"] = "tools"
    link = Link.to("Compare", model=llama.called, **chosen)
    expected = numlens.compare(llama, *PAIR, edits=[Edit(RESIDUAL, "second-unit", add=2 * vector)])
    assert f"TransformerLens, edited: {expected.edited.margin:+.2f}"[:-1] in str(
        assert_page_and_script_agree(link, llama)
    )

    monkeypatch.setattr(numlens, "load", lambda *_, **__: llama)
    (script := tmp_path / "script.py").write_text(numlens.view_script(link, transformer_lens=True))
    found = runpy.run_path(str(script))
    assert [found["margin"], found["edited_margin"], found["patched_margin"], *found["lens"]] == pytest.approx(
        [expected.margin, expected.edited.margin, found["patched"].edited.margin, *(r.margin for r in expected.lens)],
        abs=1e-3,
    )

    from numlens.analyses.compare.options import CompareOptions

    page = run_page(CompareOptions.read(link).sweep_link, llama)
    assert not page.error
    assert any(f"norm {expected.edits.edits[0].norm:.3g}" in text.value.replace("\\", "") for text in page.markdown)
    view = numlens.sweep(llama, n=3, **expected.edits.keywords()).view()
    assert [trace.name for trace in view.figures["edit-effects"].data] == ["unedited", "control", "edited"]
    assert "Random edits of the same size" in view.sentence

    monkeypatch.setenv("NUMLENS_PUBLIC", "1")
    assert "no vector" in numlens.open_view(link, llama).problems[0]


def test_the_notebook_runs(llama, monkeypatch):
    monkeypatch.setattr(numlens, "load", lambda *_: llama)
    cells = json.loads((Path(__file__).parents[2] / "examples" / "transformer-lens.ipynb").read_text())["cells"]
    source = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    exec(source.replace("n=36", "n=3"), names := {})
    assert names["steered"].check().agrees
    assert abs(names["changes"][0]) > 1e-3
