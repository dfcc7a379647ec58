"""Keeps text in an exported CSV file from being run as a spreadsheet formula.

The service puts an apostrophe before risky text, and `unescape` takes it off again.
"""

import re

# Text that starts with an apostrophe gets one too, so that removing the first is always right.
# So does the empty string, which would otherwise read as a missing value.
RISKY = r"^([=+\-@\t\r']|$)"
# A number such as -1 starts like a formula, but is harmless.
PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"


def unescape(text: str) -> str:
    """Remove the apostrophe that an export put before the text, if it did."""
    without_apostrophe = text.removeprefix("'")
    if re.match(RISKY, without_apostrophe):
        return without_apostrophe
    return text
