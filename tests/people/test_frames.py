"""A frame comes back as it went up, and an `External` model gets it as its caller had it."""

import pickle
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import foldwise
from tests.support.tables import mixed_table

TEXTS = ["", " ", "NA", "null", "Yes", "yes ", "250.1", "250.10", "caf\u00e9", "cafe\u0301", "=1", "a\nb", "?"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
CV = {"folds": 3, "repeats": 2}


def random_values(rng, rows):
    """By kind, lists that begin with a value and may hold None. A text column always holds a word."""

    def drawn(values, first=None):
        cells = [None if rng.random() < 0.2 else values[rng.integers(len(values))] for _ in range(rows - 1)]
        return [values[0] if first is None else first, *cells]

    moments = [datetime(1950, 1, 1) + timedelta(seconds=int(one)) for one in rng.integers(4 * 10**9, size=9)]
    return {
        "integer": drawn(rng.integers(0, 120, 9).tolist()),
        "long": drawn([2**62 + 1, -(2**62), 5]),
        "float": drawn([*rng.normal(size=9).tolist(), 1.0, float("inf")]),
        "boolean": drawn([True, False]),
        "text": drawn(TEXTS, "word"),
        "moment": drawn(moments),
        "date": drawn([date(9999, 12, 31), *(one.date() for one in moments)]),
        "time": drawn([one.time() for one in moments]),
        "duration": drawn([one - moments[0] for one in moments]),
        "decimal": drawn([Decimal("1.50"), Decimal("-20.25")]),
    }


def pandas_columns(rng, rows):
    of = random_values(rng, rows)
    moments, whole = pd.Series(of["moment"], dtype="M8[us]"), rng.integers(0, 120, rows)
    levels = list(rng.permutation([*TEXTS, "word", "unused"]))
    return [
        *(pd.Series(whole, dtype=kind) for kind in [*INTEGERS, "bool"]),
        *(pd.Series(of["integer"], dtype=kind.title().replace("Uint", "UInt")) for kind in INTEGERS),
        *(pd.Series(of["float"], dtype=kind) for kind in ("f2", "f4", "f8", "Float32", "Float64", "double[pyarrow]")),
        *(pd.Series(of["text"], dtype=kind) for kind in ("str", "string", "object")),
        pd.Series(of["text"], dtype="str").astype(object),
        *(pd.Series(of[kind], dtype=object) for kind in ("boolean", "date", "time", "decimal")),
        pd.Series(of["boolean"], dtype="boolean"),
        pd.Series(of["long"], dtype="Int64"),
        *(moments.dt.as_unit(unit) for unit in ("s", "ms", "us")),
        moments.dt.as_unit("ns") + pd.Timedelta(7, "ns"),
        moments.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        *(pd.Series(of["duration"], dtype=f"m8[{unit}]") for unit in ("s", "ns")),
        *(pd.Series(pd.Categorical(of["text"], levels, ordered=ordered)) for ordered in (True, False)),
        pd.Series(pd.Categorical(of["integer"], list(rng.permutation(130)), ordered=True)),
        *(pd.Series(pd.Categorical(values)) for values in (whole / 4, whole > 60, moments)),
    ]


def polars_columns(rng, rows):
    of = random_values(rng, rows)
    kinds = {
        "integer": [getattr(pl, name.title().replace("Uint", "UInt")) for name in INTEGERS],
        "long": [pl.Int64],
        "float": [pl.Float32, pl.Float64],
        "boolean": [pl.Boolean],
        "text": [pl.String, pl.Categorical, pl.Enum(list(rng.permutation([*TEXTS, "word", "unused"])))],
        "moment": [pl.Datetime("ms"), pl.Datetime("ns"), pl.Datetime("us", "Europe/Paris")],
        "date": [pl.Date],
        "time": [pl.Time],
        "duration": [pl.Duration("ms"), pl.Duration("ns")],
        "decimal": [pl.Decimal(10, 2)],
    }
    typed = [pl.Series(of[kind], dtype=dtype) for kind, dtypes in kinds.items() for dtype in dtypes]
    return [*typed, pl.Series([None] * rows), pl.Series([float("nan"), None] + [1.0] * (rows - 2))]


@pytest.mark.parametrize("seed", range(5))
def test_a_pandas_frame_comes_back_the_same(client, seed):
    rng = np.random.default_rng(seed)
    columns = pandas_columns(rng, rng.integers(2, 40))
    frame = pd.DataFrame({f"c{place}": columns[place] for place in rng.permutation(len(columns))})

    pd.testing.assert_frame_equal(client.data(client.upload(frame)).drop(columns="row"), frame, check_exact=True)


@pytest.mark.parametrize("seed", range(5))
def test_a_polars_frame_comes_back_the_same(embedded, seed):
    rng = np.random.default_rng(seed)
    columns = polars_columns(rng, rng.integers(2, 40))
    frame = pl.DataFrame({f"c{place}": columns[place] for place in rng.permutation(len(columns))})

    with foldwise.Client(embedded.url, frames="polars") as client:
        polars.testing.assert_frame_equal(client.data(client.upload(frame)).drop("row"), frame, check_exact=True)


def test_a_column_of_any_type_can_be_a_feature(client):
    columns = pandas_columns(np.random.default_rng(0), 60)
    frame = pd.DataFrame(dict(enumerate(columns))).assign(y=[True, False] * 30, bins=pd.cut(np.arange(60), 3))
    finite = client.upload(frame, missing_values=["inf"])

    evaluation = client.evaluate(finite, "y", models=["GaussianNB"], cv=CV)

    assert len(evaluation.request["features"]) == len(columns) + 1 and evaluation.plan.labels == ["false", "true"]


def plain_loop(client, evaluation, model, features, target, metrics, groups=None):
    """The fold scores, with a row for each fold and a column for each metric."""
    scores = []
    for _, fold in client.splits(evaluation, train=True).groupby(["repeat", "fold"]):
        train, test = (fold.row[fold.role == role] for role in ("train", "test"))
        model.fit(features.iloc[train], target.iloc[train], **{} if groups is None else {"groups": groups.iloc[train]})
        scores.append([get_scorer(metric)(model, features.iloc[test], target.iloc[test]) for metric in metrics])
    return np.array(scores)


@pytest.mark.parametrize("labels", [(False, True), ("", "NA"), (" a", "b "), (3, 7)])
def test_an_external_model_gets_the_callers_types_and_scores_as_in_a_plain_loop(client, labels):
    frame = mixed_table(5, 150, gaps=False).astype({"colour": "category", "b": "float32"})
    frame = frame.assign(
        note=np.where(frame.a > 0, "", "NA"), y=frame.y.map(dict(zip(["no", "yes"], labels, strict=True)))
    )
    columns = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include=["category", "str"])),
        ("passthrough", make_column_selector(dtype_include="integer")),
    )
    model = make_pipeline(columns, LogisticRegression())

    models = [{"name": "mine", "estimator": foldwise.External(model)}]
    evaluation = client.evaluate(frame, "y", models=models, cv={"folds": 2, "repeats": 2})

    metrics = ["roc_auc", "accuracy"]
    expected = plain_loop(client, evaluation, model, frame.drop(columns="y"), frame.y, metrics)
    assert client.folds(evaluation)[metrics].to_numpy() == pytest.approx(expected, abs=1e-12)


@pytest.mark.full
def test_an_external_search_that_splits_by_group_is_given_the_groups(client):
    frame = mixed_table(6, classes=0, gaps=False).drop(columns="colour").assign(site=np.arange(120) % 15)
    search = GridSearchCV(Ridge(), {"alpha": np.logspace(0, 3, 8)}, cv=GroupKFold(3))

    evaluation = client.evaluate(frame, "y", models=[foldwise.External(search)], group="site", cv=CV)

    expected = plain_loop(client, evaluation, search, frame[["a", "b", "count"]], frame.y, ["r2"], frame.site)
    assert list(client.folds(evaluation).r2) == pytest.approx(expected[:, 0], abs=1e-12)


def test_an_external_model_that_raises_leaves_no_evaluation_waiting(client):
    with pytest.raises(ValueError, match="could not convert"):
        client.evaluate(mixed_table(), "y", models=[foldwise.External(LogisticRegression())], metadata={"broken": 1})

    assert [one.status for one in client.evaluations(metadata={"broken": 1})] == ["canceled"]


def test_a_refusal_can_cross_to_another_process(client):
    with pytest.raises(foldwise.FoldwiseError) as refusal:
        client.preview(mixed_table(), "color")

    copy = pickle.loads(pickle.dumps(refusal.value))

    assert (type(copy), str(copy), vars(copy)) == (type(refusal.value), str(refusal.value), vars(refusal.value))


def test_one_table_as_a_file_and_as_a_frame_is_one_table(client, tmp_path):
    frame = mixed_table(8, 8000).assign(flag=lambda frame: frame.a > 0, day=pd.date_range("2001-01-01", periods=8000))
    frame.to_csv(tmp_path / "table.csv", index=False)
    request = {"models": ["GaussianNB", "DummyClassifier"], "cv": {"folds": 2, "repeats": 1}}
    first = client.evaluate(tmp_path / "table.csv", "y", **request)

    again = client.evaluate(frame.astype({"colour": "category", "count": "int8"}), "y", **request)
    changed = client.evaluate(frame.assign(a=[*frame.a[:-1], 0.5]), "y", **request)

    assert (again.progress.fits_reused, changed.progress.fits_reused) == (4, 0)
    with pytest.raises(foldwise.FoldwiseError, match="same table"):
        client.rank([first, again])
