"""A catalogue holds one task's important neurons: their effects, rules, activations and what they promote.

Its format is `numlens-catalogue`, and each array has a row for each kept neuron and place.

- `place`, `layer`, `index`, `effect`: how many digits follow its decision, the neuron, and its effect.
- `attributed`, `patched`: its effects on the patching prompts; NaN if it was not patched.
- `rule`, `wording`, `score`, `chance`, `holds`, `direct`: its best rule, as an index into the content's `rules`.
- `examples`, `promotes`, each with `_values`: five indices into the content's `prompts` and `tokens`.
- `levels.PLACE`, `seen.PLACE`, `range`: activations at four bits, zlib-compressed; their prompts; and the values of
  each neuron's levels 0 and 15. With `size.mapped`, only that many top neurons have activations.
"""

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
from numlens.engine.identity import DEFAULT_MODEL, Identity, describe, hub_name, short_name
from numlens.errors import InputError, StoredFileError
from numlens.fitted import packing
from numlens.fitted.atlas import UNEXPLAINED, Atlas, UnitMap, over_units, require_neuron, restored
from numlens.fitted.rule_wording import SIDES, UNITS, reworded
from numlens.fitted.rules import WORDINGS, Rule
from numlens.interventions.edits import read_neuron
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

    def covers(self, other: "CatalogueSize") -> bool:
        """Whether a catalogue of this size serves someone who asks for the other."""
        return self.prompts >= other.prompts and (self.published or not other.published)


@dataclass(frozen=True)
class Subject(Result):
    """A model and a task, which a catalogue is of. Arithmetic has fixed prompts, so its `prompt` is None."""

    shown_by = "neurons.view:neuron_view"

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
    def is_arithmetic(self) -> bool:
        return self.prompt is None

    @property
    def name(self) -> str:
        """The name of its catalogue in the store."""
        kind = f"catalogue-{self.task}"
        if self.prompt:
            return Provenance(self.model, self.prompt).name(kind)
        fingerprint = self.model.fingerprint
        if "+" in fingerprint:  # a copy with an adapter on has its model's fingerprint, a plus sign and more
            fingerprint = cache.digest(fingerprint)
        return f"{kind}-{fingerprint[:12]}"

    @property
    def unchanged(self) -> "Subject":
        return Subject(self.model.unchanged, self.task, self.prompt)

    @property
    def file_name(self) -> str:
        return CATALOGUES.file.format(self.name)

    def entry(self, title: str, size: str) -> Entry:
        """What a picker says of saved work about this subject."""
        if self.prompt:
            return Provenance(self.model, self.prompt).entry(title, size)
        return Entry(title, self.model.name, size=size, identities=(self.model,))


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

    shown_by = "neurons.view:catalogue_view"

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
        """The header's rules, as a person would write them."""
        return [replace(rule, text=reworded(rule.text)) for rule in self.about.rules]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each kept neuron and place. Without a rule that holds, `score` is that of the best one."""
        arrays = self.arrays
        holds = arrays["holds"]
        rules = [self.rules[number] for number in arrays["rule"]]
        verbs = [WORDINGS[number] for number in arrays["wording"]]
        labels = [f"{verb} when {rule.text}" for verb, rule in zip(verbs, rules, strict=True)]
        rows = pd.DataFrame({name: arrays[name].astype(int) for name in ("place", "layer", "index")})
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

    def _given_away(self, rules: Sequence[Rule]) -> np.ndarray:
        """For each row, whether the answer's earlier digits already decide its rule."""
        if not self.by_digit:
            return np.zeros(len(rules), dtype=bool)
        task = self.about.subject.task
        places = self.arrays["place"].tolist()
        return np.array([operands.given_away(rule, place, task) for rule, place in zip(rules, places, strict=True)])

    @property
    def kept(self) -> int:
        """How many neurons it keeps at a place."""
        return int(self.table["rank"].max())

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
        has_rule = self.arrays["holds"]
        if not given:
            has_rule = has_rule & ~self.table["given"].to_numpy()
        return intervals.proportion(has_rule[self.table["rank"] <= (top or self.kept)])

    def read_neuron(self, text: str) -> tuple[int, int]:
        """The layer and index of a neuron that the model has, whether or not it is kept."""
        layer, index = read_neuron(text)
        require_neuron(layer, index, self.about.layers[1], self.about.width)
        return layer, index

    def locate(self, neuron: str = "", at: str | None = None) -> tuple[int, int, int | None]:
        """The layer, index and row of a neuron, by default the foremost. `at` chooses among its digits."""
        layer, index = self.read_neuron(neuron.strip() or self.foremost)
        rows = self.rows_of(layer, index, at) or self.rows_of(layer, index)
        return layer, index, rows[0] if rows else None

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
        holding = set(self.heuristics["rule"])
        known = {rule.text.lower(): rule for rule in self.rules if rule.text in holding}
        label = " ".join(text.lower().split()).strip("“”\"'")
        wanted = label.rpartition("when ")[2]
        if wanted not in known:
            wanted = reworded(wanted)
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
        rows = self.table
        known_types = {*rows["type"], UNEXPLAINED}
        types = [" ".join(name.lower().split()) for name in types]
        unknown = set(types) - known_types
        if unknown:
            raise InputError(
                f"No rule here has the type {min(unknown)[:40]!r}. Choose from: {', '.join(sorted(known_types))}."
            )
        passed = (rows["score"] >= least_score) & (rows["effect"].abs() >= least_effect)
        if layers:
            passed &= rows["layer"].between(*layers)
        if types:
            passed &= rows["type"].isin(types)
        if place is not None:
            passed &= rows["digit"] == place
        return rows[passed].sort_values("effect", ascending=False)

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The columns that mean something for this task and tokenizer."""
        digit = ["digit", "given"] if self.by_digit else []
        direct = ["direct"] if self.about.subject.is_arithmetic else []
        return rows[["neuron", "effect", "score", "label", *digit, "type", *direct, "chance"]]

    def _named_values(self, array: str, names: Sequence[str], row: int) -> list[tuple[str, float]]:
        numbers = self.arrays[array][row]
        values = self.arrays[f"{array}_values"][row]
        return [(names[number], float(value)) for number, value in zip(numbers, values, strict=True)]

    def profile(self, row: int) -> Profile:
        prompts = self.about.prompts
        examples = self._named_values("examples", prompts, row)
        promotes = self._named_values("promotes", self.about.tokens, row)
        place = int(self.arrays["place"][row])
        rank = self.table["rank"][row]
        if rank > len(self.levels[place]):  # its activations were not stored
            return Profile([], [], examples, promotes)
        activations = restored(self.levels[place][rank - 1], self.arrays["range"][row]).tolist()
        return Profile([prompts[number] for number in self.seen[place]], activations, examples, promotes)

    @property
    def findings(self) -> Findings:
        assert self.about.findings is not None
        return self.about.findings

    @property
    def sentence(self) -> str:
        top = self.typed(TOP)
        task = self.about.subject.task
        sentence = f"{top.value:.0%} of the {top.n} neurons that matter most for {task} follow a simple rule"
        if self.by_digit:
            strict = self.typed(TOP, given=False)
            sentence += f" ({strict.value:.0%} if rules about digits already written do not count)"
        knockout = self.findings.knockouts[0]
        return (
            f"{sentence}. Without {knockout.name}, accuracy goes from {knockout.accuracy.value:.0%} to "
            f"{knockout.ablated_accuracy.value:.0%}."
        )


def _read(path: Path) -> Catalogue:
    about, arrays = packing.load(path, "catalogue", CatalogueHeader, axes=1)
    seen = {}
    levels = {}
    places, counts = np.unique(arrays["place"], return_counts=True)
    for place, kept in zip(places.tolist(), counts, strict=True):
        seen[place] = arrays.pop(f"seen.{place}")
        mapped = min(kept, about.size.mapped or kept)
        flat = packing.unpaired(packing.inflated(arrays.pop(f"levels.{place}")))
        levels[place] = flat[: mapped * len(seen[place])].reshape(mapped, -1)
    return Catalogue(about, arrays, seen, levels, recorded=path.parent == home.RECORDED)


def _entry(catalogue: Catalogue) -> Entry:
    about = catalogue.about
    size = f"{counted(about.size.prompts, 'prompt')}, seed {about.seed}"
    subject = about.subject
    model = short_name(subject.model.name) or subject.model.name
    return subject.entry(f"{subject.task} atlas", size).opened_on("Neurons", "atlas", task=subject.task, model=model)


CATALOGUES = fitted_store("catalogue", "catalogue", "safetensors", _read, _entry, Catalogue.save)


def profile_key(subject: Subject, layer: int, index: int) -> str:
    """Where the result cache has the profile of a neuron that was measured by itself."""
    return cache.key("profile", subject, layer, index)


def find_catalogue(subject: Subject) -> Catalogue | None:
    """The user's own, or else the one that ships with NumLens. None stands in for a network that may have changed."""
    return None if subject.model.volatile else _named_catalogue(subject)


def usable_catalogue(subject: Subject) -> Catalogue | None:
    """For labels and ranks, a network that may have changed takes its latest catalogue, or the plain model's."""
    catalogue = _named_catalogue(subject)
    if catalogue is None and subject.model.volatile:
        return _named_catalogue(subject.unchanged)
    return catalogue


def _named_catalogue(subject: Subject) -> Catalogue | None:
    """A file that is damaged, or another subject's, counts as none."""
    catalogue = CATALOGUES.get(subject.name)
    return catalogue if catalogue and catalogue.about.subject.name == subject.name else None


def require_catalogue(subject: Subject) -> Catalogue:
    catalogue = usable_catalogue(subject)
    if catalogue is None:
        lacking = "a damaged" if CATALOGUES.path(subject.name).exists() else "no"
        task = f"{subject.task} with this prompt" if subject.prompt else subject.task
        raise StoredFileError(
            f"{subject.model.name} has {lacking} atlas for {task}. "
            f"Run {advice.building_atlas(subject.task, subject.model, subject.prompt)} to make one."
        )
    return catalogue


def recorded_catalogue(task: str = COMPARISON, model: str = DEFAULT_MODEL) -> Catalogue:
    """The one that ships for a model, by its short name or hub name, or else the default model's."""
    shipped = [saved for saved in CATALOGUES.list() if saved.recorded and saved.entry.title == f"{task} atlas"]
    by_model = {saved.entry.model: saved for saved in shipped}
    saved = by_model.get(hub_name(model)) or by_model.get(DEFAULT_MODEL)
    if saved is None:
        raise StoredFileError(
            f"No atlas for {task[:40]!r} ships with NumLens. "
            f"`numlens neurons build` makes one, for: {', '.join(TASKS)}."
        )
    return saved.load()


def subject_of(name: str, task: str = COMPARISON, prompt: Prompt | None = None) -> Subject | None:
    """For finding a model's files by its name, without torch. None if it is neither here nor a recorded one."""
    checkpoint = hub.find(name)
    if checkpoint:
        return Subject(fingerprints.identity(checkpoint), task, prompt)
    recorded = recorded_catalogue(COMPARISON if task in PAIRED else task, name).about.subject.model
    return Subject(recorded, task, prompt) if recorded.name == hub_name(name) else None


def find_unit_map(atlas: Atlas, layer: int, index: int) -> UnitMap | None:
    """The atlas's own or, for an atlas of version 1, one from the catalogue's pairs if they can show the rule."""
    rule = atlas.unit_rule(layer, index)
    if rule is None or atlas.about.unit_counts:
        return atlas.unit_map(layer, index)
    made_for = atlas.about.made_for
    catalogue = usable_catalogue(Subject(made_for.model, COMPARISON, made_for.prompt))
    if catalogue is None:
        return None
    rows = catalogue.rows_of(layer, index)
    if not rows:
        return None
    profile = catalogue.profile(rows[0])
    quantities = [text.split(" vs ")[SIDES.index(rule.side)] for text in profile.prompts]
    units = [UNITS.index(quantity.partition(" ")[2]) for quantity in quantities]
    counts = np.bincount(units, minlength=len(UNITS))
    means = np.bincount(units, profile.activations, len(UNITS)) / np.maximum(counts, 1)
    unit_map = over_units(rule, means.tolist(), counts.tolist())
    shows_both_sides = 0 < len(rule.allowed.intersection(unit_map.units)) < len(unit_map.units)
    return unit_map if shows_both_sides else None
