"""Each kind of result that Python saves to a path keeps what was there, as a study does."""

import pytest
from typer.testing import CliRunner

from numlens.analyses.families.dissociation import DISSOCIATIONS
from numlens.analyses.multiplication.studies import PRODUCT_STUDIES, load_product_study
from numlens.cli import application
from numlens.core import home
from numlens.fitted.atlas import ATLASES
from numlens.fitted.families import NEURON_FAMILIES
from numlens.fitted.subspace_library import PREPARED_SUBSPACES

STORES = [PREPARED_SUBSPACES, ATLASES, NEURON_FAMILIES, DISSOCIATIONS, PRODUCT_STUDIES]


def smallest_recorded(store):
    return min((saved for saved in store.list() if saved.recorded), key=lambda saved: saved.path.stat().st_size).load()


@pytest.mark.parametrize("store", STORES, ids=lambda store: store.kind)
def test_saving_keeps_another_file_of_that_name(store, tmp_path):
    result = load_product_study() if store is PRODUCT_STUDIES else smallest_recorded(store)
    path = tmp_path / "result.bin"
    path.write_text("the user's own")
    result.save(path)
    assert {file.name for file in tmp_path.iterdir()} == {"result.bin", "result-earlier-1.bin"}
    assert (tmp_path / "result-earlier-1.bin").read_text() == "the user's own"
    assert type(store.open(path)) is type(result)


def test_no_copy_is_kept_of_the_same_file_of_what_ships_or_when_told_to_replace(tmp_path, monkeypatch):
    path = tmp_path / "subspaces.safetensors"
    path.write_text("to be replaced")
    CliRunner().invoke(
        application.app, ["subspaces", "saved", "prepared", f"--out={path}", "--again"], catch_exceptions=False
    )
    subspaces = PREPARED_SUBSPACES.open(path)
    subspaces.save(path)
    path.write_text("an earlier recording")
    monkeypatch.setattr(home, "RECORDED", tmp_path)
    subspaces.save(path)
    assert list(tmp_path.iterdir()) == [path]
