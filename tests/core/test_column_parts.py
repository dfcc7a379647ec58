"""Run part by part, a caller's `ColumnTransformer` gives the library's matrices in every fold, to the last bit."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder

from foldwise.core.fitting.column_parts import ColumnParts
from foldwise.core.models.libraries.tree import Importable, Node

NODE = Node(Importable("sklearn.compose", "ColumnTransformer"))
CATEGORIES = ["even", "rare", "count"]
ONE_HOT = OneHotEncoder(handle_unknown="ignore")
ENCODERS = {
    "sparse": ONE_HOT,
    "dropping": OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False, dtype=np.float32),
    "strict": OneHotEncoder(),
    "counting": OneHotEncoder(handle_unknown="ignore", min_frequency=18),
    "ordinal": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    "imputed": make_pipeline(SimpleImputer(strategy="most_frequent"), ONE_HOT),
}
USUAL_STEPS = {
    "by type": make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (ONE_HOT, make_column_selector(dtype_exclude="number")),
        (StandardScaler(), make_column_selector("matches nothing")),
    ),
    "by position": make_column_transformer((PCA(), [5, 0]), (StandardScaler(), slice(5, 7)), (ONE_HOT, [-5])),
    "remainder passed": make_column_transformer(
        ("drop", ["words"]), (ONE_HOT, ["even", "rare"]), remainder="passthrough"
    ),
    "remainder scaled": make_column_transformer(("drop", ["words", *CATEGORIES]), remainder=StandardScaler()),
    "text": make_column_transformer((TfidfVectorizer(), "words"), ("passthrough", ["count"]), sparse_threshold=1),
    "with the target": make_column_transformer((TargetEncoder(cv=2, target_type="continuous"), ["even"])),
}
UNUSUAL_STEPS = {
    "weighted": make_column_transformer((ONE_HOT, ["even"])).set_params(transformer_weights={"onehotencoder": 2}),
    "no output": make_column_transformer(("drop", ["even"])),
    "one column to a scaler": make_column_transformer((StandardScaler(), "amount")),
    "one column passed": make_column_transformer(("passthrough", "amount")),
    "unknown column": make_column_transformer((StandardScaler(), ["absent"])),
    "empty slice": make_column_transformer((StandardScaler(), slice(9, None)), ("passthrough", ["age"])),
    "column passed twice": make_column_transformer(("passthrough", ["age", "age"])),
    "text passed": make_column_transformer(("passthrough", ["words"])),
}


def table():
    """The commonest level of `even` differs between folds, and a third of them lack a level of `rare`."""
    rng = np.random.default_rng(0)
    columns = {
        "amount": rng.normal(size=60),
        "even": ["a", "b"] * 27 + [np.nan] * 6,
        "rare": ["odd"] + ["usual"] * 59,
        "count": rng.integers(3, size=60),
        "words": pd.array([" ".join(rng.choice(["red", "green", "blue"], 2)) for _ in range(60)], dtype="string"),
        "size": rng.lognormal(size=60),
        "age": rng.uniform(18, 90, size=60),
    }
    # Rows without a target leave gaps in the index.
    return pd.DataFrame(columns, index=np.arange(60) * 2)


def described(matrices):
    if matrices is None:
        return None
    arrays = [matrix.toarray() if sparse.issparse(matrix) else matrix for matrix in matrices]
    return [*map(type, matrices), *((array.dtype, array.strides, array.tobytes()) for array in arrays)]


def at_home(step, frame, train, test, y):
    try:
        return step.fit_transform(frame.take(train), y), step.transform(frame.take(test))
    except ValueError:
        return None


def compare_folds(step, frame):
    """Gives the parts, and the number of folds in which the library raised no error."""
    parts = ColumnParts(frame)
    healthy_folds = 0
    for train, test in RepeatedKFold(n_splits=3, n_repeats=3, random_state=0).split(frame):
        y = frame.age.to_numpy()[train]
        np.random.seed(0)
        expected = at_home(clone(step), frame, train, test, y)
        np.random.seed(0)
        matrices = parts.fit_and_transform(clone(step), NODE, tuple(frame), train, test, y)

        assert described(matrices) == described(expected)
        healthy_folds += expected is not None
    return parts, healthy_folds


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_gives_the_matrices_of_a_new_fit_though_it_is_fitted_in_few_folds(name):
    step = make_column_transformer((StandardScaler(), ["amount"]), (ENCODERS[name], CATEGORIES), sparse_threshold=0.6)

    parts, healthy_folds = compare_folds(step, table())

    assert healthy_folds == (6 if name == "strict" else 9)
    assert (parts.known_encodings.kept_cells > 0) == (name != "counting")


def test_an_imputer_fails_on_the_folds_on_which_it_fails_at_home():
    """Test rows without a gap are integers, which cannot take the float that was learnt as the filling."""
    frame = table().assign(grade=pd.Categorical([None] * 3 + [1, 2, 3] * 19))
    step = make_column_transformer((make_pipeline(SimpleImputer(strategy="constant"), ONE_HOT), ["grade"]))

    _, healthy_folds = compare_folds(step, frame)

    assert 0 < healthy_folds < 9


@pytest.mark.parametrize("name", USUAL_STEPS)
def test_every_way_to_select_columns_gives_the_librarys_matrices(name):
    _, healthy_folds = compare_folds(USUAL_STEPS[name], table())

    assert healthy_folds == 9


@pytest.mark.parametrize("name", UNUSUAL_STEPS)
def test_an_unusual_or_wrong_step_is_left_to_the_library(name):
    frame = table()
    step = clone(UNUSUAL_STEPS[name])

    assert (
        ColumnParts(frame).fit_and_transform(step, NODE, tuple(frame), np.arange(40), np.arange(40, 60), None) is None
    )
