"""An experiment on the Side by side page: its form, and its results with the files for a paper."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import streamlit as st

from numlens.analyses.experiment.bundle import SUFFIX, Bundle
from numlens.analyses.experiment.conditions import Intervention, as_line, edits_from, prompt_data, prompts_from
from numlens.analyses.experiment.outcomes import ALL_PAIRS
from numlens.analyses.experiment.plan import NameLength, Plan, Replies
from numlens.analyses.experiment.recording import DOSES
from numlens.analyses.experiment.study import EXPERIMENTS, Experiment
from numlens.analyses.sweep.edit_links import EDIT_KEYS
from numlens.analyses.versus.page import PRESENTER, VersusOptions
from numlens.core import tasks
from numlens.core.limits import limit_of
from numlens.engine import hub
from numlens.engine.identity import hub_name
from numlens.errors import InputError, NumLensError
from numlens.interventions.options import ONE_MODELS
from numlens.progress import duration
from numlens.quantities.tables import DECIDES
from numlens.task.prompts import Prompt
from numlens.ui import sweeps, tables, work
from numlens.ui.frame import guarded
from numlens.ui.models import Served, loaded, ready_model
from numlens.ui.sidebar import choose_model, choose_prompt, offered_models, shown_name
from numlens.ui.state import State, pick_saved
from numlens.ui.text import literal, show
from numlens.ui.uploads import kept_upload
from numlens.views.options import OWN_TEMPLATE
from numlens.views.paper import WIDTHS, figure_bytes
from numlens.views.presenter import hardware
from numlens.views.view import Chart, Note, Origin, Table, label

if TYPE_CHECKING:
    from numlens.engine.model import Model

_KEY = "experiment:"
_DOWNLOADS = {f"experiment{SUFFIX}": "Bundle", "table.tex": "Table (LaTeX)", "methods.tex": "Methods (LaTeX)"}


def _choose_group(state: State[VersusOptions], columns: Sequence[str], shown: str | None) -> None:
    offered = list(dict.fromkeys([DECIDES, *columns, ALL_PAIRS, shown or ALL_PAIRS]))

    def named(column: str) -> str:
        return "which cue decides" if column == DECIDES else column

    hint = "Where the larger numeral has the smaller unit, one of the two cues decides the true answer."
    st.selectbox("Group by", offered, format_func=named, help=hint, width=200, **state.bind("by", shown or ALL_PAIRS))


def _paper_files(result: Experiment) -> None:
    """Nothing is drawn or written until its button is clicked."""
    figure = result.figure()
    axis = figure.layout.xaxis.title.text
    row = st.container(horizontal=True, vertical_alignment="bottom")
    width = row.selectbox("The figure's width", list(WIDTHS), width=130, key="paper-width")
    labels = {axis: row.text_input("Its axis", placeholder=axis, key="paper-axis") or axis}
    row = st.container(horizontal=True)
    for format in ("pdf", "svg"):
        draw = partial(figure_bytes, figure, format, width, labels=labels)
        row.download_button(f"Figure ({format.upper()})", draw, f"figure.{format}", on_click="ignore")

    def content(name: str) -> bytes:
        return result.text_files()[name]

    for name, text in _DOWNLOADS.items():
        row.download_button(text, partial(content, name), name, on_click="ignore")
    st.caption("With the bundle, a colleague reruns all of this and checks it: `numlens experiment experiment.toml`.")


def results(state: State[VersusOptions]) -> None:
    options = state.options.but(view="experiment")
    choose_model(state, experiment=None, by=None)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    saved = None
    with suppress(NumLensError):  # the page says why, and another can still be picked
        saved = options.saved_experiment
    pick_saved(state, "experiment", "Experiment", EXPERIMENTS.list(), saved.name if saved else None, row, by=None)
    if saved:
        with row:
            _choose_group(state, saved.load().about.columns, options.by or saved.load().about.by)
    result = PRESENTER.compute(options, Served())
    assert isinstance(result, Experiment)

    view = PRESENTER.view(options, result)
    head, rest = view.split()
    show(head)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            show(rest.only(Origin))
        with st.popover("For a paper"), st.container(width=460):
            _paper_files(result)
    charts = rest.only(Chart).parts
    for start in range(0, len(charts), 2):
        for column, chart in zip(st.columns(2, gap="medium"), charts[start : start + 2], strict=False):
            with column:
                show(chart)
    show(rest.only(Note))
    with st.expander("Tables"):
        shown = [part for part in rest.parts if isinstance(part, Table)]
        for tab, table in zip(st.tabs([label(table.name) for table in shown]), shown, strict=True):
            with tab:
                show(table)
    with st.expander("Methods"):
        st.code(result.methods, None, wrap_lines=True)


def _name_of(line: str) -> str:
    return line.partition("=")[0].strip()


def _adder(state: State[VersusOptions], option: str, usual_name: str, data: Mapping[str, Any], **reset: Any) -> None:
    """The name and the button that add a drafted condition to one of the link's lists."""
    key = state.key(f"name-of-{option}")

    def add() -> None:
        lines = getattr(state.options, option)
        stem = (st.session_state[key] or usual_name).translate(str.maketrans("={", "  ")).strip()
        stem = stem[: limit_of(NameLength).high - 4] or "own"
        candidates = (stem if number == 1 else f"{stem} {number}" for number in count(1))
        name = next(name for name in candidates if name not in map(_name_of, lines))
        state.choose(**{option: [*lines, as_line(name, data)]}, **reset)
        st.session_state[key] = ""

    row = st.container(horizontal=True, vertical_alignment="bottom")
    row.text_input("Its name", placeholder=usual_name, key=key)
    row.button("Add it", key=state.key(f"add-to-{option}"), on_click=add, type="primary")


def _drafted_prompt(options: VersusOptions, prompt: Prompt) -> dict[str, Any]:
    """What the user has left open stays so, since it suits each of several models otherwise."""
    data = prompt_data(prompt)
    if options.examples is None:
        del data["examples"]
    if options.any_ending is None and options.prompt != OWN_TEMPLATE:
        data.pop("terminator", None)
        data.pop("any_ending", None)
    return data


def _draft_prompt(state: State[VersusOptions]) -> None:
    st.caption("A template or a system turn may have a slot for any of your columns, such as {drug}.")
    prompt = choose_prompt(state, st.container())
    prompt.require_direction()
    _adder(state, "prompts", prompt.name or "own", _drafted_prompt(state.options, prompt))


def _draft_edit(state: State[VersusOptions], model: "Model") -> None:
    options = state.options
    top = st.container()  # the controls are taller than a small screen
    sweeps.edit_controls(state, model, Prompt.suiting(options.model))
    edits = options.every_edit(patch=True)
    if not edits:
        top.caption("Choose the edit below, and then add it here.")
        return
    data = Intervention(edits, options.subspaces if edits.uses_subspaces else None).data
    for vector in data.get("edits", ()):  # a link names the uploaded vector, in place of its numbers
        vector |= {options.vector_mode: options.vector, "scale": options.vector_scale}
    with top:
        _adder(state, "interventions", str(edits), data, **dict.fromkeys(EDIT_KEYS))


def _conditions(state: State[VersusOptions], option: str, text: str, button: str, draft: Callable[[], None]) -> None:
    """The conditions that were added, each of which can be removed, and the popover that drafts another."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    lines = list({_name_of(line): line for line in getattr(state.options, option)}.values())
    hint = "You can also paste one, written as the flag of `numlens experiment` takes it."
    bound = state.bind(option, lines)
    row.multiselect(text, lines, format_func=_name_of, accept_new_options=True, placeholder="none", help=hint, **bound)
    with row.popover(button), st.container(width=380 if option == "prompts" else 720), guarded():
        draft()


def _choose_conditions(state: State[VersusOptions], model: "Model | None") -> None:
    def draft_edit() -> None:
        if model is None:
            st.caption("Edits can be added once the model is loaded.")
        else:
            _draft_edit(state, model)

    left, right = st.columns(2, gap="large")
    with left:
        _conditions(
            state, "prompts", "Prompts; the first is the baseline", "Add a prompt", partial(_draft_prompt, state)
        )
    with right:
        _conditions(state, "interventions", "Edits, each beside a random control", "Add an edit", draft_edit)


def _choose_size(state: State[VersusOptions], columns: Sequence[str]) -> None:
    options = state.options
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _choose_group(state, columns, options.column)
        limit = limit_of(Replies)
        hint = "The model also answers so many pairs in its own words, which takes several times as long."
        st.number_input("Pairs with replies", limit.low, limit.high, help=hint, width=170, **state.bind("replies"))
        names = list(dict.fromkeys(options.more_models))
        st.multiselect(
            "Further models",
            list(dict.fromkeys([*offered_models(), *names])),
            format_func=shown_name,
            accept_new_options=True,
            placeholder="none",
            help="They are loaded one at a time. Or type NAME@REVISION, or a folder.",
            **state.bind("more_models", names),
        )


def _on_this_machine(name: str) -> "Model | str":
    """A link starts no download. A model that the server has loaded is not read again."""
    model = loaded().get(hub_name(name))
    if model is None and hub.find(name) is None:
        raise InputError(f"{hub_name(name)[:80]} is not on this machine yet. Download it on the Models page.")
    return model or name


def _offer(state: State[VersusOptions], plan: Plan, names: Any, bundle: Bundle | None = None) -> None:
    """The experiment's cost and button, its progress, or its end."""
    from numlens.analyses.experiment.running import Run, named_models  # torch takes seconds to import

    models = {name: _on_this_machine(str(given)) for name, given in named_models(names).items()}
    run = Run.of(plan, models, anew=bundle is not None and bundle.has_results, **hardware())
    key = _KEY + run.name + ("-anew" if run.anew else "")
    task = tasks.find(key)
    rerun = task.result if task and run.anew else None
    if work.show(task):
        st.caption("You can leave this page: the experiment goes on.")
    elif run.finished or rerun:
        if rerun:
            match = rerun.checked_against(bundle).match
            show(Note(match.sentence, warning=not match.matches))
        by = plan.by or ALL_PAIRS
        sweeps.finished("experiment", partial(state.choose, view="experiment", experiment=run.name, by=by))
    else:
        row = st.container(horizontal=True, vertical_alignment="center")
        row.markdown(f"{run.size} should take **about {duration(run.expected_seconds())}** here.", width="content")
        with row:
            work.start_button("Resume" if run.started else "Start", key, run.run)


def _running() -> None:
    """After a reload the table is gone, and its experiment goes on."""
    for task in tasks.beginning_with(_KEY):
        if task.running:
            work.show(task)


def form(state: State[VersusOptions]) -> None:
    options = state.options
    name = choose_model(state, **dict.fromkeys(["experiment", *ONE_MODELS]))
    with st.sidebar.expander("Rerun a bundle"):
        upload = kept_upload(st.file_uploader, "A colleague's experiment", state.key("bundle"), type=SUFFIX[1:])
    with st.container():
        model = ready_model(name)
    show(PRESENTER.view(options, None))
    if upload:
        bundle = Bundle.from_bytes(upload.getvalue(), upload.name)
        st.caption(literal(f"{upload.name} states the pairs and conditions. Remove it in the sidebar to set your own."))
        _offer(state, bundle.plan, bundle.models(), bundle)
        return

    _choose_conditions(state, model)
    settings = st.container()
    start = st.container()
    given = tables.own_pairs(state, example=DOSES, keeps_columns=True)
    with settings:
        _choose_size(state, list(given.table.columns) if given else [])
    with start, guarded():
        if given is None:
            _running()
            return
        prompts = prompts_from(options.prompts)
        edits = edits_from(options.interventions)
        plan = Plan.of(given.table, prompts, edits, options.column, options.replies, title=given.title)
        if model:
            _offer(state, plan, options.experiment_models)
