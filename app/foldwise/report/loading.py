"""Read what a report shows from the database and the stored files."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.comparisons.rankings import ranking_view
from foldwise.comparisons.tables import RankingRow
from foldwise.core.data.arrays import unpack
from foldwise.core.results.forecast_sample import ForecastSample
from foldwise.core.tasks.outputs import Outputs
from foldwise.datasets import service as datasets
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.views import evaluation_view, fold_view
from foldwise.infra.blobs import read
from foldwise.infra.services import Services
from foldwise.report.data import PredictionSample, ReportData, drawn_models_of
from foldwise.web.context import owned
from foldwise.work.files import prediction_sample_key
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow
from foldwise_client.schemas.evaluations import Fold
from foldwise_client.schemas.rankings import Ranking

# Each fold is a dot in a picture. These limit the dots of one model, and of all models together.
MOST_FOLDS_PER_MODEL = 200
MOST_FOLDS_IN_ALL = 2500


def load_evaluation(services: Services, project: str, evaluation_id: str, url: str, *, full: bool) -> ReportData:
    """Read an evaluation with its dataset, and the first folds and sampled predictions of the models to draw."""
    with services.database.read() as db:
        row = owned(db, EvaluationRow, project, evaluation_id)
        evaluation = evaluation_view(db, row, url)
        dataset_row = owned(db, DatasetRow, project, row.dataset_id)
        dataset = datasets.view(dataset_row)

        rows_by_name = {model.name: model for model in row.models}
        models = [rows_by_name[model.name] for model in drawn_models_of(evaluation, full=full)]
        folds_per_model = MOST_FOLDS_IN_ALL // max(len(models), 1)
        most_folds = min(folds_per_model, MOST_FOLDS_PER_MODEL)
        folds = {model.name: _first_folds(db, model, most_folds) for model in models}

    sample = None
    if models and not row.predictions_deleted_at:
        sample = _prediction_sample(services, evaluation_id, models)
    return ReportData(evaluation, dataset, folds, most_folds, sample, full)


def load_ranking(services: Services, project: str, ranking_id: str) -> tuple[Ranking, list[str]]:
    """Read a ranking, and the name of each evaluation's dataset. A deleted evaluation goes by its id."""
    with services.database.read() as db:
        row = owned(db, RankingRow, project, ranking_id)
        ranking = ranking_view(row)

        query = select(EvaluationRow.id, DatasetRow.name).join(DatasetRow)
        query = query.where(EvaluationRow.id.in_(ranking.evaluation_ids))
        names_by_id = {match.id: match.name for match in db.execute(query)}

    dataset_names = [names_by_id.get(evaluation_id, evaluation_id) for evaluation_id in ranking.evaluation_ids]
    return ranking, dataset_names


def _first_folds(db: Session, model: ModelRow, count: int) -> list[Fold]:
    query = select(FoldRow).filter_by(evaluation_id=model.evaluation_id, position=model.position)
    query = query.order_by(FoldRow.repeat, FoldRow.fold).limit(count)
    return [fold_view(row, model.name) for row in db.scalars(query)]


def _prediction_sample(services: Services, evaluation_id: str, models: list[ModelRow]) -> PredictionSample | None:
    """Read the sample that was stored when the evaluation ended."""
    try:
        stored = read(services.blobs, prediction_sample_key(evaluation_id))
    except FileNotFoundError:
        # The scores are worth showing without it.
        return None
    arrays = unpack(stored)

    outputs = {}
    for model in models:
        # A model's arrays have names such as "2.prediction" and "2.probability".
        prefix = f"{model.position}."
        model_arrays = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
        outputs[model.name] = Outputs(**model_arrays)

    return PredictionSample(
        truth=arrays["truth"],
        weight=arrays.get("weight"),
        cost_values=arrays.get("cost_values"),
        drawn_from=int(arrays["of"]),
        outputs=outputs,
        event=arrays.get("event"),
        forecast=ForecastSample.model_validate_json(arrays["forecast"].tobytes()) if "forecast" in arrays else None,
    )
