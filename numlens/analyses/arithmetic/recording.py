"""Make the arithmetic results that ship: the four operators' catalogues, and the example problems."""

from pathlib import Path

from numlens.analyses.arithmetic.problems import SYMBOLS
from numlens.analyses.arithmetic.solutions import Solutions, solutions_file
from numlens.analyses.arithmetic.solving import solve
from numlens.analyses.neurons.study import record_catalogue
from numlens.core import files
from numlens.engine.model import Model
from numlens.progress import Progress, silent

EXAMPLES = ("226-68=", "157+86=", "12*7=", "84/4=")


def record(model: Model, out: Path, progress: Progress = silent) -> list[Path]:
    """The example problems are the fixed ones, and the first failure of each of two operators."""
    catalogues = [record_catalogue(model, task, out, progress) for task in SYMBOLS]
    failures = [catalogue.findings.failures for catalogue in catalogues]
    missed = [failure.problems[0] for failure in failures if failure]
    solutions = Solutions([solve(model, problem) for problem in (*EXAMPLES, *missed[:2])])
    solutions_path = out / solutions_file(model.identity)
    files.write(solutions_path, files.to_json("solutions", solutions))
    return [*(out / catalogue.about.subject.file_name for catalogue in catalogues), solutions_path]
