"""Writes the data folder that every later release must still open: `python -m tests.support.first_folder`.

It holds a key, a webhook, a dataset, a finished evaluation and a queued one. Once a release is out, never run it again.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise_migrations.runner import latest_version
from tests.support.api import model, ok
from tests.support.inprocess import in_process
from tests.support.trials import TABLE

ARCHIVE = Path(__file__).with_suffix(".zip")
MODELS = [model("GaussianNB"), model("DummyClassifier")]


def write():
    assert latest_version() == "0001"
    with TemporaryDirectory() as name:
        folder = Path(name)
        with in_process(folder, workers=1) as service:
            dataset = service.api.upload(TABLE)
            finished = service.api.evaluate(dataset, "y", models=MODELS, cv={"repeats": 2})
        with in_process(folder) as service:
            queued = ok(service.api.submit(dataset, "y", models=MODELS, cv={"repeats": 2, "seed": 1}), 202)
            webhook = ok(service.api.post("/v1/webhooks", json={"url": "https://receiver.test/"}), 201)
            facts = {"finished": finished, "queued": queued, "webhook": webhook, "key": service.key("default")}
        (folder / "facts.json").write_text(json.dumps(facts))
        shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip", folder)


if __name__ == "__main__":
    write()
