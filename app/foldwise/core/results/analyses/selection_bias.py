"""The winner's score without the luck of having won: BBC-CV (Tsamardinos, Greasidou and Borboudakis, 2018)."""

from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise_client.schemas.analyses import SelectionBiasResult
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import SelectionBias

DRAWS_PER_BOOTSTRAP = 3


class SelectionAnalysis(Analysis[SelectionBias, SelectionBiasResult]):
    name, options_type, answer_type = "selection_bias", SelectionBias, SelectionBiasResult

    def check(self, experiment: Experiment, table: Table) -> None:
        if len(experiment.request.models) < 2:
            raise self.refusal("not_applicable", "With one model, nothing is selected.", "Add models or leave it out.")
        if experiment.request.cv.race:
            raise self.refusal("not_applicable", "It needs every model on every fold.", "Leave out cv.race.")

    def answer(self, experiment: Experiment, outcome: Outcome) -> SelectionBiasResult:
        stored, bootstraps, seed = outcome.predictions, self.options(experiment).bootstraps, experiment.request.cv.seed
        batches = {
            name: stored.by_repeat(stored.fits(position).outputs) for name, position in outcome.positions.items()
        }
        cluster = experiment.targets.clusters[stored.tested[0]]
        return selection_bias(
            batches, cluster, experiment.primary, winner=outcome.winner, bootstraps=bootstraps, seed=seed
        )

    def section(self, answer: SelectionBiasResult, leaders: Sequence[str]) -> Section:
        causes = dict.fromkeys(reason.message for reason in answer.reasons.values())
        header = ["Winner", "Over all its predictions", "Allowing for the choice"]
        rows = [(answer.winner, answer.winner_score, answer.corrected_score)]
        return Section("The winner's luck", " ".join(["Picking the best model flatters it.", *causes]), header, rows)


ANALYSIS = SelectionAnalysis()


def selection_bias(
    batches: Mapping[str, PredictedRows],
    cluster: Ints,
    metric: Metric,
    *,
    winner: str | None,
    bootstraps: int,
    seed: int,
) -> SelectionBiasResult:
    """Each batch has a part per repeat. `cluster` is each prediction's row or group, resampled with all its repeats."""
    result = SelectionBiasResult(metric=metric.name, bootstraps=0, winner=winner)
    kept = _out_of_bag(list(batches.values()), cluster, metric, bootstraps, seed) if winner else []
    pooled = metric.score(batches[winner]).mean() if winner else np.nan
    if len(kept) < bootstraps or np.isnan(pooled):
        reason = Reason(code="undefined_scores", message=f"{metric.name} is undefined on too many resamples or folds.")
        result.reasons = dict.fromkeys(("winner_score", "corrected_score", "optimism"), reason)
        return result
    result.bootstraps, result.winner_score, result.corrected_score = bootstraps, float(pooled), float(np.mean(kept))
    result.optimism = metric.sign * (result.winner_score - result.corrected_score)
    return result


def _out_of_bag(batches: list[PredictedRows], cluster: Ints, metric: Metric, bootstraps: int, seed: int) -> list[float]:
    rng = np.random.default_rng([seed, 4])
    cluster = np.unique(cluster, return_inverse=True)[1]
    clusters = int(cluster.max()) + 1

    def scores(among: list[PredictedRows], times: Array) -> Floats:
        return np.array([metric.score(batch.reweighted(times)).mean() for batch in among])

    kept: list[float] = []
    for _ in range(bootstraps * DRAWS_PER_BOOTSTRAP):
        drawn = np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)[cluster]
        inside = scores(batches, drawn)
        if np.isnan(inside).all():
            continue
        (outside,) = scores([batches[np.nanargmax(metric.sign * inside)]], drawn == 0)
        if not np.isnan(outside):
            kept.append(outside)
        if len(kept) == bootstraps:
            break
    return kept
