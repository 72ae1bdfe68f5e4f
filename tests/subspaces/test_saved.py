"""Saved and recorded subspaces and findings. No model runs here."""

from dataclasses import replace

import pytest

import numlens
from numlens.analyses.subspaces import library
from numlens.fitted import subspace_library
from numlens.fitted.subspace_library import require_subspaces


def test_the_same_training_without_controls_loses_no_test(fresh_home):
    controlled = numlens.list_subspaces()[0].load()
    tests = controlled.about.evaluations
    plain = replace(controlled, about=replace(controlled.about, evaluations=(replace(tests[0], controls={}),)))
    for order in ((controlled, plain, plain), (plain, controlled)):
        (name,) = set(map(subspace_library.keep, order))
        assert numlens.load_subspaces(name).about.evaluations == (*tests, *plain.about.evaluations)
        subspace_library.SUBSPACES.delete(name)


def test_an_earlier_finding_stays_and_damaged_files_can_be_made_again(fresh_home):
    scan = numlens.recorded_finding("scan", "smollm2")
    shorter, name = replace(scan, runs=scan.runs[:2]), library.finding_name(scan)
    store = library.findings_of("scan")
    store.put(name, scan)
    store.put(name, shorter)
    assert [len(one.load().runs) for one in store.list() if not one.recorded] in ([2, 9], [9, 2])
    store.path(name).write_bytes(b"{")
    assert numlens.load_finding("scan", name) == scan  # the recorded one
    store.put(name, shorter)
    assert numlens.load_finding("scan", name) == shorter

    shipped = require_subspaces(scan.made_for)
    own = replace(
        shipped, about=replace(shipped.about, made_for=replace(scan.made_for, prompt=numlens.Prompt("{q1}{q2}")))
    )
    subspace_library.keep_prepared(own)
    subspace_library.prepared(own.about.made_for).path.write_bytes(b"")
    with pytest.raises(numlens.StoredFileError, match="numlens prepare"):
        require_subspaces(own.about.made_for)
    subspace_library.keep_prepared(own)
    assert require_subspaces(own.about.made_for).digest == own.digest


def test_neighbours_in_a_list_are_told_apart_by_their_labels(fresh_home):
    subspaces = numlens.list_subspaces()[0].load()
    changes = [{}, {"seed": 7}, {"setting": "metric-mass"}, {"token": "next"}]
    for scale, change in enumerate(changes, 2):
        subspace_library.keep(replace(subspaces, about=replace(subspaces.about, **change), mean=scale * subspaces.mean))
    scan = numlens.recorded_finding("scan", "smollm2")
    for change in changes[:3]:
        runs = [replace(run, plan=replace(run.plan, **change)) for run in scan.runs]
        library.findings_of("scan").put(library.finding_name(scan), replace(scan, runs=runs))
    for store, count in ((subspace_library.SUBSPACES, 4), (library.findings_of("scan"), 3)):
        sizes = {saved.entry.size for saved in store.list() if not saved.recorded}
        assert len(sizes) == count
        assert any("seed 7" in size for size in sizes)
        assert any("metric-mass" in size for size in sizes)


def test_out_replaces_no_file_unless_told(tmp_path, capsys):
    from numlens.analyses.subspaces.command import saved

    (out := tmp_path / "mine").write_text("mine")
    with pytest.raises(numlens.StoredFileError, match="--again"):
        saved("prepared", out)
    assert out.read_text() == "mine"
    saved("prepared", out, again=True)
    assert numlens.Subspaces.load(out).about.sentence in capsys.readouterr().out
