"""Markdown for a pull request, and MLflow."""

import html
import json
import re

import pytest
from markdown_it import MarkdownIt

from foldwise import FoldwiseError
from tests.support.api import model
from tests.support.tables import mixed_table

CV = {"folds": 3, "repeats": 2}
NAMES = ["<img src=x> &amp;", "**a** | _b_ ~~c~~", "[x](http://y.test) \\", "=SUM(A1) @all #1", "# 1. $x$"]


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def test_markdown_holds_the_verdict_the_table_and_the_warnings_as_text(client):
    table = mixed_table().assign(**{f"copy{NAMES[1]}": lambda frame: frame.y}).rename(columns={"y": NAMES[0]})
    models = [model("DecisionTreeClassifier", name, max_depth=1) for name in NAMES]
    evaluation = client.evaluate(client.upload(table, name=NAMES[2]), NAMES[0], models=models, cv=CV)

    markdown = client.report(evaluation, format="markdown")

    page = rendered(markdown).replace("\u2060", "")
    rows = [[html.unescape(cell) for cell in re.findall("<td.*?>(.*)</td>", row)] for row in page.split("<tr>")[2:]]
    assert [row[1] for row in rows] == NAMES and [float(row[2]) for row in rows] == [1] * 5
    assert not re.search("<(img|a|em|s|h1|ol)[ >]", page)
    assert page.count("<strong>") == 1 + page.count("<li>") and "@all" not in markdown
    text = html.unescape(page)
    assert evaluation.summary in text and evaluation.result.findings[0].message in text
    assert f"{NAMES[0]} in {NAMES[2]}</h3>" in text


def test_markdown_stays_short_for_many_models(client):
    models = [model("Ridge", alpha=1.5**step) for step in range(25)]
    evaluation = client.evaluate(mixed_table(classes=0), "y", models=models, cv={"folds": 2, "repeats": 1})

    markdown = client.report(evaluation, format="markdown")

    assert len(markdown) < 4000 and "15 more models" in markdown


@pytest.mark.full
def test_an_mlflow_run_gets_the_parameters_scores_verdict_and_report(client, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    import mlflow

    names = ["linear", "../a|b", "../a*b", "モデル"]
    models = [model("LogisticRegression", name, C=0.1 + at) for at, name in enumerate(names)]
    evaluation = client.evaluate(mixed_table(), "y", models=models, cv=CV, metrics=["roc_auc", "fbeta(beta=2)"])
    with pytest.raises(FoldwiseError, match="no active run"):
        client.log_to_mlflow(evaluation)

    with mlflow.start_run() as run:
        client.log_to_mlflow(evaluation)
        client.log_to_mlflow(client.evaluate(mixed_table(1), "y", models=models[:1], cv=CV), prefix="other")

    store, score = mlflow.MlflowClient(), evaluation.result.models[0].scores["roc_auc"]
    data, steps = store.get_run(run.info.run_id).data, store.get_metric_history(run.info.run_id, "linear/roc_auc/folds")
    assert [data.metrics[f"linear/roc_auc{part}"] for part in ("", "/low", "/high")] == [score.mean, *score.interval]
    assert {one.step: one.value for one in steps} == client.folds(evaluation, model="linear").roc_auc.to_dict()
    assert (data.params["linear/params.C"], data.params["cv.folds"], data.params["other/target"]) == ("0.1", "3", "y")
    assert {value for key, value in data.params.items() if key.endswith("/name")} == set(names)
    assert data.tags["foldwise.verdict"] == evaluation.summary
    assert "linear" in json.loads(data.tags["foldwise.could_be_best"])
    assert mlflow.artifacts.load_text(f"{run.info.artifact_uri}/foldwise/report.html") == client.report(evaluation)
