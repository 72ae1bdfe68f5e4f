"""The `numlens` command, noting how long the engine takes for each comparison in the file that is named first."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numlens
from numlens.cli import main


def _compare(model: Any, a: str, b: str, **options: Any) -> Any:
    from numlens.experiments.compare import compare  # torch is imported no sooner than in the app itself

    start = time.perf_counter()
    result = compare(model, a, b, **options)
    with LOG.open("a") as log:
        print(json.dumps([b, time.perf_counter() - start]), file=log)
    return result


if __name__ == "__main__":
    LOG = Path(sys.argv.pop(1))
    numlens.compare = _compare
    main()
