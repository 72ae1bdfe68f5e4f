"""What NumLens uses of libraries' private interfaces. After an upgrade, what has gone fails here by its name."""

import re
import tomllib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import processor
import pytest
import streamlit
import torch
import transformers
from packaging.requirements import Requirement
from packaging.version import Version
from streamlit.testing.v1 import AppTest

from numlens.engine import torch_internals, transformers_internals

ROOT = Path(__file__).parents[1]
SOURCES = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("numlens/**/*.py"), *ROOT.glob("numlens/**/*.js")]

#: A class or a `data-testid` of Streamlit's. The `st-key-` classes are public.
ELEMENT = r"\bst[A-Z]\w+"
ELEMENTS = sorted({name for path in ROOT.glob("numlens/ui/*.css") for name in re.findall(ELEMENT, path.read_text())})

#: For each library, the one module that may hold these patterns.
HOMES = {
    "ui/streamlit_internals.py": [r"streamlit\.(?!delta_generator )\w+ import", r"streamlit\.\w+\.\w"],
    "engine/torch_internals.py": [
        r"torch[\w.]*\._[a-zA-Z]|torch\.ops",
        r"(?<!self)\._(call_impl|parameters|buffers|modules|version)\b",
        r"\b_(forward|backward)_\w*hooks",
    ],
    "engine/transformers_internals.py": [
        r"\._attn_implementation|\._hf_|modeling_utils\.|transformers\.(models|utils)"
    ],
}


@pytest.mark.parametrize("home", HOMES)
def test_only_one_module_reaches_into_a_library(home):
    pattern = "|".join(HOMES[home])
    assert [path for path in SOURCES if re.search(pattern, path.read_text())] == [ROOT / "numlens" / home]


@pytest.mark.parametrize("library", ["streamlit", "torch", "transformers", "transformer-lens"])
def test_no_release_but_the_tested_ones_and_their_patches_is_admitted(library):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (admitted,) = (needed.specifier for needed in map(Requirement, dependencies) if needed.name == library)
    installed = Version(version(library))
    assert installed in admitted
    minors = {minor for minor in range(installed.minor + 10) if f"{installed.major}.{minor}" in admitted}
    assert minors == ({11, 13} if library == "torch" else {installed.minor})  # GPU images and clusters lag


def test_only_stylesheets_name_streamlits_elements():
    assert ELEMENTS
    assert [path for path in SOURCES if re.search(ELEMENT, path.read_text())] == []


@cache
def _names_in_streamlits_frontend():
    scripts = Path(streamlit.__file__).parent.glob("static/**/*.js")
    return {name.decode() for path in scripts for name in re.findall(rb"st[A-Z]\w+", path.read_bytes())}


@pytest.mark.parametrize("name", ELEMENTS)
def test_streamlit_still_has_the_element(name):
    known = name in _names_in_streamlits_frontend()
    assert known, f"Streamlit has no element {name}. Mend the stylesheets in numlens/ui."


def _page_that_calls(name):
    import streamlit as st

    from numlens.ui import streamlit_internals

    @st.fragment
    def part():
        st.text_input("Typed", key="typed")
        st.session_state["returned"] = getattr(streamlit_internals, name)()

    part()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("in_session", True), ("another_fragment_runs", False), ("keys_in_browser", {"typed"}), ("stop_repeating", None)],
)
def test_streamlits_run_context(name, expected):
    """tests/browser has what they are for: a timer that crosses a click, a late widget, and a timer that ends."""
    page = AppTest.from_function(_page_that_calls, args=(name,), default_timeout=60).run()
    page.text_input("typed").input("5 km").run()
    assert [error.message for error in page.exception] == []
    assert page.session_state["returned"] == expected


def test_torchs_call_impl_runs_a_module_with_its_hooks():
    layer = torch.nn.Identity()
    layer.register_forward_hook(lambda module, inputs, output: output + 1)
    call = torch_internals.call_of(layer)
    torch_internals.replace_call(layer, lambda value: 10 * call(value))
    assert layer(1) == 20


@pytest.mark.parametrize("kind", ["forward_pre", "forward", "full_backward_pre", "full_backward"])
def test_torchs_hook_tables_hold_each_kind(kind):
    layer = torch.nn.Identity()
    getattr(layer, f"register_{kind}_hook")(print)
    assert [hook for table in torch_internals.hook_tables(layer) for hook in table.values()] == [print]


def test_torchs_has_any_global_hook():
    with torch.nn.modules.module.register_module_forward_hook(print):
        assert torch_internals.has_global_hooks()
    assert not torch_internals.has_global_hooks()


def test_torchs_member_tables():
    norm = torch.nn.BatchNorm1d(2)
    norm.inner = torch.nn.Identity()
    assert [next(iter(table)) for table in torch_internals.member_tables(norm)] == ["weight", "running_mean", "inner"]


def test_torchs_tree_map_only():
    assert torch_internals.map_tensors(len, {"a": [torch.ones(3), "text"]}) == {"a": [3, "text"]}


def test_torchs_is_alias_of():
    values = torch.ones(4)
    assert torch_internals.shares_memory(values[2:], values)
    assert not torch_internals.shares_memory(values + 0, values)


def test_torchs_disable_torch_function_subclass():
    values = torch.ones(2).as_subclass(type("Own", (torch.Tensor,), {}))
    with torch_internals.without_subclass_dispatch():
        assert type(values + 1) is torch.Tensor


@pytest.mark.skipif(not processor.has("avx2"), reason="oneDNN is used on x86")
def test_onednns_operators():
    rows, weight = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3)
    for given in (weight, torch_internals.onednn_prepack(weight, 2)):
        assert torch.equal(torch_internals.onednn_linear(rows, given, None), rows @ weight.T)
    assert torch_internals.onednn_has_bfloat16() or not processor.has("avx512bw")


@pytest.fixture
def network(models):
    return transformers.AutoModelForCausalLM.from_pretrained(models("llama").name)


def test_transformers_opens_weights_through_modeling_utils_safe_open(models, monkeypatch):
    folder = models("llama").name
    safe_open, backends = transformers.modeling_utils.safe_open, []

    def watched(*arguments, **options):
        backends.append(options.get("backend"))
        return safe_open(*arguments, **options)

    monkeypatch.setattr(transformers.modeling_utils, "safe_open", watched)
    with transformers_internals.direct_reads():
        transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert set(backends) == {"pread"}


def test_transformers_attn_implementation(network):
    assert transformers_internals.attention_kind(network) == "sdpa"
    transformers_internals.force_attention_kind(network, "eager")
    assert network(torch.tensor([[1, 2]]), output_attentions=True).attentions


def test_transformers_hf_peft_config_loaded(network):
    assert network._hf_peft_config_loaded is False


def test_transformers_output_capturing_hooks(network):
    network(torch.tensor([[1, 2]]), output_hidden_states=True)
    tables = [table for module in network.modules() for table in torch_internals.hook_tables(module)]
    assert {transformers_internals.only_records(hook) for table in tables for hook in table.values()} == {True}
