"""One JSON object per line on standard error."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_CONTEXT: ContextVar[dict[str, str] | None] = ContextVar("log_context", default=None)
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "data"}


def current_ids() -> dict[str, str]:
    return _CONTEXT.get() or {}


@contextmanager
def log_context(**ids: str) -> Iterator[None]:
    token = _CONTEXT.set(current_ids() | ids)
    try:
        yield
    finally:
        _CONTEXT.reset(token)


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **current_ids(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's text can quote a cell or a password; its type and place cannot.
            line["error"] = record.exc_info[0].__name__
            line["trace"] = [f"{one.filename}:{one.lineno}" for one in traceback.extract_tb(record.exc_info[2])]
        return json.dumps(line, default=str)


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JSONFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # httpx logs whole URLs, and a webhook's can hold a secret.
    for chatty in ("httpx", "httpcore", "alembic", "celery.app.trace", "celery.worker.strategy", "matplotlib"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
