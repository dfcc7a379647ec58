"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from foldwise_client.terminal import printable

Show = Callable[[str, int, int], None]


@contextmanager
def progress_bar(wanted: bool | None, address: str | None = None) -> Iterator[Show]:
    """Gives a function of the stage, the fits done and their total. None draws only in a terminal or notebook."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter if wanted is None else wanted):
        yield lambda stage, done, total: None
        return
    if address:
        console.print(f"Report: {printable(address)}", markup=False, soft_wrap=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
