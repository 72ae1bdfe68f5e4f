"""Each command in the manual runs, on a tiny model, to its end or until its long work begins."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import PAGES, ROOT, blocks
from PIL import Image
from typer.testing import CliRunner

import numlens
from numlens.analyses.experiment.recording import DOSES
from numlens.cli import application

SHELL = "".join(block for page in PAGES for block in blocks(page, "sh"))
LINES = re.findall(r"^(?:\.venv/bin/)?numlens (.*)", SHELL, re.M)
COMMANDS = list(dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in LINES))

#: What stands in for the manual's sizes, names and places.
SMALLER = {
    "14.2031": "1.7",
    "blocks.14.": "blocks.2.",
    "blocks.20.": "blocks.2.",
    "--layer 12 --rank 48": "--layer 2 --rank 12",
    "--think 200": "--think 3",
    "surrogates mass": "surrogates metric-mass",
    "ask NAME": f"ask {shlex.quote(str(min(ROOT.glob('tests/released/home/adapters/*'))))}",
    " --model openai:text-embedding-3-small": "",
}
#: Where long work begins: a job, a download, a second copy of the model, a server or a cluster.
LONG_WORK = [
    "numlens.core.jobs.job",
    "numlens.engine.downloads.fetch",
    "numlens.engine.downloads.fetch_config",
    "numlens.engine.downloads.fetch_files",
    "numlens.analyses.strategies.training.with_adapter",
    "numlens.ui.serve._serve",
    "numlens.cluster.connection.checked",
]


class LongWorkBegins(BaseException):
    """No handler of the command's catches it."""


def stop(*arguments, **options):
    raise LongWorkBegins


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documented")
    (folder / "animals.csv").write_text("A,B,C,label\n3 kg,1 g,40 kg,1\n5 t,1 g,2 kg,0\n")
    (folder / "tiere.csv").write_text("first,second,truth\nMaus,Elefant,second\n")
    (folder / "benchmark.jsonl").write_text(json.dumps({"question": "Which is larger, 3 m or 2 km?"}) + "\n")
    shutil.copy(DOSES, folder)
    (folder / "experiment.toml").write_text(blocks("experiment", "toml")[0])
    (folder / "scorers.py").write_text("def margin(a, b):\n    return len(a) - len(b)\n")
    pd.DataFrame({"first": ["3 m"], "second": ["2 km"]}).to_excel(folder / "mine.xlsx", index=False)
    Image.linear_gradient("L").save(folder / "photo.jpg")
    np.save(folder / "steer.npy", np.ones(32))
    np.save(folder / "head.npy", np.ones(8))
    numlens.Talk().pinned(numlens.open_view("/tour?step=2")).save(folder / "cues.talk.json")
    return folder


@pytest.mark.parametrize("command", COMMANDS)
def test_it_runs(command, llama, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    home = tmp_path / "home"  # with what was fitted for the model, since some commands set that aside
    (home / "fitted").mkdir(parents=True)
    for kind in ("subspaces", "atlas", "families"):  # and without what other tests have left
        for path in Path(os.environ["NUMLENS_HOME"], "fitted").glob(f"{kind}-*"):
            shutil.copy(path, home / "fitted")
    monkeypatch.setenv("NUMLENS_HOME", str(home))
    numlens.Talk().save(home / "talks" / "NAME.json")
    monkeypatch.setattr("numlens.analyses.doctor.study.CHECKS", {})  # tests/test_doctor.py runs them
    monkeypatch.setenv("NUMLENS_MODEL", "")  # `app` sets it, and this has it put back
    for loader in ("numlens.load", "numlens.engine.model.load"):
        monkeypatch.setattr(loader, lambda *name, **options: llama)
    for beginning in LONG_WORK:
        monkeypatch.setattr(beginning, stop)
    for written, smaller in SMALLER.items():
        command = command.replace(written, smaller)
    try:
        done = CliRunner().invoke(application.app, shlex.split(command), catch_exceptions=False)
    except LongWorkBegins:
        return
    assert done.exit_code == 0, done.output
