"""The task `scores`: a long table with a row for each model and item."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from foldwise.core.results.item_effects import adjusted_means
from foldwise_client.schemas.limits import Limits
from tests.support import offline
from tests.support.api import findings, score
from tests.support.predictions_tables import SCORES, long_table

SKILLS = {"small": -1.5, "medium": 0.0, "large": 1.5}
TABLE = long_table(SKILLS)


def by_item(table):
    """Each model's (columns) mean score on each question (rows)."""
    return table.pivot_table(index="question", columns="model", values="y")


def means(evaluation):
    return {model.name: next(iter(model.scores.values())).mean for model in evaluation.result.models}


def comparison_of(comparisons, a, b):
    return next(pair for pair in comparisons if (pair.a, pair.b) == (a, b))


def test_repeated_tries_are_averaged_first_in_any_order_of_the_rows():
    table = long_table(SKILLS, tries=4).sample(frac=0.8, random_state=0)
    table = pd.concat([table, TABLE]).sample(frac=1, random_state=1)

    evaluation = offline.evaluate(table, **SCORES)

    items = by_item(table)
    assert means(evaluation) == pytest.approx(items.mean().to_dict())
    assert evaluation["plan"]["rows_used"] == 120 and evaluation["request"]["metrics"] == ["mean_score"]
    for pair in evaluation.result.comparisons:
        assert pair.standard_error == pytest.approx((items[pair.a] - items[pair.b]).sem())
    assert findings(evaluation, "repeated_tries")[0]["evidence"] == {"most_tries": 5}


def test_groups_give_the_cluster_robust_error():
    table = TABLE.assign(y=TABLE.y + np.sin(TABLE.passage) * (TABLE.model == "large"))

    evaluation = offline.evaluate(table, **SCORES, group="passage")

    items = table.pivot(index=["passage", "question"], columns="model", values="y").reset_index()
    fit = smf.ols("I(small - large) ~ 1", items).fit(cov_type="cluster", cov_kwds={"groups": items.passage})
    pair = comparison_of(evaluation.result.comparisons, "small", "large")
    assert evaluation["plan"]["groups"] == 30 and pair.standard_error == pytest.approx(fit.bse.iloc[0], rel=1e-3)


def test_mean_loss_ranks_the_lowest_first_and_may_be_negative():
    evaluation = offline.evaluate(TABLE.assign(y=TABLE.y - 0.48), **SCORES, metrics=["mean_loss"])

    assert [model.rank for model in evaluation.result.models] == [1, 2, 3]
    low, high = score(evaluation, position=1)["interval"]
    assert low < 0 < high < 0.2


@pytest.mark.parametrize("typed", [False, True])
def test_true_and_false_count_as_one_and_zero(typed):
    evaluation = offline.evaluate(TABLE.assign(y=TABLE.y == 1), typed=typed, **SCORES)

    assert means(evaluation) == pytest.approx(by_item(TABLE).mean().to_dict())


def test_a_perfect_score_has_an_interval_that_ends_at_one():
    low, high = score(offline.evaluate(TABLE.assign(y=1), **SCORES))["interval"]

    assert 0.95 < low < 0.99 and high == 1


@pytest.mark.parametrize("as_blank", [False, True])
def test_a_model_that_skips_the_hard_items_is_paired_on_the_rest_and_wins_no_rank(as_blank):
    is_skipped = (TABLE.model == "medium") & (TABLE.number >= 45)
    table = TABLE.assign(y=TABLE.y.mask(is_skipped)) if as_blank else TABLE[~is_skipped]

    analyses = {"segments": {"columns": ["topic"]}, "selection_bias": {"bootstraps": 10}}

    evaluation = offline.evaluate(table, **SCORES, analyses=analyses)

    items = by_item(table)
    result = evaluation.result
    assert means(evaluation) == pytest.approx(items.mean().to_dict()) and items.medium.mean() > items.large.mean()
    assert [(model.rank, model.items_missing) for model in result.models] == [(3, 0), (2, 75), (1, 0)]

    pair = comparison_of(result.comparisons, "medium", "large")
    differences = (items.medium - items.large).dropna()
    assert (pair.difference, pair.standard_error) == pytest.approx((differences.mean(), differences.sem()))
    assert pair.rows_compared == 45 and result.models[2].could_be_best

    assert result.analyses.selection_bias.winner_score == pytest.approx(items.dropna().large.mean())

    law = result.analyses.segments.segments[0]
    in_law = by_item(table[table.topic == "law"])
    assert law.scores == pytest.approx(in_law.mean().to_dict())
    in_segment = comparison_of(law.comparisons, "medium", "large")
    assert in_segment.difference == pytest.approx((in_law.medium - in_law.large).mean())

    [finding] = findings(evaluation, "missing_items")
    assert finding["model"] == "medium" and finding["evidence"]["items"] == [f"q{n}" for n in range(45, 120)]
    assert bool(findings(evaluation, "blank_scores")) == as_blank and "medium lacks some items" in result.summary


def test_models_that_share_no_item_get_no_verdict_and_no_common_rank():
    table = TABLE[(TABLE.model == "small") == (TABLE.number < 60)]

    result = offline.evaluate(table, **SCORES).result

    pair = comparison_of(result.comparisons, "small", "large")
    assert [model.rank for model in result.models] == [None, 2, 1] and "no rank for small" in result.summary
    assert (pair.difference, pair.verdict, pair.reasons["difference"].code) == (None, "inconclusive", "no_shared_rows")


def test_adjusted_means_differ_as_the_effects_of_a_least_squares_fit_do():
    rng = np.random.default_rng(0)
    weights = (rng.random((4, 30)) < 0.7) * rng.uniform(0.5, 2, 30)
    scores = np.where(weights > 0, rng.normal(size=(4, 30)), np.nan)
    model, item = np.nonzero(weights)
    cells = pd.DataFrame({"model": model, "item": item, "y": scores[model, item]})

    fit = smf.wls("y ~ 0 + C(model) + C(item)", cells, weights=weights[model, item]).fit()

    assert np.diff(adjusted_means(scores, weights)) == pytest.approx(np.diff(fit.params[:4]))


def test_many_models_are_compared_with_the_leader_allowing_for_every_pair_or_else_with_the_baseline():
    dataset = offline.upload(long_table({f"m{n}": 4 * (n == 7) for n in range(60)}, items=40))

    with_leader = offline.evaluate(dataset, **SCORES).result.comparisons
    with_baseline = offline.evaluate(dataset, **SCORES, compare={"baseline": "m3"}).result.comparisons

    assert len(with_leader) == 59 and all("m7" in (pair.a, pair.b) for pair in with_leader)
    assert len(with_baseline) == 59 and all("m3" in (pair.a, pair.b) for pair in with_baseline)
    clearest = min(with_leader, key=lambda pair: pair.p_value)
    assert clearest.p_adjusted == pytest.approx(clearest.p_value * math.comb(60, 2))


def test_models_are_picked_by_name_and_the_echoed_request_can_be_sent_again():
    first = offline.evaluate(TABLE, **SCORES, models=[{"name": "large"}, {"name": "small"}])
    echoed = {name: value for name, value in first["request"].items() if name not in ("dataset_id", "target")}

    assert means(first) == pytest.approx(by_item(TABLE).mean().drop("medium").to_dict())
    assert offline.evaluate(TABLE, **echoed)["result"] == first["result"]


@pytest.mark.parametrize(
    ("columns", "fields", "code", "words"),
    [
        ({}, {"key": None}, "missing_field", "item"),
        ({}, {"key": ["model", "question"]}, "conflicting_fields", "model_column"),
        ({}, {"model_column": None}, "missing_field", "model"),
        ({}, {"models": [{"name": "larg"}]}, "unknown_model", "'larg'"),
        ({}, {"models": [{"name": "large", "estimator": "Ridge"}]}, "conflicting_fields", "by name"),
        ({}, {"metrics": ["accuracy"]}, "metric_not_suited", "accuracy"),
        ({}, {"time": "number"}, "not_applicable", "time"),
        ({}, {"limits": Limits(max_raced_models=2)}, "over_limit", "3 models"),
        ({"g": TABLE.model}, {"group": "g"}, "varies_within_item", "Rows 0 and 120 are both of the item 'q0'"),
        ({"g": TABLE.model}, {"analyses": {"segments": {"columns": ["g"]}}}, "varies_within_item", "'g'"),
        ({"w": TABLE.index + 1}, {"weight": "w"}, "varies_within_item", "'w'"),
        ({"y": np.where(TABLE.index == 9, "error", "true")}, {}, "wrong_column_type", "'error' in row 9"),
        ({"y": np.where(TABLE.index == 9, np.inf, 1)}, {}, "infinite_value", "row 9"),
        ({"question": TABLE.question.mask(TABLE.index == 9)}, {}, "gap_in_role_column", "row 9"),
        ({"model": TABLE.model * 30}, {}, "invalid_name", "100"),
    ],
)
def test_a_table_or_request_that_cannot_be_scored_is_refused(columns, fields, code, words):
    refusal = offline.refusal(TABLE.assign(**columns), **SCORES | fields)

    assert refusal.code == code and words in refusal.message


def test_humaneval_gives_each_models_pass_rate(shared_data):
    file = shared_data / "humaneval_scores.jsonl"

    evaluation = offline.evaluate(file, "pass1", task="scores", model_column="model", key="example_id")

    assert means(evaluation) == pytest.approx(pd.read_json(file, lines=True).groupby("model").pass1.mean().to_dict())
    assert 1 < sum(model.could_be_best for model in evaluation.result.models) < len(means(evaluation)) / 2
