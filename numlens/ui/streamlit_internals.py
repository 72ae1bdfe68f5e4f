"""All that NumLens needs of Streamlit and that Streamlit has no public interface for.

Any release can change these, so pyproject.toml admits only the tested one. The names that Streamlit gives its elements
in the browser are as private, and stand only in the stylesheets beside this file.
"""

import time
from collections.abc import Callable

from streamlit import runtime
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.scriptrunner_utils.script_run_context import ThreadState, get_script_run_ctx
from streamlit.runtime.state.common import user_key_from_element_id
from streamlit.runtime.uploaded_file_manager import UploadedFile as UploadedFile

#: How long a download can still be fetched after its button was drawn anew.
DOWNLOAD_GRACE_SECONDS = 30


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

    Streamlit's own way is to run the whole page again.
    """
    context = get_script_run_ctx()
    if context is None:
        return
    message = ForwardMsg()
    message.stop_auto_rerun.fragment_ids.append(str(ThreadState.get().fragment_id))
    context.enqueue(message)


def _after_grace(drop: Callable[[str], None]) -> Callable[[str], None]:
    """Streamlit asks again after each run for as long as a file is unused, so the first requests can be ignored."""
    first_asked: dict[str, float] = {}

    def drop_late(file_id: str) -> None:
        now = time.monotonic()
        if now - first_asked.setdefault(file_id, now) >= DOWNLOAD_GRACE_SECONDS:
            del first_asked[file_id]
            drop(file_id)

    return drop_late


def keep_downloads_briefly() -> None:
    """Streamlit withdraws a download as soon as the page runs again, as it does by itself when a job ends.

    A click that is on its way then gets nothing. So the button's function and the file that it made both stay a while.
    """
    files = runtime.get_instance().media_file_mgr
    for method in ("_drop_deferred_id", "_delete_file"):
        if method not in vars(files):
            setattr(files, method, _after_grace(getattr(files, method)))
