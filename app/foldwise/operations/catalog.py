"""The catalogue, gathered from the entries that the service itself runs on."""

from importlib import import_module

from fastapi import APIRouter

from foldwise.core.data.finding_kinds import FINDING_KINDS
from foldwise.core.data.parameters import json_schema
from foldwise.core.inference.significance import TESTS
from foldwise.core.models.libraries.catalog import classes, estimators, functions
from foldwise.core.models.preprocessing import OPTIONS, STEPS
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.web.context import Service
from foldwise_client.schemas import catalog as entries
from foldwise_client.schemas.limits import Limits

router = APIRouter(prefix="/v1", tags=["Service"])

# Between them, these import every module that declares a finding.
FINDING_SOURCES = ("reading.reader", "results.result", "inference.rankings")


def build_catalog(limits: Limits) -> entries.Catalog:
    for source in FINDING_SOURCES:
        import_module(f"foldwise.core.{source}")
    return entries.Catalog(
        estimators=[
            entries.EstimatorEntry(
                name=one.name,
                task=one.task,
                family=one.family,
                library=one.library,
                scaled=one.scaled,
                takes_weights=one.takes_weights,
                parameters=json_schema(one.parameters, one.defaults),
            )
            for one in estimators().values()
        ],
        transformers=[
            entries.TransformerEntry(name=one.name, parameters=json_schema(one.parameters, one.defaults))
            for one in STEPS.values()
        ],
        classes={name: one.library for name, one in classes().items()},
        functions={name: one.library for name, one in functions().items()},
        preprocessing={name: list(options) for name, options in OPTIONS.items()},
        metrics=[
            entries.MetricEntry(
                name=one.name,
                description=one.description,
                targets=list(one.kinds),
                higher_is_better=one.higher_is_better,
                needs=one.needs,
            )
            for one in METRICS.values()
        ],
        schemes=[
            entries.SchemeEntry(name=one.name, description=one.description, options=sorted(one.options))
            for one in SCHEMES.values()
        ],
        tests=[entries.TestEntry.model_validate(one, from_attributes=True) for one in TESTS.values()],
        findings=[
            entries.FindingEntry.model_validate(one, from_attributes=True) for _, one in sorted(FINDING_KINDS.items())
        ],
        limits=limits,
    )


@router.get("/catalog")
def get_catalog(services: Service) -> entries.Catalog:
    """Estimators with their parameters, metrics, schemes, tests, finding codes and limits."""
    return build_catalog(services.settings.limits)
