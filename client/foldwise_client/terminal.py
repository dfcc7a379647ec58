"""How text is kept from steering a terminal."""


def printable(text: str) -> str:
    """The text on one line, with no control character for a terminal to obey."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
