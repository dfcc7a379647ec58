"""Says what happened in a race: whom each dropped model lost to, and which models stayed only because they had to."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary
from foldwise.core.models.sources import source_of
from foldwise.core.scoring.metric import Metric
from foldwise_client.schemas.results import RaceLoss


def mark_race_losses(models: Sequence[ModelSummary], experiment: Experiment) -> None:
    """Set `lost_to` for each dropped model, and `kept_behind` for a kept model that dropped ones were ahead of."""
    metric = experiment.primary
    runners = [model for model in models if source_of(model.result).can_fit]
    dropped = [model for model in runners if model.result.dropped_after]
    for model in dropped:
        model.result.lost_to = _loss(model, runners, metric)

    kept_names = experiment.request.models_kept_in_a_race
    for asked in experiment.request.models:
        # An ensemble's members stay for as long as it does.
        kept_names.update(member.name for member in experiment.members_of(asked).values())

    for model in runners:
        if model.result.name in kept_names and model.result.rank != 1:
            ahead = [rival for rival in dropped if _is_ahead(rival, model, metric)]
            model.result.kept_behind = len(ahead) or None


def _loss(model: ModelSummary, runners: Sequence[ModelSummary], metric: Metric) -> RaceLoss | None:
    """Find the model that led when this one was dropped. There is none if that leader has failed since."""
    folds = model.result.dropped_after or 0
    own_mean = _mean_over_first(folds, model, metric)

    leads = {}
    for rival in runners:
        went_on = rival.result.dropped_after is None or rival.result.dropped_after > folds
        lead = metric.sign * (_mean_over_first(folds, rival, metric) - own_mean)
        if went_on and 0 < lead < np.inf:
            leads[rival.result.name] = lead
    if not leads:
        return None

    leader = max(leads, key=lambda name: leads[name])
    return RaceLoss(model=leader, mean=own_mean + metric.sign * leads[leader], by=leads[leader])


def _is_ahead(dropped: ModelSummary, kept: ModelSummary, metric: Metric) -> bool:
    folds = dropped.result.dropped_after or 0
    difference = _mean_over_first(folds, dropped, metric) - _mean_over_first(folds, kept, metric)
    return metric.sign * difference > 0


def _mean_over_first(folds: int, model: ModelSummary, metric: Metric) -> float:
    return float(model.fold_scores[metric.name].scores[:folds].mean())
