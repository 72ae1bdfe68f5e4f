"""Hand shards to a cluster's workers as they come free, and a lost worker's shard to another."""

import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from numlens.cluster.connection import ClusterError, connected
from numlens.core.files import Arrays
from numlens.errors import NumLensError
from numlens.progress import Progress, silent

if TYPE_CHECKING:
    from numlens.engine.model import Model

K = TypeVar("K")

#: How often a worker is started in one place, and how many workers one shard may take down.
_TRIES = 3
_RESUME = "Finished shards are kept: run it again to resume, with or without the cluster."


@dataclass(eq=False)
class Seat:
    """A place for one worker."""

    node: str
    host: str
    cpus: int
    gpus: int
    starts: int = 0
    actor: Any = None
    call: Any = None  # the reference that it is working on
    loading: bool = False


def seats(nodes: Iterable[dict[str, Any]], device: str) -> list[Seat]:
    """One for each GPU if the model is on CUDA, and else one for each node. They share out its processors."""
    found, cuda = [], device.startswith("cuda")
    for node in nodes:
        cpus, gpus = (int(node["Resources"].get(kind, 0)) * node["Alive"] for kind in ("CPU", "GPU"))
        count = gpus if cuda else min(cpus, 1)
        found += [Seat(node["NodeID"], node["NodeManagerAddress"], cpus // count, int(cuda)) for _ in range(count)]
    if not found:
        raise ClusterError(
            f"The model is on {device}, and this cluster has no {'GPU' if cuda else 'CPU'} to run it on. "
            "Add such a node, or choose another device."
        )
    return found


class Cluster:
    """A model's workers. They start with the first shard that is not stored, and end with the `with` block.

    `ray="HOST:PORT"` makes one for a single job. To load the model once for several:

        with numlens.Cluster("HOST:PORT", model) as cluster:
            numlens.sweep(model, ray=cluster)
    """

    def __init__(self, address: str, model: "Model", progress: Progress = silent) -> None:
        self.address, self.model, self.progress = address, model, progress
        self.seats: list[Seat] = []
        self._ray: Any = None

    def __enter__(self) -> "Cluster":
        with ExitStack() as stack:
            ray = stack.enter_context(connected(self.address))
            self.seats = seats(ray.nodes(), self.model.identity.device)
            self._ray, self._connection = ray, stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._connection:
            for seat in self.seats:
                self._stop(seat)
            self._ray = None

    def map(self, work: Callable[[Any], Arrays], items: Iterable[tuple[K, object]]) -> Iterator[tuple[K, Arrays]]:
        """Each key with `work` of its item, as they finish. An item is drawn only when a worker may need it."""
        from numlens.cluster.worker import pack

        if (ray := self._ray) is None:
            raise ClusterError("This Cluster is not open. Use it inside a `with` block.")
        items, stage, parcel = iter(items), uuid.uuid4().hex, None
        waiting: deque[tuple[K, object]] = deque()
        running: dict[Seat, tuple[K, object]] = {}
        losses: Counter[K] = Counter()
        try:
            while True:
                if not waiting and (item := next(items, None)):
                    waiting.append(item)
                if not (waiting or running):
                    return
                if waiting and (seat := self._free_seat()):
                    parcel = parcel or ray.put(pack(work, self.model))
                    running[seat] = waiting.popleft()
                    seat.call = seat.actor.run.remote(stage, parcel, running[seat][1])
                    continue
                seat, found = self._next_reply()
                if seat not in running:
                    continue
                key, _ = item = running.pop(seat)
                if found is not None:
                    yield key, found
                    continue
                losses[key] += 1
                if losses[key] == _TRIES:
                    raise ClusterError(f"{_TRIES} workers died on one shard, perhaps for lack of memory. {_RESUME}")
                waiting.append(item)
        finally:
            for seat in running:  # after a cancel or a failure, nobody wants these
                self._stop(seat)
                seat.starts -= 1

    def _free_seat(self) -> Seat | None:
        empty = [seat for seat in self.seats if seat.actor is None and seat.starts < _TRIES]
        for seat in empty:
            self._start(seat)
        if empty:
            self.progress(f"Starting {len(empty)} of {len(self.seats)} workers on {self.model.identity.device}", 0, 1)
        return next((seat for seat in self.seats if seat.actor is not None and seat.call is None), None)

    def _start(self, seat: Seat) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        from numlens.cluster.worker import Wanted, Worker

        there = NodeAffinitySchedulingStrategy(seat.node, soft=False)
        remote = self._ray.remote(Worker).options(num_cpus=seat.cpus, num_gpus=seat.gpus, scheduling_strategy=there)
        seat.actor, seat.starts, seat.loading = remote.remote(), seat.starts + 1, True
        seat.call = seat.actor.load.remote(Wanted.of(self.model), max(1, seat.cpus))

    def _stop(self, seat: Seat) -> None:
        if seat.actor is not None:
            self._ray.kill(seat.actor)
        seat.actor = seat.call = None

    def _next_reply(self) -> tuple[Seat, Arrays | None]:
        """A shard; or None, from a worker that has loaded its model or was lost."""
        ray, busy = self._ray, {seat.call: seat for seat in self.seats if seat.call is not None}
        if not busy:
            raise ClusterError(f"Every worker was lost. Check the nodes' memory, and that each has NumLens. {_RESUME}")
        (call,), _ = ray.wait(list(busy))
        seat = busy[call]
        loading, seat.loading, seat.call = seat.loading, False, None
        try:
            found = ray.get(call)
        except ray.exceptions.RayError:
            self._stop(seat)
            return seat, None
        if not isinstance(found, NumLensError):
            return seat, found
        if not loading:
            raise found
        self._stop(seat)
        raise ClusterError(f"The worker on {seat.host} cannot run the model. {found}")


@contextmanager
def workers(ray: str | Cluster | None, model: "Model", progress: Progress = silent) -> Iterator[Cluster | None]:
    """What a job's `ray` argument stands for; None for this process alone."""
    if ray is not None:
        model.require_unchanged("A worker")
    if isinstance(ray, str):
        with Cluster(ray, model, progress) as cluster:
            yield cluster
    elif ray is None or ray.model.plain_identity == model.plain_identity:
        yield ray
    else:
        raise ClusterError(f"This Cluster's workers hold {ray.model!r}. Open another for {model!r}.")
