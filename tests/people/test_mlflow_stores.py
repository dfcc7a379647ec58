"""An evaluation can be logged to each kind of MLflow store."""

import pytest

from tests.support.tables import mixed_table

pytestmark = pytest.mark.full
# `target` is also the key of a parameter, which a folder store keeps as a file.
MODELS = {"linear": "Ridge", "target": "DummyRegressor"}


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow

    return mlflow


@pytest.mark.parametrize(
    ("store", "mean_key", "target_key"),
    [("file://{}/runs", "mae/mean", "target/value"), ("sqlite:///{}/mlflow.db", "mae", "target")],
    ids=["folder", "database"],
)
def test_every_figure_is_logged_and_only_a_folder_store_renames_keys(
    client, mlflow, tmp_path, monkeypatch, store, mean_key, target_key
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.format(tmp_path))
    evaluation = client.evaluate(mixed_table(classes=0), "y", models=MODELS, metrics=["mae"], cv={"repeats": 1})

    with mlflow.start_run() as run:
        client.log_to_mlflow(evaluation)

    expected = {}
    for model in evaluation.result.models:
        score = model.scores["mae"]
        expected[f"{model.name}/{mean_key}"] = score.mean
        expected[f"{model.name}/mae/low"], expected[f"{model.name}/mae/high"] = score.interval
        expected[f"{model.name}/mae/fold_sd"] = score.fold_sd
        expected[f"{model.name}/mae/folds"] = client.folds(evaluation, model=model.name).mae.iloc[-1]
    logged = mlflow.get_run(run.info.run_id).data
    assert logged.metrics == expected
    assert (logged.params[target_key], logged.params["target/estimator"]) == ("y", "DummyRegressor")
    assert len(mlflow.MlflowClient().get_metric_history(run.info.run_id, "linear/mae/folds")) == 5
