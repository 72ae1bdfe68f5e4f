"""The `numlens` command, noting the engine's time for each pair, edit and curve in the file that is named first."""

import json
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numlens
from numlens.cli import main
from numlens.core import scheduler


def _noted(kind: str, text: str, work: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = work()
    if kind == "curve" or not scheduler.in_background():
        with LOG.open("a") as log:
            print(json.dumps([f"{kind} {text}", time.perf_counter() - start]), file=log)
    return result


@cache
def _time_edits() -> None:
    from numlens.analyses.compare.live import LivePair
    from numlens.analyses.compare.study import Comparison

    edited = LivePair.edited
    dial_curve = Comparison.dial_curve

    def timed_edit(live: Any, *given: Any) -> Any:
        return _noted("edit", live.pair.second.text, lambda: edited(live, *given))

    def timed_curve(result: Any, *given: Any) -> Any:
        return _noted("curve", result.pair.second.text, lambda: dial_curve(result, *given))

    LivePair.edited = timed_edit  # type: ignore[method-assign,assignment]
    Comparison.dial_curve = timed_curve  # type: ignore[method-assign,assignment]


def _compare(model: Any, a: str, b: str, **options: Any) -> Any:
    from numlens.analyses.compare.study import compare  # torch is imported no sooner than in the app itself

    _time_edits()
    return _noted("pair", b, lambda: compare(model, a, b, **options))


if __name__ == "__main__":
    LOG = Path(sys.argv.pop(1))
    numlens.compare = _compare
    main()
