"""`numlens thinking`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import numlens
from numlens.analyses.sweep.presets import THINKING_PAIRS
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_view, progress_bars
from numlens.task.prompts import THINK_TOKENS, Prompt

if TYPE_CHECKING:
    from numlens.engine.model import Model


@groups.with_model
def thinking(
    prompt: Prompt,
    model: "Model",
    studies: Annotated[list[str] | None, Argument(help="Take wrong pairs from these. By default from all.")] = None,
    n: Annotated[int, Option(help="The most pairs to think about.")] = THINKING_PAIRS,
    seed: options.Seed = 0,
    saved: Annotated[bool, Option("--saved", help="Reopen the largest saved or recorded one. Needs no model.")] = False,
    json: options.Json = False,
) -> None:
    """Let the model reason about pairs that it gets wrong directly, beside the same chat without reasoning."""
    if saved:
        result = numlens.find_mending(model.called)
    else:
        asked = replace(prompt, think=prompt.think or THINK_TOKENS)
        with progress_bars() as progress:
            result = numlens.mending(model, studies, n, prompt=asked, seed=seed, progress=progress)
    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view(), "thoughts")
