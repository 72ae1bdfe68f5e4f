"""Download from the Hugging Face hub what `hub.find` does not find on this machine."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_download, snapshot_download
from huggingface_hub.utils import tqdm

from numlens.engine import hub
from numlens.engine.identity import hub_name
from numlens.errors import ModelError
from numlens.progress import Progress, silent


def fetch_files(name: str, paths: Sequence[str], progress: Progress = silent) -> Path:
    """The folder of a hub repository, with these files of it downloaded first if need be."""
    return hub.find_files(name, paths) or _download(name, progress, allow_patterns=list(paths))


def fetch_config(name: str) -> Path:
    """A folder with the model's config.json, so that one of the wrong kind is refused before its weights come."""
    found = hub.find(name)
    return found.folder if found else _download(hub_name(name), silent, allow_patterns=["config.json"])


def fetch(name: str, progress: Progress = silent, *, embedder: bool = False, chat: bool = False) -> hub.Checkpoint:
    """The model, downloaded first if need be."""
    if found := hub.find(name, embedder=embedder, chat=chat):
        return found
    here = _fetched(name := hub_name(name), progress, embedder, chat)
    if not hub.is_adapter(here[0]):
        return hub.describe(name, *here)
    with hub.base_of(name, here[0]) as base_name:
        return hub.adapted(name, *here, hub.describe(base_name, *_fetched(base_name, progress, embedder, chat)))


def _fetched(name: str, progress: Progress, embedder: bool, chat: bool) -> tuple[Path, str]:
    if here := hub.locate(name, embedder, chat):
        return here
    if embedder:  # refuse before the weights are downloaded
        hub.require_modules(name, _download(name, progress, allow_patterns=["config.json", hub.MODULES]))
    folder = _download(name, progress, **(hub.EMBEDDER_FILES if embedder else hub.CHAT_FILES))
    if not hub.is_complete(folder) and (shards := [file.name for file in hub.weight_files(folder)]):
        _download(name, progress, allow_patterns=shards)  # they have names of their own
    if not hub.is_complete(folder):
        raise ModelError(f"{name} {hub.what_is_missing(folder, pickled=True)}")
    return folder, folder.name


def _served_commit(repository: str, revision: str | None = None) -> str | None:
    """The commit that a model's files come from. A mirror's listing may name a later one, which it does not hold."""
    for file in ("config.json", hub.ADAPTER_CONFIG):
        with suppress(errors.EntryNotFoundError):
            return Path(hf_hub_download(repository, file, revision=revision)).parent.name
    return revision


def _download(name: str, progress: Progress, **patterns: Any) -> Path:
    repository, revision = hub.split_revision(name)
    try:
        commit = _served_commit(repository, revision)
        return Path(snapshot_download(repository, revision=commit, tqdm_class=_reporting(name, progress), **patterns))
    except Exception as error:
        if isinstance(error, OSError) or type(error).__module__.startswith(("httpx", "huggingface_hub")):
            raise ModelError(_explain(name, error)) from error
        raise


def _explain(name: str, error: BaseException) -> str:
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated. Accept its terms on huggingface.co, run `hf auth login`, and try again."
    repository, _, revision = name.partition("@")
    for cause in (error, error.__cause__):
        if getattr(getattr(cause, "response", None), "status_code", None) in (401, 403, 404):
            if revision and (isinstance(cause, errors.RevisionNotFoundError) or hub.locate(repository, False, False)):
                return f"Unknown revision: the hub offers no branch, tag or commit {revision!r} of {repository}."
            return (
                f"Unknown model: there is no folder {name}, and the hub does not offer a model of that name. "
                "Check the spelling; for a private model run `hf auth login`."
            )
    if isinstance(error, OSError) and error.errno in (13, 28, 30):
        return f"{name} cannot be saved: {error.strerror}. Free some space, or point HF_HOME elsewhere."
    return (
        f"{name} is not on this machine and the hub cannot be reached. Check the network and try again, "
        "or give a folder that holds the model."
    )


def _reporting(name: str, progress: Progress) -> Any:
    """A progress bar class for the hub client that reports megabytes and draws nothing."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            # Past the client's own class, which stops counting once transformers has turned its bars off.
            kwargs.pop("name", None)
            super(tqdm, self).__init__(*args, **{**kwargs, "disable": False, "file": io.StringIO()})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            # The client counts bytes twice: as they arrive, and as they are written. The latter reach the total.
            if self.unit == "B" and (self.total or 0) >= 10**6 and not self.desc.startswith("Downloading bytes"):
                progress(f"Downloading {name} (MB)", int(self.n // 10**6), int(self.total // 10**6))

    return Bar
