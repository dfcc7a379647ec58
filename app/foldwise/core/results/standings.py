"""Ranks the models, marks those that could be best, and says the outcome in a sentence or two."""

from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.experiment.predictions import ModelSummary
from foldwise.core.inference.best import could_be_best
from foldwise.core.inference.comparisons import TestOptions
from foldwise.core.inference.scores import incomplete
from foldwise.core.inference.significance import withheld
from foldwise.core.models.sources import source_of
from foldwise.core.results.item_effects import adjusted_means, comparable_models
from foldwise.core.scoring.metric import Metric
from foldwise_client.digits import Digits
from foldwise_client.errors import in_words
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import GateResult, ModelResult

# Means that differ by less than this share of their size are equal but for rounding.
TIE = 1e-12

# On one test set, more contenders than this are counted and not named.
MOST_NAMED = 4

NO_SHARED_ITEMS = Reason(code="no_shared_rows", message="It shares no item with the models that are ranked.")


def ranks_of(means: Sequence[float], metric: Metric) -> list[int]:
    """Rank the means. Equal scores share a rank, and the next one is skipped."""
    merits = metric.sign * np.array(means)
    not_better = np.searchsorted(np.sort(merits), merits + TIE * np.abs(merits), side="right")
    return [1 + len(merits) - count for count in not_better.tolist()]


def assign_ranks(models: Sequence[ModelSummary], metric: Metric) -> list[ModelResult]:
    """Set each model's `rank`, or the reason why it has none. Return the ranked models, best first.

    Means are comparable only over the same folds, so a model that is scored on fewer folds than another gets no rank.
    """
    scored_folds = [~np.isnan(model.fold_scores[metric.name].scores) for model in models]
    scored_for_any = np.any(scored_folds, axis=0)

    ranked = []
    means = []
    for model, is_scored in zip(models, scored_folds, strict=True):
        result = model.result
        mean = result.scores[metric.name].mean
        if result.dropped_after:
            result.reasons["rank"] = incomplete(model.fold_scores[metric.name], metric)
        elif mean is None or not np.array_equal(is_scored, scored_for_any):
            message = f"{metric.name} is undefined on test rows where it would be needed to rank this model."
            result.reasons["rank"] = Reason(code="undefined_folds", message=message)
        else:
            ranked.append(result)
            means.append(mean)

    if any(result.items_missing for result in ranked):
        scored_models = [model for model in models if "rank" not in model.result.reasons]
        ranked, means = _on_equal_terms(scored_models, metric)
    for result, rank in zip(ranked, ranks_of(means, metric), strict=True):
        result.rank = rank
    return sorted(ranked, key=lambda result: result.rank or 0)


def mark_contenders(models: Sequence[ModelSummary], comparisons: list[Comparison], options: TestOptions) -> None:
    """Set each model's `could_be_best`, or the reason why it is unknown."""
    if len(models) == 1 and models[0].result.rank:
        models[0].result.could_be_best = True
        return

    judged = []
    for model in models:
        reason = _why_not_judged(model, options)
        if reason:
            model.result.reasons["could_be_best"] = reason
        else:
            judged.append(model)
    if not judged:
        return

    fold_scores = [model.fold_scores[options.metric.name] for model in judged]
    dropped = _count_dropped([model.result for model in models])
    contends = could_be_best(fold_scores, options, dropped=dropped)

    # Holm's last steps can be the bolder, and a model that has lost a verdict is out.
    losers = {loser_of(comparison) for comparison in comparisons}
    for model, is_contender in zip(judged, contends, strict=True):
        model.result.could_be_best = is_contender and model.result.name not in losers


def loser_of(comparison: Comparison) -> str | None:
    """Name the model that is shown to be the worse, if either is."""
    if comparison.verdict == "a_better":
        return comparison.b
    if comparison.verdict == "b_better":
        return comparison.a
    return None


def headline(
    ranked: list[ModelResult],
    comparisons: list[Comparison],
    gate: GateResult | None,
    metric: Metric,
    seconds: Mapping[str, float],
    lone_survivor: str | None,
) -> str:
    """Write the start of the summary. `seconds` holds the time of each model's fits, if speed is to be mentioned."""
    sentences = []
    if gate:
        outcome = "passed" if gate.passed else "failed"
        sentences.append(f"The gate {outcome} for {gate.challenger}.")

    if not ranked:
        sentences.append(f"No model can be ranked, because {metric.name} is undefined on its test rows.")
        return " ".join(sentences)

    contenders = [model for model in ranked if model.could_be_best]
    if lone_survivor:
        sentences.append(f"{lone_survivor} won the race.")
    elif contenders and len(ranked) > 1:
        sentences.append(_describe_contenders(contenders, len(ranked), seconds))
    sentences.append(_describe_leader(ranked, metric))

    runner_up = _comparison_with_runner_up(ranked, comparisons)
    if runner_up and not gate:
        # A pair's verdict allows for more comparisons, so it can be undecided about a model that is ruled out.
        would_confuse = len(contenders) == 1 and runner_up.verdict == "inconclusive"
        if not would_confuse:
            sentences.append(runner_up.summary)
    return " ".join(sentences)


def race_winner(models: Sequence[ModelResult]) -> str | None:
    """Name the one model that a race left standing, apart from those that it had to keep and that cannot be best."""
    standing = []
    for model in models:
        was_only_kept = model.kept_behind and model.could_be_best is False
        if model.scores and not model.dropped_after and not was_only_kept:
            standing.append(model)

    if _count_dropped(models) and len(standing) == 1 and standing[0].rank == 1:
        return standing[0].name
    return None


def race_note(models: Sequence[ModelResult]) -> str:
    """Write the summary's sentences on a race, if it dropped any model."""
    dropped = _count_dropped(models)
    if not dropped:
        return ""

    sentences = [f"The race dropped {dropped} of the {len(models)} models for falling behind on the same folds."]
    for model in models:
        if model.kept_behind:
            sentences.append(f"It had to keep {model.name}, which was behind {model.kept_behind} of those.")
    return " ".join(sentences)


def missing_items_note(models: Sequence[ModelResult]) -> str:
    """Write a sentence for the summary, if any model lacks some items."""
    unranked = [model.name for model in models if model.reasons.get("rank") == NO_SHARED_ITEMS]
    if unranked:
        return f"There is no rank for {in_words(unranked, most=3)}, for want of items shared with the ranked models."

    names = [model.name for model in models if model.items_missing]
    if not names:
        return ""

    verb = "lacks" if len(names) == 1 else "lack"
    fact = f"{in_words(names, most=3)} {verb} some items"
    return f"{fact}." if len(models) == 1 else f"{fact}, so the ranks allow for how hard each model's items were."


def _on_equal_terms(models: Sequence[ModelSummary], metric: Metric) -> tuple[list[ModelResult], list[float]]:
    """Give the models that can be ranked although some lack items, and the means by which they are."""
    scores = []
    weights = []
    for model in models:
        items = model.fold_scores[metric.name].predicted
        assert items is not None
        scores.append(items.prediction)
        weights.append(items.weights)
    all_weights = np.array(weights)
    is_comparable = comparable_models(all_weights)

    comparable = []
    for model, can_be_ranked in zip(models, is_comparable, strict=True):
        if can_be_ranked:
            comparable.append(model.result)
        else:
            model.result.reasons["rank"] = NO_SHARED_ITEMS

    means = adjusted_means(np.array(scores)[is_comparable], all_weights[is_comparable])
    return comparable, means.tolist()


def _count_dropped(models: Sequence[ModelResult]) -> int:
    return len([model for model in models if model.dropped_after])


def _why_not_judged(model: ModelSummary, options: TestOptions) -> Reason | None:
    metric = options.metric
    lacks_folds = model.result.scores[metric.name].reasons.get("repeat_means")
    return lacks_folds or withheld(options.test, options.resampling, metric, model.fold_scores[metric.name])


def _describe_contenders(contenders: list[ModelResult], ranked_count: int, seconds: Mapping[str, float]) -> str:
    names = [model.name for model in contenders]
    if len(names) == 1:
        return f"Only {names[0]} could be best."

    if len(names) > MOST_NAMED and source_of(contenders[0]).is_in_table:
        return f"{len(names):,} of the {ranked_count:,} models could each be best."

    # The time of a fit is known only where the service made it.
    if not seconds or not all(source_of(model).can_fit for model in contenders):
        return f"{in_words(names)} could each be best."
    fastest = min(names, key=lambda name: seconds[name])
    return f"{in_words(names)} could each be best, and {fastest} is the fastest of them."


def _describe_leader(ranked: list[ModelResult], metric: Metric) -> str:
    leader = ranked[0]
    score = leader.scores[metric.name]
    assert score.mean is not None

    digits = Digits.of_scores(model.scores[metric.name] for model in ranked)
    figures = f"{metric.name} {digits(score.mean)}{digits.on_new_data(score)}"
    if not score.interval and score.folds_scored < score.folds_total:
        figures += f" over the {score.folds_scored} of {score.folds_total} folds where it is defined"

    if len(ranked) == 1:
        return f"{leader.name} scores {figures}."
    if ranked[1].rank == 1:
        return f"{leader.name} shares first place with {figures}."
    return f"{leader.name} ranks first with {figures}."


def _comparison_with_runner_up(ranked: list[ModelResult], comparisons: list[Comparison]) -> Comparison | None:
    """Find the leader's comparison with the best model that it was compared with."""
    by_pair = {frozenset([comparison.a, comparison.b]): comparison for comparison in comparisons}
    leader, *others = ranked
    for other in others:
        pair = frozenset([leader.name, other.name])
        if pair in by_pair:
            return by_pair[pair]
    return None
