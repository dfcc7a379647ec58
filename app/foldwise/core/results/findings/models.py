"""Findings about how a model is put together."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Values
from foldwise.core.experiment.effort import seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.libraries.tree import FromTraining, Node, nodes
from foldwise.core.models.pipelines import entry_of
from foldwise.core.models.preprocessing import MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

FEWEST_WORDS, RARE_SHARE = 5, 0.3
FEW_CANDIDATES, SLOW_SEARCH_SECONDS = 8, 20
# A threshold that is chosen by one of these goes to an extreme.
ONE_SIDED = ("precision", "recall", "specificity")

inner_splits = finding_kind(
    "inner_splits_ignore_structure", "warning", "A step's own splits ignore groups or time.", topic="steps"
)
at_one_half = finding_kind("default_threshold", "info", "Labels are cut at 0.5, on a rare class or with uneven costs.")
free_text = finding_kind("text_as_category", "warning", "A column of free text is treated as a category.")
slow_search = finding_kind(
    "search_could_be_faster",
    "info",
    "A large search neither shares nor races its inner fits.",
    size=itemgetter("inner_fits"),
)


def search_findings(experiment: Experiment) -> Iterator[Finding]:
    plan = experiment.plan
    for model in experiment.fitted_models:
        if not model.tune or model.tune.race or model.tune.inner == "shared":
            continue
        candidates = len(experiment.candidates[model.name])
        if candidates < FEW_CANDIDATES or seconds_per_split(experiment, model) * plan.size < SLOW_SEARCH_SECONDS:
            continue
        fits, shared = (round(plan.size * candidates * each) for each in (model.tune.folds, (plan.folds - 1) / 2))
        shares = experiment.can_share_folds and shared < fits
        yield slow_search(
            f"The search of {model.name} makes {fits:,} inner fits. "
            + f"Shared inner folds would need {shared:,}. " * shares
            + f"A race could drop weak candidates after the first {plan.size * candidates:,} or fewer.",
            remedy="Set tune.race to true" + (', and tune.inner to "shared".' if shares else "."),
            model=model.name,
            inner_fits=fits,
            inner_fits_if_shared=shared if shares else None,
        )


def inner_split_findings(experiment: Experiment) -> Iterator[Finding]:
    if not rows_are_dependent(experiment.targets, experiment.request.cv):
        return
    ignored = "time" if experiment.resampling.forward else "groups"
    for name, specs in experiment.candidates.items():
        found = {node.cls.name for spec in specs for node in nodes(spec.pipeline) if _splits(node, spec, experiment)}
        if found:
            splitter = "TimeSeriesSplit, on a table in time order" if ignored == "time" else "GroupKFold"
            yield inner_splits(
                f"In {name}, the training rows are split without regard to {ignored} by {listed(sorted(found))}. "
                "No test row is involved, so the scores hold, but the model may be worse than it could be.",
                remedy=f"In a pipeline, give the step a cv of {splitter}. Otherwise, do without the step.",
                model=name,
                steps=sorted(found),
            )


def threshold_findings(experiment: Experiment) -> Iterator[Finding]:
    targets, request = experiment.targets, experiment.request
    # Accuracy is at its best at one half.
    metrics = [name for name in request.metrics if METRICS[name].needs == "prediction" and name != "accuracy"]
    if targets.classes != 2 or not metrics:
        return
    share = min(targets.y.mean(), 1 - targets.y.mean())
    uneven = "cost" in metrics and targets.costs is not None and targets.costs[0, 1] != targets.costs[1, 0]
    learners = [
        one
        for one in experiment.fitted_models
        if not experiment.candidates[one.name][0].estimator.adapter.ignores_features
    ]
    if (share < RARE_SHARE or uneven) and (plain := [one.name for one in learners if one.threshold is None]):
        cause = "the two mistakes cost different amounts" if uneven else f"one class has {share:.0%} of the rows"
        choose_by = "cost" if uneven else "f1" if metrics[0] in ONE_SIDED else metrics[0]
        yield at_one_half(
            f"{metrics[0]} is scored at a probability of 0.5 for {listed(plain)}. Since {cause}, another threshold "
            "may do much better.",
            remedy=f'Set the threshold of each to {{"metric": "{choose_by}"}}.',
            models=plain,
        )


def _splits(node: Node, spec: ModelSpec, experiment: Experiment) -> bool:
    if (entry := entry_of(node)) is None:
        return False
    params = entry.defaults | dict(node.params)
    validation = entry.adapter.validation(params, int(experiment.plan.train_sizes.max()))
    if validation == "own" or (validation == "either" and (node is not spec.model or spec.resamples)):
        return True
    if "cv" not in params:
        return params.get("probability") is True
    if experiment.resampling.forward:
        return not (isinstance(params["cv"], Node) and params["cv"].cls.name == "TimeSeriesSplit")
    return not isinstance(params["cv"], FromTraining)


def as_free_text(name: str, values: Values) -> Finding | None:
    if len(values.levels) <= min(MAX_ONE_HOT_LEVELS, len(values.data) / 2):
        return None
    words = np.median([len(level.split()) for level in values.levels[:: len(values.levels) // 500 + 1]])
    if words < FEWEST_WORDS:
        return None
    return free_text(
        f"{quoted(name)} holds free text, of about {words:.0f} words a row. Default preprocessing takes each text "
        "for a category of its own, so models learn nothing from the words.",
        remedy=f"Set text to {quoted(name)}.",
        column=name,
    )
