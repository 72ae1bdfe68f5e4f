"""Store one small file of each kind as release 17f4315 writes it, and note what each holds.

    git worktree add --detach ../release 17f4315 && cd ../release
    PYTHONPATH=. python PATH/TO/tests/released/make_17f4315.py

This runs with that release's code, whose internal modules it uses. What it wrote is never edited.
"""

import contextlib
import io
import json
import os
import runpy
import shutil
import tempfile
from pathlib import Path

import numpy as np

import numlens
from numlens.experiments.preparation import Size
from numlens.experiments.vectors import keep_vector
from numlens.neurons.catalogue import CatalogueSize
from numlens.neurons.dissociating import HeldOut
from numlens.neurons.sorting import Sorting
from numlens.scales import embedding, measuring, stored
from numlens.store import cache

HERE = Path(__file__).parent
surface = runpy.run_path(str(HERE / "surface.py"))

BARE = numlens.Prompt(examples=False)
CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
#: A slide for each key of a link that has since been renamed.
SLIDES = [
    "/tour?step=2&tour_a=900+cm&tour_b=2+m&model=smollm2",
    "/scales?scales_view=ranking&scale=quantities&model=smollm2",
    "/versus?versus_view=one+study&model=smollm2",
    "/multiplication?multiplication_view=many+products&against=carries&model=smollm2",
    "/models?models_view=saved+work&model=smollm2",
]


def save_studies(model):
    direct = numlens.sweep(model, n=12, prompt=BARE)
    numlens.sweep(model, "metric-mass", 3, prompt=BARE, shift={"unit": 2})
    table = numlens.read_pairs_text("first,second,truth\n3 m,2 km,second\n5 g,1 kg,first\nx,1 m,first")
    numlens.sweep(model, table, prompt=BARE, title="my pairs")
    numlens.rename_saved("my pairs", "For Tuesday")
    numlens.spelling_study(model, "m, km", 2, prompt=BARE)
    numlens.conversion(model, prompt=BARE)

    shutil.copytree(surface["MODEL"], "chat")
    Path("chat/chat_template.jinja").write_text(CHAT_TEMPLATE)
    chat_model = numlens.load("chat", device="cpu", dtype="float32")
    numlens.mending(chat_model, [direct], n=2, prompt=numlens.Prompt(examples=False, think=3))


def save_subspaces(model):
    size = Size(20, 1, {"metric-length": 3}, sorting=Sorting(9, 3, 0, (5,)))
    subspaces = numlens.prepare(model, BARE, size, layer=2).subspaces
    numlens.measure_use(model, subspaces, 2, dial_pairs=2, directions=1)
    numlens.map_decision(model, 2, probed=30, layers=(2,), prompt=BARE)
    plan = numlens.Plan(2, rank=12, families=20, steps=0)
    numlens.train_subspaces(model, plan, n=30, controls=False, prompt=BARE)
    numlens.scan_subspaces(model, plan, layers=[1], n=30, prompt=BARE)
    numlens.compare_rivals(model, plan, ["two cues", "two globals"], seeds=1, n=30, controls=0, prompt=BARE)
    numlens.transfer_matrix(model, plan, ["time", "volume"], n=30, prompt=BARE)
    numlens.random_weights_control(model, plan, n=30, prompt=BARE)


def save_neurons(model):
    numlens.dissociate(model, prompt=BARE, size=HeldOut(2, 1, 1, 1))
    numlens.build_catalogue(model, "addition", CatalogueSize(**surface["ATLAS"]))


def save_multiplication(model):
    numlens.study_products([(model, "text")], numlens.ProductSet(3)).save()
    numlens.probe_strategies(model, n=2)
    numlens.study_adapters(model, numlens.AdapterPlan(traces=2, tests=2, runs=2, rank=1, batch=1))


def save_talk(home):
    talk = numlens.Talk("Released")
    for link in SLIDES:
        talk = talk.pinned(numlens.open_view(link))
    talk.worded(0, "In my own words.").save(home / "talks" / "current.json")


def stop_after_a_shard(stage, done, total):
    if done:
        raise numlens.Cancelled("Left unfinished")


def save_the_rest(model, home):
    """Returns the file of the scales, which no store lists."""
    np.save(vector := io.BytesIO(), np.linspace(-1, 1, 32))
    keep_vector(vector.getvalue(), "steering.npy")
    with contextlib.suppress(numlens.Cancelled):
        numlens.sweep(model, n=20, prompt=BARE, title="unfinished", progress=stop_after_a_shard)
    scale = numlens.make_scale(levels="poor,fair,good,superb", topics="hotel,film")
    return stored.save([measuring.measure(embedding.ResidualEmbedder(model), scale)], home)


def main(folder):
    surface["place_model"](folder)
    home = folder / "home"
    os.environ["NUMLENS_HOME"] = str(home)
    os.environ["NUMLENS_CACHE"] = "off"
    model = numlens.load(surface["MODEL"], device="cpu", dtype="float32")
    for save in (save_subspaces, save_studies, save_neurons, save_multiplication):
        save(model)
    save_talk(home)
    scales = save_the_rest(model, home)

    opened = {saved.path: surface["opened_whole"](saved) for saved in numlens.list_saved()}
    opened[scales] = stored.load(scales)
    lines = [
        f"{json.dumps(path.relative_to(home).as_posix())}: {json.dumps(surface['contents'](held), ensure_ascii=False)}"
        for path, held in sorted(opened.items())
    ]
    del os.environ["NUMLENS_CACHE"]
    margin = numlens.compare(model, "3 km", "20 m", prompt=BARE).margin
    cache._open(home / "cache").close()

    out = HERE / "17f4315"
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(home, out / "home", ignore=shutil.ignore_patterns("*.lock"))
    (out / "contents.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (out / "margins.json").write_text(json.dumps({"cached": margin}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(Path(scratch))
