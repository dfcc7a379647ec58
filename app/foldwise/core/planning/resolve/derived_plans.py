"""Checks the plans that follow from the main one: those of its variants, and the inner folds of tuning.

They have fewer rows than the main plan, so they may be impossible where it is not.
"""

from dataclasses import replace

import numpy as np

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import MAIN
from foldwise.core.planning.workload import VARIANT_KINDS, variants
from foldwise.core.splitting.checks import check_plan
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.splitting.plan import Plan
from foldwise_client.errors import Invalid


def check_derived_plans(experiment: Experiment) -> None:
    try:
        _check_variants(experiment)
    except Invalid as error:
        raise _placed(error, "In the smaller tables that this request also fits on", field="analyses") from error

    for inner_folds, field in _inner_folds_in_use(experiment).items():
        try:
            _check_inner_folds(experiment, inner_folds)
        except Invalid as error:
            raise _placed(error, "Inside the training rows", field=field) from error
    _check_out_of_fold_plan(experiment)


def _check_inner_folds(experiment: Experiment, inner_folds: InnerFolds) -> None:
    for split in _tightest_splits(experiment):
        inner_plan_of(experiment.targets, experiment.request.cv, inner_folds, experiment.plan, split)


def _check_out_of_fold_plan(experiment: Experiment) -> None:
    """Check the inner folds on which training rows are predicted. No field of the request can change their number."""
    model = next((model for model in experiment.request.models if experiment.uses_out_of_fold_plan(model)), None)
    if model is None:
        return

    try:
        _check_inner_folds(experiment, experiment.out_of_fold_plan)
    except Invalid as error:
        field = f"models.{experiment.request.position(model.name)}"
        refusal = _placed(error, f"{model.name} needs inner folds, and inside the training rows", field=field)
        refusal.remedy = f"Set `cv` so that every fold has more to train on, or leave out {model.name}."
        raise refusal from error


def _check_variants(experiment: Experiment) -> None:
    ungrouped_targets = replace(experiment.targets, group=None)
    for variant in variants(experiment):
        variant_kind = VARIANT_KINDS[variant.kind]
        # A variant whose predictions are not kept has folds like the main plan's.
        if variant != MAIN and variant_kind.keeps_predictions:
            plan = variant_kind.variant(experiment, variant.number).plan
            check_plan(plan, ungrouped_targets)


def _inner_folds_in_use(experiment: Experiment) -> dict[InnerFolds, str]:
    """Map each distinct setting of inner folds to a field of the request that asks for it."""
    fields = {}
    for position, model in enumerate(experiment.request.models):
        inner_folds = InnerFolds.of(model)
        if inner_folds is not None and inner_folds.splitter is None:
            option = "tune.folds" if model.tune else "threshold"
            fields[inner_folds] = f"models.{position}.{option}"
    return fields


def _tightest_splits(experiment: Experiment) -> set[int]:
    """Find the splits where inner folds are likeliest to be impossible.

    They are those that train on the fewest rows, the fewest rows of their largest class, and the fewest groups.
    """
    plan = experiment.plan
    targets = experiment.targets
    tightest = {0, int(plan.train_sizes.argmin())}

    if targets.task.predicts_classes:
        training_counts = np.bincount(targets.y) - plan.class_counts(targets.y, targets.classes)
        largest_class = training_counts.max(axis=1)
        tightest.add(int(largest_class.argmin()))

    if targets.group is not None:
        _, first_row_of_group = np.unique(targets.group, return_index=True)
        plan_of_groups = Plan(plan.test_fold[:, first_row_of_group], plan.folds)
        tightest.add(int(plan_of_groups.test_sizes.argmax()))
    return tightest


def _placed(error: Invalid, place: str, *, field: str) -> Invalid:
    """Copy a refusal, with the place where it arose in front of its message."""
    message = f"{place}, {error.message[0].lower()}{error.message[1:]}"
    return Invalid(error.code, message, remedy=error.remedy, field=field)
