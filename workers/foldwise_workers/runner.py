"""Does a unit of work, inside the fit process. It reads and writes stored files, and never the database."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import PurePath
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.core.data.arrays import pack
from foldwise.core.data.conforming import JoinedTable, frame_like
from foldwise.core.experiment.experiment import Experiment, digest
from foldwise.core.experiment.variants import MAIN, SEARCH
from foldwise.core.fitting.features import Features, load_features
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.run import Failure, measure_splits, run_splits
from foldwise.core.fitting.searches import inner_fits
from foldwise.core.fitting.split import FitContext
from foldwise.core.fitting.tasks import Instructions, run_tasks
from foldwise.core.planning import planner
from foldwise.core.planning.studies import STUDIES, models_to_fit
from foldwise.core.results.analyses.analysis import Study, Work
from foldwise.core.results.prediction_sample import draw_prediction_sample
from foldwise.core.results.result import summarise
from foldwise.infra.blobs import open_blobs, read
from foldwise.infra.settings import Settings
from foldwise.predictions.scoring import failed_fold, score_fits
from foldwise.predictions.store import EvaluationStore, store_plan
from foldwise.work.files import prediction_sample_key, search_folder_key
from foldwise.work.queue import LONGEST_UNIT_SECONDS
from foldwise.work.records import Extended, Fitted, StoredEvaluation
from foldwise_client.schemas.requests import as_list
from foldwise_client.schemas.results import Result
from foldwise_workers.fit_status import FitStatus
from foldwise_workers.messages import Assignment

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
        self._instructions = lru_cache(KEPT_EXPERIMENTS)(self._read_instructions)

    def fit(self, assignment: Assignment) -> Fitted:
        main, unit = self._experiment(assignment.evaluation), assignment.unit
        features, started = self._load_features(assignment.evaluation, main), perf_counter()
        instructions, out = (
            self._instructions(unit.instructions),
            [*assignment.failures, *assignment.evaluation.dropped],
        )
        context = FitContext(features, main.targets, main.request.cv, self._settings.shortcuts, self._threads)
        if unit.variant.study == SEARCH:
            return self._search(assignment, context, main, instructions)
        study = STUDIES[unit.variant.study]
        experiment = study.variant(main, unit.variant.number)
        models = {
            at: replace(model, known=dict(self._reused(assignment, at)), decisions=instructions.decisions.get(at, {}))
            for at, model in models_to_fit(main, out).items()
        }
        context = replace(context, targets=experiment.targets)
        if study.has_own_work:
            with_test_rows = partial(self._with_test_rows, assignment.evaluation, main)
            return self._measure(assignment, study, Work(context, experiment.plan, models, with_test_rows), main)
        models = {at: model for at, model in models.items() if at not in assignment.lost}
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
            fits_run=context.tally["fits"],
            seconds=seconds,
        )

    def _search(
        self, assignment: Assignment, context: FitContext, main: Experiment, instructions: Instructions
    ) -> Fitted:
        unit, started = assignment.unit, perf_counter()
        tasks, models = instructions.tasks[unit.start : unit.stop], models_to_fit(main, assignment.failures)
        announce, seconds = self._fit_status.announce, 2 * LONGEST_UNIT_SECONDS
        done = run_tasks(context, main.plan, tasks, models, announce=announce, seconds=seconds)
        announce(None)
        arrays = {name: one for at, fits in done.fits.items() for name, one in inner_fits.to_arrays(at, fits).items()}
        self._blobs.write(assignment.key, pack(arrays))
        seconds, count = perf_counter() - started, context.tally["fits"]
        return Fitted(
            stop=unit.start + done.tasks,
            positions=list(done.fits),
            failures=done.failures,
            fits_run=count,
            seconds=seconds,
        )

    def _measure(self, assignment: Assignment, study: Study, work: Work, experiment: Experiment) -> Fitted:
        unit, started = assignment.unit, perf_counter()
        work = study.prepare(work, unit.variant.number)
        splits, arrays = measure_splits(
            work.context,
            work.plan,
            range(unit.start, unit.stop),
            {at: model for at, model in work.models.items() if at not in assignment.lost},
            partial(study.measure, experiment),
            announce=self._fit_status.announce,
            seconds=2 * LONGEST_UNIT_SECONDS,
        )
        self._fit_status.announce(None)
        for position in work.models.keys() & assignment.lost.keys():
            arrays |= {f"{position}.{split}.error": np.array(assignment.lost[position].message) for split in splits}
        self._blobs.write(assignment.key, pack(arrays))
        seconds, count = perf_counter() - started, work.context.tally["fits"]
        return Fitted(stop=splits.stop, positions=list(work.models), fits_run=count, seconds=seconds)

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
        reusable = {
            position: {
                index for file in one.files for index in range(file.unit.start, min(file.unit.stop, one.source.splits))
            }
            for position, one in assignment.reused.items()
        }
        done = planner.WorkDone(store.splits_done, store.inner_fits, reusable)
        if more := planner.next_units(store.predictions, failures, done):
            return self._extended(assignment, more, grown=more.experiment is not store.experiment)
        self._evict_features()
        living = [
            at for at in range(len(evaluation.request.models)) if at not in failures and at not in evaluation.dropped
        ]
        self._blobs.write(prediction_sample_key(evaluation.id), pack(draw_prediction_sample(store.predictions, living)))
        return summarise(store.predictions, store.table, failures, assignment.history)

    def _extended(self, assignment: Assignment, more: planner.MoreFits, *, grown: bool) -> Extended:
        evaluation, (first, *others) = assignment.evaluation, more.units
        if more.instructions:
            key = f"{search_folder_key(evaluation.id)}/{PurePath(assignment.key).stem}.json"
            self._blobs.write(key, more.instructions.model_dump_json().encode())
            first = replace(first, instructions=key)
        plan = store_plan(self._blobs, more.experiment, evaluation.content, assignment.key) if grown else None
        return Extended(plan=plan, units=[first, *others], added=more.added, dropped=dict(more.dropped))

    def _read_instructions(self, key: str | None) -> Instructions:
        return Instructions.model_validate_json(read(self._blobs, key)) if key else Instructions()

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
