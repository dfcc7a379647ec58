"""How text is kept from becoming a formula in an exported CSV: a leading apostrophe, which can be undone."""

import re

# Text that starts with an apostrophe gets one too, so that removing the first is always right.
# So does the empty string, which would otherwise read as a missing value.
RISKY = r"^([=+\-@\t\r']|$)"
PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(RISKY, text[1:]) else text
