"""What NumLens uses of libraries' private interfaces. After an upgrade, what has gone fails here by its name."""

import re
from functools import cache
from pathlib import Path

import pytest
import streamlit
from streamlit.testing.v1 import AppTest

ROOT = Path(__file__).parents[1]
SOURCES = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("numlens/**/*.py"), *ROOT.glob("numlens/**/*.js")]

#: A class or a `data-testid` of Streamlit's. The `st-key-` classes are public.
ELEMENT = r"\bst[A-Z]\w+"
ELEMENTS = sorted({name for path in ROOT.glob("numlens/ui/*.css") for name in re.findall(ELEMENT, path.read_text())})

#: For each pattern, the one module that may hold it.
HOMES = {
    r"streamlit\.(?!delta_generator import DeltaGenerator)\w+ import|streamlit\.\w+\.\w": "ui/streamlit_internals.py",
}


@pytest.mark.parametrize(("pattern", "home"), HOMES.items(), ids=HOMES.values())
def test_only_one_module_reaches_into_a_library(pattern, home):
    assert [path for path in SOURCES if re.search(pattern, path.read_text())] == [ROOT / "numlens" / home]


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
