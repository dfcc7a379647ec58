"""Takes a model trained outside the service through its splits, an upload, a gate and a verified webhook.

It needs pandas, and a service on this machine that may call back to it:

    FOLDWISE_WEBHOOK_ALLOW=127.0.0.1 foldwise serve
    python docs/examples/promotion.py
"""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import foldwise

client = foldwise.Client()
table = load_breast_cancer(as_frame=True).frame
features, target = table.drop(columns="target"), table["target"]
events = {}


# 1. Listen for the verdict. Anyone can send a request here, so only a signed one counts.
class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            event = foldwise.verify_webhook(body, self.headers, webhook.secret)
        except foldwise.FoldwiseError:
            self.send_response(401)
        else:
            events[event.data.id] = event
            self.send_response(204)
        self.end_headers()


class Listener(HTTPServer):
    timeout = 120

    def handle_timeout(self):
        sys.exit("No verdict came.")


listener = Listener(("127.0.0.1", 0), Receiver)
ends = ["evaluation.succeeded", "evaluation.failed", "evaluation.canceled"]
webhook = client.create_webhook(f"http://127.0.0.1:{listener.server_port}", events=ends)
try:
    # 2. Set the rules before seeing any score.
    evaluation = client.submit(
        table,
        "target",
        models={"production": DecisionTreeClassifier(max_depth=3), "candidate": {"external": True}},
        metrics=["roc_auc", "log_loss"],
        cv={"repeats": 3},
        gate={
            "champion": "production",
            "challenger": "candidate",
            "rules": [
                {"metric": "roc_auc", "require": "better"},
                {"metric": "log_loss", "require": "not_worse", "margin": 0.02},
            ],
        },
        metadata={"pipeline_run": "8812"},
    )

    # 3. Train afresh on each fold's training rows, and predict its test rows.
    predictions = []
    for _, split in client.splits(evaluation, train=True).groupby(["repeat", "fold"]):
        train, test = split.row[split.role == "train"], split[split.role == "test"]
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(features.iloc[train], target.iloc[train])
        unseen = features.iloc[test.row]
        predictions.append(
            test.assign(prediction=model.predict(unseen), probability_1=model.predict_proba(unseen)[:, 1])
        )

    # 4. Upload the predictions. The service scores them and applies the gate.
    client.upload_predictions(evaluation, "candidate", pd.concat(predictions))

    # 5. Act on the verified event.
    while evaluation.id not in events:
        listener.handle_request()
finally:
    client.delete_webhook(webhook)
    listener.server_close()

verdict = events[evaluation.id].data
print(verdict.summary)
if not (verdict.gate and verdict.gate.passed):
    sys.exit(f"Keep production: the evaluation {verdict.status}, and the gate did not pass.")
print(f"Promote {verdict.gate.challenger} from pipeline run {verdict.metadata['pipeline_run']}.")
