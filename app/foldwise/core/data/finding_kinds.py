"""The register of finding codes. A check declares its kind beside the code that raises it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from foldwise_client.errors import in_words
from foldwise_client.schemas.common import Finding

Severity = Literal["info", "warning"]


@dataclass(frozen=True)
class FindingKind:
    code: str
    severity: Severity
    description: str
    voids_scores: bool = False
    """Whether it can make the scores meaningless. Such findings come first."""
    size: Callable[[Any], float] = lambda evidence: 0
    """How bad it is for one model."""
    topic: str = ""
    """The evidence that must agree for two models to share one finding."""

    def __call__(self, message: str, *, remedy: str, model: str | None = None, **evidence: Any) -> Finding:
        named = evidence.get("models")
        models = named if isinstance(named, list) else [model] if model else []
        own = {"code": self.code, "severity": self.severity, "message": message, "remedy": remedy}
        return Finding(**own, model=model, models=models, evidence=evidence)


FINDING_KINDS: dict[str, FindingKind] = {}


def finding_kind(code: str, severity: Severity, description: str, **traits: Any) -> FindingKind:
    FINDING_KINDS[code] = FindingKind(code, severity, description, **traits)
    return FINDING_KINDS[code]


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sorts findings, and says each thing once for all the models that it concerns."""
    alike: dict[object, list[Finding]] = {}
    for place, one in enumerate(findings):
        topic = one.model and (one.code, one.remedy, repr(one.evidence.get(FINDING_KINDS[one.code].topic)))
        alike.setdefault(topic or place, []).append(one)
    voiding = {code for code, kind in FINDING_KINDS.items() if kind.voids_scores}
    return sorted(map(_as_one, alike.values()), key=lambda one: (one.severity != "warning", one.code not in voiding))


def _as_one(findings: list[Finding]) -> Finding:
    if len(findings) == 1:
        return findings[0]
    worst, *others = sorted(findings, key=lambda one: -FINDING_KINDS[one.code].size(one.evidence))
    by_model: dict[str, Any] = {}
    for one in (worst, *others):
        by_model.setdefault(str(one.model), one.evidence)
    if not (rest := list(by_model)[1:]):
        return worst
    message, evidence = f"{worst.message} This also concerns {in_words(rest)}.", worst.evidence | {"by_model": by_model}
    return worst.model_copy(update={"message": message, "models": list(by_model), "evidence": evidence})
