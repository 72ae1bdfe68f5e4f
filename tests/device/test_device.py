"""The command that checks and times a GPU, on the stand-in for one."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_study_and_timing_runs_on_a_device_as_strict_as_cuda_with_no_download_and_no_streamlit(tmp_path):
    """In another process, since torch would take the stand-in for this machine's accelerator from then on."""
    (tmp_path / "streamlit.py").write_text("raise ModuleNotFoundError('A GPU image has no Streamlit.')")
    paths = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"PYTHONPATH": paths, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    environment.pop("HF_HUB_CACHE", None)
    options = ["--device=stand-in", "--shrunken", "--layers=4", "--rounds=1", "--json"]
    command = [sys.executable, "-m", "benchmarks.gpu", *options]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-10_000:]

    report = json.loads(done.stdout)
    assert len(report["rows"]) == 7
    counts = report["counts"]
    forward_pass = counts["A plain forward pass of transformers"]["operations"]
    assert 0.5 * forward_pass < counts["A new pair"]["operations"] < 1.6 * forward_pass
    assert counts["Its neurons"]["operations"] < 2.5 * forward_pass
    assert 0 < counts["A new pair"]["syncs"] <= 25
