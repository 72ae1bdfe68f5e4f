"""A worker: one process with one loaded model. Work reaches it with a mark in place of the driver's model."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import torch
from ray import cloudpickle

from numlens.core import cache, memory
from numlens.core.files import Arrays
from numlens.engine.fingerprints import same_weights
from numlens.engine.identity import Identity
from numlens.engine.model import Model, load
from numlens.errors import ModelError, NumLensError, explain


def _method() -> str:
    return f"NumLens {version('numlens')} (method {cache.METHOD_VERSION})"


@dataclass(frozen=True)
class Wanted:
    """The driver's model."""

    source: str
    identity: Identity
    digest: str  # unlike a fingerprint, it does not depend on what is saved in a node's home
    method: str
    compact: bool | None

    @classmethod
    def of(cls, model: Model) -> "Wanted":
        folder = model.checkpoint.adapter or model.checkpoint.folder
        source = str(folder.resolve()) if _is_folder(model.identity) else model.name
        return cls(source, model.identity, model.checkpoint.digest, _method(), model.compact_asked)


def _is_folder(identity: Identity) -> bool:
    """A folder's revision is made of its files' times, which a copy does not keep."""
    return identity.revision.startswith("local-")


def _described(identity: Identity, digest: str) -> str:
    return f"weights {digest}" + ("" if _is_folder(identity) else f", revision {identity.revision[:12]}")


def pack(work: Callable[[Any], Arrays], model: Model) -> bytes:
    """For the wire only, as Ray sends any function. Nothing is stored in this form."""

    class Packer(cloudpickle.CloudPickler):
        def persistent_id(self, value: object) -> str | None:
            return "model" if value is model or isinstance(value, Model) else None

    stream = io.BytesIO()
    Packer(stream).dump(work)
    return stream.getvalue()


def unpack(parcel: bytes, model: Model) -> Callable[[Any], Arrays]:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, mark: object) -> Model:
            return model

    return Unpacker(io.BytesIO(parcel)).load()


class Worker:
    """Failures are returned, not raised: Ray would wrap them in a traceback."""

    def load(self, wanted: Wanted, threads: int) -> NumLensError | None:
        torch.set_num_threads(threads)
        self.stage: str | None = None
        try:
            if _method() != wanted.method:
                raise ModelError(f"It has {_method()}, and the driver {wanted.method}. Install the same on all nodes.")
            identity = wanted.identity
            # Ray shows each worker its own GPU as the first.
            device = identity.device.partition(":")[0]
            self.model = load(wanted.source, device=device, dtype=identity.dtype, lazy=True, compact=wanted.compact)
            workers = _described(self.model.identity, self.model.checkpoint.digest)
            drivers = _described(identity, wanted.digest)
            if workers != drivers or not same_weights(self.model.identity, identity):
                raise ModelError(
                    f"Its {wanted.source} has {workers}, and the driver's {drivers}. Give all nodes the same."
                )
            self.model.identity = replace(self.model.identity, fingerprint=identity.fingerprint)
            self.model.read_weights()
        except Exception as error:
            return NumLensError(explain(error))
        return None

    def run(self, stage: str, parcel: bytes, item: object) -> Arrays | NumLensError:
        """A stage's work is unpacked once, so what it keeps between shards is kept here too."""
        try:
            if stage != self.stage:
                self.work = unpack(parcel, self.model)
                self.stage = stage
            return self.work(item)
        except Exception as error:
            return error if isinstance(error, NumLensError) else NumLensError(explain(error))
        finally:
            memory.trim()
