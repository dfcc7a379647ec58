"""Every analysis, and the request that may ask for them."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from pydantic import Field, create_model

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.results import analyses
from foldwise.core.results.analyses.analysis import Analysis
from foldwise_client.schemas import requests
from foldwise_client.schemas.common import Request

_MODULES = (import_module(f"{analyses.__name__}.{one.name}") for one in iter_modules(analyses.__path__))
ANALYSES: dict[str, Analysis[Any, Any]] = {
    one.ANALYSIS.name: one.ANALYSIS for one in _MODULES if hasattr(one, "ANALYSIS")
}

_FIELDS: dict[str, Any] = {name: (one.options_type | None, None) for name, one in ANALYSES.items()}
Analyses: Any = create_model("Analyses", __base__=Request, **_FIELDS)


class EvaluationRequest(requests.EvaluationRequest):
    analyses: Analyses = Field(default_factory=Analyses)  # type: ignore[assignment]


def analyses_of(experiment: Experiment) -> list[Analysis[Any, Any]]:
    return [one for name, one in ANALYSES.items() if experiment.request.analyses.get(name) is not None]
