"""The size of a report and the time to produce it, for a small table and a large one."""

import argparse
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.measuring import MEGABYTE, deployed, print_table, timed
from tests.support.api import model

MOST_BYTES, MOST_RATIO = 2 * MEGABYTE, 3
# Quick to fit: what is measured is the report.
MODELS = [model("GaussianNB"), model("LinearDiscriminantAnalysis"), model("DummyClassifier")]
CV = {"folds": 5, "repeats": 2}
TRIES = 5


def table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return frame.assign(y=(frame.a + frame.b + rng.normal(size=rows) > 0).astype(int)).to_parquet()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[10_000, 1_000_000], metavar=("SMALL", "LARGE"))
    sizes = parser.parse_args().rows
    with deployed() as deployment:
        api = deployment.api
        paths = [
            f"/v1/evaluations/{api.evaluate(table(rows), 'y', models=MODELS, cv=CV)['id']}/report" for rows in sizes
        ]
        # The first report loads matplotlib. After it the two take turns, so that drift in the machine hits both.
        pages = [api.get(path).raise_for_status().content for path in paths]
        tries = [[timed(lambda path=path: api.get(path).raise_for_status())[0] for path in paths] for _ in range(TRIES)]
    seconds = [median(column) for column in zip(*tries, strict=True)]

    print_table(
        ["Rows", "Report, MB", f"Seconds, median of {TRIES}", "Against the small table"],
        [
            [f"{rows:,}", f"{len(page) / MEGABYTE:.2f}", f"{took:.2f}", f"{took / seconds[0]:.2f}"]
            for rows, page, took in zip(sizes, pages, seconds, strict=True)
        ],
    )
    if len(pages[1]) >= MOST_BYTES or seconds[1] > MOST_RATIO * seconds[0]:
        raise SystemExit(f"The large report must stay under 2 MB and {MOST_RATIO} times the small one's time.")


if __name__ == "__main__":
    main()
