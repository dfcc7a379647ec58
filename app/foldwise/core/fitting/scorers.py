"""Scores a candidate of a caller's own search with that search's own scikit-learn scorer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import _safe_indexing

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.fitting.model_target import ModelTarget, labels_as_uploaded
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets
from foldwise_client.schemas.requests import ESTIMATORS_SCORE, Scorer

# Our metrics of the same meaning give these to the last digit, or so nearly that no two candidates change places.
# Scores made of counts or ranks often tie, and rounding in the library then decides which candidate wins.
SAME_AS_OURS = ("accuracy", "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
# These take the label 1 for the positive one. The service's metrics take `positive_label`.
OF_LABEL_ONE = ("precision", "recall", "f1", "jaccard", "average_precision")
METRIC_FUNCTIONS = (
    "accuracy_score",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "cohen_kappa_score",
    "d2_absolute_error_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "explained_variance_score",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "hinge_loss",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_gamma_deviance",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "top_k_accuracy_score",
    "zero_one_loss",
)
"""The functions of `sklearn.metrics` that a scorer may be made from."""


@dataclass(frozen=True)
class LibraryScorer:
    """One of scikit-learn's scorers, or the estimator's own `score` method."""

    scoring: str | Scorer
    """As in `tune.scoring`."""

    def __call__(self, model: Any, matrix: Any, y: Array, weight: Array | None) -> float:
        weighting = {} if weight is None else {"sample_weight": weight}
        if self.scoring == ESTIMATORS_SCORE:
            return float(model.score(matrix, y, **weighting))
        scorer = self._scorer()
        return float(scorer(model, matrix, y, **weighting))

    def _scorer(self) -> Callable[..., float]:
        from sklearn import metrics

        scorer: Callable[..., float]
        if isinstance(self.scoring, str):
            scorer = metrics.get_scorer(self.scoring)
        else:
            scorer = metrics.make_scorer(
                getattr(metrics, self.scoring.function),
                response_method=self.scoring.response_method,
                greater_is_better=self.scoring.greater_is_better,
                **self.scoring.params,
            )
        return scorer

    def is_same_as_ours(self, targets: Targets) -> bool:
        """Say whether our quicker metric of the same meaning may stand in."""
        return self.scoring in SAME_AS_OURS and targets.weight is None

    def needs_fitted_model(self, split: Split, spec: ModelSpec) -> bool:
        """Say whether the candidate's outputs are too little to score it by."""
        if spec.lags:
            # A forecast has no matrix of test rows to hand to a scorer.
            return False
        if self.scoring == ESTIMATORS_SCORE or spec.resamples:
            return True
        # On one class, no model is fitted to make the outputs.
        if len(split.classes) == 1:
            return True

        # Of several classes, outputs keep no decision function.
        targets = split.context.targets
        return targets.task.kind == "multiclass" and not self.is_same_as_ours(targets)

    def score_outputs(self, split: Split, outputs: Outputs, rows: Ints) -> float:
        """Score a candidate by what it predicted for these rows of the table."""
        targets = split.context.targets
        stand_in = recorded(targets, outputs, split.classes)
        # A stand-in ignores its input, so the row numbers serve as the matrix.
        return self._score_rows(stand_in, rows, targets, rows)

    def score_model(self, split: Split, spec: ModelSpec, model: Any, among_test: Ints) -> float:
        """Score a fitted candidate on some of the split's test rows."""
        targets = split.context.targets
        rows = split.test[among_test]
        matrix = _safe_indexing(split.prepared(spec).test, among_test)
        if self.scoring == ESTIMATORS_SCORE:
            return self(model, matrix, split.target.of_rows(rows), _weight_of(targets, rows))

        knows_class_numbers = targets.task.predicts_classes and split.target_form.labels is None
        if knows_class_numbers:
            model = _relabelled(split, model, matrix)
        return self._score_rows(model, matrix, targets, rows)

    def _score_rows(self, model: Any, matrix: Any, targets: Targets, rows: Ints) -> float:
        return self(model, matrix, ModelTarget.as_uploaded(targets, rows), _weight_of(targets, rows))


def _weight_of(targets: Targets, rows: Ints) -> Array | None:
    return None if targets.weight is None else targets.weight[rows]


class _Recorded(BaseEstimator):  # type: ignore[misc]
    """Stands in for a fitted model. Each of its methods gives an answer that is known already."""

    def answer(self, method: str, recorded_answer: Array) -> None:
        def give(matrix: object) -> Array:
            return recorded_answer

        # A scorer tells the methods apart by their names.
        give.__name__ = method
        setattr(self, method, give)


class _RecordedClassifier(ClassifierMixin, _Recorded):  # type: ignore[misc]
    classes_: Array


class _RecordedRegressor(RegressorMixin, _Recorded):  # type: ignore[misc]
    pass


def recorded(targets: Targets, outputs: Outputs, classes: Ints) -> _Recorded:
    """Make a stand-in for the model that gave these outputs, and that was trained on these classes."""
    if not targets.task.predicts_classes:
        regressor = _RecordedRegressor()
        regressor.answer("predict", outputs.prediction)
        return regressor

    # A classifier sorts its classes by the caller's labels.
    classes = classes[np.argsort(labels_as_uploaded(targets, classes))]
    classifier = _RecordedClassifier()
    classifier.classes_ = labels_as_uploaded(targets, classes)
    classifier.answer("predict", labels_as_uploaded(targets, outputs.prediction))
    if outputs.probability is not None:
        classifier.answer("predict_proba", outputs.probability[:, classes])
    if outputs.score is not None:
        # A stored score rises toward class 1, and a classifier's toward its own last class.
        score = outputs.score if classes[-1] == 1 else -outputs.score
        classifier.answer("decision_function", score)
    return classifier


def _relabelled(split: Split, model: Any, matrix: Any) -> _Recorded:
    """Make a stand-in, with the caller's labels, for a classifier that was fitted on class numbers."""
    targets = split.context.targets
    classes = split.classes[split.target.positions_of(model.classes_)]
    order = np.argsort(labels_as_uploaded(targets, classes))

    classifier = _RecordedClassifier()
    classifier.classes_ = labels_as_uploaded(targets, classes[order])
    predicted_classes = split.classes[split.target.positions_of(model.predict(matrix))]
    classifier.answer("predict", labels_as_uploaded(targets, predicted_classes))
    if hasattr(model, "predict_proba"):
        classifier.answer("predict_proba", model.predict_proba(matrix)[:, order])
    if hasattr(model, "decision_function"):
        scores = model.decision_function(matrix)
        if scores.ndim == 2:
            scores = scores[:, order]
        elif order[0] > order[-1]:
            scores = -scores
        classifier.answer("decision_function", scores)
    return classifier
