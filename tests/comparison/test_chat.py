"""Chat prompts, own worked examples, and the names of saved work."""

import shutil
from dataclasses import dataclass, replace

import pytest
from tiny import GPT2, SMALL, plain_logits, untouched
from transformers import AutoTokenizer

import numlens
from numlens.core import cache
from numlens.engine import downloads
from numlens.engine.identity import SHORT_NAMES
from numlens.engine.tokens import Tokenizer
from numlens.errors import InputError, ModelError
from numlens.task.prompts import SYSTEM, Prompt
from numlens.task.provenance import Provenance
from numlens.task.wording import chat_wording

A, B = "110 cm", "1.2 m"
OWN = ["Maus < Elefant", ("Berg", "Haus", "first"), "3 kg vs 40 g"]


@pytest.fixture(scope="module")
def smollm3():
    files = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]
    return Tokenizer(AutoTokenizer.from_pretrained(downloads.fetch_files(SHORT_NAMES["smollm3"].hub_name, files)))


def with_template(folder, template):
    shutil.copytree(SMALL, folder, dirs_exist_ok=True)
    (folder / "chat_template.jinja").write_text(template)
    return numlens.load(str(folder), device="cpu", dtype="float32")


def test_a_chat_is_the_template_applied_once_and_its_margin_is_plain_transformers(models):
    model = models("llama")
    order = numlens.compare(model, A, B, prompt=Prompt.named("chat", own_examples=OWN[:2])).orders[0]
    said = ["Which is larger, Maus or Elefant?", "The answer is Elefant", "Which is larger, Berg or Haus?"]
    said += ["The answer is Berg", f"Which is larger, {A} or {B}?", "The answer is"]
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(said)]
    tokenizer = AutoTokenizer.from_pretrained(model.checkpoint.folder)
    expected = tokenizer.apply_chat_template(
        [{"role": "system", "content": SYSTEM}, *messages], continue_final_message=True
    )
    assert order.prompt_ids == expected["input_ids"]
    for answer, found in zip(order.answer_ids, order.logprobs, strict=True):
        chances = plain_logits(untouched(model), order.prompt_ids, answer).log_softmax(-1)
        ended = chances[-1, model.tokenizer.endings()].logsumexp(0)
        assert found == pytest.approx(float(chances[range(len(answer) - 1), answer[:-1]].sum() + ended), abs=1e-3)


def test_smollm3_is_told_one_date_and_thinks_only_when_asked(smollm3):
    def text(thinking):
        wording = chat_wording(smollm3, Prompt().template, (("3 kg", "4 g", "3 kg"),), None, SYSTEM, thinking)
        return wording.question(A, B, "Hm." * thinking)[0]

    assert text(False).endswith("?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\nThe answer is")
    assert text(True).endswith("?<|im_end|>\n<|im_start|>assistant\n<think>\nHm.\n</think>\nThe answer is")
    for thinking, mode in ((False, "/no_think"), (True, "/think")):
        assert f"Today Date: 01 August 2025\nReasoning Mode: {mode}\n" in text(thinking)
        assert text(thinking).count("system") == 1


@pytest.mark.parametrize("writes_bos", [True, False])
def test_a_chat_has_a_bos_only_where_its_template_writes_one(models, writes_bos):
    raw = AutoTokenizer.from_pretrained(models("llama").checkpoint.folder, add_bos_token=True)
    raw.chat_template = "{{ ' ' ~ bos_token }}" * writes_bos + "{% for m in messages %}{{ m.content }}{% endfor %}"
    tokenizer = Tokenizer(raw)
    assert tokenizer.encode("Hello")[0][0] == raw.bos_token_id
    text = tokenizer.chat([{"role": "user", "content": "Hello"}])
    assert tokenizer.encode(text, chat=True)[0].count(raw.bos_token_id) == writes_bos


def test_a_template_that_refuses_a_system_turn_gets_it_from_the_user(tmp_path):
    refusing = "{% if m.role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
    model = with_template(tmp_path, "{% for m in messages %}" + refusing + "[{{ m.content }}]{% endfor %}")
    text = Prompt.named("chat", examples=False).wording(model).question(A, B)[0]
    assert text == f"[{SYSTEM}\n\nWhich is larger, {A} or {B}?][The answer is"


#: The shapes of three families' templates: gpt-oss's channels, Llama 2's spaces, and a vision model's typed parts.
CHANNELS = (
    "{% for m in messages %}{% if m.role == 'assistant' %}"
    "{% if m.thinking %}<|start|>assistant<|channel|>analysis<|message|>{{ m.thinking }}<|end|>{% endif %}"
    "<|start|>assistant<|channel|>final<|message|>{{ m.content }}<|return|>"
    "{% else %}<|start|>{{ m.role }}<|message|>{{ m.content }}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
SPACES = (
    "{% for m in messages %}{% if m.role == 'user' %}{{ '<s>[INST] ' + m.content.strip() + ' [/INST]' }}"
    "{% elif m.role == 'assistant' %}{{ ' ' + m.content.strip() + ' </s>' }}{% endif %}{% endfor %}"
)
PARTS = (
    "{% for m in messages %}{{ m.role | capitalize }}: {% for part in m.content %}{% if part.type == 'text' %}"
    "{{ part.text }}{% endif %}{% endfor %}<end>{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


@pytest.mark.parametrize(
    ("template", "thought", "ending"),
    [
        (CHANNELS, "", "?<|end|><|start|>assistant<|channel|>final<|message|>The answer is"),
        (CHANNELS, "Hm.", "analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>The answer is"),
        (SPACES, "", "? [/INST] The answer is"),
        (PARTS, "", "?<end>Assistant: The answer is"),
    ],
    ids=["channels", "a channel for reasoning", "spaces", "typed parts"],
)
def test_a_reply_begins_as_in_a_finished_chat(models, template, thought, ending):
    raw = AutoTokenizer.from_pretrained(models("llama").checkpoint.folder)
    raw.chat_template = template
    tokenizer = Tokenizer(raw)
    wording = chat_wording(tokenizer, Prompt().template, (("3 kg", "4 g", "3 kg"),), None, "", bool(thought))
    said = ["Which is larger, 3 kg or 4 g?", "The answer is 3 kg", f"Which is larger, {A} or {B}?", "The answer is"]
    contents = [[{"type": "text", "text": text}] for text in said] if template == PARTS else said
    messages = [{"role": ("user", "assistant")[i % 2], "content": content} for i, content in enumerate(contents)]
    messages[-1]["thinking"] = thought
    text = wording.question(A, B, thought)[0]
    assert text == raw.apply_chat_template(messages, tokenize=False, continue_final_message=True)
    assert text.endswith(ending)
    assert wording.thought_end == ("<|end|>" if thought else "</think>")
    assert tokenizer.turn_end()


def test_a_missing_or_broken_template_gives_one_message(models, tmp_path):
    with pytest.raises(ModelError, match="gpt2 has no chat template"):
        numlens.compare(models(GPT2), A, B, prompt="chat")
    with pytest.raises(ModelError, match="chat template fails"):
        numlens.compare(with_template(tmp_path, "{% for %}"), A, B, prompt="chat")


@pytest.mark.parametrize(
    ("once", "turn", "end"),
    [
        (
            "<|im_start|>system\nBe brief.<|im_end|>\n",
            "<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n",
            "<|im_end|>\n",
        ),
        ("<bos>", "<start_of_turn>user\n%s<end_of_turn>\n<start_of_turn>model\n", "<end_of_turn>\n"),
        ("Be brief.\n", "User: %s\nAssistant:\n", "\n"),
    ],
)
def test_a_pasted_chat_has_its_system_turn_once_and_ends_each_example(once, turn, end):
    prompt = Prompt(once + turn % "{q1} or {q2}?", "larger", terminator=None)
    text, site = prompt.question(A, B)
    assert text.startswith(once + turn % "3 kg or 40 g?" + "3 kg" + end + turn % "12 g or 75 g?")
    assert text.count(once) == 1
    assert text[:site].endswith(B)
    assert text.startswith(prompt.opening + " " * prompt.opening.endswith(":") + A)


def test_own_examples_replace_the_usual_ones_and_follow_the_polarity():
    prompt = Prompt("Kleiner: {q1} oder {q2}?", "smaller", examples=False, own_examples=OWN)
    assert prompt.question("Ei", "Baum")[0].splitlines() == [
        "Kleiner: Maus oder Elefant? Maus",
        "Kleiner: Berg oder Haus? Haus",
        "Kleiner: 3 kg oder 40 g? 40 g",
        "Kleiner: Ei oder Baum?",
    ]
    assert prompt == replace(prompt, own_examples="Maus<Elefant\r\n\r\nBerg > Haus\n3 kg > 40 g")


@pytest.mark.parametrize("example", ["Maus", "Maus vs Elefant", "1 m vs 100 cm", "Maus <", ("a", "b", "c"), 3])
def test_an_example_without_a_larger_side_is_refused(example):
    with pytest.raises(InputError, match="worked example"):
        Prompt(own_examples=[example])


def test_new_fields_enter_names_only_when_they_are_used(models):
    @dataclass
    class Released:
        template: str = Prompt().template
        polarity: str = "larger"
        examples: bool = True
        terminator: str = "\n"

    assert cache.digest([Prompt.suiting("smollm2")]) == cache.digest([Released()])
    chat, think = Prompt.named("chat"), Prompt.named("think")
    prompts = [Prompt(terminator=None), chat, replace(chat, system=""), think, replace(think, think=7)]
    prompts += [replace(think, opener=""), Prompt(own_examples=OWN), Prompt()]
    names = {Provenance(models("llama").identity, prompt).name("atlas") for prompt in prompts}
    assert len(names) == len({cache.digest(prompt) for prompt in prompts}) == len(prompts)
