"""Ranks the models, and says the outcome in a sentence or two."""

from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.experiment.predictions import ModelSummary
from foldwise.core.inference.best import could_be_best
from foldwise.core.inference.comparisons import TestOptions
from foldwise.core.inference.scores import incomplete
from foldwise.core.inference.significance import withheld
from foldwise.core.scoring.metric import Metric
from foldwise_client.digits import Digits
from foldwise_client.errors import in_words
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import GateResult, ModelResult


def ranks_of(means: Sequence[float], metric: Metric) -> list[int]:
    """Ranks the means. Equal scores share a rank, and the next one is skipped."""
    merit = metric.sign * np.array(means)
    return [1 + int((merit > one + 1e-12 * abs(one)).sum()) for one in merit]


def assign_ranks(models: Sequence[ModelSummary], metric: Metric) -> list[ModelResult]:
    """Ranks the models, best first. One that is scored on fewer folds than the others gets no rank."""
    scored = [~np.isnan(model.fold_scores[metric.name].scores) for model in models]
    means = {}
    for model, own in zip(models, scored, strict=True):
        mean = model.result.scores[metric.name].mean
        if model.result.dropped_after:
            model.result.reasons["rank"] = incomplete(model.fold_scores[metric.name], metric)
        elif mean is not None and np.array_equal(own, np.any(scored, axis=0)):
            means[model.result.name] = mean
        else:
            message = f"{metric.name} is undefined on folds where it would be needed to rank this model."
            model.result.reasons["rank"] = Reason(code="undefined_folds", message=message)
    ranks = dict(zip(means, ranks_of(list(means.values()), metric), strict=True))
    for model in models:
        model.result.rank = ranks.get(model.result.name)
    return sorted((model.result for model in models if model.result.rank), key=lambda result: result.rank or 0)


def mark_contenders(models: Sequence[ModelSummary], comparisons: list[Comparison], options: TestOptions) -> None:
    """Sets `could_be_best`, or the reason why it is unknown."""
    metric, judged = options.metric, []
    for model in models:
        own = model.fold_scores[metric.name]
        if model.result.rank and len(models) == 1:
            model.result.could_be_best = True
        elif reason := model.result.scores[metric.name].reasons.get("repeat_means") or withheld(
            options.test, options.resampling, metric, own
        ):
            model.result.reasons["could_be_best"] = reason
        else:
            judged.append(model)
    # Holm's last steps can be the bolder, and a model that has lost a verdict is out.
    decided = (one for one in comparisons if one.verdict in ("a_better", "b_better"))
    lost = {one.b if one.verdict == "a_better" else one.a for one in decided}
    dropped = sum(bool(model.result.dropped_after) for model in models)
    kept = could_be_best([one.fold_scores[metric.name] for one in judged], options, dropped=dropped) if judged else []
    for model, is_kept in zip(judged, kept, strict=True):
        model.result.could_be_best = is_kept and model.result.name not in lost


def _contenders(ranked: list[ModelResult], seconds: Mapping[str, float]) -> list[str]:
    if len(ranked) < 2 or not (kept := [model for model in ranked if model.could_be_best]):
        return []
    if len(kept) == 1:
        return [f"Only {kept[0].name} could be best."]
    names = [model.name for model in kept]
    sentence = f"{in_words(names)} could each be best"
    if any(model.external for model in kept):
        return [f"{sentence}."]
    return [f"{sentence}, and {min(names, key=seconds.__getitem__)} is the fastest of them."]


def headline(
    ranked: list[ModelResult],
    comparisons: list[Comparison],
    gate: GateResult | None,
    metric: Metric,
    seconds: Mapping[str, float],
) -> str:
    sentences = [f"The gate {'passed' if gate.passed else 'failed'} for {gate.challenger}."] if gate else []
    sentences += _contenders(ranked, seconds)
    if not ranked:
        return " ".join([*sentences, f"No model can be ranked, because {metric.name} is undefined on its folds."])
    best, score = ranked[0], ranked[0].scores[metric.name]
    assert score.mean is not None
    digits = Digits.of_scores(model.scores[metric.name] for model in ranked)
    text = f"{metric.name} {digits(score.mean)}"
    if score.interval:
        text += f" (on new data, {digits.span(score.interval)})"
    elif score.folds_scored < score.folds_total:
        text += f" over the {score.folds_scored} of {score.folds_total} folds where it is defined"
    tied = len(ranked) > 1 and ranked[1].rank == 1
    verb = "scores" if len(ranked) == 1 else "shares first place with" if tied else "ranks first with"
    sentences.append(f"{best.name} {verb} {text}.")
    against = {one.b if one.a == best.name else one.a: one for one in comparisons if best.name in (one.a, one.b)}
    nearest = next((against[other.name] for other in ranked if other.name in against), None)
    # A pair's verdict allows for more comparisons, so it can be undecided about a model that is ruled out.
    alone = sum(bool(model.could_be_best) for model in ranked) == 1
    if nearest and not gate and not (alone and nearest.verdict == "inconclusive"):
        sentences.append(nearest.summary)
    return " ".join(sentences)


def race_note(models: Sequence[ModelResult]) -> str:
    dropped = sum(bool(model.dropped_after) for model in models)
    return f"The race dropped {dropped} of the {len(models)} models, which get no verdict." if dropped else ""
