"""The Subspaces page: where the decision is made, which causal account of it holds, and whether the model uses it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from pydantic import Field

from numlens.analyses.subspaces import figures, findings, library
from numlens.analyses.subspaces.findings import EDITS, Maps, RandomWeights, Rivals, Scan, Transfer, Use
from numlens.analyses.subspaces.hypotheses import DECIMAL_HYPOTHESES, HYPOTHESES, hypotheses_of
from numlens.analyses.subspaces.plan import ALL, Plan
from numlens.core import home
from numlens.core.store import Saved
from numlens.engine import fingerprints, hub
from numlens.engine.identity import DEFAULT_MODEL, hub_name
from numlens.errors import InputError, ModelError, StoredFileError
from numlens.fitted import subspace_library
from numlens.fitted.subspaces import Evaluation, Subspaces
from numlens.prose import counted
from numlens.quantities.settings import PUBLISHED, SETTINGS, variables_in
from numlens.quantities.variables import VARIABLES
from numlens.task.named_tokens import SITE, TOKENS
from numlens.task.provenance import Provenance
from numlens.views.options import PromptOptions
from numlens.views.presenter import MODEL, PROMPT, Code, Models, Presenter, call, load_call, prompt_call
from numlens.views.view import Chart, Finding, Note, Origin, Part, Reading, Readings, Table, View

if TYPE_CHECKING:
    from numlens.engine.model import Model

#: The views that show a study's finding, each with the call that makes a new one.
STUDIES = {
    "rivals": "compare_rivals",
    "where": "map_decision",
    "layers": "scan_subspaces",
    "transfer": "transfer_matrix",
    "random": "random_weights_control",
}
#: The views that are named otherwise than their studies.
_STUDY_NAMES = {"where": "maps", "layers": "scan"}
VIEWS = ("rivals", "where", "use", "layers", "transfer", "random", "repair", "train", "saved")
UNITS = tuple(SETTINGS)

_IIA = (
    "IIA, interchange intervention accuracy, is how often the model gives the answer that a hypothesis predicts when "
    "its variables are swapped in from other pairs. On a balanced set chance is 0.50, and either cue alone gives 0.67."
)


class SubspacesOptions(PromptOptions):
    page = "Subspaces"
    view: Literal[*VIEWS] = "rivals"  # type: ignore[valid-type]
    finding: str | None = None  # a saved one's name; by default the model's latest
    subspaces: str = subspace_library.PREPARED
    rival: str | None = None
    cue: Literal[*VARIABLES] = "unit"  # type: ignore[valid-type]
    # What a new training or study is to be.
    hypothesis: Literal[*HYPOTHESES, *DECIMAL_HYPOTHESES] = "two cues"  # type: ignore[valid-type]
    controls: bool = True
    layer: int | None = Field(None, ge=1, le=1000)
    token: Literal[*TOKENS] = SITE  # type: ignore[valid-type]
    rank: int = Field(24, ge=1, le=4096)
    units: Literal[*UNITS, ALL] = "metric-length"  # type: ignore[valid-type]
    families: int = Field(200, ge=20, le=20_000)
    steps: int = Field(20, ge=0, le=100_000)
    seed: int = Field(0, ge=0, le=10**9)
    layers: tuple[int, ...] = ()
    tokens: tuple[Literal[*TOKENS], ...] = ()  # type: ignore[valid-type]
    ranks: tuple[int, ...] = ()
    settings: tuple[Literal[*UNITS], ...] = PUBLISHED  # type: ignore[valid-type]
    map_units: Literal[*UNITS] = "metric-length"  # type: ignore[valid-type]
    patched: int = Field(16, ge=2, le=200)

    @property
    def declared(self) -> str:
        """The link's hypothesis if the setting to be trained on has it, and else that setting's first."""
        offered = hypotheses_of(Plan.setting if self.view == "transfer" else self.units)
        return self.hypothesis if self.hypothesis in offered else next(iter(offered))

    @property
    def cues(self) -> list[str]:
        """The variables of the result that the view shows."""
        found = self.saved.load()
        return list(variables_in((found.about if isinstance(found, Subspaces) else found).setting).named)

    @property
    def shown_cue(self) -> str:
        return self.cue if self.cue in self.cues else self.cues[0]

    def plan_at(self, layer: int) -> Plan:
        return Plan(layer, self.token, self.rank, self.units, self.families, self.steps, self.seed)

    def plan(self, model: "Model") -> Plan:
        return self.plan_at(min(self.layer or subspace_library.usual_layer(model, self.asked), model.layers - 1))

    def own(self, listed: Sequence[Saved[Any]]) -> list[Saved[Any]]:
        """Those of this model and prompt, the latest first. Where its weights are at hand, it is known by them."""
        here = None
        with suppress(ModelError):  # loading it says why
            if not home.public() and (checkpoint := hub.find(self.model)):
                here = fingerprints.identity(checkpoint)

        def fits(made_for: Provenance) -> bool:
            model = made_for.model
            same = fingerprints.same_weights(model, here) if here else model.name == hub_name(self.model)
            return same and made_for.prompt == self.asked

        by_name = {saved.name: saved for saved in listed if fits(_made_for(saved.load()))}
        return [by_name[name] for name in sorted(by_name)]

    def _own_or_recorded(self, listed: Sequence[Saved[Any]]) -> Saved[Any]:
        names = [hub_name(self.model), DEFAULT_MODEL]
        recorded = sorted((s for s in listed if s.recorded), key=lambda s: [*names, s.entry.model].index(s.entry.model))
        if not (found := self.own(listed) or recorded):
            raise StoredFileError(f"No such result is saved for {names[0]} with this prompt. Compute one.")
        return found[0]

    @property
    def prepared(self) -> Saved[Subspaces]:
        return replace(
            self._own_or_recorded(subspace_library.PREPARED_SUBSPACES.list()), name=subspace_library.PREPARED
        )

    @property
    def study_name(self) -> str:
        """Of a view that shows a study's finding."""
        return _STUDY_NAMES.get(self.view, self.view)

    @property
    def saved(self) -> Saved[Any]:
        """The finding or the subspaces that the view shows."""
        if self.view in STUDIES:
            store = library.findings_of(self.study_name)
            return store.require(self.finding) if self.finding else self._own_or_recorded(store.list())
        return (
            self.prepared
            if self.subspaces in ("", subspace_library.PREPARED)
            else subspace_library.SUBSPACES.require(self.subspaces)
        )


def _made_for(found: findings.Finding | Subspaces) -> Provenance:
    return found.about.made_for if isinstance(found, Subspaces) else found.made_for


def _headed(found: findings.Finding | Subspaces, sentence: str, facts: str, *parts: Part) -> View:
    origin = Origin(f"{_made_for(found)}. {facts}", library.ships(found))
    return View(type(found).__name__, [Finding(sentence), origin, *parts])


def _table(name: str, rows: Sequence[findings.Row]) -> Table:
    return Table(name, pd.DataFrame(rows))


def _controls(tests: Sequence[Evaluation], about: str = "") -> list[Part]:
    """One training's IIA beside its controls, on each mix that it was tested on."""
    first = tests[0]
    best = {test.mix: test for test in reversed(tests) if test.setting == first.setting}
    shown = sorted(best.values(), key=tests.index)
    parts: list[Part] = [Chart("controls", figures.controls(shown), about)]
    if first.decoding:
        rows = [
            {"subspace": name} | {k: str(at or "") for k, at in own.items()} for name, own in first.decoding.items()
        ]
        meaning = (
            "What each subspace holds: the held-out R² of a probe on its coordinates. A subspace that decodes another "
            "variable as well as its own has not isolated its own."
        )
        parts += [Note(meaning), Table("decoding", pd.DataFrame(rows))]
    return [*parts, Table("controls", pd.DataFrame(test.row() for test in tests).fillna(""))]


def rivals_view(found: Rivals, rival: str | None = None) -> View:
    chosen = next((one for one in found.rivals if one.hypothesis == rival), found.rivals[0])
    parts: list[Part] = [Chart("rivals", figures.rivals(found)), Note(_IIA), Note(found.caveat)]
    if found.disputes:
        parts += [Note("On the swaps where two predict opposite answers: how often each one's subspaces give its own.")]
        parts += [_table("disputes", [dispute.row() for dispute in found.disputes])]
    if tests := chosen.controlled:
        n = counted(tests[0].iia.n, "test intervention")
        parts += _controls(tests, f"The first training of “{chosen.hypothesis}” beside its controls, on {n}.")
    facts = f"{counted(len(chosen.seeds), 'training')} each, at {found.plan}; n = {chosen.balanced.n}."
    return _headed(found, found.sentence, facts, *parts, _table("rivals", found.rows()))


def _require_cue(setting: str, cue: str) -> None:
    if cue not in (named := variables_in(setting).named):
        raise InputError(f"The setting {setting} has no variable {cue[:40]!r}. Choose from: {', '.join(named)}.")


def maps_view(found: Maps, cue: str | None = None) -> View:
    """Without a cue, where each is used."""
    facts = f"{found.setting}, {counted(next(iter(found.whole.values())).n, 'patched pair')} a cue."
    if cue is None:
        charts = [Chart(f"{one}-patching", figures.decision_map(found, one, "patching")) for one in found.whole]
        return _headed(found, " ".join(map(found.sentence, found.whole)), facts, *charts, _table("maps", found.rows()))
    _require_cue(found.setting, cue)
    parts: list[Part] = [
        Chart("probe-map", figures.decision_map(found, cue, "probe")),
        Chart("patching-map", figures.decision_map(found, cue, "patching")),
        Note(
            "Where it can be read: how well a linear probe predicts the cue from the residual entering that layer. "
            "Where it is used: patching copies the whole residual from a pair in which this cue alone favours the "
            f"other side. Changing the cue in the prompt itself moves the answer by {found.whole[cue]} nats."
        ),
    ]
    if heads := found.heads:
        method = f"They are ranked to first order on half of the pairs, and patched on the other {heads.patch.n}."
        parts += [Note(f"{heads.sentence} {method}"), Chart("heads", figures.head_map(heads), heads.sentence)]
        parts += [_table("heads", heads.rows())]
    return _headed(found, found.sentence(cue), facts, *parts, _table("maps", found.rows()))


def scan_view(found: Scan) -> View:
    first = found.runs[0]
    varied = [one for one in ("layer", "token", "rank") if len({getattr(run.plan, one) for run in found.runs}) > 1]
    charts = [Chart(f"by-{one}", figures.scan_by(found, one)) for one in varied or ["layer"]]
    note = Note(
        f"Dotted: chance. Dashed: one cue alone. Bars are 95% intervals. {_IIA} These are {first.iia.n} validation "
        "interventions: they serve for choosing, not for reporting."
    )
    facts = f"{found.hypothesis}, at {first.plan}, with one thing changed at a time."
    return _headed(found, found.sentence, facts, *charts, note, _table("scan", found.rows()))


def transfer_view(found: Transfer) -> View:
    facts = f"{found.hypothesis}, at layer {found.plan.layer}, {found.plan.token}, rank {found.plan.rank}."
    chart = Chart("transfer", figures.transfer(found))
    return _headed(found, found.sentence, facts, chart, Note(_IIA), _table("transfer", found.rows()))


def random_view(found: RandomWeights) -> View:
    note = Note(
        "The same training on the same architecture, with every weight matrix drawn at random. What it reaches there "
        f"is the search's own doing. The paired difference is {found.difference}. {_IIA}"
    )
    facts = f"{found.hypothesis}, at {found.plan}; n = {found.random.n}."
    chart = Chart("random-weights", figures.random_weights(found))
    return _headed(found, found.sentence, facts, chart, note, _table("random-weights", found.rows()))


def use_view(found: Use, cue: str | None = None) -> View:
    """By default, of the unit cue or the length cue."""
    _require_cue(found.setting, cue := cue or variables_in(found.setting).cues[1])
    parts: list[Part] = []
    for one in (one for one in found.cues if one.cue == cue):
        shares = [
            Reading(EDITS[edit].capitalize(), f"{at.value:z.0%}", f"{at.low:z.0%} to {at.high:z.0%}")
            for edit in EDITS
            if (at := one.shares[edit])
        ]
        parts += [Readings("shares", shares)] * bool(shares) + [Chart("use", figures.cue_use(one))]
    parts += [Note(dial.sentence) for dial in found.dials if dial.cue == cue]
    method = Note(
        "The natural effect is how far changing this cue in the prompt moves the answer. Removing holds the subspace "
        "at its mean in both prompts. Patching copies it from one to the other. A patch that does more than the whole "
        "residual at the same place drives a path that the model leaves dormant."
    )
    twins = counted(found.cues[0].natural.n, "test twin")
    facts = f"{found.hypothesis}, at layer {found.layer}, on {TOKENS[found.token]}; {twins} of {found.setting} a cue."
    return _headed(found, found.sentence(cue), facts, *parts, method, _table("use", found.rows()))


def _repair_view(found: Subspaces) -> View:
    if not (tests := found.about.repairs):
        return _headed(found, "The repair has not been tested with these subspaces.", "")
    note = Note(
        "A small recurrent probe reads each quantity's size from the activations of its tokens, and an edit writes "
        "which is larger into the subspaces. The probe was trained on true values; in use it sees neither the parsed "
        "quantities nor the truth. So the repair shows that the subspaces steer the answer, not that the model had "
        "worked it out. It declines pairs on which no test here shows that it helps."
    )
    parts = Chart("repairs", figures.repairs(tests)), note, _table("repairs", [test.row() for test in tests])
    return _headed(found, tests[0].sentence, "Test pairs, in the typed order.", *parts)


def subspaces_view(found: Subspaces, part: Literal["saved", "use", "repair"] = "saved", cue: str | None = None) -> View:
    """Their IIA beside its controls; or whether the model uses them, for one `cue`; or their repair."""
    about, use = found.about, library.find_use(found)
    if part == "repair":
        return _repair_view(found)
    facts = (
        f"Trained on {counted(about.pairs, 'pair')} ({about.setting}): {about.hypothesis}, rank {found.rank} a "
        f"variable, on {TOKENS[about.token]}."
    )
    unmeasured = "Whether the model uses these subspaces has not been measured."
    if part == "use":
        return use_view(use, cue) if use else _headed(found, unmeasured, facts)
    parts: list[Part] = [Note(about.caution, warning=True)] if about.caution else []
    parts += [Note(one.sentence) for one in use.cues] if use else [Note(unmeasured)]
    parts += _controls(about.evaluations) if about.evaluations else []
    parts += [_table("use", use.rows())] if use else []
    if about.curve:
        parts += [
            Chart("curve", figures.training_curve(about.curve), "The share of right answers as training went on.")
        ]
    return _headed(found, about.sentence, facts, *parts)


def _trained(options: SubspacesOptions, model: "Model | None") -> Subspaces | None:
    """The saved result of the link's training, if it has been run."""
    if model is None:
        return None
    from numlens.analyses.subspaces.fitting import trained_by

    plan, saved = options.plan(model), subspace_library.subspaces_for(Provenance(model.identity, options.asked))
    return next((one.load() for one in saved if trained_by(one.load(), plan, options.declared)), None)


def compute(options: SubspacesOptions, models: Models) -> Any:
    return _trained(options, models.language(options.model)) if options.view == "train" else options.saved.load()


def _choices(options: SubspacesOptions) -> dict[str, Any]:
    cue = options.shown_cue if options.view in ("where", "use") else None
    choices: dict[str, dict[str, Any]] = {
        "rivals": {"rival": options.rival},
        "where": {"cue": cue},
        "use": {"part": "use", "cue": cue},
        "repair": {"part": "repair"},
    }
    return choices.get(options.view, {})


def view(options: SubspacesOptions, found: Any) -> View:
    if found is None:
        return View(options.page, [Finding(f"Train subspaces for “{options.declared}”, and drive the model by them.")])
    shown: View = found.view(**_choices(options))
    if options.view != "train" and not options.own([options.saved]):
        other = f"This result is not of the model and prompt in the sidebar ({hub_name(options.model)})."
        shown.parts.insert(2, Note(other, warning=True))
    return shown


def script(options: SubspacesOptions) -> list[str]:
    shown = f"view = {call('result.view', **_choices(options))}"
    if options.view == "train":
        layer = options.layer or Code("numlens.usual_layer(model, prompt)")
        plan = call("numlens.Plan", **asdict(options.plan_at(1)) | {"layer": layer})
        named = {"controls": options.controls, "prompt": PROMPT}
        trained = call("numlens.train_subspaces", MODEL, Code("plan"), options.declared, **named)
        loading = [f"model = {load_call(options.model)}", f"prompt = {prompt_call(options.asked)}"]
        return [*loading, f"plan = {plan}", f"result = {trained}", shown]
    if options.view in STUDIES:
        loaded, anew = call("numlens.load_finding", options.study_name, options.saved.name), STUDIES[options.view]
    else:
        loaded = call("numlens.load_subspaces", options.saved.path.stem)
        anew = {"use": "measure_use", "repair": "evaluate_repair"}.get(options.view, "train_subspaces")
    return [f"result = {loaded}  # numlens.{anew} makes a new one", shown]


PRESENTER = Presenter(SubspacesOptions, compute, view, script)
