"""Greedy decoding, for every text that a language model writes here: replies, short answers and reasoning.

Many replies grow side by side in one tree. Each pass runs the last token of each, and drafts of the tokens after it.
A draft is kept as far as it is what the model would have written, so the text is that of plain greedy decoding.
"""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from numlens.engine import drafts, readout
from numlens.engine.model import Model
from numlens.engine.tokens import common_length
from numlens.engine.traces import Trace
from numlens.engine.tree import Tree
from numlens.errors import ModelError

#: The most nodes that a row may grow to. Attention is quadratic in it, and each step reads all the weights.
_ROW_TOKENS = 2048
#: How much of a prompt's end is searched for drafts.
_PROMPT_TAIL = 128
#: The rows whose arithmetic takes as long as reading the weights, or on a GPU as launching a pass's operations.
_FREE_ROWS_ON_A_GPU = 128
_FREE_ROWS_IN_16_BITS = 18
_FREE_ROWS_IN_FLOAT32 = 9

#: Whether a reply with this text is complete.
Finished = Callable[[str], bool]


def at_line_end(reply: str) -> bool:
    return "\n" in reply.lstrip()


@dataclass
class _Reply:
    node: int  # of its last token, or of its prompt's
    prompt_tail: list[int]
    hint: str
    tokens: list[int] = field(default_factory=list)
    ngrams: drafts.NGrams = field(default_factory=drafts.NGrams)
    counted: int = 0  # how many tokens of the prompt's tail and of the reply the n-grams have read


def _free_rows(model: Model) -> int:
    if model.plain_identity.device != "cpu":
        return _FREE_ROWS_ON_A_GPU
    return _FREE_ROWS_IN_FLOAT32 if model.plain_identity.dtype == "float32" else _FREE_ROWS_IN_16_BITS


def _end_tokens(model: Model) -> set[int | None]:
    configured = model.tapped.generation_config.eos_token_id
    return {model.tokenizer.end, *(configured if isinstance(configured, list) else [configured])}


def _add_drafts(model: Model, tree: Tree, replies: Sequence[_Reply], limit: int) -> None:
    requests = []
    for reply in replies:
        if not reply.counted and reply.hint:
            reply.ngrams.read(model.tokenizer.encode(reply.hint, chat=True)[0])
        tokens = reply.prompt_tail + reply.tokens
        reply.ngrams.read(tokens, start=reply.counted)
        reply.counted = len(tokens)
        requests.append(drafts.Request(reply.ngrams, tokens, room=limit - len(reply.tokens) - 1))
    for reply, chosen in zip(replies, drafts.choose(requests, _free_rows(model)), strict=True):
        for draft in chosen:
            tree.add(draft, after=reply.node)


def _next_tokens(model: Model, trace: Trace, tips: Collection[int]) -> dict[int, int]:
    """The likeliest token after each tip and after each node below one, from one read of the head."""
    reached = set(tips)
    for node in range(min(tips), len(trace.tree)):
        if trace.tree.parents[node] in reached:
            reached.add(node)
    nodes = sorted(reached)
    logits = readout.logits(model.tapped, trace.final[nodes], [[0]] * len(nodes))
    return dict(zip(nodes, logits.argmax(1).tolist(), strict=True))


def write(
    model: Model,
    trace: Trace,
    tips: Sequence[int],
    limit: int,
    finished: Finished | None = None,
    *,
    stops: Sequence[int] = (),
    hints: Sequence[str] = (),
    each_pass: Callable[[list[list[int]]], None] | None = None,
) -> list[list[int]]:
    """The tokens after each of a trace's `tips`: until the model's end token, `limit` tokens, or a `finished` text.

    They join the trace, which from then on has only its last residuals. Nodes that it holds already cost no pass.

    Args:
        stops: further tokens that end a reply.
        hints: for each tip, text that its reply may resemble. It only saves passes.
        each_pass: shown the tokens so far, before each pass.
    """
    tree = trace.tree
    ends = _end_tokens(model) | set(stops)
    trace.residuals = {model.layers: trace.final}  # the others outweigh the keys and values
    replies = []
    for tip, hint in zip(tips, hints or [""] * len(tips), strict=True):
        prompt = [*trace.prefix.ids, *(tree.tokens[node] for node in tree.path(tip))]
        replies.append(_Reply(tip, prompt[-_PROMPT_TAIL:], hint))

    def advance(reply: _Reply, next_tokens: dict[int, int]) -> bool:
        """Follow the nodes that have been run, and say whether the reply goes on. Its last token then has no node."""
        while True:
            token = next_tokens[reply.node]
            if token in ends:
                return False
            reply.tokens.append(token)
            if len(reply.tokens) == limit or (finished and finished(model.tokenizer.decode(reply.tokens))):
                return False
            child = tree.child(reply.node, token)
            if child is None:
                return True
            reply.node = child

    unfinished = replies if limit > 0 else []
    settled = len(tree)
    while unfinished:
        next_tokens = _next_tokens(model, trace, [reply.node for reply in unfinished])
        unfinished = [reply for reply in unfinished if advance(reply, next_tokens)]
        renumbered = trace.prune(settled, [reply.node for reply in replies])
        for reply in replies:
            reply.node = renumbered.get(reply.node, reply.node)
        if not unfinished:
            break
        if each_pass:
            each_pass([reply.tokens for reply in replies])
        settled = len(tree)
        for reply in unfinished:
            (reply.node,) = tree.add(reply.tokens[-1:], after=reply.node)
        if model.packed:  # on the plain pass, each draft would run its whole sequence
            _add_drafts(model, tree, unfinished, limit)
        model.passes.grow(trace)
    return [reply.tokens for reply in replies]


def first_line(model: Model, trace: Trace, tip: int, limit: int, skip_blank_lines: bool = True) -> str:
    """What the model writes after one node, up to the end of a line. "…" marks a line that the limit cut short.

    The trace, which must not have grown, is left as it is.
    """
    blank = None if skip_blank_lines else " "
    own_trace = replace(trace, tree=deepcopy(trace.tree), buffers={})
    limit = min(limit, model.context - len(trace.prefix.ids) - len(trace.tree.path(tip)))
    (tokens,) = write(model, own_trace, [tip], limit, lambda text: "\n" in text.lstrip(blank))
    line, line_break, _ = model.tokenizer.decode(tokens).lstrip(blank).partition("\n")
    return line if line_break or len(tokens) < limit else f"{line}…"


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
    prompt_ids = [encode(prompt)[0] for prompt in prompts]
    if not prompt_ids:
        return []
    if max(map(len, prompt_ids)) + limit > model.context:
        raise ModelError(f"{model.name} takes {model.context} tokens, too few for this prompt and its reply.")
    opening_ids = encode(opening)[0] if opening else []
    skip = min(min(common_length(opening_ids, ids), len(ids) - 1) for ids in prompt_ids)
    prefix = model.prefix(opening_ids).cut(skip)
    replies: list[str] = []
    while len(replies) < len(prompts):
        tree = Tree()
        tips: list[int] = []
        for i in range(len(replies), len(prompts)):
            if tips and len(tree) + len(tips) * limit > _ROW_TOKENS:
                break
            tips.append(tree.add(prompt_ids[i][skip:])[-1])
            if drafts and drafts[i]:
                draft_ids = encode(prompts[i] + drafts[i])[0][len(prompt_ids[i]) :]
                tree.add(draft_ids[:limit], after=tips[-1])
        with model.request():
            written = write(model, model.passes.run(prefix, tree), tips, limit, finished)
        replies += map(model.tokenizer.decode, written)
    return replies


def continuation(model: Model, prompt_ids: Sequence[int], written: Sequence[int]) -> str:
    """The text of a reply. It is decoded after the prompt's end, since some tokenizers drop a text's first space."""
    decode = model.tokenizer.decode
    prompt_end = prompt_ids[-4:]
    return decode([*prompt_end, *written])[len(decode(prompt_end)) :]
