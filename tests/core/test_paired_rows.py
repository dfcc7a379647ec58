"""`paired_rows`: intervals and comparisons from the rows of one test set."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import WLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.power import TTestPower

from foldwise.core.inference.best import could_be_best
from foldwise.core.inference.comparisons import TestOptions, compare_all
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.paired_rows import sample_interval, score_estimate
from foldwise.core.inference.row_sample import RowSample
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from tests.support import offline
from tests.support.api import model
from tests.support.predicted import predicted_rows, resampling_of

ONE_HOLDOUT = {"scheme": "holdout", "repeats": 1}


def sample_of(metric, truth, outputs, weight=None, **fields):
    classes = 0 if "regression" in METRICS[metric].kinds else 2
    predicted = predicted_rows(truth, outputs, np.zeros(len(truth), dtype=int), 1, weight, classes)
    return RowSample(metric=METRICS[metric], predicted=predicted, **fields)


def of_hits(hits, **fields):
    return sample_of("accuracy", np.ones(len(hits), dtype=int), Outputs(np.asarray(hits, dtype=int)), **fields)


def of_errors(errors, metric="mae", **fields):
    return sample_of(metric, np.zeros(len(errors)), Outputs(errors), **fields)


def of_scores(truth, scores, metric="roc_auc"):
    return sample_of(metric, truth, Outputs((scores > 0).astype(int), score=scores))


def options_for(sample, **options):
    groups = {} if sample.group is None else {"groups": len(set(sample.group))}
    resampling = resampling_of("holdout", 1, 1, 0.25, sample.size, sample.predicted.classes, **groups)
    return TestOptions(sample.metric, resampling, "paired_rows", **options)


def compare(a, b, **options):
    pair = (FoldScores.of_sample("A", a), FoldScores.of_sample("B", b))
    return compare_all([pair], options_for(a, **options))[0]


def test_on_a_large_table_auc_agrees_with_delong():
    rng = np.random.default_rng(0)
    truth = (rng.random(4000) < 0.3).astype(int)
    shared = rng.normal(size=4000)
    scores = [np.round(strength * truth + shared + rng.normal(size=4000), 1) for strength in (1.5, 1.4)]

    # DeLong's definition, from every pair of a positive and a negative row.
    wins = [(1 + np.sign(np.subtract.outer(score[truth == 1], score[truth == 0]))) / 2 for score in scores]

    def delong_error(matrix):
        return np.hypot(stats.sem(matrix.mean(axis=0)), stats.sem(matrix.mean(axis=1)))

    a, b = (of_scores(truth, score) for score in scores)
    comparison = compare(a, b)

    error = delong_error(wins[0] - wins[1])
    assert score_estimate(a).error == pytest.approx(delong_error(wins[0]), rel=1e-3)
    assert comparison.standard_error == pytest.approx(error, rel=1e-3)
    assert comparison.p_value == pytest.approx(2 * stats.norm.sf(abs(np.mean(wins[0] - wins[1])) / error), rel=0.03)


@pytest.mark.parametrize(("only_a", "only_b"), [(560, 480), (300, 330), (40, 70)])
def test_on_a_large_table_accuracy_agrees_with_mcnemar(only_a, only_b):
    a, b = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [15000, only_a, only_b, 4000], axis=1)

    expected = mcnemar([[15000, only_a], [only_b, 4000]], exact=False, correction=False)

    assert compare(of_hits(a), of_hits(b)).p_value == pytest.approx(expected.pvalue, rel=0.01)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_on_many_groups_errors_agree_with_cluster_robust_ones(is_weighted):
    rng = np.random.default_rng(1)
    group = rng.integers(600, size=6000)
    weight = rng.uniform(0.5, 2, size=6000) if is_weighted else np.ones(6000)
    errors = [10 + shift + rng.normal(size=600)[group] + rng.normal(size=6000) for shift in (0, 0.1)]

    def referee(values):
        fit = WLS(values, np.ones(6000), weights=weight).fit
        return fit(cov_type="cluster", cov_kwds={"groups": group}, use_t=True)

    a, b = (of_errors(values, group=group, weight=weight if is_weighted else None) for values in errors)
    comparison = compare(a, b)

    expected = referee(errors[0] - errors[1])
    assert score_estimate(a).error == pytest.approx(referee(errors[0]).bse[0], rel=2e-3)
    assert comparison.standard_error == pytest.approx(expected.bse[0], rel=2e-3)
    assert comparison.p_value == pytest.approx(expected.pvalues[0], rel=0.03)


@pytest.mark.parametrize("seed", range(40))
def test_an_interval_ends_exactly_where_its_test_begins_to_reject(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(20, 200))
    group = rng.integers(12, size=rows) if seed % 3 == 0 else None
    if seed % 2:
        a, b = (of_hits(rng.random(rows) < accuracy, group=group) for accuracy in (0.97, 0.9))
    else:
        a, b = (of_errors(rng.lognormal(shift, size=rows), group=group) for shift in (0, 0.3))

    comparison = compare(a, b)
    low, high = comparison.interval

    assert comparison.significant == (low > 0 or high < 0)
    if comparison.p_value < 1:
        assert np.abs(compare(a, b, alpha=comparison.p_value).interval).min() == pytest.approx(0, abs=1e-7)


def test_a_model_without_a_mistake_gets_the_interval_of_its_count():
    low, high = sample_interval(of_hits([1] * 100), alpha=0.05)

    assert high == 1
    assert low == pytest.approx(stats.binomtest(100, 100).proportion_ci().low, abs=0.003)


def test_without_a_mistake_groups_count_as_single_observations():
    low, _ = sample_interval(of_hits([1] * 1000, group=np.arange(1000) % 25), alpha=0.05)

    assert low == pytest.approx(stats.binomtest(25, 25).proportion_ci().low, abs=0.015)


def test_a_rare_mistake_that_gathers_in_a_few_groups_is_still_covered():
    # By the probit model, these groups' rates of mistakes average exactly 2%.
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(20), 150)
    covered = []
    for _ in range(600):
        ease = (stats.norm.ppf(0.98) + np.sqrt(0.3) * rng.normal(size=20)) / np.sqrt(0.7)
        hits = rng.normal(size=3000) < ease[group]
        low, high = sample_interval(of_hits(hits, group=group), alpha=0.05)
        covered.append(low <= 0.98 <= high)
    assert np.mean(covered) >= 0.93


def by_speaker(spread, seed=0):
    """Two models' predictions. The second one's accuracy differs between speakers, by `spread` on the probit scale."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(30), 20)
    truth = rng.integers(2, size=600)
    even = rng.normal(size=600) < 1.2
    uneven = rng.normal(size=600) < 0.6 + spread * rng.normal(size=30)[speaker]
    return pd.DataFrame({"y": truth, "speaker": speaker, "even": truth ^ ~even, "uneven": truth ^ ~uneven})


def warnings_of_groups(table, **request):
    models = [{"name": name, "columns": {"prediction": name}} for name in ("even", "uneven")]
    result = offline.evaluate(table, models=models, metrics=["accuracy"], **request)["result"]
    return [finding for finding in result["findings"] if finding["code"] == "errors_in_groups"]


def test_a_forgotten_group_is_named_with_how_much_it_widens_the_comparison():
    table = by_speaker(spread=1)
    lead = (table.even == table.y).astype(float) - (table.uneven == table.y)
    regression = WLS(lead, np.ones(600))
    clustered = regression.fit(cov_type="cluster", cov_kwds={"groups": table.speaker, "use_correction": False})
    independent = regression.fit(cov_type="HC0")

    (finding,) = warnings_of_groups(table)
    assert finding["evidence"]["column"] == "speaker"
    assert finding["evidence"]["design_effect"] == pytest.approx((clustered.bse / independent.bse).item() ** 2)
    assert warnings_of_groups(table, group="speaker") == []


def test_an_amount_that_goes_with_the_errors_is_no_group():
    table = by_speaker(spread=1)
    mistakes = (table.uneven != table.y).groupby(table.speaker).sum()
    table["age"] = table.pop("speaker").map(mistakes.rank(method="first"))
    assert warnings_of_groups(table) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_only_looks_like_a_group_is_not_named(seed):
    assert warnings_of_groups(by_speaker(spread=0, seed=seed)) == []


def test_a_perfect_recall_is_as_uncertain_as_its_few_positive_rows_make_it():
    truth = np.repeat([1, 0], [10, 990])

    low, _ = sample_interval(sample_of("recall", truth, Outputs(truth)), alpha=0.05)

    assert low == pytest.approx(stats.binomtest(10, 10).proportion_ci(method="wilson").low, abs=0.01)


def test_models_that_agree_on_every_row_are_equivalent_only_on_enough_rows():
    few, many = (of_hits(np.arange(rows) % 5 > 0) for rows in (50, 5000))

    assert compare(few, few, margin=0.01).verdict == "inconclusive"
    assert compare(many, many, margin=0.01).verdict == "equivalent"


def test_a_metric_without_influence_values_gets_the_error_of_theory():
    errors = np.random.default_rng(2).uniform(size=2000)

    estimate = score_estimate(of_errors(errors, "median_absolute_error"))

    assert estimate.error == pytest.approx(0.5 / np.sqrt(2000), rel=0.25)


def test_the_bootstrap_is_paired_and_resamples_whole_groups():
    errors = np.random.default_rng(3).uniform(size=100)
    group = np.repeat(np.arange(100), 4)
    once = of_errors(errors, "median_absolute_error")
    copied = of_errors(errors[group], "median_absolute_error", group=group)

    assert score_estimate(copied).error == pytest.approx(score_estimate(once).error, rel=0.1)
    assert compare(once, of_errors(errors * 1.01, "median_absolute_error")).verdict == "a_better"


def test_the_largest_error_gets_a_reason_and_no_interval():
    assert sample_interval(of_errors(np.arange(50.0), "max_error"), alpha=0.05).code == "one_row_decides"


def test_models_are_paired_only_on_the_rows_that_both_predicted():
    # B skipped the hard rows, so its mean is the higher. On the rows that it has, A is the better.
    is_easy = np.arange(400) < 200
    a = of_hits(is_easy)
    b = of_hits(np.arange(400) % 5 > 0, present=is_easy)

    comparison = compare(a, b)

    assert (a.score, b.score) == (0.5, 0.8)
    assert (comparison.rows_compared, comparison.verdict) == (200, "a_better")
    assert comparison.difference == pytest.approx(0.2)
    assert could_be_best([FoldScores.of_sample("A", a), FoldScores.of_sample("B", b)], options_for(a)) == [True, False]
    assert compare(of_hits(is_easy, present=~is_easy), b).reasons["difference"].code == "no_shared_rows"


def test_in_time_the_interval_allows_for_autocorrelation():
    rng = np.random.default_rng(4)
    misses = {"ignored": 0, "declared": 0}
    for _ in range(100):
        errors = 20 + np.convolve(rng.normal(size=409), np.ones(10), "valid")
        for name, time in {"ignored": None, "declared": np.arange(400)}.items():
            low, high = sample_interval(of_errors(errors, time=time), alpha=0.05)
            misses[name] += not low <= 20 <= high

    assert misses["declared"] <= 10 and misses["ignored"] >= 35


@pytest.mark.parametrize("margin", [None, 0.2])
def test_rows_needed_is_the_sample_size_of_a_paired_t_test(margin):
    rng = np.random.default_rng(5)
    a, b = rng.normal(10, size=(2, 300))

    comparison = compare(of_errors(a), of_errors(b), margin=margin)

    effect = (margin or abs(np.mean(a - b))) / np.std(a - b, ddof=1)
    assert comparison.rows_needed == pytest.approx(TTestPower().solve_power(effect, alpha=0.05, power=0.8), abs=2)


def test_with_groups_rows_needed_counts_groups():
    a, b = np.random.default_rng(6).normal(10, size=(2, 60))
    group = np.repeat(np.arange(60), 5)

    by_group = compare(of_errors(a[group], group=group), of_errors(b[group], group=group), margin=0.1)

    assert by_group.rows_needed == compare(of_errors(a), of_errors(b), margin=0.1).rows_needed
    assert "test groups to show a difference of 0.1" in by_group.summary


def customers():
    rng = np.random.default_rng(7)
    table = pd.DataFrame({"x": rng.normal(size=600), "month": np.arange(600) // 200, "shop": np.arange(600) % 60})
    table["part"] = np.where(table.month == 2, "test", "train")
    return table.assign(y=(table.x + rng.normal(size=600) > 0.5).astype(int))


@pytest.mark.parametrize(
    "split",
    [
        {"cv": ONE_HOLDOUT},
        {"cv": ONE_HOLDOUT, "group": "shop"},
        {"cv": {"scheme": "predefined", "column": "part"}},
        {"cv": {"scheme": "holdout"}, "time": "month"},
    ],
    ids=["holdout", "groups", "predefined", "out of time"],
)
def test_one_split_gets_intervals_a_verdict_and_a_gate_by_default(split):
    models = [model("DummyClassifier", "dummy"), model("LogisticRegression", "linear")]
    gate = {"champion": "dummy", "challenger": "linear", "rules": [{"metric": "roc_auc", "require": "better"}]}

    evaluation = offline.evaluate(customers(), features=["x"], models=models, metrics=["roc_auc"], gate=gate, **split)

    result = evaluation.result
    assert evaluation["request"]["compare"]["test"] == "paired_rows"
    assert result.gate.passed
    assert [one.could_be_best for one in result.models] == [False, True]
    assert result.models[1].scores["roc_auc"].interval[0] > 0.6
    assert any("leave out how training varies" in finding.message for finding in result.findings)


def test_on_a_skewed_loss_the_interval_misses_less_than_a_t_interval():
    rng = np.random.default_rng(8)
    truth = np.exp(0.5)
    our_misses = 0
    plain_misses = 0
    for losses in rng.lognormal(size=(600, 30)):
        low, high = sample_interval(of_errors(losses), alpha=0.05)
        our_misses += not low <= truth <= high
        plain_misses += abs(losses.mean() - truth) > stats.t.ppf(0.975, 29) * stats.sem(losses)

    assert our_misses < 0.75 * plain_misses


@pytest.mark.parametrize("rows", [30, 50, 100])
def test_the_interval_of_an_accuracy_covers_at_every_true_value(rows):
    # No simulation: every count of hits is tried, with its binomial chance.
    hits = np.arange(rows + 1)
    low, high = np.transpose([sample_interval(of_hits(np.arange(rows) < count), alpha=0.05) for count in hits])
    truths = np.linspace(0.5, 0.98, 481)[:, None]

    is_covered = (low <= truths) & (truths <= high)
    coverage = (stats.binom.pmf(hits, rows, truths) * is_covered).sum(axis=1)

    assert coverage.min() >= 0.93 and coverage.mean() <= 0.975


@pytest.mark.full
def test_on_real_loans_a_logistic_model_passes_an_out_of_time_gate_against_a_dummy(shared_data):
    loans = pd.read_csv(shared_data / "loans.csv")
    loans["late"] = ~loans.loan_status.isin(["Current", "Fully Paid"])
    features = ["interest_rate", "annual_income", "debt_to_income", "loan_amount", "term", "grade", "homeownership"]
    models = [model("DummyClassifier", "dummy"), model("LogisticRegression", "logistic")]
    gate = {"champion": "dummy", "challenger": "logistic", "rules": [{"metric": "roc_auc", "require": "better"}]}
    out_of_time = {"time": "issue_month", "cv": {"scheme": "holdout"}}

    evaluation = offline.evaluate(loans, "late", features=features, models=models, gate=gate, **out_of_time)

    ((_, tested),) = offline.splits(evaluation)
    assert set(loans.issue_month[tested]) == {"Mar-2018"}
    assert evaluation.result.gate.passed
