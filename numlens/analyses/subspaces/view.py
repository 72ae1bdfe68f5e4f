"""Views of subspaces and of their studies' findings."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd

from numlens.analyses.subspaces import figures, findings, library
from numlens.analyses.subspaces.findings import EDITS, CueUse, Maps, RandomWeights, Rivals, Scan, Transfer, Use
from numlens.errors import InputError
from numlens.fitted.subspaces import Evaluation, Subspaces
from numlens.prose import counted
from numlens.quantities.settings import variables_in
from numlens.task.named_tokens import TOKENS
from numlens.views.view import Chart, Finding, Note, Origin, Part, Reading, Readings, Table, View

_IIA = (
    "IIA, interchange intervention accuracy, is how often the model gives the answer that a hypothesis predicts when "
    "its variables are swapped in from other pairs. On a balanced set chance is 0.50, and either cue alone gives 0.67."
)
_DECODING = (
    "What each subspace holds: the held-out R² of a probe on its coordinates. A subspace that decodes another "
    "variable as well as its own has not isolated its own."
)
_USE = (
    "The natural effect is how far changing this cue in the prompt moves the answer. Removing holds the subspace "
    "at its mean in both prompts. Patching copies it from one to the other. A patch that does more than the whole "
    "residual at the same place drives a path that the model leaves dormant."
)
_REPAIR = (
    "A small recurrent probe reads each quantity's size from the activations of its tokens, and an edit writes "
    "which is larger into the subspaces. The probe was trained on true values; in use it sees neither the parsed "
    "quantities nor the truth. So the repair shows that the subspaces steer the answer, not that the model had "
    "worked it out. It declines pairs on which no test here shows that it helps."
)
_UNMEASURED = "Whether the model uses these subspaces has not been measured."


def whole_sentence(finding: findings.Finding) -> str:
    """A finding in words. Maps and uses have a sentence for each variable of their setting."""
    if isinstance(finding, Maps | Use):
        return " ".join(finding.sentence(cue) for cue in variables_in(finding.setting).named)
    return finding.sentence


def finding_dict(finding: findings.Finding, recorded: bool) -> dict[str, Any]:
    """What a study's command prints with `--json`."""
    data = {"finding": whole_sentence(finding), "recorded": recorded}
    if isinstance(finding, Rivals):
        data |= {"winner": finding.winner, "caveat": finding.caveat}
    if isinstance(finding, Use):
        data["verdicts"] = {use.cue: use.verdict for use in finding.cues}
    return data | public_fields(finding)


def public_fields(finding: findings.Finding) -> dict[str, Any]:
    return {name: value for name, value in asdict(finding).items() if name != "request"}


def _headed(result: findings.Finding | Subspaces, sentence: str, facts: str, *parts: Part) -> View:
    made_for = result.about.made_for if isinstance(result, Subspaces) else result.made_for
    origin = Origin(f"{made_for}. {facts}", library.ships(result))
    return View(type(result).__name__, [Finding(sentence), origin, *parts])


def _table(name: str, rows: Sequence[findings.Row]) -> Table:
    return Table(name, pd.DataFrame(rows))


def _controls(tests: Sequence[Evaluation], about: str = "") -> list[Part]:
    """One training's IIA beside its controls. The figure has the first test's setting, on each mix."""
    main = tests[0]
    by_mix: dict[str, Evaluation] = {}
    for test in tests:
        if test.setting == main.setting:
            by_mix.setdefault(test.mix, test)
    parts: list[Part] = [Chart("controls", figures.controls(list(by_mix.values())), about)]
    if main.decoding:
        rows: list[findings.Row] = [
            {"subspace": subspace, **{variable: str(r_squared or "") for variable, r_squared in decoded.items()}}
            for subspace, decoded in main.decoding.items()
        ]
        parts += [Note(_DECODING), _table("decoding", rows)]
    return [*parts, Table("controls", pd.DataFrame(test.row() for test in tests).fillna(""))]


def rivals_view(finding: Rivals, rival: str | None = None) -> View:
    """`rival` names the hypothesis that is set beside its controls. By default it is the first."""
    chosen = next((entrant for entrant in finding.rivals if entrant.hypothesis == rival), finding.rivals[0])
    parts: list[Part] = [Chart("rivals", figures.rivals(finding)), Note(_IIA), Note(finding.caveat)]
    if finding.disputes:
        parts += [
            Note("On the swaps where two predict opposite answers: how often each one's subspaces give its own."),
            _table("disputes", [dispute.row() for dispute in finding.disputes]),
        ]
    if chosen.controlled:
        tests = counted(chosen.controlled[0].iia.n, "test intervention")
        about = f"The first training of “{chosen.hypothesis}” beside its controls, on {tests}."
        parts += _controls(chosen.controlled, about)
    facts = f"{counted(len(chosen.seeds), 'training')} each, at {finding.plan}; n = {chosen.balanced.n}."
    return _headed(finding, finding.sentence, facts, *parts, _table("rivals", finding.rows()))


def _require_cue(setting: str, cue: str) -> None:
    named = variables_in(setting).named
    if cue not in named:
        raise InputError(f"The setting {setting} has no variable {cue[:40]!r}. Choose from: {', '.join(named)}.")


def maps_view(maps: Maps, cue: str | None = None) -> View:
    """Where one cue can be read and where it is used. Without a cue, it shows where each is used."""
    facts = f"{maps.setting}, {counted(maps.patched_pairs, 'patched pair')} a cue."
    table = _table("maps", maps.rows())
    if cue is None:
        charts = [Chart(f"{name}-patching", figures.decision_map(maps, name, "patching")) for name in maps.whole]
        return _headed(maps, whole_sentence(maps), facts, *charts, table)
    _require_cue(maps.setting, cue)
    parts: list[Part] = [
        Chart("probe-map", figures.decision_map(maps, cue, "probe")),
        Chart("patching-map", figures.decision_map(maps, cue, "patching")),
        Note(
            "Where it can be read: how well a linear probe predicts the cue from the residual entering that layer. "
            "Where it is used: patching copies the whole residual from a pair in which this cue alone favours the "
            f"other side. Changing the cue in the prompt itself moves the answer by {maps.whole[cue]} nats."
        ),
    ]
    heads = maps.heads
    if heads:
        method = f"They are ranked to first order on half of the pairs, and patched on the other {heads.patch.n}."
        parts += [
            Note(f"{heads.sentence} {method}"),
            Chart("heads", figures.head_map(heads), heads.sentence),
            _table("heads", heads.rows()),
        ]
    return _headed(maps, maps.sentence(cue), facts, *parts, table)


def scan_view(scan: Scan) -> View:
    first = scan.runs[0]
    varied = [name for name in ("layer", "token", "rank") if len({getattr(run.plan, name) for run in scan.runs}) > 1]
    charts = [Chart(f"by-{name}", figures.scan_by(scan, name)) for name in varied or ["layer"]]
    note = Note(
        f"Dotted: chance. Dashed: one cue alone. Bars are 95% intervals. {_IIA} These are {first.iia.n} validation "
        "interventions: they serve for choosing, not for reporting."
    )
    facts = f"{scan.hypothesis}, at {first.plan}, with one thing changed at a time."
    return _headed(scan, scan.sentence, facts, *charts, note, _table("scan", scan.rows()))


def transfer_view(transfer: Transfer) -> View:
    plan = transfer.plan
    facts = f"{transfer.hypothesis}, at layer {plan.layer}, {plan.token}, rank {plan.rank}."
    chart = Chart("transfer", figures.transfer(transfer))
    return _headed(transfer, transfer.sentence, facts, chart, Note(_IIA), _table("transfer", transfer.rows()))


def random_view(finding: RandomWeights) -> View:
    note = Note(
        "The same training on the same architecture, with every weight matrix drawn at random. What it reaches there "
        f"is the search's own doing. The paired difference is {finding.difference}. {_IIA}"
    )
    facts = f"{finding.hypothesis}, at {finding.plan}; n = {finding.random.n}."
    chart = Chart("random-weights", figures.random_weights(finding))
    return _headed(finding, finding.sentence, facts, chart, note, _table("random-weights", finding.rows()))


def _cue_parts(use: CueUse) -> list[Part]:
    readings = []
    for edit, label in EDITS.items():
        share = use.shares[edit]
        if share:
            readings.append(
                Reading(label.capitalize(), f"{share.value:z.0%}", f"{share.low:z.0%} to {share.high:z.0%}")
            )
    chart = Chart("use", figures.cue_use(use))
    return [Readings("shares", readings), chart] if readings else [chart]


def use_view(use: Use, cue: str | None = None) -> View:
    """The default cue is that of the unit or, for decimals, that of the length."""
    cue = cue or variables_in(use.setting).cues[1]
    _require_cue(use.setting, cue)
    measured = use.of(cue)
    parts = _cue_parts(measured) if measured else []
    parts += [Note(dial.sentence) for dial in use.dials if dial.cue == cue]
    pairs = counted(use.cues[0].natural.n, "counterfactual test pair")
    facts = f"{use.hypothesis}, at layer {use.layer}, on {TOKENS[use.token]}; {pairs} of {use.setting} a cue."
    return _headed(use, use.sentence(cue), facts, *parts, Note(_USE), _table("use", use.rows()))


def _repair_view(subspaces: Subspaces) -> View:
    tests = subspaces.about.repairs
    if not tests:
        return _headed(subspaces, "The repair has not been tested with these subspaces.", "")
    chart = Chart("repairs", figures.repairs(tests))
    table = _table("repairs", [test.row() for test in tests])
    return _headed(subspaces, tests[0].sentence, "Test pairs, in the typed order.", chart, Note(_REPAIR), table)


def subspaces_view(
    subspaces: Subspaces, part: Literal["saved", "use", "repair"] = "saved", cue: str | None = None
) -> View:
    """Their IIA beside its controls; or whether the model uses them, for one `cue`; or their repair."""
    if part == "repair":
        return _repair_view(subspaces)
    about = subspaces.about
    use = library.find_use(subspaces)
    facts = (
        f"Trained on {counted(about.pairs, 'pair')} ({about.setting}, seed {about.seed}): {about.hypothesis}, rank "
        f"{subspaces.rank} a variable, on {TOKENS[about.token]}."
    )
    if part == "use":
        return use_view(use, cue) if use else _headed(subspaces, _UNMEASURED, facts)

    parts: list[Part] = []
    if about.caution:
        parts.append(Note(about.caution, warning=True))
    parts += [Note(cue_use.sentence) for cue_use in use.cues] if use else [Note(_UNMEASURED)]
    if about.evaluations:
        parts += _controls(about.evaluations)
    if use:
        parts.append(_table("use", use.rows()))
    if about.curve:
        caption = "The share of right answers as training went on."
        parts.append(Chart("curve", figures.training_curve(about.curve), caption))
    return _headed(subspaces, about.sentence, facts, *parts)
