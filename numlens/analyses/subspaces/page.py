"""The Subspaces page: where the decision is made, which causal account of it holds, and whether the model uses it."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal

from numlens.analyses.gate import page as gate_page
from numlens.analyses.geometry import page as geometry_page
from numlens.analyses.subspaces import library
from numlens.analyses.subspaces.hypotheses import DECIMAL_HYPOTHESES, HYPOTHESES, hypotheses_of
from numlens.analyses.subspaces.library import STUDY_OF_VIEW
from numlens.analyses.subspaces.limits import Families, Layer, PatchedPairs, Rank, Seed, Steps
from numlens.analyses.subspaces.plan import Plan
from numlens.core.store import Saved
from numlens.engine.identity import hub_name
from numlens.errors import StoredFileError
from numlens.fitted import subspace_library
from numlens.fitted.subspace_library import PREPARED, PREPARED_SUBSPACES, SUBSPACES
from numlens.fitted.subspaces import Subspaces
from numlens.fitted.training_pairs import ALL
from numlens.quantities import Pair, read_pair
from numlens.quantities.generate import Recipe
from numlens.quantities.settings import DECIMALS, PUBLISHED, SETTINGS, variables_in
from numlens.quantities.variables import VARIABLES
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import link_to
from numlens.views.presenter import MODEL, PROMPT, Code, Models, Presenter, call, load_call, prompt_call, with_views
from numlens.views.saved import for_model, is_for, opening, stand_in
from numlens.views.view import Finding, Note, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

VIEWS = ("rivals", "geometry", "gate", "where", "use", "layers", "transfer", "random", "repair", "train", "saved")
UNITS = tuple(SETTINGS)

#: For a script's comment: the function that makes a new result of each view.
_MAKERS = {
    "rivals": "compare_rivals",
    "where": "map_decision",
    "layers": "scan_subspaces",
    "transfer": "transfer_matrix",
    "random": "random_weights_control",
    "use": "measure_use",
    "repair": "evaluate_repair",
    "saved": "train_subspaces",
}
_EXAMPLES = {"metric-length": ("110 cm", "1.2 m"), DECIMALS: ("9.11", "9.9")}
_SEARCHED_PAIRS = 100  # for an example of any other setting


class SubspacesOptions(geometry_page.GeometryOptions, gate_page.GateOptions):
    page = "Subspaces"
    view: Literal[*VIEWS] = "rivals"  # type: ignore[valid-type]
    finding: str | None = None  # a saved one's name; by default the model's latest
    subspaces: str | None = None  # a saved name, or "prepared"; by default those, or else the model's latest
    rival: str | None = None
    cue: Literal[*VARIABLES] = "unit"  # type: ignore[valid-type]
    # The rest says what a new training or study is to be.
    hypothesis: Literal[*HYPOTHESES, *DECIMAL_HYPOTHESES] = "two cues"  # type: ignore[valid-type]
    controls: bool = True
    layer: Layer | None = None
    token: Literal[*TOKENS] = SITE  # type: ignore[valid-type]
    rank: Rank = 24
    units: Literal[*UNITS, ALL] = "metric-length"  # type: ignore[valid-type]
    families: Families = 200
    steps: Steps = 20
    seed: Seed = 0
    layers: tuple[int, ...] = ()
    tokens: tuple[Literal[*TOKENS], ...] = ()  # type: ignore[valid-type]
    ranks: tuple[int, ...] = ()
    settings: tuple[Literal[*UNITS], ...] = PUBLISHED  # type: ignore[valid-type]
    map_units: Literal[*UNITS] = "metric-length"  # type: ignore[valid-type]
    patched: PatchedPairs = 16

    @classmethod
    def _implied(cls, link: Link) -> dict[str, Any]:
        """A link that asks for nothing opens on the model's subspaces, if it has some and no rivals to show."""
        implied = super()._implied(link)
        if link.query.keys().isdisjoint({"view", "finding", "rival"}):
            has_rivals = for_model(library.findings_of("rivals").list(), implied["model"])
            if not has_rivals and for_model(_all_subspaces(), implied["model"]):
                implied["view"] = "saved"
        return implied

    @classmethod
    def spelled(cls, name: str, value: object) -> list[str]:
        """The view is written even where it is the default, since a link without one may mean another."""
        return [str(value)] if name == "view" and value else super().spelled(name, value)

    @property
    def trained_on(self) -> str:
        """The setting of a new plan. A transfer matrix has its own list of settings."""
        return Plan.setting if self.view == "transfer" else self.units

    @property
    def declared(self) -> str:
        """The link's hypothesis if the setting to be trained on has it, and otherwise that setting's first."""
        offered = hypotheses_of(self.trained_on)
        return self.hypothesis if self.hypothesis in offered else next(iter(offered))

    def plan_at(self, layer: int) -> Plan:
        return Plan(layer, self.token, self.rank, self.trained_on, self.families, self.steps, self.seed)

    def plan(self, model: "Model") -> Plan:
        layer = self.layer or subspace_library.usual_layer(model, self.asked)
        return self.plan_at(min(layer, model.layers - 1))


def _all_subspaces() -> list[Saved[Subspaces]]:
    return [*PREPARED_SUBSPACES.list(), *SUBSPACES.list()]


def _is_current(saved: Saved[Any], options: SubspacesOptions) -> bool:
    """Whether it is of the sidebar's model and prompt."""
    return is_for(saved, options.model) and saved.entry.provenance.prompt == options.asked


def _listed(options: SubspacesOptions) -> list[Saved[Any]]:
    """All results of the kind that the view shows. The user's hide recorded ones of the same name."""
    if options.view in STUDY_OF_VIEW:
        everything = library.findings_of(STUDY_OF_VIEW[options.view]).list()
    else:
        everything = _all_subspaces()
    return list({saved.name: saved for saved in everything}.values())


def _is_prepared(saved: Saved[Any]) -> bool:
    return saved.store is PREPARED_SUBSPACES and not saved.earlier


def offered(options: SubspacesOptions) -> list[Saved[Any]]:
    """What the view's picker lists, by the names that a link takes. The first is what the view opens on.

    The sidebar's model's results come first, led by its prepared subspaces, which are those that Compare uses.
    """
    listed = _listed(options)
    of_model = for_model(listed, options.model, options.asked)
    if not of_model:
        of_model = list(filter(None, [opening(listed, options.model)]))
    results = of_model + [saved for saved in listed if saved not in of_model]
    for saved in results:
        if _is_prepared(saved) and _is_current(saved, options):
            return [replace(saved, name=PREPARED), *(other for other in results if other is not saved)]
    return results


def chosen(options: SubspacesOptions) -> Saved[Any]:
    """The finding or the subspaces that the view shows."""
    if options.view in STUDY_OF_VIEW:
        store = library.findings_of(STUDY_OF_VIEW[options.view])
        name = options.finding
    else:
        name = options.subspaces
        store = PREPARED_SUBSPACES if name and PREPARED_SUBSPACES.has(name) else SUBSPACES
    if name and name != PREPARED:
        return store.require(name)
    results = [saved for saved in offered(options) if _is_prepared(saved) or not name]
    if not results:
        raise StoredFileError(f"No such result is saved for {hub_name(options.model)} with this prompt. Compute one.")
    return results[0]


def cues_of(result: Any) -> list[str]:
    """The variables of a finding's setting, or of that of some subspaces."""
    setting = result.about.setting if isinstance(result, Subspaces) else result.setting
    return list(variables_in(setting).named)


def shown_cue(options: SubspacesOptions, result: Any) -> str:
    cues = cues_of(result)
    return options.cue if options.cue in cues else cues[0]


def example_pair(subspaces: Subspaces, repair: bool = False) -> Pair:
    """A pair like those that the subspaces were trained on: one whose cues conflict, and which is close to a tie.

    If there is one, it is a pair of which they do not warn or, with `repair`, one that the repair does not decline.
    """
    setting = subspaces.about.tested_on
    if setting in _EXAMPLES:
        return read_pair(*_EXAMPLES[setting])
    objection = subspaces.repair_warning if repair else subspaces.warning

    def drawbacks(pair: Pair) -> tuple[bool, bool, float]:
        assert pair.cues
        cues_agree = pair.cues.number * pair.cues.unit >= 0
        return objection(pair) is not None, cues_agree, abs(pair.cues.number + pair.cues.unit)

    return min(Recipe(setting).pairs(_SEARCHED_PAIRS), key=drawbacks)


def compare_link(saved: Saved[Subspaces], repair: bool = False) -> Link:
    """Compare, on a fitting pair, with the repair on or else with a dial of these subspaces turned."""
    subspaces = saved.load()
    pair = example_pair(subspaces, repair)
    dial = "unit_shift" if subspaces.reading("unit") else "number_shift"
    edit = {"repair": "true"} if repair else {dial: "2"}
    name = PREPARED if _is_prepared(saved) else saved.name
    return link_to("Compare", subspaces.about.made_for, a=pair.first.text, b=pair.second.text, subspaces=name, **edit)


def trained(options: SubspacesOptions, model: "Model | None") -> Saved[Subspaces] | None:
    """The saved result of the link's training, if it has been run."""
    if model is None:
        return None
    from numlens.analyses.subspaces.fitting import trained_by

    plan = options.plan(model)
    candidates = subspace_library.subspaces_for(Provenance(model.identity, options.asked))
    return next((saved for saved in candidates if trained_by(saved.load(), plan, options.declared)), None)


def compute(options: SubspacesOptions, models: Models) -> Saved[Any] | None:
    """None only for a training that has not been run."""
    if options.view == "train":
        return trained(options, models.language(options.model))
    return chosen(options)


def _choices(options: SubspacesOptions, result: Any) -> dict[str, Any]:
    """The arguments of the result's view."""
    match options.view:
        case "rivals":
            return {"rival": options.rival}
        case "where":
            return {"cue": shown_cue(options, result)}
        case "use":
            return {"part": "use", "cue": shown_cue(options, result)}
        case "repair":
            return {"part": "repair"}
    return {}


def _whose(options: SubspacesOptions, saved: Saved[Any]) -> list[Note]:
    """A warning where the result is of another model or prompt than the sidebar's."""
    if options.view == "train" or _is_current(saved, options):
        return []
    if is_for(saved, options.model):
        return [Note(f"This result is for another prompt than the sidebar's: {saved.entry.prompt}.", warning=True)]
    notes = [replace(note, warning=True) for note in stand_in(saved, _listed(options), options.model)]
    if options.view in STUDY_OF_VIEW and for_model(_all_subspaces(), options.model):
        notes.append(Note(f"The subspaces of {hub_name(options.model)} itself are under “saved”."))
    return notes


def view(options: SubspacesOptions, saved: Saved[Any] | None) -> View:
    if saved is None:
        return View(options.page, [Finding(f"Train subspaces for “{options.declared}”, and drive the model by them.")])
    result = saved.load()
    shown: View = result.view(**_choices(options, result))
    shown.parts[2:2] = _whose(options, saved)  # under the sentence and its origin
    return shown


def _training_script(options: SubspacesOptions) -> list[str]:
    layer = options.layer or Code("numlens.usual_layer(model, prompt)")
    plan = call("numlens.Plan", **asdict(options.plan_at(1)) | {"layer": layer})
    training = call(
        "numlens.train_subspaces", MODEL, Code("plan"), options.declared, controls=options.controls, prompt=PROMPT
    )
    return [
        f"model = {load_call(options.model)}",
        f"prompt = {prompt_call(options.asked)}",
        f"plan = {plan}",
        f"result = {training}",
        "view = result.view()",
    ]


def script(options: SubspacesOptions) -> list[str]:
    if options.view == "train":
        return _training_script(options)
    saved = chosen(options)
    if options.view in STUDY_OF_VIEW:
        loading = call("numlens.load_finding", STUDY_OF_VIEW[options.view], saved.name)
    else:
        loading = call("numlens.load_subspaces", saved.path.stem)
    return [
        f"result = {loading}  # numlens.{_MAKERS[options.view]} makes a new one",
        f"view = {call('result.view', **_choices(options, saved.load()))}",
    ]


PRESENTER = with_views(
    Presenter(SubspacesOptions, compute, view, script), geometry=geometry_page.PRESENTER, gate=gate_page.PRESENTER
)
