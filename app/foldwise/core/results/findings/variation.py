"""Findings about how far a model's score moves between repeats, and why.

The swing is how far apart two runs of one repeat each can be. A result calls it `resolution_single_run`.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary
from foldwise.core.inference.resolution import single_run_bound
from foldwise.core.results.advice.changes import Change
from foldwise.core.results.advice.folds import MANY_REPEATS, can_add_repeats, with_more_repeats
from foldwise.core.splitting.schemes import REPEATS
from foldwise_client.digits import figure
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.results import RowShare, UnusualRows

# In the metric's units, or for a loss as a share of it.
LARGE_SWING = 0.05
LARGE_LOSS_SWING = 0.1
# From fewer repeats, the bound on the swing is mostly uncertainty. At two it is 5.6 times as wide as at ten.
FEWEST_REPEATS_TO_BLAME = 5
REPEATS_IN_WORDS = {2: "Two", 3: "Three", 4: "Four"}

# These shares come from one simulation with 200 rows, and say little on fewer than 100.
HEAVY_SHARE = 0.8
UNSTABLE_SHARE = 0.5
FEWEST_ROWS_TO_BLAME = 100
SMALL_TABLE = 500

large_swing = finding_kind(
    "large_swing",
    "warning",
    "The mean moves a lot from one partition to the next.",
    size=itemgetter("resolution_single_run"),
    topic="cause",
)
swing_unknown = finding_kind("swing_unknown", "info", "There are too few repeats to tell how far runs differ.")
heavy_rows = finding_kind(
    "heavy_rows",
    "warning",
    "Five rows account for most of the spread across folds.",
    tasks=["regression"],
    size=itemgetter("share"),
)
unstable_rows = finding_kind(
    "unstable_rows",
    "warning",
    "Five rows account for most of the movement between repeats.",
    tasks=["regression"],
    size=itemgetter("share"),
)
margin_reached = finding_kind("margin_reached", "info", "`cv.until` reached its margin.")
margin_missed = finding_kind("margin_not_reached", "warning", "`cv.until` ran out of repeats first.")


class Cause(NamedTuple):
    """Why a model's score moves."""

    code: str
    description: str
    remedy: str


def variation_findings(experiment: Experiment, model: ModelSummary) -> Iterator[Finding]:
    """Say whether a few rows dominate the model's score, and whether that score moves much between repeats."""
    rows = _rows_to_judge(experiment, model)
    if rows is not None and heavy_rows.applies_to(experiment.targets.task) and _share(rows.heavy) >= HEAVY_SHARE:
        yield _heavy_rows_finding(model.result.name, rows)

    if experiment.plan.repeats >= FEWEST_REPEATS_TO_BLAME:
        yield from _swing_findings(experiment, model, rows)
    else:
        yield from _few_repeats_findings(experiment, model)


def until_findings(experiment: Experiment, margins: list[float]) -> Iterator[Finding]:
    """Say how `cv.until` ended. `margins` are the partition margins of all models and pairs."""
    until = experiment.request.cv.until
    if until is None:
        return
    repeats = experiment.plan.repeats
    widest = max(margins, default=None)

    if widest is not None and widest <= until.margin:
        message = f"After {repeats} repeats every partition margin is within {until.margin:g}."
        yield margin_reached(message, remedy="None is needed.", repeats=repeats, partition_margin=widest)
        return

    change = None
    if widest is None:
        remedy = "See the scores' `reasons` for why it is undefined."
    elif repeats < until.max_repeats:
        remedy = "These rows allow no more distinct partitions, so accept a wider margin."
    else:
        remedy = "See `repeats_needed`, and raise max_repeats or accept a wider margin."
        change = Change({"cv.until.max_repeats": max(2 * until.max_repeats, MANY_REPEATS)})
    reached = "undefined" if widest is None else figure(widest, 2)
    message = f"After {repeats} repeats the widest partition margin is {reached}, not {until.margin:g}."
    yield margin_missed(message, remedy=remedy, change=change, repeats=repeats, partition_margin=widest)


def _rows_to_judge(experiment: Experiment, model: ModelSummary) -> UnusualRows | None:
    """Give the model's unusual rows, unless it would be unfair to blame them."""
    rows = model.result.unusual_rows
    if rows is None or experiment.targets.size < FEWEST_ROWS_TO_BLAME:
        return None
    # Under 0/1 loss, a model with few errors has all of its loss in a few rows, and that is no fault.
    if rows.loss == "error":
        return None
    return rows


def _heavy_rows_finding(name: str, rows: UnusualRows) -> Finding:
    share = _share(rows.heavy)
    return heavy_rows(
        f"Rows {_row_numbers(rows.heavy)} hold {share:.0%} of the variance in {name}'s {rows.loss}.",
        remedy="Check them for errors. If they are real, a metric such as mae leans on them less.",
        model=name,
        rows=[row.row for row in rows.heavy],
        share=share,
    )


def _few_repeats_findings(experiment: Experiment, model: ModelSummary) -> Iterator[Finding]:
    """Where a few repeats leave room for a large swing, say that they cannot measure it, and blame nothing."""
    metric = experiment.primary.name
    score = model.result.scores[metric]
    repeats = experiment.plan.repeats
    if score.partition_sd is None or score.mean is None:
        return
    if not _is_large(single_run_bound(score.partition_sd, repeats), score.mean, experiment):
        return

    change = with_more_repeats(experiment)
    if can_add_repeats(experiment):
        remedy = f"Set cv.repeats to {REPEATS} to measure it."
    else:
        remedy = "These rows allow no more distinct partitions, so go by the interval."
    name = model.result.name
    message = f"{REPEATS_IN_WORDS[repeats]} repeats cannot measure how far the {metric} of {name} moves between runs."
    yield swing_unknown(message, remedy=remedy, change=change, model=name, repeats=repeats)


def _swing_findings(experiment: Experiment, model: ModelSummary, rows: UnusualRows | None) -> Iterator[Finding]:
    name = model.result.name
    metric = experiment.primary.name
    score = model.result.scores[metric]
    swing = score.resolution_single_run
    if swing is None or score.mean is None:
        return

    culprits: list[RowShare] = []
    evidence: dict[str, Any] = {}
    if rows is not None and _share(rows.unstable) >= UNSTABLE_SHARE:
        culprits = rows.unstable
        evidence = {
            "rows": [row.row for row in culprits],
            "share": _share(culprits),
            "swing_left": model.variation_left,
        }

    if _is_large(swing, score.mean, experiment):
        cause = _likely_cause(experiment, name, culprits)
        yield large_swing(
            f"Two single runs of {name} can differ by {figure(swing, 2)} in {metric}. "
            f"The likely cause is {cause.description}.",
            remedy=cause.remedy,
            change=with_more_repeats(experiment),
            model=name,
            resolution_single_run=swing,
            cause=cause.code,
            **evidence,
        )
    elif culprits and unstable_rows.applies_to(experiment.targets.task):
        yield unstable_rows(
            f"{name}'s predictions move between repeats mostly on rows {_row_numbers(culprits)}.",
            remedy="Check them for extreme feature values. Do not drop real rows to steady a score.",
            model=name,
            **evidence,
        )


def _is_large(swing: float, mean: float, experiment: Experiment) -> bool:
    if experiment.primary.is_loss:
        return swing > LARGE_LOSS_SWING * mean
    return swing > LARGE_SWING


def _likely_cause(experiment: Experiment, name: str, culprits: list[RowShare]) -> Cause:
    size = experiment.targets.size
    if culprits:
        remedy = _remedy(experiment, "Check those rows for errors.", of_more_folds="A higher k will not help.")
        return Cause("few_unstable_rows", f"a handful of rows: {_row_numbers(culprits)}", remedy)

    if experiment.follows_single_rows(name) or size > SMALL_TABLE:
        first_step = "A simpler model or an ensemble moves less."
        remedy = _remedy(experiment, first_step, of_more_folds="A higher k helps little.")
        return Cause("unstable_model", "a model that changes much with its training rows", remedy)

    of_more_folds = "A higher k makes the training sets more alike."
    remedy = _remedy(experiment, "More rows would help most.", of_more_folds=of_more_folds)
    return Cause("few_rows", f"the small table ({size} rows)", remedy)


def _remedy(experiment: Experiment, first_step: str, *, of_more_folds: str) -> str:
    """Follow the first step with what more repeats and more folds would do, where this request can have them."""
    sentences = [first_step]
    if can_add_repeats(experiment):
        sentences.append("More repeats steady the mean.")

    most_folds = experiment.targets.groups or experiment.targets.size
    if experiment.resampling.scheme.is_k_fold and experiment.plan.folds < most_folds:
        sentences.append(of_more_folds)
    return " ".join(sentences)


def _share(rows: list[RowShare]) -> float:
    return sum(row.share for row in rows)


def _row_numbers(rows: list[RowShare]) -> str:
    return ", ".join(str(row.row) for row in rows)
