import subprocess
import sys
from pathlib import Path


def test_every_study_runs_on_a_device_that_is_as_strict_as_cuda(tmp_path):
    """In another process, since torch would take the stand-in for this machine's accelerator from then on."""
    studies = Path(__file__).with_name("on_stand_in.py")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--durations=5", f"--basetemp={tmp_path}", studies]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
