"""Fills a dataset's page: its first rows, the form with its preview, and what has been run on it."""

from datetime import datetime, time

from fastapi import Request, Response

from foldwise.comparisons.leaderboards import leaderboards
from foldwise.datasets import originals
from foldwise.datasets import service as datasets
from foldwise.datasets.downloads import table_in_parts
from foldwise.datasets.tables import DatasetRow
from foldwise.evaluations.filters import matching
from foldwise.infra.blobs import Blobs
from foldwise.infra.services import Services
from foldwise.pages.home import list_evaluations
from foldwise.pages.rendering import page
from foldwise.pages.setup import Setup, estimators_by_task, metrics_by_target
from foldwise.web.context import owned
from foldwise.web.paging import Window
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.evaluations import Preview

# How much one page shows. A link leads to the rest.
MOST_LEADERBOARDS = 10
MOST_LEADERBOARD_ENTRIES = 100
MOST_COLUMNS = 200
FIRST_ROWS = 5
LONGEST_CELL = 60


def dataset_page(
    request: Request,
    services: Services,
    project: str,
    dataset_id: str,
    setup: Setup,
    *,
    preview: Preview | None = None,
    refusal: FoldwiseError | None = None,
    reading_refusal: FoldwiseError | None = None,
) -> Response:
    """Make the page. `refusal` is that of the setup, and `reading_refusal` that of reading the file again."""
    params = request.query_params
    leaderboards_window = Window(MOST_LEADERBOARDS, params.get("boards_after"))
    most_columns = None if params.get("columns") == "all" else MOST_COLUMNS

    with services.database.read() as db:
        row = owned(db, DatasetRow, project, dataset_id)
        has_original = originals.is_kept(db, row.id)
        evaluations_query = matching(project, dataset_id=row.id)
        evaluation_list = list_evaluations(request, db, evaluations_query, params.get("after"))
        leaderboard_list = leaderboards(db, row, leaderboards_window, most_entries=MOST_LEADERBOARD_ENTRIES)

    error = refusal or reading_refusal
    return page(
        request,
        "dataset.html",
        status=error.status if error else 200,
        dataset=datasets.view(row),
        first_rows=_first_rows(services.blobs, row, most_columns),
        most_columns=most_columns,
        read_options=row.options,
        has_original=has_original,
        reading_refusal=reading_refusal,
        setup=setup,
        metrics=metrics_by_target(),
        estimators=estimators_by_task(),
        preview=preview,
        refusal=refusal,
        evaluations=evaluation_list,
        after=params.get("after"),
        leaderboards=leaderboard_list,
    )


def _first_rows(blobs: Blobs, dataset: DatasetRow, most_columns: int | None) -> list[tuple[str, ...]]:
    """Read the first rows as text. The page is worth showing without them, if the table's file is lost."""
    if dataset.status != "ready":
        return []

    rows: list[tuple[str, ...]] = []
    try:
        for part in table_in_parts(blobs, dataset, limit=FIRST_ROWS, typed=False):
            _, *columns = part.columns
            texts = [map(_cell_text, column.to_pylist()) for column in columns[:most_columns]]
            rows += zip(*texts, strict=True)
    except FileNotFoundError:
        return []
    return rows


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        is_exact_integer = value.is_integer() and abs(value) < 1e16
        return f"{value:.0f}" if is_exact_integer else f"{value:.10g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())

    text = str(value)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
