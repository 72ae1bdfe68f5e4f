"""The doctor passes a sound device, and each of its checks catches a fault of its own."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from tiny import SMALL
from typer.testing import CliRunner

from numlens.analyses.doctor import study as checkup
from numlens.analyses.subspaces import das
from numlens.cli import application
from numlens.engine import downloads, kernel, listeners, loading, readout


@pytest.fixture(autouse=True)
def one_timed_run(monkeypatch):
    monkeypatch.setattr(checkup, "_RUNS", 1)


def test_it_passes_without_a_download_and_leaves_nothing_behind(fresh_home, monkeypatch):
    monkeypatch.delattr(downloads, "fetch")
    result = CliRunner().invoke(application.app, ["doctor", "--json", "--device", "cpu", "--dtype", "fp32"])
    found = json.loads(result.stdout)
    assert (result.exit_code, found["device"], found["dtype"], found["passed"]) == (0, "cpu", "float32", True)
    timed = ["margin", "edit", "gradient", "das_step"]
    assert [check["name"] for check in found["checks"]] == ([*timed, "kernel"] if kernel.lanes() else timed)
    assert all(found["timings"][name] > 0 for name in timed)
    assert not (fresh_home / "cache").exists()


def wrong_logits(patch):
    logits, checked = readout.logits, loading._checked_passes

    def after_loading(*args):
        passes = checked(*args)
        patch.setattr(readout, "logits", lambda *args: (found := logits(*args)) + found.detach().flip(1))
        return passes

    patch.setattr(loading, "_checked_passes", after_loading)


def edits_without_effect(patch):
    edit = listeners.Recorder._edit

    def undone(self, where, layer, values):
        return (changed := edit(self, where, layer, values)) - (changed - values).detach()

    patch.setattr(listeners.Recorder, "_edit", undone)


def no_gradient_through_values(patch):
    attend = listeners.Packed.attend
    patch.setattr(listeners.Packed, "attend", lambda self, key, value, *rest: attend(self, key, value.detach(), *rest))


def a_step_uphill(patch):
    adam = torch.optim.Adam
    patch.setattr(torch.optim, "Adam", lambda *args, **options: adam(*args, **options, maximize=True))


@pytest.mark.parametrize(
    ("fault", "fails", "passes"),
    [
        (wrong_logits, "margin", ["das_step"]),
        (edits_without_effect, "edit", ["margin", "gradient"]),
        (no_gradient_through_values, "gradient", ["margin", "edit"]),
        (a_step_uphill, "das_step", ["margin", "edit", "gradient"]),
    ],
)
def test_each_check_fails_on_its_own_fault_even_at_the_widest_tolerance(monkeypatch, fault, fails, passes):
    fault(monkeypatch)
    checks = {check.name: check for check in checkup.doctor(SMALL, device="cpu", dtype="float32").checks}
    assert not checks[fails].passed
    assert checks[fails].error > max(checkup.TOLERANCES.values())
    assert all(checks[name].passed for name in passes)


@pytest.mark.parametrize(("where", "check"), [((das, "loss"), "das_step"), ((loading, "read_network"), "load")])
def test_a_crash_is_reported_without_paths_and_fails_the_command(monkeypatch, tmp_path, where, check):
    def crash(*_, **__):
        raise RuntimeError(rf"No compiler for {Path.home()}, '/srv/Ada Private/a.c' or 'C:\Users\Ada Private\b.c'")

    monkeypatch.setattr(*where, crash)
    folder = shutil.copytree(SMALL, tmp_path / "Private" / "mine")
    result = CliRunner().invoke(application.app, ["doctor", "--model", str(folder)])
    assert result.exit_code == 1
    assert all(text in result.stdout for text in (f"Failed: {check}.", "No compiler", "a.c", "b.c", "mine"))
    assert "Private" not in result.output
    assert str(Path.home()) not in result.output
