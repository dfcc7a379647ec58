"""The test loss of the model that `auto` ships, beside AutoGluon's and FLAML's. Name tables or tools to run only those.

Each tool gets the same training rows, one core and the same seconds. The peers count those by the wall clock, so run
this on a quiet machine. They are installed on first use, each in its own environment under ~/.cache/foldwise-peers.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.auto_tables import TABLES
from benchmarks.measuring import print_table

FOLDER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "foldwise-peers"
TITLES = {"foldwise": "Foldwise", "autogluon": "AutoGluon", "autogluon_best": "AutoGluon, best", "flaml": "FLAML"}
USUAL_TOOLS = ["foldwise", "autogluon", "flaml"]
ENVIRONMENTS = {"autogluon": "autogluon", "autogluon_best": "autogluon", "flaml": "flaml"}
REQUIREMENTS = {
    "autogluon": ["torch==2.13.0", "autogluon.tabular[lightgbm,xgboost,catboost]==1.6.3"],
    "flaml": ["flaml[automl]==2.8.0"],
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def python_of(tool):
    """Give the interpreter that has the tool, and install it first if need be."""
    if tool not in ENVIRONMENTS:
        return sys.executable

    environment = FOLDER / ENVIRONMENTS[tool]
    python = environment / "bin" / "python"
    requirements = REQUIREMENTS[ENVIRONMENTS[tool]]
    installed = environment / "installed.txt"
    if not installed.exists() or installed.read_text().split() != requirements:
        print(f"Installing {' '.join(requirements)} in {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        installed.write_text("\n".join(requirements))
    return python


def loss_of(actual, predictions, task):
    if task == "regression":
        return root_mean_squared_error(actual, predictions.y)
    labels = sorted(predictions.columns)
    probabilities = predictions[labels].div(predictions.sum(axis=1), axis=0)
    return log_loss(actual, probabilities, labels=labels)


def run_job(table_name, tool, python, arguments):
    """Run one tool on one table. Give its test loss with what it says of itself, or None if it failed."""
    table = TABLES[table_name]
    train, test = table.split(arguments.seed)
    with TemporaryDirectory() as name:
        folder = Path(name)
        pd.concat([train, test.drop(columns="y")]).to_csv(folder / "table.csv", index=False)
        command = [python, "-m", "benchmarks.best_model_job", tool, table.task, str(arguments.seconds), folder]
        job = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True, check=False)
        if job.returncode:
            print(f"{tool} failed on {table_name}:\n{job.stderr[-3000:]}", file=sys.stderr)
            return None
        facts = json.loads((folder / "facts.json").read_text())
        facts["loss"] = loss_of(test.y, pd.read_csv(folder / "predictions.csv"), table.task)

    facts["rows"] = len(train)
    result_path(table_name, tool, arguments).write_text(json.dumps(facts))
    print(f"{table_name}, {tool}: {facts['loss']:.4g} in {facts['seconds']:.0f} s", file=sys.stderr)
    return facts


def result_path(table_name, tool, arguments):
    return FOLDER / "results" / f"{table_name} {tool} {arguments.seconds:g} {arguments.seed}.json"


def figure(number):
    return f"{number:,.0f}" if number >= 1000 else f"{number:#.4g}"


def print_results(results, tables, tools):
    """`results` has the facts of each table and tool. The means are over the tables that every tool finished."""
    rows = []
    for name in tables:
        jobs = [results[name, tool] for tool in tools]
        training_rows = next((f"{job['rows']:,}" for job in jobs if job), "")
        metric = "RMSE" if TABLES[name].task == "regression" else "Log loss"
        cells = [f"{figure(job['loss'])} ({figure(job['estimate'])})" if job else "failed" for job in jobs]
        rows.append([TABLES[name].title, training_rows, metric, *cells])

    finished = [name for name in tables if all(results[name, tool] for tool in tools)]
    frames = [pd.DataFrame([results[name, tool] for name in finished]) for tool in tools]
    if finished:
        ours = frames[0].loss
        summaries = {
            f"{TITLES[tools[0]]}'s test loss over the tool's": [f"{gmean(ours / jobs.loss):.3f}" for jobs in frames],
            "Test loss over its own estimate": [f"{gmean(jobs.loss / jobs.estimate):.3f}" for jobs in frames],
            "Processor seconds": [f"{jobs.seconds.min():.0f} to {jobs.seconds.max():.0f}" for jobs in frames],
        }
        rows += [[f"**{title}**", "", "", *cells] for title, cells in summaries.items()]
    print_table(["Table", "Training rows", "Loss", *(TITLES[tool] for tool in tools)], rows)

    print("Each cell is the test loss, and in brackets the tool's own estimate of it.")
    print(f"The ratios are geometric means over {len(finished)} tables.\n")
    for tool, jobs in zip(tools, frames, strict=True):
        if finished:
            models = sorted(set(jobs.models.explode()))
            print(f"- {TITLES[tool]} {jobs.version[0]} had: {', '.join(models)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join([*TABLES, *TITLES])}")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--jobs", type=int, default=2, help="how many run side by side; at most one for each core")
    parser.add_argument("--seed", type=int, default=0, help="of the split into training and test rows")
    parser.add_argument("--resume", action="store_true", help="keep the results of earlier runs, and run the rest")
    arguments = parser.parse_args()
    for name in set(arguments.names) - {*TABLES, *TITLES}:
        parser.error(f"{name} is neither a table nor a tool")

    tables = [name for name in TABLES if name in arguments.names] or list(TABLES)
    tools = [tool for tool in TITLES if tool in arguments.names] or USUAL_TOOLS
    pythons = {tool: python_of(tool) for tool in tools}
    (FOLDER / "results").mkdir(parents=True, exist_ok=True)

    def result_of(job):
        table_name, tool = job
        earlier = result_path(table_name, tool, arguments)
        if arguments.resume and earlier.exists():
            return json.loads(earlier.read_text())
        return run_job(table_name, tool, pythons[tool], arguments)

    jobs = list(product(tables, tools))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = dict(zip(jobs, pool.map(result_of, jobs), strict=True))
    print_results(results, tables, tools)


if __name__ == "__main__":
    main()
