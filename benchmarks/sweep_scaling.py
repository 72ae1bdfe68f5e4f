"""A sweep's time and peak memory at n and at 10 n rows, each in a fresh process.

The model is a tiny random Llama by default, so that the runner's own costs are as large a share as they can be.
"""

import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import typer


def save_tiny(folder: Path) -> str:
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def measure(model: str, n: int, home: str) -> dict[str, float]:
    os.environ["NUMLENS_HOME"] = home
    import numlens

    loaded = numlens.load(model)
    numlens.sweep(loaded, numlens.Recipe(seed=n + 1), 36)
    start = time.perf_counter()
    numlens.sweep(loaded, numlens.Recipe(seed=n), n)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"n": n, "seconds": seconds, "peak_gb": peak / 1e9}


def main(model: str | None = None, n: int = 360) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        model = model or pool.apply(save_tiny, (Path(scratch) / "model",))
        small, large = (pool.apply(measure, (model, size, scratch)) for size in (n, 10 * n))
    ratios = {"time_ratio": large["seconds"] / small["seconds"], "memory_ratio": large["peak_gb"] / small["peak_gb"]}
    print(json.dumps({"runs": [small, large], **ratios}, indent=2))


if __name__ == "__main__":
    typer.run(main)
