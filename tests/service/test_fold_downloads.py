"""The fold scores as CSV, which is written in parts."""

import csv
import io

from starlette.testclient import TestClient

from foldwise.api import create_app
from foldwise.evaluations import folds
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from tests.support.api import model
from tests.support.tables import mixed_table


def test_a_column_that_only_a_later_part_fills_is_in_the_header(embedded, monkeypatch):
    models = [model("GaussianNB", "plain"), model("GaussianNB", "with threshold") | {"threshold": 0.3}]
    evaluation = embedded.api.evaluate(mixed_table(), "y", models=models, cv={"folds": 2, "repeats": 1})
    # The shared service is another process, which the smaller parts would not reach. This one reads its database.
    monkeypatch.setattr(folds, "FOLDS_AT_ONCE", 2)
    services = Services.of(Settings(data_dir=embedded.data_dir, database_url=None, broker_url=None, storage_url=None))
    api = TestClient(create_app(services, schema_version="", may_be_open=True), "http://127.0.0.1")

    reply = api.get(f"/v1/evaluations/{evaluation['id']}/folds", params={"format": "csv"})

    lines = csv.DictReader(io.StringIO(reply.text))
    assert [line["threshold"] for line in lines] == ["", "", "0.3", "0.3"]
