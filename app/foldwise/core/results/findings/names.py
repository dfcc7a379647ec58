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
# Tables of survival often glue a letter or two to the word, as in `dtime` and `futime`.
DURATION_NAME = re.compile(
    r"\b(\w{0,4}time|duration|tenure|lifespan|surviv\w*|surv|follow ?up|os|pfs|dfs|rfs|tte|(day|week|month|year)s?)\b"
)
EVENT_NAME = re.compile(
    r"\b(events?|status|fustat|delta|death|dead|died|deceased|churn(ed)?|cancell?ed|attrition|fail(ed|ure)?|"
    r"relapsed?|recur(red|rence)?|arrest(ed)?|default(ed)?|observed|cens|censor\w*|alive)$"
)
# These say the opposite of an event.
CENSORING_NAME = re.compile(r"\b(cens|censor\w*|alive)$")
# Such a status describes a row, and is not how its follow-up ended.
OTHER_STATUS = re.compile(r"\b(marital|smok\w+|employment|insurance|er|pr|her|menopaus\w+) status$")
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


def names_a_duration(name: str) -> bool:
    words = _words(name)
    # `hours_per_week` is a rate.
    return "per" not in words and DURATION_NAME.search(" ".join(words)) is not None


def names_an_event(name: str) -> bool:
    words = " ".join(_words(name))
    return EVENT_NAME.search(words) is not None and OTHER_STATUS.search(words) is None


def names_censoring(name: str) -> bool:
    return CENSORING_NAME.search(" ".join(_words(name))) is not None


def _words(name: str) -> list[str]:
    """Split a name such as `PatientID` or `created_at` into lower-case words."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return [word.lower() for word in words]
