"""The pairs that DAS is trained and tested on, run through a model once and shared by many trainings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces.hypotheses import primitives
from numlens.analyses.subspaces.plan import Place
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.core.jobs import Workers
from numlens.engine.identity import Identity
from numlens.engine.model import Model
from numlens.engine.rows import batches, differentiate, shrinking
from numlens.engine.traces import NodeEdit
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe, Split
from numlens.task.activations import cue_array, draw_pool
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import asked_up_to, nodes, positions
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import Placed, ask, run_rows
from numlens.task.scoring import decisions, edited_decisions, edited_margins

Change = Callable[[Tensor], Tensor]

SPARE_PAIRS = 200
_SOURCES_A_SHARD = 140
_BASES_A_SHARD = 32
_GRADIENTS = "slopes"  # their key in the result cache


class GridCell(NamedTuple):
    """One training or test of a study."""

    inputs: tuple[object, ...]  # all that it depends on, beside the model and the prompt
    compute: Callable[["Lab"], Arrays]


def joined(parts: Sequence[Arrays]) -> Arrays:
    """The parts' arrays, joined along their first axis."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def texts_of(pairs: Iterable[Pair]) -> list[tuple[str, str]]:
    """What stands for some pairs in a key."""
    return [(pair.first.text, pair.second.text) for pair in pairs]


def enough(pairs: Sequence[Pair], n: int) -> list[Pair]:
    """The first `n` pairs and, if no number cue among them outweighs any unit cue, the next pair whose does."""
    number, unit = abs(cue_array(pairs[: n + SPARE_PAIRS])).T
    outweighing = np.flatnonzero(number > unit[:n].min() + 0.1)
    if len(outweighing) and outweighing[0] >= n:
        return [*pairs[:n], pairs[outweighing[0]]]
    return list(pairs[:n])


@lru_cache(maxsize=16)
def _held_out_pairs(recipe: Recipe, split: Split, n: int) -> list[Pair]:
    """They are kept, since every test of a study asks for them and only one drawn pair in eight is of the split."""
    return enough(recipe.pairs(n + SPARE_PAIRS, split), n)


@dataclass(frozen=True)
class Base:
    """One pair's kept pass, and the nodes of its named tokens."""

    placed: Placed
    nodes: dict[str, int]

    def residual(self, place: Place) -> Tensor:
        return self.placed.trace.residuals[place.layer][self.nodes[place.token]].float()

    def reach(self, place: Place) -> int:
        """How many tokens an edit at this place reruns, up to the decision."""
        depths = self.placed.trace.tree.depths
        return depths[self.placed.decision] - depths[self.nodes[place.token]] + 1

    def edit(self, place: Place, change: Change) -> NodeEdit:
        return NodeEdit(place.layer, self.nodes[place.token], change)


class Bases:
    """Pairs whose passes are kept, so that an edit at any of the lab's places reruns only what it reaches.

    Every score is in nats, and positive where the model takes the first quantity to be the larger. With `whole`, the
    passes go through both answers, which a margin needs.
    """

    def __init__(self, lab: "Lab", pairs: Sequence[Pair], whole: bool) -> None:
        self.lab = lab
        self.pairs = pairs
        self.whole = whole
        self.logs = primitives(pairs)
        self.key = cache.digest(texts_of(pairs))
        self.seed = int(self.key[:8], 16)

    @cached_property
    def kept(self) -> list[Base]:
        return self.lab.run(self.pairs, self.whole)

    def residuals(self, place: Place) -> Tensor:
        return torch.stack([base.residual(place) for base in self.kept])

    def unedited(self) -> Tensor:
        """The logit differences at the decision token."""
        questions = [base.placed for base in self.kept]
        last_rows = [placed.trace.final[[placed.decision]] for placed in questions]
        return self.lab.prompt.sign * decisions(self.lab.model, questions, last_rows)

    def reach(self, place: Place, rows: Iterable[int]) -> int:
        """The most tokens that an edit of one of these reruns."""
        return max(self.kept[row].reach(place) for row in rows)

    def edited(self, place: Place, rows: Iterable[int], changes: Iterable[Change], whole: bool = False) -> Tensor:
        """The logit differences at the decision token or, with `whole`, the margins."""
        bases = [self.kept[row] for row in rows]
        cases = [(base.placed, [base.edit(place, change)]) for base, change in zip(bases, changes, strict=True)]
        longest = max(base.reach(place) for base in bases)
        score = edited_margins if whole else edited_decisions

        @shrinking
        def in_batches(model: Model) -> Tensor:
            scores = []
            for batch in batches(model, cases, longest):
                self.lab.check()
                scores.append(score(model, batch))
            return torch.cat(scores)

        return self.lab.prompt.sign * in_batches(self.lab.model)


class TrainingPool:
    """One setting's training pairs. All are sources, and one of each family is also a base."""

    def __init__(self, lab: "Lab", setting: str, families: int) -> None:
        pool = draw_pool(families, 0, (setting,))
        self.lab = lab
        self.pairs = pool.pairs
        self.logs = primitives(pool.pairs)
        rng = np.random.default_rng(0)
        members = [np.flatnonzero(pool.families == family) for family in np.unique(pool.families)]
        self.base_rows = np.array([rng.choice(rows) for rows in members])
        self.bases = lab.bases([pool.pairs[row] for row in self.base_rows])

    def residuals(self, place: Place) -> Tensor:
        """(pairs, width)."""
        return self._gathered("Reading activations", self.pairs, _SOURCES_A_SHARD, self._read, place)["residuals"]

    def tangents(self, place: Place) -> tuple[Tensor, Tensor]:
        """Each base's score, and its gradient to the residual at this place."""
        tensors = self._gathered("Taking gradients", self.bases.pairs, _BASES_A_SHARD, self._differentiate, place)
        return tensors["scores"], tensors[_GRADIENTS]

    def _gathered(
        self, stage: str, pairs: Sequence[Pair], size: int, work: Callable[[slice], dict[Place, Arrays]], place: Place
    ) -> dict[str, Tensor]:
        """One pass serves all the lab's places, and the cache keeps each place's share for later trainings."""
        lab = self.lab
        parts = []
        for start in range(0, len(pairs), size):
            rows = slice(start, start + size)
            key_of = partial(cache.key, stage, lab.model.identity, lab.prompt, texts_of(pairs[rows]))
            part = cache.get_arrays(key_of(place))
            if part is None:
                lab.progress(stage, start, len(pairs))
                by_place = work(rows)
                for other, arrays in by_place.items():
                    cache.put_arrays(key_of(other), arrays)
                part = by_place[place]
            parts.append(part)
        return {name: lab.model.tensor(array) for name, array in joined(parts).items()}

    def _read(self, rows: slice) -> dict[Place, Arrays]:
        """A source is run only as far as the last of the places, in tokens and in layers."""
        model = self.lab.model
        prompt = self.lab.prompt
        places = self.lab.places
        pairs = self.pairs[rows]
        last_token = max((place.token for place in places), key=list(TOKENS).index)
        questions = [asked_up_to(model, prompt, pair, last_token) for pair in pairs]
        by_pair = {}
        for row in run_rows(model, questions, "site", stop=max(place.layer for place in places)):
            for i, placed in row.items():
                trace = placed.trace
                path = trace.tree.path(placed.site)  # it begins after the prefix
                named = positions(model, ask(model, prompt, pairs[i]), pairs[i])
                by_pair[i] = torch.stack(
                    [trace.residuals[layer][path[named[token] - len(trace.prefix.ids)]] for layer, token in places]
                )
        stacked = torch.stack([by_pair[i] for i in range(len(pairs))], 1).float().cpu().numpy()
        return {place: {"residuals": residuals} for place, residuals in zip(places, stacked, strict=True)}

    @torch.enable_grad()
    def _differentiate(self, rows: slice) -> dict[Place, Arrays]:
        model = self.lab.model
        places = self.lab.places
        bases = self.bases.kept[rows]
        residual = bases[0].residual(places[0])
        nudges = residual.new_zeros(len(places), len(bases), len(residual)).requires_grad_()
        cases = []
        for i, base in enumerate(bases):
            edits = [base.edit(place, nudges[j, i].add) for j, place in enumerate(places)]
            cases.append((base.placed, edits))
        longest = max(base.reach(place) for base in bases for place in places)
        scores, (gradients,) = differentiate(
            model, cases, longest, lambda batch: self.lab.prompt.sign * edited_decisions(model, batch), [nudges]
        )
        return {
            place: {"scores": scores.cpu().numpy(), _GRADIENTS: gradient.cpu().numpy()}
            for place, gradient in zip(places, gradients, strict=True)
        }


class Lab:
    """A model and a prompt, with the passes that trainings and tests at some places share.

    It holds gigabytes for a large model, so keep one only while those run.
    """

    def __init__(
        self,
        model: Model,
        prompt: Prompt,
        places: Iterable[Place],
        progress: Progress = silent,
        workers: Workers | None = None,
    ) -> None:
        prompt.require_direction()
        self.model = model
        self.prompt = prompt
        self.places = sorted(set(places))
        self.workers = workers
        self.identity = model.identity
        if self.places[-1].layer >= model.layers:
            raise InputError(f"The layer must be from 1 to {model.layers - 1} for {model.name}.")
        self._report = progress
        self._last_report = ("Starting", 0, 1)
        self._part = ""
        self._pools: dict[tuple[str, int], TrainingPool] = {}
        self._cells: dict[str, Arrays] = {}
        self._kept: dict[tuple[tuple[int, ...], bool], Base] = {}

    @property
    def made_for(self) -> Provenance:
        return Provenance(self.identity, self.prompt)

    def progress(self, stage: str, done: int, total: int) -> None:
        self._last_report = (self._part + stage, done, total)
        self.check()

    def check(self) -> None:
        """Repeat the last report of progress, which gives a cancel its chance."""
        self._report(*self._last_report)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Name a part of a study in its reports of progress."""
        self._part = f"{name}. "
        yield
        self._part = ""

    def forget(self) -> None:
        """Free the kept passes."""
        self._kept.clear()

    def training(self, setting: str, families: int) -> TrainingPool:
        if (setting, families) not in self._pools:
            self._pools[setting, families] = TrainingPool(self, setting, families)
        return self._pools[setting, families]

    def bases(self, pairs: Sequence[Pair], whole: bool = False) -> Bases:
        return Bases(self, pairs, whole)

    def held_out(self, recipe: Recipe, split: Split, n: int) -> Bases:
        """`n` pairs of a split. Each may be a base and a source."""
        return self.bases(_held_out_pairs(recipe.studied, split, n), whole=split == "test")

    def run(self, pairs: Sequence[Pair], whole: bool) -> list[Base]:
        """The pairs' passes, to their decision or, with `whole`, through both answers. None is run twice."""
        model = self.model
        layers = {place.layer for place in self.places}
        questions = [ask(model, self.prompt, pair) for pair in pairs]
        keys = [(tuple(question.prompt_ids), whole) for question in questions]
        new = [i for i, key in enumerate(keys) if key not in self._kept]
        rows = run_rows(model, [questions[i] for i in new], "answers" if whole else "decision") if new else ()
        done = 0
        for row in rows:
            trace = next(iter(row.values())).trace
            trace.forget_below(min(layers))
            trace.residuals = {layer: trace.residuals[layer] for layer in (*layers, model.layers)}
            for number, placed in row.items():
                i = new[number]
                self._kept[keys[i]] = Base(placed, nodes(model, placed, pairs[i]))
            done += len(row)
            self.progress("Running pairs", done, len(new))
        return [self._kept[key] for key in keys]

    def remembered(self, compute: Callable[[], Arrays], *inputs: object) -> Arrays:
        """From the result cache, which is what lets a study resume between its trainings and tests."""
        key = self._key(inputs)
        arrays = self._stored(key)
        if arrays is None:
            arrays = compute()
            cache.put_arrays(key, arrays)
        return arrays

    def cell(self, cell: GridCell) -> Arrays:
        """One cell's result, computed here unless it is remembered."""
        return self.remembered(partial(cell.compute, self), *cell.inputs)

    def grid(self, name: str, cells: Sequence[GridCell]) -> list[Arrays]:
        """Remember cells that do not need one another, computed here or by the workers. Later cells can recall them."""
        keys = [self._key(cell.inputs) for cell in cells]
        distinct = dict(zip(keys, cells, strict=True))
        missing = {}
        for key, cell in distinct.items():
            stored = self._stored(key)
            if stored is None:
                missing[key] = cell
            else:
                self._cells[key] = stored
        if self.workers:
            self._compute_on(self.workers, name, missing, len(distinct))
        else:
            self._compute_here(name, missing, len(distinct))
        return [self._cells[key] for key in keys]

    def _compute_here(self, name: str, missing: dict[str, GridCell], total: int) -> None:
        for number, (key, cell) in enumerate(missing.items(), start=1 + total - len(missing)):
            with self.part(f"{name} {number} of {total}"):
                self._keep_cell(key, cell.compute(self))

    def _compute_on(self, workers: Workers, name: str, missing: dict[str, GridCell], total: int) -> None:
        remote = _RemoteLab(self.model, self.prompt, self.places, self.identity, dict(self._cells))
        done = total - len(missing)
        self.progress(f"{name}s", done, total)
        for key, arrays in workers.map(remote, [(key, cell.compute) for key, cell in missing.items()]):
            self._keep_cell(key, arrays)
            done += 1
            self.progress(f"{name}s", done, total)

    def _keep_cell(self, key: str, arrays: Arrays) -> None:
        cache.put_arrays(key, arrays)
        self._cells[key] = {name: array.copy() for name, array in arrays.items()}  # Ray's are read-only

    def _key(self, inputs: tuple[object, ...]) -> str:
        return cache.key("lab", self.identity, self.prompt, *inputs)

    def _stored(self, key: str) -> Arrays | None:
        return self._cells[key] if key in self._cells else cache.get_arrays(key)


@dataclass
class _RemoteLab:
    """A lab on a worker. It knows the cells that were finished before, and keeps its passes for all that it gets."""

    model: Model
    prompt: Prompt
    places: list[Place]
    identity: Identity  # the driver's, which names the cells
    cells: dict[str, Arrays]

    @cached_property
    def lab(self) -> Lab:
        lab = Lab(self.model, self.prompt, self.places)
        lab.identity = self.identity
        lab._cells = self.cells
        return lab

    def __call__(self, compute: Callable[[Lab], Arrays]) -> Arrays:
        return compute(self.lab)
