"""Draws the figures and fills the pages."""

import json
from typing import Any

from foldwise.core.results.analyses.analysis import Section
from foldwise.core.results.analyses.catalog import ANALYSES
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.catalog import stored_task
from foldwise.report.figures import predictions, ranks, scores
from foldwise.report.figures.canvas import colour, drawing
from foldwise.report.figures.confusion import confusion
from foldwise.report.figures.data import MOST_SHOWN, ReportData
from foldwise.report.rendering import TEMPLATES, Site
from foldwise_client.schemas.evaluations import BUSY
from foldwise_client.schemas.rankings import Ranking

# More lines than this in one picture cannot be followed.
MOST_LINES = 6
MOST_PANELS = 3


def evaluation_page(data: ReportData, site: Site) -> str:
    evaluation, names = data.evaluation, list(data.colours)
    with drawing():
        figures = _score_figures(data) | _prediction_figures(data) if names else {}
        sections = [
            (one, one.curves and scores.curves(data, one, names[:MOST_LINES])) for one in _sections(data, names)
        ]
    headline, rest = _first_sentence(evaluation.result.summary if evaluation.result else "", names)
    return TEMPLATES.get_template("evaluation.html").render(
        site=site,
        data=data,
        evaluation=evaluation,
        request=data.request,
        result=evaluation.result,
        metric=METRICS[data.metric],
        headline=headline,
        rest=rest,
        missing=_missing(data),
        busy=evaluation.status in BUSY,
        figures=figures,
        sections=sections,
        colours=data.colours,
        leaders=_leading(data, MOST_LINES),
        most_shown=MOST_SHOWN,
        most_folds=data.most_folds,
        most_bars=scores.MOST_BARS,
        most_dots=predictions.MOST_DOTS,
        request_json=json.dumps(evaluation.request, indent=2, ensure_ascii=False),
    )


def ranking_page(ranking: Ranking, datasets: list[str], site: Site) -> str:
    with drawing():
        diagram = ranks.critical_difference(ranking)
    models = sorted(ranking.models, key=lambda model: model.mean_rank)
    headline, rest = _first_sentence(ranking.summary, [model.name for model in models])
    return TEMPLATES.get_template("ranking.html").render(
        headline=headline,
        rest=rest,
        site=site,
        ranking=ranking,
        models=models,
        datasets=datasets,
        diagram=diagram,
        metric=METRICS[ranking.metric],
        colours={model.name: colour(place) for place, model in enumerate(models)},
    )


def _sections(data: ReportData, names: list[str]) -> list[Section]:
    answers = data.evaluation.result.analyses if data.evaluation.result and names else ()
    asked = [(ANALYSES[name], answer) for name, answer in answers if answer is not None]
    return [one.section(one.answer_type.model_validate(answer), names[:MOST_LINES]) for one, answer in asked]


def _first_sentence(summary: str, names: list[str]) -> tuple[str, str]:
    """Splits a summary after its first sentence. A full stop inside a model's name ends none."""
    masked = summary
    for name in names:
        masked = masked.replace(name, name.replace(". ", "  "))
    end = masked.find(". ") + 1 or len(summary)
    return summary[:end], summary[end + 1 :]


def _missing(data: ReportData) -> dict[str, list[str]]:
    """Why numbers in the ranking are missing, and for which models."""
    missing: dict[str, list[str]] = {}
    for model in data.standing:
        reasons = [score.reasons.get("mean") for score in model.scores.values()]
        reasons.append(model.scores[data.metric].reasons.get("interval"))
        for message in dict.fromkeys(reason.message for reason in reasons if reason):
            missing.setdefault(message, []).append(model.name)
    return missing


def _score_figures(data: ReportData) -> dict[str, Any]:
    return {
        "ranking": scores.ranking(data),
        "folds": scores.folds(data),
        "repeats": scores.repeats(data),
        "differences": scores.differences(data),
        "balance": scores.balance(data),
    }


def _leading(data: ReportData, most: int) -> dict[str, str]:
    return dict(list(data.colours.items())[:most])


def _prediction_figures(data: ReportData) -> dict[str, Any]:
    sample, labels, leaders = data.prediction_sample, data.labels, _leading(data, MOST_LINES)
    if sample is None:
        return {}
    if not labels:
        return {"residuals": predictions.residuals(sample, _leading(data, MOST_PANELS))}
    positive = labels.index(data.request.positive_label or labels[1]) if len(labels) == 2 else None
    if positive is None:
        charts = [predictions.roc_by_class(sample, leaders, labels, data.class_colours)]
    else:
        charts = [predictions.roc(sample, leaders, positive), predictions.precision_recall(sample, leaders, positive)]
        if data.request.costs is not None:
            charts.append(predictions.cost_by_threshold(sample, leaders, stored_task(data.request, labels)))
    return {
        "charts": [*charts, predictions.calibration(sample, leaders, positive)],
        "confusion": {
            name: confusion(sample, name, labels) for name in _leading(data, MOST_PANELS - (len(labels) > 2))
        },
    }
