"""`numlens app`."""

import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from numlens.cli import options
from numlens.core import home
from numlens.core.scheduler import QUEUE
from numlens.quantities import read_pair


def site() -> Path:
    """The folder with app.py and pages/: inside the installed package, or the checkout around it."""
    package = Path(__file__).parent.parent
    return package / "site" if (package / "site").is_dir() else package.parent


def _warm_up() -> None:
    """What the first page needs longest for, while the browser starts and fetches its own code."""
    import_module("pandas")
    read_pair("1 m", "2 m")  # builds the table of units
    import_module("numlens.analyses.compare.page")


def _address(host: str) -> str:
    """Where a browser on this machine finds the server, once that has its port."""
    import streamlit as st

    if host in ("0.0.0.0", "::"):
        host = "localhost"
    elif ":" in host:
        host = f"[{host}]"
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    root = f"{scheme}://{host}:{st.get_option('server.port')}/{st.get_option('server.baseUrlPath').strip('/')}"
    return root.rstrip("/") + "/"


def _serve(host: str, port: int | None, public: bool, browser: bool) -> None:
    import streamlit as st
    from starlette.middleware import Middleware

    from numlens.ui import access

    secret = access.OwnerSecret()
    if public or home.public() or not access.is_loopback(host):
        home.open_to_visitors(secret.is_in_session)
        gate = Middleware(access.OwnerLink, secret)
    else:
        gate = Middleware(access.LocalOnly)

    @asynccontextmanager
    async def announce(_: st.App) -> AsyncIterator[None]:
        address = _address(host)
        print(f"NumLens is running at {address}", flush=True)
        if home.public():
            print("It is public: visitors get listed models and recorded results, and can change nothing.")
            print(f"The owner's link gives full rights. Keep it secret: {address}?{access.OWNER_KEY}={secret.value}")
            sys.stdout.flush()
        threading.Thread(target=_warm_up, daemon=True).start()
        if browser and not st.get_option("server.headless"):
            # Never the owner's link, which this machine's other users could read in the browser's command line.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        yield

    config = {
        "server.address": host,
        "server.port": port,
        "server.headless": None if browser else True,
        "server.allowedHosts": ["*"],  # the gate decides
        "logger.hideWelcomeMessage": True,  # to word it, Streamlit asks an outside service for this machine's address
    }
    script = site() / "app.py"
    sys.argv = [str(script)]  # Streamlit reads .streamlit/config.toml from beside it
    with suppress(KeyboardInterrupt):
        st.App(script, middleware=[gate], lifespan=announce).run(config=config)


def app(
    port: Annotated[int | None, Option(min=1, max=65535, help="By default the first free one from 8501.")] = None,
    public: Annotated[
        bool,
        Option("--public", help="Without the owner's link: listed models only, and no downloads, uploads or jobs."),
    ] = False,
    host: Annotated[
        str, Option(help="The address to listen on. One that lets other machines in, such as 0.0.0.0, is --public.")
    ] = "localhost",
    queue: Annotated[
        int | None,
        Option(min=1, help=f"How many requests may wait before a visitor is told “busy”. By default {QUEUE}."),
    ] = None,
    browser: Annotated[bool, Option(help="Open a browser, where there is a screen.")] = True,
    model: Annotated[
        str | None, Option(help="A short name, a hub name or a folder. By default smollm3, where memory allows.")
    ] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
) -> None:
    """Open the app."""
    settings = {
        "NUMLENS_MODEL": model,
        "NUMLENS_DEVICE": device,
        "NUMLENS_DTYPE": dtype,
        "NUMLENS_QUEUE": queue and str(queue),
    }
    os.environ.update({name: value for name, value in settings.items() if value})
    _serve(host, port, public, browser)
