"""The options that edit a run, which `compare` and `sweep` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from numlens.cli import groups, options
from numlens.errors import InputError

if TYPE_CHECKING:
    from numlens.interventions.edits import Edits

AtlasFile = Annotated[Path | None, Option(help="A neuron atlas, in place of the prepared one.")]
Source = Annotated[
    str | None,
    Option(metavar="PAIR", help='The pair to patch from, as in "7 km vs 52 mm". By default one cue differs.'),
]


def _by_cue(values: list[str] | None, example: str) -> dict[str, str]:
    by_cue = {}
    for text in values or ():
        name, equals, value = text.partition("=")
        cue = name.strip().lower()
        if not equals or cue in by_cue:
            raise InputError(f"Name each cue once, as in {example}.")
        by_cue[cue] = value
    return by_cue


def _decades(text: str) -> float:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        raise InputError(f"A shift is a number of decades, as in --shift unit=2, not {text!r}.") from None


def edits(
    shift: Annotated[
        list[str] | None, Option(metavar="CUE=DECADES", help="Dial the number or unit cue, as in unit=2.")
    ] = None,
    remove: Annotated[list[str] | None, Option(metavar="CUE", help="Set a cue to its training mean.")] = None,
    swap: Annotated[
        list[str] | None, Option(metavar="CUE=PAIR", help='Copy a cue from a pair, as in "unit=5 km vs 3 mm".')
    ] = None,
    ablate: Annotated[list[str] | None, Option(metavar="LAYER.INDEX", help="Hold a neuron at its mean.")] = None,
    clamp: Annotated[
        list[str] | None,
        Option(metavar="LAYER.INDEX@TOKEN=VALUE", help="Hold a neuron at a value, as `numlens locate` prints them."),
    ] = None,
    repair: options.Repair = False,
    silence: Annotated[
        list[str] | None, Option(metavar="FAMILY", help="Hold the number, unit, both or other neurons at their means.")
    ] = None,
    patch: Annotated[
        str | None, Option(metavar="LAYER.TOKEN", help="Patch in the source pair, as in 16.second-unit.")
    ] = None,
    source: Source = None,
    head_off: Annotated[list[str] | None, Option(metavar="LAYER.INDEX", help="Switch an attention head off.")] = None,
    vector: Annotated[
        str | None, Option(metavar="FILE", help="Add your own vector: a .npy or safetensors file, or an upload's name.")
    ] = None,
    hook: Annotated[str | None, Option(help="Where the vector goes, as in blocks.14.hook_resid_pre.")] = None,
    token: Annotated[str | None, Option(help="The vector's token: a name or an index. By default second-unit.")] = None,
    index: Annotated[int | None, Option(help="The one head or neuron there that the vector is for.")] = None,
    scale: Annotated[float | None, Option(help="Multiply the vector by this.")] = None,
    replace: Annotated[bool, Option("--replace", help="Put the vector in place of the activation.")] = False,
) -> "Edits":
    from numlens.interventions.edits import Edits, read_patch
    from numlens.interventions.vectors import read_vector, scaled_edit
    from numlens.task.named_tokens import SITE

    vectors = []
    if vector is not None and hook is not None:
        factor = 1 if scale is None else scale
        vectors = [scaled_edit(hook, token or SITE, read_vector(vector), factor, replace, index)]
    elif replace or any(given is not None for given in (vector, hook, token, index, scale)):
        raise InputError("Your own edit needs both --vector FILE and --hook NAME, such as blocks.14.hook_resid_pre.")
    return Edits.checked(
        shift={cue: _decades(text) for cue, text in _by_cue(shift, "--shift unit=2").items()},
        remove=[cue.strip().lower() for cue in remove or ()],
        swap=_by_cue(swap, '--swap "unit=5 km vs 3 mm"'),
        ablate=ablate,
        clamp=clamp,
        repair=repair,
        silence=silence,
        patch=None if patch is None else (*read_patch(patch), source),
        heads=head_off,
        edits=vectors,
    )


with_edits = groups.built_by(prompt=groups.prompt, edits=edits, model=groups.model)
