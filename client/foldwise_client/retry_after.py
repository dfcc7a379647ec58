"""Reads the Retry-After header, which holds a number of seconds or an HTTP date."""

import time
from email.utils import mktime_tz, parsedate_tz


def seconds_asked(header: str) -> float:
    """Give the seconds that the header asks us to wait. A header that cannot be read asks for none."""
    try:
        # A date without a zone, as in C's asctime, is taken as GMT.
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else int(header)
    except (ValueError, OverflowError):
        return 0
    return max(seconds, 0)
