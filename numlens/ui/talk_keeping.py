"""Where the talk in progress is kept, so that it outlives a reload and is the same in every tab.

On one's own machine it is a file. On a public server each browser has its own, in memory, under a random cookie.
"""

import re
import secrets
import threading
from collections.abc import Callable
from functools import lru_cache

import streamlit as st

from numlens.analyses.talk.talks import CURRENT, TALKS, Talk
from numlens.core import files

_COOKIE = "numlens_talk"
#: For all visitors together. Past it, the talk that was changed longest ago goes.
_VISITORS_BYTES = 100_000_000

_visitors: dict[str, bytes] = {}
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
    if owner:
        return _read(data, "Your talk") if (data := _visitors.get(owner)) else Talk()
    return Talk.current()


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


def change(owner: str | None, how: Callable[[Talk], Talk], another: bool = False) -> tuple[Talk, Talk]:
    """The talk before and after."""
    with _lock:
        keep(owner, after := how(before := current(owner)), another and bool(before.slides))
    return before, after
