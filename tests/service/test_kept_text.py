"""The text that the reader keeps serves a test table, and shows nowhere else."""

import io

import pandas as pd
import pytest

from foldwise.datasets.tables import DatasetRow
from tests.support.api import findings, model, ok
from tests.support.inprocess import in_process

DAYS = pd.date_range("2024-01-01", "2024-03-10")
TABLE = pd.DataFrame({"day": DAYS.strftime("%m/%d/%Y"), "y": range(len(DAYS))})


def test_an_uploaded_test_table_follows_the_training_tables_date_order(api):
    test = api.upload(TABLE[-10:])

    evaluation = api.evaluate(
        TABLE[:-10],
        "y",
        task="regression",
        models=[model("LinearRegression")],
        cv={"folds": 3, "repeats": 1},
        analyses={"final_fit": {"test_dataset_id": test["id"]}},
    )

    assert list(api.frame(evaluation, "final/predictions").prediction) == pytest.approx(list(TABLE.y[-10:]), abs=1e-3)
    assert not findings(evaluation, "test_table_read_differently")


def test_downloads_do_not_hold_the_kept_text(api):
    dataset = api.upload(TABLE)
    path = f"/v1/datasets/{dataset['id']}/data"

    assert dataset["read_as"]["text_kept"] == ["day"]
    assert list(pd.read_csv(io.BytesIO(api.get(path).content))) == ["row", "day", "y"]
    assert list(pd.read_parquet(io.BytesIO(api.get(path, params={"format": "parquet"}).content))) == ["row", "day", "y"]


def test_a_dataset_of_an_earlier_release_says_which_options_were_stated(tmp_path):
    with in_process(tmp_path) as service:
        dataset = service.api.upload(TABLE, latest_year=2020)
        with service.database.write() as db:
            db.get(DatasetRow, dataset["id"]).read_as = {"format": "csv", "date_order": "mdy"}

        read_as = ok(service.api.get(f"/v1/datasets/{dataset['id']}"))["read_as"]

    assert (read_as["stated"], read_as["latest_year"], read_as["text_kept"]) == (["latest_year"], 2020, None)
