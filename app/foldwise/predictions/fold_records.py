"""Encodes the results of folds as rows of the folds table."""

from collections.abc import Iterable

from pydantic_core import to_json

from foldwise.core.experiment.scoring import FoldResult
from foldwise.work.records import FoldRecord


def fold_records(folds: Iterable[FoldResult]) -> list[FoldRecord]:
    return [_record_of(fold) for fold in folds]


def _record_of(fold: FoldResult) -> FoldRecord:
    balance = fold.balance
    return FoldRecord(
        position=fold.position,
        repeat=balance.repeat,
        fold=balance.fold,
        status=fold.status,
        train_size=balance.train_size,
        test_size=balance.test_size,
        fit_seconds=fold.fit_seconds,
        reused=fold.reused,
        scores=to_json(fold.scores).decode(),
        reasons=_json_or_null(fold.reasons or None),
        class_shares=_json_or_null(balance.class_shares),
        best_params=_json_or_null(fold.best_params),
        name=balance.name,
        threshold=fold.threshold,
    )


def _json_or_null(value: object) -> str | None:
    return None if value is None else to_json(value).decode()
