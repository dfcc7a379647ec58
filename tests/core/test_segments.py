"""Scores by segment, their intervals, and the gaps between them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from benchmarks import segments as benchmark
from foldwise.core.inference.segment_errors import estimate_segments
from foldwise.core.results.analyses.segments import ANALYSIS
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.by_segment import segment_records
from foldwise_client.schemas.analyses import SegmentsResult
from tests.support import offline
from tests.support.api import model
from tests.support.subgroups import NEW, OLD, people

PEOPLE = people()


def segments_of(table, columns, names=None, **request):
    request = {"models": [NEW]} | request
    evaluation = offline.evaluate(table, analyses={"segments": {"columns": columns, "metrics": names}}, **request)
    return evaluation.result.analyses.segments


def test_each_metric_is_scikit_learns_on_the_segments_rows_and_a_recall_has_the_binomial_interval():
    answer = segments_of(PEOPLE, ["sex"], ["recall", "roc_auc", "brier"], metrics=["accuracy"])

    assert [segment.value for segment in answer.segments] == ["f", "m"]
    for segment in answer.segments:
        rows = PEOPLE[PEOPLE.sex == segment.value]
        scores = segment.metrics["new"]
        assert segment.scores["new"] == pytest.approx(metrics.accuracy_score(rows.y, rows.new > 0.5))
        assert scores["roc_auc"].value == pytest.approx(metrics.roc_auc_score(rows.y, rows.new))
        assert scores["brier"].value == pytest.approx(metrics.brier_score_loss(rows.y, rows.new))
        found = rows.new[rows.y == 1] > 0.5
        jeffreys = proportion_confint(found.sum(), len(found), method="jeffreys")
        assert scores["recall"].interval == pytest.approx(jeffreys, abs=0.001)


def test_the_interval_of_an_auc_is_as_wide_as_a_bootstrap_of_the_segment_says():
    rows = PEOPLE[PEOPLE.sex == "f"]
    positives, negatives = rows.new[rows.y == 1], rows.new[rows.y == 0]

    def area(first, second, axis):
        return stats.mannwhitneyu(first, second, axis=axis).statistic / len(positives) / len(negatives)

    expected = stats.bootstrap((positives, negatives), area, n_resamples=1000, method="percentile", rng=0)

    score = segments_of(PEOPLE, ["sex"], ["roc_auc"]).segments[0].metrics["new"]["roc_auc"]
    assert score.interval == pytest.approx(list(expected.confidence_interval), abs=0.006)


def test_the_gap_between_two_shares_has_newcombes_interval():
    [gap] = segments_of(PEOPLE, ["sex"], ["accuracy"]).gaps

    hits = ((PEOPLE.new > 0.5) == PEOPLE.y).groupby(PEOPLE.sex).agg(["sum", "size"])
    expected = confint_proportions_2indep(*hits.loc["m"], *hits.loc["f"], method="newcomb")
    assert (gap.column, gap.model, gap.metric, gap.highest, gap.lowest) == ("sex", "new", "accuracy", "m", "f")
    assert gap.difference == pytest.approx(np.ptp(hits["sum"] / hits["size"]))
    assert gap.interval == pytest.approx(expected, abs=0.002) and "luck" not in gap.summary


def test_the_widest_of_many_chance_gaps_is_not_shown_to_be_real():
    scenario = benchmark.Scenario("", "accuracy", benchmark.classes, 100, 100)

    false_gaps, naive_gaps, _ = benchmark.without_gap(scenario, 20, tables=100)
    found, _ = benchmark.with_gap(benchmark.Scenario("", "accuracy", benchmark.classes, 600, 600), 5, tables=20)

    assert false_gaps <= 8 and naive_gaps > 70 and found > 90


def test_repeating_the_folds_does_not_narrow_an_interval():
    fitted = {"models": [model("GaussianNB", "m")], "features": ["new"], "metrics": ["accuracy"]}

    once, often = (segments_of(PEOPLE, ["sex"], cv={"repeats": repeats}, **fitted) for repeats in (1, 4))

    assert np.ptp(often.gaps[0].interval) == pytest.approx(np.ptp(once.gaps[0].interval), rel=0.05)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_copies_of_a_row_in_one_group_add_no_certainty(metric):
    table = PEOPLE[:160].assign(person=range(160))

    def width(rows, **request):
        return np.ptp(segments_of(rows, ["sex"], [metric], **request).segments[0].metrics["new"][metric].interval)

    copies = pd.concat([table] * 4)
    assert width(copies, group="person") == pytest.approx(width(table), rel=0.15)
    assert width(copies) < 0.65 * width(table)


def test_a_metric_without_influences_is_resampled_by_group():
    drawn = benchmark.amounts(np.random.default_rng(0), np.zeros(400), False)
    copied_rows = np.repeat(np.arange(400), 4)
    copies = benchmark.Drawn(drawn.predicted.take(copied_rows), group=copied_rows)
    layout = benchmark.layout_of(np.zeros_like(copied_rows), copies)

    estimates = estimate_segments(METRICS["median_absolute_error"], copies.predicted, layout)

    density_at_median = stats.halfnorm.pdf(stats.halfnorm.median())
    assert np.sqrt(estimates.covariance[0, 0]) == pytest.approx(1 / (2 * density_at_median * 20), rel=0.3)


def test_a_segment_whose_few_positives_were_all_found_is_not_certain():
    table = pd.DataFrame({"y": [1] * 4 + [0] * 96 + [1, 0] * 50, "part": ["few"] * 100 + ["many"] * 100})
    table["new"] = np.where(table.part == "few", 0.1 + 0.8 * table.y, np.linspace(0.01, 0.99, 200)[::-1])

    few = segments_of(table, ["part"], ["recall", "roc_auc"]).segments[0].metrics["new"]

    assert few["recall"].value == few["roc_auc"].value == 1
    exact_low, _ = proportion_confint(4, 4, method="beta")
    assert few["recall"].interval == pytest.approx([exact_low, 1], abs=0.05)
    assert few["roc_auc"].interval[0] < 0.6


def test_noise_in_a_small_segments_calibration_error_is_no_gap():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"new": rng.random(2060), "part": ["large"] * 2000 + ["small"] * 60})
    table["y"] = (rng.random(2060) < table.new) * 1

    [gap] = segments_of(table, ["part"], ["calibration_error"]).gaps

    assert gap.highest == "small" and gap.difference > 0.05 and gap.interval[0] == 0


def test_crossed_columns_make_a_segment_of_each_combination_that_occurs():
    table = PEOPLE.assign(home=PEOPLE.home.mask(PEOPLE.index < 100))

    answer = segments_of(table, [["sex", "home"], "sex"], metrics=["accuracy"])

    crossed = [segment for segment in answer.segments if segment.columns]
    sizes = table.fillna({"home": ""}).groupby(["sex", "home"]).size().to_dict()
    assert {(segment.values[0], segment.values[1] or ""): segment.rows for segment in crossed} == sizes
    assert crossed[0].columns == ["sex", "home"] and all(isinstance(segment.value, str) for segment in crossed)
    assert [gap.column for gap in answer.gaps] == [crossed[0].column, "sex"]
    assert answer.gaps[0].left_out == [segment.value for segment in crossed if segment.rows < 30] != []
    assert answer.gaps[0].highest in [segment.value for segment in crossed]


def test_segment_metrics_default_to_the_primary_one_and_others_join_the_request():
    def resolved(**options):
        analyses = {"segments": {"columns": ["sex"], **options}}
        request = offline.preview(PEOPLE, models=[NEW], metrics=["brier"], analyses=analyses)["request"]
        return request["metrics"], request["analyses"]["segments"]["metrics"]

    assert resolved() == (["brier"], ["brier"])
    assert resolved(metrics=["recall"]) == (["brier", "recall"], ["recall"])


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_every_metric_has_an_interval_around_its_value_or_a_reason(kind, monkeypatch):
    monkeypatch.setattr("foldwise.core.inference.segment_errors.RESAMPLES", 20)
    names = [name for name, metric in METRICS.items() if kind in metric.kinds and not metric.needs_one_series]
    names = [name for name in names if METRICS[name].needs != "interval"]
    names = [name for name in names if not METRICS[name].needs_costs]
    targets = {"binary": PEOPLE.y, "multiclass": PEOPLE.y + (PEOPLE.old > 0.7), "regression": 3 + PEOPLE.y + PEOPLE.old}
    table = PEOPLE.assign(y=targets[kind], w=1 + PEOPLE.index % 3)[:500]
    estimator = "Ridge" if kind == "regression" else "GaussianNB"
    request = {"models": [model(estimator, "m")], "features": ["new"], "weight": "w", "cv": {"folds": 2, "repeats": 2}}

    for start in range(0, len(names), 20):
        answer = segments_of(table, ["home"], names[start : start + 20], **request)

        for segment in answer.segments:
            for name, score in segment.metrics["m"].items():
                if segment.rows < 10 or METRICS[name].is_extreme or score.value is None:
                    assert score.interval is None and score.reasons["interval"].message
                else:
                    assert score.interval[0] <= score.value <= score.interval[1], name
        for gap in answer.gaps:
            assert gap.reasons or gap.interval[0] <= gap.difference <= gap.interval[1], gap


def test_above_ten_models_only_pairs_with_the_leader_or_the_champion_are_compared_and_the_rest_still_count(monkeypatch):
    monkeypatch.setattr("foldwise.core.results.analyses.segments.MOST_COMPARISONS_WITH_ALL_REASONS", 30)
    table = PEOPLE.assign(**{f"p{n}": (PEOPLE.new + n * PEOPLE.old) / (n + 1) for n in range(11)})
    models = [{"name": f"m{n}", "columns": {"probability": f"p{n}"}} for n in range(11)]
    gate = {"champion": "m7", "challenger": "m3", "rules": [{"metric": "brier", "require": "better"}]}
    request = {"metrics": ["brier"], "gate": gate, "analyses": {"segments": {"columns": ["sex"]}}}

    ten, eleven = (offline.evaluate(table, models=models[:count], **request).result for count in (10, 11))

    assert len(ten.analyses.segments.segments[0].comparisons) == 45
    [leader] = [result.name for result in eleven.models if result.rank == 1]
    comparisons = [pair for segment in eleven.analyses.segments.segments for pair in segment.comparisons]
    assert len(comparisons) == 2 * 19 and all({pair.a, pair.b} & {leader, "m7"} for pair in comparisons)
    clearest = min(comparisons, key=lambda pair: pair.p_value)
    assert clearest.p_adjusted / clearest.p_value == pytest.approx(2 * 55)
    assert eleven.analyses.segments.comparison_reasons == ten.analyses.segments.segments[0].comparisons[0].reasons
    assert "equivalent" in eleven.analyses.segments.comparison_reasons and not clearest.reasons


def test_models_are_compared_on_the_rows_of_a_site_that_is_held_out():
    models = [model("LinearRegression", name) | {"features": [name]} for name in ("old", "new")]
    request = {"task": "regression", "metrics": ["mse"], "group": "site", "cv": {"scheme": "leave_one_out"}}

    evaluation = offline.evaluate(PEOPLE, models=models, analyses={"segments": {"columns": ["site"]}}, **request)

    site = evaluation.result.analyses.segments.segments[0]
    rows = offline.frame(evaluation, "predictions")
    rows = rows[PEOPLE.site[rows.row].to_numpy() == site.value]
    losses = ((rows.actual - rows.prediction) ** 2).groupby([rows.row, rows.model]).sum().unstack()
    [pair] = site.comparisons
    assert (pair.test, site.too_small) == ("paired_rows", False)
    assert pair.difference == pytest.approx((losses.old - losses.new).mean())
    assert pair.standard_error == pytest.approx((losses.old - losses.new).sem(), rel=0.01)


def test_an_answer_that_an_earlier_release_stored_is_still_laid_out():
    segment = {"column": "c", "value": "v", "rows": 40, "too_small": False, "scores": {"m": 0.5}, "comparisons": []}
    stored = SegmentsResult.model_validate({"metric": "f1", "segments": [segment]})

    assert ANALYSIS.section(stored, ["m"]).rows == [("c: v", "40", 0.5)]
    assert [(record["metric"], record["value"]) for record in segment_records(stored)] == [("f1", 0.5)]


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"columns": [["sex", "hom"]]}, "unknown_column", "'home'"),
        ({"columns": [["sex", "sex"]]}, "conflicting_fields", "itself"),
        ({"columns": [["site", "old", "new", "sex"]]}, "over_limit", "limit is 50"),
        ({"columns": ["sex"], "metrics": ["rmse"]}, "metric_not_suited", "rmse"),
    ],
)
def test_segments_that_cannot_be_made_are_refused(options, code, words):
    refusal = offline.refusal(PEOPLE, models=[OLD, NEW], analyses={"segments": options})

    assert refusal.code == code and words in refusal.message + refusal.remedy
    assert refusal.field.startswith("analyses.segments")
