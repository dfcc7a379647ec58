"""Draws the figures and fills the pages."""

import json
from typing import Any

from foldwise.core.scoring.metrics import METRICS
from foldwise.report.figures import predictions, ranks, scores
from foldwise.report.figures.canvas import colour, drawing
from foldwise.report.material import Material
from foldwise.report.rendering import TEMPLATES
from foldwise.schemas.evaluations import BUSY
from foldwise.schemas.rankings import Ranking

# More lines than this in one picture cannot be followed.
MOST_LINES = 6
MOST_PANELS = 3


def evaluation_page(material: Material) -> str:
    evaluation, names = material.evaluation, [model.name for model in material.standing]
    # Models with a mean come first, so that each keeps one colour throughout.
    names.sort(key=lambda name: name not in material.scores)
    with drawing():
        figures = _score_figures(material, names) | _prediction_figures(material, names) if names else {}
    headline, rest = _first_sentence(evaluation.result.summary if evaluation.result else "", names)
    return TEMPLATES.get_template("evaluation.html").render(
        material=material,
        evaluation=evaluation,
        request=material.request,
        result=evaluation.result,
        metric=METRICS[material.metric],
        headline=headline,
        rest=rest,
        gaps=_gaps(material),
        busy=evaluation.status in BUSY,
        figures=figures,
        colour=colour,
        colours={name: colour(place) for place, name in enumerate(names)},
        leaders=names[:MOST_LINES],
        most_folds=material.most_folds,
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


def _first_sentence(summary: str, names: list[str]) -> tuple[str, str]:
    """And the rest of the summary. A full stop inside a model's name ends no sentence."""
    masked = summary
    for name in names:
        masked = masked.replace(name, name.replace(". ", "  "))
    end = masked.find(". ") + 1 or len(summary)
    return summary[:end], summary[end + 1 :]


def _gaps(material: Material) -> dict[str, list[str]]:
    """Why numbers in the ranking are missing, and for which models."""
    gaps: dict[str, list[str]] = {}
    for model in material.standing:
        reasons = [score.reasons.get("mean") for score in model.scores.values()]
        reasons.append(model.scores[material.metric].reasons.get("interval"))
        for message in dict.fromkeys(reason.message for reason in reasons if reason):
            gaps.setdefault(message, []).append(model.name)
    return gaps


def _score_figures(material: Material, names: list[str]) -> dict[str, Any]:
    return {
        "ranking": scores.ranking(material),
        "folds": scores.folds(material),
        "repeats": scores.repeats(material),
        "differences": scores.differences(material),
        "balance": scores.balance(material),
        "learning_curve": scores.learning_curve(material, names[:MOST_LINES]),
    }


def _prediction_figures(material: Material, names: list[str]) -> dict[str, Any]:
    excerpt, labels = material.excerpt, material.labels
    assert excerpt is not None
    if not labels:
        return {"residuals": predictions.residuals(excerpt, names[:MOST_PANELS])}
    if len(labels) == 2:
        positive = labels.index(material.request.positive_label or labels[1])
        return {
            "roc": predictions.roc(excerpt, names[:MOST_LINES], positive),
            "calibration": predictions.calibration(excerpt, names[:MOST_LINES], positive),
            "confusion": {name: predictions.confusion(excerpt, name, labels) for name in names[:MOST_PANELS]},
        }
    classes = predictions.largest_classes(excerpt)
    return {
        "roc": predictions.roc_by_class(excerpt, names[0], classes),
        "roc_classes": [labels[code] for code in classes],
        "calibration": predictions.calibration(excerpt, names[:MOST_LINES], None),
        "confusion": {name: predictions.confusion(excerpt, name, labels) for name in names[:2]},
    }
