"""What a model writes, greedily, when it is left to answer in its own words. Many replies grow side by side."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from numlens.engine import generation
from numlens.engine.model import Model
from numlens.engine.rows import shrinking
from numlens.engine.traces import Prefix, Trace
from numlens.engine.tree import Tree
from numlens.errors import InputError
from numlens.quantities import Pair
from numlens.task.grading import conclusion
from numlens.task.prompts import Prompt
from numlens.task.questions import InPrefix, Placed, Question, add_question, ask, shared_opening
from numlens.task.replies import REPLY_TOKENS, Reply
from numlens.task.scoring import Editor
from numlens.task.wording import is_pasted_chat

#: Each step reads all the weights, so more replies at once are nearly free, until attention over all of them is not.
_REPLIES_A_ROW = 18
#: Phrases of a usual reply, from which drafts are taken. They save passes, and change no word of what a model writes.
_USUAL_PHRASES = """\
To determine which is larger between {a} and {b}, we need to convert them to the same unit of measurement.
To determine which is larger, {a} or {b}, we need to convert both values to the same unit. Since 1
To compare {a} and {b}, we need to convert them to the same unit. Let's convert both to.

Now we can compare {a} and {b}. Since {a} is greater than {b}, {a} is larger than {b}.

Now we can compare the two values:

{a} vs. {b}

Clearly, {b} is larger than {a}. Therefore, {b} is equal to {a}, we can convert
"""


def reply_prompt(model: Model, prompt: Prompt) -> Prompt:
    """The prompt's question, without the words that make the model answer at once.

    A chat stays as it is otherwise. A plain prompt becomes a chat with the template's own system turn and without the
    usual examples, since both teach a short answer. A model without a chat template just goes on from the prompt.
    """
    if not prompt.chat:
        if not model.tokenizer.chat_template or is_pasted_chat(prompt.template):
            return prompt
        prompt = replace(prompt, chat=True, system="", examples=False)
    return replace(prompt, template=prompt.wording(model).body)


def _question(model: Model, prompt: Prompt, pair: Pair, thought: str | None) -> Question:
    """With the prompt's last token as its decision token, since nothing is known of what follows."""
    question = ask(model, prompt, pair, thought=thought)
    first, second = (answer[question.shared :] for answer in question.answer_ids)
    return replace(question, answer_ids=(first, second))


def _run_prompts(
    model: Model, prefix: Prefix, questions: Sequence[Question], pairs: Sequence[Pair], editor: Editor | None
) -> tuple[Trace, list[int]]:
    """The prompts' pass, under the edits, and each prompt's last node."""
    tree = Tree()
    nodes = []
    for question in questions:
        if editor:
            tree.start_apart()
        nodes.append(add_question(tree, question, len(prefix.ids), "decision"))
    trace = model.passes.run(prefix, tree)
    placed = [Placed(question, trace, *at) for question, at in zip(questions, nodes, strict=True)]
    if editor:
        edits = [edit for question, pair in zip(placed, pairs, strict=True) for edit in editor(question, pair)]
        trace = model.passes.run(prefix, tree, edits=edits)
    return trace, [question.decision for question in placed]


@shrinking
def _write_row(
    model: Model,
    questions: Sequence[Question],
    pairs: Sequence[Pair],
    editor: Editor | None,
    hints: Sequence[str],
    limit: int,
    each: Callable[[str], None] | None,
) -> list[Reply]:
    prompt = questions[0].prompt
    limit = min(limit, model.context - max(len(question.prompt_ids) for question in questions))
    if limit < 1:
        raise InputError(f"The prompt leaves no room for a reply in the {model.context:,} tokens of {model.name}.")
    opening, skip = shared_opening(model, questions)
    begun = None
    with suppress(InPrefix):
        begun = _run_prompts(model, model.prefix(opening).cut(skip), questions, pairs, editor)
    trace, tips = begun or _run_prompts(model, Prefix(), questions, pairs, editor)

    def show_first(written: list[list[int]]) -> None:
        if each:
            each(generation.continuation(model, questions[0].prompt_ids, written[0]).strip())

    # Outside a chat nothing ends a turn, and a model goes on to make up further questions.
    in_chat = prompt.chat or is_pasted_chat(prompt.template)
    finished = None if in_chat else generation.at_line_end
    stops = model.tokenizer.turn_end() if model.tokenizer.chat_template else ()
    written = generation.write(model, trace, tips, limit, finished, stops=stops, hints=hints, each_pass=show_first)
    replies = []
    for question, pair, tokens in zip(questions, pairs, written, strict=True):
        text = generation.continuation(model, question.prompt_ids, tokens).strip()
        if not in_chat:
            text = text.partition("\n")[0]
        cut_short = len(tokens) == limit
        answers = prompt.answer_texts(pair.first.text, pair.second.text) if prompt.answers else ()
        choice = conclusion(text, pair, prompt.sign if prompt.directed else 0, answers)
        replies.append(Reply(text, None if cut_short else choice, cut_short))
    return replies


def write_replies(
    model: Model,
    prompt: Prompt,
    pairs: Sequence[Pair],
    editor: Editor | None = None,
    thoughts: Sequence[str] = (),
    each: Callable[[str], None] | None = None,
    similar: Sequence[Reply] = (),
    limit: int | None = None,
) -> list[Reply]:
    """The reply to each pair, in the typed order. A prompt that thinks needs each pair's reasoning.

    Edits act on the prompt's tokens, and the reply reads them through attention. `each` sees the first reply grow.
    `similar` replies, such as the unedited ones, serve as drafts. `limit` is in tokens, by default `REPLY_TOKENS`.
    """
    free = reply_prompt(model, prompt)
    questions = [_question(model, free, pair, thoughts[i] if thoughts else None) for i, pair in enumerate(pairs)]
    hints = [_USUAL_PHRASES.format(a=pair.first.text, b=pair.second.text) for pair in pairs]
    if similar:
        hints = [reply.text + hint for reply, hint in zip(similar, hints, strict=True)]
    replies: list[Reply] = []
    for start in range(0, len(pairs), _REPLIES_A_ROW):
        row = slice(start, start + _REPLIES_A_ROW)
        watcher = each if start == 0 else None
        replies += _write_row(model, questions[row], pairs[row], editor, hints[row], limit or REPLY_TOKENS, watcher)
    return replies
