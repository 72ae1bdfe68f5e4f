"""Make the arithmetic results that ship in numlens/recorded."""

from pathlib import Path

from numlens.arithmetic.problems import SYMBOLS
from numlens.arithmetic.solutions import FILE, Solutions
from numlens.arithmetic.solving import solve
from numlens.engine.model import Model
from numlens.neurons.recording import record_task
from numlens.progress import Progress, silent
from numlens.store import files

EXAMPLES = ("226-68=", "157+86=", "12*7=", "84/4=")


def record_examples(model: Model, out: Path, failures: list[str]) -> Path:
    solutions = [solve(model, problem) for problem in (*EXAMPLES, *failures)]
    files.write(out / FILE, files.to_json("solutions", Solutions(solutions)))
    return out / FILE


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """The four operators' atlases, and the examples: fixed ones, and the first two operators' first failures."""
    catalogues = [record_task(model, task, out, progress) for task in SYMBOLS]
    failures = [found.problems[0] for catalogue in catalogues if (found := catalogue.findings.failures)]
    written = [out / catalogue.about.subject.file_name for catalogue in catalogues]
    return [*written, record_examples(model, out, failures[:2])]
