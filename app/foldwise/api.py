"""Assembles the HTTP application."""

from copy import deepcopy
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi_offline import FastAPIOffline

from foldwise.auth.guard import SIGNED_LINKS, Guard
from foldwise.comparisons import routes as comparisons
from foldwise.datasets import routes as datasets
from foldwise.evaluations import download_routes as downloads
from foldwise.evaluations import routes as evaluations
from foldwise.infra.services import Services
from foldwise.operations import catalog, health, metrics, usage
from foldwise.pages import routes as pages
from foldwise.pages import sessions
from foldwise.pages.errors import ErrorPages
from foldwise.report import routes as reports
from foldwise.web import problems
from foldwise.web.bodies import BodyLimits
from foldwise.web.request_log import RequestLog
from foldwise.webhooks import routes as webhooks
from foldwise_client.schemas.common import Problem

DESCRIPTION = """Cross-validation as a service: the score, how far it moves, and whether A really beats B.

The examples run in order. Upload a file, or choose `text/csv` there for the example table. Put its `id` into the
example evaluation, and use that evaluation's `id` in the routes that follow."""

FORM = "multipart/form-data"
ROUTERS = (
    datasets,
    evaluations,
    downloads,
    comparisons,
    reports,
    webhooks,
    catalog,
    usage,
    health,
    metrics,
    pages,
    sessions,
)


def create_app(services: Services, *, schema_version: str, may_be_open: bool = False) -> FastAPI:
    """Builds the application. With `may_be_open`, local callers need no key until the first key is created."""
    app = FastAPIOffline(
        title="Foldwise",
        version=version("foldwise"),
        description=DESCRIPTION,
        redoc_url=None,
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={
            "url": "docs/openapi.json",
            "validatorUrl": None,
            "tryItOutEnabled": True,
            "defaultModelsExpandDepth": 0,
        },
    )
    app.state.services, app.state.readiness = services, health.Readiness(services, schema_version)
    app.state.metrics = metrics.registry(services.database)
    for module in ROUTERS:
        app.include_router(module.router)
    problems.install(app)
    app.add_middleware(BodyLimits, limits=services.settings)
    app.add_middleware(Guard, services=services, may_be_open=may_be_open)
    app.add_middleware(RequestLog, metrics=app.state.metrics)
    app.add_middleware(ErrorPages)
    _complete_openapi(app)
    app.get("/docs/openapi.json", include_in_schema=False)(_with_forms_first)
    return app


def _with_forms_first(request: Request) -> dict[str, Any]:
    """/docs offers a body's first media type, and only a form gives it a file picker.

    Client generators also take the first, so /openapi.json keeps its order.
    """
    document: dict[str, Any] = deepcopy(request.app.openapi())
    for operation in (one for operations in document["paths"].values() for one in operations.values()):
        if FORM in (body := operation.get("requestBody", {})).get("content", {}):
            body["content"] = {FORM: None} | body["content"]
    return document | {"servers": [{"url": request.scope["root_path"] or "/"}]}


def _complete_openapi(app: FastAPI) -> None:
    """Adds keys and errors to the OpenAPI document. FastAPI cannot see them, since no route handles them."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
        document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            if path.startswith("/v1") and not path.startswith(SIGNED_LINKS):
                for operation in operations.values():
                    operation["security"] = [{"key": []}, {}]
        # FastAPI describes events with `itemSchema`, which OpenAPI 3.1 lacks and generators refuse.
        events = document["paths"]["/v1/evaluations/{evaluation_id}/events"]["get"]["responses"]["200"]
        stream = events["content"]["text/event-stream"]
        if "itemSchema" in stream:
            stream["schema"] = stream.pop("itemSchema")
        return document

    app.openapi = openapi  # type: ignore[method-assign]
