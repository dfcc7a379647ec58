"""Plain HTTP, with the few steps that most tests share."""

import io
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

WAIT = {"Prefer": "wait=120"}
# Shared, since loading the certificate authorities is most of the cost of a new client.
TLS = httpx.create_ssl_context(trust_env=False)


class Api(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=150, trust_env=False, verify=TLS)

    def upload(self, table, **options):
        """A path, bytes, a frame, or a dict of columns."""
        if isinstance(table, dict | pd.DataFrame):
            table = pd.DataFrame(table).to_csv(index=False).encode()
        content = table.read_bytes() if isinstance(table, Path) else table
        return ok(self.post("/v1/datasets", content=content, params=options), 201)

    def submit(self, table, target, *, wait=False, **request):
        """The raw reply. `table` is a dataset, or anything that `upload` takes."""
        body = self._body(table, target, request)
        return self.post("/v1/evaluations", json=body, headers=WAIT if wait else {})

    def _body(self, table, target, request):
        dataset = table if isinstance(table, dict) and "read_as" in table else self.upload(table)
        return {"dataset_id": dataset["id"], "target": target, **request}

    def evaluate(self, table, target, *, status="succeeded", **request):
        evaluation = ok(self.submit(table, target, wait=True, **request), 201, 202)
        assert evaluation["status"] == status, evaluation["error"]
        return evaluation

    def preview(self, table, target, **request):
        return ok(self.post("/v1/evaluations/preview", json=self._body(table, target, request)))

    def wait(self, evaluation):
        return ok(self.get(f"/v1/evaluations/{evaluation['id']}", headers=WAIT))

    def everything(self, path, **params):
        items, page = [], {"next": ""}
        while page["next"] is not None:
            page = ok(self.get(path, params=params | ({"after": page["next"]} if page["next"] else {})))
            items += page["data"]
        return items

    def folds(self, evaluation, **params):
        return self.everything(f"/v1/evaluations/{evaluation['id']}/folds", **params)

    def scores(self, evaluation, metric=None, model=None):
        """Fold scores in order; by default the first model's, on the primary metric."""
        request = evaluation["request"]
        folds = self.folds(evaluation, model=model or request["models"][0]["name"])
        return [fold["scores"][metric or request["metrics"][0]] for fold in folds]

    def frame(self, evaluation, what, **params):
        reply = self.get(f"/v1/evaluations/{evaluation['id']}/{what}", params=params | {"format": "parquet"})
        assert reply.status_code == 200, reply.text
        return pd.read_parquet(io.BytesIO(reply.content))

    def splits(self, evaluation):
        """(train, test) row numbers, as scikit-learn's `cv` takes them."""
        folds = self.frame(evaluation, "splits", train=True).groupby(["repeat", "fold"])
        return [tuple(np.array(fold.row[fold.role == role]) for role in ("train", "test")) for _, fold in folds]


def ok(reply, *statuses):
    assert reply.status_code in (statuses or (200,)), f"{reply.status_code}: {reply.text}"
    return reply.json()


def refused(reply, status=422):
    """The problem, once it is known to be a whole one."""
    problem = ok(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["code"] and problem["detail"] and problem["remedy"]
    return problem


def model(estimator, name=None, **params):
    return {"estimator": estimator, "params": params} | ({"name": name} if name else {})


def findings(answer, code):
    """Of a preview or a finished evaluation."""
    return [finding for finding in answer.get("result", answer)["findings"] if finding["code"] == code]


def score(evaluation, metric=None, position=0):
    return evaluation["result"]["models"][position]["scores"][metric or evaluation["request"]["metrics"][0]]
