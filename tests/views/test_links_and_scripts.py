import ast
import json
import random

import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import numlens
from numlens.cli.application import app
from numlens.views.links import FILES, Link

OF_SAVED_WORK = ("Behaviour", "Surrogates", "Subspaces", "Neurons", "Multiplication", "Strategies", "Talk")
AWKWARD = [
    '"',
    "'",
    '"""',
    "\\",
    "\n",
    "\r",
    "{q1}",
    "{0}",
    "%s",
    "</script>",
    "<b>",
    "&",
    "#",
    "+",
    " ",
    "\u2028",
    "é",
]


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("http://localhost:8501/?a=5+km", "Compare"),
        ("localhost:8501/?a=5+km", "Compare"),
        ("localhost:8501?a=5+km", "Compare"),
        ("127.0.0.1:8501?a=5+km", "Compare"),
        ("./?a=5 km", "Compare"),
        ("?a=5%20km", "Compare"),
        (" <https://example.org/lens/neurons/?a=5+km#top>\n", "Neurons"),
        ("localhost:8501/versus?a=5+km", "Side by side"),
        ("Tour?a=5+km", "Tour"),
    ],
)
def test_links_as_they_are_pasted(text, page):
    assert Link.read(text) == Link(page, {"a": ["5 km"]})


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("/nowhere", "no page 'nowhere'"),
        ("http://[", "is no link"),
        ("/?unit_shift=nan", "unit_shift is 'nan'"),
        ("/?unit=drop", "'keep', 'remove' or 'swap'"),
        ("/behaviour?study=nope", "no study 'nope'"),
        ("/surrogates?study=nope", "no study 'nope'"),
        ("/multiplication?view=many+products&products=nope", "'nope'"),
        ("/?ablate=x", "names no neuron"),
        ("/?repair=maybe", "repair is 'maybe'"),
        ("/?prompt=own+template&template=x", "lacks {q1}"),
    ],
)
def test_a_link_that_cannot_be_used_names_its_fault(link, cause):
    with pytest.raises(numlens.NumLensError) as refusal:
        numlens.view_script(link)
    assert cause in str(refusal.value)


def test_typed_text_survives_the_link_and_enters_the_script_only_as_a_literal():
    def shape(source):
        return [type(node) for node in ast.walk(ast.parse(source))]

    def link(page, text):
        keys = ("a", "model", "topics")
        return Link.to(page, **dict.fromkeys(keys, text), prompt="own template", template="{q1} {q2}" + text)

    rng = random.Random(0)
    for page in FILES:
        plain = shape(numlens.view_script(link(page, "x")))
        for _ in range(5):
            text = "x" + "".join(rng.choices(AWKWARD, k=6)) + "x"
            assert Link.read(str(link(page, text))) == link(page, text)
            script = numlens.view_script(link(page, text))
            assert shape(script) == plain
            literals = [node.value for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Constant)]
            assert text in literals or page in OF_SAVED_WORK


def test_the_command_keeps_a_file_that_it_would_replace(no_models, tmp_path):
    (path := tmp_path / "view.py").write_text("mine")
    for flags in ([], [], ["--again"]):
        assert CliRunner().invoke(app, ["export", "/surrogates", "-o", str(path), *flags]).exit_code == 0
    assert [one.read_text() for one in tmp_path.glob("view-*")] == ["mine"]


def test_the_command_writes_the_page_and_the_script(no_models, tmp_path):
    link, paths = "http://localhost:8501/?a=900+cm&b=2+m", [tmp_path / "view.html", tmp_path / "view.py"]
    done = CliRunner().invoke(app, ["export", link, "--json", *(f"--out={path}" for path in paths)])
    found = json.loads(done.stdout)
    page = BeautifulSoup(paths[0].read_text().rpartition("</head>")[2], "html.parser")
    assert page.select_one(".finding").text == found["finding"]
    assert "900 cm" in found["finding"]
    assert page.select_one(".origin").text.startswith(f"Recorded result from {numlens.DEFAULT_MODEL}")
    assert len(page.select("figure")) == len(found["figures"]) > 1
    assert paths[1].read_text() == found["script"] == CliRunner().invoke(app, ["export", link]).stdout

    for arguments, cause in (
        (["/?a=<b>", "-o", str(paths[0])], "“<b>”"),
        ([link, "-o", str(tmp_path / "view.docx")], ".html, .py, .tex, .pdf, .svg or .png"),
    ):
        refusal = CliRunner().invoke(app, ["export", *arguments]).exception
        assert isinstance(refusal, numlens.InputError)
        assert cause in str(refusal)
