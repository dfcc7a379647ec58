"""The catalogue's entries for the metrics of classification."""

import math
from functools import partial

from foldwise.core.data.parameters import number
from foldwise.core.scoring import calibration, derivatives, labels, probabilities, ranks
from foldwise.core.scoring.formulas import ALL_CLASSES_OCCUR, PREDICTIONS, PROBABILITIES, RANKING, TARGET_VARIES, call
from foldwise.core.scoring.metric import Metric, Undefined, mean_of
from foldwise.core.scoring.ranges import ANY_NUMBER, MINUS_ONE_TO_ONE, ZERO_TO_ONE, Range
from foldwise.core.tasks.task import TargetKind, Task

TWO_CLASSES: tuple[TargetKind, ...] = ("binary",)
ANY_CLASSES: tuple[TargetKind, ...] = ("binary", "multiclass")

ONE_CLASS = Undefined("one_class", "The test rows hold only one class.")
ABSENT_CLASS = Undefined("class_absent", "A class is absent from the test rows.")
NEVER_PREDICTED = Undefined(
    "class_never_predicted", "No test row was predicted as a class that counts, so precision is 0/0."
)
NO_POSITIVE = Undefined("class_absent", "The positive label neither occurs nor is predicted among the test rows.")
NO_INTERCEPT = Undefined(
    "no_calibration_fit", "The test rows hold only one class, or too many of their probabilities are exactly 0 or 1."
)
NO_SLOPE = Undefined(
    "no_calibration_fit",
    "No slope fits: the test rows hold only one class, their probabilities are all equal or separate the classes, "
    "or a row's true label has a probability of exactly 0.",
)


def _range_of_cost(task: Task) -> Range:
    assert task.costs is not None
    return Range(*task.costs.bounds)


def _range_of_brier(task: Task) -> Range:
    # With more than two classes it is a sum over classes, and a sure but wrong guess is off by 1 in two of them.
    return ZERO_TO_ONE if task.is_binary else Range(0, 2)


def _range_of_net_benefit(task: Task, *, threshold: float) -> Range:
    return Range(-threshold / (1 - threshold), 1)


def _four_averages(name: str, description: str, ratio: labels.Ratio, undefined: Undefined) -> list[Metric]:
    """Make the entries of a ratio such as precision: for the positive label, and in three averages over classes."""
    function = f"{name}_score"
    return [
        Metric(
            name=name,
            description=f"{description} For the positive label.",
            kinds=TWO_CLASSES,
            compute=partial(labels.of_positive, ratio),
            formula_template=call(function, f"{PREDICTIONS}, pos_label=POSITIVE"),
            uses_positive_label=True,
            undefined=undefined,
        ),
        Metric(
            name=f"{name}_macro",
            description=f"`{name}` averaged over classes.",
            kinds=ANY_CLASSES,
            compute=partial(labels.macro, ratio),
            formula_template=call(function, f'{PREDICTIONS}, average="macro"'),
            undefined=undefined,
        ),
        Metric(
            name=f"{name}_weighted",
            description=f"`{name}` averaged over classes, weighted by their size.",
            kinds=ANY_CLASSES,
            compute=partial(labels.weighted, ratio),
            formula_template=call(function, f'{PREDICTIONS}, average="weighted", labels=np.unique(y)'),
            undefined=undefined,
        ),
        Metric(
            name=f"{name}_micro",
            description=f"`{name}` from the counts of all classes together.",
            kinds=ANY_CLASSES,
            compute=partial(labels.micro, ratio),
            formula_template=call(function, f'{PREDICTIONS}, average="micro"'),
            undefined=undefined,
        ),
    ]


CLASSIFICATION_METRICS = [
    Metric(
        name="accuracy",
        description="Share of rows classified correctly.",
        kinds=ANY_CLASSES,
        compute=mean_of(labels.hits),
        per_row=labels.hits,
        formula_template=call("accuracy_score"),
        is_share_of_rows=True,
    ),
    Metric(
        name="balanced_accuracy",
        description="Recall averaged over the classes present.",
        kinds=ANY_CLASSES,
        compute=labels.balanced_accuracy,
        formula_template=call("balanced_accuracy_score", only_if=TARGET_VARIES),
        undefined=ONE_CLASS,
    ),
    Metric(
        name="mcc",
        description="Matthews correlation between predicted and true labels.",
        kinds=ANY_CLASSES,
        compute=labels.mcc,
        formula_template=call("matthews_corrcoef", only_if=f"{TARGET_VARIES} and len(set(out.prediction)) > 1"),
        possible_scores=MINUS_ONE_TO_ONE,
        score_of_guessing=0.0,
        undefined=Undefined("one_class", "The test rows, or their predictions, hold only one class."),
    ),
    *_four_averages("precision", "Share of predicted rows that are right.", labels.precision, NEVER_PREDICTED),
    *_four_averages("recall", "Share of true rows that are found.", labels.recall, ABSENT_CLASS),
    *_four_averages("f1", "Harmonic mean of precision and recall.", labels.f1, NO_POSITIVE),
    *_four_averages("jaccard", "Overlap of predicted and true rows.", labels.jaccard, NO_POSITIVE),
    Metric(
        name="fbeta",
        description="`f1` in which recall counts `beta` times as much, as in `fbeta(beta=2)`.",
        kinds=TWO_CLASSES,
        compute=labels.fbeta,
        formula_template=call("fbeta_score", "y, out.prediction, beta={beta}, pos_label=POSITIVE"),
        uses_positive_label=True,
        arguments={"beta": number(0, 1000, above=True)},
        undefined=NO_POSITIVE,
    ).with_arguments({"beta": 1}),
    Metric(
        name="specificity",
        description="Share of negative rows that are predicted so.",
        kinds=TWO_CLASSES,
        compute=labels.specificity,
        formula_template=call("recall_score", f"{PREDICTIONS}, pos_label=1 - POSITIVE"),
        uses_positive_label=True,
        undefined=ABSENT_CLASS,
    ),
    Metric(
        name="false_positive_rate",
        description="Share of negative rows that are predicted as positive.",
        kinds=TWO_CLASSES,
        compute=labels.false_positive_rate,
        formula_template="1 - " + call("recall_score", f"{PREDICTIONS}, pos_label=1 - POSITIVE"),
        uses_positive_label=True,
        higher_is_better=False,
        is_error_rate=True,
        undefined=ABSENT_CLASS,
    ),
    Metric(
        name="selection_rate",
        description="Share of all rows that are predicted as positive.",
        kinds=TWO_CLASSES,
        compute=mean_of(labels.selected),
        per_row=labels.selected,
        formula_template="np.average(out.prediction == POSITIVE, weights=w)",
        uses_positive_label=True,
        has_direction=False,
        is_share_of_rows=True,
    ),
    Metric(
        name="kappa",
        description="Cohen's agreement beyond chance.",
        kinds=ANY_CLASSES,
        compute=labels.kappa,
        formula_template=call("cohen_kappa_score", only_if="len(set(y) | set(out.prediction)) > 1"),
        possible_scores=MINUS_ONE_TO_ONE,
        undefined=ONE_CLASS,
    ),
    Metric(
        name="quadratic_kappa",
        description="`kappa` for ordered labels: a mistake counts as the square of how many places it is off.",
        kinds=ANY_CLASSES,
        compute=labels.quadratic_kappa,
        formula_template=call(
            "cohen_kappa_score",
            f'{PREDICTIONS}, labels=range(len(LABELS)), weights="quadratic"',
            only_if="len(set(y) | set(out.prediction)) > 1",
        ),
        uses_label_order=True,
        possible_scores=MINUS_ONE_TO_ONE,
        undefined=ONE_CLASS,
    ),
    Metric(
        name="cost",
        description="The request's `costs`, as a mean over rows.",
        kinds=ANY_CLASSES,
        compute=mean_of(labels.cost),
        per_row=labels.cost,
        formula_template="np.average(cost_of(y, out.prediction, out.cost_values), weights=w)",
        needs_costs=True,
        higher_is_better=False,
        possible_scores=_range_of_cost,
    ),
    Metric(
        name="precision_at",
        description="Precision in each fold's top rows: `precision_at(k=100)`.",
        kinds=TWO_CLASSES,
        compute=ranks.precision_at,
        formula_template="precision_at(y == POSITIVE, ranking(out), w, {k})",
        orders_rows=True,
        needs="ranking",
        uses_positive_label=True,
        arguments={"k": number(1, 10**9, whole=True)},
        undefined=Undefined("too_few_rows", "There are fewer test rows than k."),
    ).with_arguments({"k": 100}),
    Metric(
        name="recall_at",
        description="The best recall at a precision: `recall_at(precision=0.9)`.",
        kinds=TWO_CLASSES,
        compute=ranks.recall_at,
        formula_template=f"recall_at({RANKING}, w, {{precision}}) if {TARGET_VARIES} else np.nan",
        orders_rows=True,
        needs="ranking",
        uses_positive_label=True,
        arguments={"precision": number(0, 1, above=True)},
        undefined=ONE_CLASS,
    ).with_arguments({"precision": 0.9}),
    Metric(
        name="precision_at_recall",
        description="The best precision at a recall: `precision_at_recall(recall=0.9)`.",
        kinds=TWO_CLASSES,
        compute=ranks.precision_at_recall,
        formula_template=f"precision_at_recall({RANKING}, w, {{recall}}) if {TARGET_VARIES} else np.nan",
        orders_rows=True,
        needs="ranking",
        uses_positive_label=True,
        arguments={"recall": number(0, 1, above=True)},
        undefined=ONE_CLASS,
    ).with_arguments({"recall": 0.9}),
    Metric(
        name="ks",
        description="Kolmogorov-Smirnov: the widest gap between the true and the false positive rate.",
        kinds=TWO_CLASSES,
        compute=ranks.ks,
        noise_bias=ranks.noise_bias_of_ks,
        derivative=derivatives.of_ks,
        formula_template=f"ks({RANKING}, w) if {TARGET_VARIES} else np.nan",
        orders_rows=True,
        needs="ranking",
        undefined=ONE_CLASS,
    ),
    Metric(
        name="net_benefit",
        description="True positives less false ones at the odds of a risk, per row: `net_benefit(threshold=0.1)`.",
        kinds=TWO_CLASSES,
        compute=mean_of(probabilities.net_benefit),
        per_row=probabilities.net_benefit,
        formula_template="net_benefit(y == POSITIVE, out.probability[:, POSITIVE], w, {threshold})",
        needs="probability",
        uses_positive_label=True,
        arguments={"threshold": number(0, 0.999, above=True)},
        possible_scores=_range_of_net_benefit,
        picture="decision_curve",
    ).with_arguments({"threshold": 0.1}),
    Metric(
        name="calibration_intercept",
        description="What the log-odds lack on average. Above 0, the probabilities are too low.",
        kinds=TWO_CLASSES,
        compute=calibration.intercept,
        derivative=calibration.derivative_of_intercept,
        formula_template="calibration_intercept(y == POSITIVE, out.probability[:, POSITIVE], w)",
        needs="probability",
        uses_positive_label=True,
        has_direction=False,
        ideal=0.0,
        possible_scores=ANY_NUMBER,
        undefined=NO_INTERCEPT,
    ),
    Metric(
        name="calibration_slope",
        description="The slope of the outcome on the log-odds. Under 1, the probabilities are too extreme.",
        kinds=TWO_CLASSES,
        compute=calibration.slope,
        derivative=calibration.derivative_of_slope,
        formula_template="calibration_slope(y == POSITIVE, out.probability[:, POSITIVE], w)",
        needs="probability",
        has_direction=False,
        ideal=1.0,
        possible_scores=ANY_NUMBER,
        undefined=NO_SLOPE,
    ),
    Metric(
        name="calibration_error",
        description="Mean gap between probability and outcome, over ten bins.",
        kinds=ANY_CLASSES,
        compute=probabilities.calibration_error,
        noise_bias=probabilities.noise_bias_of_calibration_error,
        formula_template="calibration_error(y, out.probability, w)",
        needs="probability",
        higher_is_better=False,
    ),
    Metric(
        name="roc_auc",
        description="Chance that a positive row outranks a negative one.",
        kinds=TWO_CLASSES,
        compute=ranks.roc_auc,
        derivative=derivatives.of_roc_auc,
        formula_template=call("roc_auc_score", RANKING, only_if=TARGET_VARIES),
        orders_rows=True,
        needs="ranking",
        score_of_guessing=0.5,
        undefined=ONE_CLASS,
    ),
    Metric(
        name="average_precision",
        description="Precision averaged over recall.",
        kinds=TWO_CLASSES,
        compute=ranks.average_precision,
        derivative=derivatives.of_average_precision,
        formula_template=call("average_precision_score", RANKING, only_if=TARGET_VARIES),
        orders_rows=True,
        needs="ranking",
        uses_positive_label=True,
        undefined=ONE_CLASS,
    ),
    Metric(
        name="roc_auc_ovr",
        description="ROC AUC of each class against the rest.",
        kinds=ANY_CLASSES,
        compute=partial(ranks.one_against_rest, weighted=False),
        derivative=derivatives.of_one_against_rest,
        formula_template=call("roc_auc_score", f'{PROBABILITIES}, multi_class="ovr"', only_if=ALL_CLASSES_OCCUR),
        orders_rows=True,
        needs="probability",
        score_of_guessing=0.5,
        undefined=ABSENT_CLASS,
    ),
    Metric(
        name="roc_auc_ovr_weighted",
        description="ROC AUC of each class against the rest, weighted by size.",
        kinds=ANY_CLASSES,
        compute=partial(ranks.one_against_rest, weighted=True),
        formula_template=call("roc_auc_score", 'np.eye(len(LABELS))[y], out.probability, average="weighted"'),
        orders_rows=True,
        needs="probability",
        score_of_guessing=0.5,
        undefined=ABSENT_CLASS,
    ),
    Metric(
        name="roc_auc_ovo",
        description="ROC AUC of each pair of classes.",
        kinds=ANY_CLASSES,
        compute=partial(ranks.one_against_one, weighted=False),
        formula_template="one_against_one(y, out, w, weighted=False)",
        orders_rows=True,
        needs="probability",
        score_of_guessing=0.5,
        undefined=ABSENT_CLASS,
    ),
    Metric(
        name="roc_auc_ovo_weighted",
        description="ROC AUC of each pair of classes, weighted by size.",
        kinds=ANY_CLASSES,
        compute=partial(ranks.one_against_one, weighted=True),
        formula_template="one_against_one(y, out, w, weighted=True)",
        orders_rows=True,
        needs="probability",
        score_of_guessing=0.5,
        undefined=ABSENT_CLASS,
    ),
    Metric(
        name="log_loss",
        description="Surprise at the true label.",
        kinds=ANY_CLASSES,
        compute=mean_of(probabilities.log_loss),
        per_row=probabilities.log_loss,
        formula_template=call("log_loss", PROBABILITIES),
        needs="probability",
        higher_is_better=False,
        # Probabilities are clipped, as in scikit-learn, so a row's loss is at most about 36.
        possible_scores=Range(0, -math.log(probabilities.EPSILON)),
    ),
    Metric(
        name="brier",
        description="Squared error of the probabilities.",
        kinds=ANY_CLASSES,
        compute=mean_of(probabilities.brier),
        per_row=probabilities.brier,
        formula_template=call("brier_score_loss", PROBABILITIES),
        needs="probability",
        higher_is_better=False,
        possible_scores=_range_of_brier,
    ),
]
