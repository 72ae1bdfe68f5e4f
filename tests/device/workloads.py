"""Every study on a device, against the CPU. `python -m benchmarks.gpu` runs this, with no network and no conftest.

NUMLENS_TEST_DEVICE names the device, which is by default the stand-in for a GPU.
"""

import os
import threading

import numpy as np
import pytest
import torch
from multiplication import tiny_multimodal
from tiny import SMALL
from vouching import vouch_for_prepared

import numlens
from benchmarks import random_model
from numlens.analyses.families.dissociating import HeldOut
from numlens.analyses.families.sorting import Sorting
from numlens.analyses.multiplication.problems import Problem
from numlens.analyses.multiplication.stimuli import Sound, stimulus
from numlens.analyses.neurons.catalogue import CatalogueSize
from numlens.analyses.prepare.study import Size
from numlens.analyses.strategies.adapters import ADAPTERS, AdapterTraining
from numlens.core import scheduler, tasks
from numlens.engine.traces import NodeEdit
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins
from numlens.task.writing import write_replies

DEVICE = os.environ.get("NUMLENS_TEST_DEVICE", "standin:0")
if DEVICE.startswith("standin"):
    import benchmarks.stand_in  # noqa: F401

PAIR = ("110 cm", "1.2 m")
BARE = numlens.Prompt(examples=False)
PLAN = numlens.Plan(2, rank=12, families=20, steps=1)


@pytest.fixture(scope="module", autouse=True)
def own_home_and_short_searches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMLENS_HOME", str(tmp_path_factory.mktemp("home")))
        # On the stand-in, every operation goes through Python.
        patch.setattr("numlens.analyses.subspaces.fitting._TANGENT_STEPS", 3)
        patch.setattr("numlens.analyses.subspaces.interchanges._CANDIDATES", 20_000)
        yield


@pytest.fixture(scope="module")
def both():
    """The model on the device and on the CPU. Both use what was fitted on the device."""
    models = [numlens.load(SMALL, device=device, dtype="float32") for device in (DEVICE, "cpu")]
    size = Size(20, 1, {"metric-length": 3}, sorting=Sorting(9, 3, 0, (5,)))
    vouch_for_prepared(numlens.prepare(models[0], BARE, size, layer=2))
    return models


@pytest.mark.skipif(DEVICE == "cpu", reason="the CPU is the host")
def test_the_device_refuses_what_cuda_does():
    there = torch.ones(2, device=DEVICE)
    for slip in (lambda: there + torch.ones(2), there.numpy, lambda: there.normal_(generator=torch.Generator())):
        with pytest.raises((RuntimeError, TypeError)):
            slip()


def edited(model, **edits):
    result = numlens.compare(model, *PAIR, prompt=BARE, **edits)
    return [result.margin, result.edited.margin, *result.control.margins]


def panels(model):
    result = numlens.compare(model, *PAIR, prompt=BARE)
    effects = [part.effect for part in (*result.neurons, *result.heads, *result.heuristics.families)]
    read = result.activations("blocks.1.hook_resid_post").at("blocks.1.hook_resid_post", "decision")
    return [result.greedy, *effects, *result.flow().effects[1], *result.flow(steps=2).effects[1], *read.tolist()]


def adapter(model):
    trained = numlens.train_adapter(model, AdapterTraining("columnar", 0, 2, 2, 2, 1, 1e-3))
    ADAPTERS.delete(trained.name)  # or the other device would reopen it
    return trained.about.losses


STUDIES = {
    "panels": panels,
    "cues": lambda m: edited(m, shift={"unit": 2}, remove="number") + edited(m, swap={"unit": ("5 km", "3 mm")}),
    "repair": lambda m: edited(m, repair=True),
    "switches": lambda m: edited(m, ablate="1.3", silence="unit", heads="2.1", patch=(1, "second-unit", None)),
    "own vector": lambda m: edited(m, edits=numlens.Edit("blocks.1.hook_resid_pre", 0, add=torch.ones(32))),
    "tipping": lambda m: numlens.tipping_point(m, *PAIR, prompt=BARE).rows["margin"].tolist(),
    "clamp": lambda m: edited(m, clamp="1.3@first-unit=2"),
    "locate": lambda m: (
        numlens.locate(m, [(f"{numeral} cm", "3 m") for numeral in (2, 45, 70, 900)], prompt=BARE)
        .flow["effect"]
        .tolist()
    ),
    "geometry": lambda m: numlens.geometry(m, "cm, m", prompt=BARE, again=True).rows["numeral_r2"].tolist(),
    "sweep": lambda m: list(numlens.sweep(m, n=4, prompt=BARE, shift={"unit": 2}).rows["edited_margin"]),
    "spellings": lambda m: list(numlens.respell(m, *PAIR, prompt=BARE).rows["margin"]),
    "spelling study": lambda m: numlens.spelling_study(m, n=2, prompt=BARE).sentence,  # the conversion test's scorer
    "stump": lambda m: numlens.stump(m, tries=1, prompt=BARE, study=numlens.sweep(m, n=24, prompt=BARE)).sentence,
    "dissociation": lambda m: [
        row.weight.value for row in numlens.dissociate(m, prompt=BARE, size=HeldOut(2, 1, 1, 1)).weights
    ],
    "maps": lambda m: numlens.map_decision(m, 3, probed=30, layers=(2,), prompt=BARE).sentence("unit"),
    "use": lambda m: numlens.measure_use(
        m, numlens.compare(m, *PAIR, prompt=BARE, repair=True).fitted.subspaces, 3
    ).sentence("unit"),
    "rivals": lambda m: (
        numlens.compare_rivals(m, PLAN, ["two cues", "two globals"], seeds=1, n=30, controls=0, prompt=BARE).sentence
    ),
    "random weights": lambda m: numlens.random_weights_control(m, PLAN, n=30, prompt=BARE).sentence,
    "comparison atlas": lambda m: len(
        numlens.build_catalogue(m, size=CatalogueSize(40, 20, 4, 2, 4), prompt=BARE, again=True).table
    ),
    "arithmetic atlas": lambda m: len(
        numlens.build_catalogue(m, "addition", CatalogueSize(40, 20, 4, 2, 4), again=True).table
    ),
    "arithmetic": lambda m: numlens.solve(m, "12+7=").sentence,
    "scales": lambda m: numlens.analyse_layers(m, numlens.make_scale(levels="a,b,c,d", topics="hotel,film")).sentence,
    "product": lambda m: numlens.multiply(m, 47, 36).reply,
    "strategy probe": lambda m: numlens.probe_product(m, 47, 36).sentence,
    "adapter": adapter,
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_what_the_cpu_gives(both, name):
    there, here = map(STUDIES[name], both)
    assert there == pytest.approx(here, abs=2e-3)


def test_a_model_thinks_and_replies_as_on_the_cpu(tmp_path):
    folder = random_model.save(tmp_path, random_model.NARROW | {"num_hidden_layers": 3}, "cpu", "float32")
    models = [numlens.load(folder, device=device, dtype="float32") for device in (DEVICE, "cpu")]
    thinking = numlens.Prompt(examples=False, think=4)
    there, here = (numlens.compare(model, *PAIR, prompt=thinking) for model in models)
    assert there.thinking.text == here.thinking.text
    assert there.margin == pytest.approx(here.margin, abs=1e-3)
    there, here = (write_replies(model, BARE, [numlens.read_pair(*PAIR)], limit=8) for model in models)
    assert there == here


@pytest.mark.parametrize(
    ("save", "medium", "shown"),
    [
        (tiny_multimodal.save_seeing, "image", stimulus(Problem(7, 8), "image", None)),
        (tiny_multimodal.save_hearing, "audio", Sound(np.sin(np.arange(8000, dtype=np.float32)), 16_000)),
    ],
)
def test_a_model_sees_and_hears_as_on_the_cpu(tmp_path, monkeypatch, save, medium, shown):
    monkeypatch.setattr(tiny_multimodal, "SMOL", SMALL)  # a tokenizer that needs no download
    folder = save(tmp_path)
    there, here = (numlens.load_multimodal(folder, medium, device=d, dtype="float32") for d in (DEVICE, "cpu"))
    assert numlens.multiply_own(there, shown).reply == numlens.multiply_own(here, shown).reply


def test_a_job_pauses_for_a_visitor_in_the_middle_of_a_backward_pass(both):
    model = both[0]
    waiting, went_on, visitor_is_in = (threading.Event() for _ in range(3))
    threads = set()

    def job(_):
        (placed,) = run(model, [ask(model, BARE, numlens.read_pair(*PAIR))])
        with torch.enable_grad():
            push = model.tensor([0.0] * 32).requires_grad_()
            margin = edited_margins(model, [(placed, [NodeEdit(0, placed.site, push.add)])]).sum()
            margin.register_hook(lambda _: (waiting.set(), visitor_is_in.wait(30), None)[-1])
            push.register_hook(lambda _: (threads.add(threading.get_ident()), went_on.set())[-1])
            threads.add(threading.get_ident())
            margin.backward()

    task = tasks.start("backward", job)
    assert waiting.wait(30), task.error
    with scheduler.turn():
        visitor_is_in.set()
        assert not went_on.wait(0.5)
    task.wait()
    assert went_on.is_set()
    assert len(threads) == 1, "it would wait on the device's one thread, which visitors' gradients need too"
