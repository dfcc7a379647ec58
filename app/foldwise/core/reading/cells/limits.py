"""How large a table may be."""

from dataclasses import dataclass

from foldwise_client.errors import TooLarge


@dataclass(frozen=True)
class ReadLimits:
    max_bytes: int
    """Also the cap on what gzip, xlsx or Parquet may expand to."""
    max_columns: int

    def check_bytes(self, size: int, what: str) -> None:
        if size > self.max_bytes:
            raise TooLarge(
                "dataset_too_large",
                f"{what} more than the limit of {self.max_bytes:,} bytes.",
                remedy="Send fewer rows or columns, or have the operator raise FOLDWISE_MAX_UPLOAD_BYTES.",
            )

    def check_columns(self, count: int) -> None:
        if count > self.max_columns:
            raise TooLarge(
                "too_many_columns",
                f"The table has {count:,} columns, and the limit is {self.max_columns:,}.",
                remedy="Send fewer columns, or have the operator raise FOLDWISE_MAX_COLUMNS.",
            )
