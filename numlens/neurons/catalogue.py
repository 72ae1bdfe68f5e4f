"""A catalogue holds one task's important neurons: their effects, rules, activations and what they promote."""

import difflib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from numlens import intervals
from numlens.arithmetic.problems import SYMBOLS
from numlens.comparison.prompts import Prompt
from numlens.comparison.provenance import Provenance
from numlens.engine import hub
from numlens.engine.identity import Identity, describe
from numlens.errors import InputError, StoredFileError
from numlens.neurons.atlas import UNEXPLAINED
from numlens.neurons.findings import Findings
from numlens.neurons.rules import WORDINGS
from numlens.store import files, home
from numlens.store.files import Arrays
from numlens.store.shown import Shown

COMPARISON = "comparison"
TASKS = (COMPARISON, *SYMBOLS)
PLACES = ("units", "tens", "hundreds")
TOP = 100  # the share with a rule is also given for this many neurons at the head of each place
SHOWN = 5  # examples, and promoted tokens, of each neuron
LEVELS = 15  # activations are kept to four bits


@dataclass(frozen=True)
class Rule:
    text: str
    type: str
    variable: int = 0  # for arithmetic: the first operand, the second, or the result
    values: tuple[int, ...] = ()  # for arithmetic: the type's parameters


@dataclass(frozen=True)
class Size:
    prompts: int  # whose activations are read
    kept: int  # neurons, at each place
    patched: int  # neurons that are confirmed by real patching
    patching_prompts: int
    tests: int  # prompts for faithfulness and knock-outs
    families: int = 0  # of pairs, for a comparison atlas if the model has none


@dataclass(frozen=True)
class Subject:
    """What a catalogue is of. Arithmetic has fixed prompts, so its `prompt` is None."""

    model: Identity
    task: str
    prompt: Prompt | None = None

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise InputError(f"Unknown task {self.task[:40]!r}. Choose from: {', '.join(TASKS)}.")
        object.__setattr__(self, "prompt", self.prompt or Prompt() if self.task == COMPARISON else None)

    def __str__(self) -> str:
        return str(Provenance(self.model, self.prompt)) if self.prompt else describe(self.model)

    @property
    def file_name(self) -> str:
        if self.prompt:
            return Provenance(self.model, self.prompt).file_name(f"catalogue-{self.task}")
        return f"catalogue-{self.task}-{self.model.fingerprint[:12]}.safetensors"

    @property
    def own_path(self) -> Path:
        return home.folder("fitted") / self.file_name


@dataclass(frozen=True)
class CatalogueHeader:
    subject: Subject
    size: Size
    seed: int
    layers: tuple[int, int]  # those searched, from the first to under the second
    width: int  # neurons a layer
    prompts: list[str]
    rules: list[Rule]
    tokens: list[str]  # that some neuron promotes
    findings: Findings | None = None  # None only while it is being built


@dataclass(frozen=True)
class Profile:
    """One kept neuron at one place."""

    prompts: list[str]
    activations: list[float]  # on those prompts, to four bits
    examples: list[tuple[str, float]]  # the prompts on which it is furthest in its rule's direction
    promotes: list[tuple[str, float]]  # its lens: the tokens that it raises most, when it fires as its rule says


def quantised(activations: np.ndarray) -> Arrays:
    """From (neurons, prompts): `levels`, and each neuron's `range`."""
    low, high = activations.min(1, keepdims=True), activations.max(1, keepdims=True)
    levels = np.rint((activations - low) / np.maximum(high - low, 1e-12) * LEVELS).astype(np.uint8)
    return {"levels": levels, "range": np.hstack([low, high]).astype(np.float16)}


@dataclass(frozen=True, eq=False)
class Catalogue(Shown):
    about: CatalogueHeader
    #: A row for each kept neuron at each place, by place and then by falling effect.
    arrays: Arrays
    #: By place, which prompts have a decision there, and (its neurons, those prompts) of quantised activations.
    seen: dict[int, np.ndarray]
    levels: dict[int, np.ndarray]
    recorded: bool = False  # whether it was read from the files that ship with NumLens

    def save(self, path: str | Path) -> None:
        arrays = dict(self.arrays)
        for place, levels in self.levels.items():
            flat = np.append(levels, np.zeros(levels.size % 2, dtype=np.uint8))
            packed = zlib.compress((flat[0::2] << 4 | flat[1::2]).tobytes(), 9)
            arrays |= {f"seen.{place}": self.seen[place], f"levels.{place}": np.frombuffer(packed, dtype=np.uint8)}
        files.save_arrays(Path(path), "catalogue", self.about, arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Catalogue":
        about, arrays = files.load_arrays(Path(path), "catalogue", CatalogueHeader)
        seen, levels = {}, {}
        for place, count in zip(*np.unique(arrays["place"], return_counts=True), strict=True):
            seen[int(place)] = prompts = arrays.pop(f"seen.{place}")
            packed = np.frombuffer(zlib.decompress(arrays.pop(f"levels.{place}").tobytes()), dtype=np.uint8)
            flat = np.stack([packed >> 4, packed & LEVELS], 1).ravel()
            levels[int(place)] = flat[: count * len(prompts)].reshape(count, -1)
        return cls(about, arrays, seen, levels, Path(path).parent == home.RECORDED)

    @cached_property
    def digest(self) -> str:
        return files.digest(self.arrays)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Where no rule holds, `rule` and `type` say so, and `score` is that of the best one."""
        arrays, holds = self.arrays, self.arrays["holds"]
        rules = [self.about.rules[at] for at in arrays["rule"]]
        rows = pd.DataFrame({name: arrays[name].astype(int) for name in ("place", "layer", "index")})
        labels = [f"{WORDINGS[at]} when {rule.text}" for at, rule in zip(arrays["wording"], rules, strict=True)]
        rows.insert(0, "neuron", rows["layer"].astype(str) + "." + rows["index"].astype(str))
        return rows.assign(
            digit=np.array(PLACES)[rows["place"]],
            rank=rows.groupby("place").cumcount() + 1,
            label=np.where(holds, labels, UNEXPLAINED),
            rule=np.where(holds, [rule.text for rule in rules], UNEXPLAINED),
            type=np.where(holds, [rule.type for rule in rules], UNEXPLAINED),
            direct=arrays["direct"],
            given=holds & self._given_away(rules),
            **{name: arrays[name].astype(float) for name in ("score", "chance", "effect", "attributed", "patched")},
        )

    @property
    def by_digit(self) -> bool:
        """Whether answers are written a digit at a time, each after the true ones before it."""
        return len(self.seen) > 1

    def _given_away(self, rules: Sequence[Rule]) -> np.ndarray:
        from numlens.arithmetic.heuristics import given_away  # which needs this module's Rule

        symbol, places = SYMBOLS.get(self.about.subject.task), self.arrays["place"].tolist()
        return np.array(
            [self.by_digit and given_away(rule, at, symbol) for rule, at in zip(rules, places, strict=True)]
        )

    def typed(self, top: int | None = None, given: bool = True) -> intervals.Estimate:
        """The share of the kept neurons, or of the top ones at each place, whose rule holds.

        Without `given`, a rule that the answer's earlier digits already decide does not count.
        """
        counted = self.arrays["holds"] & (given | ~self.table["given"].to_numpy())
        return intervals.proportion(counted[self.table["rank"] <= (top or len(self.table))])

    def rows_of(self, layer: int, index: int, place: str | None = None) -> list[int]:
        """A neuron's rows, the largest effect first. It has one for each place at which it was kept."""
        rows = self.select((layer, layer), place=place)
        return rows.index[rows["index"] == index].tolist()

    def rule_of(self, row: int) -> Rule | None:
        return self.about.rules[self.arrays["rule"][row]] if self.arrays["holds"][row] else None

    @cached_property
    def heuristics(self) -> pd.DataFrame:
        """The rules that hold, each with its neurons' number and summed effect, the strongest first."""
        rows = self.table[self.arrays["holds"]].groupby(["rule", "type"], as_index=False)
        totals = rows.agg(neurons=("effect", "size"), direct=("direct", "sum"), effect=("effect", "sum"))
        return totals.sort_values("effect", ascending=False, ignore_index=True)

    def rule_named(self, text: str) -> Rule:
        """A rule that holds, by its wording or by a neuron's whole label."""
        known = {rule.text.lower(): rule for rule in self.about.rules if rule.text in self.heuristics["rule"].array}
        wanted = " ".join(text.lower().split()).strip("“”\"'").rpartition("when ")[2]
        if wanted not in known:
            near = difflib.get_close_matches(wanted[:200], known, 1, 0)
            hint = f" The nearest is {known[near[0]].text!r}." if near else ""
            raise InputError(f"No neuron of this atlas has the rule {text[:80]!r}.{hint}")
        return known[wanted]

    def select(
        self,
        layers: tuple[int, int] | None = None,
        types: Sequence[str] = (),
        least_score: float = 0,
        least_effect: float = 0,
        place: str | None = None,
    ) -> pd.DataFrame:
        """The table's rows that pass every filter, the largest effect first. `layers` are the first and the last."""
        rows, kinds = self.table, {*self.table["type"], UNEXPLAINED}
        types = [" ".join(name.lower().split()) for name in types]
        if unknown := set(types) - kinds:
            raise InputError(
                f"No rule here has the type {min(unknown)[:40]!r}. Choose from: {', '.join(sorted(kinds))}."
            )
        passed = rows["layer"].between(*layers or self.about.layers) & rows["type"].isin(types or kinds)
        passed &= (rows["score"] >= least_score) & (rows["effect"].abs() >= least_effect)
        return rows[passed & (place is None or rows["digit"] == place)].sort_values("effect", ascending=False)

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The columns that mean something for this task and tokenizer."""
        digit, direct = ["digit", "given"] * self.by_digit, ["direct"] * (self.about.subject.task != COMPARISON)
        return rows[["neuron", "effect", "score", "label", *digit, "type", *direct, "chance"]]

    def profile(self, row: int) -> Profile:
        one, about = {name: array[row] for name, array in self.arrays.items()}, self.about
        place, (low, high) = int(one["place"]), one["range"].astype(float)
        levels = self.levels[place][self.table["rank"][row] - 1]
        examples, promotes = (
            [(names[at], float(value)) for at, value in zip(one[name], one[f"{name}_values"], strict=True)]
            for name, names in (("examples", about.prompts), ("promotes", about.tokens))
        )
        prompts = [about.prompts[at] for at in self.seen[place]]
        return Profile(prompts, (low + levels / LEVELS * (high - low)).tolist(), examples, promotes)

    @property
    def findings(self) -> Findings:
        assert self.about.findings is not None
        return self.about.findings

    @property
    def sentence(self) -> str:
        top, knockout = self.typed(TOP), self.findings.knockouts[0]
        strict = f" ({self.typed(TOP, given=False).value:.0%} if rules about digits already written do not count)"
        return (
            f"{top.value:.0%} of the {top.n} neurons that matter most for {self.about.subject.task} follow a simple "
            f"rule{strict * self.by_digit}. Without {knockout.name}, accuracy goes from "
            f"{knockout.accuracy.value:.0%} to {knockout.ablated_accuracy.value:.0%}."
        )


@lru_cache(maxsize=12)
def _read(path: Path, modified: int) -> Catalogue:
    return Catalogue.load(path)


def find_catalogue(subject: Subject) -> Catalogue | None:
    """The user's own, or else the one that ships with NumLens."""
    path = next((path for path in (subject.own_path, home.RECORDED / subject.file_name) if path.exists()), None)
    if path is None:
        return None
    found = _read(path, path.stat().st_mtime_ns)
    if found.about.subject.file_name != subject.file_name:
        raise StoredFileError(f"{path.name} was made for {found.about.subject}. Delete it and build it again.")
    return found


def require_catalogue(subject: Subject) -> Catalogue:
    if (found := find_catalogue(subject)) is None:
        raise StoredFileError(
            f"{subject.model.name} has no atlas for {subject.task}{' with this prompt' * bool(subject.prompt)}. "
            f"Run `numlens neurons build --task {subject.task}` with the same model to make one."
        )
    return found


def recorded_catalogue(task: str) -> Catalogue:
    """The default model's, which needs no model to read."""
    path = next(home.RECORDED.glob(f"catalogue-{task}-*.safetensors"), None) if task in TASKS else None
    if path is None:
        raise StoredFileError(f"No atlas for {task[:40]!r} ships with NumLens. The tasks are: {', '.join(TASKS)}.")
    return _read(path, path.stat().st_mtime_ns)


def subject_of(name: str, task: str = COMPARISON, prompt: Prompt | None = None) -> Subject | None:
    """For finding a model's files by its name, without torch. None if it is neither here nor the recorded one."""
    if checkpoint := hub.find(name):
        return Subject(Identity(name, checkpoint.revision, checkpoint.fingerprint, "", ""), task, prompt)
    recorded = recorded_catalogue(task).about.subject.model
    return Subject(recorded, task, prompt) if recorded.name == name else None
