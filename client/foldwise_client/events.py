"""How a survival table says whether a row's event was seen, and how predicted survival is named."""

from foldwise_client.schemas.requests import spell_label

SEEN = {"1", "1.0", "true", "t", "yes", "y"}
CENSORED = {"0", "0.0", "false", "f", "no", "n"}


def was_seen(value: object) -> bool | None:
    """Read one value of the `event` column. None means that it says neither yes nor no."""
    word = str(spell_label(value)).strip().casefold()
    if word in SEEN:
        return True
    return False if word in CENSORED else None


def survival_column(time: float) -> str:
    """Name the column of predictions that holds the probability of lasting beyond this time without the event."""
    return f"survival_{spell_label(time)}"
