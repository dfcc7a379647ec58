"""Labels come back as strings, or with `typed=True` in the type that they were uploaded with."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from foldwise import Client

QUICK = {"task": "classification", "models": ["GaussianNB"], "cv": {"folds": 2, "repeats": 1}}
# The feature gives the label away, so every prediction is the row's own label.
CODES = np.arange(40) % 2
FEATURE = CODES * 10 + np.linspace(0, 1, 40)

TARGETS = {
    "integers": pd.Series([2, 10]),
    "small integers": pd.Series([-1, 1], dtype="int8"),
    "nullable integers": pd.Series([0, 1], dtype="Int64"),
    "booleans": pd.Series([False, True]),
    "booleans as objects": pd.Series([False, True], dtype=object),
    "floats": pd.Series([1.0, 2.5]),
    "float32": pd.Series([0.1, 0.7], dtype="float32"),
    "digits as text": pd.Series(["007", "8"]),
    "ordered categories": pd.Series(pd.Categorical(["low", "high"], categories=["low", "mid", "high"], ordered=True)),
    "categories of integers": pd.Series(pd.Categorical([3, 1])),
}


def table_of(labels):
    return pd.DataFrame({"x": FEATURE, "row": labels.iloc[CODES].reset_index(drop=True)})


def evaluate_with_final_fit(client, table):
    dataset = client.upload(table)
    return client.evaluate(dataset, "row", analyses={"final_fit": {"test_dataset_id": dataset.id}}, **QUICK)


@pytest.mark.parametrize("kind", TARGETS)
def test_typed_labels_equal_the_uploaded_column(client, kind):
    table = table_of(TARGETS[kind])
    evaluation = evaluate_with_final_fit(client, table)

    predictions = client.predictions(evaluation, typed=True).sort_values("row", ignore_index=True)
    final_predictions = client.final_predictions(evaluation, typed=True)

    for labels in (predictions.actual, predictions.prediction, final_predictions.prediction):
        pd.testing.assert_series_equal(labels, table["row"], check_names=False)


def test_the_integers_of_a_csv_file_are_strings_unless_they_are_typed(client, tmp_path):
    table_of(TARGETS["integers"]).to_csv(tmp_path / "table.csv", index=False)
    evaluation = client.evaluate(tmp_path / "table.csv", "row", **QUICK)

    plain = client.predictions(evaluation)
    typed = client.predictions(evaluation, typed=True)

    assert set(plain.prediction) == {"2", "10"}
    assert set(typed.prediction) == {2, 10} and typed.actual.dtype == "int64"
    assert typed.drop(columns=["actual", "prediction"]).equals(plain.drop(columns=["actual", "prediction"]))


@pytest.mark.parametrize("labels", [[2, 10], [False, True], [1.0, 2.5], ["no", "yes"]], ids=str)
def test_a_polars_frame_gets_typed_labels_too(embedded, labels):
    table = pl.DataFrame({"x": FEATURE, "row": [labels[code] for code in CODES]})

    with Client(embedded.url, frames="polars") as client:
        predictions = client.predictions(client.evaluate(table, "row", **QUICK), typed=True).sort("row")

    assert predictions["prediction"].equals(table["row"], check_dtypes=True)


def test_predicted_numbers_are_not_rounded_to_an_integer_target(client):
    table = pd.DataFrame({"x": FEATURE, "y": np.arange(40)})
    evaluation = client.evaluate(table, "y", **QUICK | {"task": "regression", "models": ["Ridge"]})

    assert client.predictions(evaluation, typed=True).equals(client.predictions(evaluation))
