"""Thirty visitors at once, on a real public server."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

import numlens
from benchmarks.visitors import own_link, visit, wait_for_model


def alone(model, link):
    return numlens.compare(
        model,
        link["a"],
        link["b"],
        shift={cue: float(link[f"{cue}_shift"]) for cue in ("number", "unit") if f"{cue}_shift" in link},
        remove=[cue for cue in ("number", "unit") if link.get(cue) == "remove"],
        swap={"unit": (link["from_a"], "2 mm")} if "from_a" in link else None,
        repair="repair" in link,
    )


def test_thirty_visitors_each_see_their_own_result(serve, llama, no_cache):
    port = urlsplit(serve("--public", f"--model={llama.name}", "--dtype=float32", "--device=cpu")).port
    wait_for_model(port)
    links = [own_link(visitor) for visitor in range(30)]
    with ThreadPoolExecutor(len(links)) as pool:
        pages = list(pool.map(lambda link: visit(port, link), links))
    for link, seen in zip(links, pages, strict=True):
        expected = alone(llama, link)
        shown = {label: value.replace("\\", "") for label, value in seen.metrics.items()}
        assert float(shown["Margin"]) == pytest.approx(expected.margin, abs=0.006)
        assert link["a" if expected.margin > 0 else "b"] in seen.findings[0]
        if expected.edited:
            assert float(shown["Edited"]) == pytest.approx(expected.edited.margin, abs=0.006)
        else:
            assert "Edited" not in seen.metrics
        assert not [alert for alert in seen.alerts if "busy" in alert or "failed" in alert]
