"""`numlens scales`."""

from functools import partial
from typing import Annotated

from typer import Option

from numlens.analyses.scales.catalogue import RATINGS
from numlens.cli import options
from numlens.cli.output import note, print_json, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL
from numlens.errors import InputError, ModelError

_LONG = ("scale-dissimilarities", "scale-map", "scale-sentences")  # tables that only --json has
_SCALE = (
    f"{', '.join(RATINGS)}; a form such as x/7; all, for every rating scale; or scores or quantities, which set an "
    "equal value against the same numeral. By default x/10."
)
_MODEL = (
    "An embedder's hub name or folder, or openai:, gemini: or cohere: and a hosted model. Repeat it to rank models. "
    "By default all-mpnet-base-v2. With --layers, a language model."
)


def scales(
    scale: Annotated[str | None, Option(help=_SCALE)] = None,
    levels: Annotated[str | None, Option(help="Your own levels, lowest first: 'poor, fair, good' or 0-7.")] = None,
    frame: Annotated[
        list[str] | None, Option(help="Your own sentence, with {x} and perhaps {topic}. Repeat it for more.")
    ] = None,
    topics: Annotated[str | None, Option(help="Your own topics, such as 'essay, thesis, exam'.")] = None,
    model: Annotated[list[str] | None, Option(help=_MODEL)] = None,
    prefix: Annotated[str | None, Option(help="Goes before each sentence, in place of the model's own.")] = None,
    layers: Annotated[bool, Option("--layers", help="Read a language model after each block.")] = False,
    layer: Annotated[int | None, Option(help="The layer to show in full. By default the peak.")] = None,
    recorded: Annotated[
        bool, Option("--recorded", help="Show the shipped results, by default of all listed models. Runs no model.")
    ] = False,
    device: options.Device = None,
    dtype: Annotated[str | None, Option(help="float32, bfloat16 or float16. Embedders default to float32.")] = None,
    json: options.Json = False,
) -> None:
    """How evenly a model spaces a rating scale, and whether it reads amounts by their value."""
    from numlens.analyses.scales.embedding import (
        DEFAULT_EMBEDDER,
        LISTED_EMBEDDERS,
        ResidualEmbedder,
        load_embedder,
        measure_each,
    )
    from numlens.analyses.scales.reading import make_scale
    from numlens.analyses.scales.stored import require
    from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, analyse

    layers, every = layers or layer is not None, (scale or "").strip().lower() == "all"
    if recorded:
        usual = [SMALLER_MODEL] if layers else list(LISTED_EMBEDDERS)  # no other model's layers ship
    else:
        usual = [DEFAULT_MODEL if layers else DEFAULT_EMBEDDER]
    names = list(dict.fromkeys(name.strip() for name in model or usual))
    if layers and (every or len(names) > 1 or prefix):
        raise InputError("--layers takes one scale and one language model, and no prefix.")
    if recorded and (prefix is not None or dtype):
        raise InputError("Recorded results have their own prefix and dtype. Leave out --recorded to choose others.")
    frames = frame and "\n".join(frame)
    chosen = [make_scale(name, levels=levels, frames=frames, topics=topics) for name in (RATINGS if every else [scale])]
    chosen = [chosen[0].thinned()] if layers and not frames else chosen

    found, failures = [], dict[str, str]()
    for name in names if recorded else ():
        try:
            found += [require(name, one, layers) for one in chosen]
        except InputError as error:
            failures[name] = str(error)
    if not recorded:
        language = ResidualEmbedder(options.open_model(names[0], device, dtype)) if layers else None
        with progress_bars() as progress:
            load = partial(load_embedder, device=device, dtype=dtype, prefix=prefix, progress=progress)
            found, failures = measure_each(dict.fromkeys(names, chosen), lambda name: language or load(name), progress)
    if not found:
        raise (InputError if recorded else ModelError)(" ".join(failures.values()))
    for failure in failures.values():
        note(f"Left out: {failure}")

    if layers:
        by_layer = ByLayer(found[0])
        return print_json(by_layer.to_dict(layer)) if json else print_view(by_layer.view(layer=layer), *_LONG)
    results = list(map(analyse, found))
    result = ScaleOverview(results) if every else Ranking(results) if len(names) > 1 else results[0]
    return print_json(result.to_dict() | {"left_out": failures}) if json else print_view(result.view(), *_LONG)
