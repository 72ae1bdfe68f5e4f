"""A pair and one layer's DAS at the published size, on random weights of Qwen3-4B's shape. The targets are an H100's.

The weights are saved to a temporary folder, 8 GB, and loaded as any model is. Only a tokenizer is downloaded.
"""

import json as jsonlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import torch
import typer
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from typer import Option

import numlens
from benchmarks import table
from benchmarks.session import FEWEST_FAMILIES, PROMPT, Session, hardware_line, scratch_home, texts, timed
from benchmarks.table import Row
from numlens.analyses.subspaces.plan import BATCH
from numlens.cli import options
from numlens.cli.output import progress_bars
from numlens.engine import hardware
from numlens.errors import NumLensError

#: It writes a digit as a token, as Qwen's does.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
QWEN3_4B: dict[str, Any] = {
    **{"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "vocab_size": 151_936},
    **{"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "tie_word_embeddings": True},
}
SHRUNKEN = QWEN3_4B | {
    **{"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "vocab_size": 49_152},
    **{"num_attention_heads": 4, "num_key_value_heads": 1, "head_dim": 8},
}
#: 20,000 training pairs, at about seven a family; one pass over as many interventions; 1,000 tests.
PUBLISHED = {"rank": 1024, "families": 20_000 // 7, "steps": 20_000 // BATCH, "n": 1000}
SMALL = {"rank": 8, "families": FEWEST_FAMILIES, "steps": 2, "n": 30}


def random_network(shape: dict[str, Any], device: str, dtype: str) -> Any:
    torch.manual_seed(0)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(AutoConfig.for_model("qwen3", **shape), dtype=getattr(torch, dtype))


def _saved(folder: Path, shape: dict[str, Any], device: str, dtype: str) -> str:
    random_network(shape, device, dtype).save_pretrained(folder)
    AutoTokenizer.from_pretrained(TOKENIZER).save_pretrained(folder)
    torch.cuda.empty_cache()
    return str(folder)


def _against(target: float | None, work: str, seconds: float, size: str) -> Row:
    if target is None:
        return Row(work, seconds, f"shrunken; {size}")
    return Row(work, seconds, size, "the target", target, seconds / target, "share", ("at most", 1))


def rows(session: Session, shrunken: bool) -> Iterator[Row]:
    model, size = session.model, SMALL if shrunken else PUBLISHED
    times = [timed(partial(numlens.compare, model, *texts(pair)))[0] for pair in session.fresh(session.rounds)]
    yield _against(None if shrunken else 0.05, "A new pair", median(times), f"median of {session.rounds}")
    plan = numlens.Plan(model.layers // 2, rank=size["rank"], families=size["families"], steps=size["steps"])
    with progress_bars() as progress:
        seconds, found = timed(
            partial(numlens.train_subspaces, model, plan, n=size["n"], controls=False, prompt=PROMPT, progress=progress)
        )
    about = (
        f"layer {plan.layer}, rank {plan.rank:,}, {found.about.pairs:,} pairs, {plan.steps:,} steps of {BATCH}, "
        f"{size['n']:,} tests of each mix, and the repair's"
    )
    yield _against(None if shrunken else 300, "DAS at one layer, trained and tested", seconds, about)


def main(
    shrunken: Annotated[bool, Option("--shrunken", help="A tiny shape and size, to try this out on a CPU.")] = False,
    rounds: Annotated[int, Option(min=1)] = 21,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    try:
        device = hardware.choose_device(device)
        dtype = hardware.choose_dtype(device, dtype)
    except NumLensError as error:
        raise typer.BadParameter(str(error)) from None
    if device == "cpu" and not shrunken:
        raise typer.BadParameter("At its full size this takes days on a CPU. Run it on a GPU, or add --shrunken.")
    with scratch_home(cache=True) as folder:
        name = _saved(folder / "random-qwen3", SHRUNKEN if shrunken else QWEN3_4B, device, dtype)
        model, found = numlens.load(name, device=device, dtype=dtype), []
        line = hardware_line(model).replace(name, f"A random Qwen3 of {model.checkpoint.parameters:,} parameters")
        if not json:
            print(f"{line}\n\n{table.heading()}", flush=True)
        for row in rows(Session(model, rounds), shrunken):
            found.append(row.to_dict())
            if not json:
                print(row.line(), flush=True)
    if json:
        print(jsonlib.dumps({"hardware": line, "rows": found}))


if __name__ == "__main__":
    typer.run(main)
