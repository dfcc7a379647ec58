"""An experiment: a resolved request with its targets and its plan. It is all that is settled before any fit."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.request import ResolvedModel, ResolvedRequest
from foldwise.core.inference.resampling import Resampling
from foldwise.core.models.candidates import candidates_of, count_candidates
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.splitting.inner import InnerFolds
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.schemas.evaluations import PlanSummary, Sizes
from foldwise_client.schemas.requests import Model, as_list


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Balance(NamedTuple):
    repeat: int
    fold: int
    train_size: int
    test_size: int
    class_shares: dict[str, float] | None
    name: str | None


@dataclass(frozen=True)
class Experiment:
    request: ResolvedRequest
    targets: Targets
    plan: Plan
    inferred: tuple[str, ...] = ()
    """The fields that the caller left out and that were chosen from the table."""

    @cached_property
    def resampling(self) -> Resampling:
        return Resampling.of(self.request.cv, self.targets, self.plan)

    @property
    def primary(self) -> Metric:
        return METRICS[self.request.metrics[0]]

    @property
    def fitted_models(self) -> list[ResolvedModel]:
        return [model for model in self.request.models if not model.external]

    @cached_property
    def features(self) -> list[str]:
        """The columns that any fitted model uses."""
        return _columns_of(spec for specs in self.candidates.values() for spec in specs)

    def columns(self, *, framed: bool) -> list[str]:
        """The columns that callers' pipelines get as a data frame, or those that default preprocessing gets."""
        return _columns_of(spec for specs in self.candidates.values() for spec in specs if spec.takes_frame == framed)

    @property
    def costs(self) -> list[list[float]]:
        """For a hash: nothing where there are none."""
        return [] if self.targets.costs is None else list(self.targets.costs.tolist())

    def tuning_metric(self, model: Model) -> Metric:
        return METRICS[(model.tune and model.tune.metric) or self.request.metrics[0]]

    @cached_property
    def candidates(self) -> dict[str, list[ModelSpec]]:
        """The specs of each model that the service fits, by its name: one, or one for each candidate of its search."""
        return {model.name: candidates_of(model, self.request) for model in self.fitted_models}

    def follows_single_rows(self, name: str) -> bool:
        """True for models such as nearest neighbours, unless tuning may smooth them."""
        specs = self.candidates.get(name, [])
        return bool(specs) and all(spec.estimator.adapter.follows_single_rows(spec.params) for spec in specs)

    @property
    def can_share_folds(self) -> bool:
        """Whether the other outer folds can serve as inner folds."""
        return not self.resampling.forward and self.plan.trains is None and self.plan.folds >= 3

    @property
    def first_repeats(self) -> int:
        """The repeats that the plan had before `cv.until` added any."""
        return min(self.request.cv.repeats, self.plan.repeats)

    @property
    def first_splits(self) -> int:
        """The number of splits in the `first_repeats`."""
        return self.first_repeats * self.plan.folds

    @property
    def target_margin(self) -> float | None:
        return self.request.cv.until.margin if self.request.cv.until else self.request.compare.margin

    @cached_property
    def partitions(self) -> list[str]:
        """A digest of each repeat's folds."""
        trains = b"" if self.plan.trains is None else self.plan.trains.astype("<i4").tobytes()
        return [hashlib.sha256(one.astype("<i4").tobytes() + trains).hexdigest()[:32] for one in self.plan.test_fold]

    def summary(self, content: str) -> PlanSummary:
        """Describes the plan for a reply. `content` is the dataset's hash."""
        request, plan = self.request, self.plan
        return PlanSummary(
            fingerprint=digest(content, roles_of(request), request.positive_label, self.partitions, *self.costs),
            rows_used=self.targets.size,
            rows_never_tested=self.targets.size - plan.rows_tested,
            folds=plan.folds,
            distinct_partitions=plan.repeats,
            groups=self.targets.groups,
            labels=list(self.targets.labels) or None,
            train_size=_sizes(plan.train_sizes),
            test_size=_sizes(plan.test_sizes),
        )

    def balance(self, start: int, stop: int) -> list[Balance]:
        """The sizes and class shares of each split in a range."""
        plan, labels = self.plan, self.targets.labels
        shares: list[Any] = [None] * (stop - start)
        if labels:
            counts = plan.class_counts(self.targets.y, len(labels), start, stop)
            shares = [dict(zip(labels, row, strict=True)) for row in (counts / counts.sum(axis=1)[:, None]).tolist()]
        counted = (plan.train_sizes[start:stop].tolist(), plan.test_sizes[start:stop].tolist())
        sizes = zip(*counted, shares, self._fold_names(start, stop), strict=True)
        return [Balance._make((*divmod(index, plan.folds), *rest)) for index, rest in enumerate(sizes, start=start)]

    def training_rows(self, split: Ints) -> TrainingRows:
        return TrainingRows(self.targets, split, lambda index: self.plan.split(index)[0])

    def _fold_names(self, start: int, stop: int) -> list[str | None]:
        name_of, group = self.targets.name_of, self.targets.group
        if name_of is None:
            return [None] * (stop - start)
        tested = np.split(self.plan.tested(start, stop)[0], np.cumsum(self.plan.test_sizes[start : stop - 1]))
        is_given = self.resampling.scheme.has_given_folds
        return [
            name_of(rows[0]) if is_given or (group is not None and not np.ptp(group[rows])) else None for rows in tested
        ]


def fits_per_split(model: Model, folds: int) -> float:
    """With its inner fits. A shared one counts half for each of its two outer folds."""
    if (inner := InnerFolds.of(model)) is None:
        return not model.external
    return 1 + (count_candidates(model.tune) if model.tune else 1) * ((folds - 1) / 2 if inner.shared else inner.folds)


def roles_of(request: ResolvedRequest) -> list[Any]:
    refined = [request.group_pattern, request.features if request.group_duplicates else None]
    refined = refined if any(refined) else []
    return [request.target, request.task, request.weight, as_list(request.group), as_list(request.time), *refined]


def _columns_of(specs: Iterable[ModelSpec]) -> list[str]:
    return list(dict.fromkeys(name for names in dict.fromkeys(spec.features for spec in specs) for name in names))


def _sizes(sizes: Ints) -> Sizes:
    return Sizes(min=int(sizes.min()), mean=float(sizes.mean()), max=int(sizes.max()))
