from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import numlens
from numlens.analyses.neurons.catalogue import recorded_catalogue
from numlens.analyses.scales import stored
from numlens.analyses.scales.study import ByLayer, analyse
from numlens.analyses.stump.study import Stumped
from numlens.core import files, home
from numlens.core.result import Result

NOTEBOOK = Path(__file__).parents[2] / "examples" / "one-pair.ipynb"


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_figures(llama, tmp_path, real_judging):
    notebook = nbformat.read(NOTEBOOK, 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    cells[0].source = cells[0].source.replace("numlens.DEFAULT_MODEL", repr(llama.name))
    cells[1].source = cells[1].source.replace("load(MODEL)", "load(MODEL, device='cpu', dtype='float32')")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [[output.get("data", {}) for output in cell.outputs] for cell in cells]
    figures = [sum("application/vnd.plotly.v1+json" in data for data in outputs) for outputs in shown]
    assert figures == [0, 2, 0, 2, 1, 1, 1, 0]  # a random model gives neither answer, so its sweep has no accuracies
    sentence = numlens.compare(llama, "900 cm", "2 m").verdict.sentence
    assert any(sentence in data.get("text/html", "") for data in shown[1])
    assert len(numlens.Talk.load(tmp_path / "one-pair.talk.json").slides) == 2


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
    kinds = [kind for kind in Result.__subclasses__() if kind.view is Result.view]
    assert len(kinds) > 25
    assert all(callable(kind.view_function()) for kind in kinds)
