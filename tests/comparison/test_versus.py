from dataclasses import replace

import pytest

import numlens
from numlens import InputError, Prompt
from numlens.analyses.sweep.study import STUDIES
from numlens.analyses.versus.study import counterpart, pairs_of


def test_two_prompts_on_one_pair_keep_their_margins_and_share_an_axis(llama):
    larger, smaller = (numlens.compare(llama, "3 km", "20 m", prompt=name) for name in ("larger", "smaller"))
    found = numlens.versus(larger, smaller)
    assert found.rows["margin"].tolist() == [larger.margin, smaller.margin]
    assert found.sentence.startswith("The prompt “larger, with examples” ")
    left, right = numlens.figures.versus_lens(found).data
    assert (left.y[-1], right.y[-1]) == (larger.lens[-1].margin, -smaller.lens[-1].margin)


def test_two_models_and_a_model_against_itself_get_distinct_names(llama, models):
    own, other = (numlens.compare(model, "3 km", "20 m") for model in (llama, models("qwen3")))
    assert [name[:5] for name in numlens.versus(own, other).names] == ["llama", "qwen3"]
    assert numlens.versus(own, own).names[1].endswith("(right)")


def test_a_planted_difference_is_recovered_pair_by_pair(llama):
    study = numlens.sweep(llama, numlens.Recipe(sampling="balanced"), 60)
    right = study.rows.assign(margin=study.rows["quantity_margin"])
    flawed = right.assign(margin=right["margin"].where(right.index % 4 > 0, -right["margin"])).iloc[::-1]
    found = numlens.versus(replace(study, rows=right), replace(study, rows=flawed))
    assert [one.value for one in found.accuracies["all pairs"]] == [1, 0.75]
    assert (found.difference.value, found.difference.n) == (0.25, 60)
    assert 0 < found.difference.low < 0.25
    assert "too few to rank" in numlens.versus(study, study).sentence
    # A prompt that asks for the smaller is right with the opposite margins.
    asked = replace(study.about, made_for=replace(study.about.made_for, prompt=Prompt.named("smaller")))
    mirrored = numlens.versus(replace(study, rows=right), numlens.Study(asked, right.assign(margin=-right["margin"])))
    assert mirrored.difference.value == 0
    assert mirrored.pairs["left_margin"].equals(mirrored.pairs["right_margin"])


def test_own_pairs_find_their_counterpart_and_no_other(llama):
    study, prompt = numlens.sweep(llama, [("1 m", "2 cm"), ("5 g", "1 kg")]), Prompt.named("preposed")
    unrelated = numlens.sweep(llama, [("7 m", "2 cm"), ("6 g", "1 kg")], prompt=prompt)
    saved = STUDIES.require(study.keep())
    assert counterpart(saved, llama.name, prompt) is None
    with pytest.raises(InputError, match="share no pair"):
        numlens.versus(study, unrelated).to_dict()
    twin = numlens.sweep(llama, pairs_of(study), prompt=prompt)
    assert counterpart(saved, llama.name, prompt).load().digest == twin.digest


def test_own_rows_keep_their_numbers_and_repeats_and_say_what_is_left_out(llama):
    table = numlens.read_pairs_text("first,second\n1 m,2 cm\n\n1 m,2 cm\ntall,3 m\n12 in,1 ft\n5 g,1 kg")
    study = numlens.sweep(llama, table)
    twin = numlens.sweep(llama, pairs_of(study), prompt="smaller")
    assert (twin.rows["row"].tolist(), twin.about.skipped) == ([2, 4, 6, 7], study.about.skipped)
    found = numlens.versus(study, twin)
    assert found.pairs["row"].tolist() == [2, 4, 7]
    assert found.left_out.startswith("Left out: 1 pair ")


def test_unlike_sides_are_refused(llama):
    one = numlens.compare(llama, "3 km", "20 m")
    with pytest.raises(InputError, match="different pairs"):
        numlens.versus(one, numlens.compare(llama, "3 km", "21 m"))
    with pytest.raises(InputError, match="not one of each"):
        numlens.versus(one, numlens.Study.load("metric-length"))
