import json
import shutil

import pytest
from released import surface

import numlens


@pytest.fixture(scope="session")
def frozen():
    """What `make.py` wrote, by name."""
    return {path.stem: json.loads(path.read_text()) for path in surface.HERE.glob("*.json")}


@pytest.fixture(scope="module")
def _folder(tmp_path_factory):
    surface.place_model(folder := tmp_path_factory.mktemp("released"))
    shutil.copytree(surface.HERE / "home", folder / "home")
    return folder


@pytest.fixture
def released_home(_folder, monkeypatch):
    """A copy of the release's saved work, beside its model."""
    monkeypatch.chdir(_folder)
    monkeypatch.setattr("numlens.analyses.prepare.study.fit_families", lambda *_, **__: None)  # new, and slow
    monkeypatch.setenv("NUMLENS_HOME", str(_folder / "home"))
    return _folder / "home"


@pytest.fixture
def model(released_home):
    return numlens.load(surface.MODEL, device="cpu", dtype="float32", lazy=True)
