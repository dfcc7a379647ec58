"""Spares a caller's `ColumnTransformer` from encoding the same categories again in each fold.

What an encoder learns depends only on which levels its training rows hold, and those are the same in most folds. So
the caller's own encoder is fitted once for each such set of levels, and encodes the whole table. A later fold with the
same levels takes its rows from that matrix. The matrices are exactly those that a new fit would give.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from foldwise.core.data.arrays import Ints
from foldwise.core.models.libraries.tree import Node, nodes

ENCODERS = ("OneHotEncoder", "OrdinalEncoder")
# The matrices that are kept for one table hold this many numbers at most.
KEPT_CELLS = 4_000_000

Key = tuple[object, ...]


@dataclass(frozen=True)
class _Encoding:
    encoder: Any
    """The caller's encoder, fitted."""
    matrix: Any
    """Its output for every row of the table. None if that cannot be used, so that each fold must be encoded itself."""


class KnownEncodings:
    """The encodings of one data frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._codes: dict[str, Ints] = {}
        self._encodings: dict[Key, _Encoding] = {}
        self._seen: set[int] = set()

    def fit_and_transform(self, step: Any, node: Node, train: Any, test: Any, y: Any) -> tuple[Any, Any]:
        """Fit a pipeline's first step, which was built from `node`, and transform both sides of a split."""
        if not _is_plain_column_transformer(step, node):
            return step.fit_transform(train, y), step.transform(test)

        parts = step.transformers
        step.transformers = []
        for name, part, columns in parts:
            stand_in = _StandIn(self, part, key=(node.key, name)) if _depends_only_on_levels(part) else part
            step.transformers.append((name, stand_in, columns))
        matrices = step.fit_transform(train, y), step.transform(test)

        # From here on the step is the library's alone, and can transform any rows.
        step.transformers = parts
        for position, (name, part, columns) in enumerate(step.transformers_):
            if isinstance(part, _StandIn):
                step.transformers_[position] = (name, part.encoder, columns)
        return matrices

    def encode(self, encoder: Any, part_key: Key, train: Any) -> tuple[_Encoding, Any]:
        """Give the encoding that these training rows lead to, and their matrix. A new encoding fits `encoder`."""
        rows = self.rows_of(train)
        has_imputer = _is_class(encoder, "Pipeline")
        learnt_by_column = [self._what_is_learnt(name, rows, with_commonest=has_imputer) for name in train.columns]
        key = (part_key, *learnt_by_column)
        if key in self._encodings:
            known = self._encodings[key]
            return known, known.matrix[rows]

        train_matrix = encoder.fit_transform(train)
        cells = train_matrix.size * len(self._frame) // len(rows)
        # With many rare levels no two folds agree, so the whole table is encoded only when a key comes again.
        is_worth_keeping = hash(key) in self._seen and cells <= KEPT_CELLS
        self._seen.add(hash(key))

        whole_matrix = self._encode_all(encoder, train.columns) if is_worth_keeping else None
        encoding = _Encoding(encoder, whole_matrix)
        if whole_matrix is not None:
            if cells + self.kept_cells > KEPT_CELLS:
                self._encodings.clear()
            self._encodings[key] = encoding
        return encoding, train_matrix

    def rows_of(self, part_of_frame: Any) -> Ints:
        """Find where some rows lie in the whole frame."""
        return np.asarray(self._frame.index.get_indexer(part_of_frame.index))

    @property
    def kept_cells(self) -> int:
        return sum(encoding.matrix.size for encoding in self._encodings.values())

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

    def _encode_all(self, encoder: Any, columns: Any) -> Any:
        try:
            matrix = encoder.transform(self._frame[columns])
        except ValueError:
            # The encoder refuses a level that it has not seen. That matters only if a test row has one.
            return None
        # Rows that are taken from a matrix are laid out row by row, and a model's rounding can depend on the layout.
        is_row_by_row = matrix.format == "csr" if sparse.issparse(matrix) else matrix.flags.c_contiguous
        return matrix if is_row_by_row else None


class _StandIn:
    """Takes an encoder's place while a `ColumnTransformer` is fitted."""

    def __init__(self, known: KnownEncodings, encoder: Any, *, key: Key) -> None:
        self._known = known
        self._key = key
        self._matrix: Any = None
        self.encoder = encoder

    def __sklearn_clone__(self) -> "_StandIn":
        return _StandIn(self._known, clone(self.encoder), key=self._key)

    def fit(self, rows: Any, y: Any = None) -> "_StandIn":
        self.fit_transform(rows)
        return self

    def fit_transform(self, rows: Any, y: Any = None) -> Any:
        if rows.ndim != 2:
            # The library has its own words for this mistake.
            return self.encoder.fit_transform(rows)

        encoding, matrix = self._known.encode(self.encoder, self._key, rows)
        self.encoder = encoding.encoder
        self._matrix = encoding.matrix
        return matrix

    def transform(self, rows: Any) -> Any:
        if self._matrix is None:
            return self.encoder.transform(rows)
        return self._matrix[self._known.rows_of(rows)]


def _is_plain_column_transformer(step: Any, node: Node) -> bool:
    """Say whether the step is a `ColumnTransformer` that gives arrays, and all of whose parts do."""
    return _is_class(step, "ColumnTransformer") and not any(inner.gives_frames for inner in nodes(node))


def _depends_only_on_levels(part: Any) -> bool:
    """Say whether the part is an encoder that counts no rows, alone or after an imputer of categories."""
    if _is_class(part, "Pipeline") and len(part.steps) == 2:
        imputer, encoder = (step for _, step in part.steps)
        return _fills_with_a_level(imputer) and _encodes_without_counting(encoder)
    return _encodes_without_counting(part)


def _fills_with_a_level(step: Any) -> bool:
    """Say whether the step replaces NaN by the commonest level, or by a constant."""
    if not _is_class(step, "SimpleImputer"):
        return False
    # `_what_is_learnt` would take any other marker of missing values for a level.
    looks_for_nan = isinstance(step.missing_values, float) and bool(np.isnan(step.missing_values))
    return looks_for_nan and step.strategy in ("most_frequent", "constant")


def _encodes_without_counting(step: Any) -> bool:
    is_encoder = any(_is_class(step, name) for name in ENCODERS)
    return is_encoder and step.min_frequency is None and step.max_categories is None


def _is_class(made: Any, name: str) -> bool:
    """Say whether the object is of exactly this class of scikit-learn's."""
    made_class = type(made)
    return made_class.__name__ == name and made_class.__module__.startswith("sklearn.")
