"""The `numlens` command, noting the engine's time for each new pair and edit in the file that is named first."""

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
    start, result = time.perf_counter(), work()
    if not scheduler.in_background():
        with LOG.open("a") as log:
            print(json.dumps([f"{kind} {text}", time.perf_counter() - start]), file=log)
    return result


@cache
def _time_edits() -> None:
    from numlens.analyses.compare.live import LivePair

    edited = LivePair.edited

    def timed(live: Any, *given: Any) -> Any:
        return _noted("edit", live.pair.second.text, lambda: edited(live, *given))

    LivePair.edited = timed  # type: ignore[method-assign,assignment]


def _compare(model: Any, a: str, b: str, **options: Any) -> Any:
    from numlens.analyses.compare.study import compare  # torch is imported no sooner than in the app itself

    _time_edits()
    return _noted("pair", b, lambda: compare(model, a, b, **options))


if __name__ == "__main__":
    LOG = Path(sys.argv.pop(1))
    numlens.compare = _compare
    main()
