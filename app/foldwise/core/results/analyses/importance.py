"""How much worse a model scores on held-out rows when one column is shuffled, or dropped before a refit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.variants import Variant
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.searches.tuning import decide, predict
from foldwise.core.fitting.split import Split
from foldwise.core.inference.intervals import difference_interval
from foldwise.core.inference.standard_errors import corrected
from foldwise.core.models.spec import ModelSpec
from foldwise.core.results.analyses.analysis import UNDEFINED, MeasuringAnalysis, Outcome, Section
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.scoring.training_rows import TrainingRows
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.digits import Digits
from foldwise_client.errors import listed
from foldwise_client.schemas.analyses import FeatureImportance, ImportanceResult, ModelImportance
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.requests import Importance

# Shuffled copies of the test rows are predicted together, up to this many cells.
CELLS_AT_ONCE = 5_000_000
MOST_SHOWN = 15
CORRELATED, SAMPLED_ROWS, MOST_COMPARED, MOST_LEVELS = 0.8, 2000, 200, 10
ONE_SPLIT = Reason(code="single_split", message="An interval needs two or more splits, and two or more groups if any.")

hidden = finding_kind("correlated_features", "info", "Correlated columns share or hide each other's importance.")


class ImportanceAnalysis(MeasuringAnalysis[Importance, ImportanceResult]):
    name, kind, options_type, answer_type = "importance", "importance", Importance, ImportanceResult

    def check(self, experiment: Experiment, table: Table) -> None:
        if not any(_uses_features(specs[0]) for specs in experiment.candidates.values()):
            raise self.refusal("not_applicable", "No model that the service fits uses the features.", "Leave it out.")
        if self.options(experiment).method == "permutation" and experiment.plan.test_sizes.min() < 2:
            raise self.refusal("not_applicable", "A fold of one row cannot be shuffled.", "Set its method to drop.")

    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        return {0: min(experiment.first_repeats, self.options(experiment).repeats) * experiment.plan.folds}

    def fits_per_split(self, experiment: Experiment) -> int:
        return len(experiment.features) + 1 if self.options(experiment).method == "drop" else 1

    def can_measure(self, model: ModelToFit) -> bool:
        return _uses_features(model.candidates[0])

    def measure(self, experiment: Experiment, split: Split, model: ModelToFit) -> Mapping[str, Array]:
        scores = (_dropped if self.options(experiment).method == "drop" else _shuffled)(split, model)
        targets, metric = experiment.targets, experiment.primary
        rows, part = np.tile(split.test, len(scores)), np.repeat(np.arange(len(scores)), len(split.test))
        trained = TrainingRows(targets, np.zeros_like(part), [split.train].__getitem__)
        plain, *without = metric.score(
            PredictedRows.of(targets, rows, Outputs.join(scores), part=part, parts=len(scores), training=trained)
        )
        return {"losses": metric.sign * (plain - np.array(without))}

    def answer(self, experiment: Experiment, outcome: Outcome) -> ImportanceResult:
        models = []
        for name, position in outcome.fitted.items():
            if by_split := outcome.predictions.measurements(position, Variant(self.kind)):
                names, found = experiment.candidates[name][0].features, list(by_split.values())
                errors = [Reason(code="fit_failed", message=str(one["error"])) for one in found if "error" in one]
                losses = np.array([by_split[at].get("losses", np.full(len(names), np.nan)) for at in sorted(by_split)])
                features = [
                    _importance(column, own, experiment, errors[0] if errors else UNDEFINED)
                    for column, own in zip(names, losses.T, strict=True)
                ]
                features.sort(key=lambda one: np.inf if one.importance is None else -one.importance)
                models.append(ModelImportance(model=name, features=features))
        return ImportanceResult(metric=experiment.primary.name, method=self.options(experiment).method, models=models)

    def findings(self, answer: ImportanceResult, outcome: Outcome) -> Iterator[Finding]:
        experiment = outcome.predictions.experiment
        rows = np.sort(np.random.default_rng(0).permutation(experiment.targets.rows)[:SAMPLED_ROWS])
        leading = dict.fromkeys(one.feature for model in answer.models for one in model.features)
        columns = {name: outcome.table.values(name).take(rows) for name in list(leading)[:MOST_COMPARED]}
        for names in _correlated(columns)[:5]:
            yield hidden(
                f"{listed(names)} are strongly correlated. A model can use one in place of another, so each may look "
                "less important than they are together.",
                remedy="To measure them together, compare with a model that has all of them in its `exclude`.",
                columns=names,
            )

    def section(self, answer: ImportanceResult, leaders: Sequence[str]) -> Section:
        by_name = {one.model: one.features[:MOST_SHOWN] for one in answer.models}
        name = next((one for one in [*leaders, *by_name] if one in by_name), "")
        features = by_name.get(name, [])
        digits = Digits.of((one.importance for one in features[:1]), digits=3)
        rows = [(one.feature, digits(one.importance), digits.span(one.interval)) for one in features]
        how = "shuffled" if answer.method == "permutation" else "dropped and the model fitted again"
        note = f"How much worse {name}'s {answer.metric} is on held-out rows when a column is {how}."
        return Section("Which columns matter", note, ["Column", "Importance", "Interval"], rows)


ANALYSIS = ImportanceAnalysis()


def _uses_features(spec: ModelSpec) -> bool:
    return not (spec.estimator.adapter.ignores_features or spec.estimator.adapter.takes_time)


def _rearranged(split: Split, rows: Ints, sources: Mapping[str, Ints]) -> Split:
    """A split of these rows, whose first are the training rows, with some columns taken from other rows."""
    context = replace(
        split.context, features=split.context.features.take(rows, sources), targets=split.context.targets.take(rows)
    )
    partition = None if split.partition is None else split.partition[rows]
    return Split(context, np.arange(len(split.train)), np.arange(len(split.train), len(rows)), split.repeat, partition)


def _shuffled(split: Split, model: ModelToFit) -> list[Outputs]:
    """The test rows' outputs as they are, and then with each column shuffled among them."""
    decision, size = decide(split, model, {}), len(split.test)
    spec, rng = (
        model.candidates[decision.choice],
        np.random.default_rng([split.context.cv.seed, 5, split.repeat, split.test[0]]),
    )
    copies: list[str | None] = [None, *spec.features]
    step, outputs = max(CELLS_AT_ONCE // (size * len(copies)), 2), []
    for names in (copies[start : start + step] for start in range(0, len(copies), step)):
        rows, sources = np.concatenate([split.train, *[split.test] * len(names)]), {}
        for place, name in enumerate(names):
            if name is not None:
                sources[name] = rows.copy()
                sources[name][len(split.train) + place * size :][:size] = rng.permutation(split.test)
        joined = predict(_rearranged(split, rows, sources), spec, decision.threshold)
        outputs += [joined.take(slice(place * size, (place + 1) * size)) for place in range(len(names))]
    return outputs


def _dropped(split: Split, model: ModelToFit) -> list[Outputs]:
    """The whole procedure with every column, and then without each."""

    def run(split: Split, model: ModelToFit) -> Outputs:
        decision = decide(split, model, {})
        return predict(split, model.candidates[decision.choice], decision.threshold)

    outputs, first, features = [run(split, model)], model.candidates[0], split.context.features
    rows = np.concatenate([split.train, split.test])
    for name in first.features:
        if first.takes_frame or name in features.texts:
            # A step may ask for the column by name, so it stays, with one value in every row.
            filled = features.frame[name].notna().to_numpy() if first.takes_frame else features.texts[name] != ""
            same = np.full(len(rows), split.train[filled[split.train].argmax()])
            outputs.append(run(_rearranged(split, rows, {name: same}), model))
        else:
            others = tuple(one for one in first.features if one != name)
            outputs.append(
                run(split, replace(model, candidates=[replace(spec, features=others) for spec in model.candidates]))
            )
    return outputs


def _importance(name: str, losses: Floats, experiment: Experiment, undefined: Reason) -> FeatureImportance:
    if not np.isfinite(losses.std()):
        return FeatureImportance(feature=name, reasons=dict.fromkeys(("importance", "interval"), undefined))
    design = experiment.resampling
    if min(len(losses), design.groups or len(losses)) < 2:
        return FeatureImportance(feature=name, importance=losses.mean(), reasons={"interval": ONE_SPLIT})
    estimate = corrected(losses, test_to_train=design.test_to_train, groups=design.groups)
    interval = difference_interval(estimate, experiment.primary, design.task, alpha=experiment.request.compare.alpha)
    return FeatureImportance(feature=name, importance=estimate.mean, interval=interval)


def _correlated(columns: Mapping[str, Values]) -> list[list[str]]:
    """Sets of columns that are linked by a rank correlation, or by one between indicators of their levels."""
    owners: list[int] = []
    series: list[Floats] = []
    for at, values in enumerate(columns.values()):
        if values.type == "category":
            codes, counts = np.unique(values.data, return_counts=True)
            own = [values.data == code for code in codes[counts >= len(values.data) / (2 * MOST_LEVELS)]]
        else:
            own = [np.nan_to_num(rankdata(values.data, nan_policy="omit"), nan=(~values.missing).sum() / 2)]
        varied = [one.astype(float) for one in own if (one != one[0]).any()]
        owners, series = owners + [at] * len(varied), series + varied
    if len(series) < 2 or len(series[0]) < 20:
        return []
    linked = np.zeros((len(columns), len(columns)), dtype=bool)
    first, second = np.nonzero(np.abs(np.corrcoef(series)) >= CORRELATED)
    linked[np.take(owners, first), np.take(owners, second)] = True
    count, member = connected_components(linked, directed=False)
    sets = ([name for name, own in zip(columns, member, strict=True) if own == one] for one in range(count))
    return [names for names in sets if len(names) > 1]
