"""Reports on ensembles: their weights, members that were left out, and whether one member would do as well."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.final_fit import Final
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.results.advice.changes import in_models
from foldwise.core.results.standings import loser_of
from foldwise_client.errors import in_words
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Model
from foldwise_client.schemas.results import ModelResult

member_left_out = finding_kind(
    "member_left_out", "warning", "A member of an ensemble could not be fitted in some folds, and has no weight there."
)


def mean_weights(experiment: Experiment, ensemble: Model, weights_by_split: Floats) -> dict[str, float]:
    """Average each member's weight over the folds. Where it was left out, its weight is zero."""
    names = [member.name for member in experiment.members_of(ensemble).values()]
    means = np.nan_to_num(weights_by_split).mean(axis=0)
    return dict(zip(names, means.tolist(), strict=True))


def final_weights(experiment: Experiment, final: Final) -> dict[str, float] | None:
    """Give each member's weight in the final fit, or None if that is not of an ensemble."""
    if not final.members:
        return None
    members = experiment.members_of(experiment.request.models[final.position])
    weights = {member.position: member.weight for member in final.members}
    return {member.name: weights.get(position, 0.0) for position, member in members.items()}


def ensemble_findings(predictions: Predictions, results: Mapping[str, ModelResult]) -> Iterator[Finding]:
    """Warn of the members that an ensemble had to do without."""
    experiment = predictions.experiment
    for ensemble in experiment.ensembles:
        if results[ensemble.name].error:
            continue

        weights = predictions.fits(experiment.request.position(ensemble.name)).weights
        assert weights is not None
        members = experiment.members_of(ensemble).values()
        folds_without = np.isnan(weights).sum(axis=0).tolist()
        left_out = {member.name: folds for member, folds in zip(members, folds_without, strict=True) if folds}
        if left_out:
            others = [member.name for member in members if member.name not in left_out]
            yield _left_out_finding(experiment, ensemble.name, left_out, others, results)


def _left_out_finding(
    experiment: Experiment,
    ensemble: str,
    left_out: Mapping[str, int],
    others: list[str],
    results: Mapping[str, ModelResult],
) -> Finding:
    """`left_out` counts the folds in which each member failed, and `others` names those that never did."""
    counts = [f"{name} in {folds}" for name, folds in left_out.items()]
    message = f"{ensemble} went without members that could not be fitted: {in_words(counts)} of the folds."
    only_inner = [name for name in left_out if not results[name].error]
    if only_inner:
        message += f" {in_words(only_inner)} failed only on the inner folds, which have fewer rows to train on."

    remedy = f"Correct {in_words(list(left_out))}."
    change = None
    if len(others) >= 2:
        remedy = f"Name only the other members in the ensemble's `of`, or correct {in_words(list(left_out))}."
        change = in_models(experiment, [ensemble], {"ensemble.of": [*others]})
    return member_left_out(message, remedy=remedy, change=change, model=ensemble, folds=dict(left_out))


def simpler_model_note(ranked: Sequence[ModelResult], comparisons: Sequence[Comparison]) -> str:
    """Write a sentence for the summary, if the best ensemble is not shown to be worth more than its best member."""
    ensemble = next((model for model in ranked if model.weights), None)
    if ensemble is None or ensemble.weights is None:
        return ""
    member = next((model for model in ranked if model.name in ensemble.weights), None)
    if member is None:
        return ""

    assert member.rank is not None and ensemble.rank is not None
    if member.rank <= ensemble.rank:
        return f"{member.name} alone scores at least as well as {ensemble.name}, and is simpler to ship."

    names = {ensemble.name, member.name}
    pair = next((pair for pair in comparisons if {pair.a, pair.b} == names), None)
    if pair is not None and pair.verdict == "equivalent":
        return f"{member.name} alone is as good as {ensemble.name}, within the margin, and is simpler to ship."

    has_lost = pair is not None and loser_of(pair) == member.name
    if has_lost or member.could_be_best is False:
        return ""
    return f"{ensemble.name} is not shown to beat its best member, {member.name}, which is simpler to ship."
