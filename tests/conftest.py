import os
from functools import cache

import pytest

from numlens.core.memory import collect_seldom

collect_seldom()

_SHARED_MODELS = []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process. So do all the browser's, which share its servers, and start first as the longest."""
    items.sort(key=lambda item: item.path.parent.name != "browser")
    for item in items:
        item.add_marker(pytest.mark.xdist_group("browser" if item.path.parent.name == "browser" else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test reads or writes the user's cache and saved work."""
    os.environ["NUMLENS_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session", autouse=True)
def no_shipped_weights():
    """No test finds or downloads a shipped model, which is what a call or a link means that names none."""
    from numlens.engine import downloads, hub
    from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL, hub_name

    find, fetch = hub.find, downloads.fetch

    def find_small(name, **options):
        return None if hub_name(name) in (DEFAULT_MODEL, SMALLER_MODEL) else find(name, **options)

    def fetch_small(name, *progress, **options):
        if hub_name(name) in (DEFAULT_MODEL, SMALLER_MODEL):
            pytest.fail(f"This test would download {hub_name(name)}. Name a tiny model.")
        return fetch(name, *progress, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub, "find", find_small)
        patch.setattr(downloads, "fetch", fetch_small)
        yield


@pytest.fixture(scope="session", autouse=True)
def built_once():
    """Typer's tree of commands and the voice's network hold no state, and take longer to build than to use."""
    import onnxruntime
    import typer

    sessions, open_session = {}, onnxruntime.InferenceSession

    def kept_session(file, *options):
        if file not in sessions:
            sessions[file] = open_session(file, *options)
        return sessions[file]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_group", cache(typer.main.get_group))
        patch.setattr(onnxruntime, "InferenceSession", kept_session)
        yield


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMLENS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def no_cache(monkeypatch):
    monkeypatch.setenv("NUMLENS_CACHE", "off")


@pytest.fixture(scope="session")
def models(tmp_path_factory, own_home):
    """A float32 model on the CPU, by hub name or by one of `tiny.ARCHITECTURES`."""
    from tiny import ARCHITECTURES, save_tiny

    import numlens

    @cache
    def get(name):
        source = save_tiny(name, tmp_path_factory.mktemp(name)) if name in ARCHITECTURES else name
        _SHARED_MODELS.append(numlens.load(source, device="cpu", dtype="float32"))
        return _SHARED_MODELS[-1]

    return get


@pytest.fixture(autouse=True)
def _plain_models():
    """A test that takes a shared model's network or bridge must not leave it changed for the next."""
    yield
    for model in _SHARED_MODELS:
        if model.changed:
            model.drop_weights()


@pytest.fixture(scope="session")
def llama(models):
    """A tiny random Llama, with subspaces, an atlas and families of neurons for the default prompt."""
    from vouching import vouch_for_prepared

    import numlens
    from numlens.analyses.families.sorting import Sorting
    from numlens.analyses.prepare.study import Size

    model = models("llama")
    size = Size(50, 10, {"metric-length": 6}, sorting=Sorting(9, 3, 0, (30,)))
    vouch_for_prepared(numlens.prepare(model, size=size, layer=2))
    return model


@pytest.fixture
def no_models(monkeypatch):
    """Pages that run in this process find no model, whatever this machine has downloaded."""
    from numlens.core import tasks
    from numlens.engine import hub

    for lookup in ("find", "find_files"):
        monkeypatch.setattr(hub, lookup, lambda *_, **__: None)
    monkeypatch.setattr(tasks, "_tasks", {})
    monkeypatch.setattr("numlens.ui.state._opening", lambda: ("smollm3", ""))  # however much memory is free
