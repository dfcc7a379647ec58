"""Draws a progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from foldwise_client.terminal import printable

ShowProgress = Callable[[str, int, int], None]
"""Takes the stage, the number of fits done, and their total."""


@contextmanager
def progress_bar(enabled: bool | None, report_url: str | None = None) -> Iterator[ShowProgress]:
    """Draw a bar, and give the function that moves it. If `enabled` is None, only a terminal or notebook gets one."""
    console = Console(stderr=True)
    if enabled is None:
        enabled = console.is_terminal or console.is_jupyter
    if not enabled:
        yield _show_nothing
        return

    if report_url:
        console.print(f"Report: {printable(report_url)}", markup=False, soft_wrap=True)
    stage_column = TextColumn("{task.description}", markup=False)
    columns = (stage_column, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=console.is_terminal, redirect_stdout=False) as bar:
        task_id = bar.add_task("", total=None)

        def show_progress(stage: str, done: int, total: int) -> None:
            bar.update(task_id, description=stage, completed=done, total=total)

        yield show_progress


def _show_nothing(stage: str, done: int, total: int) -> None:
    """Stand in for the bar where none is drawn."""
