"""Where the talk in progress is kept, so that it outlives a reload and is the same in every tab.

On one's own machine it is a file, whose history lasts as long as the server. On a public server each browser has its
own talk, in memory, under a random cookie, and its history ends with the session.
"""

import re
import secrets
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import streamlit as st

from numlens.analyses.talk.history import Change, History
from numlens.analyses.talk.talks import CURRENT, TALKS, Talk
from numlens.core import files

_COOKIE = "numlens_talk"
#: For all visitors together. Past it, the talk that was changed longest ago goes.
_VISITORS_BYTES = 100_000_000

_visitors: dict[str, bytes] = {}
_histories: dict[Path, History] = {}
_lock = threading.RLock()
_read = lru_cache(maxsize=4)(Talk.from_bytes)


def visitor() -> str:
    """This browser's token. A cookie that was set in this session is not seen until the next."""
    if _COOKIE not in st.session_state:
        sent = st.context.cookies.get(_COOKIE)
        known = isinstance(sent, str) and re.fullmatch("[0-9a-f]{32}", sent)
        st.session_state[_COOKIE] = sent if known else secrets.token_hex(16)
    return str(st.session_state[_COOKIE])


def remember(token: str) -> None:
    st.html(
        f'<script>document.cookie = "{_COOKIE}={token}; path=/; SameSite=Strict";</script>',
        unsafe_allow_javascript=True,
    )


def current(owner: str | None) -> Talk:
    """`owner` is a visitor's token, or None for the machine's user."""
    if owner is None:
        return Talk.current()
    data = _visitors.get(owner)
    return _read(data, "Your talk") if data else Talk()


def history(owner: str | None) -> History:
    if owner is None:
        return _histories.setdefault(TALKS.path(CURRENT), History())
    visitors_history: History = st.session_state.setdefault("talk-history", History())
    return visitors_history


def keep(owner: str | None, talk: Talk, another: bool = False) -> None:
    """If it is `another` talk, the user's earlier one stays among their saved work."""
    data = talk.to_bytes()
    with _lock:
        if owner is None:
            with TALKS.saving(CURRENT, again=not another) as path:
                files.write(path, data)
            return
        _visitors.pop(owner, None)
        _visitors[owner] = data
        while sum(map(len, _visitors.values())) > _VISITORS_BYTES:
            del _visitors[next(iter(_visitors))]


def change(owner: str | None, action: str, how: Callable[[Talk], Talk], another: bool = False) -> Talk:
    """Change the talk, as one step of its history. `action` names that step beside Undo."""
    with _lock:
        before = history(owner).shared(current(owner))
        after = how(before)
        if not after.is_same(before):
            keep(owner, after, another and bool(before.slides))
            history(owner).add(Change(action, before, after))
    return after


def travel(owner: str | None, step: Callable[[History, Talk], Talk]) -> None:
    """`step` is `History.undo` or `History.redo`. If the talk cannot be written, its history stays as it was."""
    with _lock:
        kept = history(owner)
        trial = History(list(kept.done), list(kept.undone))
        keep(owner, step(trial, kept.shared(current(owner))))
        kept.done = trial.done
        kept.undone = trial.undone
