"""A catalogue holds one task's important neurons: their effects, rules, activations and what they promote."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from numlens.analyses.neurons import operands
from numlens.analyses.neurons.findings import Findings
from numlens.core import cache, files, home, intervals
from numlens.core.files import Arrays
from numlens.core.result import Result
from numlens.core.store import Entry
from numlens.engine import fingerprints, hub
from numlens.engine.identity import DEFAULT_MODEL, Identity, describe, hub_name
from numlens.errors import InputError, StoredFileError
from numlens.fitted import packing
from numlens.fitted.atlas import UNEXPLAINED, Atlas, UnitMap, over_units, restored
from numlens.fitted.rule_wording import SIDES, UNITS, reworded
from numlens.fitted.rules import WORDINGS, Rule
from numlens.prose import counted
from numlens.quantities.settings import DECIMALS
from numlens.task import advice
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance, fitted_store

COMPARISON = "comparison"
#: The tasks that ask a pair under a prompt, each with the setting of its atlas.
PAIRED = {COMPARISON: "", DECIMALS: DECIMALS}
TASKS = (*PAIRED, *operands.OPERATIONS)
PLACES = ("units", "tens", "hundreds")
TOP = 100  # the share with a rule is also given for this many neurons at the head of each place
SHOWN = 5  # examples, and promoted tokens, of each neuron


@dataclass(frozen=True)
class CatalogueSize:
    prompts: int  # whose activations are read
    kept: int  # neurons, at each place
    patched: int  # neurons that are confirmed by real patching
    patching_prompts: int
    tests: int  # prompts for faithfulness and knock-outs
    families: int = 0  # of pairs, for a comparison atlas if the model has none
    mapped: int = 0  # the top neurons of each place whose activations are stored; 0 for all
    #: For arithmetic, as Nikankin et al. do: rank on right answers alone, and take faithfulness on the uncentred logit.
    published: bool = False


@dataclass(frozen=True)
class Subject(Result):
    """A model and a task, which a catalogue is of. Arithmetic has fixed prompts, so its `prompt` is None."""

    shown_by = "neurons.page:neuron_view"

    model: Identity
    task: str
    prompt: Prompt | None = None

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise InputError(f"Unknown task {self.task[:40]!r}. Choose from: {', '.join(TASKS)}.")
        prompt = (self.prompt or Prompt()).settled(self.model) if self.task in PAIRED else None
        object.__setattr__(self, "prompt", prompt)

    def __str__(self) -> str:
        return str(Provenance(self.model, self.prompt)) if self.prompt else describe(self.model)

    @property
    def name(self) -> str:
        """Its catalogue's, in the store."""
        kind = f"catalogue-{self.task}"
        if self.prompt:
            return Provenance(self.model, self.prompt).name(kind)
        fingerprint = self.model.fingerprint  # that of a copy with an adapter on is its model's, a plus sign and more
        return f"{kind}-{(cache.digest(fingerprint) if '+' in fingerprint else fingerprint)[:12]}"

    @property
    def unchanged(self) -> "Subject":
        return Subject(self.model.unchanged, self.task, self.prompt)

    @property
    def file_name(self) -> str:
        return CATALOGUES.file.format(self.name)

    @property
    def own_path(self) -> Path:
        return CATALOGUES.path(self.name)


@dataclass(frozen=True)
class CatalogueHeader:
    subject: Subject
    size: CatalogueSize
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
    activations: list[float]  # on those prompts, to four bits; both are empty where they were not stored
    examples: list[tuple[str, float]]  # the prompts on which it is furthest in its rule's direction
    promotes: list[tuple[str, float]]  # its lens: the tokens that it raises most, when it fires as its rule says


@dataclass(frozen=True, eq=False)
class Catalogue(Result):
    """One task's important neurons. An `Atlas`, in contrast, labels every neuron of a model."""

    shown_by = "neurons.page:catalogue_view"

    about: CatalogueHeader
    #: A row for each kept neuron at each place, by place and then by falling effect.
    arrays: Arrays
    #: By place, which prompts have a decision there, and (its neurons, those prompts) of quantised activations.
    seen: dict[int, np.ndarray]
    levels: dict[int, np.ndarray]
    recorded: bool = False  # whether it was read from the files that ship with NumLens

    def save(self, path: str | Path) -> None:
        plain = {f"seen.{place}": prompts for place, prompts in self.seen.items()}
        for place, levels in self.levels.items():
            plain[f"levels.{place}"] = packing.deflated(packing.paired(levels.ravel()))
        packing.save(path, "catalogue", self.about, self.arrays, axes=1, plain=plain)

    @classmethod
    def load(cls, path: str | Path) -> "Catalogue":
        """From a file, or by the name or title of a saved one."""
        return CATALOGUES.load(path)

    @cached_property
    def digest(self) -> str:
        return files.digest(self.arrays)

    @cached_property
    def rules(self) -> list[Rule]:
        """The header's, as a person would write them."""
        return [replace(rule, text=reworded(rule.text)) for rule in self.about.rules]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Where no rule holds, `rule` and `type` say so, and `score` is that of the best one."""
        arrays, holds = self.arrays, self.arrays["holds"]
        rules = [self.rules[at] for at in arrays["rule"]]
        task, places = self.about.subject.task, arrays["place"].tolist()
        given = [self.by_digit and operands.given_away(rule, at, task) for rule, at in zip(rules, places, strict=True)]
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
            given=holds & np.array(given),
            **{name: arrays[name].astype(float) for name in ("score", "chance", "effect", "attributed", "patched")},
        )

    @property
    def by_digit(self) -> bool:
        """Whether answers are written a digit at a time, each after the true ones before it."""
        return len(self.seen) > 1

    @property
    def digits(self) -> list[str]:
        """The names of its places, as they are written; none where an answer is one token."""
        return [PLACES[place] for place in sorted(self.seen, reverse=True) if self.by_digit]

    @property
    def foremost(self) -> str:
        """The neuron with the largest effect among those with a rule, if any has one."""
        rows = self.select()
        return str(rows["neuron"][(rows["rule"] != UNEXPLAINED).idxmax()])

    def typed(self, top: int | None = None, given: bool = True) -> intervals.Estimate:
        """The share of the kept neurons, or of the top ones at each place, whose rule holds.

        Without `given`, a rule that the answer's earlier digits already decide does not count.
        """
        ruled = self.arrays["holds"] & (given | ~self.table["given"].to_numpy())
        return intervals.proportion(ruled[self.table["rank"] <= (top or len(self.table))])

    def rows_of(self, layer: int, index: int, place: str | None = None) -> list[int]:
        """A neuron's rows, the largest effect first. It has one for each place at which it was kept."""
        rows = self.select((layer, layer), place=place)
        return rows.index[rows["index"] == index].tolist()

    def rule_of(self, row: int) -> Rule | None:
        return self.rules[self.arrays["rule"][row]] if self.arrays["holds"][row] else None

    @cached_property
    def heuristics(self) -> pd.DataFrame:
        """The rules that hold, each with its neurons' number and summed effect, the strongest first."""
        rows = self.table[self.arrays["holds"]].groupby("rule", as_index=False)
        totals = rows.agg(
            type=("type", "first"), neurons=("effect", "size"), direct=("direct", "sum"), effect=("effect", "sum")
        )
        return totals.sort_values("effect", ascending=False, ignore_index=True)

    def rule_named(self, text: str) -> Rule:
        """A rule that holds, by its wording or by a neuron's whole label."""
        known = {rule.text.lower(): rule for rule in self.rules if rule.text in self.heuristics["rule"].array}
        wanted = reworded(" ".join(text.lower().split()).strip("“”\"'").rpartition("when ")[2])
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
        digit, direct = ["digit", "given"] * self.by_digit, ["direct"] * (self.about.subject.task not in PAIRED)
        return rows[["neuron", "effect", "score", "label", *digit, "type", *direct, "chance"]]

    def profile(self, row: int) -> Profile:
        one, about = {name: array[row] for name, array in self.arrays.items()}, self.about
        place, rank = int(one["place"]), self.table["rank"][row]
        examples, promotes = (
            [(names[at], float(value)) for at, value in zip(one[name], one[f"{name}_values"], strict=True)]
            for name, names in (("examples", about.prompts), ("promotes", about.tokens))
        )
        if rank > len(self.levels[place]):
            return Profile([], [], examples, promotes)
        activations = restored(self.levels[place][rank - 1], one["range"]).tolist()
        return Profile([about.prompts[at] for at in self.seen[place]], activations, examples, promotes)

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


def _read(path: Path) -> Catalogue:
    about, arrays = packing.load(path, "catalogue", CatalogueHeader, axes=1)
    seen, levels = {}, {}
    for place, count in zip(*np.unique(arrays["place"], return_counts=True), strict=True):
        seen[int(place)] = prompts = arrays.pop(f"seen.{place}")
        flat = packing.unpaired(packing.inflated(arrays.pop(f"levels.{place}")))
        rows = min(count, about.size.mapped or count)
        levels[int(place)] = flat[: rows * len(prompts)].reshape(rows, -1)
    return Catalogue(about, arrays, seen, levels, path.parent == home.RECORDED)


def _entry(catalogue: Catalogue) -> Entry:
    about, subject = catalogue.about, catalogue.about.subject
    size = f"{counted(about.size.prompts, 'prompt')}, seed {about.seed}"
    return Entry(f"{subject.task} atlas", subject.model.name, subject.prompt.label if subject.prompt else "", size)


CATALOGUES = fitted_store("catalogue", "catalogue", "safetensors", _read, _entry)


def find_catalogue(subject: Subject) -> Catalogue | None:
    """The user's own, or else the one that ships with NumLens. None stands in for a network that may have changed."""
    return None if subject.model.volatile else _named_catalogue(subject)


def usable_catalogue(subject: Subject) -> Catalogue | None:
    """For its labels and ranks. A network that may have changed takes its latest, or else the plain model's."""
    return _named_catalogue(subject) or (_named_catalogue(subject.unchanged) if subject.model.volatile else None)


def _named_catalogue(subject: Subject) -> Catalogue | None:
    """A file that is damaged, or another's, counts as none."""
    found = saved.load() if (saved := CATALOGUES.find(subject.name)) else None
    return found if found and found.about.subject.name == subject.name else None


def require_catalogue(subject: Subject) -> Catalogue:
    if (found := usable_catalogue(subject)) is None:
        has = "a damaged" if CATALOGUES.path(subject.name).exists() else "no"
        raise StoredFileError(
            f"{subject.model.name} has {has} atlas for {subject.task}{' with this prompt' * bool(subject.prompt)}. "
            f"Run {advice.building_atlas(subject.task, subject.model, subject.prompt)} to make one."
        )
    return found


def recorded_catalogue(task: str = COMPARISON, model: str = DEFAULT_MODEL) -> Catalogue:
    """The one that ships for a model, by its short name or hub name, or else the default model's."""
    shipped = [saved for saved in CATALOGUES.list() if saved.recorded and saved.entry.title == f"{task} atlas"]
    by_model = {saved.entry.model: saved for saved in shipped}
    if not (saved := by_model.get(hub_name(model)) or by_model.get(DEFAULT_MODEL)):
        raise StoredFileError(
            f"No atlas for {task[:40]!r} ships with NumLens. "
            f"`numlens neurons build` makes one, for: {', '.join(TASKS)}."
        )
    return saved.load()


def subject_of(name: str, task: str = COMPARISON, prompt: Prompt | None = None) -> Subject | None:
    """For finding a model's files by its name, without torch. None if it is neither here nor a recorded one."""
    if checkpoint := hub.find(name):
        return Subject(fingerprints.identity(checkpoint), task, prompt)
    recorded = recorded_catalogue(COMPARISON if task in PAIRED else task, name).about.subject.model
    return Subject(recorded, task, prompt) if recorded.name == hub_name(name) else None


def find_unit_map(atlas: Atlas, layer: int, index: int) -> UnitMap | None:
    """The atlas's own or, for an atlas of version 1, one from the catalogue's pairs if they can show the rule."""
    if atlas.about.unit_counts or not (rule := atlas.unit_rule(layer, index)):
        return atlas.unit_map(layer, index)
    catalogue = usable_catalogue(Subject(atlas.about.made_for.model, COMPARISON, atlas.about.made_for.prompt))
    if not (catalogue and (rows := catalogue.rows_of(layer, index))):
        return None
    profile = catalogue.profile(rows[0])
    units = [UNITS.index(text.split(" vs ")[SIDES.index(rule[0])].partition(" ")[2]) for text in profile.prompts]
    counts, sums = (np.bincount(units, weights, len(UNITS)) for weights in (None, profile.activations))
    found = over_units(rule, (sums / np.maximum(counts, 1)).tolist(), counts.tolist())
    return found if 0 < len(rule[1].intersection(found.units)) < len(found.units) else None
