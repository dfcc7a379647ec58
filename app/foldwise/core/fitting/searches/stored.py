"""Packs inner fits into arrays for a file, and unpacks them.

`index` has a row for each fit: its split, inner fold and candidate, and the lengths of its influence and counts.
`values` lays the fits end to end: score, seconds, influence, counts. `failed` says which step failed, if any.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from foldwise.core.data.arrays import Array
from foldwise.core.fitting.models import NOTHING, Failed, InnerFit, InnerFits


def to_arrays(position: int, by_split: Mapping[int, InnerFits]) -> dict[str, Array]:
    index = []
    values = [NOTHING]
    failed = []
    for split, fits in by_split.items():
        for (inner_fold, candidate), fit in fits.items():
            index.append((split, inner_fold, candidate, len(fit.influence), len(fit.counts)))
            values += [np.array([fit.score, fit.seconds]), fit.influence, fit.counts]
            failed.append(fit.failed)
    return {
        f"{position}.index": np.array(index),
        f"{position}.values": np.concatenate(values),
        f"{position}.failed": np.array(failed, dtype=np.int8),
    }


def from_arrays(arrays: Mapping[str, Array], position: int) -> Iterator[tuple[int, tuple[int, int], InnerFit]]:
    """Yield each fit with its split, and with its inner fold and candidate."""
    index = arrays[f"{position}.index"].tolist()
    values = arrays[f"{position}.values"]
    # Older files hold no failures.
    failures = arrays.get(f"{position}.failed", np.zeros(len(index), dtype=np.int8)).tolist()

    start = 0
    for (split, inner_fold, candidate, influence_size, counts_size), failed in zip(index, failures, strict=True):
        influence_start = start + 2
        counts_start = influence_start + influence_size
        end = counts_start + counts_size
        score, seconds = values[start:influence_start]
        influence = values[influence_start:counts_start]
        counts = values[counts_start:end]
        yield split, (inner_fold, candidate), InnerFit(score, seconds, influence, counts, Failed(failed))
        start = end
