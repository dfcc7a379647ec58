"""Turns the analyses and the final fit of a result into sections of the report."""

from collections.abc import Sequence

from foldwise.core.results.analyses.analysis import Section
from foldwise.core.results.analyses.catalog import ANALYSES
from foldwise.core.results.final_fit import final_fit_section
from foldwise_client.schemas.analyses import AnalysisResults, FinalFitResult


def sections_of(answers: AnalysisResults, leaders: Sequence[str]) -> list[Section]:
    """Make a section for each answer. `leaders` names the best few models, best first."""
    sections = []
    for name, answer in answers:
        if isinstance(answer, FinalFitResult):
            sections.append(final_fit_section(answer))
        elif answer is not None:
            analysis = ANALYSES[name]
            # An answer for which the client has no type arrives as a dict.
            typed_answer = analysis.answer_type.model_validate(answer)
            sections.append(analysis.section(typed_answer, leaders))
    return sections
