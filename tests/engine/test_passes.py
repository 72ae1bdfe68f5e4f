from concurrent.futures import ThreadPoolExecutor

import pytest
from tiny import GPT2, SMOL, plain_margin

import numlens
from numlens.engine.traces import NodeEdit
from numlens.engine.tree import Tree
from numlens.task.questions import ask, run
from numlens.task.scoring import edited_margins

pytestmark = pytest.mark.usefixtures("no_cache")


def test_a_node_sees_its_ancestors_alone():
    tree = Tree()
    assert tree.add([7, 8, 9]) == [0, 1, 2]
    assert tree.add([7, 5]) == [0, 3]
    assert tree.visibility(range(4))[3].tolist() == [True, False, False, True]
    assert tree.split(wanted=[2, 3], changed=[1]) == ([0, 3], [1, 2])


def test_no_edit_outlives_an_exception(llama):
    before = numlens.compare(llama, "3 km", "20 m")
    (placed,) = run(llama, [ask(llama, numlens.Prompt(), before.pair)])

    def fail(residual):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edited_margins(llama, [(placed, [NodeEdit(1, placed.site, lambda r: r * 9), NodeEdit(3, placed.site, fail)])])
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in llama.tapped.modules())
    assert plain_margin(llama.tapped, before.orders[0]) == pytest.approx(before.margin, abs=1e-3)
    with ThreadPoolExecutor(1) as other:  # nor does the lock
        assert other.submit(numlens.compare, llama, "4 km", "20 m").result(timeout=60).margin != before.margin


def test_threads_get_what_each_would_get_alone(llama):
    def edited(i):
        return numlens.compare(llama, f"{i % 3 + 1} km", "20 m", shift={"unit": i}, ablate=[(0, i)]).edited.margin

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(edited, range(12)))
    assert together == pytest.approx([edited(i) for i in range(12)], abs=1e-4)
    assert len(set(together)) == 12


def test_a_prefix_read_from_disk_gives_the_same_margin(llama, fresh_home, monkeypatch):
    monkeypatch.delenv("NUMLENS_CACHE")
    expected = numlens.compare(llama, "8 km", "20 m").margin
    numlens.compare(numlens.load(llama.name, dtype="float32", device="cpu"), "1 km", "2 m")
    again = numlens.load(llama.name, dtype="float32", device="cpu")
    monkeypatch.setattr(again.passes, "prefix", lambda ids: pytest.fail("computed the prefix again"))
    assert numlens.compare(again, "8 km", "20 m").margin == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", [GPT2, SMOL])
@pytest.mark.parametrize("template", ["{q1} or {q2}:", "max({q2}, {q1}) =", "{0} {x} {q1} vs {q2}\n", "Is {q1}>{q2}"])
def test_own_templates_are_tokenized_whole_and_the_site_ends_the_later_quantity(models, name, template):
    model = models(name)
    prompt = numlens.Prompt(template, examples=False)
    result = numlens.compare(model, "5'4\"", "160 Centimetres", prompt=prompt)
    question = ask(model, prompt, result.pair)
    text = template.replace("{q1}", "5'4\"").replace("{q2}", "160 Centimetres")
    gap = "" if template.endswith("\n") else " "
    assert model.tokenizer.decode(question.prompt_ids + question.answer_ids[1]) == f"{text}{gap}160 Centimetres\n"
    later = '"' if template.startswith("max") else "s"
    assert later in model.tokenizer.decode([question.prompt_ids[question.site]])
    assert result.margin == pytest.approx(plain_margin(model.tapped, question), abs=1e-3)
