"""Refuses a request that needs more fits or keeps more predictions than the operator's limits allow."""

from collections.abc import Sequence

from foldwise.core.data.parameters import over_limit
from foldwise.core.data.request import ResolvedCV
from foldwise.core.experiment.effort import fewest_nested_fits
from foldwise.core.experiment.experiment import Experiment, fits_per_split
from foldwise.core.planning.workload import fits_of_each_model
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import quoted
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import Model

# Cloning an estimator and checking its input takes longer than this, so no request that could finish is refused.
QUICKEST_FIT_SECONDS = 1e-4


def check_size_of_request(models: Sequence[Model], cv: ResolvedCV, targets: Targets, limits: Limits) -> None:
    """Check what can be counted before any fold is drawn."""
    repeats = _most_repeats(cv)
    # More folds than rows are refused later, with a better message.
    folds = min(cv.folds, targets.size)
    _check_fits(models, splits=repeats * folds, folds=folds, limits=limits)

    predictions = targets.size * repeats * len(models)
    if predictions > limits.max_predictions:
        fact = f"This would keep {predictions:,} predictions"
        raise over_limit(fact, "max_predictions", limits, field="cv.repeats")

    if targets.group is not None and repeats > limits.max_grouped_repeats:
        fact = f"There are {repeats:,} repeats with groups"
        raise over_limit(fact, "max_grouped_repeats", limits, field="cv.repeats")


def check_size_of_experiment(experiment: Experiment, limits: Limits) -> None:
    """Check the number of fits again, with those of analyses and strict tests."""
    cv = experiment.request.cv
    later_repeats = _most_repeats(cv) - experiment.plan.repeats
    splits = fits_of_each_model(experiment) + later_repeats * cv.folds
    models = experiment.request.models
    out_of_fold_fits = sum(experiment.out_of_fold_fits(model) for model in models)
    _check_fits(models, splits=splits, folds=cv.folds, limits=limits, further_fits=out_of_fold_fits)
    _check_nested_fits(experiment, limits)


def _check_nested_fits(experiment: Experiment, limits: Limits) -> None:
    """Refuse a model whose wrappers make so many fits that it could not finish a fold, however quick each is."""
    for position, model in enumerate(experiment.request.models):
        if model.pipeline is None:
            continue
        fits = fewest_nested_fits(experiment, model)
        least_seconds = fits * QUICKEST_FIT_SECONDS
        if least_seconds > limits.max_fit_seconds:
            cause = f"The nested steps of {quoted(model.name)} make {fits:,.0f} fits on each fold."
            cause += f" They would take over {least_seconds:,.0f} seconds"
            raise over_limit(cause, "max_fit_seconds", limits, field=f"models.{position}.pipeline")


def _most_repeats(cv: ResolvedCV) -> int:
    return cv.until.max_repeats if cv.until else cv.repeats


def _check_fits(models: Sequence[Model], *, splits: int, folds: int, limits: Limits, further_fits: float = 0) -> None:
    # A split counts as one fit even if no model is fitted here.
    fits_on_one_split = max(sum(fits_per_split(model, folds) for model in models) + further_fits, 1)
    fits = round(splits * fits_on_one_split)
    if fits > limits.max_fits:
        raise over_limit(f"This needs {fits:,} fits", "max_fits", limits, field="cv")
