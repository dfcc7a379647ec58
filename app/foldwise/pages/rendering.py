"""The two replies that a page's route gives: a filled template, or a redirect."""

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, PackageLoader

from foldwise.report.rendering import PAGE_HEADERS, TEMPLATES
from foldwise.report.site import Site

# Pages share the reports' frame, style and filters.
_LOADER = ChoiceLoader([PackageLoader("foldwise.pages"), PackageLoader("foldwise.report")])
_TEMPLATES = TEMPLATES.overlay(loader=_LOADER)


def page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    """Fill a template with these values, and with `site`, which says who the visitor is."""
    html = _TEMPLATES.get_template(template).render(site=Site.of(request), **values)
    return HTMLResponse(html, status_code=status, headers=PAGE_HEADERS)


def go_to(request: Request, path: str) -> RedirectResponse:
    """Send the browser on to another of the service's pages."""
    return RedirectResponse(request.scope["root_path"] + path, status_code=303)
