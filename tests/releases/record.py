"""Records what a release stores and answers, for every later release to be held to.

Unpack `git archive COMMIT` in a temporary folder, and copy the Python files of this folder over its own. There, with
PYTHONPATH=app:client:workers:migrations as absolute paths, run `python -m tests.releases.record COMMIT`. It needs
Postgres and Redis. A recording is never made again.
"""

import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise import Client
from tests.releases import objects
from tests.releases.spread import CV, LINEAR, REQUESTS, table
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
    """The figures of every request that the release before did not record."""
    with Deployment(folder) as deployment, Client(deployment.url) as client:
        return {
            name: objects.figures_of(deployment.api, objects.evaluate(client, case))
            for name, case in objects.CASES.items()
        }


def create_keys(deployment):
    keys = {name: deployment.run("keys", "create", "--project", "team").strip() for name in ("key", "revoked")}
    keys["reader"] = deployment.run("keys", "create", "--project", "team", "--read-only").strip()
    deployment.run("keys", "revoke", keys["revoked"])
    # Projects take turns at the worker, so that with a project each, all slow cases are under way at once.
    for name in objects.SLOW_CASES:
        keys[name] = deployment.run("keys", "create", "--project", name).strip()
    return keys


def finish_evaluations(api, client, datasets):
    done = {name: api.evaluate(datasets[REQUESTS[name][0]], "y", **REQUESTS[name][1]) for name in STORED}
    done["misweighted"] = api.evaluate(datasets[2], "y", **MISWEIGHTED)
    for classes in (2, 3):
        done[f"linear {classes}"] = api.evaluate(datasets[classes], "y", models=LINEAR, cv=CV, metrics=["accuracy"])

    external = api.evaluate(datasets[2], "y", status="awaiting_predictions", **EXTERNAL)
    ok(api.put(f"{downloads(external)[0]}/models/mine/predictions", content=constant_predictions(api, external)))
    done["external"] = api.wait(external)

    for name, case in (objects.CASES | objects.MISTRANSLATED).items():
        done[name] = objects.evaluate(client, case)
    return done


def compare_and_rank(api, done):
    """The paths of a new ranking and a new comparison."""
    ranked = [done["linear 2"]["id"], done["linear 3"]["id"]]
    ranking = ok(api.post("/v1/rankings", json={"evaluation_ids": ranked}), 201)
    sides = {
        "a": {"evaluation_id": done["linear 2"]["id"], "model": "LogisticRegression"},
        "b": {"evaluation_id": done["external"]["id"], "model": "mine"},
    }
    comparison = ok(api.post("/v1/comparisons", json=sides), 201)
    return [f"/v1/rankings/{ranking['id']}", f"/v1/comparisons/{comparison['id']}"]


def uninterrupted_results(api, client, dataset):
    """What the slow work gives when nothing stops it. Each evaluation is deleted, so that none can be reused."""
    evaluation = api.evaluate(dataset, "y", **SLOW)
    results = {"slow_scores": api.scores(evaluation), "slow_figures": {}}
    client.delete_evaluation(evaluation["id"])
    for name, case in objects.SLOW_CASES.items():
        evaluation = objects.evaluate(client, case)
        results["slow_figures"][name] = objects.figures_of(api, evaluation)
        client.delete_evaluation(evaluation["id"])
    return results


def interrupt_work(deployment, keys, dataset):
    """Leave the service killed, with each slow case half done, and some not begun."""
    apis = {name: Api(deployment.url, keys[name]) for name in ("key", *objects.SLOW_CASES)}
    begun = {"key": ok(apis["key"].submit(dataset, "y", **SLOW), 202)}
    for name, case in objects.SLOW_CASES.items():
        begun[name] = objects.submit(Client(deployment.url, api_key=keys[name]), case)

    def states():
        return [ok(apis[name].get(downloads(evaluation)[0])) for name, evaluation in begun.items()]

    wait_until(lambda: all(state["progress"]["fits_run"] >= 8 for state in states()))
    for process in deployment.workers:
        process.kill()
    unfinished = {"half done": begun["key"], "queued": ok(apis["key"].submit(dataset, "y", **SLOW, reuse=False), 202)}
    for name, case in objects.SLOW_CASES.items():
        unfinished[f"half done {name}"] = begun[name]
        unfinished[f"queued {name}"] = objects.submit(Client(deployment.url, api_key=keys[name]), case)
    assert {state["status"] for state in states()} == {"running"}
    deployment.server.kill()
    return unfinished


def fill(deployment, receiver):
    """Store one of everything, and return what the service said of it."""
    keys = create_keys(deployment)
    api = Api(deployment.url, keys["key"])
    client = Client(deployment.url, api_key=keys["key"])
    webhook = receiver.subscribe(api)
    datasets = {classes: api.upload(table(classes)) for classes in (0, 2, 3)}
    datasets["frame"] = api.upload(table(2).astype({"part": "category"}).to_parquet())

    done = finish_evaluations(api, client, datasets)
    waiting = api.evaluate(datasets[2], "y", status="awaiting_predictions", **EXTERNAL)
    link = ok(api.post(f"{downloads(done['linear 2'])[0]}/report/link", json={"expires_in": 30 * 86_400}), 200, 201)
    facts = {"url": deployment.url, "keys": keys, "link": link, "webhook": webhook}
    facts |= uninterrupted_results(api, client, datasets[2])

    deliveries = f"/v1/webhooks/{webhook['id']}/deliveries"
    wait_until(lambda: not api.everything(deliveries, status="pending"))
    facts["deliveries"] = {deliveries: api.everything(deliveries)}

    paths = [*compare_and_rank(api, done), f"/v1/webhooks/{webhook['id']}"]
    files = [f"{downloads(done['decision'])[0]}/final/predictions"]
    for evaluation in done.values():
        paths += downloads(evaluation)
    for dataset in datasets.values():
        paths.append(f"/v1/datasets/{dataset['id']}")
        files.append(f"/v1/datasets/{dataset['id']}/data")
    for name in ("window", "external", *objects.MISTRANSLATED):
        files += [f"{downloads(done[name])[0]}/{download}" for download in ("splits", "predictions")]
    facts["replies"] = {path: ok(api.get(path)) for path in paths}
    facts["files"] = {path: api.get(path).text for path in files}

    evaluations = done | {"waiting": waiting} | interrupt_work(deployment, keys, datasets[2])
    facts["evaluations"] = {name: evaluation["id"] for name, evaluation in evaluations.items()}
    facts["datasets"] = {name: dataset["id"] for name, dataset in datasets.items()}
    return facts


def record_store(destination, **servers):
    with TemporaryDirectory() as folder, Receiver() as receiver:
        with Deployment(folder, slots=1, webhook_allow="127.0.0.1", lease_seconds=5, **servers) as deployment:
            facts = fill(deployment, receiver)
        url = deployment.settings.get("database_url")
        if url:
            options = ["--no-owner", "--no-privileges", "--file", deployment.data_dir / "database.sql"]
            subprocess.run([program("pg_dump"), *options, url], check=True)
        (deployment.data_dir / "facts.json").write_text(json.dumps(facts))
        shutil.make_archive(str(destination), "xztar", deployment.data_dir)


def main(release):
    folder = Path(__file__).with_name(release)
    folder.mkdir()
    with (folder / "names.json").open("w") as file:
        subprocess.run([sys.executable, "-m", "tests.releases.names"], stdout=file, check=True)
    with TemporaryDirectory() as scratch:
        lines = (f"{json.dumps(name)}: {json.dumps(numbers)}" for name, numbers in record_scores(scratch).items())
        (folder / "scores.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    record_store(folder / "sqlite")
    with closing(Postgres()) as postgres, closing(Redis()) as redis:
        record_store(folder / "postgres", postgres=postgres.start(), redis=redis.start())


if __name__ == "__main__":
    main(sys.argv[1])
