"""Draws the figures and fills the pages."""

import json
from typing import Any

from foldwise.core.analyses.analysis import Section
from foldwise.core.analyses.catalog import ANALYSES
from foldwise.core.data.costs import cost_matrix
from foldwise.core.scoring.metrics import METRICS
from foldwise.report.figures import predictions, ranks, scores
from foldwise.report.figures.canvas import colour, drawing
from foldwise.report.figures.data import ReportData
from foldwise.report.rendering import TEMPLATES
from foldwise_client.schemas.evaluations import BUSY
from foldwise_client.schemas.rankings import Ranking

# More lines than this in one picture cannot be followed.
MOST_LINES = 6
MOST_PANELS = 3


def evaluation_page(data: ReportData) -> str:
    evaluation, names = data.evaluation, [model.name for model in data.standing]
    # Models with a mean come first, so that each keeps one colour throughout.
    names.sort(key=lambda name: name not in data.scores)
    with drawing():
        figures = _score_figures(data) | _prediction_figures(data, names) if names else {}
        sections = [
            (one, one.curves and scores.curves(data, one, names[:MOST_LINES])) for one in _sections(data, names)
        ]
    headline, rest = _first_sentence(evaluation.result.summary if evaluation.result else "", names)
    return TEMPLATES.get_template("evaluation.html").render(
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
        colour=colour,
        colours={name: colour(place) for place, name in enumerate(names)},
        leaders=names[:MOST_LINES],
        most_folds=data.most_folds,
        most_bars=scores.MOST_BARS,
        most_dots=predictions.MOST_DOTS,
        request_json=json.dumps(evaluation.request, indent=2, ensure_ascii=False),
    )


def ranking_page(ranking: Ranking, datasets: list[str]) -> str:
    with drawing():
        diagram = ranks.critical_difference(ranking)
    models = sorted(ranking.models, key=lambda model: model.mean_rank)
    headline, rest = _first_sentence(ranking.summary, [model.name for model in models])
    return TEMPLATES.get_template("ranking.html").render(
        headline=headline,
        rest=rest,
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


def _prediction_figures(data: ReportData, names: list[str]) -> dict[str, Any]:
    prediction_sample, labels = data.prediction_sample, data.labels
    assert prediction_sample is not None
    if not labels:
        return {"residuals": predictions.residuals(prediction_sample, names[:MOST_PANELS])}
    if len(labels) == 2:
        positive = labels.index(data.request.positive_label or labels[1])
        costs = None if data.request.costs is None else cost_matrix(data.request.costs, tuple(labels), positive)
        return {
            "precision_recall": predictions.precision_recall(prediction_sample, names[:MOST_LINES], positive),
            "cost": costs is not None
            and predictions.cost_by_threshold(prediction_sample, names[:MOST_LINES], positive, costs),
            "roc": predictions.roc(prediction_sample, names[:MOST_LINES], positive),
            "calibration": predictions.calibration(prediction_sample, names[:MOST_LINES], positive),
            "confusion": {name: predictions.confusion(prediction_sample, name, labels) for name in names[:MOST_PANELS]},
        }
    classes = predictions.largest_classes(prediction_sample)
    return {
        "roc": predictions.roc_by_class(prediction_sample, names[0], classes),
        "roc_classes": [labels[code] for code in classes],
        "calibration": predictions.calibration(prediction_sample, names[:MOST_LINES], None),
        "confusion": {name: predictions.confusion(prediction_sample, name, labels) for name in names[:2]},
    }
