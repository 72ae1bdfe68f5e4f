"""Everything that release 09ed79f stored opens whole, and is found again under its name."""

import importlib
import json
import pkgutil

import pytest
from released import surface
from typer.testing import CliRunner

import numlens
from numlens.cli import application
from numlens.core import cache, files, scheduler
from numlens.core.store import Store

CONTENTS = json.loads((surface.HERE / "contents.json").read_text())


def _finding(path):
    return files.load_json(path, "findings", type(numlens.recorded_finding(path.name.split("-")[1])))


READERS = {
    "fitted/subspaces-": lambda path: numlens.Subspaces.load(path),
    "subspaces/": lambda path: numlens.Subspaces.load(path),
    "fitted/findings-": _finding,
    "fitted/atlas-": lambda path: numlens.Atlas.load(path),
    "fitted/catalogue-": lambda path: numlens.Catalogue.load(path),
    "studies/": lambda path: numlens.Study.load(path),
    "scales/": lambda path: importlib.import_module("numlens.analyses.scales.stored").load(path),
    "multiplication/": lambda path: numlens.load_product_study(path),
    "strategies/probe-": lambda path: files.load_json(path, "probe", type(numlens.recorded_probes()[0])),
    "strategies/adapters-": lambda path: files.load_json(path, "adapters", type(numlens.recorded_adapter_study())),
    "adapters/": lambda path: numlens.Adapter.load(path),
    "talks/": lambda path: numlens.Talk.load(path),
}


def stored(prefix):
    return {name: held for name, held in CONTENTS.items() if name.startswith(prefix)}


def holds(thing, prefix):
    """Whether it is, in every part, one of the released files."""
    return any(surface.contents(thing, held) == held for held in stored(prefix).values())


@pytest.mark.parametrize("prefix", READERS)
def test_every_file_opens_whole(prefix, released_home):
    assert stored(prefix)
    for name, held in stored(prefix).items():
        assert surface.contents(READERS[prefix](released_home / name), held) == held


def test_every_store_lists_the_files_in_its_place(released_home):
    packages = ("analyses", "fitted", "interventions")
    found = (
        one for name in packages for one in pkgutil.walk_packages([f"{numlens.__path__[0]}/{name}"], f"numlens.{name}.")
    )
    stores = {
        one for module in found for one in vars(importlib.import_module(module.name)).values() if type(one) is Store
    }
    listed = {saved.path for store in stores for saved in store.list() if not saved.recorded}
    in_place = {
        path for store in stores for path in (released_home / store.folder).glob(store.file.format(f"{store.prefix}*"))
    }
    assert listed == in_place != set()


@pytest.mark.parametrize("method_version", [cache.METHOD_VERSION, cache.METHOD_VERSION + 1])
def test_finished_work_is_found_and_not_done_again(method_version, model, released_home, monkeypatch):
    monkeypatch.setattr(cache, "METHOD_VERSION", method_version)
    model.read_weights()
    monkeypatch.setattr(scheduler, "turn", lambda: pytest.fail("A pass was run: the work was done again."))

    def command(words):
        return json.loads(
            CliRunner().invoke(application.app, [*words.split(), "--json"], catch_exceptions=False).stdout
        )

    assert holds(numlens.prepare(model).subspaces, "fitted/subspaces-")
    assert holds(numlens.prepare(model).atlas, "fitted/atlas-")
    assert numlens.sweep(model, n=30).rows["margin"].tolist() in (
        pytest.approx(list(held["rows"]["margin"].values())) for held in stored("studies/").values()
    )
    assert holds(numlens.probe_strategies(model, n=2), "strategies/probe-")
    assert len(command(f"strategies train {surface.ADAPTER_PLAN} {surface.ON}")["adapters"]) == len(stored("adapters/"))
    assert command(f"neurons list --task addition --model {surface.MODEL}")["n"] > 0

    def names(prefix):
        return {name.split("/")[1].removesuffix(".safetensors").removesuffix(".json") for name in stored(prefix)}

    for name in names("adapters/"):
        adapter = numlens.Adapter.load(name)
        assert numlens.train_adapter(model, adapter.about.training).name == name
    assert [numlens.load_product_study(name).name for name in names("multiplication/")] == [*names("multiplication/")]
    assert {one.name for one in numlens.list_studies() if not one.recorded} == names("studies/")
    assert {one.name for one in numlens.list_subspaces()} >= names("subspaces/")


def test_a_sweep_under_the_released_repair_is_kept_but_not_served_for_todays(model, released_home):
    (old,) = (one.name for one in numlens.list_studies() if "repaired" in one.name)
    rows = numlens.sweep(model, "metric-mass", 3, repair=True).rows
    assert rows["repair_declined"].str.contains("numlens prepare").all()
    assert rows["edited_margin"].tolist() == pytest.approx(rows["margin"].tolist(), abs=1e-4)
    assert numlens.Study.load(old).rows["first"].tolist() == rows["first"].tolist()


def test_an_unfinished_job_resumes(model, released_home, monkeypatch):
    monkeypatch.setattr(cache, "METHOD_VERSION", 1)
    (shard,) = released_home.glob("jobs/*/*.safetensors")
    name, arrays = files.load_arrays(shard, "shard", str)
    files.save_arrays(shard, "shard", name, arrays | {"logprobs": arrays["logprobs"] * 0})  # to know it by
    margins = numlens.sweep(model, n=20, title="unfinished").rows["margin"]
    assert (margins == 0).tolist() == [True] * 18 + [False] * 2


def test_a_cache_without_checksums_is_passed_over_and_the_margin_is_the_same(model, frozen, monkeypatch):
    for setting in ("on", "off"):
        monkeypatch.setenv("NUMLENS_CACHE", setting)
        found = numlens.compare(model, "3 km", "20 m", prompt=numlens.Prompt(examples=False))
        assert found.margin == pytest.approx(frozen["margins"]["cached"], abs=1e-3)
