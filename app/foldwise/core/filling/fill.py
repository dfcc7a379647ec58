"""From a caller's request to a checked setup. Whatever can be refused is refused here."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.filling.cv import fill_cv
from foldwise.core.filling.metrics import fill_metrics
from foldwise.core.filling.models import fill_models, models_of
from foldwise.core.filling.questions import check_names, check_questions, choose_test
from foldwise.core.filling.roles import check_roles, features_of, positive_label_of, task_of
from foldwise.core.fitting.parameters import over_limit
from foldwise.core.sample import load_sample, require_finite
from foldwise.core.setup import Setup, fits_per_split
from foldwise.core.splitting.inner import inner_plan
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.splitting.studies import check_rounds
from foldwise.core.table import Table
from foldwise.errors import Invalid
from foldwise.schemas.filled import FilledRequest
from foldwise.schemas.limits import Limits
from foldwise.schemas.requests import EvaluationRequest, Model


def set_up(table: Table, given: EvaluationRequest, limits: Limits) -> Setup:
    check_roles(table, given)
    inferred = tuple(name for name in ("task", "positive_label", "features") if getattr(given, name) is None)
    given = given.model_copy(update={"task": task_of(table, given, limits), "features": features_of(table, given)})
    sample = load_sample(table, given)
    cv = fill_cv(given.cv, sample)
    wanted = models_of(given, limits)
    repeats = cv.until.max_repeats if cv.until else cv.repeats

    # Before any candidate or fold is drawn, so that an absurd request costs nothing.
    # More folds than rows has a better message later.
    _check_size(wanted, repeats * min(cv.folds, sample.size), limits)
    if (predictions := sample.size * repeats * len(wanted)) > limits.max_predictions:
        raise over_limit(f"This would keep {predictions:,} predictions", "max_predictions", limits, field="cv.repeats")
    if sample.group is not None and repeats > limits.max_grouped_repeats:
        raise over_limit(
            f"There are {repeats:,} repeats with groups", "max_grouped_repeats", limits, field="cv.repeats"
        )

    models = fill_models(table, given, wanted, sample, cv, limits)
    filled = {
        "positive_label": positive_label_of(given, sample),
        "cv": cv,
        "models": models,
        "metrics": fill_metrics(given, sample, cv, models),
        "compare": given.compare.model_copy(),
    }
    request = FilledRequest(**(dict(given) | filled))
    if not request.features and not all(model.external or model.features for model in models):
        message = "No column is left to be a feature."
        raise Invalid("no_features", message, remedy="Exclude fewer columns, or name some.", field="features")
    check_names(table, request)

    setup = Setup(request, sample, make_plan(sample, cv), inferred)
    request.compare.test = choose_test(request.compare.test, setup.design, setup.primary, field="compare.test")
    check_questions(setup)
    _check_size(models, sum(setup.rounds.values()) + (repeats - setup.plan.repeats) * cv.folds, limits)
    _check_derived_plans(setup)
    for name in setup.features:
        if table.columns[name].type == "number":
            require_finite(name, table.values(name).take(sample.rows), sample.rows, field="features")
    return setup


def _check_size(models: Sequence[Model], splits: int, limits: Limits) -> None:
    if (fits := splits * max(fits_per_split(models), 1)) > limits.max_fits:
        raise over_limit(f"This needs {fits:,} fits", "max_fits", limits, field="cv")


def _check_derived_plans(setup: Setup) -> None:
    request, field, inside = setup.request, "analyses", "In the smaller tables that this request also fits on"
    try:
        check_rounds(request, setup.sample, setup.plan)
        tuned = {model.tune.folds: position for position, model in enumerate(request.models) if model.tune}
        for folds, position in tuned.items():
            field, inside = f"models.{position}.tune.folds", "Inside the training rows"
            for index in _tightest_splits(setup):
                inner_plan(setup.sample.take(setup.plan.split(index)[0]), request.cv, folds)
    except Invalid as error:
        message = f"{inside}, {error.message[0].lower()}{error.message[1:]}"
        raise Invalid(error.code, message, remedy=error.remedy, field=field) from error


def _tightest_splits(setup: Setup) -> set[int]:
    """Where inner folds are likeliest to be impossible: the fewest training rows, groups, or rows of a class."""
    plan, sample = setup.plan, setup.sample
    tightest = {0, int(plan.train_sizes.argmin())}
    if sample.classes:
        left = np.bincount(sample.target) - plan.class_counts(sample.target, sample.classes)
        tightest.add(int(left.max(axis=1).argmin()))
    if sample.group is not None:
        one_row_each = Plan(plan.test_fold[:, np.unique(sample.group, return_index=True)[1]], plan.folds)
        tightest.add(int(one_row_each.test_sizes.argmax()))
    return tightest
