"""`numlens scales`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from numlens.cli import options
from numlens.cli.output import note, print_json, print_table, progress_bars
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import InputError
from numlens.scales.catalogue import RATINGS

if TYPE_CHECKING:
    import pandas as pd

    from numlens.scales.layout import Layout
    from numlens.scales.measuring import Measurement
    from numlens.scales.sentences import Scale

_SCALE = (
    f"{', '.join(RATINGS)}; a form such as x/7; all, for every rating scale; or scores or quantities, which set an "
    "equal value against the same numeral. By default x/10."
)
_MODEL = (
    "An embedder's hub name or folder, or openai:, gemini: or cohere: and a hosted model. Repeat it to rank models. "
    "By default all-mpnet-base-v2."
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
    from numlens.scales.analysis import analyse
    from numlens.scales.embedding import DEFAULT_EMBEDDER, LISTED_EMBEDDERS
    from numlens.scales.layers import ByLayer
    from numlens.scales.ranking import Overview, Ranking
    from numlens.scales.reading import make_scale

    layers, every = layers or layer is not None, (scale or "").strip().lower() == "all"
    usual = [DEFAULT_MODEL] if layers else LISTED_EMBEDDERS if recorded else [DEFAULT_EMBEDDER]
    names = list(dict.fromkeys(name.strip() for name in model or usual))
    if layers and (every or len(names) > 1 or prefix):
        raise InputError("--layers takes one scale and one language model, and no prefix.")
    if recorded and (prefix is not None or dtype):
        raise InputError("Recorded results have their own prefix and dtype. Leave out --recorded to choose others.")
    frames = frame and "\n".join(frame)
    chosen = [make_scale(name, levels=levels, frames=frames, topics=topics) for name in (RATINGS if every else [scale])]
    chosen = [chosen[0].thinned()] if layers and not frames else chosen
    found = _recorded(names, chosen, layers) if recorded else _measured(names, chosen, layers, device, dtype, prefix)

    if layers:
        by_layer = ByLayer(found[0])
        shown = by_layer.at(by_layer.peak if layer is None else layer)
        if json:
            return print_json(by_layer.to_dict(layer))
        _print_summary(by_layer.sentence, by_layer.table)
        return _print_result(shown)
    results = [analyse(measurement) for measurement in found]
    if len(results) == 1:
        return print_json(results[0].to_dict()) if json else _print_result(results[0])
    together = Overview(results) if every else Ranking(results)
    if json:
        return print_json(together.to_dict())
    _print_summary(together.sentence, together.table)
    return print(*dict.fromkeys(str(measurement.source) for measurement in found), sep="\n")


def _recorded(names: list[str], chosen: "list[Scale]", layers: bool) -> "list[Measurement]":
    from numlens.scales import stored

    found = []
    for name in names:
        for scale in chosen:
            if not (measurement := stored.recorded(name, scale, layers)):
                raise InputError(f"No result of {name} on these sentences is recorded. Leave out --recorded.")
            found.append(measurement)
    return found


def _measured(
    names: list[str], chosen: "list[Scale]", layers: bool, device: str | None, dtype: str | None, prefix: str | None
) -> "list[Measurement]":
    from numlens.scales.embedding import Embedder
    from numlens.scales.loading import load_embedder
    from numlens.scales.measuring import measure
    from numlens.scales.residuals import ResidualEmbedder

    embedders: list[Embedder] = [ResidualEmbedder(options.open_model(names[0], device, dtype))] if layers else []
    found = []
    with progress_bars() as progress:
        # Every name is checked before any model runs, and each model is let go when it is done.
        embedders = embedders or [
            load_embedder(name, device=device, dtype=dtype, prefix=prefix, progress=progress) for name in names
        ]
        while embedders:
            embedder = embedders.pop(0)
            found += [measure(embedder, scale, progress) for scale in chosen]
    return found


def _print_rows(table: "pd.DataFrame") -> None:
    """Dissimilarities are small, so they get significant digits."""
    from numlens.store.export import records

    def shown(column: str, cell: object) -> object:
        small = isinstance(cell, float) and column.startswith(("length", "to_"))
        return "" if cell is None else f"{cell:.3g}" if small else f"{cell:z.2f}" if isinstance(cell, float) else cell

    print_table({column: shown(column, cell) for column, cell in row.items()} for row in records(table))


def _print_summary(sentence: str, table: "pd.DataFrame") -> None:
    print(sentence)
    _print_rows(table)
    print()


def _print_result(result: "Layout") -> None:
    from numlens.scales.equivalence import Equivalence
    from numlens.scales.evenness import Evenness

    origin = "Recorded result from " * result.measurement.recorded + result.measurement.provenance
    print(
        result.sentence,
        origin,
        f"{result.metric_title}: {result.score}. Map stress: {result.map.stress:.2f}.",
        sep="\n",
    )
    if isinstance(result, Evenness):
        print(f"With shuffled levels: {result.baseline}, p = {result.p_value:.3f}. Shape: {result.shape}.")
        print_table({"distortion, on held-out topics": d.claim, "average steps": d.gap} for d in result.distortions)
        print_table({"published": d.claim, "average steps here": d.gap, "holds": d.holds} for d in result.published)
        _print_rows(result.steps)
    elif isinstance(result, Equivalence):
        if result.control:
            print(f"Control, against unrelated amounts in the same unit: {result.control}. Chance is 0.5 for both.")
        _print_rows(result.table)
    _print_rows(result.fit_table)
    for remark in result.notes:
        note(remark)
