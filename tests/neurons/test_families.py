import json

import numpy as np
import pytest
import torch
from planted_network import save_planted
from tiny import plain_margin, save_small, untouched
from typer.testing import CliRunner

import numlens
from numlens import Prompt, StoredFileError, figures
from numlens.analyses.families import pulls
from numlens.analyses.families.crossed import crossed_pairs, held_margins, read_neurons
from numlens.analyses.families.dissociating import HELD_OUT, HeldOut, dissociate
from numlens.analyses.families.dissociation import find_dissociation
from numlens.analyses.families.sorting import SORTINGS, Sorting, fit_families, size_without_weight
from numlens.cli import application
from numlens.core.cache import adapter
from numlens.fitted.families import find_families
from numlens.quantities.generate import split_of
from numlens.task.explanations import FAMILIES, Heuristics
from numlens.task.named_tokens import NEURON_TOKENS
from numlens.task.positions import PairRun, positions
from numlens.task.questions import ask, run
from numlens.task.scoring import score_unedited

BARE = Prompt(examples=False, terminator=" .")
PLAIN = Prompt.named("preposed", examples=False)


def planted_model(folder, joint=False):
    model = numlens.load(save_planted(folder, joint), device="cpu", dtype="float32")
    return model, fit_families(model, prompt=BARE, size=Sorting(24, 12, 3, (1, 10)))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return planted_model(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def tiny(models):
    return models("llama"), fit_families(models("llama"), prompt=PLAIN, size=Sorting(9, 3, 0, (30,)))


def members(families, name):
    places = families.arrays["place"][families.members([name])].tolist()
    return [(NEURON_TOKENS[token], layer, index) for token, layer, index in places]


def test_a_planted_number_heuristic_and_unit_heuristic_are_sorted_rightly(planted):
    _, families = planted
    assert members(families, "number") == [("second-numeral", 0, 0)]
    assert members(families, "unit") == [("second-unit", 0, 1)]


def test_the_planted_heuristics_pull_against_each_other(planted):
    found = numlens.compare(planted[0], "5 m", "800 cm", prompt=BARE).heuristics
    assert [family.name for family in found] == list(FAMILIES)
    assert found["number"].effect < -1 < 1 < found["unit"].effect
    assert "nats towards 5 m, and number neurons" in found.sentence
    assert "second numeral" in found["number"].rules[0].label
    for family in found:
        assert family.effect == pytest.approx(sum(neuron.effect for neuron in family.neurons))


def test_the_parts_of_a_planted_margin_add_up_and_only_the_planted_ones_pull(planted):
    account = numlens.compare(planted[0], "5 m", "800 cm", prompt=BARE).heuristics
    largest = max(map(abs, account.parts.values()))
    assert abs(account.leftover) < 0.1 * largest
    assert abs(account.parts["cost of copying"]) < 0.1 * largest
    pulling = {neuron.name for family in account for neuron in family.neurons if abs(neuron.effect) > 0.01}
    assert {"0.0", "0.1"} <= pulling <= {"0.0", "0.1", "1.0"}


@pytest.mark.parametrize(
    ("left", "size"),
    [
        ({10: 2.0, 100: 1.0, 10_000: -1.0, 20_000: -3.0}, 1000),
        ({10: 2.0, 100: 0.5, 1000: 0.7}, 100),
        ({10: -0.2, 100: -1.0}, 10),
    ],
)
def test_a_family_is_as_large_as_leaves_its_cue_no_weight(left, size):
    assert size_without_weight(left) == size


def test_the_dissociation_is_found_where_it_was_planted(planted):
    found = dissociate(planted[0], prompt=BARE, size=HeldOut(12, 4, 4, 3))
    for cue, other in (("number", "unit"), ("unit", "number")):
        lost = -found.weight(cue, cue).change.value
        assert found.weight(cue, cue).change.high < -0.6 * found.weight(cue).weight.value < 0
        assert abs(found.weight(other, cue).change.value) < lost / 2
        assert found.weight(cue, f"random, as {cue}").change.value == pytest.approx(0, abs=1e-3)
    assert find_dissociation(planted[0].name, BARE) == found
    assert find_dissociation(planted[0].name) is None
    assert "On 48 held-out metric lengths, silencing 1 unit neuron" in found.sentence
    assert len(found.rows()) == 25
    assert len(figures.double_dissociation(found, found.sets[1]).data) == 5


def test_the_estimated_map_follows_real_patches_in_the_planted_network(planted):
    """Its few words cannot spell the typed pairs on which `dissociate` checks the map."""
    pairs = numlens.Recipe(sampling="balanced").pairs(3, "test")
    results = [numlens.compare(planted[0], *pair.texts(), prompt=BARE) for pair in pairs]
    real = np.ravel([result.flow().effects for result in results])
    estimated = np.ravel([result.flow(steps=4).effects for result in results])
    assert np.corrcoef(real, estimated)[0, 1] > 0.8


def test_no_dissociation_is_found_where_one_neuron_carries_both_cues(tmp_path):
    model, families = planted_model(tmp_path, joint=True)
    assert families.sizes["number"] == 0
    assert ("decision", 1, 0) in members(families, "both")
    found = dissociate(model, prompt=BARE, size=HeldOut(12, 4, 4, 1))
    for cue in ("number", "unit"):
        assert abs(found.weight(cue, cue).change.value) < 0.1 * found.weight(cue).weight.value


def test_crossed_pairs_keep_to_their_split():
    for split, close in (("train", False), ("test", False), ("test", True)):
        pairs = crossed_pairs(["metric-length"], 5, split, close)
        assert len(pairs) == 20
        assert {split_of(pair) for pair in pairs} == {split}
        assert not close or max(abs(pair.cues.unit) for pair in pairs) <= 1


def hooked(model, question, pair, change, swapped=False):
    """A plain copy whose neurons go through `change(layer, {token: row}, activations)`."""
    reference, at = untouched(model), positions(model, question, pair, swapped)
    for layer, block in enumerate(reference.model.layers):
        block.mlp.down_proj.register_forward_pre_hook(lambda _, args, layer=layer: change(layer, at, args[0][0])[None])
    return reference


def holder(held):
    def change(layer, at, activations):
        for one in held:
            if one.layer == layer:
                activations[at[one.token], one.indices.tolist()] = torch.tensor(one.values).to(activations)
        return activations

    return change


def plain_decision(reference, question):
    logits = reference(torch.tensor([question.prompt_ids + question.answer_ids[0][: question.shared]])).logits[0, -1]
    return logits[question.decision_tokens[0]] - logits[question.decision_tokens[1]]


def test_silencing_and_its_control_equal_plain_hooks(tiny):
    model, families = tiny
    result = numlens.compare(model, "110 cm", "1.2 m", prompt=PLAIN, silence="Unit")
    assert str(result.edits) == "the unit family silenced"
    assert abs(result.edited.margin - result.margin) > 0.01
    for swapped, draw, margin in (
        (False, None, result.edited.margin),
        (True, None, result.edited.swapped_margin),
        (False, 2, result.control.margins[2]),
    ):
        question, held = ask(model, PLAIN, result.pair, swapped), families.held(["unit"], draw)
        assert sum(len(set(one.indices)) for one in held) == families.sizes["unit"]
        reference = hooked(model, question, result.pair, holder(held), swapped)
        assert margin == pytest.approx(plain_margin(reference, question), abs=1e-3)


def test_pairs_in_one_tree_equal_pairs_run_alone(tiny):
    model, families = tiny
    texts = [("3 m", "1 km"), ("3 m", "1.5 km"), ("3 m", "1.5 mm"), ("35 m", "15 cm"), ("0.2 kg", "0.25 g")]
    pairs, held = [numlens.read_pair(*two) for two in texts], families.held(FAMILIES)
    read, margins, total = read_neurons(model, PLAIN, pairs, True), held_margins(model, PLAIN, pairs, [held]), 0
    for i, pair in enumerate(pairs):
        question, seen = ask(model, PLAIN, pair), []
        expected = plain_decision(hooked(model, question, pair, holder(held)), question)
        assert margins[i, 0] == pytest.approx(float(expected), abs=1e-3)

        def keep(layer, at, activations, seen=seen):
            seen.append(activations.requires_grad_())
            return activations

        with torch.enable_grad():
            slopes = torch.autograd.grad(plain_decision(hooked(model, question, pair, keep), question), seen)
        rows = [positions(model, question, pair)[token] for token in NEURON_TOKENS]
        assert np.allclose(read["activations"][i], torch.stack(seen, 1)[rows].detach(), rtol=2e-3, atol=1e-3)
        total += torch.stack(slopes, 1)[rows]
    assert np.allclose(read["slopes"], total, atol=1e-3)


def plain_decisions(model, pair, change):
    """The mean logit difference of both orders, with the neurons going through `change`."""
    total = 0
    for swapped in (False, True):
        question = ask(model, PLAIN, pair, swapped)
        total += plain_decision(hooked(model, question, pair, change, swapped).double(), question) / 2
    return float(total)


def test_a_familys_pull_is_its_slope_along_the_path_to_the_means(tiny):
    model, families = tiny
    result = numlens.compare(model, "110 cm", "1.2 m", prompt=PLAIN)

    def at(point, nudge):
        def change(layer, rows, activations):
            for family in result.heuristics:
                share = point + nudge if family.name == "unit" else point
                for neuron in family.neurons:
                    if neuron.layer == layer:
                        place = rows[neuron.token], neuron.index
                        activations[place] += share * (neuron.baseline - activations[place])
            return activations

        return plain_decisions(model, result.pair, change)

    gauss_points = (0.5 - 12**-0.5, 0.5 + 12**-0.5)
    slope = np.mean([(at(point, -0.01) - at(point, 0.01)) / 0.02 for point in gauss_points])
    assert result.heuristics["unit"].size == families.sizes["unit"]
    assert result.heuristics["unit"].effect == pytest.approx(slope, rel=0.02)


def fine_account(model, families, pair, monkeypatch):
    monkeypatch.setattr(pulls, "FAMILY_POINTS", 12)
    monkeypatch.setattr(pulls, "HEAD_POINTS", 12)
    placed = run(model, [ask(model, PLAIN, pair, swapped) for swapped in (False, True)])
    orders = [PairRun(model, pair, placed[swapped], swapped) for swapped in (False, True)]
    return pulls.account(orders, score_unedited(model, placed).margins.tolist(), families)


def test_the_families_share_what_silencing_them_all_does(tiny, monkeypatch):
    model, families = tiny
    pair = numlens.read_pair("110 cm", "1.2 m")
    account = fine_account(model, families, pair, monkeypatch)
    silenced = plain_decisions(model, pair, holder(families.held(FAMILIES)))
    unedited = plain_decisions(model, pair, holder([]))
    assert abs(unedited - silenced) > 0.05
    assert sum(family.effect for family in account) == pytest.approx(unedited - silenced, abs=0.01)


@pytest.mark.parametrize(
    ("name", "texts"), [("llama", ("8 kg", "3 kg")), ("llama", ("1", "1.5")), ("bloom", ("110 cm", "1.2 m"))]
)
def test_with_enough_points_nothing_is_left_over(models, name, texts, monkeypatch):
    families = fit_families(models(name), prompt=PLAIN, size=Sorting(9, 3, 0, (30,)))
    account = fine_account(models(name), families, numlens.read_pair(*texts), monkeypatch)
    assert abs(account.leftover) < 0.01
    assert abs(account.parts["strongest heads"]) > 0.05


def test_what_passes_the_heads_by_is_left_over_and_not_called_copying(tmp_path, monkeypatch):
    hybrid = numlens.load(save_small("qwen3_5_text", tmp_path), device="cpu", dtype="float32")
    families = fit_families(hybrid, prompt=PLAIN, size=Sorting(9, 3, 0, (30,)))
    account = fine_account(hybrid, families, numlens.read_pair("8 kg", "3 g"), monkeypatch)
    assert abs(account.leftover) > 0.02


def test_accounts_and_maps_are_checked_against_real_edits(tiny):
    checked = dissociate(tiny[0], prompt=PLAIN, size=HeldOut(2, 1, 1, 6))
    real_patches, estimates = checked.maps
    assert (real_patches.steps, real_patches.good.value, estimates.steps) == (0, 1, 2)
    assert real_patches.correlation.value == pytest.approx(1, abs=1e-3)  # it patches all of so few layers
    assert estimates.correlation.value < 0.999
    assert checked.account.leftover.n == 6
    assert checked.account.leftover.value < checked.account.without_heads.value
    assert checked.account.sentence in str(checked.view())


def test_heuristics_can_be_recorded_and_drawn(tiny):
    whole = numlens.compare(tiny[0], "9.11", "9.9", prompt=PLAIN).heuristics
    assert not any(neuron.token.endswith("unit") for family in whole for neuron in family.neurons)
    short = adapter(Heuristics).validate_json(adapter(Heuristics).dump_json(whole.abridged(1, 1)))
    assert (short.sentence, short.leftover) == (whole.sentence, whole.leftover)
    assert sum(figures.tug_of_war(short).data[0].x[:-1]) == pytest.approx(whole.margin)
    for family in short:
        assert sum(figures.family_rules(family, short.texts).data[0].x) == pytest.approx(family.effect)
    assert len(json.loads(json.dumps(whole.to_dict()))["families"][0]["neurons"]) == whole[0].size


def test_without_families_the_cause_is_named(tiny):
    found = numlens.compare(tiny[0], "3 km", "20 m", prompt="lighter").heuristics
    assert (list(found), found.leftover) == ([], found.margin)
    assert "Run `numlens prepare --model " in found.sentence
    with pytest.raises(StoredFileError, match="no families of neurons for this prompt"):
        numlens.compare(tiny[0], "3 km", "20 m", prompt="lighter", silence="unit")


def test_the_commands_give_what_python_gives(tiny, monkeypatch):
    model, families = tiny
    monkeypatch.setitem(HELD_OUT, "standard", HeldOut(3, 3, 3, 2))

    def printed(*words):
        words += (
            "--model",
            model.name,
            "--dtype",
            "float32",
            "--device",
            "cpu",
            "--prompt",
            "preposed",
            "--no-examples",
        )
        text, data = (
            CliRunner().invoke(application.app, [*words, *more], catch_exceptions=False) for more in ([], ["--json"])
        )
        return text.stdout, json.loads(data.stdout)

    edits = ("--silence", "number", "--patch", "2.second-unit", "--source", "7 km vs 52 mm", "--head-off", "1.2")
    text, data = printed("compare", "5 m", "80 cm", *edits, "--heuristics", "--flow", "--heads")
    source = ("7 km", "52 mm")
    result = numlens.compare(
        model, "5 m", "80 cm", prompt=PLAIN, silence="number", patch=(2, "second-unit", source), heads=[(1, 2)]
    )
    assert data["edited"]["margin"] == result.edited.margin
    assert data["flow"]["effects"] == result.flow(source).effects
    assert [family["effect"] for family in data["heuristics"]["families"]] == [f.effect for f in result.heuristics]
    assert data["heads"]["heads"][0]["attention"] == result.heads[0].attention
    assert all(part.sentence in text for part in (result.heuristics, result.flow(source), result.heads))

    text, data = printed("families")
    assert (data["sizes"], data["families"]) == (families.sizes, families.digest)
    assert data["sentence"] == find_dissociation(model.name, PLAIN).sentence == text.splitlines()[0]


def test_sorting_anew_keeps_the_users_units(models, fresh_home, monkeypatch):
    model = models("llama")
    monkeypatch.setitem(SORTINGS, "quick", Sorting(9, 3, 0, (5,)))
    monkeypatch.setitem(HELD_OUT, "quick", HeldOut(1, 1, 1, 1))
    before = fit_families(model, prompt=PLAIN, size=Sorting(9, 3, 0, (4,)), units="tsp, tbsp, cup")
    loading = ["--model", model.name, "--dtype", "float32", "--device", "cpu"]
    words = ["families", "--size", "quick", "--prompt", "preposed", "--no-examples", *loading]
    CliRunner().invoke(application.app, words, catch_exceptions=False)
    after = find_families(before.about.made_for)
    assert after.digest != before.digest
    assert after.about.own_units == before.about.own_units != ()
