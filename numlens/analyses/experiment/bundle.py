"""A bundle: one TOML file that states an experiment, and may hold its results, so that a colleague can rerun it.

It is data. Nothing in it is run, and every file that it names must lie in its own folder.
"""

import io
import os
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from numlens.analyses.experiment.conditions import Fields, prompt_data, read_fields
from numlens.analyses.experiment.header import ExperimentHeader
from numlens.analyses.experiment.outcomes import Outcomes
from numlens.analyses.experiment.plan import Conditions, Plan
from numlens.analyses.sweep.presets import Pairs
from numlens.core import files
from numlens.core.limits import within
from numlens.engine import hub
from numlens.engine.fingerprints import same_weights
from numlens.engine.identity import DEFAULT_MODEL, NOISE, Identity, brief_name, hub_name
from numlens.errors import InputError, ModelError
from numlens.prose import counted
from numlens.quantities.generate import Names, Numerals, Recipe, Sampling
from numlens.quantities.pairs import distinct, read_pair
from numlens.quantities.stated import stated_pair
from numlens.quantities.tables import PairTable, as_table
from numlens.quantities.tables.rows import check_rows

SUFFIX = ".toml"
MAX_BYTES = 100 * 2**20

_FORMAT = "numlens-bundle"
_OPENING = "# An experiment of NumLens. To run it, and to check its results: numlens experiment THIS_FILE\n"
_KEYS = ["row", "model", "prompt", "edit"]
_MARGINS = ["margin", "swapped_margin", "control_margin", "control_swapped_margin"]
_CHOICES = ["reply_choice", "swapped_reply_choice", "control_reply_choice", "control_swapped_reply_choice"]
#: Two runs match within this many times the rounding of the coarser dtype, and always within a hundredth of a nat.
_NOISES = 4
_LEAST_TOLERANCE = 0.01


class _BundleFields(Fields):
    format: str = _FORMAT
    version: int = 1
    title: str | None = None
    pairs: str | list[Any] | dict[str, Any]
    reading: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies a default)
    models: str | list[str] | dict[str, str] = DEFAULT_MODEL
    prompts: dict[str, Any] | None = None
    edits: dict[str, Any] | None = None
    by: str | None = None
    replies: bool | int = False
    seed: int = 0
    results: dict[str, Any] | None = None


class _ReadingFields(Fields):
    template: str | None = None
    truth: str | int | None = None
    truth_names: str | None = None
    labels: str | list[str | int] | None = None
    columns: str | list[str | int] | None = None
    header: int | None = None
    groups: str | list[str | int] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None


class _RecipeFields(Fields):
    setting: str
    n: Pairs
    sampling: Sampling = "balanced"
    numerals: Numerals = "natural"
    names: Names = "short"


class _ResultFields(Fields):
    rows: str  # as CSV
    models: dict[str, Identity] = {}  # noqa: RUF012


def _inside(folder: Path | None, name: str) -> Path:
    """A file that a bundle names. Neither its path nor a symbolic link may lead out of the bundle's folder."""
    if folder is None:
        raise InputError(f"It names the file “{name[:80]}”, and an upload has no folder. Use numlens experiment.")
    try:
        path = (folder / name).resolve()
    except (OSError, ValueError, RuntimeError):
        raise InputError(f"{name[:80]!a} is no file's name.") from None
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"“{name[:80]}” lies outside its folder. A bundle reads only the files that come with it.")
    if not os.path.exists(path):  # noqa: PTH110 (Path raises for a name that is too long)
        raise InputError(f"“{name[:80]}” is not in its folder. Put it beside the bundle.")
    return path


def _listed_pairs(items: list[Any]) -> PairTable:
    """Each is two texts, or has the keys `first` and `second`. Any key but `row`, `truth` and `decimal` is a column."""
    check_rows(len(items))
    if not (items and all(isinstance(item, dict) for item in items)):
        return as_table(items)
    table = PairTable([], [], [], ())
    for place, item in enumerate(items, 1):
        cells = {key: str(value) for key, value in item.items()}
        if not {"first", "second"} <= cells.keys() or not isinstance(item.get("row", place), int):
            raise InputError(f"Pair {place} needs the keys first and second, and any row must be a whole number.")
        texts = cells.pop("first"), cells.pop("second")
        truth = cells.pop("truth", None)
        decimal = cells.pop("decimal", ".")
        cells.pop("row", None)
        try:
            pair = stated_pair(*texts, truth, decimal) if truth else read_pair(*texts, decimal=decimal)
            table.pairs.append(distinct(pair))
        except InputError as error:
            raise InputError(f"In pair {place}: {error}") from None
        table.rows.append(item.get("row", place))
        table.cells.append(cells)
    if len(set(table.rows)) < len(table.rows):
        raise InputError("Two pairs have the same row. Number each once, or leave the numbers out.")
    return table


def _read_pairs(fields: _BundleFields, folder: Path | None) -> PairTable:
    if isinstance(fields.pairs, str):
        reading = read_fields(_ReadingFields, fields.reading).model_dump()
        return as_table(_inside(folder, fields.pairs), **reading)
    if fields.reading:
        raise InputError("“reading” says how to read a file of pairs. Name one as “pairs”, or leave it out.")
    if isinstance(fields.pairs, list):
        return _listed_pairs(fields.pairs)
    asked = read_fields(_RecipeFields, fields.pairs)
    return as_table(Recipe(asked.setting, fields.seed, asked.sampling, asked.numerals, asked.names).pairs(asked.n))


def _read_results(text: str) -> pd.DataFrame:
    try:
        rows = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        margins = {name: rows[name].replace("", "nan").astype(float) for name in _MARGINS if name in rows}
        rows = rows.assign(**margins).astype({"row": int}).set_index(_KEYS)
    except (ValueError, KeyError, OverflowError):
        rows = pd.DataFrame()
    if "margin" not in rows or not rows.index.is_unique:
        raise InputError("Its results are damaged. Copy the file again, or delete its [results] to run it unchecked.")
    return rows


@dataclass(frozen=True)
class Match:
    """How a rerun compares with the results that came with its bundle."""

    matches: bool
    sentence: str
    compared: int  # margins
    largest_difference: float | None  # nats
    tolerance: float

    def __bool__(self) -> bool:
        return self.matches


@dataclass(frozen=True, eq=False)
class Bundle:
    plan: Plan
    stated_models: list[str] | dict[str, str]
    folder: Path | None
    results: pd.DataFrame | None  # indexed by pair and condition
    made_by: dict[str, Identity]  # the models behind those results

    @property
    def has_results(self) -> bool:
        return self.results is not None

    @classmethod
    def from_bytes(cls, data: bytes, name: str, folder: Path | None = None, by: str | None = None) -> "Bundle":
        """Without a `folder`, it may name no file. `by` takes the place of its own."""
        try:
            return cls._parsed(data, Path(name).stem, folder, by)
        except InputError as error:
            raise InputError(f"The bundle {name[:80]} cannot be used. {error}") from None

    @classmethod
    def _parsed(cls, data: bytes, stem: str, folder: Path | None, by: str | None) -> "Bundle":
        if len(data) > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES >> 20} MB.")
        try:
            content = tomllib.loads(data.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"It is not valid TOML in UTF-8: {str(error)[:200]}.") from None
        newest = files.newest_version("bundle")
        if isinstance(content.get("version"), int) and content["version"] > newest:
            raise InputError(f"It has format version {content['version']}, and this NumLens reads up to {newest}.")
        fields = read_fields(_BundleFields, content)
        if fields.format != _FORMAT:
            raise InputError(f"It holds {fields.format[:40]}, not {_FORMAT}.")
        plan = Plan.of(
            _read_pairs(fields, folder),
            fields.prompts,
            fields.edits,
            by or fields.by,
            fields.replies,
            fields.seed,
            fields.title or stem,
            locate=lambda name: _inside(folder, name),
        )
        models = [fields.models] if isinstance(fields.models, str) else fields.models
        plan.require_size(within(Conditions, len(models)))
        if fields.results is None:
            return cls(plan, models, folder, None, {})
        results = read_fields(_ResultFields, fields.results)
        if any(identity.dtype not in NOISE for identity in results.models.values()):
            raise InputError(f"Its results name a dtype other than {', '.join(NOISE)}.")
        return cls(plan, models, folder, _read_results(results.rows), results.models)

    @classmethod
    def read(cls, path: str | Path, by: str | None = None) -> "Bundle":
        try:
            path = Path(path).expanduser()
            with path.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", "it is no valid name")
            raise InputError(f"{str(path)[:200]} cannot be read: {cause}. Check the path.") from error
        return cls.from_bytes(data, path.name, path.parent, by)

    def _model_to_load(self, stated: str) -> str:
        """A folder beside the bundle, or a hub name. A revision that is here already goes by the plain name."""
        name = hub_name(stated)
        try:
            if name.startswith((".", "~", "/")) or os.path.isdir(name):  # noqa: PTH112
                return str(_inside(self.folder, name))
            repository, revision = hub.split_revision(name)
        except (InputError, ModelError) as error:
            raise InputError(f"The bundle's model cannot be used. {error} Or give the model with --model.") from None
        here = hub.find(repository)
        return repository if here and here.revision == revision else name

    def models(self, instead: Any = None) -> Any:
        """Those that it states. Others `instead` take their names, one for one, so that the results can be compared."""
        if instead is None:
            if isinstance(self.stated_models, dict):
                return {name: self._model_to_load(stated) for name, stated in self.stated_models.items()}
            return list(map(self._model_to_load, self.stated_models))
        if self.results is None or isinstance(instead, dict):
            return instead
        names = self.results.index.unique("model").tolist()
        given: Sequence[Any] = instead if isinstance(instead, list | tuple) else [instead]
        if len(given) != len(names):
            raise InputError(f"The bundle's results are of {counted(len(names), 'model')}. Give as many, in its order.")
        return dict(zip(names, given, strict=True))

    def match(self, about: ExperimentHeader, rows: pd.DataFrame) -> Match | None:
        """How a rerun compares with the bundle's own results. None if it has none."""
        if self.results is None:
            return None
        return _match(self.results, self.made_by, rows.set_index(_KEYS), about.models)


def _match(came: pd.DataFrame, made_by: dict[str, Identity], rows: pd.DataFrame, models: dict[str, Identity]) -> Match:
    shared = came.index.intersection(rows.index)
    unshared = len(came.index.symmetric_difference(rows.index))
    before, after = (table.reindex(index=shared, columns=_MARGINS).to_numpy(dtype=float) for table in (came, rows))
    present = ~(np.isnan(before) & np.isnan(after))
    differences = np.abs(before - after)[present]
    identities = [*made_by.values(), *models.values()]
    tolerance = max(_LEAST_TOLERANCE, _NOISES * max(identity.noise for identity in identities))
    margins_off = int((~(differences <= tolerance)).sum())  # a margin that one side lacks is off too
    finite = differences[np.isfinite(differences)]
    largest = float(finite.max()) if len(finite) else None
    before, after = (
        table.reindex(index=shared, columns=_CHOICES).astype(object).fillna("").to_numpy() for table in (came, rows)
    )
    choices_off = int((before != after).sum())

    faults = []
    if margins_off:
        faults.append(f"{margins_off:,} of {len(differences):,} margins differ by more than {tolerance:g} nats.")
    if choices_off:
        faults.append(f"{counted(choices_off, 'reply gives', 'replies give')} another answer.")
    if unshared:
        faults.append(f"{counted(unshared, 'row is', 'rows are')} in only one of the two.")
    verdict = "do not match" if faults else "match"
    sentences = [f"The results {verdict} those that came with the bundle.", *faults]
    if largest is not None:
        sentences.append(f"The largest difference among {counted(len(differences), 'margin')} is {largest:.4f} nats.")
    for name, identity in models.items():
        theirs = made_by.get(name, identity)
        if not same_weights(theirs, identity):
            sentences.append(f"{name} has other weights here.")
        elif (theirs.dtype, theirs.device) != (identity.dtype, identity.device):
            sentences.append(f"{name} ran in {theirs.dtype} on {theirs.device} then, and in {identity.dtype} here.")
    return Match(not faults, " ".join(sentences), len(differences), largest, tolerance)


def _shareable(identity: Identity) -> Identity:
    """A folder goes by its own name, as if it lay beside the bundle. Its path is nobody else's business."""
    if identity.revision.startswith("local-") or identity.volatile:
        return replace(identity, name=f"./{brief_name(identity.name)}")
    return identity


def _stated_model(identity: Identity) -> str:
    name = _shareable(identity).name
    if name.startswith("./"):
        return name
    return f"{name.partition('@')[0]}@{identity.revision.partition('+')[0]}"


def _stated_pairs(about: ExperimentHeader, outcomes: Outcomes) -> list[dict[str, Any]]:
    stated = []
    for pair in outcomes.pairs.to_dict("records"):
        record = {key: pair[key] for key in ("row", "first", "second")}
        if pair.get("own_truth"):
            record["truth"] = pair["truth"]
        if pair.get("decimal", ".") != ".":
            record["decimal"] = pair["decimal"]
        stated.append(record | {column: str(pair[column]) for column in about.columns})
    return stated


def bundle_text(about: ExperimentHeader, outcomes: Outcomes) -> str:
    prompts = {}
    for name, prompt in about.prompts.items():
        settled = {prompt.settled(identity) for identity in about.models.values()}
        prompts[name] = prompt_data(settled.pop() if len(settled) == 1 else prompt)
    content: dict[str, Any] = {"format": _FORMAT, "version": files.newest_version("bundle"), "title": about.title}
    if about.by:
        content["by"] = about.by
    content |= {
        "replies": about.replies,
        "seed": about.seed,
        "models": {name: _stated_model(identity) for name, identity in about.models.items()},
        "prompts": prompts,
        "edits": about.edits,
        "pairs": _stated_pairs(about, outcomes),
    }
    rows = outcomes.rows[[column for column in (*_KEYS, *_MARGINS, *_CHOICES) if column in outcomes.rows]]
    results = {
        "rows": rows.to_csv(index=False, float_format="%.4f", lineterminator="\n"),
        "models": {name: asdict(_shareable(identity)) for name, identity in about.models.items()},
    }
    return "\n".join([_OPENING, tomli_w.dumps(content), tomli_w.dumps({"results": results}, multiline_strings=True)])
