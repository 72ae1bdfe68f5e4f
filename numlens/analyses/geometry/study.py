"""The geometry of quantities: whether a model, or any encoder, puts equal sizes in different units together."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from numlens.analyses.geometry.grid import NUMERALS, Grid, grid_of, setting_for
from numlens.analyses.geometry.probing import Measures, measure_layer
from numlens.core import cache, files, home
from numlens.core.export import records
from numlens.core.files import Arrays
from numlens.core.jobs import Job
from numlens.core.result import Result
from numlens.core.store import Entry, Store, slug
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.prose import counted, listed
from numlens.quantities import Pair, read_pair, read_unit
from numlens.quantities import settings as unit_settings
from numlens.quantities.generate import natural_numeral
from numlens.task.named_tokens import TOKENS, read_token
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.scorers import require_model

if TYPE_CHECKING:
    from numlens.analyses.geometry.states import ModelEncoder
    from numlens.engine.model import Model

#: From a list of texts, such as "900 cm", to an array of texts × layers × width.
Encoder = Callable[[list[str]], Any]
Verdict = Literal["unread", "apart", "shared", "wrong rate"]

USUAL_TOKEN = "first-unit"
RECORDED_SETTINGS = ("metric-length", "metric-mass")
#: An exchange rate this near to 0 is called none, and this near to 1 a conversion.
NEAR = 0.25
_WRITABLE = 12  # decades
_SHARD = 320  # texts

_CONCLUSIONS: dict[Verdict, str] = {
    "apart": "the numeral is there, but it is not converted",
    "shared": "quantities in different units share one scale of size",
    "wrong rate": "the unit moves the numeral, but not as conversion would",
}


@dataclass(frozen=True)
class GeometryHeader:
    made_for: Provenance | None  # None for an encoder
    setting: str
    units: tuple[str, ...]  # from the smallest
    token: str  # empty for an encoder
    edit: str  # in words; empty for none
    layers: list[Measures]


@dataclass(frozen=True)
class Mark:
    """A typed quantity in the picture."""

    text: str
    places: list[list[float]]  # (layers, 2)


@dataclass(frozen=True, eq=False)
class Geometry(Result):
    """Where each layer puts quantities. `rows` has three measures, which are all 1 in a model that converts:

    - `numeral_r2`: how well a probe reads the logarithm of held-out numerals.
    - `exchange_rate`: how far a tenfold unit moves that reading, relative to a tenfold numeral. It is missing if the R²
      is under 0.5. Its interval is over numerals, and not over units.
    - `shared`: how often a quantity lies nearer to the same size than to the same numeral in the next smaller unit.

    Layer 0 is what enters the first block. Units that coincide in the picture may still differ in other directions.
    """

    shown_by = "geometry.view:geometry_view"

    about: GeometryHeader
    #: The fields of each layer's `probing.Plane`, with the layer as the first axis.
    arrays: Arrays = field(repr=False)
    marks: tuple[Mark, ...] = ()
    recorded: bool = False

    @property
    def made_for(self) -> Provenance | None:
        return self.about.made_for

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.about.units)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """One for each layer. The exchange rate is missing where the numeral cannot be read."""
        rows = []
        for layer, measures in enumerate(self.about.layers):
            row = {"layer": layer, "numeral_r2": measures.numeral_r2}
            for name, estimate in (("shared", measures.shared), ("exchange_rate", measures.exchange_rate)):
                values = (estimate.value, estimate.low, estimate.high) if estimate else (math.nan,) * 3
                row.update(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
            rows.append(row)
        return pd.DataFrame(rows)

    def shown_layer(self, layer: int | None = None) -> int:
        """By default the middle one."""
        count = len(self.about.layers)
        if layer is None:
            return count // 2
        if layer not in range(count):
            raise InputError(f"There is no layer {layer}: this geometry has layers 0 to {count - 1}.")
        return layer

    def points(self, layer: int | None = None) -> pd.DataFrame:
        """The picture as a table. `reading` is the probe's, in decades; `across` is where the units differ most."""
        layer = self.shown_layer(layer)
        texts = [*self.grid.texts, *(mark.text for mark in self.marks)]
        places = np.vstack([self.arrays["places"][layer], *(mark.places[layer] for mark in self.marks)]).astype(float)
        typed = np.arange(len(texts)) >= len(self.grid.texts)
        return pd.DataFrame({"quantity": texts, "reading": places[:, 0], "across": places[:, 1], "typed": typed})

    def marking(self, a: str, b: str) -> "Geometry":
        """With two of its own quantities marked, which needs no model."""
        marks = []
        for text in (a.strip(), b.strip()):
            if text not in self.grid.texts:
                raise InputError(f"{text[:40]!r} is not among this geometry's quantities. Marking it needs the model.")
            marks.append(Mark(text, self.arrays["places"][:, self.grid.texts.index(text)].tolist()))
        return replace(self, marks=tuple(marks))

    def verdict(self, layer: int | None = None) -> Verdict:
        rate = self.about.layers[self.shown_layer(layer)].exchange_rate
        if rate is None:
            return "unread"
        if abs(rate.value) < NEAR:
            return "apart"
        return "shared" if abs(rate.value - 1) < NEAR else "wrong rate"

    def sentence_at(self, layer: int | None = None) -> str:
        layer = self.shown_layer(layer)
        measures = self.about.layers[layer]
        place = f"In layer {layer}"
        if self.about.token:
            place += f", at {TOKENS[self.about.token]}"
        if self.about.edit:
            place += f", with {self.about.edit}"
        if measures.exchange_rate is None:
            return f"{place}, a probe cannot read held-out numerals (R² {measures.numeral_r2:z.2f})."
        return (
            f"{place}, {_CONCLUSIONS[self.verdict(layer)]}. A probe reads held-out numerals with an R² of "
            f"{measures.numeral_r2:.2f}, and the unit moves that reading by {measures.exchange_rate.value:z.0%} of "
            "what conversion needs."
        )

    def nearness_sentence(self, layer: int | None = None) -> str:
        layer = self.shown_layer(layer)
        shared = self.about.layers[layer].shared
        return (
            f"In layer {layer}, {shared.value:.0%} of {shared.n:,} quantities lie nearer to their equal size than to "
            "their equal numeral in the next unit."
        )

    @property
    def sentence(self) -> str:
        return self.sentence_at()

    def pair_sentence(self, layer: int | None = None) -> str:
        """How the probe reads the marked pair. Empty without one, and where the probe reads nothing."""
        if self.verdict(layer) == "unread":
            return ""
        layer = self.shown_layer(layer)
        readings = []
        for mark in self.marks:
            decades = np.clip(mark.places[layer][0], -_WRITABLE, _WRITABLE)
            readings.append(f"{mark.text} as {natural_numeral(10**decades)}")
        return f"The probe reads {listed(readings)}." if readings else ""

    def to_dict(self, layer: int | None = None) -> dict[str, Any]:
        """What `numlens geometry --json` prints."""
        about = self.about
        return {
            **(asdict(about.made_for) if about.made_for else {}),
            "setting": about.setting,
            "token": about.token or None,
            "edit": about.edit or None,
            "layer": self.shown_layer(layer),
            "verdict": self.verdict(layer),
            "finding": self.sentence_at(layer),
            "rows": records(self.rows),
            "points": records(self.points(layer)),
        }

    @classmethod
    def load(cls, where: str | Path) -> "Geometry":
        """From a file, or by a saved or recorded one's name."""
        return GEOMETRIES.load(where)


def _read(path: Path) -> Geometry:
    about, arrays = files.load_arrays(path, "geometry", GeometryHeader)
    return Geometry(about, arrays, recorded=home.RECORDED in path.parents)


def _write(result: Geometry, path: Path) -> None:
    files.save_arrays(path, "geometry", result.about, result.arrays)


def _entry(result: Geometry) -> Entry:
    about = result.about
    assert about.made_for
    title = f"{about.setting}, at {about.token}"
    if about.edit:
        title += f", with {about.edit}"
    entry = about.made_for.entry(title, counted(len(about.units) * len(NUMERALS), "quantity", "quantities"))
    return entry.opened_on("Subspaces", "geometry", view="geometry", geometry_units=about.setting, read_at=about.token)


GEOMETRIES = Store("geometry", "fitted", "{}.safetensors", _read, _entry, "geometry-", recorded_in="", write=_write)


def _encoded(encoder: Encoder, texts: list[str]) -> np.ndarray:
    given = encoder(texts)
    if hasattr(given, "detach"):
        given = given.detach().cpu().float()
    try:
        states = np.asarray(given, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError("An encoder returns one array of numbers: texts × layers × width.") from error
    if states.ndim != 3 or len(states) != len(texts) or not states.size:
        raise InputError(
            f"An encoder returns an array of texts × layers × width. For {len(texts):,} texts it gave the shape "
            f"{states.shape}."
        )
    finite = np.isfinite(states).all((1, 2))
    if not finite.all():
        raise InputError(f"The encoder's state for {texts[int(finite.argmin())]} is not finite.")
    return states


def _fitted(states: np.ndarray, grid: Grid) -> tuple[list[Measures], Arrays]:
    """Axes are stored in 16 bits, scaled to their largest entry. The origin takes up their rounding."""
    measures, planes = zip(*(measure_layer(layer, grid) for layer in states.transpose(1, 0, 2)), strict=True)
    axes = np.stack([plane.axes for plane in planes])
    scales = np.abs(axes).max(2, keepdims=True).clip(1e-30)
    narrow = (axes / scales).astype(np.float16)
    rounding = np.einsum("law,lw->la", axes - narrow * scales, states.mean(0))
    return list(measures), {
        "axes": narrow,
        "scales": scales,
        "origin": np.stack([plane.origin for plane in planes]) + rounding,
        "places": np.stack([plane.places for plane in planes]).astype(np.float16),
    }


def _marked(result: Geometry, encoder: Encoder, pair: Pair | None) -> Geometry:
    if pair is None:
        return result
    texts = list(pair.texts())
    axes = result.arrays["axes"] * result.arrays["scales"]
    places = np.einsum("law,tlw->tla", axes, _encoded(encoder, texts)) + result.arrays["origin"]
    return replace(result, marks=tuple(map(Mark, texts, places.tolist())))


def geometry_name(made_for: Provenance, setting: str, token: str = USUAL_TOKEN, *edits: object) -> str:
    """The name under which `geometry` saves its result."""
    return made_for.name(f"geometry-{slug(setting, 'units')}-{cache.digest(setting, token, *edits)[:6]}")


def setting_name(setting: str | Sequence[str] | None, pair: Pair | None) -> str:
    if setting is None:
        return setting_for(pair) if pair else RECORDED_SETTINGS[0]
    return unit_settings.setting(setting).name


def _typed_pair(texts: Sequence[str] | None) -> Pair | None:
    if texts is None:
        return None
    if isinstance(texts, str) or len(texts) != 2:
        raise InputError("The pair to mark is two quantities, such as ('900 cm', '9 m').")
    return read_pair(str(texts[0]), str(texts[1]))


def _model_encoder(
    model: "Model",
    prompt: Prompt | str | None,
    token: str,
    grid: Grid,
    subspaces: Any = None,
    atlas: Any = None,
    **keywords: Any,
) -> "ModelEncoder":
    from numlens.analyses.geometry.states import ModelEncoder  # torch takes seconds to import
    from numlens.interventions.edits import Edits
    from numlens.interventions.kind import Fitted

    edits = Edits.checked(**keywords)
    prompt = as_prompt(prompt, model)
    fitted = Fitted.needed(edits, Provenance(model.identity, prompt), subspaces, atlas)
    return ModelEncoder(model, prompt, token, grid.units[len(grid.units) // 2], edits, fitted)


def geometry(
    model: "Model | Encoder",
    setting: str | Sequence[str] | None = None,
    *,
    pair: Sequence[str] | None = None,
    token: str | None = None,
    prompt: Prompt | str | None = None,
    again: bool = False,
    progress: Progress = silent,
    **edits: Any,
) -> Geometry:
    """Measure, layer by layer, how a model holds the numeral and whether the unit converts it.

    In place of a model it takes any function from a list of texts to an array of texts × layers × width. It takes the
    edits that `compare` takes. A model's result is saved, and calling this again reopens it, unless you ask `again`.

    Args:
        setting: a named one, or a list of up to eight units. By default the typed pair's, or else metric lengths.
        pair: two quantities to mark in the picture.
        token: the named token that is read. By default the first quantity's last.
    """
    typed = _typed_pair(pair)
    setting = setting_name(setting, typed)
    grid = grid_of(setting)
    kind = read_unit(grid.units[0]).kind
    if typed and {typed.first.kind, typed.second.kind} != {kind}:
        raise InputError(f"The units of {setting} measure {kind}, so the pair that is marked must measure that too.")
    if callable(model):
        if prompt is not None or token is not None or edits:
            raise InputError("An encoder is given texts, and no prompt, token or edit. Leave those out.")
        measures, arrays = _fitted(_encoded(model, grid.texts), grid)
        return _marked(Geometry(GeometryHeader(None, setting, grid.units, "", "", measures), arrays), model, typed)

    encoder = _model_encoder(require_model(model), prompt, read_token(token or USUAL_TOKEN), grid, **edits)
    made_for = Provenance(model.identity, encoder.prompt)
    edits_named = (encoder.edits.to_dict(), encoder.fitted.digests) if encoder.edits else ()

    def compute(job: Job) -> Geometry:
        texts = sorted(grid.texts)  # so that a shard has each of its numerals in every unit, and runs it once

        def work(span: range) -> Arrays:
            return {"states": encoder(texts[span.start : span.stop])}

        states = job.gather("Reading quantities", len(texts), _SHARD, work)["states"]
        measures, arrays = _fitted(states[np.searchsorted(texts, grid.texts)], grid)
        header = GeometryHeader(made_for, setting, grid.units, encoder.token, str(encoder.edits), measures)
        return Geometry(header, arrays)

    name = geometry_name(made_for, setting, encoder.token, *edits_named)
    # One from another dtype or device serves as well.
    result = GEOMETRIES.get_or_run(
        name, made_for, compute, progress, again, fits=lambda saved: made_for.matches(saved.made_for or made_for)
    )
    return _marked(result, encoder, typed)


def record(model: "Model", out: Path, progress: Progress) -> list[Path]:
    paths = []
    for setting in RECORDED_SETTINGS:
        result = geometry(model, setting, again=True, progress=progress)
        assert result.made_for
        paths.append(GEOMETRIES.record(geometry_name(result.made_for, setting), result, out))
    return paths
