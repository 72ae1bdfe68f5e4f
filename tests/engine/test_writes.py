import numpy as np
import pytest
import torch
from tiny import save_small, save_tiny
from transformers import AutoModelForCausalLM

import numlens
from numlens.engine.sequences import run_sequences
from numlens.engine.writes import Writes

IDS, TOKENS, LAYER = [5, 900, 41, 7], [3, 50, 700, 1200], 2


@pytest.mark.parametrize("architecture", ["llama", "gpt_neox", "olmo3", "gemma3_text", "granite", "cohere"])
def test_votes_add_up_to_the_direct_share_of_an_mlp(architecture, tmp_path):
    plain = AutoModelForCausalLM.from_pretrained(save_tiny(architecture, tmp_path / "plain")).requires_grad_(False)
    for name, weight in plain.named_parameters():  # gains of 1 and biases of 0 would hide any mistake
        if "norm" in name:
            weight += 0.4 * torch.randn_like(weight)
    plain.save_pretrained(save_tiny(architecture, tmp_path / "model"))
    block, kept = plain.base_model.layers[LAYER], []
    norm = next(module for module in plain.base_model.children() if "Norm" in type(module).__name__)
    with (
        getattr(block, "post_feedforward_layernorm", block.mlp).register_forward_hook(lambda *a: kept.append(a[2])),
        norm.register_forward_pre_hook(lambda _, given: kept.append(given[0])),
    ):
        plain(torch.tensor([IDS]))
    written, final = (rows[0, -1] for rows in kept)
    written = written * getattr(plain.config, "residual_multiplier", 1)
    multiplier = getattr(plain.config, "logit_scale", 1) / getattr(plain.config, "logits_scaling", 1)
    size = torch.std if "LayerNorm" in type(norm).__name__ else torch.norm
    expected = plain.get_output_embeddings()((norm(1e3 * written) - norm(0 * written)) * size(written) / size(final))
    expected *= multiplier

    model = numlens.load(tmp_path / "model", device="cpu", dtype="float32")
    (row,) = run_sequences(model, IDS[:2], [IDS], [[3]])
    run, writes = row[0], Writes(model.tapped)
    lens = writes.lens(np.full(model.neurons, LAYER), np.arange(model.neurons), TOKENS)
    scale = writes.scales(run.neurons, run.trace.final[run.nodes])[0, LAYER]
    votes = scale * run.neurons[0, LAYER] @ lens
    assert votes.tolist() == pytest.approx((expected[TOKENS] - expected[TOKENS].mean()).tolist(), abs=1e-4)
    assert writes.output(LAYER, run.neurons[:, LAYER])[0].tolist() == pytest.approx(written.tolist(), abs=1e-4)


def test_votes_are_refused_where_an_mlp_is_not_simply_added(tmp_path):
    with pytest.raises(numlens.ModelError, match="no direct votes"):
        Writes(numlens.load(save_small("gemma3n_text", tmp_path), device="cpu", dtype="float32").tapped)
