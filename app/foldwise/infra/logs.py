"""Writes the log: one JSON object per line, on standard error."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

# Only their warnings are logged. httpx would log whole URLs, and a webhook's can hold a secret.
CHATTY_LOGGERS = ("httpx", "httpcore", "alembic", "celery.app.trace", "celery.worker.strategy", "matplotlib")

_IDS: ContextVar[dict[str, str] | None] = ContextVar("log_context", default=None)
# What `logging` and the libraries put on a record. Any other attribute came from our `extra=`, and is written.
_EMPTY_RECORD = logging.makeLogRecord({})
_STANDARD_ATTRIBUTES = {*vars(_EMPTY_RECORD), "message", "asctime", "color_message", "data"}


def configure_logging(level: str) -> None:
    """Sends this process's log and warnings to standard error, as JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(JSONFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)

    for name in CHATTY_LOGGERS:
        logging.getLogger(name).setLevel(logging.WARNING)


@contextmanager
def log_context(**ids: str) -> Iterator[None]:
    """Adds ids, such as `evaluation_id`, to every line that is logged inside the block."""
    token = _IDS.set(current_ids() | ids)
    try:
        yield
    finally:
        _IDS.reset(token)


def current_ids() -> dict[str, str]:
    """The ids that the enclosing `log_context` blocks have set."""
    return _IDS.get() or {}


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        line: dict[str, object] = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **current_ids(),
        }

        for name, value in vars(record).items():
            if name not in _STANDARD_ATTRIBUTES:
                line[name] = value

        error_type, _, trace = record.exc_info or (None, None, None)
        if error_type is not None:
            # An exception's text can quote a cell or a password. Its type and place cannot.
            line["error"] = error_type.__name__
            line["trace"] = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(trace)]

        return json.dumps(line, default=str)
