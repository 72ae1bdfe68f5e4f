"""The gate's view on the Subspaces page, and the link that makes its edit on Compare."""

from numlens.analyses.gate.design import Contrast
from numlens.analyses.gate.study import GATES, Gate
from numlens.analyses.gate.view import METHOD
from numlens.core.store import Saved
from numlens.task.provenance import Provenance
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to
from numlens.views.presenter import MODEL, PROMPT, Models, Presenter, call, load_call, prompt_call
from numlens.views.saved import opening, stand_in
from numlens.views.view import Finding, Note, View


class GateOptions(PromptOptions):
    gate: str | None = None  # a saved one's name; by default the model's
    contrast: Contrast = "units"


def offered(options: GateOptions) -> list[Saved[Gate]]:
    return [saved for saved in GATES.list() if saved.load().contrast == options.contrast]


def chosen(options: GateOptions) -> Saved[Gate] | None:
    if options.gate:
        return GATES.require(options.gate)
    return opening(offered(options), options.model, options.asked)


def opened_for(made_for: Provenance) -> Gate | None:
    """The latest study of this model and prompt that found an edit."""
    results = (saved.load() for saved in reversed(GATES.list()) if not saved.earlier)
    return next((result for result in results if result.made_for.matches(made_for) and result.edit), None)


def compare_link(result: Gate) -> Link | None:
    """Compare, on a held-out pair that the numeral decides, with the edit made. None if no edit was found."""
    if result.edit is None:
        return None
    first, second = result.held_out.items[0].closed()[1]
    return link_to("Compare", result.made_for, a=first, b=second, **result.link_choices)


def compute(options: GateOptions, models: Models) -> Saved[Gate] | None:
    return chosen(options)


def view(options: GateOptions, saved: Saved[Gate] | None) -> View:
    if saved is None:
        return View(options.page, [Finding(f"No study of the gate by {options.contrast} is saved yet."), Note(METHOD)])
    drawn = saved.load().view()
    drawn.parts[2:2] = stand_in(saved, offered(options), options.model)  # under the sentence and its origin
    return drawn


def script(options: GateOptions) -> list[str]:
    saved = chosen(options)
    if saved is None:
        return [
            f"model = {load_call(options.model)}",
            f"prompt = {prompt_call(options.asked)}",
            f"view = {call('numlens.gate', MODEL, options.contrast, prompt=PROMPT)}.view()",
        ]
    return [f"gate = {call('numlens.Gate.load', saved.name)}  # numlens.gate makes a new one", "view = gate.view()"]


PRESENTER = Presenter(GateOptions, compute, view, script)
