"""Gives class labels in a table of predictions the type of the uploaded target. The service sends them as strings."""

import io
from typing import Any

from foldwise_client.arrow import frame_schema, to_pandas
from foldwise_client.errors import Invalid
from foldwise_client.frames import FrameLibrary, import_parquet

LABEL_COLUMNS = ("actual", "prediction")


def read_with_typed_labels(predictions: bytes, *, table: bytes, target_position: int, frames: FrameLibrary) -> Any:
    """Read predictions into a frame whose labels have the type of the table's target column.

    `predictions` and `table` are Parquet files, and the table needs no rows. Predicted numbers stay as they are.
    """
    library = frames.module()
    if frames.name == "polars":
        return _read_with_polars(library, predictions, table, target_position)
    return _read_with_pandas(predictions, table, target_position)


def _read_with_polars(polars: Any, predictions: bytes, table: bytes, target_position: int) -> Any:
    frame = polars.read_parquet(io.BytesIO(predictions))
    target_type = polars.read_parquet(io.BytesIO(table)).dtypes[target_position]

    for name in LABEL_COLUMNS:
        if frame.schema.get(name) != polars.String:
            continue
        try:
            labels = frame[name] == "true" if target_type == polars.Boolean else frame[name].cast(target_type)
        except polars.exceptions.PolarsError:
            raise _cannot_convert(target_type) from None
        frame = frame.with_columns(labels)
    return frame


def _read_with_pandas(predictions: bytes, table: bytes, target_position: int) -> Any:
    parquet = import_parquet()
    import pyarrow as pa

    arrow_table = parquet.read_table(io.BytesIO(predictions))
    # The field's metadata says what Parquet cannot, such as the order of a categorical's categories.
    target_field = parquet.read_schema(io.BytesIO(table)).field(target_position)

    fields = list(arrow_table.schema)
    columns = arrow_table.columns
    for position, field in enumerate(arrow_table.schema):
        if field.name in LABEL_COLUMNS and not pa.types.is_floating(field.type):
            columns[position] = _parse_labels(columns[position], target_field.type)
            fields[position] = target_field

    schema = frame_schema(fields, arrow_table.column_names)
    return to_pandas(pa.table(columns, schema=schema))


def _parse_labels(labels: Any, arrow_type: Any) -> Any:
    import pyarrow as pa

    try:
        return labels.cast(arrow_type)
    except pa.ArrowException:
        raise _cannot_convert(arrow_type) from None


def _cannot_convert(target_type: object) -> Invalid:
    message = f"Labels cannot be converted to the target's type, {target_type}."
    return Invalid("not_applicable", message, remedy="Leave `typed` out, to get them as strings.", field="typed")
