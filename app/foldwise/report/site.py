"""What a page knows about its visitor."""

import secrets
from dataclasses import dataclass, field
from typing import Self

from fastapi import Request

from foldwise.web.addresses import PAGES, is_browser, route_path


@dataclass(frozen=True)
class Site:
    """Who is looking at a page. A shared link and a saved report get no links or forms that they could not use."""

    root: str
    """The prefix of every path, behind a proxy that adds one."""
    project: str | None = None
    """The project whose other pages the visitor can open."""
    signed_in: bool = False
    may_write: bool = False
    full_report_url: str | None = None
    """The address of this page with nothing left out."""
    form_token: str = field(default_factory=secrets.token_hex)
    """The page's forms send it, so that a double click or a reload does nothing twice."""

    @classmethod
    def of(cls, request: Request) -> Self:
        root = request.scope["root_path"]
        key = getattr(request.state, "key", None)
        signed_in = key is not None

        is_site_page = PAGES.fullmatch(route_path(request.scope))
        if not is_site_page and not is_browser(request):
            # A program asks for a report in order to save it.
            return cls(root, signed_in=signed_in)

        project = getattr(request.state, "project", None)
        is_read_only = key is not None and key.read_only
        full_report = request.url.include_query_params(full="true")
        return cls(
            root,
            project=project,
            signed_in=signed_in,
            may_write=project is not None and not is_read_only,
            full_report_url=f"?{full_report.query}",
        )
