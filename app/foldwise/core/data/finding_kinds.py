"""The register of finding codes. A check declares its kind beside the code that raises it."""

from dataclasses import dataclass
from typing import Any, Literal

from foldwise_client.schemas.common import Finding

Severity = Literal["info", "warning"]


@dataclass(frozen=True)
class FindingKind:
    code: str
    severity: Severity
    description: str

    def __call__(self, message: str, *, remedy: str, model: str | None = None, **evidence: Any) -> Finding:
        return Finding(
            code=self.code, severity=self.severity, model=model, message=message, evidence=evidence, remedy=remedy
        )


FINDING_KINDS: dict[str, FindingKind] = {}


def finding_kind(code: str, severity: Severity, description: str) -> FindingKind:
    FINDING_KINDS[code] = FindingKind(code, severity, description)
    return FINDING_KINDS[code]
