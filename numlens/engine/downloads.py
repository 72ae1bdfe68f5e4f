"""Download from the Hugging Face hub what `hub.find` does not find on this machine."""

import errno
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import (
    DryRunFileInfo,
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    snapshot_download,
)
from huggingface_hub.utils import tqdm

from numlens.core import home
from numlens.engine import hub, transfers
from numlens.engine.identity import hub_name
from numlens.errors import ModelError
from numlens.progress import Progress, silent

#: Given a model's name and a folder with all but its weights, it raises `ModelError` if those would be of no use.
Check = Callable[[str, Path], None]

_RESUMES = "What has arrived is kept, and trying again resumes from there."


def fetch_files(name: str, paths: Sequence[str], progress: Progress = silent) -> Path:
    """The folder of a hub repository, with these files of it downloaded first if need be."""
    return hub.find_files(name, paths) or _download(name, progress, allow_patterns=list(paths))


def fetch_config(name: str) -> Path:
    """A folder with the model's config.json, so that one of the wrong kind is refused before its weights come."""
    checkpoint = hub.find(name)
    return checkpoint.folder if checkpoint else _download(hub_name(name), silent, allow_patterns=["config.json"])


def fetch(
    name: str, progress: Progress = silent, *, embedder: bool = False, chat: bool = False, check: Check | None = None
) -> hub.Checkpoint:
    """The model, downloaded first if need be. Its small files come first, and may be enough to refuse it."""
    checkpoint = hub.find(name, embedder=embedder, chat=chat)
    if checkpoint:
        return checkpoint
    name = hub_name(name)

    def located(name: str) -> tuple[Path, str]:
        return hub.locate(name, embedder, chat) or _download_model(name, progress, embedder, check)

    folder, revision = located(name)
    if not hub.is_adapter(folder):
        return hub.describe(name, folder, revision)
    with hub.base_of(name, folder) as base_name:
        return hub.adapted(name, folder, revision, hub.describe(base_name, *located(base_name)))


def _download_model(name: str, progress: Progress, embedder: bool, check: Check | None) -> tuple[Path, str]:
    wanted = hub.EMBEDDER_FILES if embedder else hub.CHAT_FILES
    without_weights = wanted | {"ignore_patterns": [*wanted["ignore_patterns"], "*.safetensors"]}
    folder = _download(name, progress, **without_weights)
    if embedder:
        hub.require_modules(name, folder)
    if _needs_remote_code(folder) or (embedder and _has_own_modules(folder)):
        raise ModelError(
            f"{name} needs remote code, which NumLens does not run, so its weights were not downloaded. "
            "Choose a model that transformers has built in."
        )
    if check and (folder / "config.json").exists() and not hub.is_adapter(folder):
        check(name, folder)
    folder = _download(name, progress, **wanted)
    shards = [file.name for file in hub.weight_files(folder)]
    if shards and not hub.is_complete(folder):
        _download(name, progress, allow_patterns=shards)  # they have unusual names
    if not hub.is_complete(folder):
        raise ModelError(f"{name} {hub.what_is_missing(folder, pickled=True)}")
    return folder, folder.name


def _needs_remote_code(folder: Path) -> bool:
    """Many models name code of their own and also run without it, so transformers is asked."""
    for file, loader in (("config.json", "AutoConfig"), ("tokenizer_config.json", "AutoTokenizer")):
        if not (folder / file).exists() or b'"auto_map"' not in (folder / file).read_bytes():
            continue
        import transformers  # takes seconds

        try:
            getattr(transformers, loader).from_pretrained(folder, trust_remote_code=False)
        except Exception:  # transformers raises many types for what it cannot read
            return True
    return False


def _has_own_modules(embedder: Path) -> bool:
    with suppress(ValueError, TypeError, KeyError, AttributeError):  # loading will name the damage
        modules = json.loads((embedder / hub.MODULES).read_bytes())
        return any(not module["type"].startswith("sentence_transformers.") for module in modules)
    return False


class _NoBar(tqdm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})


def _download(name: str, progress: Progress, **patterns: Any) -> Path:
    if home.public():
        raise ModelError(f"{name} is not on this server, and visitors cannot download it.")
    repository, revision = hub.split_revision(name)
    try:
        request = {"revision": _served_commit(repository, revision), "tqdm_class": _NoBar, **patterns}
        listed: list[DryRunFileInfo] = snapshot_download(repository, dry_run=True, **request)
        missing = {file.local_path: _transfer(repository, file) for file in listed if file.will_download}
        transfers.run(list(set(filter(None, missing.values()))), f"Downloading {name} (MB)", progress)
        folder = Path(snapshot_download(repository, **request))
    except (OSError, RuntimeError, httpx2.HTTPError, errors.EntryNotFoundError) as error:
        raise ModelError(_explain(name, error)) from error
    for path, transfer in missing.items():
        if transfer and Path(path).exists() and not Path(path).is_symlink():  # where it cannot link, the client copies
            transfer.blob.unlink(missing_ok=True)
    return folder


def _served_commit(repository: str, revision: str | None) -> str | None:
    """The commit that a model's files come from. A mirror's listing may name a later one, which it does not hold."""
    _require_answer(repository, revision)
    for file in ("config.json", hub.ADAPTER_CONFIG):
        with suppress(errors.EntryNotFoundError):
            return Path(hf_hub_download(repository, file, revision=revision, tqdm_class=_NoBar)).parent.name
    return revision


def _require_answer(repository: str, revision: str | None) -> None:
    """Fail at once if the hub is out of reach or sends us away, where the client would wait in silence for minutes."""
    try:
        get_hf_file_metadata(hf_hub_url(repository, "config.json", revision=revision))
    except errors.HfHubHTTPError as error:
        if error.response.status_code == httpx2.codes.TOO_MANY_REQUESTS or error.response.is_server_error:
            raise


def _transfer(repository: str, file: DryRunFileInfo) -> transfers.Transfer | None:
    """None for a file that is left to the client, such as one that is too large for anything but Xet."""
    url = hf_hub_url(repository, file.filename, revision=file.commit_hash)
    metadata = get_hf_file_metadata(url)
    if not metadata.size or metadata.size > constants.MAX_HTTP_DOWNLOAD_SIZE:
        return None
    if not metadata.etag or not re.fullmatch(r"[\w-]+", metadata.etag):
        return None
    snapshot = Path(file.local_path).parents[file.filename.count("/")]  # REPOSITORY/snapshots/COMMIT
    return transfers.Transfer(url, metadata.size, snapshot.parents[1] / "blobs" / metadata.etag)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _explain(name: str, error: Exception) -> str:
    for cause in _causes(error):
        if isinstance(cause, errors.HfHubHTTPError):
            return _explain_refusal(name, cause)
        if isinstance(cause, transfers.DamagedError):
            return f"A file of {name} arrived damaged, and was dropped. Try again."
        if isinstance(cause, transfers.DroppedError) and not isinstance(cause.__cause__, errors.HfHubHTTPError):
            return f"The connection broke while {name} was being downloaded. Check the network. {_RESUMES}"
        if isinstance(cause, errors.OfflineModeIsEnabled | httpx2.TransportError):
            remedy = "Unset HF_HUB_OFFLINE" if isinstance(cause, errors.OfflineModeIsEnabled) else "Check the network"
            return (
                f"{name} is not on this machine, or only in part, and the hub cannot be reached. "
                f"{remedy} and try again, or give a folder that holds the model."
            )
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"{name} cannot be saved: {cause.strerror}. Free some space, or point HF_HOME elsewhere. {_RESUMES}"
        if isinstance(cause, OSError) and cause.errno:
            return f"{name} cannot be saved: {cause.strerror}. Point HF_HOME to a folder that you can write to."
    return f"The download of {name} failed: {str(error)[:300].rstrip('.')}. Try again."


def _explain_refusal(name: str, error: errors.HfHubHTTPError) -> str:
    repository, _, revision = name.partition("@")
    status = error.response.status_code
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated. Accept its terms on huggingface.co, run `hf auth login`, and try again."
    if status == httpx2.codes.TOO_MANY_REQUESTS:
        seconds = error.response.headers.get("Retry-After", "")
        wait = f"{seconds} seconds" if seconds.isdecimal() else "a few minutes"
        return (
            f"The hub has had too many requests from here (429), so {name} cannot be downloaded now. "
            f"Wait {wait}, or run `hf auth login` for a higher limit. {_RESUMES}"
        )
    if error.response.is_server_error:
        return f"The hub is failing ({status}), so {name} cannot be downloaded now. Try again later. {_RESUMES}"
    if status == httpx2.codes.NOT_FOUND or isinstance(error, errors.RepositoryNotFoundError):
        if revision and (isinstance(error, errors.RevisionNotFoundError) or hub.locate(repository, False, False)):
            return f"Unknown revision: the hub offers no branch, tag or commit {revision!r} of {repository}."
        return (
            f"Unknown model: there is no folder {name}, and the hub does not offer a model of that name. "
            "Check the spelling; for a private model run `hf auth login`."
        )
    reason = error.response.headers.get("X-Error-Message", error.response.reason_phrase)[:200].rstrip(".")
    return (
        f"The hub refuses access to {name} ({status}: {reason}). Run `hf auth login` with a token that may read it. "
        "Behind a proxy or a mirror, check the spelling, and that it lets this model through."
    )
