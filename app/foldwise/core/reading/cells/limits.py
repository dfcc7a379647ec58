"""How large a table may be."""

from dataclasses import dataclass

from foldwise_client.errors import TooLarge

# A spreadsheet may save this many cells on every line, most of them spare.
WIDEST_SHEET = 16_384


@dataclass(frozen=True)
class ReadLimits:
    """The operator's limits on an upload. Each check raises `TooLarge`."""

    max_bytes: int
    """Also the cap on what gzip, xlsx or Parquet may expand to."""
    max_columns: int

    def check_bytes(self, size: int, subject: str) -> None:
        """Refuse a size past the limit. `subject` begins the message, as "The file has" does."""
        if size > self.max_bytes:
            raise TooLarge(
                "dataset_too_large",
                f"{subject} more than the limit of {self.max_bytes:,} bytes.",
                remedy="Send fewer rows or columns, or have the operator raise FOLDWISE_MAX_UPLOAD_BYTES.",
            )

    def check_columns(self, count: int) -> None:
        if count > self.max_columns:
            raise TooLarge(
                "too_many_columns",
                f"The table has {count:,} columns, and the limit is {self.max_columns:,}.",
                remedy="Send fewer columns, or have the operator raise FOLDWISE_MAX_COLUMNS.",
            )

    def check_row_width(self, cells: int) -> None:
        """Refuse a row that is too wide even without an index column, or the empty cells that a spreadsheet adds."""
        if cells > max(self.max_columns + 1, WIDEST_SHEET):
            self.check_columns(cells)
