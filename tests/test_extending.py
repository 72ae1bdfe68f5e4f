"""The worked examples of docs/extending.md, applied to a copy of the code and run there."""

import os
import shutil
import subprocess
import sys

from manual import ROOT, blocks

USE = """
import sys

import pytest
from presenting import drawn, run_page
from typer.testing import CliRunner

import numlens
from numlens.analyses.order_bias.study import order_bias
from numlens.cli.application import app

model = numlens.load(sys.argv[1], device="cpu", dtype="float32")

result = order_bias(model, 4)
printed = CliRunner().invoke(app, ["order-bias", "--n", "4", "--model", sys.argv[1], "--dtype", "float32"])
assert result.view().sentence in printed.stdout, printed.output
assert [saved.store.kind for saved in numlens.list_saved()] == ["study of order"]
assert "order" in drawn(run_page("/surrogates?view=spelling")).figures

skipped = numlens.compare(model, "3 km", "20 m", skip_mlp=[1])
zeroed = numlens.Edit("blocks.1.mlp.hook_post", "decision", replace=[0] * model.neurons)
expected = numlens.compare(model, "3 km", "20 m", edits=zeroed).edited.margin
assert skipped.edited.margin == pytest.approx(expected) != pytest.approx(skipped.margin)
assert str(skipped.edits) == "the MLP of layer 1 skipped" and len(set(skipped.control.margins)) > 1
rows = numlens.sweep(model, [("3 km", "20 m")], skip_mlp=1).rows
assert rows["edited_margin"][0] == pytest.approx(expected, abs=1e-4)
"""


def named(block):
    """A block begins with its file's path, as a comment."""
    comment, _, content = block.partition("\n")
    return comment.removeprefix("# "), content


def add_lines(file, diff):
    """Each added line goes after the line above it in the diff."""
    lines = file.read_text().splitlines()
    place = 0
    for line in diff.splitlines():
        if line.startswith("+"):
            place += 1
            lines.insert(place, line[1:])
        else:
            place = lines.index(line[1:])
    file.write_text("\n".join(lines) + "\n")


def test_both_examples_work_and_touch_only_what_the_manual_says(models, tmp_path):
    shutil.copytree(ROOT / "numlens", tmp_path / "numlens", ignore=shutil.ignore_patterns("recorded"))
    (tmp_path / "numlens/recorded").symlink_to(ROOT / "numlens/recorded")
    shutil.copytree(ROOT / "pages", tmp_path / "pages")
    shutil.copy(ROOT / "app.py", tmp_path)
    shutil.copytree(ROOT / "tests", tmp_path / "tests", ignore=shutil.ignore_patterns("released"))

    new_files = dict(map(named, blocks("extending", "python")))
    diffs = dict(map(named, blocks("extending", "diff")))
    for path, content in new_files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(content)
    for path, diff in diffs.items():
        add_lines(tmp_path / path, diff)
    outside_its_folder = {path for path in (*new_files, *diffs) if "analyses/order_bias/" not in path}
    assert outside_its_folder == {
        "numlens/analyses/__init__.py",
        "pages/surrogates.py",
        "numlens/interventions/skip_mlp.py",
        "numlens/interventions/edits.py",
    }

    (tmp_path / "use.py").write_text(USE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "tests"), "NUMLENS_HOME": str(tmp_path / "home")}
    command = [sys.executable, "use.py", models("llama").name]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
