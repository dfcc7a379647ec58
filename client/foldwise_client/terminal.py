"""Makes users' text safe to print in a terminal."""


def printable(text: str) -> str:
    """Escape line breaks and other control characters, so that the text stays on one line and steers nothing."""
    return "".join(map(_escape, text))


def _escape(character: str) -> str:
    if character.isprintable():
        return character
    return ascii(character).strip("'")
