import json

import numpy as np
import pytest
import torch
from tiny import plain_margin, save_tiny, untouched

import numlens
from numlens import InputError, Prompt, StoredFileError
from numlens.engine.identity import Identity
from numlens.fitted.subspace_library import require_subspaces
from numlens.task.activations import draw_pool
from numlens.task.provenance import Provenance
from numlens.task.questions import ask
from numlens.task.results import LensRow, Order, Outcome, Verdict


def subspaces_of(model):
    return require_subspaces(Provenance(model.identity, Prompt()))


def margin_under_hook(model, question, module_of, change):
    reference = untouched(model)

    def hook(module, args):
        values = args[0].clone()
        values[0, question.site] = change(values[0, question.site])
        return values, *args[1:]

    with module_of(reference.model.layers).register_forward_pre_hook(hook):
        return plain_margin(reference, question)


def test_the_other_order_is_the_swapped_pair(llama):
    typed, swapped = (
        numlens.compare(llama, "110 cm", "1.2 m").outcome,
        numlens.compare(llama, "1.2 m", "110 cm").outcome,
    )
    assert typed.swapped_margin == pytest.approx(-swapped.margin, abs=1e-4)
    assert typed.content == pytest.approx(-swapped.content, abs=1e-4)
    assert typed.position_bias == pytest.approx(swapped.position_bias, abs=1e-4)


def test_the_model_gets_the_users_spelling(llama):
    result = numlens.compare(llama, " 110 Centimetres ", "1,2 METERS")
    assert llama.tokenizer.decode(result.orders[0].prompt_ids).endswith(
        "larger, 110 Centimetres or 1,2 METERS? The answer is"
    )


def test_a_zero_edit_changes_nothing(llama):
    for edit in ({"shift": {"unit": 0, "number": 0}}, {"swap": {"unit": ("3 km", "20 m"), "number": ("3 km", "20 m")}}):
        result = numlens.compare(llama, "3 km", "20 m", **edit)
        assert [o.margin for o in result.edited.orders] == pytest.approx([o.margin for o in result.orders], abs=1e-4)
        assert [row.margin for row in result.edited.lens] == pytest.approx(
            [row.margin for row in result.lens], abs=1e-4
        )
        assert result.control.change < 1e-4
    assert numlens.compare(llama, "3 km", "20 m").edited is None


@pytest.mark.parametrize("swapped", [False, True])
def test_remove_swap_and_dial_equal_their_definitions_under_a_plain_hook(llama, swapped):
    subspaces, reference = subspaces_of(llama), untouched(llama)
    layer, (number, unit) = subspaces.about.layer, torch.tensor(subspaces.bases)
    source = ask(llama, Prompt(), numlens.read_pair("900 kg", "2 mg"), swapped)
    donor = reference(torch.tensor([source.prompt_ids]), output_hidden_states=True).hidden_states[layer][0, source.site]

    def change(h):
        h = h + number @ number.T @ (torch.tensor(subspaces.mean) - h) + unit @ unit.T @ (donor - h)
        return h + (-3 if swapped else 3) * torch.tensor(subspaces.dials[1])

    result = numlens.compare(
        llama, "8 ft", "50 in", remove="number", swap={"unit": ("900 kg", "2 mg")}, shift={"unit": 3}
    )
    expected = margin_under_hook(
        llama, ask(llama, Prompt(), result.pair, swapped), lambda blocks: blocks[layer], change
    )
    assert result.edited.orders[swapped].margin == pytest.approx(expected, abs=1e-3)
    assert abs(expected - result.orders[swapped].margin) > 5e-3
    assert result.edited.lens[:layer] == result.lens[:layer]
    assert len(result.edited.lens) == len(result.control.lens) == llama.layers


@pytest.mark.parametrize("name", ["llama", "olmo3", "bloom"])
def test_a_neurons_effect_is_the_slope_of_a_real_change(models, llama, name):
    model = models(name)
    result = numlens.compare(model, "3 km", "20 m")
    neuron, question = result.neurons[0], ask(model, Prompt(), result.pair)
    reference = untouched(model)
    mlp = next(m for m in reference.modules() if isinstance(m, torch.nn.ModuleList))[neuron.layer].mlp

    def margin_with(value):
        def hook(module, args):
            assert float(args[0][0, question.site, neuron.index]) == pytest.approx(neuron.activation, abs=1e-3)
            args[0][0, question.site, neuron.index] = value

        with getattr(mlp, "down_proj" if name != "bloom" else "dense_4h_to_h").register_forward_pre_hook(hook):
            return plain_margin(reference, question)

    step = 0.05 * (neuron.activation - neuron.baseline)
    slope = (margin_with(neuron.activation + step) - margin_with(neuron.activation - step)) / 0.1
    assert neuron.effect == pytest.approx(slope, rel=0.1)
    assert [n.effect * np.sign(result.margin) for n in result.neurons] == sorted(
        (abs(n.effect) for n in result.neurons), reverse=True
    )
    ablated = numlens.compare(model, "3 km", "20 m", ablate=[(neuron.layer, neuron.index)])
    assert ablated.edited.margin == pytest.approx(margin_with(neuron.baseline), abs=1e-3)
    assert (neuron.score is None) == (neuron.label == "not labelled until prepared") == (name != "llama")


@pytest.mark.parametrize("prompt", [Prompt(examples=False), Prompt.named("think", False, think=2)])
def test_without_an_atlas_a_neurons_mean_is_that_of_generated_pairs(models, prompt):
    model = models("olmo3")
    result = numlens.compare(model, "3 km", "20 m", prompt=prompt)
    neuron, reference = result.neurons[0], untouched(model)
    seen = []
    reference.model.layers[neuron.layer].mlp.down_proj.register_forward_pre_hook(
        lambda module, args: seen.append(float(args[0][0, -1, neuron.index]))
    )
    for pair in draw_pool(10, seed=1).pairs:
        question = ask(model, prompt, pair, thought="Any reasoning." if prompt.think else None)
        reference(torch.tensor([question.prompt_ids[: question.site + 1]]))
    assert neuron.baseline == pytest.approx(np.mean(seen), rel=2e-3)
    assert abs(neuron.baseline) > 0.01


def test_a_sweep_that_ablates_has_compares_means_and_not_the_name_of_one_that_zeroed(models):
    model = models("olmo3")
    ablated = numlens.compare(model, "3 km", "20 m", ablate="1.14")
    rows = numlens.sweep(model, [("3 km", "20 m")], ablate="1.14").rows
    assert rows["edited_margin"][0] == pytest.approx(ablated.edited.margin, abs=1e-4)
    assert any(ablated.fitted.digests)


def test_cached_results_need_no_weights_and_are_kept_apart(llama):
    edit = {"shift": {"unit": 2}}
    first = json.dumps(numlens.compare(llama, "7 km", "20 m", **edit).to_dict(control=True))
    later = numlens.load(llama.name, device="cpu", dtype="float32", lazy=True)
    later.read_weights = lambda: pytest.fail("ran the model")
    assert json.dumps(numlens.compare(later, "7 km", "20 m", **edit).to_dict(control=True)) == first
    for other in ({"shift": {"unit": 3}}, {"shift": {"number": 2}}):
        assert numlens.compare(llama, "7 km", "20 m", **other).edited.margin != json.loads(first)["edited"]["margin"]
    assert numlens.compare(llama, "7 km", "20 m", prompt="smaller").margin != json.loads(first)["margin"]
    assert numlens.compare(numlens.load(llama.name, dtype="bf16"), "7 km", "20 m").margin != json.loads(first)["margin"]


def test_files_made_for_another_model_or_prompt_are_refused_by_name(llama, tmp_path):
    subspaces_of(llama).save(path := tmp_path / "shared.safetensors")
    same = numlens.compare(llama, "3 km", "20 m", shift={"unit": 1}, subspaces=path)
    assert same.edited == numlens.compare(llama, "3 km", "20 m", shift={"unit": 1}).edited
    twin = numlens.load(save_tiny("llama", tmp_path / "twin", seed=1), lazy=True)
    with pytest.raises(StoredFileError, match=f"shared.safetensors was made for {llama.name}.*not for .*twin"):
        numlens.compare(twin, "3 km", "20 m", shift={"unit": 1}, subspaces=path)
    with pytest.raises(StoredFileError, match="another prompt"):
        numlens.compare(llama, "3 km", "20 m", prompt="smaller", subspaces=path)
    with pytest.raises(StoredFileError, match=r"no subspaces.*numlens prepare"):
        numlens.compare(twin, "3 km", "20 m", shift={"unit": 1})


@pytest.mark.parametrize(
    ("pair", "reason"),
    [
        (("2 kB", "5 MB"), "the unit kB"),
        (("50000000000 m", "2 km"), "numerals outside"),
        (("5 m", "2 kg"), "different kinds"),
        (("5km", "2 m"), "spelling"),
    ],
)
def test_an_edit_outside_the_training_range_is_flagged(llama, pair, reason):
    assert reason in numlens.compare(llama, *pair, shift={"unit": 1}).warnings[0]
    assert numlens.compare(llama, "5 km", "20 m", shift={"unit": 1}).warnings == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"b": " 3  km"}, "same text"),
        ({"shift": {"size": 1}}, "Unknown cue"),
        ({"shift": {"unit": float("nan")}}, "number of decades"),
        ({"remove": "unit", "swap": {"unit": ("1 m", "2 m")}}, "both removed and swapped"),
        ({"swap": {"unit": ("tall", "2 m")}}, "pair to swap from"),
        ({"ablate": [(4, 0)]}, "no neuron 4.0"),
        ({"ablate": [14.2031]}, "14.2031 in quotes"),
        ({"ablate": (1, 2)}, "names no neuron"),
        ({"heads": ["1.4"]}, "no head 1.4"),
        ({"silence": "size"}, "Unknown family"),
        ({"patch": (4, "next", None)}, "no layer 4"),
        ({"patch": (1, "verb", None)}, "Unknown token"),
        ({"patch": (1, "next", "7 km")}, "needs a source pair"),
        ({"patch": "next"}, "A patch is a layer"),
        ({"prompt": "largest"}, "Unknown prompt"),
        ({"prompt": Prompt("word " * 2100 + "{q1} {q2}", examples=False)}, "limit is 2,000"),
    ],
)
def test_bad_input_names_its_cause(llama, arguments, cause):
    with pytest.raises(InputError, match=cause):
        numlens.compare(llama, **{"a": "3 km", "b": "20 m", **arguments}).to_dict()


def test_edits_are_read_in_the_manuals_notation_and_written_back(llama):
    for spelling in (["1.3"], "L1.N3", [(1, 3), "1.3"]):
        assert numlens.compare(llama, "3 km", "20 m", ablate=spelling).edits.ablate == ((1, 3),)
    edits = numlens.compare(llama, "3 km", "20 m", patch=(1, "Second unit"), heads="2.0", shift={"unit": 0}).edits
    assert edits.keywords() == {"shift": {"unit": 0}, "patch": (1, "second-unit", ("3 m", "20 km")), "heads": ((2, 0),)}
    assert numlens.compare(llama, "3 km", "20 m", **edits.keywords()).edits == edits


def test_the_repair_says_when_it_was_not_fitted_to_the_units(llama):
    warning = subspaces_of(llama).repair_warning(numlens.read_pair("2 h", "5 min"))
    assert warning in numlens.compare(llama, "2 h", "5 min", repair=True).warnings
    assert warning not in numlens.compare(llama, "2 h", "5 min", shift={"unit": 1}).warnings


def test_prompts():
    with pytest.raises(InputError, match=r"lacks \{q2\}"):
        Prompt("Is {q1} big?")
    assert Prompt("{Q1} or { q2 }? ", examples=False).question("{q2}", "\\1")[0] == "{q2} or \\1?"
    assert Prompt().opening.startswith("Which is larger, 3 kg or 40 g? The answer is 3 kg\n")
    assert Prompt.named("smaller").opening.startswith("Which is smaller, 3 kg or 40 g? The answer is 40 g\n")
    assert "hours" in Prompt().opening
    assert "hours" not in Prompt.named("heavier").opening


@pytest.mark.parametrize(
    ("second", "prompt", "margin", "dtype", "sentence"),
    [
        ("1 m", "larger", 0.2, "float32", "picks 2 m, 55% to 45%, and it is right."),
        ("1 m", "smaller", 0.2, "float32", "picks 2 m as the smaller, 55% to 45%, and it is wrong."),
        ("1 m", "smaller", -1, "float32", "picks 1 m as the smaller, 73% to 27%, and it is right."),
        ("450 cm", "larger", 7.6, "float32", "picks 2 m, 99.95% to 0.05%, and it is wrong: 450 cm is 4.5 m."),
        ("0.003 km", "larger", -12, "float32", "over 99.99% to under 0.01%, and it is right: 2 m is 0.002 km."),
        ("6 ft 9 in", "larger", 0.004, "float32", "50.1% to 49.9%, and it is wrong: 6 ft 9 in is about 2.06 m."),
        ("78.741 in", "larger", 1, "float32", "78.741 in is about 2.00002 m."),
        ("1 m", "larger", 0.2, "bfloat16", "Too close to call"),
        ("200 cm", "larger", 1, "float32", "but the two are equal"),
        ("1 kg", "larger", 1, "float32", "but there is no true answer"),
    ],
)
def test_verdicts(second, prompt, margin, dtype, sentence):
    order = Order([0], ([1], [2]), (margin - 2, -2), -1)
    outcome = Outcome((order, order), [], "", ("2", "1"), True)
    verdict = Verdict(
        Identity("m", "r", "f", dtype, "cpu"), Prompt.named(prompt), numlens.read_pair("2 m", second), outcome
    )
    assert sentence in verdict.sentence


def verdict_of(typed, swapped, greedy=-1, lens=()):
    orders = tuple(Order([0], ([1], [2]), logprobs, greedy) for logprobs in (typed, swapped))
    outcome = Outcome(orders, list(lens), "", ("2", "1"), True)
    return Verdict(Identity("m", "r", "f", "float32", "cpu"), Prompt(), numlens.read_pair("2 m", "1 m"), outcome)


def test_the_verdict_says_when_the_other_order_disagrees():
    assert verdict_of((-1, -2), (-1, -3)).sentence.endswith("and it is right.")
    assert verdict_of((-1, -2), (-1.0001, -1)).sentence.endswith("and it is right.")
    assert verdict_of((-1, -2), (-3, -1)).sentence.endswith("Asked in the other order, it picks 1 m, 88% to 12%.")


def test_the_verdict_says_when_the_model_would_give_neither_answer(real_judging):
    assert verdict_of((-13, -16), (-13, -16)).sentence == (
        "The model would give neither answer: together they have a probability of 2e-06. "
        "Of the two, it leans to 2 m, 95% to 5%."
    )
    assert not verdict_of((-13, -16), (-13, -16), greedy=0).neither


@pytest.mark.parametrize(
    ("chances", "first", "note"), [((0, 0.001, 0.5), 2, "before layer 2"), ((0, 0), 2, "at any layer"), ((1, 0), 0, "")]
)
def test_the_lens_says_where_it_reads_nothing(chances, first, note):
    lens = [LensRow(layer, 1, 1, [], chance) for layer, chance in enumerate(chances)]
    outcome = verdict_of((-1, -2), (-1, -2), lens=lens).outcome
    assert outcome.readable_from == first
    assert outcome.lens_note.partition(":")[0].removeprefix("The lens reads nothing ") == note
