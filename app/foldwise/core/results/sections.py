"""Turns the analyses and the final fit of a result into sections of the report."""

from collections.abc import Sequence

from foldwise.core.results.analyses.analysis import Section
from foldwise.core.results.analyses.catalog import ANALYSES
from foldwise.core.results.final_fit import final_fit_section
from foldwise_client.by_segment import featured_model
from foldwise_client.schemas.analyses import FinalFitResult
from foldwise_client.schemas.results import Result


def sections_of(result: Result, leaders: Sequence[str]) -> list[Section]:
    """Make a section for each answer. `leaders` names the best few models, best first."""
    final_fit = result.analyses.final_fit
    shipped = final_fit.model if final_fit else None
    featured = featured_model(result)

    sections = []
    for name, answer in result.analyses:
        if isinstance(answer, FinalFitResult):
            sections.append(final_fit_section(answer))
        elif answer is not None:
            analysis = ANALYSES[name]
            # An answer for which the client has no type arrives as a dict.
            typed_answer = analysis.answer_type.model_validate(answer)
            first = shipped if shipped and analysis.describes_shipped_model else featured
            sections.append(analysis.section(typed_answer, _starting_with(first, leaders)))
    return sections


def _starting_with(first: str | None, leaders: Sequence[str]) -> list[str]:
    if first is None:
        return list(leaders)
    return [first, *(name for name in leaders if name != first)]
