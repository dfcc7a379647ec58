"""A test table beside its training table, and the warnings about differences in how they were read."""

from dataclasses import dataclass, field

import pyarrow as pa

from foldwise.core.data.conforming import FIELD
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.common import Finding

READ_DIFFERENTLY = finding_kind(
    "test_table_read_differently", "warning", "The test table may not have been read as the training table was."
)


@dataclass(frozen=True)
class TablePair:
    training: Table
    test: Table
    findings: list[Finding] = field(default_factory=list)

    def test_states(self, option: str) -> bool:
        """Whether the test table was uploaded with this option. If so, that wins over the training table's reading."""
        return option in self.test.read_as.stated

    @property
    def training_markers(self) -> list[str]:
        """The training table's markers of a missing value, as far as they hold for the test table."""
        return [] if self.test_states("missing_values") else self.training.read_as.missing_values

    def test_text(self, name: str) -> pa.Array:
        """Give a test column as its file wrote it. A category is its own text, unless more was kept."""
        text = self.test.kept_text(name)
        return self.test.cells(name) if text is None else text

    def test_finding(self, code: str, column: str | None = None) -> Finding | None:
        """Look up what the reader reported when the test table was uploaded."""
        for finding in self.test.findings:
            if finding.code == code and finding.evidence.get("column") == column:
                return finding
        return None

    def warn(self, message: str, *, remedy: str, option: str, column: str | None = None) -> None:
        self.findings.append(READ_DIFFERENTLY(message, remedy=remedy, option=option, column=column))

    def repeat_doubt(self, code: str, *, option: str, column: str) -> None:
        """Repeat the reader's warning about a guess, which the training table could not settle either."""
        doubt = self.test_finding(code, column)
        if doubt:
            message = f"The test table could be read in two ways. {doubt.message}"
            remedy = f"If that is wrong, upload the test table again with `{option}`."
            self.warn(message, remedy=remedy, option=option, column=column)

    def wrong_type(self, name: str) -> Invalid:
        training_type = self.training.columns[name].type
        test_type = self.test.columns[name].type
        return Invalid(
            "wrong_column_type",
            f"{quoted(name)} is a {training_type} in the training table, but was read as a {test_type} "
            "in the test table.",
            remedy="Write its values as the training table does, or upload the test table with `types` set for it.",
            field=FIELD,
        )
