"""Estimates the winner's score without the luck of having won.

The method is BBC-CV (Tsamardinos, Greasidou and Borboudakis, 2018). Each bootstrap picks a winner on the rows that it
drew, and scores that model on the rows that it left out.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.schemas.analyses import SelectionBiasResult
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import SelectionBias

# A draw on which the metric is undefined is made again, up to this many draws for each bootstrap.
DRAWS_PER_BOOTSTRAP = 3
RANDOM_STREAM = 4


class SelectionAnalysis(Analysis[SelectionBias, SelectionBiasResult]):
    name = "selection_bias"
    options_type = SelectionBias
    answer_type = SelectionBiasResult

    def check(self, experiment: Experiment, table: Table) -> None:
        if len(experiment.request.models) < 2:
            raise self.refusal("not_applicable", "With one model, nothing is selected.", "Add models or leave it out.")
        if not scores_every_model(experiment):
            message = "selection_bias needs every model on every fold, and a race drops some."
            raise self.refusal("not_applicable", message, "Leave out analyses.selection_bias, or do without cv.race.")

    def answer(self, experiment: Experiment, outcome: Outcome) -> SelectionBiasResult:
        predictions = outcome.predictions
        by_model = {}
        for name, position in outcome.positions.items():
            fits = predictions.fits(position)
            by_model[name] = predictions.by_repeat(fits.outputs)

        if experiment.targets.task.has_long_table:
            # A winner is picked fairly only on the items that every model has.
            has_item_by_model = [items.weights > 0 for items in by_model.values()]
            is_shared = np.all(has_item_by_model, axis=0)
            by_model = {name: items.reweighted(is_shared) for name, items in by_model.items()}

        tested_rows, _ = predictions.tested
        return selection_bias(
            by_model,
            experiment.targets.clusters[tested_rows],
            experiment.primary,
            winner=outcome.winner,
            bootstraps=self.options(experiment).bootstraps,
            seed=experiment.request.cv.seed,
        )

    def section(self, answer: SelectionBiasResult, leaders: Sequence[str]) -> Section:
        causes = dict.fromkeys(reason.message for reason in answer.reasons.values())
        return Section(
            title="The winner's luck",
            note=" ".join(["Picking the best model flatters it.", *causes]),
            header=["Winner", "Over all its predictions", "Allowing for the choice"],
            rows=[(answer.winner, answer.winner_score, answer.corrected_score)],
        )


ANALYSIS = SelectionAnalysis()


def scores_every_model(experiment: Experiment) -> bool:
    """Tell whether every model gets every fold, as this analysis needs. Findings ask before they advise it."""
    return not experiment.request.cv.race


def selection_bias(
    by_model: Mapping[str, PredictedRows],
    cluster: Ints,
    metric: Metric,
    *,
    winner: str | None,
    bootstraps: int,
    seed: int,
) -> SelectionBiasResult:
    """Correct the winner's pooled score.

    Each model's predictions have a part for each repeat. `cluster` gives each prediction's row or group, which is
    resampled with all its repeats.
    """
    if winner is None:
        return _undefined(metric, winner)

    winner_score = float(metric.score(by_model[winner]).mean())
    scores = _out_of_bag_scores(list(by_model.values()), cluster, metric, bootstraps=bootstraps, seed=seed)
    if len(scores) < bootstraps or np.isnan(winner_score):
        return _undefined(metric, winner)

    corrected_score = float(np.mean(scores))
    return SelectionBiasResult(
        metric=metric.name,
        bootstraps=bootstraps,
        winner=winner,
        winner_score=winner_score,
        corrected_score=corrected_score,
        optimism=metric.sign * (winner_score - corrected_score),
    )


def _undefined(metric: Metric, winner: str | None) -> SelectionBiasResult:
    reason = Reason(code="undefined_scores", message=f"{metric.name} is undefined on too many resamples.")
    reasons = dict.fromkeys(["winner_score", "corrected_score", "optimism"], reason)
    return SelectionBiasResult(metric=metric.name, bootstraps=0, winner=winner, reasons=reasons)


def _out_of_bag_scores(
    models: list[PredictedRows], cluster: Ints, metric: Metric, *, bootstraps: int, seed: int
) -> list[float]:
    """For each bootstrap, score the model that wins on the drawn rows on the other rows."""
    rng = np.random.default_rng([seed, RANDOM_STREAM])
    distinct, cluster = np.unique(cluster, return_inverse=True)
    clusters = len(distinct)

    scores: list[float] = []
    for _ in range(bootstraps * DRAWS_PER_BOOTSTRAP):
        drawn = rng.integers(clusters, size=clusters)
        times_drawn = np.bincount(drawn, minlength=clusters)[cluster]
        in_bag = np.array([_pooled_score(model, metric, times_drawn) for model in models])
        if np.isnan(in_bag).all():
            continue

        winner = models[np.nanargmax(metric.sign * in_bag)]
        out_of_bag = _pooled_score(winner, metric, times_drawn == 0)
        if not np.isnan(out_of_bag):
            scores.append(out_of_bag)
        if len(scores) == bootstraps:
            break
    return scores


def _pooled_score(predicted: PredictedRows, metric: Metric, times_counted: Array) -> float:
    by_repeat = metric.score(predicted.reweighted(times_counted))
    return float(by_repeat.mean())
