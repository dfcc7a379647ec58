"""Turns `auto` into ordinary `models` and `cv`: as much of the portfolio as the budget pays for, and its ensemble.

The choice rests on estimated times, and never on a clock, so every machine makes the same one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table
from foldwise.core.experiment.effort import seconds_as_member, seconds_in_final_fit, seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import shippable
from foldwise.core.models.preprocessing import MAX_ONE_HOT_LEVELS
from foldwise.core.models.sources import source_of
from foldwise.core.planning.resolve.metrics import models_without_probabilities
from foldwise.core.planning.resolve.models import resolve_models
from foldwise.core.planning.resolve.portfolio import Portfolio, Shape, portfolio_for
from foldwise.core.planning.workload import fits_of_each_model
from foldwise.core.results.findings.preprocessing import words_of_free_text
from foldwise.core.splitting.options import resolve_cv
from foldwise.core.splitting.schemes import REPEATS, SCHEMES, TEST_SET
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import Ensemble, EvaluationRequest, Model, as_list

ENSEMBLE = "ensemble"
# From the best to the cheapest. With fewer than three, the folds could not serve as inner folds too.
FOLDS = (5, 4, 3)
# Estimates can be low, so only this share of the budget is planned.
PLANNED_SHARE = 0.85
# The work besides the fits: for the whole evaluation, and for scoring and comparing one model on one repeat.
FIXED_SECONDS = 0.5
SECONDS_PER_CELL = 2e-7
SECONDS_PER_MODEL = 0.03
SECONDS_PER_OUTPUT = 1.5e-6

ExperimentOf = Callable[[EvaluationRequest], Experiment]


def check_auto(request: EvaluationRequest) -> None:
    """Refuse `auto` where it has no models to offer, or where the work would have no known end."""
    if request.auto is None:
        return

    has_columns = any(source_of(model).is_in_table for model in request.models or [])
    if has_columns or request.model_column is not None or request.cv.scheme == TEST_SET:
        raise _not_applicable("`auto` trains models, and on one test set nothing is trained.")
    if request.is_forecast:
        raise _not_applicable("`auto` has no models for a forecast, which `series`, `frequency` or `lags` asks for.")
    if request.cv.until is not None:
        message = "`cv.until` adds repeats for as long as it needs to, so no budget could hold."
        raise Invalid("conflicting_fields", message, remedy="Leave out `cv.until` or `auto`.", field="cv.until")

    for position, model in enumerate(request.models or []):
        if model.name == ENSEMBLE and not model.ensemble:
            message = f"`auto` names its own ensemble {quoted(ENSEMBLE)}."
            raise Invalid("duplicate_name", message, remedy="Rename this model.", field=f"models.{position}.name")


def _not_applicable(message: str) -> Invalid:
    return Invalid("not_applicable", message, remedy="Leave out `auto`.", field="auto")


def with_portfolio(
    table: Table, request: EvaluationRequest, targets: Targets, limits: Limits, experiment_of: ExperimentOf
) -> tuple[EvaluationRequest, tuple[str, ...]]:
    """Give the ordinary request that `auto` stands for, and the path of each model that it chose."""
    assert request.auto is not None
    if targets.task.training_loss is None:
        raise _not_applicable(f"`auto` has models for classification and regression, and not for {targets.task.name}.")
    if not request.features:
        raise _not_applicable("`auto` needs features to learn from, and every column has another use.")

    budget = request.auto.seconds
    text = request.text or _free_text(table, request) or None
    request = request.model_copy(update={"auto": None, "text": text})
    portfolio = _named_apart(portfolio_for(_shape_of(table, request, targets)), request.models or [])

    # Take the most folds that leave room for the main models, or else the fewest.
    choice = None
    refusals = []
    for cv_fields in _folds_to_try(request, targets):
        with_folds = request.model_copy(update={"cv": request.cv.model_copy(update=cv_fields)})
        try:
            trial = _Trial(table, with_folds, experiment_of(_for_trial(with_folds, portfolio)), limits)
        except Invalid as refusal:
            # There may be too few groups or timestamps for so many folds.
            refusals.append(refusal)
            continue
        choice = trial.choose(portfolio, PLANNED_SHARE * budget)
        if choice.has_all_main_models:
            break

    if choice is None:
        raise refusals[0]
    if choice.seconds > PLANNED_SHARE * budget:
        raise _too_small(budget, choice.seconds / PLANNED_SHARE, request)

    if request.cv.repeats is None:
        choice = _with_repeats(choice, targets, PLANNED_SHARE * budget, limits)
    return _as_request(choice)


@dataclass(frozen=True)
class _Choice:
    """The models that a budget buys on one plan."""

    request: EvaluationRequest
    """With that plan's `cv`, and with only the caller's own models."""
    models: list[Model]
    own_members: list[str]
    """The caller's models that can be members of the ensemble."""
    seconds: float
    has_all_main_models: bool
    can_repeat: bool


@dataclass(frozen=True)
class _Trial:
    """An experiment with the caller's models and then the least of ours, on which further ones are costed."""

    table: Table
    request: EvaluationRequest
    experiment: Experiment
    limits: Limits

    def choose(self, portfolio: Portfolio, allowed_seconds: float) -> _Choice:
        experiment = self.experiment
        own_count = len(self.request.models or [])
        own_models = experiment.request.models[:own_count]
        own_members = self._possible_members(own_models)

        cells = experiment.targets.size * len(experiment.request.features)
        committed = FIXED_SECONDS + SECONDS_PER_CELL * cells + _seconds_of_scoring(experiment)
        committed += sum(_seconds_of(experiment, model, is_member=model.name in own_members) for model in own_models)

        chosen = {model.name: model for model in portfolio.least}
        seconds: dict[str | None, float] = {
            model.name: _seconds_of(experiment, model) for model in experiment.request.models[own_count:]
        }
        room = self.limits.max_models - own_count - 1
        has_all_main_models = committed + sum(seconds.values()) <= allowed_seconds

        for model in [*portfolio.main, *portfolio.extra]:
            model_seconds = self._seconds_if_allowed(model)
            with_model = seconds | {model.name: model_seconds or 0}
            if model_seconds is None or len(with_model) > room:
                continue
            if committed + sum(with_model.values()) <= allowed_seconds:
                chosen[model.name] = model
                seconds = with_model
            elif model in portfolio.main:
                has_all_main_models = False

        total = committed + sum(seconds.values())
        # Whoever asks for a holdout expects one.
        can_repeat = experiment.request.cv.shuffle and experiment.resampling.scheme.is_k_fold
        return _Choice(self.request, list(chosen.values()), own_members, total, has_all_main_models, can_repeat)

    def _possible_members(self, own_models: list[ResolvedModel]) -> list[str]:
        """Name the caller's models whose predictions an ensemble can average. The others are only compared with it."""
        possible = set(shippable(self.experiment))
        if self.experiment.targets.task.predicts_classes:
            possible -= set(models_without_probabilities(self.experiment))
        given = zip(own_models, self.request.models or [], strict=True)
        return [model.name for model, as_given in given if model.name in possible and not as_given.ensemble]

    def _seconds_if_allowed(self, model: Model) -> float | None:
        """Estimate one more member. None means that it takes no weights, say, or is over one of the limits."""
        experiment = self.experiment
        try:
            models = resolve_models(
                self.table, self.request, [model], experiment.targets, experiment.request.cv, self.limits
            )
        except Invalid:
            return None

        alone = replace(experiment, request=experiment.request.model_copy(update={"models": models}))
        if seconds_per_split(alone, models[0]) > self.limits.max_fit_seconds / 4:
            return None
        return _seconds_of(alone, models[0])


def _seconds_of(experiment: Experiment, model: ResolvedModel, *, is_member: bool = True) -> float:
    """Estimate all that a model adds. A final fit always counts, so that asking for one changes no model."""
    on_one_split = seconds_per_split(experiment, model)
    final_fit = 0.0
    if is_member:
        on_one_split += seconds_as_member(experiment, model)
        final_fit = seconds_in_final_fit(experiment, model, as_member=True)
    return fits_of_each_model(experiment) * on_one_split + final_fit + _seconds_of_scoring(experiment)


def _seconds_of_scoring(experiment: Experiment) -> float:
    outputs = experiment.targets.size * max(experiment.targets.classes, 1)
    return experiment.plan.repeats * (SECONDS_PER_MODEL + SECONDS_PER_OUTPUT * outputs)


def _free_text(table: Table, request: EvaluationRequest) -> list[str]:
    """Find the features that a finding would otherwise tell the caller to mark as text."""
    # `text` would also change the default preprocessing of the caller's own models.
    if any(model.estimator for model in request.models or []):
        return []

    columns = [table.columns[name] for name in request.features or []]
    varied = [column.name for column in columns if column.type == "category" and column.distinct > MAX_ONE_HOT_LEVELS]
    return [name for name in varied if words_of_free_text(table.values(name))]


def _shape_of(table: Table, request: EvaluationRequest, targets: Targets) -> Shape:
    features = request.features or []
    texts = set(as_list(request.text)) & set(features)
    columns = [table.columns[name] for name in features if name not in texts]
    levels = [column.distinct for column in columns if column.type == "category"]
    return Shape(
        targets.task,
        targets.size,
        has_text=bool(texts),
        has_dates=any(column.type == "datetime" for column in columns),
        # A level must recur for its mean to say anything.
        has_many_levels=any(MAX_ONE_HOT_LEVELS < count < 0.9 * table.rows for count in levels),
    )


def _named_apart(portfolio: Portfolio, own_models: list[Model]) -> Portfolio:
    """Leave the caller's models their names."""
    taken = {model.name for model in own_models}

    def renamed(model: Model) -> Model:
        name = model.name
        while name in taken:
            name = f"auto_{name}"
        return model.model_copy(update={"name": name})

    return Portfolio(*([renamed(model) for model in models] for models in portfolio))


def _folds_to_try(request: EvaluationRequest, targets: Targets) -> list[dict[str, Any]]:
    """List ways to fill in `cv`, from the best to the cheapest. What the caller has set stays."""
    options = SCHEMES[resolve_cv(request.cv, targets).scheme].options
    once = {"repeats": 1} if "repeats" in options and request.cv.repeats is None else {}
    if "folds" not in options or request.cv.folds is not None:
        return [once]
    return [once | {"folds": folds} for folds in FOLDS]


def _for_trial(request: EvaluationRequest, portfolio: Portfolio) -> EvaluationRequest:
    """Add the least models, and leave out whatever may name a model that is not chosen yet."""
    baseline = portfolio.least[0]
    # A stand-in for an ensemble keeps the later models in their places, which a refusal names.
    own_models = [
        baseline.model_copy(update={"name": model.name}) if model.ensemble else model for model in request.models or []
    ]
    changes = {
        "models": [*own_models, *portfolio.least],
        "gate": None,
        "compare": request.compare.model_copy(update={"baseline": None}),
        "analyses": request.analyses.model_copy(update={"final_fit": None}),
    }
    return request.model_copy(update=changes)


def _with_repeats(choice: _Choice, targets: Targets, allowed_seconds: float, limits: Limits) -> _Choice:
    """Spend what is left on repeats, which steady the score and leave the model as it is."""
    if not choice.can_repeat:
        return choice
    models = len(choice.models) + len(choice.request.models or []) + 1
    most_kept = limits.max_predictions // (targets.size * models)
    repeats = max(min(int(allowed_seconds / choice.seconds), most_kept, REPEATS), 1)
    cv = choice.request.cv.model_copy(update={"repeats": repeats})
    return replace(choice, request=choice.request.model_copy(update={"cv": cv}))


def _as_request(choice: _Choice) -> tuple[EvaluationRequest, tuple[str, ...]]:
    request = choice.request
    members = Ensemble(of=[*choice.own_members, *(str(model.name) for model in choice.models)])

    # An ensemble of the caller's that has our name, or none, takes the place of ours. So it can have a threshold.
    models = [*(request.models or []), *choice.models]
    own_count = len(models) - len(choice.models)
    chosen_fields = tuple(f"models.{position}" for position in range(own_count, len(models)))
    if not any(model.ensemble and model.name in (ENSEMBLE, None) for model in models):
        models.append(Model(name=ENSEMBLE, ensemble=members))

    # The ensemble's score is that of a procedure fixed in advance. A winner's would be flattered by being chosen.
    analyses = request.analyses
    if analyses.final_fit is not None and analyses.final_fit.model is None:
        analyses = analyses.model_copy(update={"final_fit": analyses.final_fit.model_copy(update={"model": ENSEMBLE})})
    return request.model_copy(update={"models": models, "analyses": analyses}), chosen_fields


def _too_small(budget: float, needed: float, request: EvaluationRequest) -> Invalid:
    least = math.floor(needed) + 1
    models = "the request's own models and the two quickest of `auto`" if request.models else "the two quickest models"
    message = f"A budget of {budget:g} s is too small for this table. An ensemble of {models} needs {least:,} s."
    return Invalid("budget_too_small", message, remedy=f"Set auto.seconds to {least} or more.", field="auto.seconds")
