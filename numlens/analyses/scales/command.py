"""`numlens scales`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from numlens.analyses.scales.catalogue import RATINGS
from numlens.cli import options
from numlens.cli.output import note, print_json, print_view, progress_bars
from numlens.engine.identity import DEFAULT_MODEL, SMALLER_MODEL
from numlens.errors import InputError, ModelError

if TYPE_CHECKING:
    from numlens.analyses.scales.layout import Layout

_LONG_TABLES = ("scale-dissimilarities", "scale-map", "scale-sentences")  # only --json has these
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
    from numlens.analyses.scales import stored
    from numlens.analyses.scales.embedding import ResidualEmbedder, load_embedder, measure_each
    from numlens.analyses.scales.measuring import measure
    from numlens.analyses.scales.reading import make_scale
    from numlens.analyses.scales.study import ByLayer, Ranking, ScaleOverview, analyse_each

    by_layer = layers or layer is not None
    all_scales = (scale or "").strip().lower() == "all"
    names = list(dict.fromkeys(name.strip() for name in model or _default_models(by_layer, recorded)))
    if by_layer and (all_scales or len(names) > 1 or prefix):
        raise InputError("--layers takes one scale and one language model, and no prefix.")
    if recorded and (prefix is not None or dtype):
        raise InputError("Recorded results have their own prefix and dtype. Leave out --recorded to choose others.")
    frames = "\n".join(frame) if frame else None
    scale_names = list(RATINGS) if all_scales else [scale]
    chosen = [make_scale(name, levels=levels, frames=frames, topics=topics) for name in scale_names]

    if by_layer:
        only_scale = chosen[0] if frames else chosen[0].thinned()
        if recorded:
            measurement = stored.require(names[0], only_scale, layered=True)
        else:
            embedder = ResidualEmbedder(options.open_model(names[0], device, dtype))
            with progress_bars() as progress:
                measurement = measure(embedder, only_scale, progress)
        if json:
            print_json(ByLayer(measurement).to_dict(layer))
        else:
            print_view(ByLayer(measurement).view(layer=layer), *_LONG_TABLES)
        return

    if recorded:
        measurements, failures = stored.require_each(names, chosen)
    else:
        with progress_bars() as progress:
            load = partial(load_embedder, device=device, dtype=dtype, prefix=prefix, progress=progress)
            measurements, failures = measure_each(dict.fromkeys(names, chosen), load, progress)
    results, unreadable = analyse_each(measurements)
    failures |= unreadable
    if not results:
        error_type = InputError if recorded or unreadable else ModelError
        raise error_type(" ".join(failures.values()))
    for failure in failures.values():
        note(f"Left out: {failure}")

    result: Layout | Ranking | ScaleOverview = results[0]
    if all_scales:
        result = ScaleOverview(results)
    elif len(names) > 1:
        result = Ranking(results)
    if json:
        print_json(result.to_dict() | {"left_out": failures})
    else:
        print_view(result.view(), *_LONG_TABLES)


def _default_models(by_layer: bool, recorded: bool) -> list[str]:
    from numlens.analyses.scales.embedding import DEFAULT_EMBEDDER, LISTED_EMBEDDERS

    if by_layer:
        return [SMALLER_MODEL if recorded else DEFAULT_MODEL]  # only the smaller model's layers are recorded
    return list(LISTED_EMBEDDERS) if recorded else [DEFAULT_EMBEDDER]
