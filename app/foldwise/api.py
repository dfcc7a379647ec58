"""Assembles the HTTP application from each feature's routes and the layers that every request passes through."""

from copy import deepcopy
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.telemetry import TelemetryConfig
from fastapi_offline import FastAPIOffline

from foldwise.auth.guard import SIGNED_LINKS, Guard
from foldwise.comparisons import routes as comparisons
from foldwise.datasets import routes as datasets
from foldwise.evaluations import download_routes as downloads
from foldwise.evaluations import routes as evaluations
from foldwise.infra.services import Services
from foldwise.operations import catalog, health, metrics, usage
from foldwise.pages import dataset_routes, evaluation_routes, home, sessions
from foldwise.pages.errors import ErrorPages
from foldwise.report import routes as reports
from foldwise.web import problems
from foldwise.web.addresses import route_path
from foldwise.web.bodies import BodyLimits
from foldwise.web.optional_fields import move_defaults_to_descriptions
from foldwise.web.request_log import QUIET_PATHS, RequestLog
from foldwise.webhooks import routes as webhooks
from foldwise.webhooks.description import describe_webhooks
from foldwise_client.schemas.common import Problem

OpenAPIDocument = dict[str, Any]

DESCRIPTION = """Cross-validation as a service: the score, how far it moves, and whether A really beats B.

The examples run in order. Upload a file, or choose `text/csv` there for the example table. Put its `id` into the
example evaluation, and use that evaluation's `id` in the routes that follow."""

FORM = "multipart/form-data"
ROUTERS = (
    datasets.router,
    evaluations.router,
    downloads.router,
    comparisons.router,
    reports.router,
    webhooks.router,
    catalog.router,
    usage.router,
    health.router,
    metrics.router,
    home.router,
    dataset_routes.router,
    evaluation_routes.router,
    sessions.router,
)


def create_app(services: Services, *, schema_version: str, may_be_open: bool = False) -> FastAPI:
    """Build the application. With `may_be_open`, local callers need no key until the first key is created."""
    app = FastAPIOffline(
        title="Foldwise",
        version=version("foldwise"),
        description=DESCRIPTION,
        redoc_url=None,
        responses=problems.DOCUMENTED,
        # A route function's name is its operation id, which generated clients depend on.
        generate_unique_id_function=lambda route: route.name,
        telemetry=_telemetry(services),
        swagger_ui_parameters={
            "url": "docs/openapi.json",
            "validatorUrl": None,
            "tryItOutEnabled": True,
            "defaultModelsExpandDepth": 0,
        },
    )
    app.state.services = services
    app.state.readiness = health.Readiness(services, schema_version)
    app.state.metrics = metrics.registry(services.database)

    for router in ROUTERS:
        app.include_router(router)
    problems.install(app)

    # A request meets these layers from the last to the first.
    app.add_middleware(BodyLimits, limits=services.settings)
    app.add_middleware(Guard, services=services, may_be_open=may_be_open)
    app.add_middleware(RequestLog, metrics=app.state.metrics)
    app.add_middleware(ErrorPages)

    _complete_openapi(app)
    app.add_api_route("/docs/openapi.json", _with_forms_first, include_in_schema=False)
    return app


def _telemetry(services: Services) -> TelemetryConfig:
    """Have FastAPI make one span for each request. Its logs stay off, since an error's message can quote a cell."""
    return {
        "tracing": services.tracing.provider is not None,
        "tracer_provider": services.tracing.provider,
        "exclude": lambda scope: route_path(scope) in QUIET_PATHS,
        "operation_spans": False,
        "metrics": False,
        "logs": False,
        "auto_configure": False,
    }


def _with_forms_first(request: Request) -> OpenAPIDocument:
    """Serve the copy of the OpenAPI document that /docs reads, in which a form is each upload's first media type.

    /docs offers a body's first media type, and only a form gives it a file picker. Client generators also take the
    first, so /openapi.json keeps its order.
    """
    document: OpenAPIDocument = deepcopy(request.app.openapi())
    for operations in document["paths"].values():
        for operation in operations.values():
            body = operation.get("requestBody", {})
            media_types = body.get("content", {})
            if FORM in media_types:
                form = media_types.pop(FORM)
                body["content"] = {FORM: form, **media_types}

    document["servers"] = [{"url": request.scope["root_path"] or "/"}]
    return document


def _complete_openapi(app: FastAPI) -> None:
    """Add errors, API keys and webhooks to the OpenAPI document. No route has them, so FastAPI cannot see them."""
    generate_document = app.openapi

    def openapi() -> OpenAPIDocument:
        document = generate_document()
        _describe_problems(document)
        _describe_keys(document)
        _describe_events(document)
        describe_webhooks(document)
        move_defaults_to_descriptions(document)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _describe_problems(document: OpenAPIDocument) -> None:
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
    nested_schemas = problem.pop("$defs")

    schemas = document["components"]["schemas"]
    schemas.update(nested_schemas)
    schemas["Problem"] = problem


def _describe_keys(document: OpenAPIDocument) -> None:
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        if not path.startswith("/v1") or path.startswith(SIGNED_LINKS):
            continue
        for operation in operations.values():
            # The empty alternative says that a server may be open, and need no key.
            operation["security"] = [{"key": []}, {}]


def _describe_events(document: OpenAPIDocument) -> None:
    """Rename the event stream's `itemSchema`. FastAPI writes it, but OpenAPI 3.1 lacks it and generators refuse it."""
    operation = document["paths"]["/v1/evaluations/{evaluation_id}/events"]["get"]
    stream = operation["responses"]["200"]["content"]["text/event-stream"]
    if "itemSchema" in stream:
        stream["schema"] = stream.pop("itemSchema")
