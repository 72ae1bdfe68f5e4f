"""Read a cluster's address, and connect to it or say why not."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from numlens.errors import InputError, NumLensError

_PORT = 6379
_SECONDS = 5


class ClusterError(NumLensError):
    """Ray is missing, or a cluster cannot be reached or cannot do the work."""


def _unreachable(address: str, cause: str) -> ClusterError:
    return ClusterError(
        f"No Ray cluster can be reached at {address}: {cause}. Start one with `ray start --head`, and run NumLens "
        "on one of its nodes."
    )


def checked(address: str) -> str:
    """The address as Ray takes it, once something has answered there. Ray would try a dead one for minutes."""
    if find_spec("ray") is None:
        raise ClusterError("Running on a cluster needs Ray. Install it with: pip install 'numlens[ray]'")
    address = address.strip()
    if address.lower() == "auto":
        return "auto"
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc != address or not parts.hostname or len(address) > 260:
            raise ValueError(address)
        if parts.port is None:
            address += f":{_PORT}"
        socket.create_connection((parts.hostname, parts.port or _PORT), _SECONDS).close()
    except ValueError:
        raise InputError(
            f"{address[:80]!r} is not a Ray address. Give auto, or the HOST:PORT that `ray start --head` prints; "
            "not its ray:// or dashboard address."
        ) from None
    except OSError as error:
        raise _unreachable(address, error.strerror or "no answer") from None
    return address


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the caller made is used, and left open."""
    address = checked(address)
    import ray

    if ray.is_initialized():
        current = ray.get_runtime_context().gcs_address
        if address not in ("auto", current):
            raise ClusterError(f"This process is connected to the Ray cluster at {current}. Give that, or auto.")
        yield ray
        return
    os.environ.setdefault("RAY_gcs_server_port_wait_time_s", "1")  # one try of 40 s at another program's port, not 20
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise _unreachable(address, str(error).strip().splitlines()[0].rstrip(".")[:300]) from error
    try:
        yield ray
    finally:
        ray.shutdown()
