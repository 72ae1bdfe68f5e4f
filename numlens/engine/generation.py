"""Greedy generation for many prompts at once, packed in one row after their cached opening."""

from collections.abc import Callable, Sequence

from numlens.engine import readout
from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.engine.traces import Trace
from numlens.engine.tree import Tree
from numlens.errors import ModelError

#: The most nodes that a row may grow to. Attention is quadratic in it, and each step reads all the weights.
_ROW_TOKENS = 2048

Finished = Callable[[str], bool]


def at_line_end(reply: str) -> bool:
    return "\n" in reply.lstrip()


def greedy(
    model: Model,
    prompts: Sequence[str],
    limit: int,
    *,
    opening: str = "",
    finished: Finished | None = None,
    drafts: Sequence[str] | None = None,
) -> list[str]:
    """What the model writes after each prompt: until its end token, `limit` tokens, or a `finished` reply.

    Prompts are whole, and `opening` is the text that they start with. A draft is a guess at a reply. It changes
    no result: as far as it is right, its tokens take no passes of their own.
    """
    encode = model.tokenizer.encode
    ids = [encode(prompt)[0] for prompt in prompts]
    if not ids:
        return []
    if max(map(len, ids)) + limit > model.context:
        raise ModelError(f"{model.name} takes {model.context} tokens, too few for this prompt and its reply.")
    shared = encode(opening)[0] if opening else []
    skip = min(min(common_length(shared, own), len(own) - 1) for own in ids)
    prefix = model.prefix(shared).cut(skip)
    replies: list[str] = []
    while len(replies) < len(prompts):
        tree, tips = Tree(), list[int]()
        for i in range(len(replies), len(prompts)):
            if tips and len(tree) + len(tips) * limit > _ROW_TOKENS:
                break
            tips.append(tree.add(ids[i][skip:])[-1])
            if drafts and drafts[i]:
                tree.add(encode(prompts[i] + drafts[i])[0][len(ids[i]) :][:limit], tips[-1])
        with model.request():
            replies += map(model.tokenizer.decode, write(model, model.passes.run(prefix, tree), tips, limit, finished))
    return replies


def continuation(model: Model, prompt_ids: Sequence[int], written: Sequence[int]) -> str:
    """Decoded after the prompt's last tokens, since some tokenizers drop the space that a text begins with."""
    decode = model.tokenizer.decode
    return decode([*prompt_ids[-4:], *written])[len(decode(prompt_ids[-4:])) :]


def write(
    model: Model,
    trace: Trace,
    tips: Sequence[int],
    limit: int,
    finished: Finished | None = None,
    stops: Sequence[int] = (),
    wrote: Callable[[list[list[int]]], None] | None = None,
) -> list[list[int]]:
    """The tokens after each of a trace's `tips`, which join its tree. `stops` end a reply as the end token does.

    Before each pass, `wrote` is shown the tokens so far.
    """
    named = model.tapped.generation_config.eos_token_id
    ends = {model.tokenizer.end, *stops, *(named if isinstance(named, list) else [named])}
    written: list[list[int]] = [[] for _ in tips]
    going = dict(enumerate(tips))
    while going:
        ready = [i for i, node in going.items() if node < len(trace.final)]
        if not ready:
            if wrote:
                wrote(written)
            model.passes.grow(trace)
            continue
        logits = readout.logits(model.tapped, trace.final[[going[i] for i in ready]], [[0]] * len(ready))
        for i, token in zip(ready, logits.argmax(1).tolist(), strict=True):
            node = going.pop(i)
            if token not in ends:
                written[i].append(token)
                if len(written[i]) < limit and not (finished and finished(model.tokenizer.decode(written[i]))):
                    (going[i],) = trace.tree.add([token], node)
    return written
