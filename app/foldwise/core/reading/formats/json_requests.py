"""Refuses JSON that is a request about a table, such as {"url": "s3://bucket/key"}, and not the table itself.

Such a body is also a valid table of one row. A table that really has one row must still be read, since it can be a
test table, so the keys and values have to tell the two apart.
"""

import re
from collections.abc import Mapping

from foldwise_client.errors import Invalid, listed, quoted
from foldwise_client.schemas.reading import ReadOptions

# A key that says where a table is, or that wraps its content.
_POINTER_KEY = re.compile(
    r"(?i)(.*[-_.])?"
    r"(ur[li]|href|link|path|file_?(name|path)?|source|src|location|bucket|key|query|sql|table|dataset(_?id)?"
    r"|data|content|body|csv|base64)s?"
)
# Keys that stand in requests as well as in tables, so that they show nothing.
_NEUTRAL_KEYS = {"name", "description", "tags", "type", *ReadOptions.model_fields}
_FILE_ADDRESS = re.compile(
    r"(?i)(s3a?|gs|gcs|az|abfss?|wasbs?|hdfs|dbfs|hf|file|s?ftp|postgres(ql)?|mysql)://.*"
    r"|.*\.(csv|tsv|parquet|pq|xlsx?|jsonl?|ndjson|arff|gz|zip)(\?\S*)?"
)
_REMEDY = (
    "Send the file itself as the body, as curl --data-binary @table.csv does, and put any options in the URL. "
    "If this is a table of one row, set format=jsonl."
)


def refuse_pointer(fields: Mapping[str, object]) -> None:
    """Check the only record of a file. Its nested keys are named `outer.inner`."""
    for key, value in fields.items():
        if isinstance(value, str) and len(value) < 2000 and _FILE_ADDRESS.fullmatch(value):
            refusal = _not_a_table(f"{quoted(key)} points to a file, and the service fetches none that a body names")
            if value.startswith("s3://"):
                refusal.remedy += " To have it copied from the bucket, send no body, and give its address as `source`."
            raise refusal

    telling_keys = [key for key in fields if key not in _NEUTRAL_KEYS]
    pointer_keys = [key for key in telling_keys if _may_point_to_table(key, fields[key])]
    if fields and 2 * len(pointer_keys) >= len(telling_keys):
        raise _not_a_table(f"its keys, {listed(list(fields))}, describe a table or say where one is")


def refuse_evaluation_request(document: Mapping[str, object]) -> None:
    """Check a file of one object. The list of models in a request would pass for the rows of a reply."""
    if "target" in document and ("dataset_id" in document or "models" in document):
        message = "The JSON is a request for an evaluation, not a table."
        remedy = "Upload the table itself here. Then send this request, with its dataset_id, to POST /v1/evaluations."
        raise Invalid("malformed_json", message, remedy=remedy)


def _may_point_to_table(key: str, value: object) -> bool:
    return isinstance(value, str | list) and bool(_POINTER_KEY.fullmatch(key))


def _not_a_table(cause: str) -> Invalid:
    return Invalid("malformed_json", f"The JSON is a request, not a table: {cause}.", remedy=_REMEDY)
