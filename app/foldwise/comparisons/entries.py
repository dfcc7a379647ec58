"""Describes the entries on one page of a leaderboard: their scores, how they differ, and their warnings.

Entries share their folds, but not their columns or settings. A model that is ahead only because it has a leaking
column must not pass for the better one.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from foldwise.core.data.finding_kinds import FINDING_KINDS
from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.models.sources import source_of_stored
from foldwise.evaluations.views import score_view
from foldwise.work.tables import EvaluationRow, ScoreRow
from foldwise_client.schemas.leaderboards import Entry, EntryWarning
from foldwise_client.schemas.requests import as_list

MOST_FEATURES_NAMED = 20
# A model's columns are compared apart from its other fields.
NOT_SETTINGS = ("name", "features", "exclude")

ModelKey = tuple[str, int]
"""An evaluation's id, and a model's position in it."""


class Ranked(NamedTuple):
    """A model's place on a leaderboard. It is small, since every model that was ever tried has one."""

    evaluation_id: str
    position: int
    name: str
    mean: float
    rank: int
    runs: int

    @property
    def key(self) -> ModelKey:
        return self.evaluation_id, self.position


class StoredRequest(NamedTuple):
    request: dict[str, Any]
    findings: list[dict[str, Any]]


def describe_entries(db: Session, ranking: list[Ranked], shown: list[Ranked], metric: str) -> list[Entry]:
    """Make an entry for each of the `shown` models. `ranking` holds all the models, best first."""
    best_of_name: dict[str, Ranked] = {}
    for ranked in ranking:
        best_of_name.setdefault(ranked.name, ranked)

    # An entry's features are compared with the top model's, and its settings with those of its best namesake.
    namesakes = [best_of_name[ranked.name] for ranked in shown]
    described = [*ranking[:1], *shown, *namesakes]
    stored = _requests(db, {ranked.evaluation_id for ranked in described})
    scores = _scores(db, {ranked.evaluation_id for ranked in shown}, metric)

    entries = []
    for ranked, namesake in zip(shown, namesakes, strict=True):
        request, findings = stored[ranked.evaluation_id]
        model = request["models"][ranked.position]
        score = score_view(scores[ranked.key])

        best = ranking[0]
        features = _features(request, ranked.position)
        best_features = _features(stored[best.evaluation_id].request, best.position)
        both_have_features = bool(features and best_features)
        features_used = [] if _only_guesses(model) else features

        settings = _settings(request, ranked.position)
        namesake_settings = _settings(stored[namesake.evaluation_id].request, namesake.position)

        entry = Entry(
            rank=ranked.rank,
            model=ranked.name,
            estimator=model["estimator"],
            external=source_of_stored(model).external,
            evaluation_id=ranked.evaluation_id,
            runs=ranked.runs,
            mean=ranked.mean,
            fold_sd=score.fold_sd,
            interval=score.interval,
            # The leaderboard clears this for each entry that its test finds worse.
            tied_with_best=True,
            features_added=_only_in(features, best_features) if both_have_features else [],
            features_left_out=_only_in(best_features, features) if both_have_features else [],
            settings=_differences(settings, namesake_settings),
            warnings=_warnings(findings, ranked.name, features_used),
        )
        entries.append(entry)
    return entries


def _requests(db: Session, evaluation_ids: Collection[str]) -> dict[str, StoredRequest]:
    query = select(EvaluationRow.id, EvaluationRow.request, EvaluationRow.result["findings"])
    rows = db.execute(query.where(EvaluationRow.id.in_(evaluation_ids)))
    return {evaluation_id: StoredRequest(request, findings or []) for evaluation_id, request, findings in rows}


def _scores(db: Session, evaluation_ids: Collection[str], metric: str) -> dict[ModelKey, ScoreRow]:
    query = select(ScoreRow).where(ScoreRow.evaluation_id.in_(evaluation_ids), ScoreRow.metric == metric)
    return {(row.evaluation_id, row.position): row for row in db.scalars(query)}


def _features(request: dict[str, Any], position: int) -> list[str]:
    """List the columns that a model was given. There are none if it was not fitted here."""
    model = request["models"][position]
    if not source_of_stored(model).can_fit:
        return []

    offered = model.get("features") or request["features"]
    excluded = set(model.get("exclude") or [])
    return [name for name in offered if name not in excluded]


def _only_guesses(model: dict[str, Any]) -> bool:
    estimator = estimators().get(model["estimator"] or "")
    return estimator is not None and estimator.adapter.ignores_features


def _only_in(features: list[str], others: list[str]) -> list[str]:
    other_names = set(others)
    names = [name for name in features if name not in other_names]
    return names[:MOST_FEATURES_NAMED]


def _settings(request: dict[str, Any], position: int) -> dict[str, Any]:
    """List the fields that a model sets, by paths such as `params.alpha`."""
    settings = {"text": as_list(request.get("text"))}
    for field, value in request["models"][position].items():
        if field in ("params", "preprocessing", "tune") and value:
            settings |= {f"{field}.{name}": inner_value for name, inner_value in value.items()}
        elif field not in NOT_SETTINGS:
            settings[field] = value
    return {path: value for path, value in settings.items() if value not in (None, [], {})}


def _differences(settings: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """List the settings that differ from the others. One that only the others have is given as None."""
    differences = {}
    for path in settings | others:
        value = settings.get(path)
        if value != others.get(path):
            differences[path] = value
    return differences


def _warnings(findings: list[dict[str, Any]], model: str, features: list[str]) -> list[EntryWarning]:
    warnings = []
    for finding in findings:
        if finding["severity"] == "warning" and _concerns(finding, model, features):
            warnings.append(EntryWarning(code=finding["code"], message=finding["message"]))
    return warnings


def _concerns(finding: dict[str, Any], model: str, features: list[str]) -> bool:
    """Tell whether a warning is about this model, about columns that it uses, or can make all scores meaningless."""
    models = finding.get("models") or as_list(finding.get("model"))
    if models:
        return model in models

    evidence = finding.get("evidence", {})
    if "columns" in evidence:
        return not set(evidence["columns"]).isdisjoint(features)

    if evidence.get("column") in features:
        return True

    kind = FINDING_KINDS.get(finding["code"])
    return kind is not None and kind.voids_scores
