"""Records what a release stores and answers, for every later release to be held to.

Run it with the Python of an environment that holds that release: `python -m tests.releases.record COMMIT`.
It needs Postgres and Redis. A recording is never made again.
"""

import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.releases.spread import CV, LINEAR, REQUESTS, numbers_of, table
from tests.support.api import Api, model, ok
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver
from tests.support.servers import Postgres, Redis, program, wait_until

STORED = ("searches", "analyses", "ridge", "window")
SLOW = {"cv": {"folds": 5, "repeats": 6}, "models": [model("GradientBoostingClassifier", n_estimators=150)]}
EXTERNAL = {"cv": CV, "models": [model("GaussianNB"), {"name": "mine", "external": True}], "metrics": ["accuracy"]}
# The first release weighted the other label here.
MISWEIGHTED = {"cv": CV, "positive_label": "no", "models": [model("XGBClassifier", n_estimators=4, scale_pos_weight=5)]}


def constant_predictions(api, evaluation):
    return api.frame(evaluation, "splits").assign(prediction="yes").to_csv(index=False).encode()


def downloads(evaluation):
    return [f"/v1/evaluations/{evaluation['id']}{end}" for end in ("", "/folds")]


def record_scores(folder):
    with Deployment(folder) as deployment:
        api = deployment.api
        return {
            name: numbers_of(api, api.evaluate(table(classes), "y", **request))
            for name, (classes, request) in REQUESTS.items()
        }


def fill(deployment, receiver):
    """Leaves the service killed, with one job half done and one not begun."""
    keys = {name: deployment.run("keys", "create", "--project", "team").strip() for name in ("key", "revoked")}
    keys["reader"] = deployment.run("keys", "create", "--project", "team", "--read-only").strip()
    deployment.run("keys", "revoke", keys["revoked"])
    api = Api(deployment.url, keys["key"])
    delivered = receiver.subscribe(api)
    datasets = {classes: api.upload(table(classes)) for classes in (0, 2, 3)}
    datasets["frame"] = api.upload(table(2).astype({"part": "category"}).to_parquet())
    done = {name: api.evaluate(datasets[REQUESTS[name][0]], "y", **REQUESTS[name][1]) for name in STORED}
    done["misweighted"] = api.evaluate(datasets[2], "y", **MISWEIGHTED)
    for classes in (2, 3):
        done[f"linear {classes}"] = api.evaluate(datasets[classes], "y", models=LINEAR, cv=CV, metrics=["accuracy"])
    external, waiting = (api.evaluate(datasets[2], "y", status="awaiting_predictions", **EXTERNAL) for _ in range(2))
    ok(api.put(f"{downloads(external)[0]}/models/mine/predictions", content=constant_predictions(api, external)))
    done["external"] = api.wait(external)
    ranked = [done["linear 2"]["id"], done["linear 3"]["id"]]
    ranking = ok(api.post("/v1/rankings", json={"evaluation_ids": ranked}), 201)
    sides = {"a": {"evaluation_id": ranked[0], "model": "LogisticRegression"}}
    sides["b"] = {"evaluation_id": external["id"], "model": "mine"}
    comparison = ok(api.post("/v1/comparisons", json=sides), 201)
    link = ok(api.post(f"/v1/evaluations/{ranked[0]}/report/link", json={"expires_in": 30 * 86_400}), 200, 201)
    whole = api.evaluate(datasets[2], "y", **SLOW)
    slow_scores = api.scores(whole)
    api.delete(downloads(whole)[0])
    deliveries = f"/v1/webhooks/{delivered['id']}/deliveries"
    wait_until(lambda: not api.everything(deliveries, status="pending"))
    paths = [path for one in done.values() for path in downloads(one)]
    paths += [f"/v1/datasets/{one['id']}" for one in datasets.values()]
    paths += [f"/v1/rankings/{ranking['id']}", f"/v1/comparisons/{comparison['id']}", f"/v1/webhooks/{delivered['id']}"]
    replies = {path: ok(api.get(path)) for path in paths}
    files = [f"/v1/datasets/{one['id']}/data" for one in datasets.values()]
    files += [
        f"{downloads(done[name])[0]}/{what}" for name in ("window", "external") for what in ("splits", "predictions")
    ]
    facts = {"replies": replies, "files": {path: api.get(path).text for path in files}}
    facts |= {"deliveries": {deliveries: api.everything(deliveries)}, "slow_scores": slow_scores}
    half_done = ok(api.submit(datasets[2], "y", **SLOW), 202)
    wait_until(lambda: len(api.folds(half_done)) >= 3)
    for process in deployment.workers:
        process.kill()
    queued = ok(api.submit(datasets[2], "y", **SLOW, reuse=False), 202)
    assert len(api.folds(half_done)) < len(slow_scores)
    deployment.server.kill()
    evaluations = done | {"waiting": waiting, "half done": half_done, "queued": queued}
    ids = {"evaluations": evaluations, "datasets": datasets}
    facts |= {kind: {name: one["id"] for name, one in found.items()} for kind, found in ids.items()}
    return facts | {"keys": keys, "link": link, "webhook": delivered}


def record_store(destination, **servers):
    with TemporaryDirectory() as folder, Receiver() as receiver:
        with Deployment(folder, slots=1, webhook_allow="127.0.0.1", lease_seconds=5, **servers) as deployment:
            facts = fill(deployment, receiver)
        if url := deployment.settings.get("database_url"):
            options = ["--no-owner", "--no-privileges", "--file", deployment.data_dir / "database.sql"]
            subprocess.run([program("pg_dump"), *options, url], check=True)
        (deployment.data_dir / "facts.json").write_text(json.dumps(facts))
        shutil.make_archive(str(destination), "zip", deployment.data_dir)


def main(release):
    (folder := Path(__file__).with_name(release)).mkdir()
    with TemporaryDirectory() as scratch:
        lines = (f"{json.dumps(name)}: {json.dumps(numbers)}" for name, numbers in record_scores(scratch).items())
        (folder / "scores.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    record_store(folder / "sqlite")
    with closing(Postgres()) as postgres, closing(Redis()) as redis:
        record_store(folder / "postgres", postgres=postgres.start(), redis=redis.start())


if __name__ == "__main__":
    main(sys.argv[1])
