"""Lists every analysis."""

from typing import Any

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results.analyses import (
    heterogeneity,
    importance,
    learning_curve,
    permutation_test,
    segments,
    selection_bias,
    steps_ahead,
)
from foldwise.core.results.analyses.analysis import Analysis

_ALL: list[Analysis[Any, Any]] = [
    heterogeneity.ANALYSIS,
    importance.ANALYSIS,
    learning_curve.ANALYSIS,
    permutation_test.ANALYSIS,
    segments.ANALYSIS,
    selection_bias.ANALYSIS,
    steps_ahead.ANALYSIS,
]
ANALYSES = {analysis.name: analysis for analysis in _ALL}


def analyses_of(experiment: Experiment) -> list[Analysis[Any, Any]]:
    """List the analyses that the experiment runs."""
    return [analysis for analysis in _ALL if analysis.is_asked_for(experiment)]
