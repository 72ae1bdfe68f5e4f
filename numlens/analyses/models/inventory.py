"""The models that NumLens uses: which are on this machine, how large, and prepared for which prompts."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product, starmap
from typing import Literal

from huggingface_hub import CacheNotFound, scan_cache_dir

from numlens.analyses.multiplication import defaults
from numlens.analyses.scales.embedding import LISTED_EMBEDDERS
from numlens.core import home
from numlens.core.result import Result
from numlens.engine import downloads, fingerprints, hub
from numlens.engine.identity import (
    DEFAULT_MODEL,
    LISTED_MODELS,
    SECOND_MODEL,
    SMALLER_MODEL,
    YEARS_MODEL,
    hub_name,
    memory_needed,
    shipped,
)
from numlens.errors import ModelError
from numlens.progress import Progress, silent
from numlens.task.prompts import TEMPLATES, Prompt
from numlens.task.provenance import Provenance
from numlens.views import presenter

Kind = Literal["language", "embedder", "media"]

_ROLES = {
    DEFAULT_MODEL: "smollm3, the default",
    SMALLER_MODEL: "smollm2, for less memory",
    SECOND_MODEL: "adapters",
    YEARS_MODEL: "the greater-than check",
}
_PUBLISHED = [name for name in LISTED_MODELS if name not in _ROLES]


@dataclass(frozen=True)
class Stocked:
    name: str
    kind: Kind
    role: str
    disk: int | None  # bytes; None if it is not on this machine
    parameters: float | None  # of a language model, counted or from its model card
    prepared: tuple[str, ...] = ()  # the published prompts for which it has subspaces

    def row(self) -> dict[str, object]:
        return {
            "model": self.name,
            "used for": self.role,
            "on disk": gigabytes(self.disk) if self.disk else "no",
            "prepared for": "; ".join(self.prepared),
        }


class Inventory(list[Stocked], Result):
    shown_by = "models.view:inventory_view"


def gigabytes(size: float) -> str:
    decimals = 2 if size < 1e9 else 1
    return f"{size / 1e9:.{decimals}f} GB"


def memory_to_load(name: str, parameters: float) -> tuple[float, str]:
    """The bytes that a language model takes here, and the dtype that it would compute in. This imports torch."""
    from numlens.engine import hardware

    requested = presenter.hardware()
    device, _ = hardware.device_and_why(requested.get("device"))
    dtype = hardware.choose_dtype(device, requested.get("dtype"))
    if (device, dtype) == ("cpu", "float32") and _stays_in_16_bits(name, hardware.fits(parameters, device, dtype)):
        return memory_needed(parameters, "bfloat16"), dtype
    return memory_needed(parameters, dtype), dtype


def _stays_in_16_bits(name: str, fits_widened: bool) -> bool:
    """Under float32 on a CPU, as `numlens.load` decides it. All the listed models were published in 16 bits."""
    checkpoint = hub.find(name)
    if checkpoint and checkpoint.stored_in is None:
        return False
    return shipped(name) is not None or not fits_widened


def _known(others: Iterable[str]) -> dict[str, tuple[Kind, str]]:
    known: dict[str, tuple[Kind, str]] = {name: ("language", role) for name, role in _ROLES.items()}
    known |= dict.fromkeys(_PUBLISHED, ("language", "a published model"))
    known |= dict.fromkeys(LISTED_EMBEDDERS, ("embedder", "rating scales"))
    known |= {name: ("media", role) for name, role in defaults.DOWNLOADS.items()}
    return {name: ("language", "your own") for name in map(hub_name, others) if name not in known} | known


def _prepared(checkpoint: hub.Checkpoint) -> tuple[str, ...]:
    if not fingerprints.may_have_work(checkpoint):
        return ()
    identity = fingerprints.identity(checkpoint)
    prompts = starmap(Prompt.named, product(TEMPLATES, (True, False), ("\n", None)))
    return tuple(prompt.label for prompt in prompts if Provenance(identity, prompt).find("subspaces"))


def _is_language_model(name: str) -> bool:
    with suppress(ModelError, OSError, ValueError):
        checkpoint = hub.find(name)
        if checkpoint:
            kinds = json.loads((checkpoint.folder / "config.json").read_bytes()).get("architectures") or ()
            return any(kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in kinds)
    return False


def _stocked(name: str, kind: Kind, role: str, cached_size: int | None) -> Stocked:
    if kind == "media":
        return Stocked(name, kind, role, cached_size if defaults.is_here(name) else None, None)
    checkpoint = hub.find(name, embedder=kind == "embedder")
    if checkpoint is None:
        return _absent(name, kind, role)
    disk = cached_size or checkpoint.size
    if kind == "embedder":
        return Stocked(name, kind, role, disk, None)
    return Stocked(name, kind, role, disk, checkpoint.parameters, _prepared(checkpoint))


def _absent(name: str, kind: Kind, role: str) -> Stocked:
    parameters = LISTED_MODELS[name] * 1e9 if name in LISTED_MODELS else None
    return Stocked(name, kind, role, None, parameters)


def list_models(others: Iterable[str] = ()) -> Inventory:
    """Every model that NumLens lists, after these language models and any that were downloaded by name. No network."""
    sizes: dict[str, int] = {}
    with suppress(CacheNotFound):
        sizes = {repo.repo_id: repo.size_on_disk for repo in scan_cache_dir().repos if repo.repo_type == "model"}
    downloaded = filter(_is_language_model, sorted(sizes.keys() - _known(()).keys()))
    users_models = [] if home.public() else [*others, *downloaded]
    models = Inventory()
    for name, (kind, role) in _known(users_models).items():
        try:
            models.append(_stocked(name, kind, role, sizes.get(name)))
        except ModelError:  # a bad name or damaged files: loading it says which
            models.append(_absent(name, kind, role))
    return models


def download(model: Stocked, progress: Progress = silent) -> None:
    if model.kind == "media":
        defaults.fetch(model.name, progress)
    else:
        downloads.fetch(model.name, progress, embedder=model.kind == "embedder")


def for_offline() -> list[Stocked]:
    """What the pages and commands use unless told otherwise: all but the large published models."""
    return [model for model in list_models() if model.name in _known(()).keys() - _PUBLISHED]


def download_all(progress: Progress = silent) -> list[Stocked]:
    """Get everything in `for_offline`. One that fails does not stop the others, and is named at the end."""
    failures = []
    for model in for_offline():
        try:
            download(model, progress)
        except ModelError as error:
            failures.append(str(error))
    if failures:
        raise ModelError(f"{len(failures)} of the models could not be downloaded. {failures[0]}")
    return for_offline()
