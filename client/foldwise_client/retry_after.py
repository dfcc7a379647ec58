"""The Retry-After header, which is seconds or an HTTP date."""

import time
from email.utils import mktime_tz, parsedate_tz


def seconds_asked(header: str) -> float:
    try:
        # A date without a zone, as in C's asctime, is taken as GMT.
        date = parsedate_tz(header)
        return max(mktime_tz(date) - time.time() if date else int(header), 0)
    except (ValueError, OverflowError):
        return 0
