"""Ranks every model that was ever tried on the same folds, across evaluations.

A dataset has one leaderboard for each plan, and a plan is known by its fingerprint.
"""

import math
import re
import sys
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from foldwise.core.data.arrays import Floats
from foldwise.core.inference.comparisons import holm
from foldwise.core.inference.standard_errors import corrected, is_flat
from foldwise.core.models.sources import source_of
from foldwise.core.results.standings import ranks_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.views import score_view
from foldwise.web.paging import Window, invalid_cursor
from foldwise.work.queries import fold_scores
from foldwise.work.tables import EvaluationRow, ModelRow, ScoreRow
from foldwise_client.schemas.common import Page
from foldwise_client.schemas.evaluations import PlanSummary
from foldwise_client.schemas.leaderboards import Entry, Leaderboard

ALPHA = 0.05


class ListedBoard(NamedTuple):
    """A leaderboard, or a part of one, with the cursor that continues behind it."""

    board: Leaderboard
    cursor: str


class Run(NamedTuple):
    """One model in one evaluation."""

    model: ModelRow
    evaluation: EvaluationRow


def plans_of(dataset_id: str, fingerprint: str | None) -> Select[str]:
    """Select the fingerprints of the dataset's plans that have a result, or only the given one."""
    query = select(EvaluationRow.fingerprint).filter_by(dataset_id=dataset_id, status="succeeded").distinct()
    if fingerprint:
        query = query.filter_by(fingerprint=fingerprint)
    return query


def leaderboards(
    db: Session,
    dataset: DatasetRow,
    window: Window,
    *,
    metric: str | None = None,
    fingerprint: str | None = None,
    most_entries: int | None = None,
) -> Page[Leaderboard]:
    """List a page of the dataset's leaderboards, with at most `most_entries` entries among them all.

    A cursor is the last leaderboard's fingerprint. If that leaderboard was cut short, a dot follows, and the number of
    its entries that have been sent.
    """
    last_plan, entries_sent = _parse_cursor(window.after)
    query = plans_of(dataset.id, fingerprint)
    if entries_sent is None:
        query = query.where(EvaluationRow.fingerprint > last_plan)
    else:
        query = query.where(EvaluationRow.fingerprint >= last_plan)
    query = query.order_by(EvaluationRow.fingerprint).limit(window.limit + 1)
    plans = db.scalars(query).all()

    boards: list[ListedBoard] = []
    entries_left = most_entries or sys.maxsize
    for plan in plans[: window.limit]:
        board = leaderboard(db, dataset.project, plan, metric)
        is_continued = plan == last_plan
        start = entries_sent if entries_sent and is_continued else 0
        stop = start + entries_left
        cursor = f"{plan}.{stop}" if stop < len(board.entries) else plan
        board.entries = board.entries[start:stop]
        boards.append(ListedBoard(board, cursor))

        entries_left -= len(board.entries)
        if entries_left == 0:
            break

    page = window.page(boards, view=lambda listed: listed.board, cursor=lambda listed: listed.cursor)
    if boards and page.next is None:
        # All these boards fit on the page. More follows, unless they end with the whole of the last plan.
        last_cursor = boards[-1].cursor
        if last_cursor != plans[-1]:
            page.next = last_cursor
    return page


def _parse_cursor(cursor: str | None) -> tuple[str, int | None]:
    """Return a cursor's fingerprint, and how many entries of that leaderboard were sent if not all were."""
    fingerprint, _, entries_sent = (cursor or "").partition(".")
    if not entries_sent:
        return fingerprint, None
    if not re.fullmatch("[0-9]{1,9}", entries_sent):
        raise invalid_cursor()
    return fingerprint, int(entries_sent)


def leaderboard(db: Session, project: str, fingerprint: str, metric: str | None) -> Leaderboard:
    """Rank the models of one plan. The default metric is the first evaluation's primary one."""
    runs = _runs_on_plan(db, project, fingerprint)
    first_evaluation = runs[0].evaluation
    metric = metric or first_evaluation.request["metrics"][0]
    ranking_metric = _with_direction(db, runs, metric)
    entries, scores = _entries_with_fold_scores(db, runs, metric)

    ranks = ranks_of([entry.mean for entry in entries], ranking_metric)
    for entry, rank in zip(entries, ranks, strict=True):
        entry.rank = rank

    plan = PlanSummary(**first_evaluation.plan)
    if plan.folds * plan.distinct_partitions == 1:
        _mark_ruled_out(entries, runs, metric)
    # Without an interval, the corrected test is not valid on this plan, and no model is shown to be behind.
    elif len(entries) > 1 and any(entry.interval for entry in entries):
        _mark_beaten(entries, np.array(scores), plan)

    distinct_models = {run.model.fit_key for run in runs}
    return Leaderboard(
        fingerprint=fingerprint,
        target=first_evaluation.request["target"],
        metric=metric,
        entries=sorted(entries, key=lambda entry: entry.rank),
        entries_total=len(entries),
        unranked=len(distinct_models) - len(entries),
    )


def _with_direction(db: Session, runs: list[Run], name: str) -> Metric:
    """Look up the metric to rank by. If its plug-in has gone, a stored score still says which way is better."""
    metric = METRICS[name]
    if name in METRICS:
        metric.require_direction("rank models", remedy="Rank by another metric.", field="metric")
        return metric

    for model, evaluation in runs:
        score_row = db.get(ScoreRow, (evaluation.id, model.position, name))
        if score_row is not None:
            return replace(metric, has_direction=True, higher_is_better=score_view(score_row).higher_is_better)
    return metric


def _runs_on_plan(db: Session, project: str, fingerprint: str) -> list[Run]:
    """List the models of every evaluation that succeeded on this plan, oldest first."""
    query = (
        select(ModelRow, EvaluationRow)
        .join(EvaluationRow)
        .where(EvaluationRow.project == project, EvaluationRow.fingerprint == fingerprint)
        .where(EvaluationRow.status == "succeeded")
        .order_by(EvaluationRow.id, ModelRow.position)
    )
    return [Run(model, evaluation) for model, evaluation in db.execute(query)]


def _entries_with_fold_scores(db: Session, runs: list[Run], metric: str) -> tuple[list[Entry], list[list[float]]]:
    """Make an unranked entry for each distinct model, from its first run that has a score on every fold.

    Runs with the same `fit_key` are the same model, whatever they were named.
    """
    run_counts = Counter(run.model.fit_key for run in runs)
    scores_by_run = fold_scores(db, [(evaluation.id, model.position) for model, evaluation in runs], metric)

    entries = []
    scores = []
    listed_models = set()
    for model, evaluation in runs:
        run_scores = scores_by_run.get((evaluation.id, model.position))
        if model.fit_key in listed_models or not run_scores or model.lacks_items:
            continue
        score_row = db.get(ScoreRow, (evaluation.id, model.position, metric))
        if score_row is None or score_row.mean is None:
            continue

        score = score_view(score_row)
        entry = Entry(
            rank=0,
            model=model.name,
            estimator=evaluation.request["models"][model.position]["estimator"],
            external=source_of(model).external,
            evaluation_id=evaluation.id,
            runs=run_counts[model.fit_key],
            mean=score_row.mean,
            fold_sd=score.fold_sd,
            interval=score.interval,
            tied_with_best=True,
        )
        entries.append(entry)
        scores.append(run_scores)
        listed_models.add(model.fit_key)
    return entries, scores


def _mark_ruled_out(entries: list[Entry], runs: list[Run], metric: str) -> None:
    """Clear `tied_with_best` on the entries that an evaluation has shown not to be best.

    One split gives no fold scores to test, so models that never met in an evaluation stay tied.
    """
    fit_key_of_run = {(evaluation.id, model.name): model.fit_key for model, evaluation in runs}
    ruled_out = set()
    for model, evaluation in runs:
        if evaluation.request["metrics"][0] == metric and model.details.get("could_be_best") is False:
            ruled_out.add(model.fit_key)

    for entry in entries:
        entry.tied_with_best = fit_key_of_run[entry.evaluation_id, entry.model] not in ruled_out


def _mark_beaten(entries: list[Entry], scores: Floats, plan: PlanSummary) -> None:
    """Clear `tied_with_best` on the entries that the best one beats. `scores` has a row of fold scores for each entry.

    The best was picked after the fact, so Holm's method counts all pairs, and not only those that are tested.
    """
    ranks = [entry.rank for entry in entries]
    best = int(np.argmin(ranks))
    others = [index for index in range(len(entries)) if index != best]

    scale = np.abs(scores).max()
    differences_from_best = [scores[index] - scores[best] for index in others]
    p_values = [_p_value(differences, plan, scale=scale) for differences in differences_from_best]
    pair_count = math.comb(len(entries), 2)
    adjusted_p_values = holm(p_values, pair_count)

    for index, p_value in zip(others, adjusted_p_values, strict=True):
        entries[index].tied_with_best = p_value >= ALPHA


def _p_value(differences: Floats, plan: PlanSummary, *, scale: float) -> float:
    """Run the two-sided corrected t test on the differences between two models' fold scores."""
    if is_flat(differences, scale):
        return 1.0
    test_to_train = plan.test_to_train or plan.test_size.mean / plan.train_size.mean
    difference = corrected(differences, test_to_train=test_to_train, groups=plan.groups)
    return 2 * min(difference.below(0), difference.above(0))
