"""A new pair against its peers and its floor; a toggled edit; the neurons panel; a tipping point; peak memory."""

import resource
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median

import numlens
from benchmarks import floor
from benchmarks.peers import Examples, Library, Nnsight, Peer, TransformerLens
from benchmarks.session import PROMPT, Session, texts, timed
from benchmarks.table import Row, ratio_row
from benchmarks.weights import peak_bytes
from numlens.quantities import Pair
from numlens.task.questions import Question, ask

NEW_PAIR = "A new pair"
_LIBRARIES: tuple[type[Library], ...] = (TransformerLens, Nnsight)
_TIPPING_NUMERALS = 12

#: Takes a pair's two orders, and gives their margins followed by their lenses.
Way = Callable[[list[Question]], list[float]]


def both_orders(session: Session, pair: Pair) -> list[Question]:
    return [ask(session.model, session.prompt, pair, swapped) for swapped in (False, True)]


def dialled(session: Session, pair: Pair) -> Callable[[], numlens.Comparison]:
    """Runs the new pair. Its edit runs when it is first read."""
    return partial(numlens.compare, session.model, *texts(pair), shift={"unit": 2}, subspaces=session.subspaces)


@dataclass
class _Race:
    """The seconds of each round, and each way's largest disagreement with NumLens's margins."""

    ours: list[float] = field(default_factory=list)
    theirs: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    differences: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def row(self, way: str, against: str, size: str) -> Row:
        row = ratio_row(NEW_PAIR, self.ours, against, self.theirs[way], size, speedup=True)
        return replace(row, disagreement=self.differences[way])


def _race(session: Session, ways: dict[str, Way], rounds: int) -> _Race:
    """NumLens and each way in turn, on the same fresh pairs."""
    race = _Race()
    for pair in session.fresh(rounds):
        seconds, result = timed(partial(numlens.compare, session.model, *texts(pair)))
        race.ours.append(seconds)
        margins = [order.margin for order in result.orders]
        lens = [row.margin for row in result.lens] + [row.swapped_margin for row in result.lens]
        # In 16 bits a peer also rounds its logits, which NumLens refines. The lens's upper rows reach tens of nats,
        # and their rounding errors grow with them.
        noise = session.opened.identity.noise
        lens_slack = noise * max(4, max(map(abs, lens)) / 3)
        for name, way in ways.items():
            seconds, values = timed(partial(way, both_orders(session, pair)))
            race.theirs[name].append(seconds)
            difference = session.agreed(name, values[:2], margins, slack=noise)
            race.differences[name] = max(race.differences[name], difference)
            session.agreed(f"The lens of {name}", values[2:], lens, slack=lens_slack)
    return race


def _warm(peer: Peer) -> Peer:
    peer.as_documented([Question(PROMPT, [1, 2], ([3], [4]), (1, 1), 0)])
    return peer


def documented(session: Session) -> Iterator[Row]:
    ways: dict[str, Way] = {library.name: _warm(Peer(library, session.model)).as_documented for library in _LIBRARIES}
    race = _race(session, ways, session.slow_rounds)
    for name in ways:
        yield race.row(name, f"{name}, as its docs show", f"{session.slow_rounds} × four whole sequences")


def cached(session: Session) -> Iterator[Row]:
    """Each library's faster way of batching counts. With NumLens's kernels, which neither ships, it has no target."""
    opening = Examples(session.model, session.prompt.opening)
    ways: dict[str, Way] = {}
    has_target = {}
    for use, fast_kernels in (("at its best", False), ("with NumLens's kernels", True)):
        for library in _LIBRARIES:
            name = f"{library.name}, {use}"
            peer = _warm(Peer(library, session.model, fast_kernels))
            ways[f"{name}/one batch"] = partial(peer.one_batch, opening=opening)
            ways[f"{name}/two batches"] = partial(peer.two_batches, opening=opening)
            has_target[name] = not fast_kernels
    race = _race(session, ways, session.rounds)
    for name in has_target:
        _, batching = min((median(race.theirs[f"{name}/{way}"]), way) for way in ("one batch", "two batches"))
        row = race.row(f"{name}/{batching}", name, f"median of {session.rounds}; {batching}")
        yield replace(row, target=("at least", 2)) if has_target[name] else row


def alone(session: Session) -> Iterator[Row]:
    model = session.model
    dialled(session, session.fresh(1)[0])().to_dict(control=True)
    peak = peak_bytes(resource.RUSAGE_SELF)
    reading = floor.read_seconds(model)
    rounds: dict[str, list[float]] = defaultdict(list)
    for pair in session.fresh(session.rounds):
        new_seconds, tokens, result = floor.counted(model, dialled(session, pair))
        edit_seconds, edit_tokens, _ = floor.counted(model, partial(getattr, result, "edited"))
        rounds["new"].append(new_seconds)
        rounds["tokens"].append(tokens)
        rounds["edit"].append(edit_seconds)
        rounds["edit's tokens"].append(edit_tokens / tokens)
        rounds["products"].append(floor.product_seconds(model, round(tokens)))
        rounds["neurons"].append(timed(partial(getattr, result, "neurons"))[0])
        rounds["floor"].append(max(reading, floor.multiply_seconds(model, tokens, both_orders(session, pair))))

    size = f"median of {session.rounds}"
    rate = floor.multiply_rate(model) / 1e9
    limits = f"{size}; {median(rounds['tokens']):.0f} tokens at {rate:,.0f} GFLOP/s; one read takes {reading:.2g} s"
    yield ratio_row(NEW_PAIR, rounds["new"], "the floor", rounds["floor"], limits, target=("at most", 1.3))
    yield ratio_row("Its blocks' products alone", rounds["products"], "the floor", rounds["floor"], size)
    share = median(rounds["edit's tokens"])
    edit = f"{size}; a dial at layer {session.subspaces.about.layer} of {model.layers}; {share:.2f} of the tokens"
    yield ratio_row("A toggled edit", rounds["edit"], "a new pair", rounds["new"], edit, "share", ("at most", 0.3))
    yield ratio_row("The neurons panel", rounds["neurons"], "a new pair", rounds["new"], size, "share")
    if model.identity.device == "cpu":
        weights = sum(weight.nbytes for weight in model.tapped.parameters())
        work = "loading, a pair, its neurons, an edit and its control"
        yield Row("Peak memory beyond the weights", None, work, value=(peak - weights) / 1e9, unit="GB")


def explained(session: Session) -> Iterator[Row]:
    """No peer has these. The first round warms the backward pass, and the parts need fitted families."""
    new_pairs = []
    maps = []
    accounts = []
    for pair in session.fresh(1 + session.slow_rounds):
        seconds, result = timed(partial(numlens.compare, session.model, *texts(pair)))
        new_pairs.append(seconds)
        maps.append(timed(result.flow)[0])
        seconds, account = timed(partial(getattr, result, "heuristics"))
        accounts.append(seconds)
    size = f"median of {session.slow_rounds}"
    yield ratio_row("The map of real patches", maps[1:], "a new pair", new_pairs[1:], size)
    if account.families:
        yield ratio_row("The margin in parts", accounts[1:], "a new pair", new_pairs[1:], size)


def tipping(session: Session) -> Iterator[Row]:
    """A search asks about as many numerals as it needs, so its time is scaled to twelve."""
    model = session.model
    new_pairs = []
    searches = []
    token_ratios = []
    for pair in session.fresh(session.slow_rounds):
        pair_seconds, pair_tokens, _ = floor.counted(model, partial(numlens.compare, model, *texts(pair)))
        seconds, tokens, result = floor.counted(model, partial(numlens.tipping_point, model, *texts(pair)))
        scale = _TIPPING_NUMERALS / len(result.rows)
        new_pairs.append(pair_seconds)
        searches.append(scale * seconds)
        token_ratios.append(scale * tokens / pair_tokens)
    work = f"A tipping point, for {_TIPPING_NUMERALS} numerals"
    size = f"median of {session.slow_rounds}; {median(token_ratios):.1f} times the tokens"
    yield ratio_row(work, searches, "a new pair", new_pairs, size, target=("at most", 5))
