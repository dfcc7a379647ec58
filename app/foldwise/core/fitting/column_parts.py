"""Runs a caller's `ColumnTransformer` part by part, and gives exactly the matrices that it would give.

The library selects the columns again in each fold, from a copy of the fold's rows, and that takes longer than most
parts do. Here the columns are selected once, and encoders go to `known_encodings.py`. Every other part is fitted by its
own `fit_transform`. Whatever is unusual is left to the library, and so is every error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from foldwise.core.data.arrays import Ints
from foldwise.core.fitting.known_encodings import KnownEncodings, is_class
from foldwise.core.models.libraries.tree import Node, nodes

# A list of names selects a data frame. One name selects a single column, as a text vectoriser takes it.
Selection = list[str] | str
REMAINDER = "remainder"


class ColumnParts:
    """Runs the `ColumnTransformer`s of callers' pipelines on one data frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._selections: dict[tuple[str, tuple[str, ...]], dict[str, Selection]] = {}
        self.known_encodings = KnownEncodings(frame)

    def fit_and_transform(
        self, step: Any, node: Node, features: tuple[str, ...], train: Ints, test: Ints, y: Any
    ) -> tuple[Any, Any] | None:
        """Give the training and test matrices of an unfitted step, which was built from `node` and gets `features`.

        Give None if the library must run the step, which must then be built again.
        """
        if not _is_plain_column_transformer(step, node):
            return None
        parts = {name: part for name, part, _ in step.transformers} | {REMAINDER: step.remainder}

        try:
            train_blocks = []
            test_blocks = []
            for name, selection in self._selections_of(step, node, features).items():
                if parts[name] != "drop":
                    train_block, test_block = self._run_part(parts[name], (node.key, name), selection, train, test, y)
                    train_blocks.append(train_block)
                    test_blocks.append(test_block)

            if not train_blocks or not all(map(_is_plain_block, [*train_blocks, *test_blocks])):
                return None
            stack = _stack_sparse if _is_sparse_enough(train_blocks, step.sparse_threshold) else _stack_dense
            return stack(train_blocks), stack(test_blocks)
        except MemoryError:
            raise
        except Exception:
            return None

    def _selections_of(self, step: Any, node: Node, features: tuple[str, ...]) -> dict[str, Selection]:
        """Give each part's columns, in the order of the output. A part that gets no column is left out."""
        key = (node.key, features)
        if key not in self._selections:
            self._selections[key] = _select(step, self._frame[list(features)].iloc[:1])
        return self._selections[key]

    def _run_part(
        self, part: Any, part_key: tuple[str, str], selection: Selection, train: Ints, test: Ints, y: Any
    ) -> tuple[Any, Any]:
        if isinstance(selection, list) and self.known_encodings.can_encode(part, selection):
            return self.known_encodings.encode(part, part_key, selection, train, test)

        columns = self._frame[selection]
        train_rows = columns.take(train)
        test_rows = columns.take(test)
        if part == "passthrough":
            return train_rows, test_rows
        return part.fit_transform(train_rows, y), part.transform(test_rows)


def _is_plain_column_transformer(step: Any, node: Node) -> bool:
    """Say whether the step is a `ColumnTransformer` that gives unweighted arrays, and selects by names and types."""
    if not is_class(step, "ColumnTransformer") or step.transformer_weights:
        return False
    selectors = [columns for _, _, columns in step.transformers if callable(columns)]
    selects_by_name_or_type = all(is_class(selector, "make_column_selector") for selector in selectors)
    return selects_by_name_or_type and not any(inner.gives_frames for inner in nodes(node))


def _select(step: Any, first_row: Any) -> dict[str, Selection]:
    """Have the library select each part's columns, with a copy of the step whose parts do nothing.

    It raises ValueError for a selection that the library may refuse later on.
    """
    idle_parts = [(name, "drop", columns) for name, _, columns in step.transformers]
    idle_step = type(step)(idle_parts).fit(first_row)

    selections: dict[str, Selection] = {}
    for name, _, columns in idle_step.transformers_:
        selected = _safe_indexing(first_row, columns, axis=1)
        if selected.ndim == 1:
            selections[name] = selected.name
        elif selected.columns.has_duplicates or (selected.empty and isinstance(columns, slice)):
            raise ValueError(f"The part {name} gets a column twice, or an empty slice.")
        elif not selected.empty:
            selections[name] = selected.columns.tolist()
    return selections


def _is_plain_block(block: Any) -> bool:
    """Say whether a part's output is a matrix, or a data frame with numpy's types."""
    if getattr(block, "ndim", 0) != 2:
        return False
    if isinstance(block, np.ndarray) or sparse.issparse(block):
        return True
    return all(isinstance(dtype, np.dtype) for dtype in block.dtypes)


def _is_sparse_enough(blocks: Sequence[Any], threshold: float) -> bool:
    if not any(sparse.issparse(block) for block in blocks):
        return False
    # The size of a sparse matrix counts only its stored values.
    stored_values = sum(block.size for block in blocks)
    cells = sum(block.shape[0] * block.shape[1] for block in blocks)
    return bool(stored_values / cells < threshold)


def _stack_sparse(blocks: Sequence[Any]) -> Any:
    numeric_blocks = [check_array(block, accept_sparse=True, ensure_all_finite=False) for block in blocks]
    return sparse.hstack(numeric_blocks).tocsr()


def _stack_dense(blocks: Sequence[Any]) -> Any:
    return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])
