"""Every metric against scikit-learn's own scorer."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from tests.support.predicted import predicted_rows, task_with

RENAMED = {
    "brier": "brier_score",
    "mcc": "matthews_corrcoef",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
}
# Held to functions or formulas below, and in the tests of forecasts.
WITHOUT_SCORER = {
    *(name for name, metric in METRICS.items() if "survival" in metric.kinds),
    *(name for name, metric in METRICS.items() if metric.needs == "interval"),
    "mean_score",
    "mean_loss",
    "wape",
    "mase",
    "rmsse",
    "pinball",
    "fbeta",
    "specificity",
    "kappa",
    "cost",
    "precision_at",
    "recall_at",
    "calibration_error",
    # These are in test_field_metrics.py.
    *("mean_tweedie_deviance", "gini", "lift_at", "ks", "precision_at_recall", "quadratic_kappa", "net_benefit"),
    *("calibration_slope", "calibration_intercept", "selection_rate", "false_positive_rate"),
}
CLASSES = {"binary": 2, "multiclass": 4, "regression": 0}


class Replayed(BaseEstimator):
    """Answers a scorer with the given outputs, looked up by row."""

    def __init__(self, outputs):
        self.outputs = outputs

    def predict(self, rows):
        return self.outputs.prediction[rows]


class ReplayedNumbers(RegressorMixin, Replayed):
    pass


class ReplayedClasses(ClassifierMixin, Replayed):
    @property
    def classes_(self):
        return np.arange(self.outputs.probability.shape[1])

    def predict_proba(self, rows):
        return self.outputs.probability[rows]


def random_batch(seed, classes, *, weighted, rows=300, parts=3):
    """Coarse values, so that there are ties and probabilities of exactly zero."""
    rng = np.random.default_rng(seed)
    if classes:
        truth = rng.integers(classes, size=rows)
        votes = rng.integers(0, 5, (rows, classes)) + 2 * (truth[:, None] == np.arange(classes)) * rng.integers(
            2, size=(rows, 1)
        )
        votes[votes.sum(axis=1) == 0] = 1
        outputs = Outputs(votes.argmax(axis=1), probability=votes / votes.sum(axis=1, keepdims=True))
    else:
        truth = rng.integers(1, 30, rows) + 1e4 * (seed % 2)
        outputs = Outputs(np.abs(truth + rng.integers(-4, 5, rows)) + 0.5)
    weight = rng.integers(0, 4, rows) * 0.25 if weighted else None
    return predicted_rows(truth, outputs, rng.integers(parts, size=rows), parts, weight, classes)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "kind"),
    [(metric.name, kind) for metric in METRICS.values() for kind in metric.kinds if metric.name not in WITHOUT_SCORER],
)
def test_each_metric_equals_scikit_learns_scorer(name, kind, weighted):
    theirs = RENAMED.get(name, name)
    sign = -1 if f"neg_{theirs}" in get_scorer_names() else 1
    scorer = get_scorer(theirs if sign > 0 else f"neg_{theirs}")
    assert METRICS[name].sign == sign
    for seed in range(2):
        batch = random_batch(seed, CLASSES[kind], weighted=weighted)
        estimator = (ReplayedClasses if batch.classes else ReplayedNumbers)(batch.outputs)
        expected = []
        for part in range(batch.parts):
            rows = np.flatnonzero(batch.part == part)
            if weighted and name.startswith(("max_error", "roc_auc_ovo")):
                # These scorers take no weights, so each row is written as many times as it weighs.
                rows, weights = np.repeat(rows, (4 * batch.weight[rows]).astype(int)), {}
            else:
                weights = {"sample_weight": batch.weight[rows]} if weighted else {}
            expected.append(sign * scorer(estimator, rows, batch.truth[rows], **weights))

        assert METRICS[name].score(batch).tolist() == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("name", ["f1", "precision", "recall", "average_precision", "roc_auc", "brier"])
def test_the_earlier_label_as_positive_is_the_mirror_image(name):
    batch = random_batch(0, 2, weighted=False)
    mirrored = Outputs(1 - batch.outputs.prediction, probability=batch.outputs.probability[:, ::-1])

    scores = METRICS[name].score(
        predicted_rows(1 - batch.truth, mirrored, batch.part, batch.parts, None, 2, positive=0)
    )

    assert scores == pytest.approx(METRICS[name].score(batch), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "truth", "prediction", "code"),
    [
        ("roc_auc", [1, 1], [1, 0], "one_class"),
        ("average_precision", [0, 0], [1, 0], "one_class"),
        ("balanced_accuracy", [1, 1], [1, 0], "one_class"),
        ("mcc", [0, 1], [1, 1], "one_class"),
        ("precision", [0, 1], [0, 0], "class_never_predicted"),
        ("recall", [0, 0], [0, 1], "class_absent"),
        ("f1", [0, 0], [0, 0], "class_absent"),
        ("r2", [0.1, 0.1, 0.1], [1, 2, 3], "constant_target"),
        ("mape", [0, 1], [1, 1], "zero_target"),
        ("mean_poisson_deviance", [1, 2], [0, 1], "outside_domain"),
        ("mean_squared_log_error", [-3, 2], [1, 1], "outside_domain"),
        ("mse", [1e200, 0], [0, 0], "overflow"),
        ("rmse", [1e-200, 0], [0, 0], "overflow"),
    ],
)
def test_an_undefined_score_has_its_reason_and_is_never_zero(name, truth, prediction, code):
    metric, truth, prediction = METRICS[name], np.array(truth), np.array(prediction)
    classes = CLASSES[metric.kinds[0]]
    outputs = Outputs(prediction, probability=np.eye(2)[prediction] if classes else None)
    batch = predicted_rows(truth, outputs, np.zeros(len(truth), dtype=int), 1, None, classes)

    scores = metric.score(batch)

    assert np.isnan(scores[0])
    assert metric.explain(batch, scores)[0].code == code


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "median_absolute_error"])
def test_a_huge_weight_in_one_fold_leaves_the_others_alone(name):
    batch = random_batch(0, CLASSES[METRICS[name].kinds[0]], weighted=True)

    heavy = batch.reweighted(np.where(batch.part == 0, 1e17, 1))

    assert METRICS[name].score(heavy) == pytest.approx(METRICS[name].score(batch), abs=1e-9)


COSTS = np.array([[0, 1, 2, 1], [5, 0, 1, 3], [1, 2, 0.5, 1], [9, 1, 1, 0]])


def top_k(y, out, w, k):
    """The mean over the orders in which ties could be broken gives each tied row an equal share."""
    ranked = out.probability[:, 1] if out.score is None else out.score
    above, level = (ranked[:, None] < ranked).sum(axis=1), (ranked[:, None] == ranked).sum(axis=1)
    return np.average(y, weights=w * np.clip((k - above) / level, 0, 1))


def best_recall(y, out, w, least):
    precision, recall, _ = sk.precision_recall_curve(
        y, out.probability[:, 1] if out.score is None else out.score, sample_weight=w
    )
    return recall[precision >= least - 1e-12].max()


def binned_gap(y, out, w):
    asked = np.ones(len(y), int) if out.probability.shape[1] == 2 else out.probability.argmax(axis=1)
    said = out.probability[np.arange(len(y)), asked]
    bins = np.digitize(said.round(10), np.arange(1, 10) / 10)
    return (
        sum(
            w[on].sum() * abs(np.average(said[on] - (y == asked)[on], weights=w[on]))
            for on in bins == np.unique(bins)[:, None]
        )
        / w.sum()
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "classes", "formula"),
    [
        ("fbeta(beta=2)", 2, lambda y, out, w: sk.fbeta_score(y, out.prediction, beta=2, sample_weight=w)),
        ("specificity", 2, lambda y, out, w: sk.recall_score(y, out.prediction, pos_label=0, sample_weight=w)),
        *[("kappa", n, lambda y, out, w: sk.cohen_kappa_score(y, out.prediction, sample_weight=w)) for n in (2, 4)],
        (
            "cost",
            4,
            lambda y, out, w: (sk.confusion_matrix(y, out.prediction, sample_weight=w) * COSTS).sum() / w.sum(),
        ),
        ("precision_at(k=7)", 2, lambda y, out, w: top_k(y, out, w, 7)),
        ("recall_at(precision=0.6)", 2, lambda y, out, w: best_recall(y, out, w, 0.6)),
        *[("calibration_error", n, binned_gap) for n in (2, 4)],
        (
            "pinball(quantile=0.9)",
            0,
            lambda y, out, w: sk.mean_pinball_loss(y, out.prediction, alpha=0.9, sample_weight=w),
        ),
        ("wape", 0, lambda y, out, w: (w * abs(y - out.prediction)).sum() / (w * abs(y)).sum()),
    ],
)
def test_metrics_without_a_scorer_equal_their_function_or_formula(name, classes, formula, weighted):
    for seed in range(5):
        batch = replace(random_batch(seed, classes, weighted=weighted), task=task_with(classes, costs=COSTS))
        parts = (np.flatnonzero((batch.part == part) & (batch.weights > 0)) for part in range(batch.parts))
        expected = [formula(batch.truth[rows], batch.outputs.take(rows), batch.weights[rows]) for rows in parts]

        assert METRICS[name].score(batch).tolist() == pytest.approx(expected, abs=1e-9)
