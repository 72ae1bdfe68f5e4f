from dataclasses import replace

import pytest

import numlens
from numlens.analyses.prepare.study import Size

SMALL = Size(families=20, steps=0, tests={"metric-length": 2}, ranks=(4, 8))


@pytest.fixture(autouse=True)
def short_linear_start(monkeypatch):
    monkeypatch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 2)
    monkeypatch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)


def test_a_prepared_model_is_fitted_again_only_for_what_is_asked_and_keeps_the_earlier_work(models, fresh_home):
    model = models("llama")
    first = numlens.prepare(model, size=SMALL, layer=2).subspaces
    assert first.rank * 2 in SMALL.ranks
    assert numlens.prepare(model).subspaces.digest == numlens.prepare(model, layer=2).subspaces.digest == first.digest
    assert numlens.prepare(model, size=SMALL, layer=3).subspaces.about.layer == 3
    assert numlens.prepare(model).subspaces.about.layer == 3
    kept = [saved.load() for saved in numlens.list_saved() if isinstance(saved.load(), numlens.Subspaces)]
    assert sorted(one.about.layer for one in kept) == [2, 3]
    labelled = numlens.prepare(model).atlas.about.prompts
    assert numlens.prepare(model, size=replace(SMALL, families=40)).atlas.about.prompts > 1.5 * labelled
