"""The view of located parts on the Neurons page, and the link that knocks them out on Compare."""

from numlens.analyses.locate.limits import USUAL_HEADS, USUAL_NEURONS, PairCount, TopHeads, TopNeurons
from numlens.analyses.locate.study import LOCATED, Located
from numlens.analyses.sweep.own_table import ReadingOptions
from numlens.core.store import Saved
from numlens.interventions.edits import clamp_list
from numlens.views.links import Link
from numlens.views.options import PromptOptions, link_to
from numlens.views.presenter import Models, Presenter, call
from numlens.views.saved import opening, stand_in
from numlens.views.view import Finding, View

_NOTHING_SAVED = "Give your own pairs, to see which heads and neurons carry the model's answer on them."


class LocateOptions(PromptOptions, ReadingOptions):
    located: str | None = None  # a saved result's name; by default the model's latest
    # The rest says what a new search is to be.
    by: str | None = None
    group: str | None = None
    drawn: PairCount | None = None
    top_neurons: TopNeurons = USUAL_NEURONS
    top_heads: TopHeads = USUAL_HEADS


def chosen(options: LocateOptions) -> Saved[Located] | None:
    if options.located:
        return LOCATED.require(options.located)
    return opening(LOCATED.list(), options.model, options.asked)


def compare_link(result: Located) -> Link:
    """Compare, on the first held-out pair, with the chosen parts knocked out."""
    first, second = result.test.pairs[0]
    link = link_to("Compare", result.made_for, a=first, b=second)
    parts = {"clamp": [clamp_list(result.edit.get("clamp", ()))], "head": result.edit.get("heads", [])}
    return Link(link.page, {**link.query, **{key: values for key, values in parts.items() if any(values)}})


def compute(options: LocateOptions, models: Models) -> Saved[Located] | None:
    return chosen(options)


def view(options: LocateOptions, saved: Saved[Located] | None) -> View:
    if saved is None:
        return View(options.page, [Finding(_NOTHING_SAVED)])
    drawn = saved.load().view()
    drawn.parts[2:2] = stand_in(saved, LOCATED.list(), options.model)  # under the sentence and its origin
    return drawn


def script(options: LocateOptions) -> list[str]:
    saved = chosen(options)
    if saved is None:
        return ["located = numlens.locate(numlens.load(), 'pairs.csv')", "view = located.view()"]
    loading = call("numlens.Located.load", saved.name)
    return [f"located = {loading}  # numlens.locate makes a new one", "view = located.view()"]


PRESENTER = Presenter(LocateOptions, compute, view, script)
