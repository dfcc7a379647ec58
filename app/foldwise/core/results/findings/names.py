"""What a column's name suggests that it holds."""

import re

# A name says that its column is a group by how it ends: `customer` and `customer_id` do, `customer_age` does not.
GROUP_NAME = re.compile(
    r"(\bid|^group|\b(subject|patient|participant|user|customer|client|person|session))"
    r"( (no|num|number|code|key|name))?$"
)
TIME_WORDS = {
    "at",
    "date",
    "datetime",
    "day",
    "epoch",
    "month",
    "period",
    "quarter",
    "season",
    "time",
    "timestamp",
    "week",
    "year",
}
BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob"}


def names_an_id(name: str) -> bool:
    return "id" in _words(name)


def names_a_group(name: str) -> bool:
    words = _words(name)
    # `minutes_per_session` ends like a group, but is an amount.
    return "per" not in words and GROUP_NAME.search(" ".join(words)) is not None


def names_a_time(name: str) -> bool:
    return not TIME_WORDS.isdisjoint(_words(name))


def names_a_birth(name: str) -> bool:
    return not BIRTH_WORDS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    """Split a name such as `PatientID` or `created_at` into lower-case words."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return [word.lower() for word in words]
