"""The state that every step of reading one file shares."""

from dataclasses import dataclass, field
from pathlib import Path

from foldwise.core.reading.cells.chunks import TextRow
from foldwise.core.reading.cells.limits import ReadLimits
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.reading import ReadAs, ReadOptions

_PLACE_WORDS = {"parquet": "row", "xlsx": "sheet row"}


def declares_types(read_as: ReadAs) -> bool:
    """Whether the file's format declares types. Its labels are then kept exactly as they are."""
    return read_as.format in ("parquet", "arff")


@dataclass(frozen=True)
class Reading:
    """One file being read: what the caller asked for, and the record of what was decided."""

    options: ReadOptions
    limits: ReadLimits
    scratch: Path
    read_as: ReadAs
    findings: list[Finding] = field(default_factory=list)
    separator_lines: list[int] = field(default_factory=list)
    """The lines that were left out because they hold only separators."""

    @property
    def has_types(self) -> bool:
        return declares_types(self.read_as)

    def place(self, line: int) -> str:
        """Name a place in the file for a message, such as "line 7" or "sheet row 7"."""
        word = _PLACE_WORDS.get(self.read_as.format, "line")
        return f"{word} {line}"

    def report(self, finding: Finding) -> None:
        self.findings.append(finding)

    def count_empty_row(self, row: TextRow) -> None:
        self.read_as.empty_rows += 1
        if row.filled:
            self.separator_lines.append(row.line)

    def spell(self, value: object) -> str:
        """Write a typed value as text that reads back as the same value."""
        if value is None:
            return ""
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, float):
            digits = repr(value).removesuffix(".0")
            return digits.replace(".", self.options.decimal or ".")
        return str(value)
