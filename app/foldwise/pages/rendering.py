"""Fills a page's template, with what every page knows about its visitor."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, PackageLoader

from foldwise.report.rendering import PAGE_HEADERS, TEMPLATES, Site

_TEMPLATES = TEMPLATES.overlay(loader=ChoiceLoader([PackageLoader("foldwise.pages"), PackageLoader("foldwise.report")]))


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(site=Site.of(request), **values), status, PAGE_HEADERS)


def go_to(request: Request, path: str) -> RedirectResponse:
    return RedirectResponse(request.scope["root_path"] + path, 303)
