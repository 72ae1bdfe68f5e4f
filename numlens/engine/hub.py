"""Find a model's files, in a folder or in the Hugging Face hub's cache, and say what they are."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import errors, get_cached_repo_tree, snapshot_download
from huggingface_hub.utils import validate_repo_id

from numlens.engine import contents
from numlens.engine.identity import hub_name
from numlens.engine.published import PUBLISHED
from numlens.errors import ModelError

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
_FILES: dict[str, Any] = {
    "allow_patterns": ["*.json", "model*.safetensors", ADAPTER_WEIGHTS, "*.txt", "*.model"],
    "ignore_patterns": ["*/*"],
}
#: A chat template may be a file of its own. It is downloaded with any model, but missed only where it is used.
CHAT_FILES: dict[str, Any] = _FILES | {"allow_patterns": [*_FILES["allow_patterns"], "*.jinja"]}
#: A sentence embedder lists its modules, and keeps those after the transformer in numbered folders.
MODULES = "modules.json"
EMBEDDER_FILES: dict[str, Any] = {
    "allow_patterns": [*_FILES["allow_patterns"], "[0-9]_*/model.safetensors"],
    "ignore_patterns": ["[!0-9]*/*"],
}
_SINGLE = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model")
_REVISION = re.compile(r"(?!.*\.\.)\w[\w.+/-]{0,199}")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str  # an adapter's is its own, a plus sign and its base's
    sample: str  # a hash of a slice of each tensor, which is quick, and which an edited copy may share
    parameters: int
    stored_in: str | None = None  # the 16-bit dtype of all its weights, if they share one
    files: tuple[Path, ...] = ()  # of the weights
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
    def own_revision(self) -> str:
        return self.revision.partition("+")[0]

    @cached_property
    def digest(self) -> str:
        """A hash of every weight and of the configuration, as they were when it was first asked for."""
        if self.adapter and self.base:
            weights = contents.weights_digest(self.name, [self.adapter / ADAPTER_WEIGHTS])
            parts = [self.base.digest, weights, contents.settings(self.name, self.adapter / ADAPTER_CONFIG)]
        else:
            published = PUBLISHED.get(self.sample)
            if published and published.commit == self.revision:
                weights = published.weights
            else:
                weights = contents.weights_digest(self.name, self.files)
            parts = [weights, contents.settings(self.name, self.folder / "config.json")]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]

    @property
    def fingerprint(self) -> str:
        """Saved work goes by that of `fingerprints.identity`. A model that is in no file has its sample alone."""
        return f"{self.digest}.{self.sample}" if self.files or self.adapter else self.sample

    @property
    def replaced(self) -> bool:
        """Whether its weights or configuration have been saved over since it was opened."""
        return self._reopened().digest != self.digest

    def _reopened(self) -> "Checkpoint":
        if self.adapter and self.base:
            return adapted(self.name, self.adapter, self.own_revision, self.base._reopened())
        return describe(self.name, self.folder, self.revision)

    def require_same_weights(self) -> None:
        if self.replaced:
            raise ModelError(f"The weights of {self.name} were replaced after it was opened. Load it again.")


def _folder(name: str) -> Path | None:
    with suppress(OSError, RuntimeError):
        folder = Path(name).expanduser()
        if folder.is_dir():
            return folder
    return None


def split_revision(name: str) -> tuple[str, str | None]:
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
    name = hub_name(name)
    location = locate(name, embedder, chat)
    if location is None:
        return None
    folder, revision = location
    if not is_adapter(folder):
        return describe(name, folder, revision)
    with base_of(name, folder) as base_name:
        base_location = locate(base_name, embedder, chat)
        if base_location is None:
            return None
        return adapted(name, folder, revision, describe(base_name, *base_location))


def locate(name: str, embedder: bool, chat: bool) -> tuple[Path, str] | None:
    """The folder and revision of a whole model or an adapter."""
    if not name:
        raise ModelError("The model's name is empty. Give a hub name such as owner/model, or a folder.")
    folder = _folder(name)
    if folder:
        if not is_complete(folder):
            raise ModelError(f"The folder {name} {what_is_missing(folder)}")
        if embedder:
            require_modules(name, folder)
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(folder.glob("*.*"))]
        return folder, "local-" + hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]
    repository, revision = split_revision(name)
    wanted = CHAT_FILES if chat else _FILES
    if embedder:
        wanted = EMBEDDER_FILES
    try:
        folder = Path(snapshot_download(repository, revision=revision, local_files_only=True, **wanted))
    except OSError:
        return None
    if not is_complete(folder) or _lacks_tokenizer(repository, folder):
        return None
    if embedder:
        require_modules(name, folder)
        if not any(folder.glob("[0-9]_*/config.json")):  # as left by a try at loading it as a language model
            return None
    return folder, folder.name


def _lacks_tokenizer(repository: str, snapshot: Path) -> bool:
    """Another program may have cached the weights alone, as `AutoModel.from_pretrained` does."""
    if is_adapter(snapshot) or any(any(snapshot.glob(pattern)) for pattern in _VOCABULARIES):
        return False
    try:
        get_cached_repo_tree(repository, revision=snapshot.name)
    except errors.CachedRepoTreeNotFoundError:
        return True
    return False  # the client has held the snapshot against this listing, so the hub has no tokenizer either


def find_files(name: str, paths: Sequence[str]) -> Path | None:
    """The folder of a hub repository, if these files of it are on this machine. Never uses the network."""
    try:
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns=list(paths)))
    except OSError:
        return None
    return folder if all((folder / path).exists() for path in paths) else None


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).exists() and not weight_files(folder)


@contextmanager
def base_of(name: str, adapter: Path) -> Iterator[str]:
    """The name of an adapter's base model, which any failure inside is put down to."""
    base = _entry(adapter / ADAPTER_CONFIG, "base_model_name_or_path")
    revision = _entry(adapter / ADAPTER_CONFIG, "revision")
    if not base or not isinstance(base, str):
        raise ModelError(
            f"{name} is an adapter that names no model. Set base_model_name_or_path in its {ADAPTER_CONFIG}."
        )
    base = hub_name(f"{base}@{revision}" if revision and not _folder(base) else base)
    try:
        yield base
    except ModelError as error:
        raise ModelError(f"{name} is an adapter for {base[:200]}. {error}") from error


def adapted(name: str, adapter: Path, revision: str, base: Checkpoint) -> Checkpoint:
    """An adapter on its base model. The adapted weights do not fit 16 bits, so they are never held compact."""
    adapter_sample = contents.sample(name, contents.tensors(name, [adapter / ADAPTER_WEIGHTS]))
    sampled = f"{base.sample} {adapter_sample} ".encode() + (adapter / ADAPTER_CONFIG).read_bytes()
    sample = hashlib.sha256(sampled).hexdigest()[:16]
    return Checkpoint(
        name, base.folder, f"{revision}+{base.revision}", sample, base.parameters, adapter=adapter, base=base
    )


def require_modules(name: str, folder: Path) -> None:
    if is_adapter(folder):
        raise ModelError(f"{name} is an adapter. Merge it with PEFT's merge_and_unload, or read it by layer.")
    if not (folder / MODULES).exists():
        raise ModelError(
            f"{name} is no sentence embedder: it has no {MODULES}. Choose a sentence-transformers model, or "
            "read a language model by layer."
        )


def _entry(file: Path, key: str) -> Any:
    with suppress(OSError, ValueError, AttributeError):
        return json.loads(file.read_bytes()).get(key)
    return None


def _shards(index: Path) -> tuple[Path, ...]:
    names = _entry(index, "weight_map")
    if not isinstance(names, dict):
        return ()
    return tuple(sorted({index.parent / str(name) for name in names.values()}))


def weight_files(folder: Path) -> tuple[Path, ...]:
    """The files that transformers loads: what the configuration names, or else the single file, or else the shards."""
    named = _entry(folder / "config.json", "transformers_weights")
    usual = _SINGLE if (folder / _SINGLE).exists() else _INDEX
    file = folder / str(named or usual)
    return _shards(file) if file.suffix == ".json" else (file,)


def is_complete(folder: Path) -> bool:
    if is_adapter(folder):
        return (folder / ADAPTER_WEIGHTS).exists()
    files = weight_files(folder)
    return bool(files) and all(file.exists() for file in (folder / "config.json", *files))


def what_is_missing(folder: Path, pickled: bool = False) -> str:
    """Why this is no whole model. Pickled weights are not downloaded, so a hub repository is taken to have them."""
    files = weight_files(folder)
    if is_adapter(folder):
        return f"is an adapter without {ADAPTER_WEIGHTS}. NumLens loads no pickles: save it again with save_pretrained."
    if not files and (pickled or any(folder.glob("pytorch_model*.bin"))):
        return (
            "has no safetensors weights. NumLens does not load .bin files, which are pickles and can run code. If you "
            "trust them, load the model with transformers and save it again with save_pretrained."
        )
    needed = [folder / "config.json", *(files or [folder / _SINGLE])]
    missing = [file.name for file in needed if not file.exists()]
    return (
        f"lacks {missing[0]}: a whole model needs config.json and {_SINGLE} (or all of its shards). "
        "Save one there with save_pretrained."
    )


def describe(name: str, folder: Path, revision: str) -> Checkpoint:
    if is_adapter(folder):
        raise ModelError("That is an adapter itself. Merge it with PEFT's merge_and_unload, and name the result.")
    if (folder / ADAPTER_CONFIG).exists():  # transformers would apply it, unannounced and under the base's fingerprint
        raise ModelError(
            f"{name} holds an adapter beside whole weights, and so is two models. For the weights alone, use a folder "
            f"without {ADAPTER_CONFIG}. For the adapter, use one without the whole weights."
        )
    files = _last_saved(name, folder)
    stored = contents.tensors(name, files)
    parameters = sum(tensor.size for tensor in stored.values())
    sample = contents.sample(name, stored)
    return Checkpoint(name, folder, revision, sample, parameters, contents.narrow_dtype(stored), files)


def _last_saved(name: str, folder: Path) -> tuple[Path, ...]:
    """Saving in shards leaves an earlier single file in a user's folder, and transformers prefers that."""
    files = weight_files(folder)
    single = folder / _SINGLE
    shards = _shards(folder / _INDEX)
    has_both = files == (single,) and shards and single not in shards and all(shard.exists() for shard in shards)
    if not has_both or not _folder(name) or _entry(folder / "config.json", "transformers_weights"):
        return files
    if min(shard.stat().st_mtime_ns for shard in shards) > single.stat().st_mtime_ns:
        return shards
    if contents.weights_digest(name, shards) == contents.weights_digest(name, files):
        return files
    raise ModelError(
        f"{name} was saved into twice: it holds {_SINGLE} and shards with other weights, and their times do not tell "
        f"which were saved last. Delete {_SINGLE} to use the shards, or else {_INDEX}."
    )


def overlooked_index(checkpoint: Checkpoint) -> str | None:
    """The index of a checkpoint's shards, where transformers would load other weights unless it is told."""
    whole = checkpoint.base or checkpoint
    return _INDEX if whole.files != weight_files(whole.folder) else None
