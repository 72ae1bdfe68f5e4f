"""The pipeline on tiny and planted models, against plain transformers with hooks."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import save_tiny, untouched

import numlens
from numlens.analyses.arithmetic.answers import spell
from numlens.analyses.neurons import ablation, attribution, operands, pipeline
from numlens.analyses.neurons.catalogue import CATALOGUES, Catalogue, CatalogueSize, Subject, find_catalogue
from numlens.analyses.neurons.study import build_catalogue, inspect_neuron, knock_out, open_task
from numlens.analyses.neurons.task import fixed_plan
from numlens.core.jobs import Job
from numlens.errors import Cancelled, InputError, StoredFileError
from numlens.fitted.atlas import ATLASES
from numlens.progress import silent
from numlens.task.questions import ask

SMALL = CatalogueSize(prompts=150, kept=24, patched=18, patching_prompts=4, tests=10, families=20)


def plain_logits(network, ids, site, change):
    """The last token's logits, with `change(layer, neurons)` applied at one position."""

    def hook(layer):
        def changed(_, given):
            values = given[0].clone()
            values[0, site] = change(layer, given[0][0, site])
            return (values,)

        return changed

    outputs = [module for name, module in network.named_modules() if name.endswith(("down_proj", "dense_4h_to_h"))]
    with ExitStack() as stack:
        for layer, module in enumerate(outputs):
            stack.enter_context(module.register_forward_pre_hook(hook(layer)))
        return network(torch.tensor([ids])).logits[0, -1]


@pytest.fixture(scope="module")
def addition(llama):
    return build_catalogue(llama, "addition", SMALL, again=True)


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_batched_gradients_equal_plain_ones(models, architecture):
    model = models(architecture)
    task, network = open_task(model, "addition"), untouched(model)
    problems = task.tests(3, 0)
    decisions = [decision for row in task.run(problems) for decision in row]
    for decision, slopes in zip(decisions, attribution.lead_gradients(model, task.read, decisions, 1), strict=True):
        problem = problems[decision.prompt]
        ids = spell(model, problem.prompt, problem.whole_part).ids[: -1 - decision.place]
        nudges = torch.zeros(model.layers, model.neurons, requires_grad=True)
        logits = plain_logits(network, ids, -1, lambda layer, values, nudges=nudges: values + nudges[layer])
        (logits[decision.tokens[0]] - logits[task.vocabulary].mean()).backward()
        assert torch.allclose(slopes, nudges.grad[1:], atol=1e-4)


def test_a_knock_out_equals_plain_mean_ablation(llama):
    catalogue, task, network = build_catalogue(llama, size=SMALL), open_task(llama), untouched(llama)
    held = torch.zeros(llama.layers, llama.neurons, dtype=torch.bool)
    held[catalogue.table["layer"][:12].tolist(), catalogue.table["index"][:12].tolist()] = True
    leads = []
    for pair in numlens.Recipe(seed=3).pairs(8, "test"):
        question = ask(llama, numlens.Prompt(), pair)
        ids = question.prompt_ids + question.answer_ids[0][: question.shared]
        for change in (lambda _, values: values, lambda at, values: torch.where(held[at], task.silenced[at], values)):
            first, second = plain_logits(network, ids, question.site, change)[question.decision_tokens].tolist()
            leads.append(first - second if pair.truth == "first" else second - first)
    before, after = np.reshape(leads, (-1, 2)).T
    found = knock_out(llama, top=12, n=8, seed=3)
    assert (found.accuracy.value, found.ablated_accuracy.value) == ((before > 0).mean(), (after > 0).mean())
    assert found.lead_change.value == pytest.approx((after - before).mean(), abs=1e-5)
    assert abs(found.lead_change.value) > 1e-4


def test_only_planted_neurons_have_an_effect_and_they_alone_are_faithful(llama, tmp_path, fresh_home):
    planted, network = np.array([(0, 1, 5), (0, 1, 30), (0, 2, 11)]), untouched(llama)
    for layer, block in list(enumerate(network.model.layers))[1:]:
        block.mlp.down_proj.weight *= 20 * torch.isin(
            torch.arange(48), torch.tensor(planted[planted[:, 1] == layer, 2])
        )
    network.save_pretrained(save_tiny("llama", tmp_path / "planted"))
    model = numlens.load(tmp_path / "planted", device="cpu", dtype="float32")
    build_catalogue(model, size=CatalogueSize(12, 4, 3, 2, 2, families=20))
    task, job = open_task(model), Job(tmp_path, silent)
    baselines, effects = pipeline.Sample(job, task, *task.sample(12, 0)).effects()
    assert np.argwhere(effects[0]).tolist() == planted[:, 1:].tolist()
    plan = fixed_plan("planted", planted)
    (found,), faithful = ablation.evaluate(job, task, task.tests(25, 0), 0, [plan], (planted, baselines))
    assert (faithful.kept.value, faithful.random.value) == pytest.approx((1, 0), abs=0.02)
    assert found.random_lead_change.value == pytest.approx(0, abs=1e-6)
    assert found.lead_change.high - found.lead_change.low > 1e-4


def test_attribution_ranks_neurons_as_real_patching_does(addition):
    assert addition.findings.rank_correlation.n == addition.table["patched"].notna().sum() == 18
    assert addition.findings.rank_correlation.value > 0.9
    assert pipeline.rank_correlation(np.arange(9.0), -(np.arange(9.0) ** 3)).value == pytest.approx(-1)


def test_a_control_has_as_many_other_neurons_in_each_layer():
    rng = np.random.default_rng(0)
    chosen, among = rng.random((2, 5, 60)) < [[[0.1]], [[0.6]]]
    for drawn in (ablation.as_many(chosen, rng), ablation.as_many(chosen, rng, among)):
        assert (drawn.sum(1) == chosen.sum(1)).all()
        assert not (drawn & chosen).any()
    assert not (drawn & ~among).any()


def test_a_stored_profile_holds_the_real_activations(llama, addition, tmp_path):
    addition.save(tmp_path / "atlas.safetensors")
    stored = Catalogue.load(tmp_path / "atlas.safetensors")
    assert stored.about == addition.about
    row = int(stored.select(place="tens").index[0])
    entry, profile, task = stored.table.loc[row], stored.profile(row), open_task(llama, "addition")
    problems = task.sample(SMALL.prompts, 0)[0]
    decisions = (decision for own in task.run(problems) for decision in own if decision.place == 1)
    real = {str(problems[d.prompt]): float(d.neurons[entry["layer"], entry["index"]]) for d in decisions}
    step = np.ptp(list(real.values())) / 15
    assert dict(zip(profile.prompts, profile.activations, strict=True)) == pytest.approx(real, abs=0.55 * step)
    assert profile.examples[0][0] in (min(real, key=real.get), max(real, key=real.get))
    live = inspect_neuron(llama, entry["neuron"], "addition")
    assert {token for token, _ in [*profile.promotes, *live.promotes]} <= set("0123456789")
    assert abs(live.examples[0][1]) == max(map(abs, live.activations))


def test_a_knock_out_by_prompt_takes_the_neurons_whose_rule_it_satisfies(llama, addition):
    task, taken = open_task(llama, "addition"), 0
    plans = task.plans(addition)
    for problem in task.tests(20, 0):
        variables, rows = np.array([problem.variables]), addition.table
        own = [row for row in rows.index if (r := addition.rule_of(row)) and operands.satisfied(r, variables)[0]]
        assert plans["prompt"].choose(problem).tolist() == rows.loc[own, ["place", "layer", "index"]].values.tolist()
        strongest = rows.loc[own].groupby("rule")["effect"].agg(["sum", "size"]).nlargest(1, "sum")
        assert len(plans["heuristic"].choose(problem)) == strongest["size"][strongest["sum"] > 0].sum()
        taken += len(own)
    assert taken > 0
    assert knock_out(llama, "addition", by="prompt", n=SMALL.tests) == addition.findings.knockouts[2]


def test_a_cancelled_build_resumes_to_the_same_atlas(llama, addition, fresh_home, monkeypatch):
    def stop(stage, done, total):
        if stage.startswith("Confirming"):
            raise Cancelled

    with pytest.raises(Cancelled):
        build_catalogue(llama, "addition", SMALL, progress=stop)
    assert find_catalogue(Subject(llama.identity, "addition")) is None
    monkeypatch.setattr(pipeline.Sample, "_shard", lambda *_: pytest.fail("a finished shard was run again"))
    resumed = build_catalogue(llama, "addition", SMALL)
    assert (resumed.digest, resumed.findings) == (addition.digest, addition.findings)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"top": 25}, "from 1 to 24"),
        ({"top": 2, "neuron": "2.1"}, "one thing at a time"),
        ({"neuron": "9.1"}, "no neuron 9.1"),
        ({"rule": "the moon is full"}, "No neuron of this atlas has the rule"),
        ({"n": 0}, "from 1 to 10,000"),
    ],
)
def test_a_bad_knock_out_is_refused(llama, addition, asked, message):
    with pytest.raises(InputError, match=message):
        knock_out(llama, "addition", **asked)


def test_a_smaller_catalogue_never_takes_the_place_of_a_larger_one(llama, fresh_home):
    larger, smaller = replace(SMALL, prompts=40, tests=2, patched=3), replace(SMALL, prompts=30, tests=2, patched=3)
    first = build_catalogue(llama, "division", larger)
    assert build_catalogue(llama, "division", smaller).digest == first.digest
    second = build_catalogue(llama, "division", smaller, again=True)
    assert {saved.load().digest for saved in CATALOGUES.list() if not saved.recorded} == {first.digest, second.digest}
    assert find_catalogue(first.about.subject).digest == second.digest != first.digest


def test_truncated_files_are_made_again(llama, fresh_home):
    size = CatalogueSize(12, 4, 3, 2, 2, families=20)
    first = build_catalogue(llama, size=size)
    for saved in (*ATLASES.list(), *CATALOGUES.list()):
        if not saved.recorded:
            saved.path.write_bytes(saved.path.read_bytes()[:100])
    with pytest.raises(StoredFileError, match=r"a damaged atlas.*numlens neurons build"):
        knock_out(llama)
    assert build_catalogue(llama, size=size).digest == first.digest
    assert knock_out(llama, top=2, n=2).accuracy.n == 2


def test_a_missing_atlas_names_the_command_that_builds_it(llama, fresh_home):
    with pytest.raises(StoredFileError, match="numlens neurons build --task division"):
        knock_out(llama, "division")
