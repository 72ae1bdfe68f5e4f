"""`numlens versus` and `numlens series`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

import numlens
from numlens.analyses.sweep.presets import Pairs
from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, print_view, progress_bars
from numlens.core.limits import within
from numlens.engine.identity import DEFAULT_MODEL, SECOND_MODEL
from numlens.errors import InputError
from numlens.quantities.generate import Recipe
from numlens.quantities.tables import PairTable
from numlens.task.prompts import Polarity, Prompt, distinct_pair


def _other_prompt(
    left: Prompt, text: str | None, examples: bool | None, polarity: Polarity | None, answers: tuple[str, str] | None
) -> Prompt:
    """The right side's, which is as the left's wherever the flags say nothing."""
    if polarity and not text:
        raise InputError("--other-polarity says what the template of --other-prompt asks for. Give that too.")
    if examples is None and left.directed:  # a prompt without a direction has none, unasked
        examples = left.examples
    if text:
        right = options.read_prompt(text, examples, polarity, left.terminator, own_examples=left.own_examples)
    else:
        right = replace(left, examples=examples)
    return replace(right, answers=answers) if answers else right


def _other_model(model: str, left: Prompt, right: Prompt, prompt_was_chosen: bool) -> str:
    """The same model where the prompts differ, and otherwise another."""
    from numlens.analyses.versus.study import usual_other  # pandas takes a second to import

    if not prompt_was_chosen:
        return usual_other(model)
    return SECOND_MODEL if right.settled(model) == left.settled(model) else model


@groups.with_prompt
def versus(
    a: Annotated[str, Argument(help="The first quantity or, with --studies, the left study.")],
    b: Annotated[str, Argument(help="The second quantity, or the right study.")],
    prompt: Prompt,
    studies: Annotated[bool, Option("--studies", help="A and B are studies: saved names, folders or files.")] = False,
    other_model: Annotated[
        str | None,
        Option(help=f"The right side's. Unless its prompt differs, the other short name or else {SECOND_MODEL}."),
    ] = None,
    other_prompt: Annotated[str | None, Option(help="The right side's prompt, as for --prompt.")] = None,
    other_examples: Annotated[bool | None, Option(help="Whether the right side has worked examples.")] = None,
    other_polarity: options.Polarity = None,
    other_answers: options.Answers = None,
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Set two models, or two prompts, side by side on one pair or one study."""
    if studies:
        result = numlens.versus(numlens.Study.load(a), numlens.Study.load(b))
    else:
        distinct_pair(a, b)
        other = _other_prompt(prompt, other_prompt, other_examples, other_polarity, other_answers)
        differs = any(choice is not None for choice in (other_prompt, other_examples, other_answers))
        other_model = other_model or _other_model(model, prompt, other, differs)
        opened = {name: options.open_model(name, device, dtype) for name in dict.fromkeys([model, other_model])}
        left = numlens.compare(opened[model], a, b, prompt=prompt)
        right = numlens.compare(opened[other_model], a, b, prompt=other)
        result = numlens.versus(left, right)
    if json:
        print_json(result.to_dict())
        return
    print(result.sentence)
    left_out = getattr(result, "left_out", "")
    if left_out:
        print(left_out)
    print_table(result.rows.to_dict("records"))


def series(
    names: Annotated[list[str], Argument(metavar="MODELS...", help="Names, NAME@REVISION or folders, in order.")],
    studies: Annotated[bool, Option("--studies", help="They are studies of the same pairs. Needs no model.")] = False,
    pairs_of: Annotated[str | None, Option(help="Run this study's pairs, in place of a setting's.")] = None,
    setting: Annotated[str | None, Option(help=options.SETTING_HELP + " By default metric-length.")] = None,
    n: Annotated[int | None, Option(help="How many pairs.")] = None,
    seed: options.Seed = 0,
    prompt: options.PromptText = "larger",
    examples: options.Examples = None,
    polarity: options.Polarity = None,
    answers: options.Answers = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Follow accuracy and the two cues' weights along a list of models or checkpoints, loaded one at a time."""
    within(Pairs, n)
    if pairs_of and setting:
        raise InputError("Give either --setting or --pairs-of, not both.")
    if studies:
        result = numlens.Series([numlens.Study.load(name) for name in names])
    else:
        source: Recipe | PairTable = Recipe(setting or "metric-length", seed, "balanced")
        if pairs_of:
            study = numlens.Study.load(pairs_of)
            source = numlens.pairs_of(study)
            n = n or study.about.n
        asked = groups.prompt(prompt, examples, polarity, answers=answers)
        asked.require_direction()
        with progress_bars() as progress:
            result = numlens.sweep_models(names, source, n, prompt=asked, device=device, dtype=dtype, progress=progress)
    if json:
        print_json(result.to_dict())
    else:
        print_view(result.view())
