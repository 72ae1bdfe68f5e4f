"""Freeze release 09ed79f: its saved work on a tiny model, and what its commands and results hold.

    git worktree add ../release 09ed79f && cd ../release && PYTHONPATH=. python PATH/TO/tests/released/make.py

This runs with the release's code, whose internal modules it uses. Run make_surface.py afterwards.
"""

import contextlib
import os
import runpy
import shutil
import tempfile
from pathlib import Path

import torch
from numlens.preparation import Size
from tokenizers import ByteLevelBPETokenizer, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

import numlens
import numlens.figures
from numlens.arithmetic.task import ArithmeticTask
from numlens.multiplication.strategies import library, traces
from numlens.neurons import catalogue
from numlens.scales import measuring, residuals, stored
from numlens.store import cache, files
from numlens.subspaces import findings

HERE = Path(__file__).parent
surface = runpy.run_path(str(HERE / "surface.py"))


def save_model(folder):
    words = ByteLevelBPETokenizer()
    words.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    texts = [numlens.Prompt().question("1 mm cm km m", "2 m")[0], *(traces.trace(k, 47, 36) for k in traces.KINDS)]
    words.train_from_iterator(texts, vocab_size=400, min_frequency=1, special_tokens=["<end>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, eos_token="<end>")
    shape = {"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 4, "num_attention_heads": 4}
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0, "tie_word_embeddings": True}
    torch.manual_seed(0)
    config = LlamaConfig(**shape, **ids, num_key_value_heads=2, initializer_range=0.2)
    LlamaForCausalLM(config).bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def stop_after_a_shard(stage, done, total):
    if done:
        raise numlens.Cancelled("Left unfinished")


def save_the_rest(model, home):
    """The kinds that no command makes, and a small cache."""
    scale = numlens.make_scale(levels="poor,fair,good,superb", topics="hotel,film")
    stored.save([measuring.measure(residuals.ResidualEmbedder(model), scale)], home)
    view = numlens.surrogates(numlens.sweep(model, n=30)).view()
    numlens.Talk("Released").pinned(view).worded(0, "In my own words.").save(home / "talks" / "current.json")
    with contextlib.suppress(numlens.Cancelled):
        numlens.sweep(model, n=20, title="unfinished", progress=stop_after_a_shard)
    os.environ["NUMLENS_HOME"] = "small"
    margin = numlens.compare(model, "3 km", "20 m", prompt=numlens.Prompt(examples=False)).margin
    cache._open(Path("small/cache")).close()
    return {"cached": margin}


def opened(home):
    def finding(path):
        return files.load_json(path, "findings", getattr(findings, path.name.split("-")[1].title()))

    readers = {
        "fitted/subspaces-*": numlens.Subspaces.load,
        "subspaces/*": numlens.Subspaces.load,
        "fitted/findings-*": finding,
        "fitted/atlas-*": numlens.Atlas.load,
        "fitted/catalogue-*": numlens.Catalogue.load,
        "studies/*/study.parquet": numlens.Study.load,
        "scales/*": stored.load,
        "multiplication/*": numlens.load_product_study,
        "strategies/probe-*": lambda path: files.load_json(path, "probe", library.Probe),
        "strategies/adapters-*": lambda path: files.load_json(path, "adapters", library.AdapterStudy),
        "adapters/*/*.safetensors": numlens.Adapter.load,
        "talks/*": numlens.Talk.load,
    }
    return {
        path.relative_to(home).as_posix(): surface["contents"](read(path))
        for pattern, read in readers.items()
        for path in sorted(home.glob(pattern))
    }


def main(folder):
    if not (HERE / surface["MODEL"]).exists():
        save_model(HERE / surface["MODEL"])
    surface["place_model"](folder)
    os.environ["NUMLENS_HOME"] = str(home := folder / "home")
    model = numlens.load(surface["MODEL"], device="cpu", dtype="float32")
    numlens.prepare(model, size=Size(families=30, steps=2, tests={"metric-length": 6}), layer=2)
    ArithmeticTask.sizes["quick"] = catalogue.Size(**surface["ATLAS"])
    numlens.build_atlas(model, "addition", "quick")

    write = surface["write"]
    write("keys", {command: surface["printed_keys"](command, home) for command in surface["COMMANDS"]})
    for command in surface["SLOW_COMMANDS"]:
        surface["printed_keys"](command, home)
    found, seen = {}, set()
    for result in surface["RESULTS"]:
        found |= surface["attributes"](eval(result, {"numlens": numlens, "model": model}), result, seen)
    write("attributes", found)
    write("margins", save_the_rest(model, home))
    write("contents", opened(home))
    shutil.rmtree(HERE / "home", ignore_errors=True)
    shutil.copytree(home, HERE / "home", ignore=shutil.ignore_patterns("*.lock", "cache"))
    shutil.copytree("small/cache", HERE / "home" / "cache")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(Path(scratch))
