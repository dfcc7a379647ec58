"""Does a unit of work, inside the fit process. It reads and writes stored files, and never the database."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.core import planner
from foldwise.core.analyses.analysis import Study, Work
from foldwise.core.data.arrays import pack
from foldwise.core.data.conforming import JoinedTable, frame_like
from foldwise.core.engine.run import Failure, measure_splits, run_splits
from foldwise.core.engine.tuning import ModelToFit
from foldwise.core.experiment.experiment import Experiment, digest
from foldwise.core.experiment.variants import MAIN
from foldwise.core.fitting.features import Features, load_features
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.split import FitContext
from foldwise.core.scoring.metrics import METRICS
from foldwise.core.splitting.inner import InnerFolds
from foldwise.core.summary.prediction_sample import draw_prediction_sample
from foldwise.core.summary.result import summarise
from foldwise.infra.blobs import open_blobs
from foldwise.infra.settings import Settings
from foldwise.predictions.scoring import failed_fold, score_fits
from foldwise.predictions.store import EvaluationStore, store_plan
from foldwise.work.files import prediction_sample_key
from foldwise.work.queue import LONGEST_UNIT_SECONDS
from foldwise.work.records import Fitted, StoredEvaluation
from foldwise_client.schemas.requests import ChosenThreshold, as_list
from foldwise_client.schemas.results import Result
from foldwise_workers.fit_status import FitStatus
from foldwise_workers.messages import Assignment, Extended

# In a stored file: whether its fits were made with shortcuts on.
SHORTCUTS = "shortcuts"
KEPT_EXPERIMENTS = 8
# Besides the table in use.
KEPT_FEATURE_BYTES = 64 * 1024**2


class Runner:
    """Keeps recent plans and decoded tables, since an evaluation's units tend to follow one another."""

    def __init__(self, settings: Settings, fit_status: FitStatus) -> None:
        self._settings = settings
        self._blobs = open_blobs(settings)
        self._fit_status = fit_status
        self._thread_limit = 1
        self._experiments: dict[str, Experiment] = {}
        self._features: dict[str, Features] = {}

    def fit(self, assignment: Assignment) -> Fitted:
        main, unit = self._experiment(assignment.evaluation), assignment.unit
        features, started = self._load_features(assignment.evaluation, main), perf_counter()
        study = planner.STUDIES[unit.variant.study]
        experiment = study.variant(main, unit.variant.number)
        models = {
            position: ModelToFit(
                main.candidates[model.name],
                InnerFolds.of(model),
                dict(self._reused(assignment, position)),
                main.tuning_metric(model) if model.tune else None,
                METRICS[model.threshold.metric] if isinstance(model.threshold, ChosenThreshold) else model.threshold,
            )
            for position, model in enumerate(main.request.models)
            if not model.external and position not in assignment.failures
        }
        context = FitContext(features, experiment.targets, main.request.cv, self._settings.shortcuts, self._threads)
        if study.has_own_work:
            with_test_rows = partial(self._with_test_rows, assignment.evaluation, main)
            return self._measure(assignment, study, Work(context, experiment.plan, models, with_test_rows), main)
        splits, outcomes = run_splits(
            context,
            experiment.plan,
            range(unit.start, unit.stop),
            models,
            announce=self._fit_status.announce,
            seconds=2 * LONGEST_UNIT_SECONDS,
        )
        self._fit_status.announce(None)

        fits = {position: one for position, one in outcomes.items() if isinstance(one, Fits)}
        # A fit that fails in another variant leaves a hole in that analysis, not a failed model.
        is_main = unit.variant == MAIN
        failures = {position: one for position, one in outcomes.items() if isinstance(one, Failure) and is_main}
        scored = score_fits(experiment, splits, fits, rows=is_main, outputs=study.keeps_predictions)
        scored.folds.extend(failed_fold(main, position, one.split, one.reason) for position, one in failures.items())
        seconds = perf_counter() - started
        self._blobs.write(assignment.key, pack(scored.arrays | {SHORTCUTS: np.array(self._settings.shortcuts)}))
        return Fitted(
            stop=splits.stop,
            positions=list(fits),
            failures={position: one.reason for position, one in failures.items()},
            folds=scored.folds,
            reused=sum(int(one.records["reused"].sum()) for one in fits.values()),
            seconds=seconds,
        )

    def _measure(self, assignment: Assignment, study: Study, work: Work, experiment: Experiment) -> Fitted:
        unit, started = assignment.unit, perf_counter()
        work = study.prepare(work, unit.variant.number)
        splits, arrays = measure_splits(
            work.context,
            work.plan,
            range(unit.start, unit.stop),
            work.models,
            partial(study.measure, experiment),
            announce=self._fit_status.announce,
            seconds=2 * LONGEST_UNIT_SECONDS,
        )
        self._fit_status.announce(None)
        self._blobs.write(assignment.key, pack(arrays))
        seconds = perf_counter() - started
        return Fitted(stop=splits.stop, positions=list(work.models), failures={}, folds=[], reused=0, seconds=seconds)

    def _with_test_rows(self, evaluation: StoredEvaluation, experiment: Experiment) -> Features:
        store, features = EvaluationStore(self._blobs, evaluation), self._load_features(evaluation, experiment)
        if (test := store.test_table) is None:
            return features
        rows = np.concatenate([experiment.targets.rows, store.table.rows + np.arange(test.rows)])
        text = as_list(experiment.request.text)
        joined = load_features(JoinedTable(store.table, test), experiment.columns(framed=False), rows, text=text)
        framed = experiment.columns(framed=True)
        return replace(
            joined, frame=features.frame, test_frame=frame_like(test, store.table, framed) if framed else None
        )

    def summarise(self, assignment: Assignment) -> Extended | Result:
        evaluation, failures = assignment.evaluation, assignment.failures
        store = EvaluationStore(self._blobs, evaluation, assignment.files)
        store.experiment = self._experiment(evaluation)
        self._evict_features()
        if more := planner.next_units(store.predictions, failures):
            return Extended(
                plan=store_plan(self._blobs, more.experiment, evaluation.content, assignment.key), units=more.units
            )
        living = [position for position in range(len(evaluation.request.models)) if position not in failures]
        self._blobs.write(prediction_sample_key(evaluation.id), pack(draw_prediction_sample(store.predictions, living)))
        return summarise(store.predictions, store.table, failures, assignment.history)

    def _reused(self, assignment: Assignment, position: int) -> Iterator[tuple[int, Fits]]:
        """Earlier fits to copy, by their first split."""
        if (reused := assignment.reused.get(position)) is None:
            return
        store = EvaluationStore(self._blobs, assignment.evaluation)
        for file in reused.files:
            start, stop = (
                max(file.unit.start, assignment.unit.start),
                min(file.unit.stop, assignment.unit.stop, reused.source.splits),
            )
            # If the earlier evaluation was deleted meanwhile, these are fitted afresh.
            with suppress(FileNotFoundError):
                if self._settings.shortcuts or not store.arrays(file).get(SHORTCUTS, True):
                    fits = Fits.from_arrays(store.arrays(file), reused.source.position)
                    fits = fits.cut(start - file.unit.start, stop - file.unit.start)
                    fits.records["reused"] = True
                    yield start, fits

    def _experiment(self, evaluation: StoredEvaluation) -> Experiment:
        kept = self._experiments
        experiment = kept.pop(evaluation.plan_key, None) or EvaluationStore(self._blobs, evaluation).experiment
        while len(kept) >= (KEPT_EXPERIMENTS if experiment.targets.size < 100_000 else 1):
            del kept[next(iter(kept))]
        self._experiments[evaluation.plan_key] = experiment
        return experiment

    def _load_features(self, evaluation: StoredEvaluation, experiment: Experiment) -> Features:
        names, framed = experiment.columns(framed=False), experiment.columns(framed=True)
        text = as_list(experiment.request.text)
        key = digest(evaluation.request.dataset_id, experiment.request.target, names, framed, text)
        if key not in self._features:
            self._evict_features()
            self._features[key] = load_features(
                EvaluationStore(self._blobs, evaluation).table, names, experiment.targets.rows, text=text, framed=framed
            )
        return self._features[key]

    def _evict_features(self) -> None:
        def held() -> int:
            return sum(one.bytes for one in self._features.values())

        while len(self._features) >= KEPT_EXPERIMENTS or held() > KEPT_FEATURE_BYTES:
            del self._features[next(iter(self._features))]

    def _threads(self, wanted: bool) -> int:
        if (threads := self._fit_status.threads if wanted else 1) != self._thread_limit:
            threadpool_limits(threads)
            self._thread_limit = threads
        return threads
