"""`numlens versus` and `numlens series`."""

from typing import Annotated

from typer import Argument, Option

from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL, SECOND_MODEL, shipped
from numlens.errors import InputError
from numlens.task.prompts import Prompt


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
    from dataclasses import replace

    import numlens
    from numlens.analyses.versus.page import usual_other
    from numlens.task.prompts import distinct_pair

    if studies:
        found = numlens.versus(numlens.Study.load(a), numlens.Study.load(b))
    else:
        distinct_pair(a, b)
        if other_polarity and not other_prompt:
            raise InputError("--other-polarity says what the template of --other-prompt asks for. Give that too.")
        if shipped(model) and other_model is other_prompt is other_examples is other_answers is None:
            other_model = usual_other(model)
        if other_examples is None and prompt.directed:  # a prompt without a direction has none, unasked
            other_examples = prompt.examples
        if other_prompt:
            other = options.read_prompt(
                other_prompt, other_examples, other_polarity, prompt.terminator, own_examples=prompt.own_examples
            )
        else:
            other = replace(prompt, examples=other_examples)
        if other_answers:
            other = replace(other, answers=other_answers)
        names = model, other_model or (SECOND_MODEL if other.settled(model) == prompt.settled(model) else model)
        opened = {name: options.open_model(name, device, dtype) for name in dict.fromkeys(names)}
        found = numlens.versus(
            numlens.compare(opened[names[0]], a, b, prompt=prompt),
            numlens.compare(opened[names[1]], a, b, prompt=other),
        )
    if json:
        print_json(found.to_dict())
    else:
        print(found.sentence)
        if left_out := getattr(found, "left_out", ""):
            print(left_out)
        print_table(found.rows.to_dict("records"))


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
    import numlens

    if pairs_of and setting:
        raise InputError("Give either --setting or --pairs-of, not both.")
    if studies:
        found = numlens.Series([numlens.Study.load(name) for name in names])
    else:
        given = numlens.Study.load(pairs_of) if pairs_of else None
        source = numlens.pairs_of(given) if given else numlens.Recipe(setting or "metric-length", seed, "balanced")
        asked = groups.prompt(prompt, examples, polarity, answers=answers)
        asked.require_direction()
        size = given.about.n if given and n is None else n
        with progress_bars() as progress:
            found = numlens.sweep_models(
                names, source, size, prompt=asked, device=device, dtype=dtype, progress=progress
            )
    if json:
        print_json(found.to_dict())
    else:
        print_view(found.view())
