"""Does a task, inside the fit process. It reads and writes stored files, and never the database."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

from threadpoolctl import threadpool_limits

from foldwise.core.arrays import pack
from foldwise.core.fitting.candidates import candidates_of
from foldwise.core.fitting.engine import Failure, Learner, run_splits
from foldwise.core.fitting.features import Features, load_features
from foldwise.core.fitting.fits import Fits
from foldwise.core.fitting.fold import Problem
from foldwise.core.rounds import MAIN, Round
from foldwise.core.setup import Setup, digest
from foldwise.core.splitting.schemes import make_plan
from foldwise.core.splitting.studies import build_round
from foldwise.core.summary.excerpt import draw_excerpt
from foldwise.core.summary.result import repeats_wanted, summarise
from foldwise.evaluations.archive import Archive, plan_fields
from foldwise.evaluations.job import Job, excerpt_key
from foldwise.evaluations.queue import LONGEST_UNIT_SECONDS
from foldwise.evaluations.scoring import failed_fold, score_fits
from foldwise.infra.blobs import open_blobs
from foldwise.infra.settings import Settings
from foldwise_workers.board import Board
from foldwise_workers.tasks import Extended, FitTask, Fitted, Summarised, SummaryTask

KEPT_SETUPS = 8
# Besides the table in use.
KEPT_FEATURE_BYTES = 64 * 1024**2


class Computer:
    """Keeps recent plans and decoded tables, since a job's units tend to follow one another."""

    def __init__(self, settings: Settings, board: Board) -> None:
        self._settings = settings
        self._blobs = open_blobs(settings)
        self._board = board
        self._threads = 1
        self._setups: dict[str, Setup] = {}
        self._features: dict[str, Features] = {}

    def fit(self, task: FitTask) -> Fitted:
        base, which = self._setup(task.job), Round(task.study, task.round)
        features = self._load_features(task.job, base)
        started = perf_counter()
        setup = (
            base if which == MAIN else Setup(base.request, *build_round(which, base.request, base.sample, base.plan))
        )
        request = setup.request
        learners = {}
        for position in task.positions:
            model = request.models[position]
            known = dict(self._gifts(task, position))
            learners[position] = Learner(candidates_of(model, request), model.tune.folds if model.tune else None, known)

        problem = Problem(features, setup.sample, request.cv, self._settings.shortcuts, self._take_threads)
        splits, outcomes = run_splits(
            problem,
            setup.plan,
            range(task.start, task.stop),
            learners,
            setup.primary,
            announce=self._board.announce,
            seconds=2 * LONGEST_UNIT_SECONDS,
        )
        self._board.announce(None)
        fits = {position: one for position, one in outcomes.items() if isinstance(one, Fits)}
        # A fit that fails in an extra round leaves a hole in that analysis, not a failed model.
        failures = {position: one for position, one in outcomes.items() if isinstance(one, Failure) and which == MAIN}
        scored = score_fits(setup, splits, fits, rows=which == MAIN, outputs=which.study != "permutation")
        seconds = perf_counter() - started
        self._blobs.write(task.key, pack(scored.arrays))
        return Fitted(
            stop=splits.stop,
            positions=list(fits),
            failures={position: one.reason for position, one in failures.items()},
            folds=scored.folds
            + [failed_fold(setup, position, one.split, one.reason) for position, one in failures.items()],
            reused=sum(int(one.records["reused"].sum()) for one in fits.values()),
            seconds=seconds,
        )

    def summarise(self, task: SummaryTask) -> Extended | Summarised:
        archive = Archive(self._blobs, task.job, task.pieces, setup=self._setup(task.job))
        setup = archive.setup
        self._evict_features()
        if (repeats := repeats_wanted(archive.record, task.failures)) > setup.plan.repeats:
            plan = make_plan(
                setup.sample, setup.request.cv.model_copy(update={"repeats": repeats}), extending=setup.plan
            )
            if plan.size > setup.plan.size:
                self._blobs.write(task.key, plan.to_bytes())
                fields = plan_fields(replace(setup, plan=plan), task.job.content, task.key)
                return Extended(fields=fields, start=setup.plan.size, stop=plan.size)
        living = [position for position in range(len(setup.request.models)) if position not in task.failures]
        self._blobs.write(excerpt_key(task.job.evaluation_id), pack(draw_excerpt(archive.record, living)))
        return Summarised(result=summarise(archive.record, archive.table, task.failures, task.history))

    def _gifts(self, task: FitTask, position: int) -> Iterator[tuple[int, Fits]]:
        if (gift := task.gifts.get(position)) is None:
            return
        donor = Archive(self._blobs, task.job)
        for piece in gift.pieces:
            start, stop = max(piece.start, task.start), min(piece.stop, task.stop, gift.stop)
            # If the donor was deleted meanwhile, these are fitted afresh.
            with suppress(FileNotFoundError):
                fits = donor.piece_fits(piece, gift.position).cut(start - piece.start, stop - piece.start)
                fits.records["reused"] = True
                yield start, fits

    def _setup(self, job: Job) -> Setup:
        setup = self._setups.pop(job.plan_key, None) or Archive(self._blobs, job).setup
        while self._setups and len(self._setups) >= (KEPT_SETUPS if setup.sample.size < 100_000 else 1):
            del self._setups[next(iter(self._setups))]
        self._setups[job.plan_key] = setup
        return setup

    def _load_features(self, job: Job, setup: Setup) -> Features:
        key = digest(job.request["dataset_id"], setup.request.target, setup.features)
        if key not in self._features:
            self._evict_features()
            self._features[key] = load_features(Archive(self._blobs, job).table, setup.features, setup.sample.rows)
        return self._features[key]

    def _evict_features(self) -> None:
        def held() -> int:
            return sum(one.numbers.nbytes + one.categories.nbytes for one in self._features.values())

        while len(self._features) >= KEPT_SETUPS or held() > KEPT_FEATURE_BYTES:
            del self._features[next(iter(self._features))]

    def _take_threads(self) -> int:
        if (threads := self._board.threads) != self._threads:
            threadpool_limits(threads)
            self._threads = threads
        return threads
