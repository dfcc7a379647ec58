"""Spares a caller's encoder from encoding the same categories again in each fold.

What an encoder learns depends only on which levels its training rows hold, and those are the same in most folds. So
the caller's own encoder is fitted once for each such set of levels, and encodes the whole table. A later fold with the
same levels takes its rows from that matrix. The matrices are exactly those that a new fit would give.
"""

from typing import Any

import numpy as np
from scipy import sparse

from foldwise.core.data.arrays import Ints

ENCODERS = ("OneHotEncoder", "OrdinalEncoder")
# The matrices that are kept for one table hold this many numbers at most.
KEPT_CELLS = 4_000_000

Key = tuple[object, ...]


class KnownEncodings:
    """The encodings of one data frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._codes: dict[str, Ints] = {}
        self._whole_matrices: dict[Key, Any] = {}
        # The size that a whole matrix would have, by the hash of each key that has come up.
        self._cells_of_seen: dict[int, int] = {}

    @property
    def kept_cells(self) -> int:
        return sum(matrix.size for matrix in self._whole_matrices.values())

    def can_encode(self, part: Any, names: list[str]) -> bool:
        """Say whether one fit of the part can serve every fold that holds the same levels of these columns."""
        if not _depends_only_on_levels(part):
            return False
        has_imputer = is_class(part, "Pipeline")
        return not (has_imputer and any(_changes_type_with_gaps(self._frame[name]) for name in names))

    def encode(self, encoder: Any, encoder_key: Key, names: list[str], train: Ints, test: Ints) -> tuple[Any, Any]:
        """Give what the unfitted encoder makes of these columns' training and test rows."""
        has_imputer = is_class(encoder, "Pipeline")
        learnt_by_column = [self._what_is_learnt(name, train, with_commonest=has_imputer) for name in names]
        key = (encoder_key, *learnt_by_column)

        # With many rare levels no two folds agree, so the whole table is encoded only when a key comes again.
        cells = self._cells_of_seen.get(hash(key))
        if key not in self._whole_matrices and cells is not None and cells <= KEPT_CELLS:
            self._keep(key, _encode_all(encoder, self._frame[names], train))
        if key in self._whole_matrices:
            whole_matrix = self._whole_matrices[key]
            return whole_matrix[train], whole_matrix[test]

        columns = self._frame[names]
        train_matrix = encoder.fit_transform(columns.take(train))
        self._cells_of_seen.setdefault(hash(key), train_matrix.size * len(columns) // len(train))
        return train_matrix, encoder.transform(columns.take(test))

    def _keep(self, key: Key, whole_matrix: Any) -> None:
        if whole_matrix is None:
            # It is not tried again.
            self._cells_of_seen[hash(key)] = KEPT_CELLS + 1
            return
        if whole_matrix.size + self.kept_cells > KEPT_CELLS:
            self._whole_matrices.clear()
        self._whole_matrices[key] = whole_matrix

    def _what_is_learnt(self, name: str, rows: Ints, *, with_commonest: bool) -> Key:
        """Say which of a column's levels the rows hold and, if an imputer could use it, which are the commonest."""
        if name not in self._codes:
            codes, _ = self._frame[name].factorize()
            # A missing value gets the code 0.
            self._codes[name] = codes + 1

        codes = self._codes[name]
        counts = np.bincount(codes[rows], minlength=2)
        levels = np.flatnonzero(counts).tobytes()
        has_missing_values = not codes.all()
        if not (with_commonest and has_missing_values):
            return name, levels
        level_counts = counts[1:]
        commonest = np.flatnonzero(level_counts == level_counts.max())
        return name, levels, commonest.tobytes()


def _changes_type_with_gaps(column: Any) -> bool:
    """Say whether rows of the column become integers or booleans only if they have no gap. An imputer minds that."""
    levels = getattr(column.dtype, "categories", None)
    return levels is not None and levels.dtype.kind in "iub" and bool(column.hasnans)


def _encode_all(encoder: Any, columns: Any, train: Ints) -> Any:
    """Fit the encoder on the training rows, and encode every row. Give None if that cannot serve the folds."""
    encoder.fit(columns.take(train))
    try:
        matrix = encoder.transform(columns)
    except ValueError:
        # The encoder refuses a level that it has not seen. That matters only if a test row has one.
        return None
    # Rows that are taken from a matrix are laid out row by row, and a model's rounding can depend on the layout.
    is_row_by_row = matrix.format == "csr" if sparse.issparse(matrix) else matrix.flags.c_contiguous
    return matrix if is_row_by_row else None


def _depends_only_on_levels(part: Any) -> bool:
    """Say whether the part is an encoder that counts no rows, alone or after an imputer of categories."""
    if is_class(part, "Pipeline") and len(part.steps) == 2:
        imputer, encoder = (step for _, step in part.steps)
        return _fills_with_a_level(imputer) and _encodes_without_counting(encoder)
    return _encodes_without_counting(part)


def _fills_with_a_level(step: Any) -> bool:
    """Say whether the step replaces NaN by the commonest level, or by a constant."""
    if not is_class(step, "SimpleImputer"):
        return False
    # `_what_is_learnt` would take any other marker of missing values for a level.
    looks_for_nan = isinstance(step.missing_values, float) and bool(np.isnan(step.missing_values))
    return looks_for_nan and step.strategy in ("most_frequent", "constant")


def _encodes_without_counting(step: Any) -> bool:
    is_encoder = any(is_class(step, name) for name in ENCODERS)
    return is_encoder and step.min_frequency is None and step.max_categories is None


def is_class(made: Any, name: str) -> bool:
    """Say whether the object is of exactly this class of scikit-learn's."""
    made_class = type(made)
    return made_class.__name__ == name and made_class.__module__.startswith("sklearn.")
