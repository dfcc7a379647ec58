"""Ranks every model that was tried on a plan."""

import math
import re
import sys
from collections import Counter
from operator import itemgetter

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from foldwise.core.inference.comparisons import holm
from foldwise.core.inference.standard_errors import corrected, is_flat
from foldwise.core.results.standings import ranks_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.views import score_view
from foldwise.web.paging import Window, invalid_cursor
from foldwise.work.queries import fold_scores
from foldwise.work.tables import EvaluationRow, ModelRow, ScoreRow
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import PlanSummary
from foldwise_client.schemas.leaderboards import Entry, Leaderboard

ALPHA = 0.05


def plans_of(dataset_id: str, fingerprint: str | None) -> Select[str]:
    plans = select(EvaluationRow.fingerprint).filter_by(dataset_id=dataset_id, status="succeeded").distinct()
    return plans.filter_by(fingerprint=fingerprint) if fingerprint else plans


def leaderboards(
    db: Session,
    dataset: DatasetRow,
    window: Window,
    *,
    metric: str | None = None,
    fingerprint: str | None = None,
    most_entries: int | None = None,
) -> Page[Leaderboard]:
    """A cursor is a fingerprint, with the number of entries that were given if its leaderboard was cut short."""
    last, _, given = (window.after or "").partition(".")
    if not re.fullmatch("[0-9]{0,9}", given):
        raise invalid_cursor()
    plans = plans_of(dataset.id, fingerprint)
    plans = plans.where(EvaluationRow.fingerprint >= last if given else EvaluationRow.fingerprint > last)
    found = db.scalars(plans.order_by(EvaluationRow.fingerprint).limit(window.limit + 1)).all()

    boards, room = [], most_entries or sys.maxsize
    for plan in found[: window.limit]:
        board, start = leaderboard(db, dataset.project, plan, metric), int(given or 0) if plan == last else 0
        board.entries, rest = board.entries[start : start + room], board.entries[start + room :]
        boards.append((board, f"{plan}.{start + room}" if rest else plan))
        if not (room := room - len(board.entries)):
            break
    page = window.page(boards, view=itemgetter(0), cursor=itemgetter(1))
    if boards and page.next is None and boards[-1][1] != found[-1]:
        page.next = boards[-1][1]
    return page


def leaderboard(db: Session, project: str, fingerprint: str, metric: str | None) -> Leaderboard:
    """Ranks the models, each once however often it ran. The default metric is the first evaluation's primary one."""
    tried = db.execute(
        select(ModelRow, EvaluationRow)
        .join(EvaluationRow)
        .where(EvaluationRow.project == project, EvaluationRow.fingerprint == fingerprint)
        .where(EvaluationRow.status == "succeeded")
        .order_by(EvaluationRow.id, ModelRow.position)
    ).all()
    first = tried[0][1]
    name = metric or first.request["metrics"][0]
    runs = Counter(model.fit_key for model, _ in tried)
    by_model = fold_scores(db, [(row.id, model.position) for model, row in tried], name)

    entries, scores, listed = [], [], set()
    for model, row in tried:
        score = None if model.fit_key in listed else db.get(ScoreRow, (row.id, model.position, name))
        if score and score.mean is not None and (own := by_model.get((row.id, model.position))):
            listed.add(model.fit_key)
            scores.append(own)
            entries.append(
                Entry(
                    rank=0,
                    model=model.name,
                    estimator=row.request["models"][model.position]["estimator"],
                    external=model.external,
                    evaluation_id=row.id,
                    runs=runs[model.fit_key],
                    tied_with_best=True,
                    **score_view(score).model_dump(include={"mean", "fold_sd", "interval"}),
                )
            )
    for entry, rank in zip(entries, ranks_of([entry.mean for entry in entries], METRICS[name]), strict=True):
        entry.rank = rank
    # Without an interval, the corrected test is not valid on this plan, and no model is shown to be behind.
    if len(entries) > 1 and any(entry.interval for entry in entries):
        _mark_beaten(entries, np.array(scores), PlanSummary(**first.plan))
    entries.sort(key=lambda entry: entry.rank)
    return Leaderboard(
        fingerprint=fingerprint,
        target=first.request["target"],
        metric=name,
        entries=entries,
        entries_total=len(entries),
        unranked=len(runs) - len(listed),
    )


def _mark_beaten(entries: list[Entry], scores: np.ndarray, plan: PlanSummary) -> None:
    """Marks the models that the best one beats. It was picked after the fact, so Holm's method counts all pairs."""
    first = int(np.argmin([entry.rank for entry in entries]))
    others, p_values = [entry for place, entry in enumerate(entries) if place != first], []
    for differences in np.delete(scores, first, axis=0) - scores[first]:
        difference = corrected(
            differences, test_to_train=plan.test_size.mean / plan.train_size.mean, groups=plan.groups
        )
        p_values.append(
            1.0 if is_flat(differences, np.abs(scores).max()) else 2 * min(difference.below(0), difference.above(0))
        )
    for entry, adjusted in zip(others, holm(p_values, math.comb(len(entries), 2)), strict=True):
        entry.tied_with_best = adjusted >= ALPHA
