"""The published method, on a tiny model whose tokenizer has every whole number up to 999."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
import torch
from tiny import untouched
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import numlens
from numlens.analyses.arithmetic.answers import number_tokens, spell
from numlens.analyses.arithmetic.problems import draw
from numlens.analyses.arithmetic.task import ArithmeticTask
from numlens.analyses.neurons.catalogue import Catalogue
from numlens.analyses.neurons.study import open_task
from numlens.engine.identity import hub_name

SIZE = replace(ArithmeticTask.sizes["published"], prompts=200, patched=3, mapped=50)
WIDTH = 420


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It answers 0 or 1, as its last neurons have it, and so is right on some divisions."""
    tokenizer, folder = AutoTokenizer.from_pretrained(hub_name("smollm3")), tmp_path_factory.mktemp("whole")
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": WIDTH}
    torch.manual_seed(0)
    config = AutoConfig.for_model("llama", vocab_size=len(tokenizer), initializer_range=0.1, **shape)
    network = AutoModelForCausalLM.from_config(config).requires_grad_(False)
    equals, zero, one, stop = tokenizer.convert_tokens_to_ids(["=", "0", "1", "."])
    network.model.embed_tokens.weight[equals, 0] = 10
    network.model.embed_tokens.weight[[zero, one], 2] = 100
    network.lm_head.weight[stop, 2] = 1.5
    first, last = network.model.layers
    for writer in (first.self_attn.o_proj, first.mlp.down_proj, last.self_attn.o_proj):
        writer.weight[1] = 0  # so that the last neurons alone write to this dimension
    texts = [problem.prompt for problem in draw("/", 50, 1, ("train",))]
    rows = network.model(torch.tensor(tokenizer(texts)["input_ids"])).last_hidden_state[:, -1]
    usual, varying = rows.mean(0) / rows.mean(0).norm(), torch.eye(32)[1]
    varying -= (varying @ usual) * usual
    network.lm_head.weight[[zero, one]] = 2 * usual + 20 * torch.stack([varying, -varying])
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return numlens.load(folder, device="cpu", dtype="float32")


@pytest.fixture(scope="module")
def catalogue(model):
    return numlens.build_catalogue(model, "division", SIZE)


def run(model, network, problem, change):
    """The answer's token, the logits at the equals sign, and the neurons there, after `change`."""
    ids, seen = spell(model, problem.prompt, problem.whole_part).ids, []

    def hook(_, given):
        seen.append(change(given[0][0, -1]))
        return (torch.cat([given[0][0, :-1], seen[0][None]])[None],)

    with network.model.layers[1].mlp.down_proj.register_forward_pre_hook(hook):
        return ids[-1], network(torch.tensor([ids[:-1]]), logits_to_keep=1).logits[0, -1], seen[0]


def test_a_problem_is_one_decision_among_a_thousand_numbers(model, catalogue):
    assert [model.tokenizer.decode([token]) for token in number_tokens(model)] == list(map(str, range(1000)))
    assert (catalogue.by_digit, len(catalogue.table), catalogue.table["given"].any()) == (False, 200, False)
    (step,) = numlens.solve(model, "300/2").steps
    assert (step.token, step.from_atlas, step.voters) == ("150", True, 200)
    assert "digit" not in catalogue.sentence + catalogue.findings.knockouts[0].name


def test_faithfulness_is_that_of_plain_mean_ablation_on_right_answers(model, catalogue):
    task, network = open_task(model, "division"), untouched(model)
    problems, held_out = task.sample(SIZE.prompts, 0)

    def right(among):
        runs = (
            (problem, *run(model, network, problem, torch.clone)) for problem in among if int(problem.whole_part) < 2
        )
        return {problem: neurons for problem, token, logits, neurons in runs if logits.argmax() == token}

    means = torch.stack(list(right(compress(problems, ~held_out)).values())).mean(0)
    kept = torch.isin(torch.arange(WIDTH), torch.tensor(catalogue.arrays["index"]))
    tested = right(task.tests(SIZE.tests, 0))
    whole, circuit, none = (
        np.mean(
            [
                float(logits[token] / logits.max())
                for token, logits, _ in (run(model, network, p, change) for p in tested)
            ]
        )
        for change in (torch.clone, lambda values: torch.where(kept, values, means), lambda _: means)
    )
    faithful = catalogue.findings.faithfulness.kept
    assert faithful.n == len(tested)
    assert whole - none > 1e-4
    assert faithful.value == pytest.approx((circuit - none) / (whole - none), abs=1e-3)


def test_only_the_top_neurons_activations_are_stored(catalogue):
    stored = Catalogue.load(catalogue.about.subject.name)
    assert stored.profile(49) == catalogue.profile(49)
    assert (len(stored.profile(49).activations), stored.profile(50).activations) == (SIZE.prompts, [])
    assert len(stored.profile(50).examples) == 5
