"""Findings about a model's search: that it could be faster, and that some of its candidates failed."""

import json
from collections.abc import Iterator
from operator import itemgetter

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.experiment.effort import seconds_per_split
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import SearchFailures
from foldwise.core.models.candidates import search_points
from foldwise.core.results.advice.changes import in_models
from foldwise.core.splitting.inner import FOLD_OPTIONS
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import Model

FEW_CANDIDATES = 8
SLOW_SEARCH_SECONDS = 20
LONGEST_EXAMPLE = 200

search_could_be_faster = finding_kind(
    "search_could_be_faster",
    "info",
    "A large search neither shares nor races its inner fits.",
    size=itemgetter("inner_fits"),
)
candidates_failed = finding_kind(
    "candidates_failed",
    "warning",
    "Some candidates of a search could not be fitted or scored.",
    size=itemgetter("failed"),
    topic="example",
)


def search_findings(experiment: Experiment) -> Iterator[Finding]:
    for model in experiment.fitted_models:
        if not model.tune or model.tune.race or model.tune.inner == "shared":
            continue
        is_large = len(experiment.candidates[model.name]) >= FEW_CANDIDATES
        if is_large and seconds_per_split(experiment, model) * experiment.plan.size >= SLOW_SEARCH_SECONDS:
            yield _could_be_faster(experiment, model)


def _could_be_faster(experiment: Experiment, model: Model) -> Finding:
    assert model.tune is not None and model.name is not None
    plan = experiment.plan
    fits_per_inner_fold = plan.size * len(experiment.candidates[model.name])
    inner_fits = fits_per_inner_fold * model.tune.folds
    shared_fits = round(fits_per_inner_fold * (plan.folds - 1) / 2)

    # Shared folds are the outer ones, so they cannot stand in for folds that the caller has described.
    has_own_folds = model.tune.model_dump(include=FOLD_OPTIONS, exclude_defaults=True)
    sharing_helps = experiment.can_share_folds and shared_fits < inner_fits and not has_own_folds

    message = f"The search of {model.name} makes {inner_fits:,} inner fits. "
    remedy = "Set tune.race to true."
    change = in_models(experiment, [model.name], {"tune.race": True})
    if sharing_helps:
        message += f"Shared inner folds would need {shared_fits:,}. "
        remedy = 'Set tune.race to true, and tune.inner to "shared".'
        change = in_models(experiment, [model.name], {"tune.race": True, "tune.inner": "shared"})
    message += f"A race could drop weak candidates after the first {fits_per_inner_fold:,} or fewer."
    return search_could_be_faster(
        message,
        remedy=remedy,
        change=change,
        model=model.name,
        inner_fits=inner_fits,
        inner_fits_if_shared=shared_fits if sharing_helps else None,
    )


def failure_finding(experiment: Experiment, name: str, failures: SearchFailures) -> Finding:
    request = experiment.request
    model = request.models[request.position(name)]
    assert model.tune is not None
    points = search_points(model, request.cv.seed)
    example = json.dumps(points[failures.example], ensure_ascii=False)[:LONGEST_EXAMPLE]

    message = (
        f"In {failures.folds} of {experiment.plan.size} folds, up to {failures.most_candidates} of the {len(points)} "
        f"candidates of {name} could not be fitted or scored. One of them is {example}. "
    )
    if model.tune.error_score is None:
        message += "They were passed over, as GridSearchCV passes over them."
    else:
        message += f"Where one raised an error, it scored {model.tune.error_score}."

    remedy = 'Take them out of the search in this model. To see an error, give it error_score="raise".'
    if failures.folds_without_choice:
        message += (
            f" In {failures.folds_without_choice} folds no candidate had a score, so the search took the first one "
            "without comparing any."
        )
        remedy = "Give the search fewer inner folds, or a scorer such as accuracy that every inner fold can give."
    return candidates_failed(
        message,
        remedy=remedy,
        model=name,
        failed=failures.most_candidates,
        folds=failures.folds,
        folds_without_choice=failures.folds_without_choice,
        example=points[failures.example],
    )
