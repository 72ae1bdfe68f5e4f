"""Find a model's files, in a folder or on the Hugging Face hub, and say what they are."""

import hashlib
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_download, snapshot_download
from huggingface_hub.utils import tqdm, validate_repo_id

from numlens.engine.identity import hub_name
from numlens.errors import ModelError
from numlens.progress import Progress, silent

ADAPTER_WEIGHTS = "adapter_model.safetensors"
_FILES: dict[str, Any] = {
    "allow_patterns": ["*.json", "model*.safetensors", ADAPTER_WEIGHTS, "*.txt", "*.model"],
    "ignore_patterns": ["*/*"],
}
#: A chat template may be a file of its own. It is downloaded with any model, but missed only where it is used.
_CHAT_FILES: dict[str, Any] = _FILES | {"allow_patterns": [*_FILES["allow_patterns"], "*.jinja"]}
#: A sentence embedder lists its modules, and keeps those after the transformer in numbered folders.
_MODULES = "modules.json"
_EMBEDDER_FILES: dict[str, Any] = {
    "allow_patterns": [*_FILES["allow_patterns"], "[0-9]_*/model.safetensors"],
    "ignore_patterns": ["[!0-9]*/*"],
}
_SINGLE, _INDEX, _ADAPTER = "model.safetensors", "model.safetensors.index.json", "adapter_config.json"
_REVISION = re.compile(r"(?!.*\.\.)\w[\w.+/-]{0,199}")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str
    fingerprint: str
    parameters: int
    stored_in: str | None = None  # the 16-bit dtype of all its weights, if they share one
    files: tuple[Path, ...] = ()  # of the weights that transformers loads
    adapter: Path | None = None  # a PEFT folder. `folder` is then its base's, and no file holds the merged weights.
    base: "Checkpoint | None" = None

    @property
    def local(self) -> bool:
        """Whether it is a folder of the user's, and no download."""
        return _folder(self.name) is not None

    @property
    def size(self) -> int:
        """Bytes on disk."""
        return sum(file.stat().st_size for file in (self.adapter or self.folder).glob("*.*"))

    @property
    def notes(self) -> list[str]:
        """Saving in shards leaves an earlier single file in place, and transformers prefers that."""
        if self.base:
            return self.base.notes
        single = self.folder / _SINGLE
        beside = _shards(self.folder / _INDEX) if self.files == (single,) else ()
        shards = [file for file in beside if file != single and file.exists()]
        if not shards or _sampled(self.name, shards)[0] == self.fingerprint:
            return []
        return [
            f"{self.name} was saved into twice, and its {_SINGLE} is used. Delete that to use the shards beside it."
        ]

    def require_same_weights(self) -> None:
        if self.adapter and self.base:
            self.base.require_same_weights()
            same = _adapted_fingerprint(self.name, self.adapter, self.base) == self.fingerprint
        else:
            same = _weight_files(self.folder) == self.files and _sampled(self.name, self.files)[0] == self.fingerprint
        if not same:
            raise ModelError(f"The weights of {self.name} were replaced after it was opened. Load it again.")


def _folder(name: str) -> Path | None:
    with suppress(OSError, RuntimeError):
        return folder if (folder := Path(name).expanduser()).is_dir() else None
    return None


def _repository(name: str) -> tuple[str, str | None]:
    """The two parts of NAME@REVISION."""
    repository, at, revision = name.partition("@")
    if at and repository and _folder(repository):
        raise ModelError(f"{repository} is a folder, and has no revisions. Give each checkpoint's own folder.")
    try:
        validate_repo_id(repository)
    except errors.HFValidationError:
        raise ModelError(f"{name!r} is neither a folder nor a hub name. A hub name looks like owner/model.") from None
    if at and not _REVISION.fullmatch(revision):
        raise ModelError(
            f"{revision[:80]!r} is no revision. After the @, give a branch, tag or commit of {repository}."
        )
    return repository, revision or None


def find(name: str, *, embedder: bool = False, chat: bool = False) -> Checkpoint | None:
    """The model if it is on this machine, or None if it needs a download. Never uses the network."""
    if (here := _locate(name := hub_name(name), embedder, chat)) is None:
        return None
    if not _is_adapter(here[0]):
        return _describe(name, *here)
    with _base_of(name, here[0]) as base_name:
        base = _locate(base_name, embedder, chat)
        return base and _adapted(name, *here, _describe(base_name, *base))


def _locate(name: str, embedder: bool, chat: bool) -> tuple[Path, str] | None:
    """The folder and revision of a whole model or an adapter."""
    if not name:
        raise ModelError("The model's name is empty. Give a hub name such as owner/model, or a folder.")
    if folder := _folder(name):
        if not _complete(folder):
            raise ModelError(f"The folder {name} {_lack(folder)}")
        if embedder:
            _require_modules(name, folder)
        stamps = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in sorted(folder.glob("*.*"))]
        return folder, "local-" + hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]
    repository, revision = _repository(name)
    wanted = _EMBEDDER_FILES if embedder else _CHAT_FILES if chat else _FILES
    try:
        folder = Path(snapshot_download(repository, revision=revision, local_files_only=True, **wanted))
    except OSError:
        return None
    if not _complete(folder):
        return None
    if embedder:
        _require_modules(name, folder)
        if not any(folder.glob("[0-9]_*/config.json")):  # as left by a try at loading it as a language model
            return None
    return folder, folder.name


def _served_commit(repository: str, revision: str | None = None) -> str | None:
    """The commit that a model's files come from. A mirror's listing may name a later one, which it does not hold."""
    for file in ("config.json", _ADAPTER):
        with suppress(errors.EntryNotFoundError):
            return Path(hf_hub_download(repository, file, revision=revision)).parent.name
    return revision


def _download(name: str, progress: Progress, **patterns: Any) -> Path:
    repository, revision = _repository(name)
    try:
        commit = _served_commit(repository, revision)
        return Path(snapshot_download(repository, revision=commit, tqdm_class=_reporting(name, progress), **patterns))
    except Exception as error:
        if isinstance(error, OSError) or type(error).__module__.startswith(("httpx", "huggingface_hub")):
            raise ModelError(_explain(name, error)) from error
        raise


def find_files(name: str, paths: Sequence[str]) -> Path | None:
    """The folder of a hub repository, if these files of it are on this machine. Never uses the network."""
    try:
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns=list(paths)))
    except OSError:
        return None
    return folder if all((folder / path).exists() for path in paths) else None


def fetch_files(name: str, paths: Sequence[str], progress: Progress = silent) -> Path:
    """The folder of a hub repository, with these files of it downloaded first if need be."""
    return find_files(name, paths) or _download(name, progress, allow_patterns=list(paths))


def fetch_config(name: str) -> Path:
    """A folder with the model's config.json, so that one of the wrong kind is refused before its weights come."""
    found = find(name)
    return found.folder if found else _download(hub_name(name), silent, allow_patterns=["config.json"])


def fetch(name: str, progress: Progress = silent, *, embedder: bool = False, chat: bool = False) -> Checkpoint:
    """The model, downloaded first if need be."""
    if found := find(name, embedder=embedder, chat=chat):
        return found
    here = _fetched(name := hub_name(name), progress, embedder, chat)
    if not _is_adapter(here[0]):
        return _describe(name, *here)
    with _base_of(name, here[0]) as base_name:
        return _adapted(name, *here, _describe(base_name, *_fetched(base_name, progress, embedder, chat)))


def _fetched(name: str, progress: Progress, embedder: bool, chat: bool) -> tuple[Path, str]:
    if here := _locate(name, embedder, chat):
        return here
    if embedder:  # refuse before the weights are downloaded
        _require_modules(name, _download(name, progress, allow_patterns=["config.json", _MODULES]))
    folder = _download(name, progress, **(_EMBEDDER_FILES if embedder else _CHAT_FILES))
    if not _complete(folder) and (shards := [file.name for file in _weight_files(folder)]):
        _download(name, progress, allow_patterns=shards)  # they have names of their own
    if not _complete(folder):
        raise ModelError(f"{name} {_lack(folder, pickled=True)}")
    return folder, folder.name


def _is_adapter(folder: Path) -> bool:
    return (folder / _ADAPTER).exists() and not _weight_files(folder)


@contextmanager
def _base_of(name: str, adapter: Path) -> Iterator[str]:
    """The name of an adapter's base model, which any failure inside is put down to."""
    base, revision = (_entry(adapter / _ADAPTER, key) for key in ("base_model_name_or_path", "revision"))
    if not base or not isinstance(base, str):
        raise ModelError(f"{name} is an adapter that names no model. Set base_model_name_or_path in its {_ADAPTER}.")
    base = hub_name(f"{base}@{revision}" if revision and not _folder(base) else base)
    try:
        yield base
    except ModelError as error:
        raise ModelError(f"{name} is an adapter for {base[:200]}. {error}") from error


def _adapted(name: str, adapter: Path, revision: str, base: Checkpoint) -> Checkpoint:
    """Merged weights are no longer those of 16 bits, so they are never held compact."""
    fingerprint = _adapted_fingerprint(name, adapter, base)
    merged = replace(base, name=name, revision=revision, fingerprint=fingerprint, stored_in=None, files=())
    return replace(merged, adapter=adapter, base=base)


def _adapted_fingerprint(name: str, adapter: Path, base: Checkpoint) -> str:
    """The configuration counts, since it scales the adapter."""
    own = _sampled(name, [adapter / ADAPTER_WEIGHTS])[0]
    return hashlib.sha256(f"{base.fingerprint} {own} ".encode() + (adapter / _ADAPTER).read_bytes()).hexdigest()[:16]


def _require_modules(name: str, folder: Path) -> None:
    if _is_adapter(folder):
        raise ModelError(f"{name} is an adapter. Merge it with PEFT's merge_and_unload, or read it by layer.")
    if not (folder / _MODULES).exists():
        raise ModelError(
            f"{name} is no sentence embedder: it has no {_MODULES}. Choose a sentence-transformers model, or "
            "read a language model by layer."
        )


def _explain(name: str, error: BaseException) -> str:
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated. Accept its terms on huggingface.co, run `hf auth login`, and try again."
    repository, _, revision = name.partition("@")
    for cause in (error, error.__cause__):
        if getattr(getattr(cause, "response", None), "status_code", None) in (401, 403, 404):
            if revision and (isinstance(cause, errors.RevisionNotFoundError) or _locate(repository, False, False)):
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


def _entry(file: Path, key: str) -> Any:
    with suppress(OSError, ValueError, AttributeError):
        return json.loads(file.read_bytes()).get(key)
    return None


def _shards(index: Path) -> tuple[Path, ...]:
    names = _entry(index, "weight_map")
    return tuple(sorted({index.parent / str(name) for name in names.values()})) if isinstance(names, dict) else ()


def _weight_files(folder: Path) -> tuple[Path, ...]:
    """Those that transformers loads: what the configuration names, or else the single file, or else the shards."""
    named = _entry(folder / "config.json", "transformers_weights")
    file = folder / str(named or (_SINGLE if (folder / _SINGLE).exists() else _INDEX))
    return _shards(file) if file.suffix == ".json" else (file,)


def _complete(folder: Path) -> bool:
    if _is_adapter(folder):
        return (folder / ADAPTER_WEIGHTS).exists()
    return bool(files := _weight_files(folder)) and all(file.exists() for file in (folder / "config.json", *files))


def _lack(folder: Path, pickled: bool = False) -> str:
    """Why this is no whole model. Pickled weights are not downloaded, so a hub repository is taken to have them."""
    files = _weight_files(folder)
    if _is_adapter(folder):
        return f"is an adapter without {ADAPTER_WEIGHTS}. NumLens loads no pickles: save it again with save_pretrained."
    if not files and (pickled or any(folder.glob("pytorch_model*.bin"))):
        return (
            "has no safetensors weights. NumLens does not load .bin files, which are pickles and can run code. If you "
            "trust them, load the model with transformers and save it again with save_pretrained."
        )
    missing = [file.name for file in (folder / "config.json", *(files or [folder / _SINGLE])) if not file.exists()]
    return (
        f"lacks {missing[0]}: a whole model needs config.json and {_SINGLE} (or all of its shards). "
        "Save one there with save_pretrained."
    )


def _describe(name: str, folder: Path, revision: str) -> Checkpoint:
    if _is_adapter(folder):
        raise ModelError("That is an adapter itself. Merge it with PEFT's merge_and_unload, and name the result.")
    if (folder / _ADAPTER).exists():  # transformers would apply it, unannounced and under the base's fingerprint
        raise ModelError(
            f"{name} holds an adapter beside whole weights, and so is two models. For the weights alone, use a folder "
            f"without {_ADAPTER}. For the adapter, use one without the whole weights."
        )
    files = _weight_files(folder)
    return Checkpoint(name, folder, revision, *_sampled(name, files), files)


def _sampled(name: str, files: Sequence[Path]) -> tuple[str, int, str | None]:
    """A hash of a slice from the middle of every tensor, the count of parameters, and their 16-bit dtype."""
    slices, parameters, kinds = {}, 0, set()
    for file in files:
        try:
            with file.open("rb") as stream:
                length = min(int.from_bytes(stream.read(8), "little"), 10**8)
                header = json.loads(stream.read(length))
                header.pop("__metadata__", None)
                for key, tensor in header.items():
                    start, end = tensor["data_offsets"]
                    stream.seek(8 + length + (start + end) // 2)
                    slices[key] = stream.read(min(1024, (end - start) // 2))
                    parameters += math.prod(tensor["shape"])
                    if "F" in tensor["dtype"]:  # floating point
                        kinds.add(tensor["dtype"])
        except OSError as error:
            raise ModelError(f"{file.name} of {name} cannot be read: {error.strerror}.") from error
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise ModelError(f"{file.name} of {name} is damaged. Download or save the model again.") from error
    digest = hashlib.sha256(b"".join(slices[key] for key in sorted(slices)))
    stored_in = {"BF16": "bfloat16", "F16": "float16"}.get(kinds.pop()) if len(kinds) == 1 else None
    return digest.hexdigest()[:16], parameters, stored_in
