"""What ships in numlens/recorded, and in the wheel."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import numlens
from numlens.analyses.compare.examples import example_pairs, examples_of, recorded_examples
from numlens.analyses.neurons.catalogue import recorded_catalogue
from numlens.analyses.sweep.study import STUDIES
from numlens.core.home import RECORDED
from numlens.engine.identity import SECOND_MODEL, SHORT_NAMES, hub_name
from numlens.fitted.atlas import find_atlas
from numlens.fitted.families import find_families
from numlens.fitted.subspace_library import require_subspaces
from numlens.quantities.settings import DECIMALS, PUBLISHED


@pytest.mark.parametrize("name", SHORT_NAMES)
def test_a_short_name_ships_with_all_that_compare_needs(name, fresh_home):
    examples = examples_of(name)
    made_for = examples[0].made_for
    assert (made_for.model.name, made_for.prompt) == (hub_name(name), numlens.Prompt.suiting(name))
    assert {example.texts for example in examples} == set(example_pairs(name))
    assert {test.setting for test in require_subspaces(made_for).about.evaluations} >= {"metric-length", "metric-mass"}
    assert numlens.find_dissociation(name, made_for.prompt).families == find_families(made_for).digest
    atlas = find_atlas(made_for)
    described = [example for example in examples if atlas.describes(example.verdict.pair)]
    assert {atlas.label(n.layer, n.index).text == n.label for example in described for n in example.neurons} == {True}


@pytest.mark.parametrize("name", SHORT_NAMES)
@pytest.mark.parametrize("problem", ["157+86=", "226-68=", "12*7=", "84/4="])
def test_arithmetic_opens_on_a_short_names_own_recordings(name, problem, fresh_home):
    solution = numlens.recorded_solution(problem, name)
    about = recorded_catalogue(solution.problem.operator.task, name).about
    assert solution.model.name == about.subject.model.name == hub_name(name)
    assert all(step.from_atlas for step in solution.steps)
    assert about.size.published == (name == "smollm3") and about.findings.faithfulness


def test_the_recorded_files_stay_small():
    assert sum(path.stat().st_size for path in RECORDED.rglob("*")) < 45e6


@pytest.mark.parametrize("name", [*SHORT_NAMES, SECOND_MODEL])
def test_recorded_studies_hold_the_pairs_that_their_recipes_give_today(name, fresh_home):
    studies = [saved.load() for saved in numlens.list_studies()]
    studies = [study for study in studies if study.about.made_for.model.name == hub_name(name) and study.about.recipe]
    assert {study.about.recipe.setting for study in studies} == (
        {*PUBLISHED, DECIMALS} if name in SHORT_NAMES else {PUBLISHED[0]}
    )
    for study in studies:
        rows, pairs = study.rows, study.about.recipe.pairs(study.about.n)
        assert study.about.made_for.matches(examples_of(name)[0].made_for)
        assert rows[["first", "second", "truth"]].to_numpy().tolist() == [
            [p.first.text, p.second.text, p.truth] for p in pairs
        ]


def test_a_picker_tells_the_published_numerals_from_the_natural_ones(fresh_home):
    marked = [saved.name for saved in STUDIES.list() if "numerals" in saved.label]
    assert marked == ["smollm3-metric-length-published-numerals"]


def test_the_wheel_carries_the_app_and_runs_outside_the_checkout(tmp_path):
    root = Path(__file__).parent.parent
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    script = "import numlens.ui.serve as s; print(s.site(), len(__import__('numlens').list_studies()) > 0)"
    site = tmp_path / "numlens" / "site"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == f"{site} True\n"
    for path in (root / "app.py", root / ".streamlit" / "config.toml", *root.glob("pages/*.py")):
        assert (site / path.relative_to(root)).read_text() == path.read_text()


def test_the_recorded_subspace_studies_cover_what_the_manual_says(fresh_home):
    made_for = recorded_examples()[0].made_for
    found = [numlens.recorded_finding(name, "smollm2") for name in ("maps", "scan", "rivals", "transfer")]
    maps, scan, rivals, transfer = found
    assert all(one.made_for.matches(made_for) for one in found)
    assert maps.heads.top
    assert [len({getattr(run.plan, part) for run in scan.runs}) for part in ("layer", "token", "rank")] == [5, 3, 3]
    assert [len(rival.seeds) for rival in rivals.rivals] == [3] * 4
    assert list(transfer.iia) == list(PUBLISHED)
    shipped = [require_subspaces(made_for), *(one.load() for one in numlens.list_subspaces())]
    assert {one.about.hypothesis for one in shipped} == {rival.hypothesis for rival in rivals.rivals}
    assert [test.setting for test in shipped[0].about.repairs] == ["length", "mass", "time", "volume"]
