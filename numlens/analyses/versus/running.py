"""Run the same pairs on several models or checkpoints, which are in memory one at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numlens.analyses.experiment.running import opened, turn_of
from numlens.analyses.sweep.running import Source, as_source, sweep
from numlens.analyses.sweep.study import Study
from numlens.analyses.versus.series import Series, SeriesLength
from numlens.core.limits import within
from numlens.engine.model import Model
from numlens.progress import Progress, silent
from numlens.task.prompts import Prompt


def sweep_in_turn(
    sides: Sequence[tuple[Model | str | Path, Prompt | str | None]],
    source: Source,
    n: int | None,
    title: str | None,
    progress: Progress,
    **hardware: Any,
) -> list[Study]:
    """One sweep for each model and prompt. A model that is given by name is loaded for its turn alone."""

    def report(place: int, stage: str, done: int, total: int) -> None:
        progress(f"Model {place} of {len(sides)}: {stage}", done, total)

    pairs = as_source(source)
    studies = []
    for place, (given, prompt) in enumerate(sides, 1):
        model = opened(given, partial(report, place), **hardware)
        with turn_of(model, given):
            studies.append(sweep(model, pairs, n, prompt=prompt, title=title, progress=partial(report, place)))
    return studies


def sweep_models(
    models: Sequence[Model | str | Path],
    source: Source = "metric-length",
    n: int | None = None,
    *,
    prompt: Prompt | str | Callable[[str], Prompt] | None = None,
    device: str | None = None,
    dtype: str | None = None,
    progress: Progress = silent,
) -> Series:
    """Run the same pairs on a list of models or checkpoints, which are loaded one at a time.

    `prompt` may be a function of a model's name. Each sweep is saved, so calling it again runs only what is missing.
    """
    within(SeriesLength, 1 if isinstance(models, str) else len(models))
    sides = []
    for model in models:
        name = model.called if isinstance(model, Model) else str(model)
        sides.append((model, prompt(name) if callable(prompt) else prompt))
    return Series(sweep_in_turn(sides, source, n, None, progress, device=device, dtype=dtype))
