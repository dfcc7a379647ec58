"""The metrics of pricing, medicine and credit, each against a reference that shares no code with it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from scipy.stats import ks_2samp
from sklearn import metrics as sk

from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.influence import influence
from foldwise.core.tasks.outputs import Outputs
from tests.support import offline
from tests.support.predicted import predicted_rows

ROWS = 240


def as_outputs(probability):
    return Outputs((probability >= 0.5).astype(int), probability=np.column_stack([1 - probability, probability]))


def seeded_case(seed, classes):
    """The truth and the outputs. Predictions are coarse, so that many tie."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=ROWS)
    if classes == 2:
        probability = expit(1.5 * signal + 0.4).round(1).clip(0.05, 0.95)
        return (rng.random(ROWS) < expit(signal)).astype(int), as_outputs(probability)
    if classes:
        noisy = signal + rng.normal(size=ROWS)
        return np.digitize(signal, [-1, 0, 1]), Outputs(np.digitize(noisy, [-1, 0, 1]))
    return rng.poisson(np.exp(signal)) * 2.5, Outputs(np.exp(signal).round() + 0.5)


def ranking(out):
    return out.prediction if out.probability is None else out.probability[:, 1]


def sorted_with_ties_shared(y, ranked):
    """The targets from the top down, where each row has the mean of those that it ties with."""
    rows = pd.DataFrame({"y": y, "ranked": ranked}).sort_values("ranked", ascending=False)
    return rows.groupby("ranked").y.transform("mean").to_numpy()


def gini(y, out):
    def area(ranked):
        curve = np.cumsum([0, *sorted_with_ties_shared(y, ranked)]) / y.sum()
        return np.trapezoid(curve, dx=1 / len(y)) - 0.5

    return area(ranking(out)) / area(y)


def lift_of_top_fifth(y, out):
    # With five copies of each row, a fifth is a whole number of them.
    ordered = np.repeat(sorted_with_ties_shared(y, ranking(out)), 5)
    return ordered[: len(y)].mean() / y.mean()


def best_precision(y, out):
    flagged = [ranking(out) >= threshold for threshold in np.unique(ranking(out))]
    return max(y[rows].mean() for rows in flagged if y[rows].sum() >= 0.8 * y.sum())


def net_benefit(y, out):
    _, false_positives, _, true_positives = sk.confusion_matrix(y, ranking(out) >= 0.3).ravel()
    return true_positives / len(y) - false_positives / len(y) * 0.3 / 0.7


def slope(y, out):
    return sm.GLM(y, sm.add_constant(logit(ranking(out))), sm.families.Binomial()).fit(tol=1e-12).params[1]


def intercept(y, out):
    return sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=logit(ranking(out))).fit(tol=1e-12).params[0]


def tweedie(power):
    return lambda y, out: sk.mean_tweedie_deviance(y, out.prediction, power=power)


REFERENCES = [
    *[(f"mean_tweedie_deviance(power={power})", 0, tweedie(power)) for power in (-1, 0, 1, 1.5, 1.9)],
    ("gini", 0, gini),
    ("gini", 2, lambda y, out: 2 * sk.roc_auc_score(y, ranking(out)) - 1),
    ("lift_at(share=0.2)", 0, lift_of_top_fifth),
    ("lift_at(share=0.2)", 2, lift_of_top_fifth),
    ("ks", 2, lambda y, out: ks_2samp(ranking(out)[y == 1], ranking(out)[y == 0], method="asymp").statistic),
    ("precision_at_recall(recall=0.8)", 2, best_precision),
    ("quadratic_kappa", 4, lambda y, out: sk.cohen_kappa_score(y, out.prediction, weights="quadratic")),
    ("net_benefit(threshold=0.3)", 2, net_benefit),
    ("calibration_slope", 2, slope),
    ("calibration_intercept", 2, intercept),
    ("selection_rate", 2, lambda y, out: out.prediction.mean()),
    ("false_positive_rate", 2, lambda y, out: out.prediction[y == 0].mean()),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "classes", "reference"), REFERENCES)
def test_each_equals_its_reference(name, classes, reference, weighted):
    for seed in range(2):
        truth, outputs = seeded_case(seed, classes)
        # The reference gets no weights, but each row as many times as it weighs.
        copies = np.random.default_rng(seed).integers(4, size=ROWS) if weighted else np.ones(ROWS, dtype=int)
        part = np.arange(ROWS) % 2
        expected = []
        for number in range(2):
            rows = np.repeat(np.arange(ROWS), copies * (part == number))
            expected.append(reference(truth[rows], outputs.take(rows)))

        predicted = predicted_rows(truth, outputs, part, 2, copies / 4 if weighted else None, classes)

        assert METRICS[name].score(predicted) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("power", [2, 3])
def test_tweedie_powers_from_two_need_a_target_above_zero(power):
    truth, outputs = seeded_case(0, 0)
    metric = METRICS[f"mean_tweedie_deviance(power={power})"]
    predicted = predicted_rows(truth, outputs, (truth > 0).astype(int), 2)

    scores = metric.score(predicted)

    assert scores[1] == pytest.approx(tweedie(power)(truth[truth > 0], outputs.take(truth > 0)))
    assert metric.explain(predicted, scores)[0].message.startswith(f"{(truth == 0).sum()} test rows")


@pytest.mark.parametrize("name", sorted({name for name, classes, _ in REFERENCES if classes == 2}))
def test_the_earlier_label_as_positive_is_the_mirror_image(name):
    truth, outputs = seeded_case(0, 2)
    mirrored = Outputs(1 - outputs.prediction, probability=outputs.probability[:, ::-1])
    part = np.zeros(ROWS, dtype=int)

    score = METRICS[name].score(predicted_rows(1 - truth, mirrored, part, 1, classes=2, positive=0))

    assert score == pytest.approx(METRICS[name].score(predicted_rows(truth, outputs, part, 1, classes=2)))


@pytest.mark.parametrize(
    ("name", "classes"), [(name, classes) for name, classes, _ in REFERENCES if "_at" not in name.partition("(")[0]]
)
def test_influence_is_the_derivative_by_the_weight(name, classes):
    truth, outputs = seeded_case(1, classes)
    weight = np.random.default_rng(1).uniform(0.5, 2, ROWS)
    predicted = predicted_rows(truth, outputs, np.arange(ROWS) % 2, 2, weight, classes)

    influences = influence(METRICS[name], predicted)

    for row in range(0, ROWS, 37):
        step = 1e-4 * (np.arange(ROWS) == row)
        rise = METRICS[name].score(predicted.reweighted(1 + step)) - METRICS[name].score(predicted.reweighted(1 - step))
        assert influences[row] == pytest.approx(rise[row % 2] / 2e-4, abs=1e-6)


@pytest.mark.parametrize("name", ["lift_at(share=0.2)", "ks"])
def test_influences_at_a_moving_threshold_give_the_spread_of_fresh_samples(name):
    rng = np.random.default_rng(0)
    samples = 400
    probability = expit(1.5 * rng.normal(size=samples * 500) - 1)
    truth = (rng.random(len(probability)) < probability).astype(int)
    predicted = predicted_rows(truth, as_outputs(probability), np.arange(len(truth)) % samples, samples, classes=2)

    variances = predicted.sum(influence(METRICS[name], predicted) ** 2)

    assert np.sqrt(variances.mean()) == pytest.approx(METRICS[name].score(predicted).std(), rel=0.12)


@pytest.mark.parametrize(
    ("name", "truth", "probability"),
    [
        ("calibration_slope", [0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4]),
        ("calibration_slope", [0, 1, 0, 1], [0.3, 0.3, 0.3, 0.3]),
        ("calibration_slope", [0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.0]),
        ("calibration_intercept", [1, 1], [0.2, 0.6]),
        ("calibration_intercept", [0, 1, 1], [0.0, 1.0, 0.0]),
        ("gini", [1, 1], [0.2, 0.6]),
        ("ks", [0, 0], [0.2, 0.6]),
        ("lift_at", [0, 0], [0.2, 0.6]),
        ("precision_at_recall", [0, 0], [0.2, 0.6]),
        ("false_positive_rate", [1, 1], [0.2, 0.6]),
        ("quadratic_kappa", [1, 1], [0.7, 0.6]),
    ],
)
def test_an_undefined_part_has_no_score_and_leaves_the_next_alone(name, truth, probability):
    sound_truth, sound_outputs = seeded_case(0, 2)
    alone = predicted_rows(sound_truth, sound_outputs, np.zeros(ROWS, dtype=int), 1, classes=2)
    outputs = Outputs.join([as_outputs(np.array(probability)), sound_outputs])
    part = np.repeat([0, 2], [len(truth), ROWS])
    together = predicted_rows([*truth, *sound_truth], outputs, part, 3, classes=2)

    scores = METRICS[name].score(together)

    assert scores == pytest.approx([np.nan, np.nan, *METRICS[name].score(alone)], nan_ok=True)


def test_rows_that_are_sure_and_right_do_not_move_the_calibration():
    truth, outputs = seeded_case(0, 2)
    with_sure = Outputs.join([outputs, as_outputs(np.array([0.0, 1.0]))])
    predicted = predicted_rows([*truth, 0, 1], with_sure, np.zeros(ROWS + 2, dtype=int), 1, classes=2)

    assert METRICS["calibration_slope"].score(predicted) == pytest.approx([slope(truth, outputs)])
    assert METRICS["calibration_intercept"].score(predicted) == pytest.approx([intercept(truth, outputs)])


def test_calibration_is_found_however_far_off_it_is():
    truth, outputs = seeded_case(0, 2)
    log_odds = logit(ranking(outputs))
    part = np.zeros(ROWS, dtype=int)
    too_low = predicted_rows(truth, as_outputs(expit(log_odds - 30)), part, 1, classes=2)
    too_timid = predicted_rows(truth, as_outputs(expit(log_odds / 1000)), part, 1, classes=2)

    assert METRICS["calibration_intercept"].score(too_low) == pytest.approx([intercept(truth, outputs) + 30])
    assert METRICS["calibration_slope"].score(too_timid) == pytest.approx([slope(truth, outputs) * 1000])


@pytest.fixture(scope="module")
def patients():
    truth, outputs = seeded_case(0, 2)
    return offline.upload({"x": ranking(outputs), "y": truth})


LINEAR = {"name": "linear", "estimator": "LogisticRegression"}
FEW_FOLDS = {"folds": 4, "repeats": 1}
BASELINE = {"name": "baseline", "estimator": "DummyClassifier"}


def test_a_metric_without_a_direction_has_an_interval_and_can_be_bounded(patients):
    gate = {"challenger": "linear", "rules": [{"metric": "calibration_slope", "require": "at_least", "value": 0.1}]}

    result = offline.evaluate(patients, models=[LINEAR], metrics=["gini"], gate=gate, cv=FEW_FOLDS).result

    score = result.models[0].scores["calibration_slope"]
    assert (score.has_direction, score.ideal) == (False, 1)
    assert score.interval[0] < score.mean < score.interval[1]
    assert result.gate.passed


def test_a_dummy_has_no_calibration_slope_even_when_its_folds_are_pooled(patients):
    metrics = ["gini", "calibration_slope"]

    result = offline.evaluate(patients, models=[BASELINE], metrics=metrics, cv={"folds": 7, "repeats": 1}).result

    assert result.models[0].scores["calibration_slope"].reasons["pooled"].code == "no_calibration_fit"


BETTER = {"champion": "baseline", "challenger": "linear", "rules": [{"metric": "selection_rate", "require": "better"}]}


@pytest.mark.parametrize(
    ("request_fields", "field"),
    [
        ({"metrics": ["selection_rate", "roc_auc"]}, "metrics"),
        ({"models": [LINEAR | {"tune": {"grid": {"C": [1, 2]}, "metric": "selection_rate"}}]}, "models.0.tune.metric"),
        ({"models": [LINEAR | {"threshold": {"metric": "selection_rate"}}]}, "models.0.threshold"),
        ({"models": [BASELINE, LINEAR], "gate": BETTER}, "gate.rules.0"),
    ],
)
def test_a_metric_without_a_direction_decides_nothing(patients, request_fields, field):
    refusal = offline.refusal(patients, **request_fields)

    assert refusal.field == field
    assert "selection_rate is better neither high nor low" in refusal.message
