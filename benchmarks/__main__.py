"""`make bench`: NumLens and its peers in turn, on one copy of the weights and fresh pairs, with no result cache."""

import gc
import json as jsonlib
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from benchmarks import attributions, browser, das, pair, profiling, replies, startup, sweep, table, weights
from benchmarks.session import Session, hardware_line, scratch_home
from numlens.cli import options
from numlens.cli.output import note
from numlens.engine.identity import DEFAULT_MODEL
from numlens.errors import NumLensError

#: In the order that they run: peak memory is read before any peer is imported.
ROWS: dict[str, Callable[[Session], Iterator[table.Row]]] = {
    "startup": startup.rows,
    "memory": weights.memory,
    "browser": browser.rows,
    "pair": pair.alone,
    "explained": pair.explained,
    "tipping": pair.tipping,
    "sweep": sweep.rows,
    "tiles": weights.tiles,
    "cached": pair.cached,
    "documented": pair.documented,
    "attributions": attributions.rows,
    "reply": partial(replies.rows, counts=[1]),
    "replies": partial(replies.rows, counts=[replies.MANY]),
    "harness": sweep.against_harness,
    "das": das.rows,
}
#: Peers cannot compute in float32 on 16-bit weights, so with these rows NumLens does not either.
_WITH_PEERS = {"cached", "documented", "attributions", "reply", "replies", "harness", "das"}
_PEERS = ("transformer-lens", "nnsight", "lm-eval", "pyvene")


def _chosen(only: str) -> list[str]:
    names = set(only.lower().replace(",", " ").split())
    unknown = names - {*ROWS, "none"}
    if unknown:
        raise typer.BadParameter(f"There are no rows {min(unknown)!r}. Choose from: {', '.join(ROWS)}, or none.")
    return [name for name in ROWS if name in names]


def _peer_versions() -> str:
    versions = []
    for name in _PEERS:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    return f"Peers: {', '.join(versions) or 'none installed'}."


def main(
    only: Annotated[str, Option(metavar="ROWS", help="With commas between them, or none.")] = ",".join(ROWS),
    rounds: Annotated[int, Option(min=1, help="For each median.")] = Session.rounds,
    slow_rounds: Annotated[int, Option(min=1, help="For work that takes seconds.")] = Session.slow_rounds,
    sweep_pairs: Annotated[int, Option(min=1)] = Session.sweep_pairs,
    harness_pairs: Annotated[int, Option(min=1, help="For lm-evaluation-harness.")] = Session.harness_pairs,
    das_batch: Annotated[int, Option(min=1, help="For pyvene, and for NumLens beside it.")] = Session.das_batch,
    profile: Annotated[bool, Option("--profile", help="Also say where the time goes.")] = False,
    out: Annotated[Path | None, Option(help="Keep the JSON in this file, written again after each row.")] = None,
    model: options.ModelName = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Print a Markdown table, a row as it finishes. Exits 1 if a row fails or a peer's margins differ from ours."""
    chosen = _chosen(only)
    stdout = sys.stdout  # it is redirected below
    try:
        opened = options.open_model(model, device, dtype)
    except NumLensError as error:
        raise typer.BadParameter(str(error)) from None
    if _WITH_PEERS.intersection(chosen):
        opened.compact_asked = False
    session = Session(opened, rounds, slow_rounds, sweep_pairs, harness_pairs, das_batch)
    report: dict[str, Any] = {"hardware": f"{hardware_line(opened)} {_peer_versions()}"}
    report |= {"rows": [], "profile": [], "failed": {}}

    def write(text: str) -> None:
        print(text, file=sys.stderr if json else stdout, flush=True)
        if out:
            out.write_text(jsonlib.dumps(report, indent=2))

    with scratch_home(), redirect_stdout(sys.stderr):  # peers print
        write(f"{report['hardware']}\n\n{table.heading()}")
        for name in chosen:
            start = time.perf_counter()
            try:
                for row in ROWS[name](session):
                    report["rows"].append({"rows": name, **row.to_dict()})
                    write(row.line())
            except Exception as error:  # a run takes minutes, and the other rows are still good
                traceback.print_exc()
                report["failed"][name] = f"{type(error).__name__}: {error}".splitlines()[0]
                write(table.Row(f"**{name} failed**", None, report["failed"][name]).line())
            gc.collect()
            note(f"({name} took {time.perf_counter() - start:.0f} s)")
        if profile:
            write("\n" + table.heading(["Work", "Time", *profiling.PARTS]))
            for work, seconds, parts in profiling.splits(session):
                report["profile"].append({"work": work, "seconds": seconds, "parts": parts})
                write(table.split_line(work, seconds, parts))
    if json:
        print(jsonlib.dumps(report))
    raise typer.Exit(bool(report["failed"]))


if __name__ == "__main__":
    typer.run(main)
