"""Hand shards to a cluster's workers as they come free, and a lost worker's shard to another."""

import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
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
    cuda = device.startswith("cuda")
    places = []
    for node in nodes:
        if not node["Alive"]:
            continue
        cpus = int(node["Resources"].get("CPU", 0))
        gpus = int(node["Resources"].get("GPU", 0))
        count = gpus if cuda else min(cpus, 1)
        for _ in range(count):
            places.append(Seat(node["NodeID"], node["NodeManagerAddress"], cpus // count, gpus=1 if cuda else 0))
    if not places:
        raise ClusterError(
            f"The model is on {device}, and this cluster has no {'GPU' if cuda else 'CPU'} to run it on. "
            "Add such a node, or choose another device."
        )
    return places


class Cluster:
    """A model's workers. They start with the first shard that is not stored, and end with the `with` block.

    `ray="HOST:PORT"` makes one for a single job. To load the model once for several:

        with numlens.Cluster("HOST:PORT", model) as cluster:
            numlens.sweep(model, ray=cluster)

    The calling process must be on a node of the cluster. For an atlas or a subspace study it loads the model too, so
    its node needs room for one more copy.
    """

    def __init__(self, address: str, model: "Model", progress: Progress = silent) -> None:
        self.address = address
        self.model = model
        self.progress = progress
        self.seats: list[Seat] = []
        self._ray: Any = None

    def __enter__(self) -> "Cluster":
        with ExitStack() as stack:
            ray = stack.enter_context(connected(self.address))
            self.seats = seats(ray.nodes(), self.model.identity.device)
            self._ray = ray
            self._connection = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._connection:
            for seat in self.seats:
                self._stop(seat)
            self._ray = None

    def map(self, work: Callable[[Any], Arrays], items: Iterable[tuple[K, object]]) -> Iterator[tuple[K, Arrays]]:
        """Each key with `work` of its item, as they finish. An item is drawn only when a worker may need it."""
        from numlens.cluster.worker import pack

        if self._ray is None:
            raise ClusterError("This Cluster is not open. Use it inside a `with` block.")
        items = iter(items)
        stage = uuid.uuid4().hex
        parcel = None
        waiting: deque[tuple[K, object]] = deque()
        running: dict[Seat, tuple[K, object]] = {}
        losses: Counter[K] = Counter()
        try:
            while True:
                if not waiting:
                    waiting.extend(islice(items, 1))
                if not (waiting or running):
                    return
                seat = self._free_seat() if waiting else None
                if seat:
                    parcel = parcel or self._ray.put(pack(work, self.model))
                    key, item = waiting.popleft()
                    running[seat] = key, item
                    seat.call = seat.actor.run.remote(stage, parcel, item)
                    continue
                seat, shard = self._next_reply()
                if seat not in running:
                    continue
                key, item = running.pop(seat)
                if shard is not None:
                    yield key, shard
                    continue
                losses[key] += 1
                if losses[key] == _TRIES:
                    raise ClusterError(f"{_TRIES} workers died on one shard, perhaps for lack of memory. {_RESUME}")
                waiting.append((key, item))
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

        on_its_node = NodeAffinitySchedulingStrategy(seat.node, soft=False)
        options = {"num_cpus": seat.cpus, "num_gpus": seat.gpus, "scheduling_strategy": on_its_node}
        seat.actor = self._ray.remote(Worker).options(**options).remote()
        seat.starts += 1
        seat.loading = True
        seat.call = seat.actor.load.remote(Wanted.of(self.model), max(1, seat.cpus))

    def _stop(self, seat: Seat) -> None:
        if seat.actor is not None:
            self._ray.kill(seat.actor)
        seat.actor = seat.call = None

    def _next_reply(self) -> tuple[Seat, Arrays | None]:
        """A shard; or None, from a worker that has loaded its model or was lost."""
        ray = self._ray
        busy = {seat.call: seat for seat in self.seats if seat.call is not None}
        if not busy:
            raise ClusterError(f"Every worker was lost. Check the nodes' memory, and that each has NumLens. {_RESUME}")
        (call,), _ = ray.wait(list(busy))
        seat = busy[call]
        was_loading = seat.loading
        seat.loading = False
        seat.call = None
        try:
            reply = ray.get(call)
        except ray.exceptions.RayError:
            self._stop(seat)
            return seat, None
        if not isinstance(reply, NumLensError):
            return seat, reply
        if not was_loading:
            raise reply
        self._stop(seat)
        raise ClusterError(f"The worker on {seat.host} cannot run the model. {reply}")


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
