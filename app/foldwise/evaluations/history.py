"""Gathers the earlier attempts that bear on an evaluation."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.core.history import MANY_CHALLENGERS, History, Rerun
from foldwise.evaluations.stored import fold_scores
from foldwise.evaluations.tables import EvaluationRow, ModelRow, ScoreRow

MOST_RUNS = 100
MOST_RIVALS = 500


def history_of(db: Session, row: EvaluationRow) -> History:
    metric, seed = row.request["metrics"][0], row.request["cv"]["seed"]
    scored = (
        select(ModelRow.evaluation_id, ModelRow.position)
        .select_from(ModelRow)
        .join(EvaluationRow)
        .join(ScoreRow, (ScoreRow.evaluation_id == ModelRow.evaluation_id) & (ScoreRow.position == ModelRow.position))
        .where(EvaluationRow.project == row.project, ScoreRow.metric == metric)
        .order_by(EvaluationRow.id.desc())
    )

    names = {model.lineage: model.name for model in row.models}
    relatives = scored.add_columns(ModelRow.lineage, EvaluationRow.request, EvaluationRow.partitions).where(
        ModelRow.lineage.in_(names), EvaluationRow.fingerprint != row.fingerprint
    )
    runs: dict[int, Rerun] = {}
    for evaluation_id, position, lineage, request, partitions in db.execute(
        relatives.limit(MOST_RUNS * len(names))
    ).all():
        other = request["cv"]["seed"]
        if (
            other == seed
            or request["positive_label"] != row.request["positive_label"]
            or partitions[0] == row.partitions[0]
        ):
            continue
        run = runs.setdefault(other, Rerun(evaluation_id=evaluation_id, seed=other, scores={}))
        if run.evaluation_id == evaluation_id and (scores := fold_scores(db, evaluation_id, position, metric)):
            run.scores[names[lineage]] = scores

    others = scored.add_columns(ModelRow.fit_key).where(
        EvaluationRow.fingerprint == row.fingerprint, ModelRow.fit_key.not_in([model.fit_key for model in row.models])
    )
    distinct = {
        key: (evaluation_id, position) for evaluation_id, position, key in db.execute(others.limit(MOST_RIVALS))
    }
    enough = len(distinct) + len(row.models) >= MANY_CHALLENGERS
    rivals = [fold_scores(db, *model, metric) for model in distinct.values()] if enough else []
    return History(reruns=list(runs.values()), rivals=[scores for scores in rivals if scores])
