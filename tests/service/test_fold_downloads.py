"""The fold scores as CSV, which is written in parts."""

import csv
import io

from foldwise.evaluations import folds
from tests.support.api import model
from tests.support.tables import mixed_table


def test_a_column_that_only_a_later_part_fills_is_in_the_header(api, monkeypatch):
    models = [model("GaussianNB", "plain"), model("GaussianNB", "with threshold") | {"threshold": 0.3}]
    evaluation = api.evaluate(mixed_table(), "y", models=models, cv={"folds": 2, "repeats": 1})
    monkeypatch.setattr(folds, "FOLDS_AT_ONCE", 2)

    reply = api.get(f"/v1/evaluations/{evaluation['id']}/folds", params={"format": "csv"})

    lines = csv.DictReader(io.StringIO(reply.text))
    assert [line["threshold"] for line in lines] == ["", "", "0.3", "0.3"]
