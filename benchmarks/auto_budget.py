"""The processor seconds that `auto` takes, beside its budget, from 500 to 100,000 rows. Name rows to run only those.

The time is that of the whole evaluation in this process, on one thread: resolving, every fit, the final fit with its
file, and the result. Other load on the machine hardly changes it.
"""

import argparse
import time
import warnings
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.fit_prices import draw_table
from benchmarks.measuring import print_table
from foldwise.core.planning.workload import estimated_seconds
from foldwise_client.errors import Invalid
from tests.support import offline

MOST_OVER_BUDGET = 1.5
# Rows, columns, classes (0 for a number), and whether there is also a column of text.
SHAPES = [
    (500, 15, 2, False),
    (500, 300, 0, False),
    (2000, 30, 10, False),
    (5000, 10, 2, True),
    (10_000, 20, 0, False),
    (30_000, 40, 4, False),
    (100_000, 20, 2, False),
    (100_000, 20, 0, False),
]
# These tables are not among those that set the prices.
SEED = 1000


def measure(shape, budget):
    """Give one row of the table, and the time over the budget."""
    rows, columns, classes, has_text = shape
    frame = draw_table(np.random.default_rng([SEED, *shape]), rows, columns, classes, text=has_text)
    dataset = offline.upload(frame)
    task = "classification" if classes else "regression"
    described = [f"{rows:,}", f"{columns} and text" if has_text else columns, classes or "A number", f"{budget:g}"]

    started = time.process_time()
    try:
        evaluation = offline.evaluate(dataset, task=task, auto={"seconds": budget}, analyses={"final_fit": {}})
    except Invalid as refusal:
        if refusal.code != "budget_too_small":
            raise
        return [*described, f"Refused. {refusal.remedy}", "", "", "", ""], 0
    seconds = time.process_time() - started

    request = evaluation.experiment.request
    chosen = [len(request.models) - 1, f"{request.cv.repeats} by {request.cv.folds}"]
    times = [f"{estimated_seconds(evaluation.experiment):.1f}", f"{seconds:.1f}", f"{seconds / budget:.2f}"]
    return [*described, *chosen, *times], seconds / budget


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int)
    parser.add_argument("--seconds", type=float, nargs="+", default=[30])
    arguments = parser.parse_args()
    shapes = [shape for shape in SHAPES if shape[0] in arguments.rows or not arguments.rows]

    warnings.simplefilter("ignore")
    ratios = []

    def table_rows():
        for budget in arguments.seconds:
            for shape in shapes:
                row, ratio = measure(shape, budget)
                ratios.append(ratio)
                yield row

    # A worker has its libraries loaded before any job comes.
    for library in ("catboost", "lightgbm", "skops.io"):
        import_module(library)
    header = [
        "Rows",
        "Columns",
        "Classes",
        "Budget",
        "Members",
        "Repeats and folds",
        "Estimated",
        "Taken",
        "Share of budget",
    ]
    with threadpool_limits(1):
        print_table(header, table_rows())
    if max(ratios) > MOST_OVER_BUDGET:
        raise SystemExit(f"The work took {max(ratios):.2f} times its budget.")


if __name__ == "__main__":
    main()
