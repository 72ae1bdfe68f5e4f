import os
import shutil
from pathlib import Path

import nbformat
import pytest
from manual import blocks
from nbclient import NotebookClient

import numlens
from numlens.analyses.neurons.catalogue import recorded_catalogue
from numlens.analyses.scales import stored
from numlens.analyses.scales.study import ByLayer, analyse
from numlens.analyses.stump.study import Stumped
from numlens.core import files, home
from numlens.core.result import Result

NOTEBOOK = Path(__file__).parents[2] / "examples" / "tutorial.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_notebook_has_the_tutorials_code_and_no_outputs():
    cells = code_cells(nbformat.read(NOTEBOOK, 4))
    assert [cell.source for cell in cells] == [block.strip() for block in blocks("tutorial", "python")]
    assert not any(cell.outputs for cell in cells)


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="needs chromium")
def test_the_tutorial_runs_and_shows_figures(llama, tmp_path, real_judging):
    notebook = nbformat.read(NOTEBOOK, 4)
    cells = code_cells(notebook)
    assert '"smollm3"' in cells[0].source
    cells[0].source = cells[0].source.replace('"smollm3"', f"{llama.name!r}, device='cpu', dtype='float32'")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [[output.get("data", {}) for output in cell.outputs] for cell in cells]
    figures = [sum("application/vnd.plotly.v1+json" in data for data in outputs) for outputs in shown]
    assert figures == [0, 2, 1, 0, 1, 0, 2, 0, 0, 0]
    sentence = numlens.compare(llama, "4500 g", "3 kg").verdict.sentence
    assert any(sentence in data.get("text/html", "") for data in shown[1])
    assert (tmp_path / "effects.pdf").read_bytes().startswith(b"%PDF")
    assert len(numlens.Talk.load(tmp_path / "grams.talk.json").slides) == 2


def test_every_kind_of_result_has_a_view(llama):
    study, compared = numlens.Study.load("metric-mass"), numlens.compare(llama, "5 km", "3 m", remove="unit")
    catalogue, layered = recorded_catalogue("addition"), next(m for m in stored.shipped() if m.source.layered)
    scale = analyse(next(m for m in stored.shipped() if not m.source.layered))
    results = [
        *(compared, numlens.tipping_point(llama, "5 km", "3 m"), numlens.solve(llama, "2+3")),
        *(study, numlens.Behaviour(study), numlens.surrogates(study)),
        *(numlens.versus(compared, compared), numlens.versus(study, study)),
        files.load_json(home.RECORDED / "stump.json", "stump", Stumped),
        *map(numlens.recorded_finding, ("maps", "scan", "rivals", "transfer")),
        *(catalogue, catalogue.findings.knockouts[0], scale, numlens.Ranking([scale]), ByLayer(layered)),
        *(numlens.load_product_study(), numlens.recorded_probes()[0], numlens.recorded_adapter_study()),
    ]
    views = [result.view() for result in results]
    assert all(isinstance(result, Result) for result in results)
    assert all(view.sentence and (view.figures or view.tables) for view in views)


def test_every_shown_class_names_a_view_function_that_exists():
    for name in numlens.__all__:
        getattr(numlens, name)
    families = Result.__subclasses__()
    kinds = [kind for family in families for kind in family.__subclasses__() or [family] if kind.view is Result.view]
    assert len(kinds) > 25
    assert all(callable(kind.view_function()) for kind in kinds)
