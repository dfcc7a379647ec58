"""Carries a unit to `core`, inside the fit process: opens its stored files, and stores what comes out.

It never touches the database.
"""

from functools import lru_cache
from pathlib import PurePath
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.core.data.arrays import pack
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.units import FittingUnit, FitUnit, PlanUnit, SummaryUnit
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.search_jobs import SearchStep
from foldwise.core.planning.planner import next_stage
from foldwise.core.results.prediction_sample import draw_prediction_sample
from foldwise.core.results.result import summarise
from foldwise.core.run_unit import RunOptions, UnitInputs, run_unit
from foldwise.infra.blobs import open_blobs, read
from foldwise.infra.settings import Settings
from foldwise.predictions.fold_records import fold_records
from foldwise.predictions.store import EvaluationStore, store_plan
from foldwise.work.files import fitted_model_key, prediction_sample_key, search_folder_key
from foldwise.work.records import LONGEST_UNIT_SECONDS, Fitted, NextStage, ReusedFits
from foldwise_client.schemas.results import Result
from foldwise_workers.fit_status import FitStatus
from foldwise_workers.messages import Assignment
from foldwise_workers.recent import KEPT_EXPERIMENTS, RecentInputs

# The array in a stored file that says whether its fits were made with shortcuts on.
SHORTCUTS = "shortcuts"


class Runner:
    """Does one assignment after another."""

    def __init__(self, settings: Settings, fit_status: FitStatus) -> None:
        self._settings = settings
        self._blobs = open_blobs(settings)
        self._fit_status = fit_status
        self._thread_limit = 1
        self._recent = RecentInputs()
        self._search_step = lru_cache(KEPT_EXPERIMENTS)(self._read_search_step)

    def run(self, assignment: Assignment) -> Fitted | NextStage | Result:
        evaluation = assignment.evaluation
        store = EvaluationStore(self._blobs, evaluation, assignment.files)
        self._recent.share_table(store)
        predictions = Predictions(self._recent.experiment(store), store, evaluation.dropped)

        unit = assignment.unit
        if isinstance(unit, PlanUnit):
            return self._plan(assignment, predictions)
        if isinstance(unit, SummaryUnit):
            return self._summarise(assignment, predictions)
        assert isinstance(unit, FittingUnit), "Supplied predictions are never queued."
        return self._fit(assignment, unit, store)

    def _fit(self, assignment: Assignment, unit: FittingUnit, store: EvaluationStore) -> Fitted:
        experiment = self._recent.experiment(store)
        features = self._recent.features(store, experiment)

        # The queue sizes later units by this time, so loading the table does not count.
        started = perf_counter()
        reused = {}
        if isinstance(unit, FitUnit):
            for position, earlier in assignment.reused.items():
                reused[position] = self._copy_fits(store, earlier, unit.splits)

        inputs = UnitInputs(
            experiment=experiment,
            features=features,
            store=store,
            excluded=[*assignment.failures, *assignment.evaluation.dropped],
            search_step=self._search_step(assignment.search_step_key),
            reused=reused,
            crashed=assignment.crashed,
        )
        options = RunOptions(
            shortcuts=self._settings.shortcuts,
            seconds=2 * LONGEST_UNIT_SECONDS,
            announce=self._fit_status.announce,
            threads=self._use_threads,
        )
        result = run_unit(unit, inputs, options)
        folds = fold_records(result.folds)
        seconds = perf_counter() - started

        arrays = result.arrays | {SHORTCUTS: np.array(self._settings.shortcuts)}
        file = pack(arrays)
        self._blobs.write(assignment.key, file)
        stored_bytes = len(file)
        if result.fitted_model is not None:
            self._blobs.write(fitted_model_key(assignment.key), result.fitted_model)
            stored_bytes += len(result.fitted_model)
        return Fitted(
            done=result.done,
            positions=result.positions,
            failures=result.failures,
            folds=folds,
            fits_reused=result.fits_reused,
            fits_run=result.fits_run,
            seconds=seconds,
            stored_bytes=stored_bytes,
        )

    def _plan(self, assignment: Assignment, predictions: Predictions) -> NextStage:
        evaluation = assignment.evaluation
        reusable = {position: earlier.splits for position, earlier in assignment.reused.items()}
        stage = next_stage(predictions, assignment.failures, reusable)
        if stage is None:
            return NextStage(units=[])

        answer = NextStage(units=stage.units, added_splits=stage.added_splits, dropped=dict(stage.dropped))
        if stage.search_step.jobs or stage.search_step.decisions:
            answer.search_step_key = f"{search_folder_key(evaluation.id)}/{PurePath(assignment.key).stem}.json"
            self._blobs.write(answer.search_step_key, stage.search_step.model_dump_json().encode())
        if stage.experiment.plan.size > predictions.experiment.plan.size:
            answer.plan = store_plan(self._blobs, stage.experiment, evaluation.content, assignment.key)
        return answer

    def _summarise(self, assignment: Assignment, predictions: Predictions) -> Result:
        evaluation = assignment.evaluation
        self._recent.make_room()

        unfinished = {*assignment.failures, *evaluation.dropped}
        finished = [position for position in range(len(evaluation.request.models)) if position not in unfinished]
        sample = draw_prediction_sample(predictions, finished)
        self._blobs.write(prediction_sample_key(evaluation.id), pack(sample))

        return summarise(predictions, predictions.store.table, assignment.failures, assignment.history)

    def _copy_fits(self, store: EvaluationStore, earlier: ReusedFits, splits: range) -> dict[int, Fits]:
        """Load the fits that an earlier evaluation has of these splits, by their first split."""
        fits_by_start = {}
        for file in earlier.files:
            try:
                arrays = store.arrays(file)
            except FileNotFoundError:
                # The earlier evaluation was deleted meanwhile, so these splits are fitted afresh.
                continue
            if not self._settings.shortcuts and arrays.get(SHORTCUTS, True):
                continue

            start = max(file.splits.start, splits.start)
            stop = min(file.splits.stop, splits.stop, earlier.source.splits)
            fits = Fits.from_arrays(arrays, earlier.source.position)
            fits = fits.cut(start - file.splits.start, stop - file.splits.start)
            fits.records["reused"] = True
            fits_by_start[start] = fits
        return fits_by_start

    def _read_search_step(self, key: str | None) -> SearchStep:
        if key is None:
            return SearchStep()
        return SearchStep.model_validate_json(read(self._blobs, key))

    def _use_threads(self, wanted: bool) -> int:
        """Let the libraries use the idle cores if they are wanted, or else one. Return how many that is."""
        threads = self._fit_status.threads if wanted else 1
        if threads != self._thread_limit:
            threadpool_limits(threads)
            self._thread_limit = threads
        return threads
