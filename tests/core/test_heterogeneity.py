"""Pooling across sites."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from statsmodels.stats.meta_analysis import combine_effects

from foldwise.core.inference.pooling import pool
from tests.support import offline
from tests.support.api import findings
from tests.support.subgroups import NEW, people

PEOPLE = people()
BY_SITE = {"models": [NEW], "analyses": {"heterogeneity": {"column": "site"}}}


def pooled_scores(table, *metrics):
    return offline.evaluate(table, metrics=list(metrics), **BY_SITE).result.analyses.heterogeneity.models


def test_pooling_equals_the_clasp_example_of_dersimonian_and_kacker():
    """Tables 3 and 4 of their paper of 2007, as the R package metafor reproduces them."""
    treated = np.array([156, 303, 565, 1570, 103, 4659])
    treated_events = np.array([5, 5, 12, 69, 9, 313])
    controls = np.array([74, 303, 477, 1565, 105, 4650])
    control_events = np.array([8, 17, 9, 94, 11, 352])
    log_odds_ratios = logit(treated_events / treated) - logit(control_events / controls)
    cells = [treated_events, treated - treated_events, control_events, controls - control_events]

    pooled = pool(log_odds_ratios, np.sum(1 / np.array(cells), axis=0))

    figures = [pooled.between_sites**0.5, pooled.mean, pooled.variance_of_mean**0.5]
    assert figures == pytest.approx([0.2323, -0.3240, 0.1540], abs=0.00005)


def test_heterogeneity_equals_the_first_example_of_viechtbauer():
    """Page 271 of his paper of 2005, as the R package metafor reproduces it."""
    effects = np.array([-0.581, 0.530, 0.771, 1.031, 0.553, 0.295, 0.078, 0.573, -0.176, -0.232])
    variances = np.array([0.023, 0.052, 0.060, 0.115, 0.095, 0.203, 0.200, 0.211, 0.051, 0.040])

    pooled = pool(effects, variances)

    assert [pooled.between_sites, 100 * pooled.i_squared] == pytest.approx([0.2768, 80.4447], abs=0.00005)


@pytest.mark.parametrize("seed", range(6))
def test_pooling_equals_statsmodels(seed):
    rng = np.random.default_rng(seed)
    sites = 3 + 2 * seed
    scores = rng.normal(size=sites)
    variances = rng.uniform(0.005, 0.05, size=sites)

    pooled = pool(scores, variances)

    expected = combine_effects(scores, variances, method_re="dl", use_t=True)
    _, plain, _, scaled = expected.conf_int(use_t=True)
    reach = stats.t.ppf(0.975, sites - 2) * np.sqrt(expected.tau2 + expected.var_eff_w_re)
    assert [pooled.mean, pooled.i_squared] == pytest.approx([expected.mean_effect_re, expected.i2])
    assert pooled.interval(0.05) == pytest.approx(max(plain, scaled, key=np.ptp))
    assert pooled.prediction_interval(0.05) == pytest.approx([pooled.mean - reach, pooled.mean + reach])


def test_an_accuracy_is_pooled_on_the_logit_scale_and_the_odd_site_is_named():
    table = PEOPLE.assign(new=PEOPLE.new.mask(PEOPLE.site == "c", PEOPLE.old))

    evaluation = offline.evaluate(table, metrics=["accuracy"], **BY_SITE)

    is_right = ((table.new > 0.5) == table.y).groupby(table.site)
    hits = is_right.sum().to_numpy() + 0.5
    misses = is_right.size().to_numpy() + 1 - hits
    expected = combine_effects(np.log(hits / misses), 1 / hits + 1 / misses, method_re="dl")
    [pooled] = evaluation.result.analyses.heterogeneity.models
    assert [pooled.pooled, pooled.i_squared] == pytest.approx([expit(expected.mean_effect_re), expected.i2], abs=0.001)
    assert [site.value for site in pooled.sites] == pytest.approx(is_right.mean().tolist())
    assert 0 < pooled.prediction_interval[0] < pooled.interval[0] < pooled.interval[1] < pooled.prediction_interval[1]
    [finding] = findings(evaluation, "site_far_off")
    assert pooled.far_off == finding["evidence"]["site"] == "c" and "'c'" in finding["message"]
    assert not findings(evaluation, "sites_in_training")


def test_sites_that_are_alike_have_none_that_is_far_off():
    scores = pooled_scores(PEOPLE, "roc_auc", "log_loss", "calibration_slope", "calibration_intercept")

    assert [pooled.far_off for pooled in scores] == [None] * 4
    assert all(pooled.interval[0] < pooled.pooled < pooled.interval[1] for pooled in scores)


def test_numbered_sites_stay_apart_and_tiny_or_missing_ones_are_not_pooled():
    site = (PEOPLE.index.to_series() % 20).mask(PEOPLE.index < 3, 99).mask(PEOPLE.index > 1100)

    [pooled] = pooled_scores(PEOPLE.assign(site=site), "accuracy")

    assert [site.site for site in pooled.sites] == [*map(str, range(20)), "99"]
    assert "20 of the 21 sites" in pooled.summary


def test_what_cannot_be_pooled_or_predicted_has_a_reason():
    accuracy, distance = pooled_scores(PEOPLE.assign(site=PEOPLE.sex), "accuracy", "ks")

    assert accuracy.interval and accuracy.prediction_interval is None
    assert accuracy.reasons["prediction_interval"].code == "too_few_sites"
    assert distance.pooled is None and distance.reasons["pooled"].code == "depends_on_size"


@pytest.mark.parametrize(("site", "code"), [("a", "not_applicable"), (PEOPLE.index, "over_limit")])
def test_a_column_that_holds_no_sites_is_refused(site, code):
    refusal = offline.refusal(PEOPLE.assign(site=site), **BY_SITE)

    assert (refusal.code, refusal.field) == (code, "analyses.heterogeneity.column")
