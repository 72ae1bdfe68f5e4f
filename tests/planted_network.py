"""A real Llama with set weights, whose answer is the sum of one number heuristic and one unit heuristic.

Block 0 marks the tokens after "or". There its neuron 0 reads the numeral's logarithm and its neuron 1 the unit's size,
and both write a vote. Block 1 gathers the votes, and its neuron 0 passes their sum on. Block 2 copies the first
numeral or the second, as that sum says. Other neurons follow the same things, but write nothing.

In the `joint` rival, block 1 gathers the logarithm and the size themselves, so that no neuron carries one cue alone.
"""

import math

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from numlens.quantities.generate import natural_numeral

WIDTH = 64
ONE, OR, NUMERAL, VALUE, UNIT, SIZE, SECOND, VOTE, TALLY, CHOICE = range(10)
CODE = slice(16, WIDTH)
SIZES = {"mm": -3, "cm": -2, "m": 0, "km": 3, "mg": -3, "g": -1, "kg": 1, "t": 3}
SIZES |= {"ms": -3, "s": -1, "min": 0, "h": 1, "d": 3}
_LARGE = 1e3  # a constant that dwarfs the rest, so that every norm is one fixed factor
_SLOW, _SLOWER = WIDTH // 2 - 2, WIDTH // 2 - 1  # dimensions that the rotary embedding leaves as they are


def save_planted(folder, joint=False):
    numerals = sorted({natural_numeral(10 ** (i / 1000)) for i in range(-3000, 7001)})
    words = ["<unk>", *["Which", "is", "larger", ",", "or", "?", "The", "answer", "."], *SIZES, *numerals]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), *(pre_tokenizers.Split(mark, "isolated") for mark in ",?")]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>").save_pretrained(folder)

    shape = {"hidden_size": WIDTH, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 1}
    rope = {"rope_type": "default", "rope_theta": 1e12}
    network = LlamaForCausalLM(LlamaConfig(vocab_size=len(words), rope_parameters=rope, **shape)).requires_grad_(False)
    for name, weight in network.named_parameters():
        weight.fill_(_LARGE / WIDTH**0.5 if "norm" in name else 0)
    torch.manual_seed(0)
    table = network.model.embed_tokens.weight
    table[:, ONE], table[words.index("or"), OR] = _LARGE, 1
    for unit, size in SIZES.items():
        table[words.index(unit), [UNIT, SIZE]] = torch.tensor([1.0, size])
    for numeral in numerals:
        table[words.index(numeral), [NUMERAL, VALUE]] = torch.tensor([1, math.log10(float(numeral)) - 2])
        table[words.index(numeral), CODE] = torch.nn.functional.normalize(torch.randn(WIDTH - CODE.start), dim=0)
    network.lm_head.weight[:, CODE] = 20 * table[:, CODE]
    network.lm_head.weight[0, ONE] = 40 / _LARGE  # swamps the softmax, so that an answer's later tokens add nothing

    marks, gathers, copies = network.model.layers
    for block, feature in ((marks, OR), (gathers, SECOND), (copies, NUMERAL)):
        block.self_attn.q_proj.weight[_SLOW, ONE] = WIDTH**0.5 / _LARGE
        block.self_attn.k_proj.weight[_SLOW, feature] = 20
    marks.self_attn.v_proj.weight[0, OR] = marks.self_attn.o_proj.weight[SECOND, 0] = 1
    for neuron in range(16):
        kind, feature = (UNIT, SIZE) if neuron % 2 else (NUMERAL, VALUE)
        marks.mlp.gate_proj.weight[neuron, [kind, SECOND, ONE]] = torch.tensor([40, 40, -60 / _LARGE])
        marks.mlp.up_proj.weight[neuron, feature] = 1 / 20
    marks.mlp.down_proj.weight[VOTE, :2] = 1
    gathers.self_attn.v_proj.weight[0, [VALUE, SIZE] if joint else VOTE] = 1
    gathers.self_attn.o_proj.weight[TALLY, 0] = 1.5
    gathers.mlp.gate_proj.weight[0, ONE], gathers.mlp.up_proj.weight[0, TALLY] = 20 / _LARGE, 1 / 20
    gathers.mlp.down_proj.weight[CHOICE, 0] = 1
    copies.self_attn.q_proj.weight[_SLOWER, CHOICE], copies.self_attn.k_proj.weight[_SLOWER, SECOND] = WIDTH**0.5, 1
    copies.self_attn.v_proj.weight[CODE, CODE] = copies.self_attn.o_proj.weight[CODE, CODE] = torch.eye(48)
    network.save_pretrained(folder)
    return str(folder)
