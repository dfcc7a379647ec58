"""An experiment: a resolved request with its targets and its plan. It is all that is settled before any fit."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.column_sizes import ColumnSize
from foldwise.core.data.request import ResolvedModel, ResolvedRequest
from foldwise.core.fitting.models import IntervalRule
from foldwise.core.fitting.prediction_intervals import forecast_folds
from foldwise.core.inference.resampling import Resampling
from foldwise.core.models.candidates import candidates_of, count_candidates
from foldwise.core.models.sources import source_of
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.splitting.inner import InnerFolds, possible_nested_folds
from foldwise.core.splitting.plan import Plan
from foldwise.core.tasks.targets import Targets
from foldwise_client.schemas.evaluations import PlanSummary, Sizes
from foldwise_client.schemas.requests import Model, as_list


def digest(*parts: object) -> str:
    """Hash values that can be written as JSON."""
    text = json.dumps(parts, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


class Balance(NamedTuple):
    """The sizes of one split, and the share of each class among its test rows."""

    repeat: int
    fold: int
    train_size: int
    test_size: int
    class_shares: dict[str, float] | None
    name: str | None


@dataclass(frozen=True)
class Experiment:
    """A resolved request, the targets of its rows, and its folds."""

    request: ResolvedRequest
    targets: Targets
    plan: Plan
    inferred: tuple[str, ...] = ()
    """The fields that the caller left out and that were chosen from the table. `models.3` is one that `auto` chose."""
    column_sizes: Mapping[str, ColumnSize] = field(default_factory=dict)
    """What the time of a fit depends on, for each column of the table."""

    # Models

    @property
    def fitted_models(self) -> list[ResolvedModel]:
        """The models that the service fits from specs of their own. Ensembles have none, and are not among them."""
        return [model for model in self.request.models if source_of(model).can_fit and not model.ensemble]

    @property
    def ensembles(self) -> list[ResolvedModel]:
        return [model for model in self.request.models if model.ensemble]

    def members_of(self, model: Model) -> dict[int, ResolvedModel]:
        """Give an ensemble's members by their positions, in the order of its `of`. Any other model has none."""
        names = as_list(model.ensemble.of) if model.ensemble else []
        positions = [self.request.position(name) for name in names]
        return {position: self.request.models[position] for position in positions}

    @cached_property
    def estimated_fits(self) -> dict[tuple[str, float], float]:
        """The seconds that `effort.py` has worked out so far, by a spec's key and the training rows."""
        return {}

    def is_chosen_by_auto(self, name: str) -> bool:
        return f"models.{self.request.position(name)}" in self.inferred

    @cached_property
    def candidates(self) -> dict[str, list[ModelSpec]]:
        """The specs of each fitted model, by its name: one, or one for each candidate of its search."""
        return {model.name: candidates_of(model, self.request) for model in self.fitted_models}

    def follows_single_rows(self, name: str) -> bool:
        """Say whether a model follows single rows, as nearest neighbours do, and tuning cannot smooth it."""
        specs = self.candidates.get(name)
        if not specs:
            return False
        return all(spec.estimator.adapter.follows_single_rows(spec.params) for spec in specs)

    def ignores_features(self, name: str) -> bool:
        """Say whether a model is a dummy, which predicts without looking at the features."""
        specs = self.candidates.get(name)
        if not specs:
            return False
        return specs[0].estimator.adapter.ignores_features

    @cached_property
    def forecasts(self) -> bool:
        """Whether it forecasts series of amounts from their past, so that the final fit has a future to predict."""
        timeline = self.targets.timeline
        if timeline is None or not self.request.is_forecast or not self.targets.task.predicts_numbers:
            return False
        trains_on_past = not self.is_one_test_set and not self.plan.is_purged
        return trains_on_past and timeline.repeated_pair() is None

    def reads_past_targets(self, name: str) -> bool:
        """Say whether a model predicts a row from the earlier targets of its series."""
        model = self.request.models[self.request.position(name)]
        if model.ensemble:
            return any(self.reads_past_targets(member.name) for member in self.members_of(model).values())
        specs = self.candidates.get(name)
        if not specs:
            return False
        return specs[0].lags is not None or specs[0].estimator.adapter.takes_time

    @property
    def uses_past_targets(self) -> bool:
        """Whether any model does so."""
        return any(self.reads_past_targets(name) for name in self.candidates)

    # Columns

    @cached_property
    def features(self) -> list[str]:
        """The columns that any fitted model uses."""
        return _columns_of(self._all_specs())

    def columns(self, *, framed: bool) -> list[str]:
        """List the columns that callers' pipelines get as a data frame, or those that default preprocessing gets."""
        return _columns_of(spec for spec in self._all_specs() if spec.takes_frame == framed)

    def _all_specs(self) -> Iterable[ModelSpec]:
        return chain.from_iterable(self.candidates.values())

    # Metrics

    @property
    def primary(self) -> Metric:
        """The metric that ranks and decides."""
        return METRICS[self.request.metrics[0]]

    def tuning_metric(self, model: Model) -> Metric | None:
        """Give the metric by which a search or an ensemble chooses. It is None for a scorer that no metric equals."""
        if model.ensemble and model.ensemble.metric:
            return METRICS[model.ensemble.metric]
        if model.tune and model.tune.metric:
            return METRICS[model.tune.metric]
        if model.tune and model.tune.scoring:
            return None
        return self.primary

    @property
    def costs(self) -> list[object]:
        """The costs as lists, for a hash: the fixed matrix's rows, then each column's name and factors."""
        costs = self.targets.costs
        if costs is None:
            return []
        factors = [factor.tolist() for factor in costs.factors]
        return [*costs.fixed.tolist(), *zip(self.request.cost_columns, factors, strict=True)]

    @property
    def target_margin(self) -> float | None:
        """The partition margin that the caller would be content with."""
        until = self.request.cv.until
        return until.margin if until else self.request.compare.margin

    # Folds

    @cached_property
    def resampling(self) -> Resampling:
        """What intervals and tests need to know about the folds."""
        return Resampling.of(self.request.cv, self.targets, self.plan)

    @property
    def is_one_test_set(self) -> bool:
        """Whether the predictions were in the table already, so that there are no folds and nothing is trained."""
        return not self.resampling.scheme.trains

    @property
    def can_share_folds(self) -> bool:
        """Whether the other outer folds can serve as inner folds."""
        return not self.resampling.forward and self.plan.trains is None and self.plan.folds >= 3

    @cached_property
    def out_of_fold_plan(self) -> InnerFolds:
        """The inner folds on which training rows are predicted: shared ones, unless nested ones take fewer fits."""
        shared_fits_per_split = (self.plan.folds - 1) / 2
        if self.can_share_folds and shared_fits_per_split <= InnerFolds().folds:
            return InnerFolds(shared=True)
        return possible_nested_folds(self.targets, self.request.cv, self.plan)

    def uses_out_of_fold_plan(self, model: Model) -> bool:
        """Say whether a model needs that plan. A forecast's prediction intervals have inner folds of their own."""
        has_own_folds = model.ensemble is None and self.interval_steps is not None
        return model.needs_inner_predictions and not has_own_folds

    @property
    def interval_steps(self) -> range | None:
        """The steps ahead that each get a prediction interval of their own. None means that all rows share one."""
        cv = self.request.cv
        is_series = self.forecasts or self.targets.time is None
        if cv.horizon is None or not is_series or self.targets.group is not None or cv.end is not None:
            return None
        first_step = (cv.gap or 0) + 1
        return range(first_step, first_step + cv.horizon)

    @property
    def has_intervals_by_series(self) -> bool:
        return self.forecasts and self.request.series is not None

    def interval_rule(self, model: Model) -> IntervalRule | None:
        if model.prediction_interval is None:
            return None
        return IntervalRule(model.prediction_interval.coverage, self.interval_steps, self.has_intervals_by_series)

    def out_of_fold_fits(self, model: Model) -> float:
        """Count the fits that predict one split's training rows for a model. A shared one counts half."""
        if not model.needs_inner_predictions:
            return 0
        folds = self.out_of_fold_plan
        fits_per_spec = (self.plan.folds - 1) / 2 if folds.shared else folds.folds
        if not self.uses_out_of_fold_plan(model):
            fits_per_spec = 0

        rule = self.interval_rule(model)
        if rule is not None and rule.steps is not None:
            train, test = self.plan.split(self.plan.size - 1)
            fits_per_spec += len(list(forecast_folds(self.targets, train, test, rule)))
        return fits_per_spec * max(len(self.members_of(model)), 1)

    @property
    def first_repeats(self) -> int:
        """The number of repeats that the plan had before `cv.until` added any."""
        return min(self.request.cv.repeats, self.plan.repeats)

    @property
    def first_splits(self) -> int:
        """The number of splits in the `first_repeats`."""
        return self.first_repeats * self.plan.folds

    @cached_property
    def partitions(self) -> list[str]:
        """A hash of each repeat's folds."""
        trains = b"" if self.plan.trains is None else self.plan.trains.astype("<i4").tobytes()
        if self.plan.tested_until is not None:
            trains += self.plan.tested_until.astype("<i4").tobytes()
        hashes = []
        for test_fold in self.plan.test_fold:
            folds = test_fold.astype("<i4").tobytes()
            hashes.append(hashlib.sha256(folds + trains).hexdigest()[:32])
        return hashes

    def training_rows(self, split: Ints) -> TrainingRows:
        """Let a metric look up the training rows behind predictions. `split` has the split of each prediction."""
        return TrainingRows(self.targets, split, lambda index: self.plan.split(index)[0])

    def summary(self, content: str) -> PlanSummary:
        """Describe the plan for a reply. `content` is the dataset's hash."""
        request = self.request
        plan = self.plan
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
            series=None if self.targets.row_data.series is None else int(self.targets.row_data.series.max()) + 1,
            tested_times=self._times_of(np.flatnonzero(plan.test_fold[0] >= 0)),
            test_to_train=None if plan.tested_until is None else self.resampling.test_to_train,
            independent_folds=None if plan.tested_until is None else self.resampling.most_independent_scores,
        )

    def _times_of(self, rows: Ints) -> list[str] | None:
        """Spell the earliest and the latest time of some rows."""
        time_of = self.targets.time_of
        if time_of is None:
            return None
        period = self.targets.period[rows]
        return [time_of(rows[period.argmin()]), time_of(rows[period.argmax()])]

    def balance(self, start: int, stop: int) -> list[Balance]:
        """Give the sizes and class shares of each split from `start` up to `stop`."""
        train_sizes = self.plan.train_sizes[start:stop].tolist()
        test_sizes = self.plan.test_sizes[start:stop].tolist()
        class_shares = self._class_shares(start, stop)
        names = self._fold_names(start, stop)

        balances = []
        for offset, name in enumerate(names):
            repeat, fold = divmod(start + offset, self.plan.folds)
            balances.append(Balance(repeat, fold, train_sizes[offset], test_sizes[offset], class_shares[offset], name))
        return balances

    def _class_shares(self, start: int, stop: int) -> list[dict[str, float] | None]:
        if not self.targets.task.predicts_classes:
            return [None] * (stop - start)

        labels = self.targets.labels
        counts = self.plan.class_counts(self.targets.y, len(labels), start, stop)
        shares = counts / counts.sum(axis=1, keepdims=True)
        return [dict(zip(labels, split_shares, strict=True)) for split_shares in shares.tolist()]

    def _fold_names(self, start: int, stop: int) -> list[str | None]:
        """Name each fold that the caller labelled, or that tests just one group. A forecast's go by their times."""
        name_of = self.targets.name_of
        if name_of is None and self.forecasts:
            times = [self._times_of(self.plan.split(index)[1]) or [] for index in range(start, stop)]
            return [" to ".join(dict.fromkeys(first_and_last)) for first_and_last in times]
        if name_of is None:
            return [None] * (stop - start)

        tested_rows, _ = self.plan.tested(start, stop)
        fold_ends = np.cumsum(self.plan.test_sizes[start : stop - 1])
        is_labelled = self.resampling.scheme.has_given_folds
        group = self.targets.group

        names = []
        for rows in np.split(tested_rows, fold_ends):
            is_one_group = group is not None and np.ptp(group[rows]) == 0
            names.append(name_of(rows[0]) if is_labelled or is_one_group else None)
        return names


def fits_per_split(model: Model, folds: int) -> float:
    """Count a model's fits on one split, with its inner fits. A shared one counts half for each of its outer folds."""
    if model.ensemble:
        # It takes its members' fits. Its inner ones are in `Experiment.out_of_fold_fits`.
        return 0
    inner_folds = InnerFolds.of(model)
    if inner_folds is None:
        return 1 if source_of(model).can_fit else 0

    candidates = count_candidates(model.tune) if model.tune else 1
    fits_per_candidate = (folds - 1) / 2 if inner_folds.shared else inner_folds.folds
    return 1 + candidates * fits_per_candidate


def roles_of(request: ResolvedRequest) -> list[object]:
    """List what the columns are used for, as part of a hash."""
    roles: list[object] = [request.target, request.task, request.weight, as_list(request.group), as_list(request.time)]

    # These are added only where they are used, so that the hashes of other requests stay as they were.
    duplicate_columns = request.features if request.group_duplicates else None
    if request.group_pattern or duplicate_columns:
        roles += [request.group_pattern, duplicate_columns]
    if request.model_column is not None:
        roles += [request.model_column, as_list(request.key)]
    if request.exposure is not None:
        roles.append({"exposure": request.exposure})
    if request.series is not None or request.frequency is not None:
        roles.append({"series": as_list(request.series), "frequency": request.frequency})
    if request.event is not None:
        roles.append({"event": request.event, "survival_times": request.survival_times})
    return roles


def _columns_of(specs: Iterable[ModelSpec]) -> list[str]:
    """List the columns of all specs, each once, in the order in which they first appear."""
    # The candidates of a search mostly have the same columns, so equal lists are merged first.
    distinct_lists = dict.fromkeys(spec.features for spec in specs)
    return list(dict.fromkeys(chain.from_iterable(distinct_lists)))


def _sizes(sizes: Ints) -> Sizes:
    return Sizes(min=int(sizes.min()), mean=float(sizes.mean()), max=int(sizes.max()))
