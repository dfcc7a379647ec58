"""Gathers the earlier attempts that bear on an evaluation."""

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.history import MANY_CHALLENGERS, History, Rerun
from foldwise.work.queries import fold_scores
from foldwise.work.tables import EvaluationRow, ModelRow, ScoreRow

# The latest ones.
MOST_RERUNS = 100
MOST_RIVALS = 500


def history_of(db: Session, row: EvaluationRow) -> History:
    metric = row.request["metrics"][0]
    scored = (
        select(ModelRow.evaluation_id, ModelRow.position)
        .select_from(ModelRow)
        .join(EvaluationRow)
        .join(ScoreRow, (ScoreRow.evaluation_id == ModelRow.evaluation_id) & (ScoreRow.position == ModelRow.position))
        .where(EvaluationRow.project == row.project, ScoreRow.metric == metric)
        .order_by(EvaluationRow.id.desc())
    )
    history = History(reruns=_reruns(db, row, scored, metric), rivals=_rivals(db, row, scored, metric))
    if row.test_content is not None:
        earlier = select(func.count(EvaluationRow.id)).filter_by(project=row.project, test_content=row.test_content)
        history.times_tested = db.execute(earlier.where(EvaluationRow.status == "succeeded")).scalar_one()
    return history


def _reruns(db: Session, row: EvaluationRow, scored: Select[str, int], metric: str) -> list[Rerun]:
    """Finds one earlier evaluation for each other seed. A seed that gave the same folds does not count."""
    names = {model.lineage: model.name for model in row.models}
    relatives = scored.add_columns(ModelRow.lineage, EvaluationRow.request, EvaluationRow.partitions).where(
        ModelRow.lineage.in_(names), EvaluationRow.fingerprint != row.fingerprint
    )
    runs: dict[int, Rerun] = {}
    wanted = {}
    for evaluation_id, position, lineage, request, partitions in db.execute(relatives.limit(MOST_RERUNS * len(names))):
        if partitions[0] != row.partitions[0] and request["positive_label"] == row.request["positive_label"]:
            seed = request["cv"]["seed"]
            run = runs.setdefault(seed, Rerun(evaluation_id=evaluation_id, seed=seed, scores={}))
            if run.evaluation_id == evaluation_id:
                wanted[evaluation_id, position] = run, names[lineage]
    for model, scores in fold_scores(db, wanted, metric).items():
        run, name = wanted[model]
        run.scores[name] = scores
    return list(runs.values())


def _rivals(db: Session, row: EvaluationRow, scored: Select[str, int], metric: str) -> list[list[float]]:
    others = scored.add_columns(ModelRow.fit_key).where(
        EvaluationRow.fingerprint == row.fingerprint, ModelRow.fit_key.not_in([model.fit_key for model in row.models])
    )
    found = db.execute(others.limit(MOST_RIVALS))
    distinct = {key: (evaluation_id, position) for evaluation_id, position, key in found}
    if len(distinct) + len(row.models) < MANY_CHALLENGERS:
        return []
    return list(fold_scores(db, distinct.values(), metric).values())
