"""A new pair against its peers and its floor; a toggled edit; the neurons panel; peak memory."""

import resource
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numlens
from benchmarks import floor
from benchmarks.peers import Examples, Library, Nnsight, Peer, TransformerLens
from benchmarks.session import PROMPT, Session, texts, timed
from benchmarks.table import Row
from benchmarks.weights import peak_bytes
from numlens.quantities import Pair
from numlens.task.questions import Question, ask, count_tokens

NEW_PAIR = "A new pair"
_LIBRARIES: tuple[type[Library], ...] = (TransformerLens, Nnsight)

Way = Callable[[list[Question]], list[float]]


def both_orders(session: Session, pair: Pair) -> list[Question]:
    return [ask(session.model, session.prompt, pair, swapped) for swapped in (False, True)]


def dialled(session: Session, pair: Pair) -> Callable[[], numlens.Comparison]:
    """Runs the new pair. Its edit runs when it is first read."""
    return partial(numlens.compare, session.model, *texts(pair), shift={"unit": 2}, subspaces=session.subspaces)


def _race(session: Session, ways: dict[str, Way], rounds: int) -> tuple[float, dict[str, float], dict[str, float]]:
    """NumLens and each way in turn, on the same fresh pairs: its median time, theirs, and their disagreements."""
    ours, times, differences = [], defaultdict(list), defaultdict(list)
    for pair in session.fresh(rounds):
        seconds, result = timed(partial(numlens.compare, session.model, *texts(pair)))
        ours.append(seconds)
        margins = [order.margin for order in result.orders]
        lens = [row.margin for row in result.lens] + [row.swapped_margin for row in result.lens]
        for name, way in ways.items():
            seconds, found = timed(partial(way, both_orders(session, pair)))
            times[name].append(seconds)
            differences[name].append(session.agreed(name, found[:2], margins))
            # The lens's upper rows reach 20 nats, and their rounding errors are several times a margin's.
            session.agreed(f"The lens of {name}", found[2:], lens, slack=4 * session.opened.identity.noise)
    return median(ours), {name: median(times[name]) for name in ways}, {name: max(differences[name]) for name in ways}


def _warm(peer: Peer) -> Peer:
    peer.as_documented([Question(PROMPT, [1, 2], ([3], [4]), (1, 1), 0)])
    return peer


def documented(session: Session) -> Iterator[Row]:
    ways: dict[str, Way] = {one.name: _warm(Peer(one, session.model)).as_documented for one in _LIBRARIES}
    ours, times, differences = _race(session, ways, session.slow_rounds)
    for name, seconds in times.items():
        size = f"{session.slow_rounds} × four whole sequences"
        against = f"{name}, as its docs show"
        yield Row(NEW_PAIR, ours, size, against, seconds, seconds / ours, "×", ("at least", 15), differences[name])


def cached(session: Session) -> Iterator[Row]:
    """Each library's faster way of batching counts. With NumLens's kernels, which neither ships, it has no target."""
    examples, ways = Examples(session.model, PROMPT.opening), {}
    kernels = {"examples cached": False, "examples cached, and NumLens's kernels": True}
    peers = {f"{one.name}, {use}": (one, fast) for use, fast in kernels.items() for one in _LIBRARIES}
    for name, (library, fast) in peers.items():
        peer = _warm(Peer(library, session.model, fast))
        ways[f"{name}/one batch"] = partial(peer.one_batch, examples=examples)
        ways[f"{name}/two batches"] = partial(peer.two_batches, examples=examples)
    ours, times, differences = _race(session, dict(ways), session.rounds)
    for name, (_, fast) in peers.items():
        seconds, best = min((times[way], way) for way in ways if way.startswith(f"{name}/"))
        size = f"median of {session.rounds}; {best.partition('/')[2]}"
        row = partial(Row, NEW_PAIR, ours, size, name, seconds, seconds / ours, disagreement=differences[best])
        yield row() if fast else row(target=("at least", 1.8))


def alone(session: Session) -> Iterator[Row]:
    model, size = session.model, f"median of {session.rounds}"
    dialled(session, session.fresh(1)[0])().to_dict(control=True)
    peak = peak_bytes(resource.RUSAGE_SELF)
    rounds = []
    for pair in session.fresh(session.rounds):
        seconds, result = timed(dialled(session, pair))
        later = [timed(partial(getattr, result, part))[0] for part in ("edited", "neurons")]
        questions = both_orders(session, pair)
        tokens = count_tokens(model, questions)
        rounds.append((seconds, *later, floor.multiply_seconds(model, tokens, questions), tokens))
    new, toggle, neurons, multiplying, tokens = map(median, zip(*rounds, strict=True))
    least = max(multiplying, reading := floor.read_seconds(model))
    parts = f"{tokens:.0f} tokens at {floor.multiply_rate(model) / 1e9:,.0f} GFLOP/s; one read takes {reading:.2g} s"
    yield Row(NEW_PAIR, new, f"{size}; {parts}", "the floor", least, new / least, "×", ("at most", 1.5))
    edit = f"{size}; a dial at layer {session.subspaces.about.layer} of {model.layers}, both orders"
    yield Row("A toggled edit", toggle, edit, "a new pair", new, toggle / new, "share", ("at most", 0.4))
    yield Row("The neurons panel", neurons, size, "a new pair", new, neurons / new, "share")
    if model.identity.device == "cpu":
        weights = sum(weight.nbytes for weight in model.tapped.parameters())
        size = "loading, a pair, its neurons, an edit and its control"
        yield Row("Peak memory beyond the weights", None, size, value=(peak - weights) / 1e9, unit="GB")
