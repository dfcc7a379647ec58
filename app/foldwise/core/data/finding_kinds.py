"""The register of finding codes, and the order in which findings are shown.

A check declares its kind of finding beside the code that raises it, and calls that kind to make a finding.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from foldwise_client.errors import in_words
from foldwise_client.schemas.common import Finding

Severity = Literal["info", "warning"]


class NamedTask(Protocol):
    """A task, such as classification, with its kind of target, such as binary."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...


class RequestChange(Protocol):
    """New values for some fields of a request, as in `results/advice/changes.py`."""

    @property
    def fields(self) -> Mapping[str, Any]: ...


class FindingWithChange(Finding):
    """A finding whose `change` is yet to be written, once it has been merged with those about other models."""

    new_values: dict[str, Any]


@dataclass(frozen=True)
class FindingKind:
    """What all the findings of one code have in common."""

    code: str
    severity: Severity
    description: str
    tasks: Collection[str] | None = None
    """The tasks or kinds of target that it applies to. None stands for all."""
    voids_scores: bool = False
    """Whether it can make the scores meaningless. Such findings come first."""
    size: Callable[[Any], float] = lambda evidence: 0
    """How bad it is for one model, from the evidence."""
    topic: str = ""
    """The key of the evidence that must agree for two models to share one finding."""

    def applies_to(self, task: NamedTask) -> bool:
        return self.tasks is None or task.name in self.tasks or task.kind in self.tasks

    def __call__(
        self,
        message: str,
        *,
        remedy: str,
        change: RequestChange | None = None,
        model: str | None = None,
        **evidence: Any,
    ) -> Finding:
        """Make a finding of this kind. It concerns `model`, or the `models` that the evidence lists.

        `change` is what the remedy does to the request. If the remedy offers several changes, it is the first.
        """
        models = [model] if model else []
        if isinstance(evidence.get("models"), list):
            models = evidence["models"]

        finding = Finding(
            code=self.code,
            severity=self.severity,
            message=message,
            remedy=remedy,
            model=model,
            models=models,
            evidence=evidence,
        )
        if change is None or not change.fields:
            return finding
        return FindingWithChange(**dict(finding), new_values=dict(change.fields))


FINDING_KINDS: dict[str, FindingKind] = {}


def finding_kind(code: str, severity: Severity, description: str, **traits: Any) -> FindingKind:
    """Declare a kind of finding, which the catalogue then lists."""
    kind = FindingKind(code, severity, description, **traits)
    FINDING_KINDS[code] = kind
    return kind


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort the findings, and say each thing once for all the models that it concerns."""
    by_subject: dict[Hashable, list[Finding]] = {}
    for position, finding in enumerate(findings):
        # A finding that is about no one model is never merged.
        subject = _subject(finding) if finding.model else position
        by_subject.setdefault(subject, []).append(finding)

    merged = [_merge(alike) for alike in by_subject.values()]
    return sorted(merged, key=_priority)


def _subject(finding: Finding) -> Hashable:
    """What a finding says, apart from the model that it says it of."""
    topic = FINDING_KINDS[finding.code].topic
    return finding.code, finding.remedy, repr(finding.evidence.get(topic))


def _priority(finding: Finding) -> tuple[bool, bool]:
    """Warnings sort before notes, and those that can void the scores before the others."""
    # A stored upload may hold a code that is no longer declared.
    kind = FINDING_KINDS.get(finding.code)
    voids_scores = kind is not None and kind.voids_scores
    return finding.severity != "warning", not voids_scores


def _merge(findings: list[Finding]) -> Finding:
    """Keep the finding about the worst model, and add the other models to it."""
    if len(findings) == 1:
        return findings[0]

    size = FINDING_KINDS[findings[0].code].size
    by_size = sorted(findings, key=lambda finding: -size(finding.evidence))
    worst = by_size[0]
    if isinstance(worst, FindingWithChange):
        worst = worst.model_copy(update={"new_values": _all_new_values(findings)})

    evidence_by_model: dict[str, Any] = {}
    for finding in by_size:
        evidence_by_model.setdefault(str(finding.model), finding.evidence)
    models = list(evidence_by_model)
    if len(models) == 1:
        return worst

    message = f"{worst.message} This also concerns {in_words(models[1:])}."
    evidence = worst.evidence | {"by_model": evidence_by_model}
    return worst.model_copy(update={"message": message, "models": models, "evidence": evidence})


def _all_new_values(findings: list[Finding]) -> dict[str, Any]:
    """Join the changes that the findings make to their own models."""
    new_values: dict[str, Any] = {}
    for finding in findings:
        if isinstance(finding, FindingWithChange):
            new_values.update(finding.new_values)
    return new_values
