"""Findings about the request and its folds, before any fit."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.advice import folds as advice
from foldwise.core.results.advice.changes import Change, in_models
from foldwise.core.results.advice.usable_tests import can_use_test
from foldwise.core.results.findings.classes import class_findings
from foldwise.core.tasks.targets import Targets
from foldwise_client.schemas.common import Finding

LOPSIDED_SHARE = 0.25
FEWEST_ROWS_JUDGED = 5
FEW_GROUPS = 10
LARGE_LEAVE_ONE_OUT = 1000
FOLDS_IN_PLACE_OF_LEAVE_ONE_OUT = 10

lopsided_folds = finding_kind("lopsided_folds", "warning", "Unshuffled folds differ widely in their targets.")
uneven_folds = finding_kind("uneven_folds", "warning", "The largest test fold is over twice the smallest.")
few_groups = finding_kind("few_groups", "info", "There are fewer than ten groups.")
few_partitions = finding_kind(
    "few_partitions", "warning", "The table allows fewer distinct partitions than were asked for."
)
single_split = finding_kind("single_split", "warning", "One split cannot show how training varies.")
single_repeat = finding_kind("single_repeat", "info", "One repeat cannot show how far the mean moves.")
five_by_two = finding_kind("five_by_two", "warning", "5x2 scores are pessimistic, and its tests can be liberal.")
leave_one_out_large = finding_kind(
    "leave_one_out_large", "info", "Leave-one-out on a large table costs much and gains little."
)
liberal_test = finding_kind(
    "liberal_test", "warning", "The default test is liberal for nearest neighbours and unpruned trees."
)
parameter_ignored = finding_kind(
    "parameter_ignored", "warning", "A parameter has no effect beside the others.", topic="parameter"
)


def plan_findings(experiment: Experiment) -> Iterator[Finding]:
    yield from class_findings(experiment)
    yield from _lopsided_folds(experiment)
    yield from _uneven_folds(experiment)
    yield from few_groups_findings(experiment)
    yield from _few_partitions(experiment)
    yield from _single_split(experiment)
    yield from _single_repeat(experiment)
    yield from _five_by_two(experiment)
    yield from _large_leave_one_out(experiment)
    yield from _liberal_test(experiment)
    yield from _ignored_parameters(experiment)


def _lopsided_folds(experiment: Experiment) -> Iterator[Finding]:
    plan = experiment.plan
    scheme = experiment.resampling.scheme
    is_mixed = experiment.request.cv.shuffle or scheme.stratifies == "always"
    is_meant_to_differ = scheme.time == "implied" or scheme.leaves_one_out
    if is_mixed or is_meant_to_differ or plan.test_sizes.min() < FEWEST_ROWS_JUDGED:
        return

    kinds = _kinds_of_target(experiment.targets)
    table_shares = np.bincount(kinds) / len(kinds)
    fold_counts = plan.class_counts(kinds, len(table_shares))
    fold_shares = fold_counts / plan.test_sizes[:, None]
    gaps = np.abs(fold_shares - table_shares).max(axis=1)
    by_chance = 1.5 / np.sqrt(plan.test_sizes)
    if (gaps > np.maximum(LOPSIDED_SHARE, by_chance)).any():
        remedy, change = _remedy_for_lopsided_folds(experiment)
        yield lopsided_folds(
            f"The targets of fold {gaps.argmax()} differ from the table's by {gaps.max():.0%} of its rows, "
            "as they do when a file is sorted.",
            remedy=remedy,
            change=change,
            fold=int(gaps.argmax()),
            share_gap=float(gaps.max()),
        )


def _kinds_of_target(targets: Targets) -> Ints:
    """Each row's class, or for a number the side of the median that it lies on."""
    if targets.task.predicts_classes:
        return targets.y
    return np.asarray(targets.y > np.median(targets.y), dtype=int)


def _remedy_for_lopsided_folds(experiment: Experiment) -> tuple[str, Change | None]:
    if experiment.resampling.scheme.has_given_folds:
        return "Check that the folds in cv.column are meant to differ in this way.", None

    shuffling = advice.with_shuffling(experiment)
    in_time = advice.as_time_series(experiment)
    if shuffling and in_time:
        return f"{shuffling.sentence} If the rows are in time order, {in_time.clause} instead.", shuffling
    if shuffling:
        return shuffling.sentence, shuffling
    if in_time:
        return f"The target changes over time. To test on several periods, {in_time.clause}.", in_time
    return "The target changes over time, so expect the score to change too.", None


def _uneven_folds(experiment: Experiment) -> Iterator[Finding]:
    plan = experiment.plan
    smallest = int(plan.test_sizes.min())
    largest = int(plan.test_sizes.max())
    if largest <= 2 * smallest:
        return

    remedy = "Compare `mean` with `weighted_mean`."
    change = None
    # No fold can be smaller than its largest group, so only as many folds as that fills can be even.
    even_folds = max(plan.rows // largest, 2)
    if experiment.targets.group is not None and experiment.resampling.scheme.is_k_fold and even_folds < plan.folds:
        change = advice.with_folds(experiment, even_folds)
        if change:
            remedy += f" To even out large groups, {change.clause}."

    yield uneven_folds(
        f"Test folds hold from {smallest} to {largest} rows. The mean counts them alike, and tests can be liberal.",
        remedy=remedy,
        change=change,
        smallest=smallest,
        largest=largest,
    )


def few_groups_findings(experiment: Experiment) -> Iterator[Finding]:
    groups = experiment.targets.groups
    if groups is not None and groups < FEW_GROUPS:
        yield few_groups(
            f"There are only {groups} groups. Their number limits the intervals, however many rows they have.",
            remedy="Add groups for a sharper answer.",
            groups=groups,
        )


def _few_partitions(experiment: Experiment) -> Iterator[Finding]:
    plan = experiment.plan
    asked = experiment.request.cv.repeats
    if plan.repeats >= asked:
        return

    remedy = "More rows or groups would allow more."
    change = None
    if experiment.resampling.scheme.is_k_fold and plan.folds > 2:
        change = advice.with_folds(experiment, max(plan.folds // 2, 2))
        if change:
            remedy = f"Add rows or groups, or {change.clause}."

    yield few_partitions(
        f"Only {plan.repeats} distinct partitions were found for {asked} repeats. Each runs once.",
        remedy=remedy,
        change=change,
        asked=asked,
        distinct=plan.repeats,
    )


def _single_split(experiment: Experiment) -> Iterator[Finding]:
    if experiment.plan.size > 1:
        return

    change = advice.with_several_splits(experiment)
    remedy = "No second split can be made of this table. Add rows, groups or timestamps."
    if change:
        remedy = change.sentence
    elif experiment.resampling.scheme.has_given_folds:
        remedy = "Name two or more folds in the column that cv.column gives."

    test_size = int(experiment.plan.test_sizes[0])
    yield single_split(
        f"The scores rest on one fit of each model and one test set of {test_size:,} rows. They leave out how training "
        "varies, so the same model fitted on other rows may do better or worse.",
        remedy=remedy,
        change=change,
        test_size=test_size,
    )


def _single_repeat(experiment: Experiment) -> Iterator[Finding]:
    if experiment.plan.repeats > 1 or not experiment.resampling.scheme.is_k_fold:
        return

    change = advice.with_repeats(experiment)
    yield single_repeat(
        "With one repeat, it is unknown how far another partition would move the mean.",
        remedy=change.sentence if change else "These folds allow no other partition, so nothing needs to change.",
        change=change,
        repeats=1,
    )


def _five_by_two(experiment: Experiment) -> Iterator[Finding]:
    if "5x2_t" not in experiment.resampling.scheme.tests:
        return

    change = advice.as_k_fold(experiment)
    train_size = float(experiment.plan.train_sizes.mean())
    yield five_by_two(
        f"Each fit trains on half the table ({train_size:.0f} rows), so scores are pessimistic. "
        "The 5x2 tests can call equal models different too often.",
        remedy=change.sentence if change else "Add rows or groups, so that five folds can be made.",
        change=change,
        train_size=train_size,
    )


def _large_leave_one_out(experiment: Experiment) -> Iterator[Finding]:
    folds = experiment.plan.size
    if not experiment.resampling.scheme.leaves_one_out or folds <= LARGE_LEAVE_ONE_OUT:
        return

    change = advice.as_k_fold(experiment, FOLDS_IN_PLACE_OF_LEAVE_ONE_OUT)
    if change:
        yield leave_one_out_large(
            f"Leave-one-out needs {folds:,} fits per model, and cannot show how far the mean moves.",
            remedy=f"To train on 90% of the rows at a fraction of the cost, {change.clause}.",
            change=change,
            folds=folds,
        )


def _liberal_test(experiment: Experiment) -> Iterator[Finding]:
    request = experiment.request
    if len(request.models) < 2 or request.compare.test != "corrected_t" or not experiment.resampling.shuffled:
        return
    models = [model for model in request.models if experiment.follows_single_rows(model.name)]
    if not models:
        return

    remedy = "No stricter test suits this request, so distrust a p-value that is only just below alpha."
    change = None
    if can_use_test(experiment, "half_sample_t"):
        change = Change({"compare.test": "half_sample_t"})
        remedy = change.sentence

    for model in models:
        yield liberal_test(
            f"{model.name} follows single training rows. For such models, corrected_t called equal models different "
            "7 to 11% of the time in simulation, at a nominal 5%.",
            remedy=remedy,
            change=change,
            model=model.name,
            estimator=model.estimator,
        )


def _ignored_parameters(experiment: Experiment) -> Iterator[Finding]:
    for model, specs in experiment.candidates.items():
        for parameter, remedy in specs[0].ignored.items():
            if all(parameter in spec.ignored for spec in specs):
                message = f"{parameter} has no effect in {model}."
                change = _giving_effect(experiment, model, parameter)
                yield parameter_ignored(message, remedy=remedy, change=change, model=model, parameter=parameter)


def _giving_effect(experiment: Experiment, name: str, parameter: str) -> Change | None:
    """Change the parameters of a named estimator as the remedy says. A pipeline's tree is its caller's to change."""
    request = experiment.request
    model = request.models[request.position(name)]
    if parameter not in model.params:
        return None

    adapter = experiment.candidates[name][0].estimator.adapter
    new_params = adapter.change_for_ignored(model.params, parameter)
    return in_models(experiment, [name], {f"params.{key}": value for key, value in new_params.items()})
