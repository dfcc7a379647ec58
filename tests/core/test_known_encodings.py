"""A caller's encoders give the matrices of a new fit in every fold, though they are fitted in few."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from foldwise.core.fitting.known_encodings import KnownEncodings
from foldwise.core.models.libraries.tree import Importable, Node

NODE = Node(Importable("sklearn.compose", "ColumnTransformer"))
CATEGORIES = ["even", "rare", "count"]
ENCODERS = {
    "sparse": OneHotEncoder(handle_unknown="ignore"),
    "dropping": OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False, dtype=np.float32),
    "strict": OneHotEncoder(),
    "counting": OneHotEncoder(handle_unknown="ignore", min_frequency=18),
    "ordinal": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    "imputed": make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
}


def table():
    """The commonest level of `even` differs between folds, and a third of them lack a level of `rare`."""
    rng = np.random.default_rng(0)
    columns = {
        "amount": rng.normal(size=60),
        "even": ["a", "b"] * 27 + [np.nan] * 6,
        "rare": ["odd"] + ["usual"] * 59,
        "count": rng.integers(3, size=60),
    }
    # Rows without a target leave gaps in the index.
    return pd.DataFrame(columns, index=np.arange(60) * 2)


def outcome(run):
    try:
        return run()
    except ValueError as error:
        return str(error)


def described(matrix):
    dense = matrix.toarray() if sparse.issparse(matrix) else matrix
    return type(matrix), dense.dtype, dense.strides, dense.tobytes()


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("name", ENCODERS)
def test_every_fold_gets_the_matrices_or_the_error_of_a_new_fit(name):
    frame = table()
    step = make_column_transformer((StandardScaler(), ["amount"]), (ENCODERS[name], CATEGORIES), sparse_threshold=0.6)
    known = KnownEncodings(frame)

    for train, test in RepeatedKFold(n_splits=3, n_repeats=3, random_state=0).split(frame):
        sides = frame.take(train), frame.take(test)

        def at_home(train=sides[0], test=sides[1]):
            fitted = clone(step)
            matrices = fitted.fit_transform(train), fitted.transform(test), fitted.transform(test[::-1])
            return [described(matrix) for matrix in matrices]

        def here(train=sides[0], test=sides[1]):
            fitted = clone(step)
            matrices = known.fit_and_transform(fitted, NODE, train, test, None)
            # Afterwards the step takes rows that are not the table's.
            other_rows = test[::-1].reset_index(drop=True)
            return [described(matrix) for matrix in (*matrices, fitted.transform(other_rows))]

        assert outcome(here) == outcome(at_home)
    assert (known.kept_cells > 0) == (name != "counting")
