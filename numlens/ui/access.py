"""Who may use the server, and with which rights.

A private server answers this machine alone and, on Linux, only the account that started it. On a public one everybody
is a visitor, but for the browsers that have opened the owner's link.
"""

import hashlib
import ipaddress
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from numlens.core import home
from numlens.ui.streamlit_internals import in_session

#: The key of the owner's link. No page has an option of this name.
OWNER_KEY = "owner"

#: Where Linux lists every TCP socket with its account. psutil names only the sockets of one's own processes.
_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT = 0
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_NOT_LOCAL = (
    "This NumLens server answers only at localhost. To reach it by another name or through a proxy, start it with "
    "`numlens app --public`, and open the owner's link that it prints."
)
_OTHER_ACCOUNT = (
    "This NumLens server belongs to another account on this machine. Start your own with `numlens app`, or ask its "
    "owner to start it with `numlens app --public`."
)
_WRONG_LINK = (
    "This is not the owner's link. The server prints a new one each time it starts. "
    f"To come in as a visitor, leave out ?{OWNER_KEY}=… from the address."
)


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine. No name is looked up: DNS is anybody's to answer."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def _is_local(connection: HTTPConnection) -> bool:
    if any(header in connection.headers for header in _PROXY_HEADERS):
        return False
    try:
        return is_loopback(urlsplit(f"//{connection.headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


def _is_of_another_account(scope: Scope) -> bool:
    """Root counts as the owner: it can read the owner's files anyway, and WSL relays a Windows browser as root."""
    client_port = f":{scope['client'][1]:04X}"
    server_port = f":{scope['server'][1]:04X}"
    for table in filter(Path.exists, _SOCKET_TABLES):
        for line in table.read_text().splitlines()[1:]:
            _, local, remote, _, _, _, _, account, *_ = line.split()
            is_the_client = local.endswith(client_port) and remote.endswith(server_port)
            if is_the_client and int(account) not in (os.geteuid(), _ROOT):
                return True
    return False


def _refusal(scope: Scope) -> str | None:
    """Any site can point a name of its own at 127.0.0.1, and the Host shows that."""
    if not _is_local(HTTPConnection(scope)):
        return _NOT_LOCAL
    # The look-up takes some 10 ms, and a page asks for dozens of Streamlit's own files, which hide nothing.
    is_streamlits_file = scope["type"] == "http" and scope["path"].startswith("/static/")
    if not is_streamlits_file and _is_of_another_account(scope):
        return _OTHER_ACCOUNT
    return None


class LocalOnly:
    """A private server's middleware."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else _refusal(scope)
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(refusal, status_code=403)(scope, receive, send)


class OwnerSecret:
    """What the owner's link carries, and then a cookie. It lasts as long as the server."""

    def __init__(self) -> None:
        self.value = secrets.token_hex(24)
        # A browser shares cookies between ports, so each server needs a name of its own.
        self.cookie = f"numlens_owner_{hashlib.sha256(self.value.encode()).hexdigest()[:8]}"

    def matches(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.value.encode())

    def is_among(self, cookies: Mapping[str, str]) -> bool:
        return self.matches(cookies.get(self.cookie, ""))

    def is_in_session(self) -> bool:
        """Whether this thread runs a page, a part of one or a callback for a browser that has the cookie."""
        return in_session() and self.is_among(st.context.cookies)


class OwnerLink:
    """A public server's middleware. It trades the link for the cookie, so that no page's address holds the secret."""

    def __init__(self, app: ASGIApp, secret: OwnerSecret) -> None:
        self.app = app
        self.secret = secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        if scope["type"] == "http" and OWNER_KEY in connection.query_params:
            await self._admit(connection)(scope, receive, send)
            return
        # For what Streamlit runs outside any page, such as the making of a download.
        with home.acting_as(owner=self.secret.is_among(connection.cookies)):
            await self.app(scope, receive, send)

    def _admit(self, connection: HTTPConnection) -> Response:
        if not self.secret.matches(connection.query_params[OWNER_KEY]):
            return PlainTextResponse(_WRONG_LINK, status_code=403)
        # A relative address is right behind any proxy, and cannot lead to another site.
        address = "./" + quote(connection.scope["path"].rpartition("/")[2])
        choices = [(key, value) for key, value in connection.query_params.multi_items() if key != OWNER_KEY]
        if choices:
            address += "?" + urlencode(choices)
        response = RedirectResponse(address, status_code=303)
        encrypted = connection.scope["scheme"] == "https"
        response.set_cookie(self.secret.cookie, self.secret.value, secure=encrypted, httponly=True, samesite="strict")
        return response
