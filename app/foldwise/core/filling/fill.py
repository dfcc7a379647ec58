"""From a caller's request to a checked setup. Whatever can be refused is refused here."""

import math

from foldwise.core.filling.cv import fill_cv
from foldwise.core.filling.metrics import fill_metrics
from foldwise.core.filling.models import fill_models
from foldwise.core.filling.questions import check_questions, choose_test
from foldwise.core.filling.roles import check_roles, features_of, positive_label_of, task_of
from foldwise.core.fitting.parameters import over_limit
from foldwise.core.sample import load_sample, require_finite
from foldwise.core.setup import Setup, fits_per_split
from foldwise.core.splitting.inner import inner_plan
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.splitting.studies import check_rounds
from foldwise.core.table import Table
from foldwise.errors import Invalid
from foldwise.schemas.filled import FilledRequest
from foldwise.schemas.limits import Limits
from foldwise.schemas.requests import EvaluationRequest


def set_up(table: Table, given: EvaluationRequest, limits: Limits) -> Setup:
    check_roles(table, given)
    given = given.model_copy(update={"task": task_of(table, given, limits)})
    sample = load_sample(table, given)
    cv = fill_cv(given.cv, sample)
    models = fill_models(table, given, sample, cv, limits)
    filled = {
        "positive_label": positive_label_of(given, sample),
        "features": features_of(table, given),
        "cv": cv,
        "models": models,
        "metrics": fill_metrics(given, sample, cv, models),
        "compare": given.compare.model_copy(),
    }
    request = FilledRequest(**(dict(given) | filled))

    # Before the plan is drawn, so that an absurd request costs nothing. More folds than rows has a better message.
    repeats = cv.until.max_repeats if cv.until else cv.repeats
    _check_size(request, repeats * min(cv.folds, sample.size), limits)
    if (predictions := sample.size * repeats * len(models)) > limits.max_predictions:
        raise over_limit(f"This would keep {predictions:,} predictions", "max_predictions", limits, field="cv.repeats")

    setup = Setup(request, sample, make_plan(sample, cv))
    request.compare.test = choose_test(request.compare.test, setup.design, setup.primary, field="compare.test")
    check_questions(table, setup)
    _check_size(request, sum(setup.rounds.values()) + (repeats - setup.plan.repeats) * cv.folds, limits)
    _check_derived_plans(setup)
    for name in setup.features:
        if table.may_exceed(name, math.inf):
            require_finite(name, table.values(name).take(sample.rows), sample.rows, field="features")
    return setup


def _check_size(request: FilledRequest, splits: int, limits: Limits) -> None:
    if (fits := splits * max(fits_per_split(request), 1)) > limits.max_fits:
        raise over_limit(f"This needs {fits:,} fits", "max_fits", limits, field="cv")


def _check_derived_plans(setup: Setup) -> None:
    """Inner folds are tried on the smallest training set, where they are likeliest to be impossible."""
    request, field, inside = setup.request, "analyses", "In the smaller tables that this request also fits on"
    try:
        check_rounds(request, setup.sample, setup.plan)
        for position, model in enumerate(request.models):
            if model.tune:
                field, inside = f"models.{position}.tune.folds", "Inside the training rows"
                smallest, _ = setup.plan.split(int(setup.plan.train_sizes.argmin()))
                inner_plan(setup.sample.take(smallest), request.cv, model.tune.folds)
    except Invalid as error:
        message = f"{inside}, {error.message[0].lower()}{error.message[1:]}"
        raise Invalid(error.code, message, remedy=error.remedy, field=field) from error
