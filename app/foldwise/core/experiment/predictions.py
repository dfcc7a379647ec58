"""Reads an evaluation's predictions and scores from its store. The planner and the summary work from these."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.data.arrays import Array, Floats, Ints
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.store import Store
from foldwise.core.experiment.units import FinalFitUnit, FitsFile, FittedModelUnit, FitUnit, SearchUnit
from foldwise.core.experiment.variants import HALVES, MAIN, Variant
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.models import InnerFits
from foldwise.core.fitting.searches import stored
from foldwise.core.inference.fold_scores import FoldScores
from foldwise.core.inference.row_errors import contributions
from foldwise.core.inference.row_sample import RowSample
from foldwise.core.inference.significance import TESTS
from foldwise.core.inference.small_counts import steps_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise.core.scoring.predicted_rows import PredictedRows
from foldwise.core.splitting.halves import HALVINGS
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.schemas.results import ModelResult

# Decoded fits are kept up to this size, since a summary reads each model's several times.
KEPT_BYTES = 64 * 1024**2


class Predictions:
    """The predictions and scores of the units that have finished so far. They are loaded on demand.

    A model is named by its position in the request. Make a new `Predictions` once more units have finished.
    """

    def __init__(self, experiment: Experiment, store: Store, dropped: Mapping[int, int] | None = None) -> None:
        self.experiment = experiment
        self.store = store
        self.dropped = dropped or {}
        """After how many splits a race dropped each of its losers."""
        self._kept_fits: dict[int, Fits] = {}
        self._room = KEPT_BYTES

    def files(self, position: int, variant: Variant = MAIN) -> list[FitsFile]:
        """List the files that hold a model's splits of one variant, in order."""
        return [file for file in self._files_by_variant[variant] if position in file.positions]

    def fits(self, position: int) -> Fits:
        """Load a model's fits on the main plan."""
        if position in self._kept_fits:
            return self._kept_fits[position]

        parts = [Fits.from_arrays(self.store.arrays(file), position) for file in self.files(position)]
        fits = Fits.join(parts)

        size = sum(array.nbytes for array in fits.outputs.arrays().values())
        if size <= self._room:
            self._kept_fits[position] = fits
            self._room -= size
        return fits

    def scores(self, position: int, variant: Variant = MAIN) -> Floats:
        """Load a model's score on each split (rows) and metric (columns). NaN means undefined, or not fitted."""
        if variant == MAIN:
            split_count = self.experiment.plan.size
        else:
            files = self._files_by_variant[variant]
            split_count = max((file.splits.stop for file in files), default=0)

        scores = np.full((split_count, len(self.experiment.request.metrics)), np.nan)
        for file in self.files(position, variant):
            arrays = self.store.arrays(file)
            scores[file.splits.start : file.splits.stop] = arrays[f"{position}.scores"]
        return scores

    def measurements(self, position: int, variant: Variant) -> dict[int, dict[str, Array]]:
        """Load what an analysis measured for a model, by split and name."""
        return self._measurements_in(self.files(position, variant), position)

    def final_fit_arrays(self, position: int) -> dict[str, Array] | None:
        """Load what the final fit of a model gave, by name. None means that it has not run."""
        files = [file for file in self.store.all_files() if file.unit == FinalFitUnit(position)]
        return self._measurements_in(files, position).get(0)

    def fitted_model_arrays(self, position: int) -> dict[str, Array] | None:
        """Load the description of a model's saved file, or the error that there was. None means that neither exists."""
        files = [file for file in self.store.all_files() if file.unit == FittedModelUnit(position)]
        return self._measurements_in(files, position).get(0)

    def inner_fits(self, position: int) -> dict[int, InnerFits]:
        """Load the inner fits that search units have made for a model, by outer split."""
        by_split: dict[int, InnerFits] = {}
        for file in self.store.all_files():
            if isinstance(file.unit, SearchUnit) and position in file.positions:
                for split, fold_and_candidate, fit in stored.from_arrays(self.store.arrays(file), position):
                    by_split.setdefault(split, {})[fold_and_candidate] = fit
        return by_split

    @property
    def splits_done(self) -> int:
        """How many splits of the main plan have been fitted."""
        fitted = [file for file in self._files_by_variant[MAIN] if isinstance(file.unit, FitUnit)]
        return max((file.splits.stop for file in fitted), default=0)

    @cached_property
    def tested(self) -> tuple[Ints, Ints]:
        """The row and the split of each prediction."""
        return self.experiment.plan.tested()

    def by_split(self, outputs: Outputs) -> PredictedRows:
        """Pair outputs with their targets, to be scored split by split. They may cover the first splits only."""
        experiment = self.experiment
        all_rows, all_splits = self.tested
        count = len(outputs.prediction)
        rows = all_rows[:count]
        splits = all_splits[:count]
        training = experiment.training_rows(splits)
        return PredictedRows.of(
            experiment.targets, rows, outputs, part=splits, parts=experiment.plan.size, training=training
        )

    def by_repeat(self, outputs: Outputs) -> PredictedRows:
        """Pair outputs with their targets, to be scored repeat by repeat."""
        plan = self.experiment.plan
        by_split = self.by_split(outputs)
        return by_split.regrouped(by_split.part // plan.folds, plan.repeats)

    def fold_scores(self, position: int, test: str | None) -> dict[str, FoldScores]:
        """Gather one model's fold scores by metric, with whatever else the significance test needs."""
        request = self.experiment.request
        uses_halves = False
        uses_predictions = False
        if test is not None:
            uses_halves = TESTS[test].uses_halves
            uses_predictions = TESTS[test].uses_rows or TESTS[test].uses_contributions

        scores = self.scores(position)
        halves = self._scores_on_halves(position) if uses_halves else None
        predicted = self.by_split(self.fits(position).outputs) if uses_predictions else None

        by_metric = {}
        for column, metric in enumerate(request.metrics):
            fold_scores = FoldScores(
                name=request.models[position].name,
                scores=scores[:, column].copy(),
                halves=None if halves is None else halves[..., column],
                predicted=predicted,
                dropped_after=self.dropped.get(position),
            )
            by_metric[metric] = self.with_rows(fold_scores, METRICS[metric], test)
        return by_metric

    def with_rows(
        self, fold_scores: FoldScores, metric: Metric, test: str | None, places: Ints | None = None
    ) -> FoldScores:
        """Add what the test needs to know of the rows, from the predictions in `fold_scores`.

        If `fold_scores` holds only some of the predictions, `places` says which.
        """
        if test is None or fold_scores.predicted is None:
            return fold_scores

        rows, _ = self.tested
        if places is not None:
            rows = rows[places]
        if TESTS[test].uses_contributions:
            return self._with_contributions(fold_scores, metric, rows)
        if TESTS[test].uses_rows:
            return replace(fold_scores, sample=self._sample(fold_scores.predicted, metric, rows))
        return fold_scores

    def _sample(self, predicted: PredictedRows, metric: Metric, rows: Ints) -> RowSample:
        """Gather the rows of the one test set, with their groups and their order in time."""
        targets = self.experiment.targets
        group = None if targets.group is None else targets.group[rows]
        time = None
        if self.experiment.resampling.forward:
            time = rows if targets.time is None else targets.time[rows]

        is_lacking = targets.task.lacking_rows(predicted.outputs)
        present = None if is_lacking is None else ~is_lacking
        return RowSample(metric=metric, predicted=predicted, group=group, time=time, present=present)

    def _with_contributions(self, fold_scores: FoldScores, metric: Metric, rows: Ints) -> FoldScores:
        """Replace the predictions by each row's contribution, which is all that `row_t` needs."""
        resampling = self.experiment.resampling
        predicted = fold_scores.predicted
        if not (predicted and fold_scores.is_complete and TESTS["row_t"].is_valid(resampling, metric)):
            return replace(fold_scores, predicted=None, contributions=None)

        by_row = contributions(metric, predicted, rows, self.experiment.targets, resampling)
        mean_score = float(fold_scores.scores.mean())
        steps = steps_of(metric, predicted, mean_score, repeats=resampling.repeats)
        return replace(fold_scores, predicted=None, contributions=by_row, steps=steps, metric=metric)

    @cached_property
    def _files_by_variant(self) -> defaultdict[Variant | None, list[FitsFile]]:
        by_variant = defaultdict(list)
        for file in self.store.all_files():
            by_variant[file.variant].append(file)
        return by_variant

    def _measurements_in(self, files: Iterable[FitsFile], position: int) -> dict[int, dict[str, Array]]:
        by_split: dict[int, dict[str, Array]] = {}
        for file in files:
            arrays = self.store.arrays(file)
            for key in arrays:
                if key.startswith(f"{position}."):
                    _, split, name = key.split(".")
                    by_split.setdefault(int(split), {})[name] = arrays[key]
        return by_split

    def _scores_on_halves(self, position: int) -> Floats:
        """Average a model's scores within each half of the table: by halving, half and metric."""
        halves = [Variant(HALVES, number) for number in range(2 * HALVINGS)]
        means = [self.scores(position, half).mean(axis=0) for half in halves]
        return np.reshape(means, (HALVINGS, 2, -1))


@dataclass(frozen=True)
class SearchFailures:
    """How often a model's search met candidates that it could not fit or score."""

    folds: int
    """The number of outer folds in which it met any."""
    most_candidates: int
    """The largest number of them in one fold."""
    example: int
    """The position of one of them."""
    folds_without_choice: int
    """The number of outer folds in which no candidate had a score."""


@dataclass(frozen=True)
class ModelSummary:
    """One model's part of the result, with what comparisons and findings need besides."""

    result: ModelResult
    fold_scores: dict[str, FoldScores]
    """By metric."""
    unconverged: int
    search_failures: SearchFailures | None
    variation_left: float | None
    seconds: float
    """The median time of a fit."""
