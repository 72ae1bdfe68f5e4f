"""The pairs that DAS is trained and tested on, run through a model once and shared by many trainings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache as memo
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from numlens.analyses.subspaces.hypotheses import primitives
from numlens.core import cache
from numlens.core.files import Arrays
from numlens.core.jobs import Workers
from numlens.engine.identity import Identity
from numlens.engine.model import Model
from numlens.engine.rows import batches, differentiate, shrinking
from numlens.engine.traces import Edit
from numlens.errors import InputError
from numlens.progress import Progress, silent
from numlens.quantities import Pair
from numlens.quantities.generate import Recipe, Split
from numlens.task.activations import cue_array, draw_pool
from numlens.task.named_tokens import TOKENS
from numlens.task.positions import asked_up_to, nodes, positions
from numlens.task.prompts import Prompt
from numlens.task.questions import Placed, ask, run_rows
from numlens.task.scoring import decisions, edited_decisions, edited_margins, score_unedited

Change = Callable[[Tensor], Tensor]
#: One cell of a study's grid: all that it depends on beside the model and the prompt, and how a lab computes it.
GridCell = tuple[tuple[object, ...], Callable[["Lab"], Arrays]]

_SOURCES_A_SHARD, _BASES_A_SHARD = 140, 32
SPARE_PAIRS = 200


def enough(pairs: Sequence[Pair], n: int) -> list[Pair]:
    """The first `n` pairs and, if no number cue among them outweighs any unit cue, the next pair whose does."""
    number, unit = abs(cue_array(pairs[: n + SPARE_PAIRS])).T
    outweighs = np.flatnonzero(number > unit[:n].min() + 0.1)[:1]
    return [*pairs[:n], *(pairs[i] for i in outweighs if i >= n)]


@lru_cache(maxsize=16)
def _held_out_pairs(recipe: Recipe, split: Split, n: int) -> list[Pair]:
    """Every test of a study asks for them, and only one pair in eight that is drawn is of the split."""
    return enough(recipe.pairs(n + SPARE_PAIRS, split), n)


class Place(NamedTuple):
    layer: int  # the residual entering this block
    token: str


@dataclass(frozen=True)
class Base:
    placed: Placed
    nodes: dict[str, int]

    def residual(self, place: Place) -> Tensor:
        return self.placed.trace.residuals[place.layer][self.nodes[place.token]].float()

    def reach(self, place: Place) -> int:
        """How many tokens an edit at this place reruns, up to the decision."""
        depths = self.placed.trace.tree.depths
        return depths[self.placed.decision] - depths[self.nodes[place.token]] + 1

    def under(self, place: Place, change: Change) -> tuple[Placed, list[Edit]]:
        return self.placed, [Edit(place.layer, self.nodes[place.token], change)]


class Bases:
    """Pairs whose passes are kept, so that an edit at any of the lab's places reruns only what it reaches.

    Every score is in nats, and positive where the model takes the first quantity to be the larger.
    """

    def __init__(self, lab: "Lab", pairs: Sequence[Pair], whole: bool) -> None:
        self.lab, self.pairs, self.whole, self.logs = lab, pairs, whole, primitives(pairs)
        self.key = cache.digest([(pair.first.text, pair.second.text) for pair in pairs])

    @cached_property
    def kept(self) -> list[Base]:
        return self.lab.run(self.pairs, self.whole)

    def residuals(self, place: Place) -> Tensor:
        return torch.stack([base.residual(place) for base in self.kept])

    def unedited(self, whole: bool = False) -> Tensor:
        model, placed = self.lab.model, [base.placed for base in self.kept]
        if not whole:
            return self.lab.prompt.sign * decisions(model, placed, [p.trace.final[[p.decision]] for p in placed])
        parts = [score_unedited(model, placed[at : at + 32]).margins for at in range(0, len(placed), 32)]
        return self.lab.prompt.sign * torch.cat(parts)

    def reach(self, place: Place, rows: Iterable[int]) -> int:
        """The most tokens that an edit of one of these reruns."""
        return max(self.kept[row].reach(place) for row in rows)

    def edited(self, place: Place, rows: Iterable[int], changes: Iterable[Change], whole: bool = False) -> Tensor:
        """The logit differences at the decision token or, with `whole`, the margins."""
        cases = [self.kept[row].under(place, change) for row, change in zip(rows, changes, strict=True)]
        longest = max(p.trace.tree.depths[p.decision] - p.trace.tree.depths[e.node] + 1 for p, (e,) in cases)

        @shrinking
        def scored(model: Model) -> Tensor:
            scores = []
            for batch in batches(model, cases, longest):
                self.lab.check()
                scores.append((edited_margins if whole else edited_decisions)(model, batch))
            return torch.cat(scores)

        return self.lab.prompt.sign * scored(self.lab.model)


class Training:
    """One setting's training pairs. All are sources; one of each family is also a base."""

    def __init__(self, lab: "Lab", setting: str, families: int) -> None:
        pool = draw_pool(families, 0, (setting,))
        self.lab, self.pairs, self.logs = lab, pool.pairs, primitives(pool.pairs)
        rng = np.random.default_rng(0)
        self.base_rows = np.array([rng.choice(np.flatnonzero(pool.families == f)) for f in np.unique(pool.families)])
        self.bases = lab.bases([pool.pairs[row] for row in self.base_rows])

    def residuals(self, place: Place) -> Tensor:
        """(pairs, width)."""
        return self._gathered("Reading activations", self.pairs, _SOURCES_A_SHARD, self._read, place)["residuals"]

    def tangents(self, place: Place) -> tuple[Tensor, Tensor]:
        """Each base's score, and its gradient to the residual at this place."""
        found = self._gathered("Taking gradients", self.bases.pairs, _BASES_A_SHARD, self._differentiate, place)
        return found["scores"], found["slopes"]

    def _gathered(
        self, stage: str, pairs: Sequence[Pair], size: int, work: Callable[[slice], dict[Place, Arrays]], place: Place
    ) -> dict[str, Tensor]:
        """One pass serves all the lab's places, and the cache keeps each place's share for later trainings."""
        lab, parts = self.lab, []
        for start in range(0, len(pairs), size):
            rows = slice(start, start + size)
            texts = [(pair.first.text, pair.second.text) for pair in pairs[rows]]
            key = partial(cache.key, stage, lab.model.identity, lab.prompt, texts)
            if (part := cache.get_arrays(key(place))) is None:
                lab.progress(stage, start, len(pairs))
                found = work(rows)
                for other, arrays in found.items():
                    cache.put_arrays(key(other), arrays)
                part = found[place]
            parts.append(part)
        return {name: lab.model.tensor(np.concatenate([part[name] for part in parts])) for name in parts[0]}

    def _read(self, rows: slice) -> dict[Place, Arrays]:
        model, prompt, places, pairs = self.lab.model, self.lab.prompt, self.lab.places, self.pairs[rows]
        last = max((place.token for place in places), key=list(TOKENS).index)
        questions, found = [asked_up_to(model, prompt, pair, last) for pair in pairs], {}
        for row in run_rows(model, questions, "site", stop=max(place.layer for place in places)):
            for i, placed in row.items():
                trace, at = placed.trace, positions(model, ask(model, prompt, pairs[i]), pairs[i])
                path = trace.tree.path(placed.site)
                found[i] = torch.stack(
                    [trace.residuals[p.layer][path[at[p.token] - len(trace.prefix.ids)]] for p in places]
                )
        stacked = torch.stack([found[i] for i in range(len(pairs))], 1).float().cpu().numpy()
        return {place: {"residuals": own} for place, own in zip(places, stacked, strict=True)}

    @torch.enable_grad()
    def _differentiate(self, rows: slice) -> dict[Place, Arrays]:
        places, bases = self.lab.places, self.bases.kept[rows]
        nudges = torch.stack([torch.zeros_like(bases[0].residual(places[0]))] * len(bases)).repeat(len(places), 1, 1)
        nudges.requires_grad_()
        cases = [
            (base.placed, [Edit(p.layer, base.nodes[p.token], nudges[j, i].add) for j, p in enumerate(places)])
            for i, base in enumerate(bases)
        ]
        longest = max(base.reach(place) for base in bases for place in places)
        model, sign = self.lab.model, self.lab.prompt.sign
        scores, (slopes,) = differentiate(
            model, cases, longest, lambda own: sign * edited_decisions(model, own), [nudges]
        )
        return {
            p: {"scores": scores.cpu().numpy(), "slopes": own.cpu().numpy()}
            for p, own in zip(places, slopes, strict=True)
        }


class Lab:
    """Holds gigabytes for a large model, so keep one only while its trainings and tests run."""

    def __init__(
        self,
        model: Model,
        prompt: Prompt,
        places: Iterable[Place],
        progress: Progress = silent,
        workers: Workers | None = None,
    ) -> None:
        prompt.require_direction()
        self.model, self.prompt, self.places = model, prompt, sorted(set(places))
        self._report, self._last, self._part = progress, ("Starting", 0, 1), ""
        self.training: Callable[[str, int], Training] = memo(partial(Training, self))
        self.workers, self.identity = workers, model.identity
        self._cells: dict[str, Arrays] = {}
        self._kept: dict[tuple[tuple[int, ...], bool], Base] = {}
        if self.places[-1].layer >= model.layers:
            raise InputError(f"The layer must be from 1 to {model.layers - 1} for {model.name}.")

    def progress(self, stage: str, done: int, total: int) -> None:
        self._last = self._part + stage, done, total
        self.check()

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Name a part of a study in its reports of progress."""
        self._part = f"{name}. "
        yield
        self._part = ""

    def forget(self) -> None:
        self._kept.clear()

    def check(self) -> None:
        """Give a cancel its chance."""
        self._report(*self._last)

    def bases(self, pairs: Sequence[Pair], whole: bool = False) -> Bases:
        return Bases(self, pairs, whole)

    def held_out(self, recipe: Recipe, split: Split, n: int) -> Bases:
        """`n` pairs of a split. Each may be a base and a source."""
        return self.bases(_held_out_pairs(recipe.studied, split, n), whole=split == "test")

    def run(self, pairs: Sequence[Pair], whole: bool) -> list[Base]:
        """Run those that have not been run: to their decision or, with `whole`, through both answers."""
        model, layers = self.model, {place.layer for place in self.places}
        questions = [ask(model, self.prompt, pair) for pair in pairs]
        keys = [(tuple(question.prompt_ids), whole) for question in questions]
        new, done = [i for i, key in enumerate(keys) if key not in self._kept], 0
        for row in run_rows(model, [questions[i] for i in new], "answers" if whole else "decision") if new else ():
            trace = next(iter(row.values())).trace
            trace.forget_below(min(layers))
            trace.residuals = {layer: trace.residuals[layer] for layer in (*layers, model.layers)}
            for i, placed in row.items():
                self._kept[keys[new[i]]] = Base(placed, nodes(model, placed, pairs[new[i]]))
            self.progress("Running pairs", done := done + len(row), len(new))
        return [self._kept[key] for key in keys]

    def remembered(self, compute: Callable[[], Arrays], *inputs: object) -> Arrays:
        """From the result cache, which is what lets a study resume between its trainings and tests."""
        if (found := self._stored(key := self._key(inputs))) is None:
            cache.put_arrays(key, found := compute())
        return found

    def grid(self, name: str, cells: Sequence[GridCell]) -> list[Arrays]:
        """Remember cells that do not need one another, computed here or by the workers. Later cells can recall them."""
        keys = [self._key(inputs) for inputs, _ in cells]
        unique = dict(zip(keys, (compute for _, compute in cells), strict=True))
        self._cells |= {key: found for key in unique if (found := self._stored(key)) is not None}
        missing = [(key, compute) for key, compute in unique.items() if key not in self._cells]

        def here() -> Iterator[tuple[str, Arrays]]:
            for number, (key, compute) in enumerate(missing, 1 + len(unique) - len(missing)):
                with self.part(f"{name} {number} of {len(unique)}"):
                    found = compute(self)
                yield key, found

        branch = _Branch(self.model, self.prompt, self.places, self.identity, dict(self._cells))
        if self.workers:
            self.progress(f"{name}s", len(unique) - len(missing), len(unique))
        for key, found in self.workers.map(branch, missing) if self.workers else here():
            cache.put_arrays(key, found)
            self._cells[key] = {name: array.copy() for name, array in found.items()}  # Ray's are read-only
            if self.workers:
                self.progress(f"{name}s", sum(key in self._cells for key in unique), len(unique))
        return [self._cells[key] for key in keys]

    def _key(self, inputs: tuple[object, ...]) -> str:
        return cache.key("lab", self.identity, self.prompt, *inputs)

    def _stored(self, key: str) -> Arrays | None:
        return self._cells[key] if key in self._cells else cache.get_arrays(key)


@dataclass
class _Branch:
    """A lab on a worker. It knows the cells that were finished before, and keeps its passes for all that it gets."""

    model: Model
    prompt: Prompt
    places: list[Place]
    identity: Identity  # the driver's, which names the cells
    cells: dict[str, Arrays]

    @cached_property
    def lab(self) -> Lab:
        lab = Lab(self.model, self.prompt, self.places)
        lab.identity, lab._cells = self.identity, self.cells
        return lab

    def __call__(self, compute: Callable[[Lab], Arrays]) -> Arrays:
        return compute(self.lab)
