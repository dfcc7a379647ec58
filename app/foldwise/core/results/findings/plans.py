"""What the request and its folds show, before any fit."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise_client.errors import quoted
from foldwise_client.schemas.common import Finding

IMBALANCED_BELOW = 0.2
LOPSIDED_SHARE = 0.25
LARGE_LEAVE_ONE_OUT = 1000
FEW_GROUPS = 10

rare_class = finding_kind("rare_class", "warning", "A class has fewer rows than there are folds.")
class_not_trained = finding_kind(
    "class_absent_from_training", "warning", "Some fold trains without one of the classes."
)
not_stratified = finding_kind(
    "imbalance_not_stratified", "warning", "Classes are imbalanced and folds are not stratified."
)
lopsided = finding_kind("lopsided_folds", "warning", "Unshuffled folds differ widely in their targets.")
uneven = finding_kind("uneven_folds", "warning", "The largest test fold is over twice the smallest.")
few_groups = finding_kind("few_groups", "info", "There are fewer than ten groups.")
few_partitions = finding_kind(
    "few_partitions", "warning", "The table allows fewer distinct partitions than were asked for."
)
single_split = finding_kind("single_split", "warning", "One split gives no spread and no interval.")
single_repeat = finding_kind("single_repeat", "info", "One repeat cannot show how far the mean moves.")
five_by_two = finding_kind("five_by_two", "warning", "5x2 scores are pessimistic, and its tests can be liberal.")
large_loo = finding_kind("leave_one_out_large", "info", "Leave-one-out on a large table costs much and gains little.")
no_effect = finding_kind(
    "parameter_ignored", "warning", "A parameter has no effect beside the others.", topic="parameter"
)
liberal = finding_kind(
    "liberal_test", "warning", "The default test is liberal for nearest neighbours and unpruned trees."
)


def plan_findings(experiment: Experiment) -> Iterator[Finding]:
    for check in (_classes, _balance, _sizes, _repeats, _scheme, _test, _parameters):
        yield from check(experiment)


def _classes(experiment: Experiment) -> Iterator[Finding]:
    targets, plan = experiment.targets, experiment.plan
    if not targets.classes:
        return
    counts = np.bincount(targets.y)
    rare = {targets.labels[code]: int(counts[code]) for code in np.flatnonzero(counts < plan.folds)}
    if rare and not experiment.resampling.scheme.leaves_one_out:
        listed = ", ".join(f"{quoted(label)} ({rows})" for label, rows in list(rare.items())[:10])
        most = min(rare.values())
        yield rare_class(
            f"These classes have fewer rows than the {plan.folds} folds, so some test folds lack them: {listed}.",
            remedy=f"Use at most {most} folds to put them in every one, or merge them." if most > 1 else "Merge them.",
            classes=rare,
            folds=plan.folds,
            largest_folds=most,
        )
    if plan.trains is None:
        trained = counts - plan.class_counts(targets.y, targets.classes)
    else:
        splits = (plan.split(index)[0] for index in range(plan.size))
        trained = np.array([np.bincount(targets.y[train], minlength=targets.classes) for train in splits])
    if (absent := trained == 0).any():
        labels = [targets.labels[code] for code in np.flatnonzero(absent.any(axis=0))]
        folds = int(absent.any(axis=1).sum())
        yield class_not_trained(
            f"{folds} folds train without {', '.join(map(quoted, labels[:10]))}. "
            "Such a class gets probability 0 there, which log loss clips to a penalty of about 36 per row.",
            remedy="Merge the class with another, add rows of it, or do not rely on log loss.",
            labels=labels,
            folds=folds,
        )


def _balance(experiment: Experiment) -> Iterator[Finding]:
    targets, plan, cv = experiment.targets, experiment.plan, experiment.request.cv
    scheme = experiment.resampling.scheme
    if targets.classes and scheme.stratifies == "never":
        shares = np.bincount(targets.y) / targets.size
        if shares.min() * targets.classes / 2 < IMBALANCED_BELOW:
            label = targets.labels[shares.argmin()]
            yield not_stratified(
                f"{quoted(label)} is {shares.min():.1%} of the rows, and plain folds spread it unevenly.",
                remedy="Use stratified_kfold.",
                label=label,
                share=float(shares.min()),
            )
    if (
        cv.shuffle
        or scheme.time == "implied"
        or scheme.leaves_one_out
        or scheme.stratifies == "always"
        or plan.test_sizes.min() < 5
    ):
        return
    # A number is judged by which side of the median it lies on.
    side = targets.y if targets.classes else (targets.y > np.median(targets.y)).astype(int)
    counts = plan.class_counts(side, int(side.max()) + 1)
    differences = np.abs(counts / plan.test_sizes[:, None] - np.bincount(side) / targets.size).max(axis=1)
    if (differences > np.maximum(LOPSIDED_SHARE, 1.5 / np.sqrt(plan.test_sizes))).any():
        yield lopsided(
            f"The targets of fold {differences.argmax()} differ from the table's by {differences.max():.0%} "
            "of its rows, as they do when a file is sorted.",
            remedy="Shuffle, unless the order is time: then use time_series.",
            fold=int(differences.argmax()),
            share_gap=float(differences.max()),
        )


def _sizes(experiment: Experiment) -> Iterator[Finding]:
    smallest, largest = int(experiment.plan.test_sizes.min()), int(experiment.plan.test_sizes.max())
    if largest > 2 * smallest:
        yield uneven(
            f"Test folds hold from {smallest} to {largest} rows. The mean counts them alike, and tests can be liberal.",
            remedy="Compare `mean` with `weighted_mean`. Fewer folds even out large groups.",
            smallest=smallest,
            largest=largest,
        )
    if (groups := experiment.targets.groups) and groups < FEW_GROUPS:
        message = f"There are only {groups} groups, and they are what limits the intervals, not the rows."
        yield few_groups(message, remedy="Add groups for a sharper answer.", groups=groups)


def _repeats(experiment: Experiment) -> Iterator[Finding]:
    plan, cv = experiment.plan, experiment.request.cv
    if plan.repeats < cv.repeats:
        yield few_partitions(
            f"Only {plan.repeats} distinct partitions were found for {cv.repeats} repeats. Each runs once.",
            remedy="Use fewer folds, or more rows or groups.",
            asked=cv.repeats,
            distinct=plan.repeats,
        )
    if plan.size == 1:
        message = f"The score rests on one test set of {plan.test_sizes[0]} rows, so its luck cannot be measured."
        yield single_split(message, remedy="Use more repeats or folds.", test_size=int(plan.test_sizes[0]))
    elif plan.repeats == 1 and experiment.resampling.scheme.is_k_fold:
        message = "With one repeat, it is unknown how far another partition would move the mean."
        yield single_repeat(message, remedy="Shuffle, with 10 repeats.", repeats=1)


def _scheme(experiment: Experiment) -> Iterator[Finding]:
    plan, design = experiment.plan, experiment.resampling
    if "5x2_t" in design.scheme.tests:
        yield five_by_two(
            f"Each fit trains on half the table ({plan.train_sizes.mean():.0f} rows), so scores are pessimistic. "
            "The 5x2 tests can call equal models different too often.",
            remedy="Prefer 5 folds by 10 repeats with corrected_t or half_sample_t.",
            train_size=float(plan.train_sizes.mean()),
        )
    if design.scheme.leaves_one_out and plan.size > LARGE_LEAVE_ONE_OUT:
        message = f"Leave-one-out needs {plan.size:,} fits per model, and cannot show how far the mean moves."
        yield large_loo(message, remedy="10 folds train on 90% of the rows at a fraction of the cost.", folds=plan.size)


def _test(experiment: Experiment) -> Iterator[Finding]:
    if (
        len(experiment.request.models) < 2
        or experiment.request.compare.test != "corrected_t"
        or not experiment.resampling.shuffled
    ):
        return
    for model in (model for model in experiment.request.models if experiment.follows_single_rows(model.name)):
        yield liberal(
            f"{model.name} follows single training rows. For such models, corrected_t called equal models different "
            "7 to 11% of the time in simulation, at a nominal 5%.",
            remedy="Set compare.test to half_sample_t.",
            model=model.name,
            estimator=model.estimator,
        )


def _parameters(experiment: Experiment) -> Iterator[Finding]:
    for model, specs in experiment.candidates.items():
        for name, remedy in specs[0].ignored.items():
            if all(name in spec.ignored for spec in specs):
                yield no_effect(f"{name} has no effect in {model}.", remedy=remedy, model=model, parameter=name)
