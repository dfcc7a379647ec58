"""A grid of boosting rounds from the longest run, whose early stages are the shorter runs."""

from typing import Any

from foldwise.core.fitting.fit import classified, fit
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs


def varies(spec: ModelSpec) -> str | None:
    return spec.estimator.adapter.rounds_parameter(spec.params)


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    rounds = [spec.params[str(varies(spec))] for spec in candidates]
    if len(rounds) == 1 or None in rounds:
        return [None] * len(rounds)
    longest, classes = candidates[rounds.index(max(rounds))], split.context.targets.classes
    model = fit(split, longest)

    def stages(method: str) -> list[Any]:
        return longest.estimator.adapter.stages(model, method, split.prepared(longest).test, rounds)

    if not classes:
        return [Outputs(stage.astype(float)) for stage in stages("predict")]
    none = [None] * len(rounds)
    scores = stages("decision_function") if classes == 2 and hasattr(model, "decision_function") else none
    labels = none if longest.estimator.derives == "label" else stages("predict")
    return [classified(split, *outputs) for outputs in zip(stages("predict_proba"), scores, labels, strict=True)]
