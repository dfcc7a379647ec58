"""The catalogue, gathered from the entries that the service itself runs on."""

from importlib import import_module

from fastapi import APIRouter

from foldwise.core.data.finding_kinds import FINDING_KINDS
from foldwise.core.data.parameters import json_schema
from foldwise.core.fitting.scorers import METRIC_FUNCTIONS
from foldwise.core.inference.significance import TESTS
from foldwise.core.models.libraries.catalog import classes, estimators, functions
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.preprocessing import OPTIONS, further_steps
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.splitting.schemes import SCHEMES, Scheme
from foldwise.web.context import Service
from foldwise_client.schemas.catalog import (
    Catalog,
    EstimatorEntry,
    FindingEntry,
    MetricEntry,
    SchemeEntry,
    TestEntry,
    TransformerEntry,
)
from foldwise_client.schemas.limits import Limits

router = APIRouter(prefix="/v1", tags=["Service"])

# Between them, these import every module that declares a finding.
FINDING_SOURCES = ("reading.reader", "results.result", "inference.rankings")


@router.get("/catalog")
def get_catalog(services: Service) -> Catalog:
    """Estimators with their parameters, metrics, schemes, tests, finding codes and limits."""
    return build_catalog(services.settings.limits)


def build_catalog(limits: Limits) -> Catalog:
    return Catalog(
        estimators=[_estimator_entry(estimator) for estimator in estimators().values()],
        transformers=[_transformer_entry(transformer) for transformer in further_steps().values()],
        classes={name: entry.library for name, entry in classes().items()},
        functions={name: function.library for name, function in functions().items()},
        scorers=list(METRIC_FUNCTIONS),
        preprocessing={option: list(values) for option, values in OPTIONS.items()},
        metrics=[_metric_entry(metric) for metric in METRICS.values()],
        schemes=[_scheme_entry(scheme) for scheme in SCHEMES.values()],
        tests=[TestEntry.model_validate(test, from_attributes=True) for test in TESTS.values()],
        findings=_finding_entries(),
        limits=limits,
    )


def _estimator_entry(estimator: Estimator) -> EstimatorEntry:
    return EstimatorEntry(
        name=estimator.name,
        task=estimator.task,
        family=estimator.family,
        library=estimator.library,
        scaled=estimator.scaled,
        takes_weights=estimator.takes_weights,
        parameters=json_schema(estimator.parameters, estimator.defaults),
    )


def _transformer_entry(transformer: Estimator) -> TransformerEntry:
    return TransformerEntry(name=transformer.name, parameters=json_schema(transformer.parameters, transformer.defaults))


def _metric_entry(metric: Metric) -> MetricEntry:
    return MetricEntry(
        name=metric.name,
        description=metric.description,
        targets=list(metric.kinds),
        higher_is_better=metric.higher_is_better,
        has_direction=metric.has_direction,
        ideal=metric.ideal,
        needs=metric.needs,
    )


def _scheme_entry(scheme: Scheme) -> SchemeEntry:
    return SchemeEntry(name=scheme.name, description=scheme.description, options=sorted(scheme.options))


def _finding_entries() -> list[FindingEntry]:
    for source in FINDING_SOURCES:
        import_module(f"foldwise.core.{source}")
    kinds = [FINDING_KINDS[code] for code in sorted(FINDING_KINDS)]
    return [FindingEntry.model_validate(kind, from_attributes=True) for kind in kinds]
