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
from sqlalchemy import ColumnElement, Select, and_, select
from sqlalchemy.orm import Session

from foldwise.comparisons.entries import ModelKey, Ranked, describe_entries
from foldwise.core.data.arrays import Floats
from foldwise.core.inference.comparisons import holm
from foldwise.core.inference.standard_errors import corrected, is_flat, is_steady_gap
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
from foldwise_client.schemas.leaderboards import Leaderboard

ALPHA = 0.05


class ListedBoard(NamedTuple):
    """A leaderboard, or a part of one, with the cursor that continues behind it."""

    board: Leaderboard
    cursor: str


class Run(NamedTuple):
    """One model in one evaluation, with what is needed to rank it."""

    evaluation_id: str
    position: int
    name: str
    fit_key: str
    dropped_after: int | None
    items_missing: int | None
    mean: float | None
    folds_scored: int | None
    """None if the evaluation did not score the metric."""
    interval_start: float | None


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
        is_continued = plan == last_plan
        start = entries_sent if entries_sent and is_continued else 0
        stop = start + entries_left
        board = leaderboard(db, dataset.project, plan, metric, slice(start, stop))
        is_cut_short = stop < (board.entries_total or 0)
        cursor = f"{plan}.{stop}" if is_cut_short else plan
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


def leaderboard(db: Session, project: str, fingerprint: str, metric: str | None, part: slice) -> Leaderboard:
    """Rank the models of one plan, and describe a part of the ranking.

    Only that part's fold scores, requests and findings are read. The default metric is the first evaluation's primary.
    """
    on_plan = and_(
        EvaluationRow.project == project,
        EvaluationRow.fingerprint == fingerprint,
        EvaluationRow.status == "succeeded",
    )
    oldest_first = select(EvaluationRow).where(on_plan).order_by(EvaluationRow.id)
    first_evaluation = db.scalars(oldest_first.limit(1)).one()
    metric = metric or first_evaluation.request["metrics"][0]
    plan = PlanSummary(**first_evaluation.plan)
    splits = plan.folds * plan.distinct_partitions

    runs = _runs(db, on_plan, metric)
    ranking = _ranking(runs, _with_direction(db, runs, metric), splits)
    shown = ranking[part]

    beaten: set[ModelKey] = set()
    if splits == 1:
        beaten = _ruled_out(db, on_plan, runs, metric)
    # Without an interval, the corrected test is not valid on this plan, and no model is shown to be behind.
    elif len(ranking) > 1 and any(run.interval_start is not None for run in runs):
        beaten = _beaten(db, ranking, shown, metric, plan)

    best_entries = describe_entries(db, ranking, ranking[:1], metric)
    entries = describe_entries(db, ranking, shown, metric)
    for entry, ranked in zip(entries, shown, strict=True):
        entry.tied_with_best = ranked.key not in beaten

    distinct_models = {run.fit_key for run in runs}
    return Leaderboard(
        fingerprint=fingerprint,
        target=first_evaluation.request["target"],
        metric=metric,
        entries=entries,
        entries_total=len(ranking),
        unranked=len(distinct_models) - len(ranking),
        best_may_leak=any(entry.may_leak for entry in best_entries),
    )


def _runs(db: Session, on_plan: ColumnElement[bool], metric: str) -> list[Run]:
    """List the models of every evaluation that succeeded on this plan, oldest first."""
    is_its_score = and_(
        ScoreRow.evaluation_id == ModelRow.evaluation_id,
        ScoreRow.position == ModelRow.position,
        ScoreRow.metric == metric,
    )
    query = select(
        ModelRow.evaluation_id,
        ModelRow.position,
        ModelRow.name,
        ModelRow.fit_key,
        ModelRow.dropped_after,
        ModelRow.details["items_missing"].as_integer(),
        ScoreRow.mean,
        ScoreRow.folds_scored,
        ScoreRow.details["interval", 0].as_float(),
    )
    query = query.join_from(ModelRow, EvaluationRow).outerjoin(ScoreRow, is_its_score).where(on_plan)
    query = query.order_by(ModelRow.evaluation_id, ModelRow.position)
    return [Run(*row) for row in db.execute(query)]


def _with_direction(db: Session, runs: list[Run], name: str) -> Metric:
    """Look up the metric to rank by. If its plug-in has gone, a stored score still says which way is better."""
    metric = METRICS[name]
    if name in METRICS:
        metric.require_direction("rank models", remedy="Rank by another metric.", field="metric")
        return metric

    for run in runs:
        if run.folds_scored is not None:
            score = score_view(db.get_one(ScoreRow, (run.evaluation_id, run.position, name)))
            return replace(metric, has_direction=True, higher_is_better=score.higher_is_better)
    return metric


def _ranking(runs: list[Run], metric: Metric, splits: int) -> list[Ranked]:
    """Rank each distinct model by its first run that has a score on every fold and item, best first.

    Runs with the same `fit_key` are the same model, whatever they were named.
    """
    first_runs: dict[str, Run] = {}
    means = []
    for run in runs:
        is_complete = run.folds_scored == splits and run.dropped_after is None and not run.items_missing
        if is_complete and run.mean is not None and run.fit_key not in first_runs:
            first_runs[run.fit_key] = run
            means.append(run.mean)

    run_counts = Counter(run.fit_key for run in runs)
    ranking = []
    for run, mean, rank in zip(first_runs.values(), means, ranks_of(means, metric), strict=True):
        ranking.append(Ranked(run.evaluation_id, run.position, run.name, mean, rank, run_counts[run.fit_key]))
    return sorted(ranking, key=lambda ranked: ranked.rank)


def _ruled_out(db: Session, on_plan: ColumnElement[bool], runs: list[Run], metric: str) -> set[ModelKey]:
    """Find the runs of the models that an evaluation has shown not to be best.

    One split gives no fold scores to test, so models that never met in an evaluation stay tied.
    """
    decides_by_metric = EvaluationRow.request["metrics", 0].as_string() == metric
    cannot_be_best = ModelRow.details["could_be_best"].as_boolean().is_(False)
    query = select(ModelRow.fit_key).join(EvaluationRow).where(on_plan, decides_by_metric, cannot_be_best)
    fit_keys = set(db.scalars(query))
    return {(run.evaluation_id, run.position) for run in runs if run.fit_key in fit_keys}


def _beaten(db: Session, ranking: list[Ranked], shown: list[Ranked], metric: str, plan: PlanSummary) -> set[ModelKey]:
    """Find which of the shown models the best one beats.

    The best was picked after the fact, so Holm's method counts all pairs, and not only those that are tested. It
    multiplies each p-value by about that count, so the other models matter only if a product is very close to alpha.
    """
    best, *others = ranking
    pair_count = math.comb(len(ranking), 2)
    smallest_factor = pair_count - len(others) + 1

    p_values = _p_values(db, best, shown, metric, plan)
    is_close_call = any(p_value * smallest_factor < ALPHA <= p_value * pair_count for p_value in p_values.values())
    if is_close_call:
        p_values = _p_values(db, best, others, metric, plan)

    adjusted = holm(list(p_values.values()), pair_count)
    return {key for key, p_value in zip(p_values, adjusted, strict=True) if p_value < ALPHA}


def _p_values(db: Session, best: Ranked, models: list[Ranked], metric: str, plan: PlanSummary) -> dict[ModelKey, float]:
    """Test each of the models against the best."""
    scores = fold_scores(db, [best.key, *(ranked.key for ranked in models)], metric)
    best_scores = np.array(scores.pop(best.key))
    return {key: _p_value(np.array(model_scores), best_scores, plan) for key, model_scores in scores.items()}


def _p_value(scores: Floats, best_scores: Floats, plan: PlanSummary) -> float:
    """Run the two-sided corrected t test on the differences between two models' fold scores."""
    differences = scores - best_scores
    scale = np.abs([scores, best_scores]).max()
    if is_steady_gap(differences, scale):
        return 0.0
    if is_flat(differences, scale):
        return 1.0
    test_to_train = plan.test_to_train or plan.test_size.mean / plan.train_size.mean
    independent_scores = plan.independent_folds or plan.groups
    estimate = corrected(differences, test_to_train=test_to_train, groups=independent_scores)
    return estimate.p_value()
