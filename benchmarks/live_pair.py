"""A new pair and a toggled edit, against TransformerLens's `run_with_cache` on the four whole sequences.

Both use the same model, device and dtype, on the same fresh pairs, in turn, with the result cache off. The
peer gets its own copy of the weights, loaded after NumLens's memory has been measured.
"""

import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import typer

import numlens
from numlens.comparison.results import Order


@contextmanager
def timing(times: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times.append(time.perf_counter() - start)


def load_peer(model: numlens.Model) -> Any:
    from transformer_lens.model_bridge import TransformerBridge
    from transformers import AutoModelForCausalLM

    dtype, device = getattr(torch, model.identity.dtype), model.identity.device
    network = AutoModelForCausalLM.from_pretrained(model.checkpoint.folder, dtype=dtype).to(device)
    return TransformerBridge.boot_transformers(model.name, hf_model=network, dtype=dtype, device=device)


@torch.no_grad()
def peer_margin(bridge: Any, order: Order, device: str) -> float:
    """The peer's time leaves out the lens, which it would compute from this cache."""
    totals = []
    for answer in order.answer_ids:
        logits, _ = bridge.run_with_cache(torch.tensor([order.prompt_ids + answer], device=device))
        steps = logits[0, len(order.prompt_ids) - 1 : -1].float().log_softmax(-1)
        totals.append(float(steps[range(len(answer)), answer].sum()))
    return totals[0] - totals[1]


def main(
    model: str = numlens.DEFAULT_MODEL, pairs: int = 3, device: str | None = None, dtype: str | None = None
) -> None:
    os.environ["NUMLENS_CACHE"] = "off"
    loaded = numlens.load(model, device=device, dtype=dtype)
    warm_up, *fresh = ((pair.first.text, pair.second.text) for pair in numlens.Recipe(seed=7).pairs(1 + pairs))

    whole = numlens.compare(loaded, *warm_up, shift={"unit": 2})
    whole.to_dict(control=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    weights = sum(weight.numel() * weight.element_size() for weight in loaded.network.parameters())

    bridge = load_peer(loaded)
    peer_margin(
        bridge, Order(whole.orders[0].prompt_ids[-8:], whole.orders[0].answer_ids, (0, 0), -1), loaded.identity.device
    )
    times: dict[str, list[float]] = {"pair": [], "toggle": [], "neurons": [], "transformer_lens": []}
    disagreement = 0.0
    for a, b in fresh:
        with timing(times["pair"]):
            result = numlens.compare(loaded, a, b, shift={"unit": 2})
        with timing(times["toggle"]):
            assert result.edited
        with timing(times["neurons"]):
            assert result.neurons
        with timing(times["transformer_lens"]):
            margins = [peer_margin(bridge, order, loaded.identity.device) for order in result.orders]
        disagreement = max(
            disagreement, *(abs(m - order.margin) for m, order in zip(margins, result.orders, strict=True))
        )

    median = {name: statistics.median(values) for name, values in times.items()}
    report = {
        "model": vars(loaded.identity),
        "seconds": times,
        "times_faster_than_transformer_lens": median["transformer_lens"] / median["pair"],
        "toggle_as_share_of_pair": median["toggle"] / median["pair"],
        "largest_disagreement_nats": disagreement,
        "weights_gb": weights / 1e9,
        "peak_gb_beyond_weights": (peak - weights) / 1e9,
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    typer.run(main)
