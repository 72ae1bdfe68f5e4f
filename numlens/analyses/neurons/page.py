"""The Neurons page: the neurons that a task depends on, their rules, and what happens without them."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from numlens.analyses.families.dissociation import Dissociation, find_dissociation
from numlens.analyses.locate import page as locate_page
from numlens.analyses.neurons.catalogue import (
    CATALOGUES,
    COMPARISON,
    PAIRED,
    PLACES,
    TASKS,
    Catalogue,
    Subject,
)
from numlens.analyses.neurons.choosing import SizeName, loading, sidebar_subject
from numlens.analyses.neurons.knockouts import KNOCKOUTS, SavedKnockout, Target
from numlens.analyses.neurons.limits import KnockoutPrompts, KnockoutSeed
from numlens.analyses.neurons.sections import Sections, joined
from numlens.analyses.neurons.view import TITLE, catalogue_sections, neuron_view
from numlens.core.store import Saved
from numlens.errors import InputError
from numlens.task.prompts import Prompt
from numlens.views.presenter import MODEL, Code, Models, Presenter, call, load_call, prompt_call, with_views
from numlens.views.saved import opening
from numlens.views.view import Finding, View

KNOCKS = ("this neuron", "its rule", "the top k")


class NeuronsOptions(locate_page.LocateOptions):
    page = TITLE
    view: Literal["atlas", "locate"] = "atlas"
    task: Literal[*TASKS] = COMPARISON  # type: ignore[valid-type]
    atlas: str | None = None  # a saved catalogue's name; by default the model's
    neuron: str = ""
    at: Literal[*PLACES] | None = None  # type: ignore[valid-type]
    type: tuple[str, ...] = ()
    effect: float = Field(0.0, ge=0)
    layers: tuple[int, ...] = ()
    score: float = Field(0.0, ge=0, le=1)
    digit: Literal[*PLACES] | None = None  # type: ignore[valid-type]
    knock: Literal[*KNOCKS] = KNOCKS[0]  # type: ignore[valid-type]
    top: int = Field(200, ge=1)
    n: KnockoutPrompts = 40
    seed: KnockoutSeed = 0
    knockout: str | None = None  # a saved one's name; by default that of the choices above, or else the latest
    size: SizeName = "quick"
    pairs: str | None = None  # a held-out set of the double dissociation

    def choices(self, catalogue: Catalogue) -> dict[str, Any]:
        """The arguments of the catalogue's view. A filter that it has no use for is left out."""
        first, end = catalogue.about.layers
        low = max(first, min(self.layers, default=end))
        high = min(end - 1, max(self.layers, default=first))
        return {
            "neuron": self.neuron.strip(),
            "at": self.at,
            "layers": (low, high) if low <= high else None,
            "types": sorted(set(self.type).intersection(catalogue.table["type"])),
            "least_score": self.score,
            "least_effect": self.effect,
            "place": self.digit if self.digit in catalogue.digits else None,
        }

    def target(self, catalogue: Catalogue) -> Target | None:
        """What the knock-out's choices name. It is None for a neuron or a rule that does not exist."""
        if self.knock == "the top k":
            return Target("top", str(min(self.top, catalogue.kept)))
        try:
            layer, index, row = catalogue.locate(self.neuron, self.at)
        except InputError:  # the neuron's own section says why
            return None
        if self.knock == "this neuron":
            return Target("neuron", f"{layer}.{index}")
        rule = None if row is None else catalogue.rule_of(row)
        return Target("rule", rule.text) if rule else None


@dataclass(frozen=True)
class Shown:
    """What the page shows."""

    subject: Subject | None  # of the sidebar's model
    atlas: Saved[Catalogue] | None  # None if there is none at all, or if the link is to a neuron of a model without one
    knockout: Saved[SavedKnockout] | None
    dissociation: Dissociation | None

    @property
    def catalogue(self) -> Catalogue | None:
        return self.atlas.load() if self.atlas else None

    @property
    def is_sidebars(self) -> bool:
        """Whether all this is of the sidebar's model and prompt."""
        if self.subject is None:
            return False
        return self.catalogue is None or self.catalogue.about.subject.name == self.subject.name


def catalogues_of(subject: Subject | None) -> list[Saved[Catalogue]]:
    """A subject's current catalogue, and then its earlier ones. The user's hide a recorded one of the same name."""
    if subject is None:
        return []
    by_name = {saved.name: saved for saved in CATALOGUES.list() if saved.name.startswith(subject.name)}
    return sorted(by_name.values(), key=lambda saved: (saved.name != subject.name, -saved.modified))


def _chosen_atlas(options: NeuronsOptions, subject: Subject | None) -> Saved[Catalogue] | None:
    if options.atlas:
        saved = CATALOGUES.require(options.atlas)
        task = saved.load().about.subject.task
        if task != options.task:
            raise InputError(f"The atlas {options.atlas[:80]} is of {task}. Choose that task, or another atlas.")
        return saved
    of_subject = catalogues_of(subject)
    if of_subject:
        return of_subject[0]
    if subject and options.neuron.strip():  # a link to this model's neuron must not show another model's
        return None
    of_task = [saved for saved in CATALOGUES.list() if saved.name.startswith(f"catalogue-{options.task}-")]
    return opening(of_task, options.model, options.asked if options.task in PAIRED else None)


def knockouts_of(subject: Subject) -> list[Saved[SavedKnockout]]:
    """The user's, the latest first."""
    of_subject = [saved for saved in KNOCKOUTS.list() if saved.load().made_for.subject.name == subject.name]
    return sorted(of_subject, key=lambda saved: -saved.modified)


def knockout_as_chosen(options: NeuronsOptions, catalogue: Catalogue) -> Saved[SavedKnockout] | None:
    """The saved result of the link's knock-out, if it has been run."""
    wanted = (catalogue.digest, options.target(catalogue), options.n, options.seed)
    for saved in knockouts_of(catalogue.about.subject):
        request = saved.load().made_for
        if (request.catalogue, request.target, request.n, request.seed) == wanted:
            return saved
    return None


def _chosen_knockout(options: NeuronsOptions, catalogue: Catalogue) -> Saved[SavedKnockout] | None:
    if options.knockout:
        return KNOCKOUTS.require(options.knockout)
    return knockout_as_chosen(options, catalogue) or next(iter(knockouts_of(catalogue.about.subject)), None)


def compute(options: NeuronsOptions, models: Models) -> Shown:
    prompt = options.asked if options.task in PAIRED else None
    subject = sidebar_subject(options.model, options.task, prompt, models)
    atlas = _chosen_atlas(options, subject)
    if atlas is None:
        return Shown(subject, None, None, None)
    catalogue = atlas.load()
    made_for = catalogue.about.subject
    dissociation = None
    if made_for.task == COMPARISON:
        dissociation = find_dissociation(options.model, prompt) or find_dissociation(
            made_for.model.name, made_for.prompt
        )
    return Shown(subject, atlas, _chosen_knockout(options, catalogue), dissociation)


def sections(options: NeuronsOptions, shown: Shown) -> Sections:
    catalogue = shown.catalogue
    if catalogue is None:
        if shown.subject and options.neuron.strip():
            return {"neuron": neuron_view(shown.subject, options.neuron)}
        unbuilt = (
            f"No atlas for {options.task} ships with NumLens. Build one, to see which variables the neurons follow."
        )
        return {"head": View(TITLE, [Finding(unbuilt)])}
    parts = catalogue_sections(catalogue, **options.choices(catalogue))
    if shown.knockout:
        parts["knockout"] = shown.knockout.load().view()
    if shown.dissociation:
        parts["dissociation"] = shown.dissociation.view(pairs=options.pairs)
    return parts


def view(options: NeuronsOptions, shown: Shown) -> View:
    return joined(TITLE, sections(options, shown))


def _prompt_code(prompt: Prompt | None) -> Code | None:
    return Code(prompt_call(prompt)) if prompt else None


def _script_without_catalogue(options: NeuronsOptions, subject: Subject | None) -> list[str]:
    if subject and options.neuron.strip():
        finding = call("numlens.subject_of", options.model, options.task, prompt=_prompt_code(subject.prompt))
        return [f"subject = {finding}", f"view = {call('subject.view', neuron=options.neuron)}"]
    building = call("numlens.build_catalogue", MODEL, options.task, options.size, prompt=_prompt_code(options.asked))
    return [f"model = {load_call(options.model)}", f"catalogue = {building}", "view = catalogue.view()"]


def script(options: NeuronsOptions) -> list[str]:
    shown = compute(options, Models())
    if shown.atlas is None:
        return _script_without_catalogue(options, shown.subject)
    choices = {name: value for name, value in options.choices(shown.atlas.load()).items() if value}
    lines = [loading(shown.atlas.name), f"view = {call('catalogue.view', **choices)}"]
    if shown.knockout:
        lines.append(f"view += {call('numlens.load_knockout', shown.knockout.name)}.view()")
    if shown.dissociation:
        made_for = shown.dissociation.made_for
        finding = call("numlens.find_dissociation", made_for.model.name, _prompt_code(made_for.prompt))
        lines += [f"dissociation = {finding}", f"view += {call('dissociation.view', pairs=options.pairs)}"]
    return lines


PRESENTER = with_views(Presenter(NeuronsOptions, compute, view, script), locate=locate_page.PRESENTER)
