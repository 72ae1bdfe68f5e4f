"""A page's content without a browser: as its script makes it, and as the page itself draws it."""

import contextlib
import json
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import plotly.io
import pytest

import numlens
from numlens.core import tasks
from numlens.views.links import FILES, Link

ROOT = Path(__file__).parent.parent


def content(view):
    return view.sentence, {name: json.loads(figure.to_json())["data"] for name, figure in view.figures.items()}


def run_script(link, model=None):
    """The variables of the link's exported script, after checking that it wrote every figure."""
    link = Link.read(str(link)).choosing(model=model.called) if model else Link.read(str(link))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        if model:  # loading it again would only cost time
            load = numlens.load
            patch.setattr(numlens, "load", lambda name, **k: model if name == model.called else load(name, **k))
        # With Plotly's own code in each file, writing them takes most of the test.
        patch.setattr(plotly.io, "write_html", lambda figure, file, *_, **__: Path(file).write_text(figure.to_json()))
        Path("exported.py").write_text(numlens.view_script(link))
        names = runpy.run_path("exported.py")
        assert len(list(Path().glob("*.html"))) == len(names["view"].figures)
    return names


def run_page(link, model=None):
    """The page in Streamlit's test runner, with `model` loaded. `drawn(app)` is its view."""
    from streamlit.components.v2 import manifest_scanner
    from streamlit.testing.v1 import AppTest

    link = Link.read(str(link)).choosing(model=model.called) if model else Link.read(str(link))
    if model:
        tasks.start(f"model:{model.name}", lambda _: model).wait()
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).switch_page(FILES[link.page])
    app.query_params.update({key: list(values) for key, values in link.query.items()})
    main = sys.modules["__main__"]
    try:
        # Each new runner would read every installed package's metadata, for components. The pages use none.
        with mock.patch.object(manifest_scanner, "scan_component_manifests", list):
            app.run()
    finally:
        sys.modules["__main__"] = main
    assert not app.exception
    return app


def drawn(app):
    from numlens.ui.frame import VIEW

    return app.session_state[VIEW]


def assert_page_and_script_agree(link, model=None):
    """The page, `open_view` and the exported script give one sentence and the same figures. Returns the view."""
    page = drawn(run_page(link, model))
    view = numlens.open_view(str(link), model)
    assert view.sentence
    assert not page.problems
    assert content(page) == content(view) == content(run_script(link, model)["view"])
    return view
