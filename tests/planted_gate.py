"""A real Llama with set weights, which compares the numerals only where the units are alike.

Block 0 marks the tokens after "or". In block 1, heads 0 and 1 bring the numerals' difference to each token, head 2
brings the first unit's size, and neurons 0 and 1 say that the units differ. In block 2, neuron 3 is the gate: at the
second unit it turns the difference into a vote, unless the units differ. Neuron 4 votes for the larger unit. Block 3
gathers the votes, and block 4 copies the numeral that they choose.
"""

import math

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from numlens.quantities.generate import natural_numeral
from numlens.task.prompts import Prompt

PROMPT = Prompt(examples=False, terminator=" .")

WIDTH = 64
ONE, OR, NUMERAL, VALUE, UNIT, SIZE, SECOND, DIFFERENCE, FIRST_SIZE, APART, VOTE, CHOICE = range(12)
CODE = slice(16, WIDTH)
SIZES = {"mm": -3, "m": 0, "mg": -3, "g": 0, "kg": 3}
_LARGE = 1e3  # a constant that dwarfs the rest, so that every norm is one fixed factor
_SLOW, _SLOWER = WIDTH // 2 - 2, WIDTH // 2 - 1  # dimensions that the rotary embedding leaves as they are


def _head(block, index, looks_for, reads, writes, gain=1.0):
    """A head that attends by a weighted sum of features, and moves one feature into another."""
    attention = block.self_attn
    start = index * WIDTH
    attention.q_proj.weight[start + _SLOW, ONE] = WIDTH**0.5 / _LARGE
    for feature, weight in looks_for.items():
        attention.k_proj.weight[start + _SLOW, feature] = 20 * weight
    attention.v_proj.weight[start, reads] = 1
    attention.o_proj.weight[writes, start] = gain


def _neuron(block, index, gate, up, writes):
    for feature, weight in gate.items():
        block.mlp.gate_proj.weight[index, feature] = weight / _LARGE if feature == ONE else weight
    for feature, weight in up.items():
        block.mlp.up_proj.weight[index, feature] = (weight / _LARGE if feature == ONE else weight) / 20
    block.mlp.down_proj.weight[writes, index] = 1


def save_planted_gate(folder, gated=True):
    """Unless it is `gated`, the numerals count whatever the units."""
    numerals = sorted({natural_numeral(10 ** (i / 300)) for i in range(-1200, 3000)})
    words = ["<unk>", *["Which", "is", "larger", ",", "or", "?", "The", "answer", "."], *SIZES, *numerals]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), *(pre_tokenizers.Split(mark, "isolated") for mark in ",?")]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>").save_pretrained(folder)

    shape = {"hidden_size": WIDTH, "intermediate_size": 16, "num_hidden_layers": 5, "num_attention_heads": 4}
    rope = {"rope_type": "default", "rope_theta": 1e12}
    config = LlamaConfig(vocab_size=len(words), rope_parameters=rope, head_dim=WIDTH, **shape)
    network = LlamaForCausalLM(config).requires_grad_(False)
    for name, weight in network.named_parameters():
        weight.fill_(_LARGE / WIDTH**0.5 if "norm" in name else 0)
    torch.manual_seed(0)
    table = network.model.embed_tokens.weight
    table[:, ONE] = _LARGE
    table[words.index("or"), OR] = 1
    for unit, size in SIZES.items():
        table[words.index(unit), [UNIT, SIZE]] = torch.tensor([1.0, size])
    rows = slice(len(words) - len(numerals), len(words))
    table[rows, NUMERAL] = 1
    table[rows, VALUE] = torch.tensor([math.log10(float(numeral)) for numeral in numerals])
    table[rows, CODE] = torch.nn.functional.normalize(torch.randn(len(numerals), WIDTH - CODE.start), dim=1)
    network.lm_head.weight[:, CODE] = 20 * table[:, CODE]
    network.lm_head.weight[0, ONE] = 40 / _LARGE  # swamps the softmax, so that an answer's later tokens add nothing

    marks, compares, votes, gathers, copies = network.model.layers
    _head(marks, 0, {OR: 1}, OR, SECOND)
    _head(compares, 0, {NUMERAL: 2, SECOND: -1}, VALUE, DIFFERENCE, -1)
    _head(compares, 1, {NUMERAL: 2, SECOND: 1}, VALUE, DIFFERENCE)
    _head(compares, 2, {UNIT: 2, SECOND: -1}, SIZE, FIRST_SIZE)
    _neuron(compares, 0, {SIZE: 20, FIRST_SIZE: -20}, {ONE: 1}, APART)
    _neuron(compares, 1, {SIZE: -20, FIRST_SIZE: 20}, {ONE: 1}, APART)
    at_second_unit = {UNIT: 40, SECOND: 40, ONE: -60}
    _neuron(votes, 3, at_second_unit | {APART: -10 if gated else 0}, {DIFFERENCE: 1}, VOTE)
    _neuron(votes, 4, at_second_unit, {SIZE: 0.2, FIRST_SIZE: -0.2}, VOTE)
    _head(gathers, 0, {UNIT: 2, SECOND: 1}, VOTE, CHOICE, 0.5)
    attention = copies.self_attn
    attention.q_proj.weight[_SLOW, ONE] = WIDTH**0.5 / _LARGE
    attention.k_proj.weight[_SLOW, NUMERAL] = 40
    attention.q_proj.weight[_SLOWER, CHOICE] = WIDTH**0.5
    attention.k_proj.weight[_SLOWER, SECOND] = 1
    attention.v_proj.weight[CODE, CODE] = attention.o_proj.weight[CODE, CODE] = torch.eye(WIDTH - CODE.start)
    network.save_pretrained(folder)
    return str(folder)
