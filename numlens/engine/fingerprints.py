"""The fingerprint that ties saved work to a model: "DIGEST.SAMPLE", of all its weights and its configuration.

The digest covers every weight. The sample is a hash of a slice of each tensor, so a pruned or reconfigured copy may
share it with its original. The first releases named saved work by the sample alone. So that such work still opens, and
for no copy, the one model that it was made for keeps the bare sample as its fingerprint. For shipped work, those models
are listed in `published`. For a user's work, the model is recognised by the revision that the work names, when it is
first opened, and is noted in fingerprints.json.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from numlens.core import files, home
from numlens.core.makers import Maker, makers
from numlens.engine.identity import Identity, hub_name
from numlens.engine.published import PUBLISHED
from numlens.errors import ModelError, StoredFileError

if TYPE_CHECKING:
    from numlens.engine.hub import Checkpoint

_FINGERPRINT = re.compile(r"(?:(?P<digest>[0-9a-f]{16})\.)?(?P<sample>[0-9a-f]{16})")
_OWNERS = "fingerprints.json"


def identity(checkpoint: "Checkpoint", dtype: str = "", device: str = "") -> Identity:
    """What a model's results are cached and saved under."""
    fingerprint = checkpoint.fingerprint
    if fingerprint != checkpoint.sample:
        owners = _known_owners(checkpoint.sample) or _settle_owner(checkpoint)
        if checkpoint.digest in owners:
            fingerprint = checkpoint.sample
    return Identity(checkpoint.name, checkpoint.revision, fingerprint, dtype, device)


def may_have_work(checkpoint: "Checkpoint") -> bool:
    """False if nothing is saved or shipped for it. Unlike its fingerprint, this does not read the weights."""
    return checkpoint.sample in PUBLISHED or any(maker.fingerprint.endswith(checkpoint.sample) for maker in makers())


def same_weights(first: Identity, second: Identity) -> bool:
    """Whether two results are of one model. Their fingerprints may differ if they were saved in different homes."""
    if first.fingerprint == second.fingerprint:
        return True
    first_parts = _FINGERPRINT.fullmatch(first.fingerprint)
    second_parts = _FINGERPRINT.fullmatch(second.fingerprint)
    if not (first_parts and second_parts) or first_parts["sample"] != second_parts["sample"]:
        return False
    if first_parts["digest"] and second_parts["digest"]:
        return False
    bare = second if first_parts["digest"] else first
    digest = first_parts["digest"] or second_parts["digest"]
    owners = _known_owners(first_parts["sample"])
    if owners:
        return digest in owners
    original = _original(bare.name, bare.revision)
    return original is None or original.digest == digest


def can_use(model: Identity, made_for: Identity) -> bool:
    """Whether a model takes a fitted file that it is given. One that may have been changed takes its original's."""
    if model.volatile:
        return same_weights(model.unchanged, made_for.unchanged)
    return same_weights(model, made_for)


def is_of(name: str, made_for: Identity) -> bool:
    """Whether a result is of the model that has this name now. Without that model's files, the name decides."""
    if made_for.name != hub_name(name):
        return False
    with suppress(ModelError):  # loading it says why
        checkpoint = None if home.public() else _find(name)
        if checkpoint:
            return same_weights(identity(checkpoint), made_for)
    return True


def _find(name: str) -> "Checkpoint | None":
    from numlens.engine import hub  # the hub's client is slow to import

    return hub.find(name)


def _written_owners() -> dict[str, str]:
    with suppress(StoredFileError):
        return files.load_json(home.root() / _OWNERS, "fingerprints", dict[str, str])
    return {}


def _known_owners(sample: str) -> tuple[str, ...]:
    """The digests of the model that goes by a bare sample."""
    if sample in PUBLISHED:
        return PUBLISHED[sample].digests
    owner = _written_owners().get(sample)
    return (owner,) if owner else ()


def _settle_owner(checkpoint: "Checkpoint") -> tuple[str, ...]:
    """Work out which model the user's work under this bare sample was made for, and write that down."""
    saved = makers()
    earlier = [maker for maker in saved if maker.fingerprint == checkpoint.sample]
    if not earlier or any(maker.fingerprint == checkpoint.fingerprint for maker in saved):
        return ()
    owner = _owner_of(earlier, checkpoint)
    if owner is None:
        return ()
    with suppress(StoredFileError):  # in a read-only home, it is worked out each time
        owners = _written_owners() | {checkpoint.sample: owner}
        files.write(home.root() / _OWNERS, files.to_json("fingerprints", owners))
    return (owner,)


def _owner_of(earlier: list[Maker], checkpoint: "Checkpoint") -> str | None:
    """The work names its model's revision, which is a commit or the times of a folder's files.

    Where no files of that revision are left, as after a copy to another machine, the sample is all that is known.
    """
    for maker in earlier:
        if maker.revision == checkpoint.own_revision:
            return checkpoint.digest
        original = _original(maker.name, maker.revision)
        if original:
            return original.digest
    edited = any(maker.name == checkpoint.name and _edited_since(checkpoint, maker.file) for maker in earlier)
    return None if edited else checkpoint.digest


def _original(name: str, revision: str) -> "Checkpoint | None":
    """The model that some work was made for, if it is still on this machine at that revision."""
    revision = revision.partition("+")[0]
    with suppress(ModelError):
        checkpoint = _find(name if revision.startswith("local-") else f"{name.partition('@')[0]}@{revision}")
        if checkpoint and checkpoint.own_revision == revision:
            return checkpoint
    return None


def _edited_since(checkpoint: "Checkpoint", work: Path) -> bool:
    """Whether its weights or configuration are newer than the work. A copy makes the tokenizer's files newer too."""
    if not checkpoint.local:
        return False
    saved = work.stat().st_mtime_ns
    edited = any(file.stat().st_mtime_ns > saved for file in (*checkpoint.files, checkpoint.folder / "config.json"))
    return edited and any(file.stat().st_mtime_ns <= saved for file in checkpoint.folder.glob("tokenizer*"))
