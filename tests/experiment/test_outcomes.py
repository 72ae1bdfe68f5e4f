"""The statistics, on planted scorers whose effects are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import numlens
from numlens.analyses.experiment import figures, sentences
from numlens.analyses.experiment.outcomes import Condition, Outcomes, holm, judged, of_control, stacked
from numlens.quantities.tables import deciding_cue

BASELINE = Condition("planted", "plain")
EDITED = Condition("planted", "plain", "edit")
PAIRS = numlens.Recipe(sampling="balanced").pairs(90)
OPPOSITE = {"cues agree": 0, "unit decides": -3.6, "number decides": 3.7}


def planted(effects, pairs=PAIRS, by="decides", sign=1, seed=0, noise=0.5):
    """Pairs differ by far more than any effect, and the order of asking is worth five nats."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame([(*pair.texts(), pair.truth, deciding_cue(pair)) for pair in pairs])
    rows = rows.set_axis(["first", "second", "truth", "decides"], axis=1).assign(row=range(len(pairs)))
    own = rng.normal(0, 20, len(rows))
    toward_first = sign * np.where(rows["truth"] == "first", 1, -1)

    def run(effect):
        margin = toward_first * (own + effect + rng.normal(0, noise, len(rows)))
        return judged(rows["truth"], sign, [margin + 5, margin - 5])

    edited = run(rows["decides"].map(effects).fillna(9).to_numpy(dtype=float)) | of_control(run(0))
    return Outcomes(stacked({BASELINE: rows.assign(**run(0)), EDITED: rows.assign(**edited)}), by)


@pytest.mark.parametrize("sign", [1, -1])
def test_opposite_effects_are_found_in_their_groups_and_not_in_the_control(sign):
    outcomes = planted(OPPOSITE, sign=sign)
    effects = outcomes.effects.set_index("group")
    assert effects["effect"].to_dict() == pytest.approx(OPPOSITE, abs=0.4)
    assert (effects["high"] - effects["low"]).max() < 0.7  # unpaired, they would be about 20 nats wide
    assert (effects["p_holm"] < 0.05).to_dict() == {group: effect != 0 for group, effect in OPPOSITE.items()}
    assert effects["control"].abs().max() < 0.4
    assert effects["beyond_control"].to_dict() == pytest.approx(OPPOSITE, abs=0.4)
    assert effects["n"].tolist() == [30, 30, 30]

    drawn = {trace.name: trace.x[0] for trace in figures.condition_effects(outcomes).data}
    for group, effect in effects["effect"].items():
        assert drawn[group] == effect
        assert f"{effect:+z.2f} where the {group}" in sentences.finding(outcomes)


def test_a_mean_over_opposite_effects_says_what_it_hides():
    pooled = planted(OPPOSITE, by=None)
    assert abs(pooled.effects["effect"].item()) < 0.3
    assert "That averages over opposite effects" in sentences.finding(pooled)
    assert "opposite" not in sentences.finding(planted(dict.fromkeys(OPPOSITE, 2), by=None))


def test_without_any_effect_the_intervals_cover_and_a_claim_is_rare():
    runs = [planted(dict.fromkeys(OPPOSITE, 0), PAIRS[:18], seed=seed).comparisons for seed in range(60)]
    margins = pd.concat(runs, keys=range(60)).query("measure == 'margin'")
    assert 0.92 < ((margins["low"] < 0) & (margins["high"] > 0)).mean() < 0.98
    assert (margins["p_holm"] < 0.05).groupby(level=0).any().sum() <= 6
    assert (margins["p"] < 0.05).groupby(level=0).any().sum() > 12  # so the correction is needed
    unmoved = planted(dict.fromkeys(OPPOSITE, 1e-5), noise=0)
    assert sentences.finding(unmoved).endswith("No other condition clearly changes its margin.")


def test_the_tests_are_scipys_and_holms():
    outcomes = planted(dict.fromkeys(OPPOSITE, 0.2), by=None, noise=4)
    before, after = outcomes.by_condition.values()
    margin = outcomes.compared("margin").iloc[0]
    reference = stats.ttest_rel(after["toward_truth"], before["toward_truth"])
    assert [margin.p, margin.low, margin.high] == pytest.approx([reference.pvalue, *reference.confidence_interval()])
    gains, losses = (after["right"] & ~before["right"]).sum(), (before["right"] & ~after["right"]).sum()
    accuracy = outcomes.compared("accuracy").iloc[0]
    assert gains != losses
    assert accuracy.effect == pytest.approx((gains - losses) / 90)
    assert accuracy.p == pytest.approx(stats.binomtest(gains, gains + losses).pvalue)
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert sentences.comparisons_sentence(outcomes).startswith("6 comparisons were made")


def test_ties_pairs_without_a_truth_and_repeats_enter_no_figure_unsaid():
    odd = [numlens.read_pair(*texts) for texts in [("12 in", "1 ft"), ("5 kg", "3 m"), ("1 m", "2 s"), ("-1 C", "9 F")]]
    outcomes = planted(OPPOSITE, [*PAIRS, *odd, PAIRS[0].swapped()])
    assert outcomes.pairs["toward_truth"].isna().sum() == outcomes.pairs["right"].isna().sum() == 3
    assert outcomes.effects["n"].sum() == 91
    said = " ".join(sentences.left_out_sentences(outcomes))
    for words in ("1 tie", "2 pairs without a true answer", "“no cues” has one pair", "1 pair repeats"):
        assert words in said


def test_conditions_of_one_name_keep_their_own_lines():
    pairs = planted(OPPOSITE).pairs
    conditions = [BASELINE, Condition("planted", "plain", "mine"), Condition("planted", "mine")]
    outcomes = Outcomes(stacked(dict.fromkeys(conditions, pairs)))
    assert [outcomes.label(condition) for condition in conditions] == ["plain", "mine (2)", "mine (3)"]


def test_an_edit_gains_no_accuracy_by_spoiling_the_answer():
    columns = judged(["first", "first"], 1, [[2, 2], [2, 2]], neither=[False, True])
    assert (columns["toward_truth"].tolist(), columns["right"].tolist()) == ([2, 2], [True, False])
