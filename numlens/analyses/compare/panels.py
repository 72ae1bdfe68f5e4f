"""The panels under the Compare page's balance: what each shows, and the lines of a script that show the same."""

from collections.abc import Callable
from dataclasses import dataclass

from numlens.analyses.compare import view as views
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.shown import THINKS_FIRST, ShownPair
from numlens.analyses.compare.view import panel
from numlens.analyses.geometry import page as geometry_page
from numlens.analyses.spelling.grid import spellings
from numlens.errors import InputError
from numlens.views.presenter import MODEL, PROMPT, Code, call
from numlens.views.view import Note, View

NEEDS_MODEL = "This needs the model."
#: A script's first arguments for a call about its pair.
PAIR = (MODEL, Code("a"), Code("b"))


@dataclass(frozen=True)
class Panel:
    #: It is asked only of a pair that has a `result`, which may be a recorded one.
    view: Callable[[ShownPair], View]
    #: Lines that add to `view`. They may use `model`, `prompt`, `a`, `b`, and `result` under the link's edits.
    script: Callable[[CompareOptions], list[str]]


def _only(text: str) -> View:
    return panel(Note(text))


def layers_view(shown: ShownPair) -> View:
    assert shown.result
    if shown.options.lens is None:
        return views.layers_view(shown.result, shown.effect())
    lens = shown.result.token_lens(shown.options.lens)
    return lens.view() if lens else _only(NEEDS_MODEL)


def _layers_script(options: CompareOptions) -> list[str]:
    if options.lens is None:
        return ['view += result.view(part="layers")']
    return [f"view += {call('result.token_lens', options.lens)}.view()"]


def _line_view(shown: ShownPair) -> View:
    if shown.options.why_no_tipping:
        return _only(shown.options.why_no_tipping)
    tipping = shown.tipping()
    return tipping.view() if tipping else _only(NEEDS_MODEL)


def _line_script(options: CompareOptions) -> list[str]:
    if options.why_no_tipping:
        return []
    texts = map(Code, "ba" if options.curve == "second" else "ab")
    edits = options.written(options.patch_alone) if options.curve_edited else {}
    return [f"view += {call('numlens.tipping_point', MODEL, *texts, prompt=PROMPT, **edits)}.view()"]


def _geometry_view(shown: ShownPair) -> View:
    if shown.options.why_no_geometry:
        return _only(shown.options.why_no_geometry)
    options = shown.options.for_geometry
    return geometry_page.view(options, geometry_page.shown_with(options, shown.model))


def _geometry_script(options: CompareOptions) -> list[str]:
    if options.why_no_geometry:
        return []
    measured = call("numlens.geometry", MODEL, pair=Code("(a, b)"), prompt=PROMPT)
    return [f"view += {measured}.{call('view', layer=options.shown_layer)}"]


def families_view(shown: ShownPair) -> View:
    assert shown.result
    heuristics = None if shown.prompt.think else shown.result.heuristics
    if heuristics is None:
        return panel()
    return views.heuristics_view(heuristics, shown.options.family, shown.options.rule)


def _neurons_view(shown: ShownPair) -> View:
    assert shown.result
    return views.neurons_view(shown.result, shown.edits, shown.options.neuron) + families_view(shown)


def _neurons_script(options: CompareOptions) -> list[str]:
    lines = [f"view += {call('result.view', part='neurons', neuron=options.neuron)}"]
    if not options.asked.think:
        rule = options.rule if options.family else None
        lines.append(f"view += {call('result.heuristics.view', family=options.family, rule=rule)}")
    return lines


def flow_view(shown: ShownPair) -> View:
    assert shown.result
    flow = shown.result.flow(shown.options.source_pair)
    return views.flow_view(flow, shown.patched()) if flow else _only(NEEDS_MODEL)


def heads_view(shown: ShownPair) -> View:
    assert shown.result
    heads = shown.result.heads
    return panel() if heads is None else views.heads_view(heads)


def _heads_and_flow_view(shown: ShownPair) -> View:
    if shown.prompt.think:
        return _only(THINKS_FIRST)
    return flow_view(shown) + heads_view(shown)


def patch_line(options: CompareOptions) -> str:
    return f"patched = {call('numlens.compare', *PAIR, prompt=PROMPT, patch=options.patched)}"


def _heads_script(options: CompareOptions) -> list[str]:
    if options.asked.think:
        return []
    lines = [f"flow = {call('result.flow', source=options.source_pair)}"]
    if options.patch:
        lines += [patch_line(options), "view += flow.view(patched=patched)"]
    else:
        lines.append("view += flow.view()")
    return [*lines, "view += result.heads.view()"]


def why_no_spellings(options: CompareOptions) -> str:
    """Empty if the question can be asked in other spellings."""
    if options.asked.think:
        return "Each spelling would take the model's reasoning again. Choose a prompt that answers at once."
    try:
        spellings(options.a, options.b)
    except InputError as error:
        return str(error)
    return ""


def _spellings_view(shown: ShownPair) -> View:
    if why_no_spellings(shown.options):
        return _only(why_no_spellings(shown.options))
    respelled = shown.respelled()
    return respelled.view() if respelled else _only(NEEDS_MODEL)


def _spellings_script(options: CompareOptions) -> list[str]:
    if why_no_spellings(options):
        return []
    return [f"view += {call('numlens.respell', *PAIR, prompt=PROMPT)}.view()"]


def _reply_view(shown: ShownPair) -> View:
    replies = shown.replies()
    return replies.view() if replies else _only(NEEDS_MODEL)


def _subspaces_view(shown: ShownPair) -> View:
    curve = shown.dial_curve(shown.options.curve_dial)
    return (curve.view() if curve else panel()) + views.subspaces_view(shown.subspaces)


def _subspaces_script(options: CompareOptions) -> list[str]:
    if options.asked.think:
        return []
    keywords = options.written(patch=False) | {"subspaces": options.subspaces}
    return [
        f"dialled = {call('numlens.compare', *PAIR, prompt=PROMPT, **keywords)}",
        f"view += {call('dialled.dial_curve', options.curve_dial)}.view()",
    ]


def tools_view(shown: ShownPair) -> View:
    if shown.model is None:
        return _only(NEEDS_MODEL)
    return shown.compare(shown.edits).check().view() if shown.options.check else panel()


def _tools_script(options: CompareOptions) -> list[str]:
    return ["view += result.check().view()"] if options.check else []


#: By the names of `options.TABS`.
PANELS = {
    "layers": Panel(layers_view, _layers_script),
    "line": Panel(_line_view, _line_script),
    "geometry": Panel(_geometry_view, _geometry_script),
    "neurons": Panel(_neurons_view, _neurons_script),
    "heads": Panel(_heads_and_flow_view, _heads_script),
    "spellings": Panel(_spellings_view, _spellings_script),
    "reply": Panel(_reply_view, lambda options: ["view += result.replies().view()"]),
    "subspaces": Panel(_subspaces_view, _subspaces_script),
    "tools": Panel(tools_view, _tools_script),
}
