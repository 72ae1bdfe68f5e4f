"""The Neurons page: the neurons that a task depends on, their rules, and what happens without them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from numlens.analyses.compare import explanation_figures
from numlens.analyses.compare import figures as compare_figures
from numlens.analyses.families.dissociation import DISSOCIATIONS, Dissociation, find_dissociation
from numlens.analyses.neurons import choosing as catalogues
from numlens.analyses.neurons import figures
from numlens.analyses.neurons.catalogue import (
    CATALOGUES,
    COMPARISON,
    PAIRED,
    PLACES,
    TASKS,
    Catalogue,
    Profile,
    Subject,
    find_catalogue,
    find_unit_map,
    recorded_catalogue,
)
from numlens.analyses.neurons.choosing import Sections, SizeName, joined
from numlens.errors import InputError, StoredFileError
from numlens.fitted.atlas import UNEXPLAINED, Atlas, find_atlas, require_neuron
from numlens.interventions.edits import read_neuron
from numlens.quantities import Cues, Pair
from numlens.quantities.variables import values_of
from numlens.task.prompts import Prompt
from numlens.task.provenance import Provenance
from numlens.task.results import visible
from numlens.views.options import PromptOptions
from numlens.views.presenter import MODEL, Code, Models, Presenter, call, load_call, prompt_call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Table, View

KNOCKS = ("this neuron", "its rule", "the top k")
_TITLE = "Neurons"


class NeuronsOptions(PromptOptions):
    page = _TITLE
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
    n: int = Field(40, ge=1, le=10_000)
    seed: int = Field(0, ge=0, le=10**9)
    size: SizeName = "quick"
    pairs: str | None = None  # a held-out set of the double dissociation

    def choices(self, catalogue: Catalogue) -> dict[str, Any]:
        """The arguments of the catalogue's view. A filter that it has no use for is left out."""
        first, end = catalogue.about.layers
        low, high = max(first, min(self.layers, default=end)), min(end - 1, max(self.layers, default=first))
        return {
            "neuron": self.neuron.strip(),
            "at": self.at,
            "layers": (low, high) if low <= high else None,
            "types": sorted(set(self.type).intersection(catalogue.table["type"])),
            "least_score": self.score,
            "least_effect": self.effect,
            "place": self.digit if self.digit in catalogue.digits else None,
        }


@dataclass(frozen=True)
class FoundNeurons:
    subject: Subject | None  # of the sidebar's model
    built: bool  # whether that has a catalogue
    catalogue: (
        Catalogue | None
    )  # the one shown; None if the model has none, and none ships or the link is to one neuron
    dissociation: Dissociation | None

    @property
    def own(self) -> bool:
        """Whether what is shown is of the sidebar's model and prompt."""
        return bool(self.subject and (not self.catalogue or self.catalogue.about.subject.name == self.subject.name))


def map_view(atlas: Atlas, layer: int, index: int, pair: Pair | None = None, about: str = "") -> View:
    """A neuron's map: over units for a rule about one unit, and otherwise over the cues. A ring marks `pair`."""
    if found := find_unit_map(atlas, layer, index):
        return View(_TITLE, [Chart("activation-map", figures.unit_map(found, pair), about)])
    ring = Cues(*list(values_of(pair).values())[:2]) if pair and pair.cues else None  # the map's two variables
    over = atlas.map(layer, index)
    titles = {f"{xy}axis_title": f"{on.name} ({on.unit})" for xy, on in (("x", over.columns), ("y", over.rows))}
    figure = compare_figures.activation_map(over, ring).update_layout(titles)
    over_cues = Chart("activation-map", figure, about)
    lacking = Note("This atlas has no map over units, so this one is over the cues. A newly fitted atlas has one.")
    return View(_TITLE, [over_cues, lacking] if atlas.unit_rule(layer, index) else [over_cues])


def profile_view(subject: Subject, profile: Profile, about: str = "") -> View:
    examples = pd.DataFrame(profile.examples, columns=["prompt", "activation"])
    parts: list[Part] = [
        Table("promotes", pd.DataFrame([(visible(t), v) for t, v in profile.promotes], columns=["token", "lens"])),
        Table("top-examples", examples.assign(link=[catalogues.example_link(subject, t) for t in examples["prompt"]])),
    ]
    if subject.prompt:
        return View(_TITLE, parts)
    if not profile.prompts:
        return View(_TITLE, [Note("This atlas stores maps for its top neurons only."), *parts])
    return View(_TITLE, [Chart("activation-map", figures.operand_map(profile), about), *parts])


def _scored(label: str, score: float, chance: float) -> str:
    which = "Its best rule scores" if label == UNEXPLAINED else "Held-out score"
    return f"{which} {score:.2f}, where chance is {chance:.2f}."


def _kept(catalogue: Catalogue, row: int) -> str:
    entry = catalogue.table.iloc[row]
    kind = "" if catalogue.about.subject.prompt else ", direct" if entry["direct"] else ", indirect"
    kind += " (a dot is any digit of three)" * (entry["type"] == "digit pattern")
    typed = f"Type: {entry['type']}{kind}. " * (entry["type"] != UNEXPLAINED)
    digit = f" for the {entry['digit']} digit" * catalogue.by_digit
    scored = _scored(entry["label"], entry["score"], entry["chance"])
    return f"{scored} {typed}Effect {entry['effect']:.3f} logits, rank {entry['rank']}{digit}."


def locate(catalogue: Catalogue | None, neuron: str, at: str | None = None) -> tuple[int, int, int | None]:
    """Its layer, index and row. Where it is kept for several digits, `at` names one."""
    layer, index = read_neuron(neuron.strip() or (catalogue.foremost if catalogue else ""))
    if catalogue is None:
        return layer, index, None
    require_neuron(layer, index, catalogue.about.layers[1], catalogue.about.width)
    return layer, index, next(iter(catalogue.rows_of(layer, index, at) or catalogue.rows_of(layer, index)), None)


def _neuron_view(subject: Subject, catalogue: Catalogue | None, neuron: str, at: str | None) -> View:
    layer, index, row = locate(catalogue, neuron, at)
    atlas = subject.prompt and find_atlas(Provenance(subject.model, subject.prompt), setting=PAIRED[subject.task])
    text, notes = "not among the kept neurons, so it has no rule", []
    if catalogue and row is not None:
        text, notes = catalogue.table["label"][row], [Note(_kept(catalogue, row))]
    elif atlas:
        label, unkept = atlas.label(layer, index), " It is not among the kept neurons." * bool(catalogue)
        text, notes = label.text, [Note(_scored(label.text, label.score, label.coverage) + unkept)]
    about = f"Neuron {layer}.{index}: {text}"
    view = View(_TITLE, [Finding(about), *notes])
    if atlas:
        view += map_view(atlas, layer, index, about=about)
    if catalogue and row is not None:
        view += profile_view(subject, profile := catalogue.profile(row), about)
        if not subject.prompt and profile.prompts and (rule := catalogue.rule_of(row)):
            view.parts.append(Chart("rule-fit", figures.rule_fit(profile, rule), about))
    return view


def neuron_view(subject: Subject, neuron: str) -> View:
    """One neuron of a model, which needs no catalogue."""
    return View(_TITLE, [Origin(f"{subject}.")]) + _neuron_view(subject, None, neuron, None)


def _sections(
    catalogue: Catalogue,
    neuron: str = "",
    at: str | None = None,
    layers: tuple[int, int] | None = None,
    types: Sequence[str] = (),
    least_score: float = 0,
    least_effect: float = 0,
    place: str | None = None,
) -> Sections:
    subject, rows = catalogue.about.subject, catalogue.select(layers, types, least_score, least_effect, place)
    try:
        one = _neuron_view(subject, catalogue, neuron, at)
    except InputError as error:
        one = View(_TITLE, problems=[str(error)])
    passing: list[Part] = [Note(f"{len(rows):,} of {len(catalogue.table):,} neurons pass the filters.")]
    if len(rows):
        links = catalogues.neuron_links(subject, rows["neuron"], rows["digit"] if catalogue.by_digit else None)
        effects = figures.neuron_effects(rows, catalogue.about.width).update_layout(dragmode=False)
        passing += [Chart("neuron-effects", effects, catalogue.sentence)]
        passing += [Table("neurons", catalogue.shown(rows).assign(link=links))]
    head = View(_TITLE, [Finding(catalogue.sentence), catalogues.catalogue_origin(catalogue)])
    return {"head": head, "neuron": one, "list": View(_TITLE, passing), **catalogues.findings_sections(catalogue)}


def catalogue_view(catalogue: Catalogue, findings_only: bool = False, **choices: Any) -> View:
    """`choices` are `neuron`, `at`, and the filters of `Catalogue.select`."""
    if findings_only:
        origin = View(_TITLE, [catalogues.catalogue_origin(catalogue)])
        return origin + joined(_TITLE, catalogues.findings_sections(catalogue))
    return joined(_TITLE, _sections(catalogue, **choices))


def dissociation_view(found: Dissociation, pairs: str | None = None) -> View:
    """`pairs` is one of its held-out sets; by default the main one, which the sentence is about."""
    figure = explanation_figures.double_dissociation(found, pairs if pairs in found.sets else None).update_layout(
        height=360
    )
    how = (
        "A weight is the change of the margin for one standard deviation of a cue, with its 95% interval. Silenced "
        "neurons are held at their means. The command “numlens families” measures this."
    )
    origin = Origin(f"{found.made_for}.", any(one.recorded and one.load() == found for one in DISSOCIATIONS.list()))
    said = catalogues.said_with("double-dissociation", figure, found.sentence)
    return View(_TITLE, [origin, *said, Note(how), Table("double-dissociation", pd.DataFrame(found.rows()))])


def compute(options: NeuronsOptions, models: Models) -> FoundNeurons:
    prompt = options.asked if options.task in PAIRED else None
    subject = catalogues.sidebar_subject(options.model, options.task, prompt, models)
    shown = own = find_catalogue(subject) if subject else None
    if options.atlas:
        shown = CATALOGUES.require(options.atlas).load()
        if (task := shown.about.subject.task) != options.task:
            raise InputError(f"The atlas {options.atlas[:80]} is of {task}. Choose that task, or another atlas.")
    elif not own and not (subject and options.neuron.strip()):  # this model's neuron must not show another model's
        with suppress(StoredFileError):  # none ships for decimals
            shown = recorded_catalogue(options.task, options.model)
    dissociation = None
    if shown and (of := shown.about.subject).task == COMPARISON:
        dissociation = find_dissociation(options.model, prompt) or find_dissociation(of.model.name, of.prompt)
    return FoundNeurons(subject, own is not None, shown, dissociation)


def sections(options: NeuronsOptions, found: FoundNeurons) -> Sections:
    if found.catalogue is None and not (found.subject and options.neuron.strip()):
        unbuilt = (
            f"No atlas for {options.task} ships with NumLens. Build one, to see which variables the neurons follow."
        )
        return {"head": View(_TITLE, [Finding(unbuilt)])}
    if found.catalogue is None:
        assert found.subject is not None
        return {"neuron": neuron_view(found.subject, options.neuron)}
    families = {"dissociation": dissociation_view(found.dissociation, options.pairs)} if found.dissociation else {}
    return _sections(found.catalogue, **options.choices(found.catalogue)) | families


def _prompt_code(prompt: Prompt | None) -> Code | None:
    return Code(prompt_call(prompt)) if prompt else None


def script(options: NeuronsOptions) -> list[str]:
    found = compute(options, Models())
    if found.catalogue is None and not (found.subject and options.neuron.strip()):
        built = call("numlens.build_catalogue", MODEL, options.task, options.size, prompt=_prompt_code(options.asked))
        return [f"model = {load_call(options.model)}", f"catalogue = {built}", "view = catalogue.view()"]
    if found.catalogue is None:
        prompt = _prompt_code(found.subject.prompt if found.subject else None)
        subject = call("numlens.subject_of", options.model, options.task, prompt=prompt)
        return [f"subject = {subject}", f"view = {call('subject.view', neuron=options.neuron)}"]
    chosen = {name: value for name, value in options.choices(found.catalogue).items() if value}
    lines = [catalogues.loading(options.atlas or found.catalogue.about.subject.name)]
    lines += [f"view = {call('catalogue.view', **chosen)}"]
    if found.dissociation:
        made_for = found.dissociation.made_for
        measured = call("numlens.find_dissociation", made_for.model.name, _prompt_code(made_for.prompt))
        lines += [f"dissociation = {measured}", f"view += {call('dissociation.view', pairs=options.pairs)}"]
    return lines


PRESENTER = Presenter(NeuronsOptions, compute, lambda *both: joined(_TITLE, sections(*both)), script)
