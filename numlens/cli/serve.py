"""`numlens app`."""

import os
import sys
import threading
import time
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from numlens.cli import options
from numlens.quantities import read_pair
from numlens.store.turns import QUEUE


def site() -> Path:
    """The folder with app.py and pages/: inside the installed package, or the checkout around it."""
    package = Path(__file__).parent.parent
    return package / "site" if (package / "site").is_dir() else package.parent


def _warm_up() -> None:
    """What the first page needs longest for, while the browser starts and fetches its own code."""
    from streamlit import runtime

    while not runtime.exists() or runtime.get_instance().state is runtime.RuntimeState.INITIAL:
        time.sleep(0.02)  # any sooner, and the server would start that much later
    import_module("pandas")
    read_pair("1 m", "2 m")  # builds the table of units
    import_module("numlens.present.compare")


def app(
    port: Annotated[int | None, Option(min=1, max=65535, help="By default the first free one from 8501.")] = None,
    public: Annotated[
        bool, Option("--public", help="For visitors: listed models only, and no downloads, uploads or jobs.")
    ] = False,
    host: Annotated[
        str, Option(help="The address to listen on. 0.0.0.0 lets other machines in; use it with --public.")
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
        "NUMLENS_PUBLIC": "1" if public else None,
        "NUMLENS_QUEUE": queue and str(queue),
    }
    os.environ.update({name: value for name, value in settings.items() if value})
    flags = (
        [f"--server.address={host}"]
        + [f"--server.port={port}"] * bool(port)
        + ["--server.headless=true"] * (not browser)
    )
    from streamlit.web import cli

    # Streamlit reads .streamlit/config.toml from beside the script.
    sys.argv = ["streamlit", "run", str(site() / "app.py"), *flags]
    threading.Thread(target=_warm_up, daemon=True).start()
    cli.main()
