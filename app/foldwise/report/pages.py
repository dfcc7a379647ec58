"""Make the HTML report of an evaluation or a ranking: draw its pictures, and fill its template."""

import json

from foldwise.core.results.analyses.analysis import Section
from foldwise.core.results.sections import sections_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.report.code_spans import names_with_backticks
from foldwise.report.colours import model_colours
from foldwise.report.data import MOST_MODELS, ReportData
from foldwise.report.figures import ranks, residuals, scores
from foldwise.report.figures.canvas import drawing
from foldwise.report.figures.catalog import draw_predictions, draw_scores
from foldwise.report.figures.forecasts import draw_forecasts
from foldwise.report.figures.sections import draw_section
from foldwise.report.rendering import TEMPLATES
from foldwise.report.site import Site
from foldwise_client.schemas.evaluations import BUSY
from foldwise_client.schemas.rankings import Ranking


def evaluation_page(data: ReportData, site: Site) -> str:
    """Make an evaluation's report. Until there is a result, it shows the progress."""
    evaluation = data.evaluation
    with drawing():
        score_figures = draw_scores(data)
        prediction_figures = draw_predictions(data)
        forecast_figures = draw_forecasts(data)
        sections = [draw_section(data, section) for section in _analysis_sections(data)]

    summary = evaluation.result.summary if evaluation.result else ""
    model_names = [model.name for model in data.request.models]
    headline, lead = _split_first_sentence(summary, model_names)
    decision = data.decision
    leads_with_decision = False
    # A gate's outcome is the answer wherever there is one.
    if decision and decision.advice and not data.request.gate:
        leads_with_decision = True
        headline = decision.advice
        lead = " ".join(decision.sentences)

    return TEMPLATES.get_template("evaluation.html").render(
        site=site,
        data=data,
        evaluation=evaluation,
        request=data.request,
        request_json=json.dumps(evaluation.request, indent=2, ensure_ascii=False),
        result=evaluation.result,
        metric=METRICS[data.metric],
        busy=evaluation.status in BUSY,
        headline=headline,
        lead=lead,
        decision=decision,
        leads_with_decision=leads_with_decision,
        names_as_typed=names_with_backticks(evaluation),
        colours=data.colours,
        score_figures=score_figures,
        prediction_figures=prediction_figures,
        forecast_figures=forecast_figures,
        sections=sections,
        missing_reasons=_missing_reasons(data),
        resolution_reasons=_resolution_reasons(data),
        most_models=MOST_MODELS,
        most_bars=scores.MOST_BARS,
        most_residuals=residuals.MOST_DOTS,
    )


def ranking_page(ranking: Ranking, dataset_names: list[str], site: Site) -> str:
    """Make the report of a ranking across datasets."""
    with drawing():
        diagram = ranks.critical_difference(ranking)

    models = sorted(ranking.models, key=lambda model: model.mean_rank)
    model_names = [model.name for model in models]
    headline, lead = _split_first_sentence(ranking.summary, model_names)

    return TEMPLATES.get_template("ranking.html").render(
        site=site,
        ranking=ranking,
        models=models,
        datasets=dataset_names,
        metric=METRICS[ranking.metric],
        headline=headline,
        lead=lead,
        colours=model_colours(model_names),
        diagram=diagram,
        names_as_typed=[name for name in model_names if "`" in name],
    )


def _analysis_sections(data: ReportData) -> list[Section]:
    """Have each analysis that was asked for describe its answer, for the leading models."""
    result = data.evaluation.result
    if result is None or not data.ranked_models:
        return []

    return sections_of(result, leaders=list(data.leaders()))


def _split_first_sentence(summary: str, model_names: list[str]) -> tuple[str, str]:
    """Split a summary into its first sentence and the rest. A full stop inside a model's name ends no sentence."""
    masked = summary
    for name in model_names:
        without_stops = name.replace(". ", "  ")
        masked = masked.replace(name, without_stops)

    full_stop = masked.find(". ")
    if full_stop == -1:
        return summary, ""
    return summary[: full_stop + 1], summary[full_stop + 2 :]


def _missing_reasons(data: ReportData) -> dict[str, list[str]]:
    """Map each reason why a number in the ranking is missing to the models that it holds for."""
    models_by_reason: dict[str, list[str]] = {}
    for model in data.ranked_models:
        # The ranking shows the mean of every metric, and the interval of the primary one.
        reasons = [score.reasons.get("mean") for score in model.scores.values()]
        primary_score = model.scores[data.metric]
        reasons.append(primary_score.reasons.get("interval"))

        for reason in reasons:
            if reason is None:
                continue
            names = models_by_reason.setdefault(reason.message, [])
            if model.name not in names:
                names.append(model.name)
    return models_by_reason


def _resolution_reasons(data: ReportData) -> list[str]:
    """List the reasons why the resolutions of drawn models are missing, each once."""
    messages = []
    for score in data.scores.values():
        reason = score.reasons.get("resolution_single_run")
        if reason is not None and reason.message not in messages:
            messages.append(reason.message)
    return messages
