"""Findings about how the folds share out the classes."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice import folds as advice
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

MOST_CLASSES_NAMED = 10
# Classes are imbalanced if the rarest has less than this part of an even share, such as 20% with two classes.
IMBALANCED_BELOW = 0.4

rare_class = finding_kind(
    "rare_class", "warning", "A class has fewer rows than there are folds.", tasks=["classification"]
)
class_absent_from_training = finding_kind(
    "class_absent_from_training", "warning", "Some fold trains without one of the classes.", tasks=["classification"]
)
imbalance_not_stratified = finding_kind(
    "imbalance_not_stratified",
    "warning",
    "Classes are imbalanced and folds are not stratified.",
    tasks=["classification"],
)


def class_findings(experiment: Experiment) -> Iterator[Finding]:
    task = experiment.targets.task
    if rare_class.applies_to(task):
        yield from _rare_classes(experiment)
    if class_absent_from_training.applies_to(task):
        yield from _absent_classes(experiment)
    if imbalance_not_stratified.applies_to(task):
        yield from _imbalance(experiment)


def _rare_classes(experiment: Experiment) -> Iterator[Finding]:
    folds = experiment.plan.folds
    counts = np.bincount(experiment.targets.y).tolist()
    rare = {label: rows for label, rows in zip(experiment.targets.labels, counts, strict=True) if rows < folds}
    if not rare or experiment.resampling.scheme.leaves_one_out:
        return

    fewest_rows = min(rare.values())
    change = advice.with_folds(experiment, fewest_rows)
    remedy = "Merge them with other classes, or add rows of them."
    if change:
        remedy = f"Merge them with other classes, or {change.clause}."

    described = [f"{quoted(label)} ({rows})" for label, rows in rare.items()]
    yield rare_class(
        f"These classes have fewer rows than the {folds} folds, so some test folds lack them: "
        f"{', '.join(described[:MOST_CLASSES_NAMED])}.",
        remedy=remedy,
        change=change,
        classes=rare,
        folds=folds,
        largest_folds=fewest_rows,
    )


def _absent_classes(experiment: Experiment) -> Iterator[Finding]:
    is_absent = _training_counts(experiment) == 0
    if not is_absent.any():
        return

    absent_classes = np.flatnonzero(is_absent.any(axis=0))
    labels = [experiment.targets.labels[code] for code in absent_classes]
    folds = int(is_absent.any(axis=1).sum())
    yield class_absent_from_training(
        f"{folds} folds train without {listed(labels, most=MOST_CLASSES_NAMED)}. "
        "Such a class gets probability 0 there, which log loss clips to a penalty of about 36 per row.",
        remedy="Merge the class with another, add rows of it, or do not rely on log loss.",
        labels=labels,
        folds=folds,
    )


def _training_counts(experiment: Experiment) -> Ints:
    """Count the training rows by split and class."""
    plan = experiment.plan
    y = experiment.targets.y
    classes = experiment.targets.classes
    if plan.trains is None:
        return np.bincount(y) - plan.class_counts(y, classes)

    counts = []
    for index in range(plan.size):
        train, _ = plan.split(index)
        counts.append(np.bincount(y[train], minlength=classes))
    return np.array(counts)


def _imbalance(experiment: Experiment) -> Iterator[Finding]:
    targets = experiment.targets
    shares = np.bincount(targets.y) / targets.size
    share = float(shares.min())
    if experiment.resampling.scheme.stratifies != "never" or share * targets.classes >= IMBALANCED_BELOW:
        return

    change = advice.with_stratification(experiment)
    remedy = "These folds cannot be stratified, so read `pooled` beside the mean."
    if change:
        remedy = change.sentence
    elif targets.key is not None:
        remedy = "Folds that follow a `key` cannot be stratified, so read `pooled` beside the mean."

    label = targets.labels[shares.argmin()]
    yield imbalance_not_stratified(
        f"{quoted(label)} is {share:.1%} of the rows, and plain folds spread it unevenly.",
        remedy=remedy,
        change=change,
        label=label,
        share=share,
    )
