"""The model to take away from a forecast. The script fits its estimators on lags, and feeds their forecasts back."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace

from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import FinalMember, best_position
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.to_ship import stand_in_final_fit, successful_final_fit
from foldwise.core.models.libraries.tree import Node
from foldwise.core.models.shipping import shipped
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import seed_of
from foldwise_client.schemas.reading import Column
from foldwise_client.schemas.requests import as_list


@dataclass(frozen=True)
class ForecasterMember:
    """The model, or one member of an ensemble."""

    weight: float
    spec: ModelSpec
    tree: Node | None
    """It takes a data frame with the lags among its columns. A seasonal naive forecast has none."""


def forecaster_to_ship(
    table: Table, predictions: Predictions, failed: Collection[int]
) -> tuple[str, list[ForecasterMember]] | None:
    """Give the final fit's model, or else the best one. None means that it does not use the target's past."""
    experiment = predictions.experiment
    final = successful_final_fit(predictions, failed)
    position = final.position if final else best_position(predictions, failed)
    if position is None:
        return None
    model = experiment.request.models[position]
    if not experiment.reads_past_targets(model.name):
        return None

    final = final or stand_in_final_fit(experiment, model, position)
    chosen = final.members or [FinalMember(position, 1.0, final.choice, final.rounds)]
    return model.name, [_member(table, experiment, member) for member in chosen]


def _member(table: Table, experiment: Experiment, chosen: FinalMember) -> ForecasterMember:
    """Describe one chosen model as the script needs it, with its lags as ordinary columns."""
    request = experiment.request
    name = request.models[chosen.position].name
    candidate = experiment.candidates[name][chosen.choice]
    spec = candidate.with_params(**chosen.rounds)
    if spec.estimator.adapter.takes_time:
        return ForecasterMember(chosen.weight, spec, tree=None)

    lag_names = spec.lags.names if spec.lags else ()
    features = (*spec.features, *lag_names) if spec.takes_frame else (*lag_names, *spec.features)
    # The lags are on the scale of the fit, so the script scales the target itself.
    plain_spec = replace(spec, features=features, lags=None, target="none")

    with_lags = copy(table)
    lag_columns = {name: Column(name=name, type="number", missing=0, distinct=table.rows) for name in lag_names}
    with_lags.columns = table.columns | lag_columns
    seed = seed_of(request.cv.seed, 0)
    tree = shipped(plain_spec, None, with_lags, experiment.targets, text=as_list(request.text), seed=seed)
    return ForecasterMember(chosen.weight, spec, tree)
