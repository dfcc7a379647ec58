"""Gathers what a report shows. Nothing read here grows with the number of rows."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.comparisons.rankings import ranking_view
from foldwise.comparisons.tables import RankingRow
from foldwise.core.data.arrays import Array, Floats, unpack
from foldwise.core.data.request import ResolvedRequest
from foldwise.core.tasks.outputs import Outputs
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.views import evaluation_view, fold_view
from foldwise.infra.blobs import read
from foldwise.infra.services import Services
from foldwise.report.figures.canvas import CLASS_COLOURS, colour
from foldwise.web.context import owned
from foldwise.work.files import prediction_sample_key
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow
from foldwise_client.digits import Digits
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.datasets import Dataset
from foldwise_client.schemas.evaluations import Evaluation, Fold
from foldwise_client.schemas.rankings import Ranking
from foldwise_client.schemas.results import ModelResult, Score

# Dots in one model's panel, and in all panels together.
MOST_FOLDS, MOST_DOTS = 200, 2500
MOST_PAIRS = 10
# Unless the full report is asked for.
MOST_SHOWN = 12


@dataclass(frozen=True)
class PredictionSample:
    """A random draw of the first repeat's out-of-fold predictions, the same rows for every model."""

    truth: Array
    weight: Floats | None
    drawn_from: int
    outputs: dict[str, Outputs]


@dataclass(frozen=True)
class ReportData:
    evaluation: Evaluation
    dataset: Dataset
    folds: dict[str, list[Fold]]
    """The first `most_folds` of each model that is drawn."""
    most_folds: int
    prediction_sample: PredictionSample | None
    full: bool

    @cached_property
    def request(self) -> ResolvedRequest:
        return ResolvedRequest.model_validate(self.evaluation.request)

    @property
    def metric(self) -> str:
        return self.request.metrics[0]

    @property
    def labels(self) -> list[str]:
        return self.evaluation.plan.labels or []

    @cached_property
    def standing(self) -> list[ModelResult]:
        """The models that were scored to the end, by rank. Those that could be best come first."""
        return standing_of(self.evaluation)

    @cached_property
    def drawn(self) -> list[ModelResult]:
        return self.standing[: None if self.full else MOST_SHOWN]

    @cached_property
    def listed(self) -> list[ModelResult]:
        """Those in the ranking's table, which never hides one that could be best."""
        return self.standing[: max(len(self.drawn), sum(bool(model.could_be_best) for model in self.standing))]

    @cached_property
    def colours(self) -> dict[str, str]:
        return {model.name: colour(place) for place, model in enumerate(self.standing)}

    @cached_property
    def class_colours(self) -> dict[str, str]:
        """Of the largest classes, with the positive label first."""
        shares = [fold.class_shares or {} for fold in next(iter(self.folds.values()), [])]
        sizes = {label: sum(one.get(label, 0) for one in shares) for label in self.labels}
        order = sorted(sizes, key=lambda label: (label != self.request.positive_label, -sizes[label]))
        return dict(zip(order, CLASS_COLOURS, strict=False))

    @cached_property
    def scores(self) -> dict[str, Score]:
        """On the primary metric, for the drawn models that have a mean."""
        scores = {model.name: model.scores[self.metric] for model in self.drawn}
        return {name: score for name, score in scores.items() if score.mean is not None}

    @cached_property
    def digits(self) -> dict[str, Digits]:
        """How to show each metric's scores."""
        return {name: Digits.of_scores(one.scores[name] for one in self.standing) for name in self.request.metrics}

    @cached_property
    def difference_digits(self) -> Digits:
        pairs = self.evaluation.result.comparisons if self.evaluation.result else []
        return Digits.of((size for one in pairs for size in (one.difference, *(one.interval or ()))), noise=math.inf)

    @cached_property
    def pairs(self) -> list[Comparison]:
        """The comparisons worth a picture, in rank order. Among many models, those with the leader or the baseline."""
        result, place = self.evaluation.result, {model.name: at for at, model in enumerate(self.drawn)}
        pairs = [one for one in (result.comparisons if result else []) if one.a in place and one.b in place]
        pairs = sorted(pairs, key=lambda one: sorted((place[one.a], place[one.b])))
        if len(pairs) > MOST_PAIRS and self.request.compare.baseline is None:
            return [one for one in pairs if 0 in (place[one.a], place[one.b])]
        return pairs

    @cached_property
    def tabled_pairs(self) -> list[Comparison]:
        pairs = self.evaluation.result.comparisons if self.evaluation.result else []
        if self.full or self.request.compare.baseline is not None or len(self.request.models) <= MOST_SHOWN:
            return pairs
        return [one for one in pairs if self.standing[0].name in (one.a, one.b)]


def standing_of(evaluation: Evaluation) -> list[ModelResult]:
    scored = evaluation.result.models if evaluation.result else []
    models = [model for model in scored if model.scores and not model.dropped_after]
    return sorted(models, key=lambda model: (not model.could_be_best, model.rank or len(models) + 1))


def evaluation_data(services: Services, project: str, evaluation_id: str, url: str, *, full: bool) -> ReportData:
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        evaluation = evaluation_view(db, row, url)
        dataset = datasets.view(owned(db, DatasetRow, project, row.dataset_id))
        by_name = {model.name: model for model in row.models}
        models = [by_name[model.name] for model in standing_of(evaluation)[: None if full else MOST_SHOWN]]
        most = min(MOST_FOLDS, MOST_DOTS // max(len(models), 1))
        folds = {model.name: _first_folds(db, model, most) for model in models}
    sample = None
    # The scores are worth showing without it.
    with suppress(FileNotFoundError):
        if models and not row.predictions_deleted_at:
            sample = _prediction_sample(unpack(read(services.blobs, prediction_sample_key(row.id))), models)
    return ReportData(evaluation, dataset, folds, most, sample, full)


def ranking_data(services: Services, project: str, ranking_id: str) -> tuple[Ranking, list[str]]:
    """The ranking, with the name of each evaluation's dataset, or the evaluation's id if it was deleted."""
    with services.database.read() as db:
        ranking = ranking_view(owned(db, RankingRow, project, ranking_id))
        named = select(EvaluationRow.id, DatasetRow.name).join(DatasetRow)
        names = {one.id: one.name for one in db.execute(named.where(EvaluationRow.id.in_(ranking.evaluation_ids)))}
    return ranking, [names.get(one, one) for one in ranking.evaluation_ids]


def _first_folds(db: Session, model: ModelRow, most: int) -> list[Fold]:
    own = select(FoldRow).filter_by(evaluation_id=model.evaluation_id, position=model.position)
    rows = db.scalars(own.order_by(FoldRow.repeat, FoldRow.fold).limit(most))
    return [fold_view(row, model.name) for row in rows]


def _prediction_sample(arrays: Mapping[str, Array], models: list[ModelRow]) -> PredictionSample:
    outputs = {
        model.name: Outputs(
            arrays[f"{model.position}.prediction"],
            probability=arrays.get(f"{model.position}.probability"),
            score=arrays.get(f"{model.position}.score"),
        )
        for model in models
    }
    return PredictionSample(arrays["truth"], arrays.get("weight"), int(arrays["of"]), outputs)
