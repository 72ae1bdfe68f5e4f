"""What 16-bit weights cost in time, and the app's peak memory with every panel of Compare computed."""

import resource
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numlens
from benchmarks.browser import serving
from benchmarks.session import Session, texts, timed
from benchmarks.table import Row, ratio_row
from benchmarks.visitors import visit, wait_for_model
from numlens.analyses.compare.options import TABS
from numlens.core import home
from numlens.engine.startup_model import OPENING_MEMORY
from numlens.prose import counted

_TILED = "A new pair, on 16-bit weights"
_PAIR = {"a": "870 cm", "b": "3 m"}
_EDITS = {"unit_shift": "2", "repair": "true", "ablate": "1.1", "patch": "1.second-unit"}


def peak_bytes(of: int) -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(of).ru_maxrss * unit


def memory(session: Session) -> Iterator[Row]:
    """The peak of a server of its own, which ends before this process loads the model."""
    with serving(session.opened, home.folder() / "engine.jsonl") as port:
        wait_for_model(port)
        panels = [visit(port, _PAIR | _EDITS | {"panel": panel, "spellings": "true"}) for panel in TABS]
    figures = counted(sum(seen.figures for seen in panels), "figure")
    alerts = dict.fromkeys(alert for seen in panels for alert in seen.alerts)
    size = "; ".join([f"loading, and one pair's {len(panels)} panels, with {figures}", *alerts])
    peak = peak_bytes(resource.RUSAGE_CHILDREN) / 1e9
    yield Row("The app's peak memory", None, size, value=peak, unit="GB", target=("at most", OPENING_MEMORY / 1e9))


def tiles(session: Session) -> Iterator[Row]:
    """Both kinds of weights are in memory, and take turns on the same fresh pairs."""
    model = session.opened
    if (model.identity.device, model.identity.dtype) != ("cpu", "float32") or not model.checkpoint.stored_in:
        yield Row(_TILED, None, "only for float32 on a CPU, with weights that were published in 16 bits")
        return
    other = numlens.load(model.called, device="cpu", dtype="float32", compact=not model.compact)
    narrow, wide = (model, other) if model.compact else (other, model)
    narrow_times = []
    wide_times = []
    differences = []
    for pair in session.fresh(session.rounds + 1):
        narrow_seconds, ours = timed(partial(numlens.compare, narrow, *texts(pair)))
        wide_seconds, theirs = timed(partial(numlens.compare, wide, *texts(pair)))
        narrow_times.append(narrow_seconds)
        wide_times.append(wide_seconds)
        differences.append(session.agreed("float32", [theirs.margin], [ours.margin]))
    other.drop_weights()
    size = f"median of {session.rounds}"
    # The first round also reads the prompt's opening.
    row = ratio_row(_TILED, narrow_times[1:], "float32 weights", wide_times[1:], size, target=("at most", 1.25))
    yield replace(row, disagreement=max(differences))
