"""A refusal speaks of the caller's own fields, and gives the choices or says where they are listed."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from foldwise.core.scoring.catalog import METRICS
from foldwise.web import problems
from foldwise_client.errors import Invalid, listed
from foldwise_client.schemas.requests import EvaluationRequest
from tests.support.api import refused
from tests.support.offline import experiment_of
from tests.support.tables import mixed_table


@pytest.fixture(scope="module")
def send():
    app = FastAPI()
    problems.install(app)

    @app.post("/")
    def accept(request: EvaluationRequest, limit: int | float = 1):
        return {}

    def send(fields, **params):
        return refused(TestClient(app).post("/", json={"dataset_id": "d", "target": "y"} | fields, params=params))

    return send


def in_model(**fields):
    return {"models": [{"estimator": "Ridge", **fields}]}


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        (in_model(threshold=2), "models.0.threshold", "It must be less than or equal to 1."),
        (in_model(threshold="f1"), "models.0.threshold", "It must be a number or an object."),
        (in_model(threshold={}), "models.0.threshold.metric", "This field is required."),
        (in_model(threshold={"metric": 1}), "models.0.threshold.metric", "It must be text."),
        (in_model(tune={"grid": {"alpha": 1}}), "models.0.tune.grid.alpha", "It must be a list."),
        (in_model(tune={"grid": [{"alpha": []}]}), "models.0.tune.grid.0.alpha", "Its length must be at least 1."),
        (in_model(tune={"random": {"C": {"low": 1}}}), "models.0.tune.random.C.high", "This field is required."),
        (
            in_model(tune={"random": {"C": {"low": "a", "high": 1}}}),
            "models.0.tune.random.C.low",
            "It must be a whole number or a number.",
        ),
        ({"group": 3}, "group", "It must be text or a list."),
        ({"group": []}, "group", "Its length must be at least 1."),
        ({"group": ["a", 3]}, "group.1", "It must be text."),
        ({"cv": "kfold"}, "cv", "It must be an object."),
        ({"task": "ranking"}, "task", "It must be 'classification', 'regression', 'scores' or 'survival'."),
        ({"metadata": {"": 1}}, "metadata.", "Its length must be at least 1."),
    ],
)
def test_a_malformed_field_gets_one_plain_error_under_its_own_name(send, fields, field, message):
    problem = send(fields)

    assert problem["errors"] == [{"field": field, "message": message}]
    assert (problem["code"], problem["detail"]) == ("invalid_request", f"{field}: {message}")


def test_a_misspelt_field_inside_one_of_two_forms_is_offered_its_spelling(send):
    problem = send(in_model(threshold={"metrc": "f1"}))

    assert [error["field"] for error in problem["errors"]] == ["models.0.threshold.metrc"]
    assert problem["remedy"] == "Did you mean 'metric'?"


def test_a_malformed_query_parameter_is_named_without_its_forms(send):
    assert [error["field"] for error in send({}, limit="many")["errors"]] == ["limit"]


def test_an_unknown_field_is_offered_every_field(send):
    remedy = send({"zzz": 1})["remedy"]

    assert all(repr(name) in remedy for name in EvaluationRequest.model_fields)


def remedy_for(frame, **request):
    with pytest.raises(Invalid) as refusal:
        experiment_of(frame, **request)
    return refusal.value.remedy


@pytest.mark.parametrize("metric", ["zzz", "rmse"])
def test_a_wrong_metric_is_offered_every_one_that_suits(metric):
    remedy = remedy_for(mixed_table(), metrics=[metric])

    assert all(repr(name) in remedy for name, entry in METRICS.items() if "binary" in entry.kinds)


def test_choices_that_are_too_many_to_give_are_said_to_be_listed_elsewhere():
    wide = mixed_table().reindex(columns=["y", *(f"measurement_{number}" for number in range(300))])

    remedy = remedy_for(wide, exclude=["zzz"])

    assert "301 names" in remedy and "dataset's `columns` lists them all" in remedy and len(remedy) < 300


def test_a_list_never_hides_just_one_value():
    assert (listed("abc", most=2), listed("abcd", most=2)) == ("'a', 'b', 'c'", "'a', 'b' and 2 more")
