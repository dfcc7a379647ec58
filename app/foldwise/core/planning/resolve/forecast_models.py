"""The default models of a forecast: a naive, a seasonal naive, and a linear and a boosted model on lags."""

import numpy as np

from foldwise.core.data.request import ResolvedCV
from foldwise.core.data.table import Table
from foldwise.core.data.timeline import distinct_days
from foldwise.core.planning.resolve.series import require_one_row_each
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.schemes import SCHEMES, make_plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.schemas.requests import EvaluationRequest, Lags, Model

RECENT_STEPS = 3
# A season up to this long gets a lag for each of its periods.
LONGEST_FULL_SEASON = 12


def forecast_models(table: Table, request: EvaluationRequest, targets: Targets, cv: ResolvedCV) -> list[Model] | None:
    """Give the default models, if the request names none and is a forecast or has nothing but the past to go by."""
    has_only_past = request.time is not None and not request.features
    if request.models is not None or not (request.is_forecast or has_only_past):
        return None
    # Rates have their own models, and purged folds train on the future.
    if not targets.task.predicts_numbers or request.exposure is not None or not SCHEMES[cv.scheme].trains:
        return None
    plan = make_plan(targets, cv)
    if plan.is_purged:
        return None
    require_one_row_each(table, request, targets)

    history = _shortest_history(targets, plan)
    season = _season(table, request)

    models = [Model(name="naive", estimator="SeasonalNaive")]
    if 1 < season <= history:
        models.append(Model(name="seasonal_naive", estimator="SeasonalNaive", params={"season_length": season}))
    lags = _lags(season, longest=max(history // 2, 1))
    boosting_params = {"early_stopping": False}
    models.append(Model(name="linear", estimator="Ridge", lags=lags))
    models.append(Model(name="boosting", estimator="HistGradientBoostingRegressor", params=boosting_params, lags=lags))
    return models


def _shortest_history(targets: Targets, plan: Plan) -> int:
    """Count the periods of the longest series in the first fold's training rows, or in the last's if that is less."""
    assert targets.timeline is not None
    histories = []
    for split in {0, plan.size - 1}:
        train, _ = plan.split(split)
        histories.append(targets.timeline.take(train).longest_span())
    return min(histories)


def _season(table: Table, request: EvaluationRequest) -> int:
    """Give the usual season of these timestamps, in the request's periods. It is 1 if they suggest none."""
    from foldwise.core.data.frequencies import spacing_of, usual_season

    days = distinct_days(table, request)
    if days is None:
        return 1
    if request.frequency is not None:
        return usual_season(request.frequency, days) or 1

    spacing = spacing_of(days)
    if spacing is None:
        return 1
    season = usual_season(spacing.frequency, days)
    if season is None:
        return 1
    # Distinct timestamps are counted, so a shop that is closed on Sundays has a week of six.
    timestamps_by_season = np.bincount(spacing.periods // season)
    return max(int(np.median(timestamps_by_season)), 1)


def _lags(season: int, *, longest: int) -> Lags:
    """Choose lags of the last few periods and of a season, and a season's mean, up to `longest` periods back."""
    recent = RECENT_STEPS
    if season <= LONGEST_FULL_SEASON:
        recent = max(season, RECENT_STEPS)
    wanted_steps = {*range(1, recent + 1), season}

    steps = sorted(step for step in wanted_steps if step <= longest)
    means = [season] if 1 < season <= longest else []
    return Lags(steps=steps, means=means)
