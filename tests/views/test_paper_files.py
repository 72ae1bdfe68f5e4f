"""Figures and tables for a paper, checked by the programs that will read them."""

import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import plotly.graph_objects as go
import pytest
from typer.testing import CliRunner

import numlens
from numlens.cli import application
from numlens.core import latex
from numlens.views import style


def needs(program):
    return pytest.mark.skipif(not (shutil.which(program) or os.environ.get("CI")), reason=f"needs {program}")


def compile_latex(body, folder):
    source = f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (folder / "paper.tex").write_text(source)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-600:]


def test_a_table_has_worded_headings_and_its_text_stays_text():
    rows = pd.DataFrame({"own_note": ["[$5 & 3%]", "\\input{x}\n\nend"], "r2": [-0.001, None], "link": "./"})
    rows["right"] = [True, False]
    assert latex.table(rows, {"right": "Δ"}).splitlines()[2:6] == [
        r"Own note & R\texttwosuperior{} & \ensuremath{\Delta} \\",
        r"\midrule",
        r"{}[\$5 \& 3\%] & 0.00 & yes \\",
        r"\textbackslash{}input\{x\} end &  & no \\",
    ]


@needs("pdflatex")
def test_any_character_compiles(tmp_path):
    characters = [chr(point) for point in [*range(0x530), *range(0x2000, 0x2300), 0x4E09, 0xFF15, 0x1F600]]
    rows = pd.DataFrame({"text": ["".join(characters[start : start + 40]) for start in range(0, len(characters), 40)]})
    compile_latex(latex.table(rows, caption="10⁻³ m ≈ 1 mm, at 95% & more"), tmp_path)
    assert latex.text("10⁻³ Ж") == r"10\textsuperscript{--}\textthreesuperior{} (U+0416)"


@needs("pdflatex")
def test_the_recorded_pages_tables_compile(tmp_path):
    links = ["/", "/behaviour", "/surrogates", "/subspaces?view=rivals", "/neurons", "/arithmetic", "/scales"]
    tables = [numlens.open_view(link).latex() for link in links]
    assert all(tables)
    compile_latex("\n\n".join(tables), tmp_path)


def bars():
    return style.figure([go.Bar(x=["mg", "g"], y=[1, 2], name="edited")], "Unit", "Margin (nats)")


@needs("chromium")
def test_a_figure_has_a_columns_width_and_the_users_labels(tmp_path):
    labels = {"Margin (nats)": "<b>$5 or $6</b>", "mg": "milligrams"}
    drawing = ElementTree.parse(numlens.save_figure(bars(), tmp_path / "bars.svg", labels=labels)).getroot()
    assert float(drawing.get("width")) == pytest.approx(3.25 * 96, abs=1)
    texts = {"".join(element.itertext()) for element in drawing.iter("{http://www.w3.org/2000/svg}text")}
    assert {"<b>$5 or $6</b>", "milligrams", "Unit"} <= texts and not texts & set(labels)


@needs("chromium")
@pytest.mark.parametrize("height", [None, 1.1])
def test_a_low_figure_keeps_its_axis_title_under_a_long_legend(tmp_path, height):
    names = ["the unit decides", "the number decides", "random control"]
    low = style.figure([go.Scatter(x=[1], y=["unit family silenced"], name=name) for name in names], "Change", "", 156)
    drawing = ElementTree.parse(numlens.save_figure(low, tmp_path / "low.svg", height=height)).getroot()
    (title,) = (element for element in drawing.iter() if element.get("class") == "xtitle")
    assert float(title.get("y")) <= float(drawing.get("viewBox").split()[3])


@needs("chromium")
def test_the_command_writes_a_pdf_of_the_width_asked_for(tmp_path):
    words = ["export", "/surrogates?study=metric-length", "-o", str(tmp_path / "fits.pdf"), "--width", "page"]
    assert CliRunner().invoke(application.app, words, catch_exceptions=False).exit_code == 0
    points = re.search(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "fits.pdf").read_bytes())[1]
    assert float(points) == pytest.approx(6.75 * 72, abs=2)


@pytest.mark.parametrize(
    "name, choices, cause",
    [
        ("bars.gif", {}, "saved as .pdf, .svg or .png"),
        ("bars.pdf", {"width": "wide"}, "column, page or a number"),
        ("bars.pdf", {"width": 300}, "from 1 to 30 inches"),
        ("bars.pdf", {"labels": {"Margin": "x"}}, r"no label 'Margin'. It has: .*'Margin \(nats\)'"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_named(tmp_path, name, choices, cause):
    with pytest.raises(numlens.InputError, match=cause):
        numlens.save_figure(bars(), tmp_path / name, **choices)
    assert not (tmp_path / name).exists()
