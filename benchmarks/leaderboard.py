"""The time to make a dataset's page when thousands of evaluations share its leaderboard."""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import insert, select

from benchmarks.measuring import print_table, timed
from foldwise.infra.database import new_id
from foldwise.work.tables import EvaluationRow, FoldRow, ModelRow, ScoreRow
from tests.support.api import model
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

TRIES = 5


def add_copies(database, count):
    """Copy the one stored evaluation, each time as another model with other scores. Fitting them would take long."""
    tables = [row.__table__ for row in (EvaluationRow, ModelRow, ScoreRow, FoldRow)]
    rng = np.random.default_rng(0)
    with database.write() as db:
        [evaluation], [stored_model], [score], folds = (db.execute(select(table)).mappings().all() for table in tables)
        for number in range(count):
            copy_id = new_id("ev")
            owner = {"evaluation_id": copy_id}
            scores = rng.normal(rng.uniform(0.6, 0.8), 0.03, size=len(folds)).tolist()
            copies = [
                [{**evaluation, "id": copy_id}],
                [{**stored_model, **owner, "fit_key": str(number)}],
                [{**score, **owner, "mean": float(np.mean(scores))}],
                [{**fold, **owner, "scores": {"roc_auc": value}} for fold, value in zip(folds, scores, strict=True)],
            ]
            for table, rows in zip(tables, copies, strict=True):
                db.execute(insert(table), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=2000)
    count = parser.parse_args().evaluations

    with TemporaryDirectory() as folder, in_process(Path(folder), workers=1) as service:
        api = service.api
        dataset = api.upload(mixed_table())
        api.evaluate(dataset, "y", models=[model("GaussianNB")], metrics=["roc_auc"])
        add_copies(service.database, count - 1)

        paths = {
            "The dataset's page, with 100 entries": f"/datasets/{dataset['id']}",
            "The whole leaderboard, from the API": f"/v1/datasets/{dataset['id']}/leaderboard",
        }
        lines = []
        for name, path in paths.items():
            tries = [timed(lambda path=path: api.get(path).raise_for_status())[0] for _ in range(TRIES)]
            lines.append([name, f"{count:,}", f"{median(tries):.2f}"])
    print_table(["Request", "Evaluations of 50 folds", f"Seconds, median of {TRIES}"], lines)


if __name__ == "__main__":
    main()
