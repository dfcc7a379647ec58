"""Predict for a whole grid of boosting rounds from one fit.

Boosting adds one tree after another, so a shorter run is the beginning of a longer one. Only the longest run is
fitted. Each candidate gets what that run predicted after the candidate's number of rounds.
"""

from collections.abc import Sequence

from foldwise.core.data.arrays import Array
from foldwise.core.fitting.fit import classified, columns_of, fit
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    return spec.estimator.adapter.rounds_parameter(spec.params)


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""
    rounds_parameter = str(varies(candidates[0]))
    rounds = [spec.params[rounds_parameter] for spec in candidates]
    if len(rounds) == 1 or None in rounds:
        return [None] * len(candidates)

    longest = candidates[rounds.index(max(rounds))]
    model = fit(split, longest)
    test_matrix = split.prepared(longest).test

    def for_each_candidate(method: str) -> list[Array]:
        return longest.estimator.adapter.stages(model, method, test_matrix, rounds)

    task = split.context.targets.task
    if task.predicts_numbers:
        return [Outputs(prediction.astype(float)) for prediction in for_each_candidate("predict")]

    scores: Sequence[Array | None] = [None] * len(candidates)
    if task.is_binary and hasattr(model, "decision_function"):
        scores = for_each_candidate("decision_function")

    label_is_likeliest_class = longest.estimator.derives == "label"
    labels: Sequence[Array | None] = [None] * len(candidates)
    if not label_is_likeliest_class:
        labels = [split.target.positions_of(predicted) for predicted in for_each_candidate("predict")]

    probabilities = for_each_candidate("predict_proba")
    columns = columns_of(split, model)
    return [
        classified(split, probability, score, label, columns=columns)
        for probability, score, label in zip(probabilities, scores, labels, strict=True)
    ]
