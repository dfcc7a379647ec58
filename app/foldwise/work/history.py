"""Gathers the earlier attempts that bear on an evaluation."""

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from foldwise.core.experiment.history import MANY_CHALLENGERS, History, Rerun
from foldwise.work.queries import fold_scores
from foldwise.work.tables import EvaluationRow, ModelRow, ScoreRow

# Only the latest are looked at.
MOST_RERUNS = 100
MOST_RIVALS = 500


def history_of(db: Session, evaluation: EvaluationRow) -> History:
    return History(
        reruns=_reruns(db, evaluation),
        rivals=_rivals(db, evaluation),
        times_tested=_times_tested(db, evaluation),
    )


def _scored_models(evaluation: EvaluationRow) -> Select[str, int]:
    """Select the project's models that have a score on this evaluation's primary metric, latest first."""
    is_its_score = (ScoreRow.evaluation_id == ModelRow.evaluation_id) & (ScoreRow.position == ModelRow.position)
    return (
        select(ModelRow.evaluation_id, ModelRow.position)
        .select_from(ModelRow)
        .join(EvaluationRow)
        .join(ScoreRow, is_its_score)
        .where(EvaluationRow.project == evaluation.project, ScoreRow.metric == _primary_metric(evaluation))
        .order_by(EvaluationRow.id.desc())
    )


def _reruns(db: Session, evaluation: EvaluationRow) -> list[Rerun]:
    """Find one earlier evaluation of the same models for each other seed. One with the same folds does not count."""
    name_of_lineage = {model.lineage: model.name for model in evaluation.models}
    same_models = (
        _scored_models(evaluation)
        .add_columns(ModelRow.lineage, EvaluationRow.request, EvaluationRow.partitions)
        .where(ModelRow.lineage.in_(name_of_lineage), EvaluationRow.fingerprint != evaluation.fingerprint)
        .limit(MOST_RERUNS * len(name_of_lineage))
    )

    rerun_of_seed: dict[int, Rerun] = {}
    wanted_scores: dict[tuple[str, int], tuple[Rerun, str]] = {}
    for evaluation_id, position, lineage, request, partitions in db.execute(same_models):
        has_other_folds = partitions[0] != evaluation.partitions[0]
        has_same_positive = request["positive_label"] == evaluation.request["positive_label"]
        if not (has_other_folds and has_same_positive):
            continue
        seed = request["cv"]["seed"]
        rerun = rerun_of_seed.setdefault(seed, Rerun(evaluation_id=evaluation_id, seed=seed, scores={}))
        if rerun.evaluation_id == evaluation_id:
            wanted_scores[evaluation_id, position] = (rerun, name_of_lineage[lineage])

    for model, scores in fold_scores(db, wanted_scores, _primary_metric(evaluation)).items():
        rerun, name = wanted_scores[model]
        rerun.scores[name] = scores
    return list(rerun_of_seed.values())


def _rivals(db: Session, evaluation: EvaluationRow) -> list[list[float]]:
    """Load the fold scores of the other models that were tried on this very plan, if there are many."""
    own_fit_keys = [model.fit_key for model in evaluation.models]
    other_models = (
        _scored_models(evaluation)
        .add_columns(ModelRow.fit_key)
        .where(EvaluationRow.fingerprint == evaluation.fingerprint, ModelRow.fit_key.not_in(own_fit_keys))
        .limit(MOST_RIVALS)
    )

    # A model that was submitted twice counts once.
    rivals = {fit_key: (evaluation_id, position) for evaluation_id, position, fit_key in db.execute(other_models)}
    if len(rivals) + len(evaluation.models) < MANY_CHALLENGERS:
        return []
    scores_of_rival = fold_scores(db, rivals.values(), _primary_metric(evaluation))
    return list(scores_of_rival.values())


def _times_tested(db: Session, evaluation: EvaluationRow) -> int:
    """Count the project's finished evaluations that had the same test table."""
    if evaluation.test_content is None:
        return 0
    count = select(func.count(EvaluationRow.id)).filter_by(
        project=evaluation.project, test_content=evaluation.test_content, status="succeeded"
    )
    return db.execute(count).scalar_one()


def _primary_metric(evaluation: EvaluationRow) -> str:
    return str(evaluation.request["metrics"][0])
