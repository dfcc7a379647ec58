"""Importance: how much worse a model scores on held-out rows when one column is shuffled, or dropped before a refit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import Variant
from foldwise.core.fitting.ensembles import choose_candidates, choose_mixture, predict_as_mixed
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.run import predict_as_decided
from foldwise.core.fitting.searches.tuning import decide
from foldwise.core.fitting.shuffled_copies import Shuffle, ShuffledCopies
from foldwise.core.fitting.split import CacheKey, Split
from foldwise.core.inference.intervals import difference_interval
from foldwise.core.inference.standard_errors import corrected
from foldwise.core.models.spec import ModelSpec
from foldwise.core.results.analyses.analysis import UNDEFINED, MeasuringAnalysis, Outcome, Section
from foldwise.core.results.analyses.correlated_columns import correlated_sets
from foldwise.core.results.analyses.importance_section import importance_section
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.errors import listed
from foldwise_client.schemas.analyses import FeatureImportance, ImportanceResult, ModelImportance
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.requests import Importance

# Shuffled copies of the test rows are predicted together, up to this many cells.
CELLS_AT_ONCE = 5_000_000
# Keeps the shuffles apart from the other draws that follow from the seed.
RANDOM_STREAM = 5
# Correlations are sought among this many of the most important columns, on a sample of the rows.
MOST_COMPARED = 200
SAMPLED_ROWS = 2000
MOST_CORRELATED_SETS = 5
ONE_SPLIT = Reason(code="single_split", message="An interval needs two or more splits, and two or more groups if any.")

correlated_features = finding_kind(
    "correlated_features", "info", "Correlated columns share or hide each other's importance."
)


class ImportanceAnalysis(MeasuringAnalysis[Importance, ImportanceResult]):
    """On each split, it measures the loss in score for each column. The importance is the mean loss."""

    name = "importance"
    kind = "importance"
    options_type = Importance
    answer_type = ImportanceResult
    describes_shipped_model = True

    def check(self, experiment: Experiment, table: Table) -> None:
        if not any(_uses_features(specs[0]) for specs in experiment.candidates.values()):
            raise self.refusal("not_applicable", "No model that the service fits uses the features.", "Leave it out.")
        if self.options(experiment).method == "permutation" and experiment.plan.test_sizes.min() < 2:
            raise self.refusal("not_applicable", "A fold of one row cannot be shuffled.", "Set its method to drop.")

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        repeats = min(experiment.first_repeats, self.options(experiment).repeats)
        return {0: repeats * experiment.plan.folds}

    def fits_per_split(self, experiment: Experiment) -> int:
        if self.options(experiment).method == "drop":
            return len(experiment.features) + 1
        return 1

    def can_measure(self, model: ModelToFit) -> bool:
        return any(_uses_features(spec) for spec in _first_specs(model))

    def measure(self, experiment: Experiment, split: Split, model: ModelToFit) -> Mapping[str, Array]:
        if experiment.primary.needs != "interval":
            model = replace(model, interval=None)
        if self.options(experiment).method == "drop":
            outputs = _outputs_without_each_column(split, model)
        else:
            outputs = _outputs_with_each_column_shuffled(split, model)

        scores = _score_each(experiment, split, outputs)
        intact_score = scores[0]
        return {"losses": experiment.primary.sign * (intact_score - scores[1:])}

    def answer(self, experiment: Experiment, outcome: Outcome) -> ImportanceResult:
        models = []
        for name, position in outcome.fitted.items():
            by_split = outcome.predictions.measurements(position, Variant(self.kind))
            if by_split:
                measurements = [by_split[split] for split in sorted(by_split)]
                models.append(_model_importance(experiment, name, measurements))
        return ImportanceResult(metric=experiment.primary.name, method=self.options(experiment).method, models=models)

    def findings(self, answer: ImportanceResult, outcome: Outcome) -> Iterator[Finding]:
        ranked_names = []
        for model in answer.models:
            ranked_names += [feature.feature for feature in model.features]
        leading_names = list(dict.fromkeys(ranked_names))[:MOST_COMPARED]

        shuffled_rows = np.random.default_rng(0).permutation(outcome.predictions.experiment.targets.rows)
        rows = np.sort(shuffled_rows[:SAMPLED_ROWS])
        columns = {name: outcome.table.values(name).take(rows) for name in leading_names}

        for names in correlated_sets(columns)[:MOST_CORRELATED_SETS]:
            yield correlated_features(
                f"{listed(names)} are strongly correlated. A model can use one in place of another, so each may look "
                "less important than they are together.",
                remedy="To measure them together, compare with a model that has all of them in its `exclude`.",
                columns=names,
            )

    def section(self, answer: ImportanceResult, leaders: Sequence[str]) -> Section:
        return importance_section(answer, leaders)


ANALYSIS = ImportanceAnalysis()


def _uses_features(spec: ModelSpec) -> bool:
    adapter = spec.estimator.adapter
    return bool(spec.features) and not (adapter.ignores_features or adapter.takes_time)


def _first_specs(model: ModelToFit) -> list[ModelSpec]:
    """List the first candidate of the model, or of each member of an ensemble."""
    models = model.members.values() or [model]
    return [one_model.candidates[0] for one_model in models]


def _columns_of(specs: Iterable[ModelSpec]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(spec.features for spec in specs)))


def _decided(split: Split, model: ModelToFit) -> Callable[[Split], Outputs]:
    """Make the model's choices on this split. Give the function that fits it with them, on this split or a copy."""
    if not model.members:
        return partial(predict_as_decided, model=model, decision=decide(split, model, {}))

    choices = choose_candidates(split, model)
    mixture = choose_mixture(split, model, choices)
    return partial(predict_as_mixed, ensemble=model, choices=choices, mixture=mixture)


def _outputs_with_each_column_shuffled(split: Split, model: ModelToFit) -> list[Outputs]:
    """Predict the test rows as they are, and then with each column in turn shuffled among them."""
    predict = _decided(split, model)
    rng = np.random.default_rng([split.context.cv.seed, RANDOM_STREAM, split.repeat, split.test[0]])

    specs = _first_specs(model)
    if any(spec.lags for spec in specs):
        # A forecast feeds the later rows of its series, so the test rows cannot be repeated.
        shuffled_splits = [_with_test_rows_shuffled(split, name, rng) for name in _columns_of(specs)]
        return [predict(each_split) for each_split in [split, *shuffled_splits]]

    test_size = len(split.test)
    shuffles = [Shuffle(None, np.arange(test_size))]
    shuffles += [Shuffle(name, rng.permutation(test_size)) for name in _columns_of(specs)]

    cells_per_copy = test_size * len(shuffles)
    copies_at_once = max(CELLS_AT_ONCE // cells_per_copy, 2)
    fitted_models: dict[CacheKey, Any] | None = {} if copies_at_once < len(shuffles) else None

    outputs = []
    for first_copy in range(0, len(shuffles), copies_at_once):
        some_shuffles = shuffles[first_copy : first_copy + copies_at_once]
        joined = predict(ShuffledCopies.of_split(split, some_shuffles, fitted_models))

        # The copies' predictions lie end to end.
        for start in range(0, len(some_shuffles) * test_size, test_size):
            outputs.append(joined.take(slice(start, start + test_size)))
    return outputs


def _with_test_rows_shuffled(split: Split, name: str, rng: np.random.Generator) -> Split:
    """Copy the split, with one column shuffled among its test rows."""
    source_rows = np.arange(split.context.targets.size)
    source_rows[split.test] = rng.permutation(split.test)
    return _with_column_from(split, name, source_rows)


def _with_column_from(split: Split, name: str, source_rows: Ints) -> Split:
    """Copy the split, with each row's value in one column taken from its source row."""
    features = split.context.features.take(np.arange(len(source_rows)), {name: source_rows})
    return Split(replace(split.context, features=features), split.train, split.test, split.repeat, split.partition)


def _outputs_without_each_column(split: Split, model: ModelToFit) -> list[Outputs]:
    """Run the model's whole procedure with every column, and then without each column in turn."""
    specs = _first_specs(model)
    outputs = [_tune_and_predict(split, model)]

    for name in _columns_of(specs):
        is_in_frame = any(spec.takes_frame and name in spec.features for spec in specs)
        if is_in_frame or name in split.context.features.texts:
            # A step may ask for the column by name, so it stays, with one value in every row.
            constant_split = _with_constant_column(split, name, in_frame=is_in_frame)
            outputs.append(_tune_and_predict(constant_split, model))
        else:
            outputs.append(_tune_and_predict(split, _without_column(model, name)))
    return outputs


def _without_column(model: ModelToFit, name: str) -> ModelToFit:
    candidates = []
    for spec in model.candidates:
        other_columns = tuple(column for column in spec.features if column != name)
        candidates.append(replace(spec, features=other_columns))
    members = {position: _without_column(member, name) for position, member in model.members.items()}
    return replace(model, candidates=candidates, members=members)


def _tune_and_predict(split: Split, model: ModelToFit) -> Outputs:
    predict = _decided(split, model)
    return predict(split)


def _with_constant_column(split: Split, name: str, *, in_frame: bool) -> Split:
    """Copy the split, with one value throughout the column: that of the first training row that has one."""
    features = split.context.features
    has_value = features.frame[name].notna().to_numpy() if in_frame else features.texts[name] != ""
    position_in_train = has_value[split.train].argmax()
    first_with_value = split.train[position_in_train]
    return _with_column_from(split, name, np.full(split.context.targets.size, first_with_value))


def _score_each(experiment: Experiment, split: Split, outputs: list[Outputs]) -> Floats:
    """Score several sets of predictions for the split's test rows, all at once."""
    parts = len(outputs)
    rows = np.tile(split.test, parts)
    part = np.repeat(np.arange(parts), len(split.test))
    training = TrainingRows(experiment.targets, np.zeros_like(part), lambda _: split.train)
    joined = Outputs.join(outputs)
    predicted = PredictedRows.of(experiment.targets, rows, joined, part=part, parts=parts, training=training)
    return experiment.primary.score(predicted)


def _model_importance(experiment: Experiment, name: str, measurements: list[dict[str, Array]]) -> ModelImportance:
    """Rank one model's columns, from what was measured on each split."""
    model = experiment.request.models[experiment.request.position(name)]
    models = experiment.members_of(model).values() or [model]
    columns = _columns_of(experiment.candidates[one_model.name][0] for one_model in models)
    no_losses = np.full(len(columns), np.nan)
    losses = np.array([measured.get("losses", no_losses) for measured in measurements])

    errors = [str(measured["error"]) for measured in measurements if "error" in measured]
    why_undefined = Reason(code="fit_failed", message=errors[0]) if errors else UNDEFINED

    features = []
    for column, column_losses in zip(columns, losses.T, strict=True):
        features.append(_column_importance(experiment, column, column_losses, why_undefined))
    features.sort(key=lambda feature: np.inf if feature.importance is None else -feature.importance)
    return ModelImportance(model=name, features=features)


def _column_importance(experiment: Experiment, name: str, losses: Floats, why_undefined: Reason) -> FeatureImportance:
    if not np.isfinite(losses.std()):
        return FeatureImportance(feature=name, reasons=dict.fromkeys(("importance", "interval"), why_undefined))

    resampling = experiment.resampling
    if len(losses) < 2 or resampling.groups == 1:
        return FeatureImportance(feature=name, importance=losses.mean(), reasons={"interval": ONE_SPLIT})

    estimate = corrected(losses, test_to_train=resampling.test_to_train, groups=resampling.most_independent_scores)
    alpha = experiment.request.compare.alpha
    interval = difference_interval(estimate, experiment.primary, resampling.task, alpha=alpha)
    return FeatureImportance(feature=name, importance=estimate.mean, interval=interval)
