"""Why a child process was stopped, or ended by itself."""

import signal
from contextlib import suppress

import psutil

from foldwise_client.schemas.common import Reason


def excess(work: str, pid: int, seconds: float, most_seconds: float, most_bytes: int) -> Reason | None:
    if seconds > most_seconds:
        return Reason(
            code="fit_timeout", message=f"{work} ran past {most_seconds:g} seconds (FOLDWISE_MAX_FIT_SECONDS)."
        )
    with suppress(psutil.Error):
        if psutil.Process(pid).memory_info().rss > most_bytes:
            message = f"{work} needed over {most_bytes / 1024**2:,.0f} MiB of memory (FOLDWISE_MAX_FIT_MEMORY_BYTES)."
            return Reason(code="out_of_memory", message=message)
    return None


def death(work: str, code: int) -> Reason:
    how = f"by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"with exit code {code}"
    return Reason(code="fit_crashed", message=f"{work} ended its process {how}.")
