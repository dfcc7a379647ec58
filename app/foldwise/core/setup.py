"""A filled request with its rows and folds: all that is settled before anything is fitted."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foldwise.core.arrays import Ints
from foldwise.core.fitting.candidates import count_candidates
from foldwise.core.inference.design import Design
from foldwise.core.rounds import MAIN, Round
from foldwise.core.sample import Sample
from foldwise.core.scoring.metrics import METRICS, Metric
from foldwise.core.splitting.plan import Plan
from foldwise.core.splitting.studies import extra_rounds
from foldwise.schemas.evaluations import FoldBalance, PlanSummary, Sizes
from foldwise.schemas.filled import FilledModel, FilledRequest
from foldwise.schemas.requests import Model, as_list


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Setup:
    request: FilledRequest
    sample: Sample
    plan: Plan
    inferred: tuple[str, ...] = ()
    """The fields that the caller left out and that were chosen from the table."""

    @cached_property
    def design(self) -> Design:
        return Design.of(self.request.cv, self.sample, self.plan)

    @property
    def primary(self) -> Metric:
        return METRICS[self.request.metrics[0]]

    @property
    def fitted_models(self) -> list[FilledModel]:
        return [model for model in self.request.models if not model.external]

    @cached_property
    def features(self) -> list[str]:
        """The columns that any fitted model uses."""
        used = (name for model in self.fitted_models for name in model.features or self.request.features)
        return list(dict.fromkeys(used))

    @cached_property
    def rounds(self) -> dict[Round, int]:
        return {MAIN: self.plan.size} | extra_rounds(self.request, self.plan)

    @property
    def fits_total(self) -> int:
        return sum(self.rounds.values()) * len(self.fitted_models)

    @property
    def fits_with_tuning(self) -> int:
        return sum(self.rounds.values()) * fits_per_split(self.request.models)

    @cached_property
    def partitions(self) -> list[str]:
        """A digest of each repeat's folds."""
        trains = b"" if self.plan.trains is None else self.plan.trains.astype("<i4").tobytes()
        return [hashlib.sha256(one.astype("<i4").tobytes() + trains).hexdigest()[:32] for one in self.plan.test_fold]

    def summary(self, content: str) -> PlanSummary:
        """`content` is the dataset's hash."""
        request, plan = self.request, self.plan
        return PlanSummary(
            fingerprint=digest(content, roles_of(request), request.positive_label, self.partitions),
            rows_used=self.sample.size,
            rows_never_tested=self.sample.size - plan.rows_tested,
            folds=plan.folds,
            distinct_partitions=plan.repeats,
            groups=self.sample.groups,
            labels=list(self.sample.labels) or None,
            inferred=list(self.inferred),
            train_size=_sizes(plan.train_sizes),
            test_size=_sizes(plan.test_sizes),
        )

    def balance(self, start: int, stop: int) -> list[dict[str, Any]]:
        """The fields of a FoldBalance for each split in a range."""
        plan, labels = self.plan, self.sample.labels
        shares: list[Any] = [None] * (stop - start)
        if labels:
            counts = plan.class_counts(self.sample.target, len(labels), start, stop)
            shares = [dict(zip(labels, row, strict=True)) for row in (counts / counts.sum(axis=1)[:, None]).tolist()]
        sizes = zip(plan.train_sizes[start:stop].tolist(), plan.test_sizes[start:stop].tolist(), shares, strict=True)
        return [
            dict(zip(FoldBalance.model_fields, (*divmod(index, plan.folds), *rest), strict=True))
            for index, rest in enumerate(sizes, start=start)
        ]


def fits_per_split(models: Sequence[Model]) -> int:
    tuning = sum(count_candidates(model.tune) * model.tune.folds for model in models if model.tune)
    return tuning + sum(not model.external for model in models)


def roles_of(request: FilledRequest) -> list[Any]:
    refined = [request.group_pattern, request.features if request.group_duplicates else None]
    refined = refined if any(refined) else []
    return [request.target, request.task, request.weight, as_list(request.group), as_list(request.time), *refined]


def _sizes(sizes: Ints) -> Sizes:
    return Sizes(min=int(sizes.min()), mean=float(sizes.mean()), max=int(sizes.max()))
