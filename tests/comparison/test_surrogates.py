import numpy as np
import pytest
from planted import adds_unequal_cues, converts, planted_study

import numlens
from numlens.analyses.stump.searching import choose
from numlens.analyses.surrogates.features import FEATURE_SETS, errors_of_the_best, held_out_errors

PAIRS = numlens.Recipe(sampling="bins").pairs(540)


def fit(result, name, boundary=False):
    return next(fit for fit in (result.boundary_fits if boundary else result.fits) if fit.features == name)


def test_a_converting_scorer_is_named_and_no_features_beat_the_truth():
    result = numlens.surrogates(planted_study(converts, PAIRS))
    assert result.account == "converts"
    assert result.exchange_rate.value == pytest.approx(1, abs=0.06)
    assert max(fit.delta_r2.value for fit in result.fits) < 0.005
    assert fit(result, "two cues").r2_rule.value == pytest.approx(1, abs=1e-4)
    assert result.boundary_n == 60
    assert fit(result, "two cues", boundary=True).r2_lm.value < 0.2


def test_unequal_cues_are_not_exact_and_have_their_rate():
    study = planted_study(adds_unequal_cues, PAIRS)
    result = numlens.surrogates(study)
    assert result.account == "not exact"
    assert result.exchange_rate.low < 0.4 < result.exchange_rate.high < 0.5
    cues, alone = fit(result, "two cues"), fit(result, "Quantity Margin")
    assert result.best.r2_lm.value - cues.r2_lm.value < 0.005
    assert cues.r2_lm.value == pytest.approx(1 - 0.25 / study.rows["margin"].var(), abs=0.015)
    assert cues.delta_r2.low > 0.1
    assert cues.partial_r2.value == pytest.approx(cues.delta_r2.value / (1 - alone.r2_lm.value), abs=0.01)
    assert fit(result, "two cues", boundary=True).delta_r2.low > 0.3
    signs = fit(result, "two cues, signs")
    assert signs.predictivity.value == pytest.approx(signs.r2_lm.value**2 / signs.r2_rule.value)


def test_a_converter_whose_margin_levels_off_still_has_a_rate_of_one():
    study = planted_study(lambda rows: 3 * np.tanh(2 * rows["quantity_margin"]), numlens.Recipe().pairs(540))
    number, unit = np.linalg.lstsq(study.rows[["number_cue", "unit_cue"]], study.rows["margin"])[0]
    assert unit / number > 1.15  # what a straight line makes of it
    result = numlens.surrogates(study)
    assert (result.account, result.exchange_rate.value) == ("converts", pytest.approx(1, abs=0.05))


def test_a_scorer_of_signs_is_not_called_a_converter_for_its_rate_of_one():
    def scorer(rows):
        return np.sign(rows["number_cue"]) + 1.8 * np.sign(rows["unit_cue"])

    result = numlens.surrogates(planted_study(scorer, numlens.Recipe().pairs(540), noise=1))
    assert result.exchange_rate.low < 1 < result.exchange_rate.high
    assert result.account == "not exact"


@pytest.mark.parametrize("seed", range(2))
def test_a_converter_on_its_own_scale_is_never_said_not_to_convert(seed):
    def scorer(rows):
        first, second = (rows[f"{side}_unit"].map({"mm": 0, "cm": 2, "m": 4, "km": 6}) for side in ("first", "second"))
        return 4 * np.tanh((rows["number_cue"] + first - second) / 2)

    result = numlens.surrogates(planted_study(scorer, PAIRS[:200], seed=seed))
    assert result.sentence.startswith("The margins rule out exact conversion, and the conversion test asks")


def test_an_exact_converter_with_a_position_bias_is_not_ruled_out():
    study = planted_study(lambda rows: 4 * np.tanh(rows["quantity_margin"] + 0.7), numlens.Recipe().pairs(540))
    assert numlens.surrogates(study).account == "converts"


@pytest.mark.parametrize("n", [23, 200])
def test_the_ridge_is_scikit_learns(n):
    from sklearn import linear_model, model_selection, pipeline, preprocessing

    rows = planted_study(adds_unequal_cues, PAIRS[:n]).rows
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.RidgeCV((0.01, 0.1, 1, 10, 100)))
    folds, target = model_selection.KFold(5, shuffle=True, random_state=0), rows["margin"].to_numpy()
    for features in (FEATURE_SETS[name](rows) for name in ("primitives", "primitives, thresholded", "unit identity")):
        wanted = (target - model_selection.cross_val_predict(model, features, target, cv=folds)) ** 2
        assert held_out_errors(features, target) == pytest.approx(wanted, abs=1e-6)


def test_noise_gives_no_finding():
    result = numlens.surrogates(planted_study(lambda rows: 0 * rows["number_cue"], PAIRS[:200]))
    assert result.account == "cannot tell"
    assert result.best_sentence.startswith("No feature set")


def test_the_length_control_removes_what_length_explains():
    study = planted_study(
        lambda rows: converts(rows) + 2.0 * (rows["first_tokens"] - rows["second_tokens"]), PAIRS[:200]
    )
    controlled, plain = (numlens.surrogates(study, "per-token", control) for control in (True, False))
    assert fit(controlled, "Quantity Margin").r2_lm.value > 0.95 > 0.7 > fit(plain, "Quantity Margin").r2_lm.value


def test_no_feature_set_is_credited_with_the_answers_length():
    study = planted_study(lambda rows: 0, PAIRS, noise=1)
    study.rows["first_tokens"] = np.random.default_rng(0).integers(2, 9, len(study.rows))
    study.rows["margin"] -= 6 * (study.rows["first_tokens"] - study.rows["second_tokens"])
    result = numlens.surrogates(study)
    assert result.length_r2.value > 0.98
    assert max(fit.r2_lm.value for fit in result.fits) < 0.02
    assert result.best_sentence.startswith("No feature set")
    assert result.account == "cannot tell"


def test_the_best_of_many_useless_sets_is_no_better_than_one():
    rng = np.random.default_rng(0)
    target, candidates = rng.standard_normal(30), list(rng.standard_normal((100, 30, 1)))
    flattered = min(held_out_errors(features, target).mean() for features in candidates)
    assert flattered < 0.95 * target.var() < errors_of_the_best(candidates, target).mean()


def test_the_boundarys_sentence_names_the_set_at_the_top_of_its_chart():
    def scorer(rows):
        return np.where(
            rows["quantity_margin"].abs() <= 0.2, 3 * np.sign(rows["unit_cue"]), 4 * rows["quantity_margin"]
        )

    result = numlens.surrogates(planted_study(scorer, PAIRS))
    view = result.view(boundary=True)
    top = view.figures["surrogates"].data[0].y[-1]
    assert top != result.best.features
    assert f"“{top}” best predicts" in str(view)


def test_studies_without_units_or_rows_say_so():
    assert numlens.surrogates(planted_study(converts, numlens.Recipe("decimals").pairs(40))).exchange_rate is None
    with pytest.raises(numlens.InputError, match="at least 20 pairs"):
        numlens.surrogates(planted_study(converts, PAIRS[:5]))


def test_stump_chooses_a_planted_scorers_errors_and_matches_their_distance():
    def wrong(pairs):
        return np.mean([(1.5 * p.cues.number + 0.6 * p.cues.unit) * np.sign(p.cues.margin) < -0.5 for p in pairs])

    study = planted_study(adds_unequal_cues, PAIRS)
    chosen, matched = choose(study, numlens.Recipe(seed=5), 60)
    assert wrong(chosen) > 0.9
    assert wrong(chosen) > 1.5 * wrong(matched)
    assert max(abs(abs(a.cues.margin) - abs(b.cues.margin)) for a, b in zip(chosen, matched, strict=True)) < 0.05
    assert not {(p.first.text, p.second.text) for p in chosen} & {
        (p.first.text, p.second.text) for p in (*PAIRS, *matched)
    }
