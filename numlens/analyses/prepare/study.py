"""Fit what a model and prompt lack: the cues' subspaces, the neuron atlas and the neurons' families. It resumes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from numlens.analyses.families.sorting import SORTINGS, Sorting, fit_families
from numlens.analyses.neurons.comparison_atlas import Labelling, label_neurons
from numlens.analyses.subspaces import fitting, maps
from numlens.analyses.subspaces.evaluation import evaluate_in
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.subspaces.interchanges import NoInterventions
from numlens.analyses.subspaces.lab import Lab
from numlens.analyses.subspaces.plan import FEWEST_MIXED_FAMILIES, Plan
from numlens.analyses.subspaces.repair_fitting import with_repair
from numlens.analyses.subspaces.study import scan_in
from numlens.core.jobs import Job
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted import training_pairs
from numlens.fitted.atlas import Atlas, find_atlas
from numlens.fitted.families import find_families
from numlens.fitted.subspace_library import PREPARED_SUBSPACES, find_subspaces
from numlens.fitted.subspaces import Evaluation, Subspaces
from numlens.progress import Progress, silent
from numlens.quantities import read_pair
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.quantities.typed import KINDS
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, count_tokens

_SAME_SIZE = 0.9  # a pool's pairs vary a little with its seed
_VALIDATED = 120  # interventions for each rank


@dataclass(frozen=True)
class Size:
    families: int  # of about seven training pairs each
    steps: int  # of DAS through the model
    tests: dict[str, int]  # held-out interventions, by setting
    repairs: dict[str, int] = field(default_factory=lambda: {"length": 6})  # the repair's test pairs, by kind
    probed: int = 100  # training pairs of the repair's probe, for each of those kinds
    ranks: tuple[int, ...] = (24,)  # of several, the one whose linear start does best on validation pairs
    labelled: int | None = None  # families for the neuron labels; by default as many as for the subspaces
    sorting: Sorting | None = None  # of the neurons into number and unit families; by default there is none
    setting: str = training_pairs.TYPED  # that the subspaces are trained on

    def plan(self, layer: int, seed: int = 0) -> Plan:
        families = max(FEWEST_MIXED_FAMILIES, self.families)
        return Plan(layer, rank=self.ranks[0], setting=self.setting, families=families, steps=self.steps, seed=seed)

    def with_own_units(self, units: str) -> "Size":
        """The subspaces are also trained on the user's units, and tested on them first and on the most pairs."""
        if not units:
            return self
        return replace(
            self,
            setting=training_pairs.with_own_units(self.setting, units),
            tests={units: max(self.tests.values()), **self.tests} if self.tests else {},
            repairs={units: max(self.repairs.values()), **self.repairs},
        )


SIZES = {
    "quick": Size(
        families=120,
        steps=10,
        tests={"metric-length": 90},
        repairs={"length": 45, "mass": 45},
        probed=1500,
        sorting=SORTINGS["quick"],
    ),
    "standard": Size(
        families=600,
        steps=100,
        tests={name: 150 if name == "metric-length" else 60 for name in PUBLISHED},
        repairs=dict.fromkeys(KINDS, 90),
        probed=2000,
        sorting=SORTINGS["standard"],
    ),
}


@dataclass(frozen=True)
class Prepared:
    subspaces: Subspaces
    atlas: Atlas | None  # None for a model without dense MLPs


def expected_seconds(model: Model, prompt: Prompt, size: str = "standard") -> float:
    """A rough figure, from how many whole questions' worth of tokens each stage takes on SmolLM2-1.7B."""
    sized = SIZES[size]
    tests = sum(sized.tests.values()) + sum(sized.repairs.values())
    sorting = 0
    if sized.sorting:
        sorting = 6 * sized.sorting.training + 2 * sized.sorting.validation * len(sized.sorting.neurons)
    questions = 300 + 3 * sized.families + 5 * sized.steps + 2 * tests + sorting
    return model.seconds_for(questions * count_tokens(model, [ask(model, prompt, read_pair("110 cm", "1.2 m"))]))


def read_examples(model: Model, prompt: Prompt, progress: Progress = silent) -> None:
    """Run the prompt's opening ahead of the first question. Its keys and values are kept on disk."""
    progress("Reading the prompt", 0, 1)
    opening = model.tokenizer.encode(prompt.wording(model).opening, prompt.chat)[0]
    if len(opening) < model.context:
        model.prefix(opening)


def _with_best_rank(lab: Lab, plan: Plan, ranks: tuple[int, ...]) -> Plan:
    if len(ranks) == 1:
        return plan
    scan = scan_in(lab, [replace(plan, rank=rank, steps=0) for rank in ranks], TWO_CUES, _VALIDATED)
    return replace(plan, rank=scan.best.plan.rank)


def _evaluations(lab: Lab, subspaces: Subspaces, tests: dict[str, int]) -> tuple[Evaluation, ...]:
    """A balanced test of each setting, and a natural one of the first."""
    evaluations = []
    for number, (setting, n) in enumerate(tests.items()):
        recipe = Recipe(setting, subspaces.about.seed)
        with suppress(NoInterventions):  # the user's units may lie too far apart for any numeral to outweigh them
            evaluations.append(evaluate_in(lab, subspaces, TWO_CUES, n, recipe, "balanced"))
        if number == 0:
            evaluations.append(evaluate_in(lab, subspaces, TWO_CUES, n, recipe, "natural"))
    return tuple(evaluations)


def fit_and_test(lab: Lab, plan: Plan, size: Size) -> Subspaces:
    """The two cues' subspaces, with their IIA and their repair on test pairs."""
    subspaces = fitting.fit(lab, plan)
    evaluations = _evaluations(lab, subspaces, size.tests)
    lab.forget()
    tested = replace(subspaces, about=replace(subspaces.about, evaluations=evaluations))
    return with_repair(lab, tested, size.probed, size.repairs)


def _own_units(subspaces: Subspaces | None) -> str:
    return training_pairs.split(subspaces.about.setting)[1] if subspaces else ""


@dataclass(frozen=True)
class _Preparation:
    """What `prepare` was asked for. A choice that was left open is met by whatever is there."""

    model: Model
    made_for: Provenance
    size: Size
    size_is_chosen: bool
    layer: int | None
    seed: int | None
    units: str
    again: bool
    progress: Progress

    @property
    def anew(self) -> bool:
        """A network that its user can change may have changed since anything was fitted."""
        return self.again or self.model.volatile

    def _covers(self, fitted_on: Sequence[str]) -> bool:
        return not self.units or set(training_pairs.symbols_of(self.units)) <= set(fitted_on)

    def families(self) -> None:
        if not self.size.sorting:
            return
        families = find_families(self.made_for)
        if (self.anew or families is None or not self._covers(families.about.units)) and self.model.neurons:
            fit_families(
                self.model,
                prompt=self.made_for.prompt,
                size=self.size.sorting,
                units=self.units,
                progress=self.progress,
            )

    def atlas(self) -> Atlas | None:
        labelling = Labelling(self.size.labelled or self.size.families, self.seed or 0, own_units=self.units)

        def fits(atlas: Atlas) -> bool:
            if self.size_is_chosen and atlas.about.prompts < _SAME_SIZE * len(labelling.pool().pairs):
                return False
            return self._covers(atlas.about.units)

        # Asking the model reads its weights, which one that has an atlas may not need.
        if find_atlas(self.made_for) is None and not self.model.neurons:
            return None
        return label_neurons(self.model, self.made_for, labelling, self.progress, fits=fits, again=self.again)

    def _fits(self, subspaces: Subspaces) -> bool:
        about = subspaces.about
        if self.size_is_chosen and about.steps < self.size.steps:
            return False
        as_asked = self.layer in (None, about.layer) and self.seed in (None, about.seed)
        return as_asked and _own_units(subspaces) == self.units

    def subspaces(self) -> Subspaces:
        size = self.size.with_own_units(self.units)
        prompt = self.made_for.prompt

        def compute(_: Job) -> Subspaces:
            layer = self.layer
            if layer is None:
                self.progress("Finding the layer", 0, 1)
                layer = maps.choose_layer(self.model, prompt)
            plan = size.plan(layer, self.seed or 0)
            lab = Lab(self.model, prompt, [plan.place], self.progress)
            return fit_and_test(lab, _with_best_rank(lab, plan, size.ranks), size)

        return PREPARED_SUBSPACES.get_or_run(
            self.made_for.name("subspaces"),
            (self.made_for, size, self.layer, self.seed),
            compute,
            self.progress,
            again=self.anew,
            fits=self._fits,
            replacing=self.again,
        )


def prepare(
    model: Model,
    prompt: Prompt | None = None,
    size: str | Size | None = None,
    *,
    units: str | Sequence[str] | None = None,
    layer: int | None = None,
    seed: int | None = None,
    again: bool = False,
    progress: Progress = silent,
) -> Prepared:
    """Fit and save what is missing or, with `again`, everything. The layer is found by patching unless it is given.

    `units` are the user's own, such as "mcg, mg, g". Everything is then fitted on them as well as on the usual ones.
    A later call keeps them, unless it gives others, or an empty list for none.

    Subspaces of another layer or seed than asked, and subspaces or labels of a smaller size, count as missing. They
    stay among the saved work, unless `again`. The size is by default standard, and the seed 0.
    """
    if isinstance(size, str) and size not in SIZES:
        raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(SIZES)}.")
    own_units = training_pairs.read_own_units(units) if units else ""
    made_for = Provenance(model.identity, as_prompt(prompt, model))
    if units is None:
        own_units = _own_units(find_subspaces(made_for))
    if layer is not None and not 0 < layer < model.layers:
        raise InputError(f"The layer must be from 1 to {model.layers - 1} for {model.name}.")

    sized = size if isinstance(size, Size) else SIZES[size or "standard"]
    preparation = _Preparation(model, made_for, sized, size is not None, layer, seed, own_units, again, progress)
    preparation.families()
    atlas = preparation.atlas()
    return Prepared(preparation.subspaces(), atlas)
