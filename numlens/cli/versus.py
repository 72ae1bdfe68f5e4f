"""`numlens versus`."""

from typing import Annotated

from typer import Argument, Option

from numlens.cli import groups, options
from numlens.cli.output import print_json, print_table
from numlens.comparison.prompts import Prompt
from numlens.engine.identity import DEFAULT_MODEL, SECOND_MODEL, shipped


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
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Set two models, or two prompts, side by side on one pair or one study."""
    from dataclasses import replace

    import numlens
    from numlens.comparison.prompts import distinct_pair
    from numlens.present.versus import usual_other

    if studies:
        found = numlens.versus(numlens.Study.load(a), numlens.Study.load(b))
    else:
        distinct_pair(a, b)
        ending = prompt.terminator
        if shipped(model) and other_model is other_prompt is other_examples is None:
            other_model = usual_other(model)
        if other_model and (shipped(other_model) or shipped(model)):  # each short name brings its own prompt
            usual, own = Prompt.suiting(other_model), Prompt.suiting(model)
            ending = usual.terminator if ending == own.terminator else ending
            other_examples = usual.examples if other_examples is None else other_examples
        other = replace(
            prompt, examples=prompt.examples if other_examples is None else other_examples, terminator=ending
        )
        if other_prompt:
            other = options.read_prompt(other_prompt, other.examples, other_polarity, ending)
        names = model, other_model or (SECOND_MODEL if other == prompt else model)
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
