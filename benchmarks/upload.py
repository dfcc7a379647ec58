"""A large CSV from upload to profile, against DuckDB's own copy to Parquet. The argument is its size in megabytes."""

import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.measuring import MEGABYTE, deployed, helper_processes, peak_memory, print_table, timed
from tests.support.api import Api, ok

BYTES_PER_ROW = 100
ROWS = """
SELECT row + 1000 AS id, round(random() * 1000, 4) AS a, round(random() - 0.5, 6) AS b, round(random() * 1e6, 2) AS c,
       CASE WHEN row % 20 > 0 THEN round(random() * 90, 1) END AS age, (random() * 500)::INT AS visits,
       round(random(), 8) AS d, round(random() * 50, 5) AS e, ['north', 'south', 'east', 'west'][1 + row % 4] AS region,
       'shop ' || (random() * 300)::INT AS shop, DATE '2020-01-01' + (row % 1500)::INT AS day,
       CASE WHEN random() < 0.3 THEN 'Yes' ELSE 'No' END AS churn
FROM range($rows) numbers(row)
"""


def measure(deployment, folder, megabytes):
    file, rows = folder / "table.csv", int(megabytes * MEGABYTE / BYTES_PER_ROW)
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        db.sql(ROWS, params={"rows": rows}).write_csv(str(file))
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        peer, _ = timed(lambda: db.read_csv(str(file)).write_parquet(str(folder / "table.parquet")))

    helpers, waits, done = helper_processes(deployment.server), [], threading.Event()

    def keep_asking():
        with Api(deployment.url) as other:
            while not done.wait(0.2):
                waits.append(timed(lambda: ok(other.get("/v1/datasets?limit=1")))[0])

    asker, idle = threading.Thread(target=keep_asking), min(one.memory_info().rss for one in helpers)
    asker.start()
    try:
        with peak_memory(helpers) as peak, file.open("rb") as stream:
            chunks = iter(lambda: stream.read(1 << 20), b"")
            seconds, dataset = timed(lambda: ok(deployment.api.post("/v1/datasets", content=chunks, timeout=900), 201))
    finally:
        done.set()
        asker.join()
    assert dataset["rows"] == rows
    size, extra = f"{file.stat().st_size / MEGABYTE:,.0f} MB", f"{(peak[0] - idle) / MEGABYTE:.0f} MB"
    return seconds, [size, f"{peer:.1f} s", f"{seconds:.1f} s", f"{seconds / peer:.1f}x", extra, f"{max(waits):.2f} s"]


def main(megabytes):
    with deployed(slots=1) as deployment, TemporaryDirectory() as folder:
        deployment.api.evaluate({"x": range(20), "y": [0, 1] * 10}, "y", cv={"repeats": 1})
        (small, first), (large, second) = (
            measure(deployment, Path(folder), size) for size in (megabytes / 10, megabytes)
        )
    print_table(["File", "DuckDB", "Foldwise", "Ratio", "Extra memory", "Slowest other request"], [first, second])
    print(f"Ten times the file took {large / small:.1f} times as long.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
