import pytest

import numlens
from numlens.analyses.prepare import paper, recording
from numlens.analyses.subspaces.findings import Rivals, Scan, kind_of
from numlens.core import files
from numlens.quantities.settings import PUBLISHED


@pytest.mark.slow
def test_the_paper_preset_runs_every_part_of_the_study(llama, monkeypatch, tmp_path):
    small = paper.Sizes(18, 4, families=20, steps=1, other_ranks=(4, 2048), tests=30, seeds=1, patched=2)
    monkeypatch.setattr(paper, "SIZES", small)
    monkeypatch.setattr(paper, "PUBLISHED", PUBLISHED[:2])
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)
    written = recording.record(llama, tmp_path, ["subspaces", "metric-mass"], "paper")
    studies = {path.parent.name: numlens.Study.load(path).about for path in written if path.suffix == ".parquet"}
    assert {about.recipe.numerals for about in studies.values()} == {"published"}
    assert studies["metric-mass-grid"].recipe.sampling == "grid"
    assert studies["metric-mass-lighter"].made_for.prompt.polarity == "smaller"
    scan, rivals = (
        files.load_json(next(tmp_path.glob(f"{kind_of(shape)}-*")), "findings", shape) for shape in (Scan, Rivals)
    )
    assert {run.plan.layer for run in scan.runs} == set(range(1, llama.layers))
    assert ({run.plan.rank for run in scan.runs}, len(rivals.rivals)) == ({4, 12}, 5)
    assert len(list(tmp_path.glob("findings-*"))) == 4
