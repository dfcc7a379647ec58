"""Findings about how far a model's score moves, and why."""

from collections.abc import Iterator
from operator import itemgetter

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary
from foldwise_client.digits import figure
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.results import RowShare

# Between two single runs: in the metric's units, or for a loss as a share of it.
LARGE_VARIATION = 0.05
LARGE_LOSS_VARIATION = 0.1
# The thresholds come from one simulation with 200 rows, and say little on fewer than 100.
HEAVY_SHARE = 0.8
UNSTABLE_SHARE = 0.5
MIN_ROWS = 100
FEW_ROWS = 500

large_swing = finding_kind(
    "large_swing",
    "warning",
    "The mean moves a lot from one partition to the next.",
    size=itemgetter("resolution_single_run"),
    topic="cause",
)
heavy_rows = finding_kind(
    "heavy_rows", "warning", "Five rows account for most of the spread across folds.", size=itemgetter("share")
)
unstable_rows = finding_kind(
    "unstable_rows", "warning", "Five rows account for most of the movement between repeats.", size=itemgetter("share")
)
margin_reached = finding_kind("margin_reached", "info", "`cv.until` reached its margin.")
margin_missed = finding_kind("margin_not_reached", "warning", "`cv.until` ran out of repeats first.")


def variation_findings(experiment: Experiment, model: ModelSummary) -> Iterator[Finding]:
    name, metric, rows = model.result.name, experiment.primary, model.result.unusual_rows
    score = model.result.scores[metric.name]
    # Under 0/1 loss, a model with few errors has all of its loss in a few rows, and that is no fault.
    judged = rows if rows and experiment.targets.size >= MIN_ROWS and rows.loss != "error" else None
    culprits = judged.unstable if judged and _share(judged.unstable) >= UNSTABLE_SHARE else []
    if judged and _share(judged.heavy) >= HEAVY_SHARE and not experiment.targets.classes:
        yield heavy_rows(
            f"Rows {_numbers(judged.heavy)} hold {_share(judged.heavy):.0%} of the variance in {name}'s {judged.loss}.",
            remedy="Check them for errors. If they are real, a metric such as mae leans on them less.",
            model=name,
            rows=[one.row for one in judged.heavy],
            share=_share(judged.heavy),
        )

    variation = score.resolution_single_run
    if variation is None or score.mean is None:
        return
    large = variation > (LARGE_LOSS_VARIATION * score.mean if metric.is_loss else LARGE_VARIATION)
    evidence = {"rows": [one.row for one in culprits], "share": _share(culprits), "swing_left": model.variation_left}
    if large:
        cause, text, remedy = _cause(experiment, name, culprits)
        yield large_swing(
            f"Two single runs of {name} can differ by {figure(variation, 2)} in {metric.name}. "
            f"The likely cause is {text}.",
            remedy=remedy,
            model=name,
            resolution_single_run=variation,
            cause=cause,
            **(evidence if culprits else {}),
        )
    elif culprits and not experiment.targets.classes:
        yield unstable_rows(
            f"{name}'s predictions move between repeats mostly on rows {_numbers(culprits)}.",
            remedy="Check them for extreme feature values. Do not drop real rows to steady a score.",
            model=name,
            **evidence,
        )


def until_findings(experiment: Experiment, margins: list[float]) -> Iterator[Finding]:
    if (until := experiment.request.cv.until) is None:
        return
    repeats, reached = experiment.plan.repeats, max(margins, default=None)
    if reached is not None and reached <= until.margin:
        message = f"After {repeats} repeats every partition margin is within {until.margin:g}."
        yield margin_reached(message, remedy="None is needed.", repeats=repeats, partition_margin=reached)
    else:
        found = "undefined" if reached is None else figure(reached, 2)
        message = f"After {repeats} repeats the widest partition margin is {found}, not {until.margin:g}."
        remedy = "See `repeats_needed`, and raise max_repeats or accept a wider margin."
        yield margin_missed(message, remedy=remedy, repeats=repeats, partition_margin=reached)


def _cause(experiment: Experiment, name: str, culprits: list[RowShare]) -> tuple[str, str, str]:
    if culprits:
        remedy = "Check those rows for errors. More repeats steady the mean; a higher k will not help."
        return "few_unstable_rows", f"a handful of rows: {_numbers(culprits)}", remedy
    if experiment.follows_single_rows(name) or experiment.targets.size > FEW_ROWS:
        remedy = "A simpler model or an ensemble moves less. More repeats steady the mean; a higher k helps little."
        return "unstable_model", "a model that changes much with its training rows", remedy
    remedy = "More repeats steady the mean, and a higher k makes the training sets more alike."
    return "few_rows", f"the small table ({experiment.targets.size} rows)", remedy


def _share(rows: list[RowShare]) -> float:
    return sum(one.share for one in rows)


def _numbers(rows: list[RowShare]) -> str:
    return ", ".join(str(one.row) for one in rows)
