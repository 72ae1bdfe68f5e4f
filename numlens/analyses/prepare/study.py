"""Fit what a model and prompt lack: the cues' subspaces, the neuron atlas and the neurons' families. It resumes."""

from dataclasses import dataclass, field, replace
from functools import partial

from numlens.analyses.families.sorting import SORTINGS, Sorting, fit_families
from numlens.analyses.neurons import comparison_atlas
from numlens.analyses.subspaces import fitting, maps
from numlens.analyses.subspaces.evaluation import evaluate_in
from numlens.analyses.subspaces.hypotheses import TWO_CUES
from numlens.analyses.subspaces.interchanges import Mix
from numlens.analyses.subspaces.lab import Lab, Place
from numlens.analyses.subspaces.plan import TYPED, Plan
from numlens.analyses.subspaces.repair_fitting import with_repair
from numlens.analyses.subspaces.studies import scan_in
from numlens.core import jobs
from numlens.engine.model import Model
from numlens.errors import InputError
from numlens.fitted import subspace_library
from numlens.fitted.atlas import Atlas, find_atlas
from numlens.fitted.families import find_families
from numlens.fitted.subspaces import Subspaces
from numlens.progress import Progress, silent
from numlens.quantities import read_pair
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import PUBLISHED
from numlens.quantities.typed import KINDS
from numlens.task.activations import draw_pool
from numlens.task.named_tokens import SITE
from numlens.task.prompts import Prompt, as_prompt
from numlens.task.provenance import Provenance
from numlens.task.questions import ask, count_tokens


@dataclass(frozen=True)
class Size:
    families: int  # of about seven training pairs each
    steps: int  # of DAS through the model
    tests: dict[str, int]  # held-out interventions, by setting
    repairs: dict[str, int] = field(default_factory=lambda: {"length": 6})  # the repair's test pairs, by kind
    probed: int = 100  # training pairs of the repair's probe, for each of those kinds
    ranks: tuple[int, ...] = (24,)  # of several, the one whose linear start does best on validation pairs
    labelled: int | None = None  # families for the neuron labels; by default all
    sorting: Sorting | None = None  # of the neurons into number and unit families; by default there is none
    setting: str = TYPED  # that the subspaces are trained on

    def plan(self, layer: int, seed: int = 0) -> Plan:
        families = max(60, self.families)
        return Plan(layer, rank=self.ranks[0], setting=self.setting, families=families, steps=self.steps, seed=seed)


SIZES = {
    "quick": Size(120, 10, {"metric-length": 90}, {"length": 45, "mass": 45}, 1500, sorting=SORTINGS["quick"]),
    "standard": Size(
        families=600,
        steps=100,
        tests={name: 150 if name == "metric-length" else 60 for name in PUBLISHED},
        repairs=dict.fromkeys(KINDS, 90),
        probed=2000,
        sorting=SORTINGS["standard"],
    ),
}


_SAME_SIZE = 0.9  # a pool's pairs vary a little with its seed
_VALIDATED = 120  # interventions for each rank


@dataclass(frozen=True)
class Prepared:
    subspaces: Subspaces
    atlas: Atlas | None  # None for a model without dense MLPs


def expected_seconds(model: Model, prompt: Prompt, size: str = "standard") -> float:
    """A rough figure, from how many whole questions' worth of tokens each stage takes on SmolLM2-1.7B."""
    plan = SIZES[size]
    tests = sum(plan.tests.values()) + sum(plan.repairs.values())
    sorting = 6 * plan.sorting.training if plan.sorting else 0
    question = count_tokens(model, [ask(model, prompt, read_pair("110 cm", "1.2 m"))])
    return model.seconds_for(question * (300 + 3 * plan.families + 5 * plan.steps + 2 * tests + sorting))


def read_examples(model: Model, prompt: Prompt, progress: Progress = silent) -> None:
    """Run the prompt's opening ahead of the first question. Its keys and values are kept on disk."""
    progress("Reading the prompt", 0, 1)
    if len(opening := model.tokenizer.encode(prompt.wording(model).opening, prompt.chat)[0]) < model.context:
        model.prefix(opening)


def _chosen_plan(lab: Lab, plan: Plan, ranks: tuple[int, ...]) -> Plan:
    if len(ranks) == 1:
        return plan
    runs = scan_in(lab, [replace(plan, rank=rank, steps=0) for rank in ranks], TWO_CUES, _VALIDATED).runs
    return replace(plan, rank=max(runs, key=lambda run: run.iia.value).plan.rank)


def prepare(
    model: Model,
    prompt: Prompt | None = None,
    size: str | Size | None = None,
    *,
    layer: int | None = None,
    seed: int | None = None,
    again: bool = False,
    progress: Progress = silent,
) -> Prepared:
    """Fit and save what is missing or, with `again`, everything. The layer is found by patching unless given.

    Subspaces of another layer or seed than asked, and subspaces or labels of a smaller size, count as missing. They
    stay among the saved work, unless `again`. The size is by default standard, and the seed 0.
    """
    if isinstance(size, str) and size not in SIZES:
        raise InputError(f"Unknown size {size!r}. Choose from: {', '.join(SIZES)}.")
    sized, prompt = size if isinstance(size, Size) else SIZES[size or "standard"], as_prompt(prompt, model)
    made_for = Provenance(model.identity, prompt)
    anew = again or model.volatile  # its network may have changed since anything was fitted
    subspaces, atlas = (None, None) if anew else (subspace_library.find_subspaces(made_for), find_atlas(made_for))
    pool = partial(draw_pool, sized.labelled or sized.families, seed or 0)
    if atlas and size is not None and atlas.about.prompts < _SAME_SIZE * len(pool().pairs):
        atlas = None
    if subspaces:
        about = subspaces.about
        as_asked = layer in (None, about.layer) and seed in (None, about.seed)
        subspaces = subspaces if as_asked and (size is None or about.steps >= sized.steps) else None
    if not subspaces and layer is not None and not 0 < layer < model.layers:
        raise InputError(f"The layer must be from 1 to {model.layers - 1} for {model.name}.")
    if sized.sorting and (anew or find_families(made_for) is None) and model.neurons:
        fit_families(model, prompt=prompt, size=sized.sorting, progress=progress)
    if subspaces and (atlas or not model.neurons):
        return Prepared(subspaces, atlas)

    with jobs.job("preparation", made_for, sized, layer, seed := seed or 0, progress=progress, saves=True) as job:
        if atlas is None and model.neurons:
            atlas = comparison_atlas.label_pool(job, model, prompt, pool(), again)
        if subspaces is None:
            if layer is None:
                progress("Finding the layer", 0, 1)
                layer = maps.choose_layer(model, prompt)
            lab = Lab(model, prompt, [Place(layer, SITE)], progress)
            subspaces = fit_and_test(lab, _chosen_plan(lab, sized.plan(layer, seed), sized.ranks), sized)
            subspace_library.keep_prepared(subspaces, again)
    return Prepared(subspaces, atlas)


def fit_and_test(lab: Lab, plan: Plan, size: Size) -> Subspaces:
    """The two cues' subspaces, with their IIA and their repair on test pairs."""
    subspaces, seed = fitting.fit(lab, plan), plan.seed
    tests: list[tuple[str, Mix, int]] = [(name, "balanced", n) for name, n in size.tests.items()]
    tests[1:1] = [(name, "natural", n) for name, _, n in tests[:1]]
    evaluations = [evaluate_in(lab, subspaces, TWO_CUES, n, Recipe(name, seed), mix) for name, mix, n in tests]
    lab.forget()
    tested = replace(subspaces, about=replace(subspaces.about, evaluations=tuple(evaluations)))
    return with_repair(lab, tested, size.probed, size.repairs)
