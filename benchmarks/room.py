"""A full room: `python -m benchmarks.room` starts a public server, and 30 simulated visitors type at once."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from statistics import median

import psutil
import typer

from benchmarks.visitors import own_link, visit, wait_for_model
from numlens.engine.identity import DEFAULT_MODEL


def main(model: str = DEFAULT_MODEL, visitors: int = 30, rounds: int = 1, port: int = 8599) -> None:
    """For each round: the wait for a margin, how many were told "busy", and the server's memory."""
    command = [sys.executable, "-m", "numlens", "app", "--public", "--no-browser", f"--port={port}", f"--model={model}"]
    environment = {**os.environ, "NUMLENS_CACHE": "off"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError):
                    wait_for_model(port)
                    break
                time.sleep(0.5)
            print(f"Alone, a margin takes {visit(port, own_link(5, rounds)).to_margin:.2f} s.")
            for turn in range(rounds):
                start = time.perf_counter()
                links = [own_link(visitor, turn) for visitor in range(visitors)]
                with ThreadPoolExecutor(visitors) as pool:
                    pages = list(pool.map(partial(visit, port), links))
                waits = [seen.to_margin for seen in pages if seen.to_margin]
                print(
                    f"{(turn + 1) * visitors} pages: margins after {median(waits):.1f} s (median) and "
                    f"{max(waits):.1f} s (last), all whole after {time.perf_counter() - start:.0f} s, "
                    f"{sum('busy' in alert for seen in pages for alert in seen.alerts)} busy, "
                    f"{psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB",
                    flush=True,
                )
        finally:
            server.kill()


if __name__ == "__main__":
    typer.run(main)
