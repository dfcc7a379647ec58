"""Runs a temporary service for one command or script. It leaves nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise.cli.server import embedded
from foldwise.infra.settings import Settings


@contextmanager
def private_service() -> Iterator[str]:
    """Starts the service and gives its URL. It uses no database, broker or bucket that the environment names."""
    with TemporaryDirectory(prefix="foldwise-") as folder:
        settings = Settings(
            data_dir=Path(folder), database_url=None, broker_url=None, storage_url=None, public_url=None
        )
        with embedded(settings) as url:
            yield url
