"""Opens what an evaluation has in the blob store. An archive needs no database, so a fit process can use one."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from foldwise.core.arrays import Array, Floats, unpack
from foldwise.core.fitting.fits import Fits
from foldwise.core.rounds import MAIN, Round
from foldwise.core.sample import load_sample
from foldwise.core.setup import Setup
from foldwise.core.splitting.plan import Plan
from foldwise.core.summary.record import Record
from foldwise.core.table import Table
from foldwise.datasets.files import table_key
from foldwise.evaluations.job import Job, Piece
from foldwise.evaluations.stored import job_of, pieces_of
from foldwise.evaluations.tables import EvaluationRow
from foldwise.infra.blobs import Blobs, read
from foldwise.schemas.common import Finding
from foldwise.schemas.filled import FilledRequest
from foldwise.schemas.reading import Column

# Small stored files are kept while one archive is in use, since each model reads them in turn.
KEPT_BYTES = 64 * 1024**2


def open_table(blobs: Blobs, dataset_id: str, columns: list[Any], findings: list[Any]) -> Table:
    profile = [Column(**column) for column in columns], [Finding(**finding) for finding in findings]
    return Table(blobs.open(table_key(dataset_id)), *profile)


class Archive:
    def __init__(
        self, blobs: Blobs, job: Job, pieces: list[Piece] | None = None, *, setup: Setup | None = None
    ) -> None:
        self.job = job
        self._blobs = blobs
        self._setup = setup
        self._pieces: dict[Round, list[Piece]] = {}
        for piece in sorted(pieces or [], key=lambda piece: piece.start):
            self._pieces.setdefault(Round(piece.study, piece.round), []).append(piece)
        self._kept: dict[str, Mapping[str, Array]] = {}
        self._room = KEPT_BYTES

    @cached_property
    def table(self) -> Table:
        return open_table(self._blobs, self.job.request["dataset_id"], self.job.columns, self.job.findings)

    @cached_property
    def setup(self) -> Setup:
        if self._setup is not None:
            return self._setup
        request = FilledRequest.model_validate(self.job.request)
        return Setup(
            request,
            load_sample(self.table, request),
            Plan.from_bytes(read(self._blobs, self.job.plan_key)),
            tuple(self.job.inferred),
        )

    @cached_property
    def record(self) -> Record:
        return Record(self.setup, self.fits, self.scores)

    def pieces(self, position: int, which: Round = MAIN) -> list[Piece]:
        return [piece for piece in self._pieces.get(which, []) if position in piece.positions]

    def piece_fits(self, piece: Piece, position: int) -> Fits:
        return Fits.from_arrays(self._arrays(piece.key), position)

    def fits(self, position: int) -> Fits:
        return Fits.join([self.piece_fits(piece, position) for piece in self.pieces(position)])

    def scores(self, position: int, which: Round = MAIN) -> Floats:
        """Splits by metrics; NaN where a score is undefined or a fit of an extra round failed."""
        scores = np.full((self.setup.rounds[which], len(self.setup.request.metrics)), np.nan)
        for piece in self.pieces(position, which):
            scores[piece.start : piece.stop] = self._arrays(piece.key)[f"{position}.scores"]
        return scores

    def _arrays(self, key: str) -> Mapping[str, Array]:
        if key in self._kept:
            return self._kept[key]
        data = read(self._blobs, key)
        arrays = unpack(data)
        if len(data) <= self._room:
            self._kept[key], self._room = arrays, self._room - len(data)
        return arrays


def archive_of(db: Session, blobs: Blobs, row: EvaluationRow) -> Archive:
    """It reads no file until asked, so the transaction can end first."""
    return Archive(blobs, job_of(db, row), pieces_of(db, row.id))


def plan_fields(setup: Setup, content: str, key: str) -> dict[str, Any]:
    summary = setup.summary(content)
    return {
        "plan": summary.model_dump(),
        "plan_key": key,
        "fingerprint": summary.fingerprint,
        "partitions": setup.partitions,
    }
