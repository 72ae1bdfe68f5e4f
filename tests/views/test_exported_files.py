"""What `View.save` and `Talk.save` write, and what they leave alone."""

import random
import re
from html import unescape
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import pytest

import numlens
from numlens.analyses.talk.talks import Talk
from numlens.views.links import Link
from numlens.views.view import Chart, Finding, Note, Origin, Table, View


def body(shown):
    return shown.html().partition("<body>")[2]


def view_of(model, link=None):
    figure = go.Figure(go.Bar(x=[model], y=[1], name=model))
    parts = [
        Finding(f"Of the two, {model} is right more often."),
        Origin(f"other/model (revision 1234), float32; {model} (revision local-abc), float32 on cpu."),
        Chart("bars", figure),
        Table("rows", pd.DataFrame({"model": [model], "margin": [1.0]})),
    ]
    return View("Side by side", parts, link)


@pytest.mark.parametrize("root", ["/", "~/", "C:\\", "\\\\host\\"])
def test_no_spelling_of_a_folders_path_is_exported(root):
    generator = random.Random(0)
    separator = root[-1]
    for _ in range(3):
        odd = "".join(generator.choices("ab é雪&'\"<+%(.", k=6))
        folder = root + separator.join(["private", f"my {odd} secret", "step-500"])
        for link in (None, Link.to("Side by side", model=folder)):
            view = view_of(folder, link)
            for html in (body(view), body(Talk().pinned(view))):
                assert not re.search("private|secret", html)
                assert "…/step-500 (revision local-abc)" in html
                assert "other/model (revision 1234)" in html


@pytest.mark.parametrize(
    "view",
    [
        View("Models", [Table("saved", pd.DataFrame({"model": ["/home/my secret/run"]}))]),
        View("Compare", link=Link.to("Compare", model="/home/my secret/run")),
        View(
            "Compare",
            problems=["/secret/lora is an adapter for /home/secret/run. The folder '/home/secret/run' lacks it."],
        ),
    ],
    ids=["table", "link", "problem"],
)
def test_a_path_is_cut_wherever_it_alone_stands(view):
    assert "secret" not in body(view)
    assert "run" in body(view)


def test_slashes_that_are_no_paths_stay():
    text = "Is 3 km/h or 4 m / s / s, 1/2 or 1 / 3, or /min by owner/model, at https://example.org/a/b, larger?"
    view = View("Compare", [Finding(text), Note(text)], Link.to("Compare", a="/main", b="1/2/3"))
    assert unescape(body(view)).count(text) == 2
    assert "</main>" in body(view)


def test_a_real_models_pages_name_its_folder_without_the_path(llama):
    parent = Path(llama.name).parent.name
    for link in ("/?a=3+km&b=20+m", "/models", "/versus?other_model=" + llama.name):
        view = numlens.open_view(link, llama)
        assert parent in str(view.to_dict())
        assert parent not in body(view)
        assert parent not in body(Talk().pinned(view))


@pytest.mark.parametrize(("name", "as_talk"), [("a.html", False), ("a.html", True), ("a.json", True)])
def test_saving_keeps_another_file_of_that_name(tmp_path, name, as_talk):
    view, path = view_of("owner/model"), tmp_path / name
    shown = Talk().pinned(view) if as_talk else view
    path.write_text("the user's own")
    for _ in range(2):  # the same again makes no further copy
        assert shown.save(path) == path
    earlier = path.with_stem("a-earlier-1")
    assert set(tmp_path.iterdir()) == {path, earlier}
    assert earlier.read_text() == "the user's own"
    assert "is right more often" in path.read_text()
