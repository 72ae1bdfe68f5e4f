"""All that NumLens needs of Streamlit and that Streamlit has no public interface for.

Any release can change these, so pyproject.toml admits only the tested one. The names that Streamlit gives its elements
in the browser are as private, and stand only in the stylesheets beside this file.
"""

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.scriptrunner_utils.script_run_context import ThreadState, get_script_run_ctx
from streamlit.runtime.state.common import user_key_from_element_id


def in_session() -> bool:
    """Whether this thread runs a page, a fragment or a callback. Elsewhere `st.context` logs a warning."""
    return get_script_run_ctx(suppress_warning=True) is not None


def another_fragment_runs() -> bool:
    """For a widget's callback: whether this run is of fragments alone, and the widget is in none of them."""
    context = get_script_run_ctx()
    if context is None or not context.fragment_ids_this_run:
        return False
    return ThreadState.get().fragment_id not in context.fragment_ids_this_run


def keys_in_browser() -> set[str | None]:
    """The keys of the widgets that the browser had when it asked for this run."""
    context = get_script_run_ctx()
    if context is None:
        return set()
    return {user_key_from_element_id(widget.id) for widget in context.session_state.get_widget_states()}


def stop_repeating() -> None:
    """End the timer of the fragment that calls this.

    Streamlit's own way is to run the page again, which withdraws any download that is clicked meanwhile.
    """
    context = get_script_run_ctx()
    if context is None:
        return
    message = ForwardMsg()
    message.stop_auto_rerun.fragment_ids.append(str(ThreadState.get().fragment_id))
    context.enqueue(message)
