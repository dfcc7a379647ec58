"""Times fits of many sizes, and finds the price of each operation that `estimated_seconds` counts.

It prints how far the present prices are off. With `--write`, it fits new ones, and this machine becomes the reference.
Times are processor seconds on one thread, which other load hardly changes.
"""

import argparse
import json
import math
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from benchmarks.measuring import print_table
from foldwise.core.experiment.effort import count_work, training_rows
from foldwise.core.experiment.inputs import features_of
from foldwise.core.fitting.grids import predict
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.models.libraries import prices
from tests.support.offline import experiment_of

PREPROCESSING = ("prepared", "transformed", "step")
# A draw that the present prices put above this is passed over.
LONGEST_SECONDS = 0.7
PULL = 0.08
PRICES_FILE = '''"""The processor seconds of each counted operation on the reference core, which is one of an AMD EPYC.

`python -m benchmarks.fit_prices --write` writes this file.
"""

SECONDS_PER_OPERATION: dict[str, float] = {{
{lines}
}}
'''


def spread(rng, low, high):
    """Draw a whole number, evenly on a logarithmic scale."""
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def draw_table(rng, rows, columns, classes, *, text=False):
    """Make continuous columns, small counts and categories, and a noisy target that depends on a few of each."""
    kinds = rng.choice(3, size=columns, p=rng.dirichlet([2, 1, 1]))
    hidden = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    signal = np.tanh(hidden[:, :10]) @ rng.normal(size=min(columns, 10)) + 0.5 * hidden[:, 0] * hidden[:, 1]
    y = signal / signal.std() + rng.uniform(0.2, 1.2) * rng.normal(size=rows)

    table = {}
    for position, kind in enumerate(kinds):
        values = hidden[:, position]
        levels = pd.qcut(values, spread(rng, 2, 20), labels=False) if kind else values
        table[f"x{position}"] = np.char.add("level", levels.astype(str)) if kind == 2 else levels
    if text:
        words = rng.zipf(1.3, size=(rows, spread(rng, 5, 60))) % 30_000
        table["words"] = [" ".join(f"w{word}" for word in row) for row in words]
    table["y"] = pd.qcut(y, classes, labels=False) if classes else y
    return pd.DataFrame(table)


def draw_model(rng, kind, classes):
    """Draw a model of one kind, with the parameters that its time depends on."""
    suffix = "Classifier" if classes else "Regressor"
    linear = "LogisticRegression" if classes else "Ridge"
    rounds = {"n_estimators": spread(rng, 20, 400), "learning_rate": 0.05}
    columns_share = {"colsample_bytree": float(rng.choice([0.5, 0.8, 1]))}
    rows_share = {"subsample": 0.8, "subsample_freq": 1} if rng.random() < 0.7 else {}
    forest = {
        "n_estimators": spread(rng, 5, 100),
        "min_samples_leaf": spread(rng, 1, 10),
        "max_features": ["sqrt", 0.3, 0.6, 1.0][rng.integers(4)],
    }
    network = {"hidden_layer_sizes": [spread(rng, 16, 128)] * spread(rng, 1, 2), "max_iter": spread(rng, 10, 100)}
    leaves = {"num_leaves": spread(rng, 4, 100), "min_child_samples": spread(rng, 5, 30)}
    oblivious = {"depth": spread(rng, 4, 7), "border_count": spread(rng, 32, 254)}
    steps = [
        {"transformer": "PCA", "params": {"n_components": 3}},
        {"transformer": "SelectKBest", "params": {"k": 3}},
        {"transformer": "SplineTransformer", "params": {"n_knots": 4, "degree": 2}},
        {"transformer": "Nystroem", "params": {"n_components": spread(rng, 50, 150)}},
        {"transformer": "Nystroem", "params": {"n_components": spread(rng, 150, 600)}},
    ]

    models = {
        "direct": ("RidgeClassifier" if classes else "Ridge", {}),
        "iterative": ("LogisticRegression", {"max_iter": 300}) if classes else ("HuberRegressor", {}),
        "neighbours": (f"KNeighbors{suffix}", {"n_neighbors": 15}),
        "kernel": ("SVC" if classes else "SVR", {"C": spread(rng, 1, 10)}),
        "network": (f"MLP{suffix}", network),
        "network_lbfgs": (f"MLP{suffix}", network | {"solver": "lbfgs"}),
        "sorted_trees": (f"RandomForest{suffix}", forest),
        "random_trees": (f"ExtraTrees{suffix}", forest),
        "boosted_trees": (f"GradientBoosting{suffix}", rounds | {"max_depth": spread(rng, 2, 5)}),
        "histograms": (
            f"HistGradientBoosting{suffix}",
            {"max_iter": rounds["n_estimators"], "max_leaf_nodes": leaves["num_leaves"], "early_stopping": False},
        ),
        "lightgbm": (f"LGBM{suffix}", rounds | columns_share | leaves | rows_share),
        "xgboost": (f"XGB{suffix}", rounds | columns_share | {"max_depth": spread(rng, 2, 8)}),
        "catboost": (f"CatBoost{suffix}", rounds | oblivious),
    }
    if kind == "step":
        return {"estimator": linear, "preprocessing": {"steps": [steps[rng.integers(len(steps))]]}}
    if kind == "transformed":
        return {"estimator": linear, "preprocessing": {"encode": str(rng.choice(["ordinal", "target"]))}}
    estimator, params = models[kind]
    return {"estimator": estimator, "params": params}


KINDS = [
    *["direct", "iterative", "neighbours", "kernel", "kernel", "network", "network_lbfgs", "sorted_trees"],
    *["random_trees", "boosted_trees", "histograms", "lightgbm", "lightgbm", "xgboost", "catboost"],
    *["step", "transformed"],
]


def processor_seconds(action):
    started = time.process_time()
    action()
    return time.process_time() - started


def time_models(seed):
    """Draw a table and a model of each kind. Yield the work and the seconds of each preprocessing and each fit."""
    rng = np.random.default_rng(seed)
    rows = spread(rng, 250, 120_000)
    columns = spread(rng, 4, min(200, 1_500_000 / rows))
    classes = [0, 2, 0, 2, spread(rng, 3, 12)][seed % 5]
    has_text = seed % 7 == 6 and rows < 20_000
    frame = draw_table(rng, rows, columns, classes, text=has_text)

    kinds = ["direct", "iterative", "step"] if has_text else KINDS
    # Three draws of each, so that a large table has some that are quick enough.
    models = [draw_model(rng, kind, classes) for kind in kinds for _ in range(3)]
    request = {"cv": {"scheme": "holdout", "repeats": 1, "race": True}, "text": "words" if has_text else None}
    task = "classification" if classes else "regression"
    table, experiment = experiment_of(frame, task=task, models=models, **request)
    context = FitContext(features_of(experiment, table), experiment.targets, experiment.request.cv)

    specs = [candidates[0] for candidates in experiment.candidates.values()]
    for first in range(0, len(specs), 3):
        for spec in specs[first : first + 3]:
            work = count_work(experiment, spec, training_rows(experiment)).operations
            takes_sparse = not has_text or "SplineTransformer" not in spec.key
            if takes_sparse and priced(work, prices.SECONDS_PER_OPERATION) < LONGEST_SECONDS:
                yield from time_model(Split.of(context, experiment.plan, 0), spec, work)
                break


def time_model(split, spec, work):
    preparing = {name: count for name, count in work.items() if family_of(name) in PREPROCESSING}
    fitting = {name: count for name, count in work.items() if name not in preparing}
    yield preparing, processor_seconds(lambda: split.for_spec(spec).prepared(spec))
    yield fitting, processor_seconds(lambda: predict(split, spec, None))


def family_of(operation):
    return operation.partition(".")[0]


def priced(work, price_list):
    return sum(count * price_list.get(operation, 0) for operation, count in work.items())


def by_family(timings):
    """Group the timings that share prices. All preprocessing is one group, since a model may have several kinds."""
    groups = defaultdict(list)
    for work, seconds in timings:
        family = family_of(next(iter(work)))
        groups["preprocessing" if family in PREPROCESSING else family].append((work, seconds))
    return dict(sorted(groups.items()))


def fit_prices(timings):
    """Find the prices with the least squared error in the logarithm of the time.

    Counts rise and fall together, so the timings alone might give one operation all the time and another none. A weak
    pull towards equal shares settles that.
    """
    operations = list(dict.fromkeys(operation for work, _ in timings for operation in work))
    shares = np.array([[work.get(operation, 0) / seconds for operation in operations] for work, seconds in timings])
    largest = shares.max(axis=0)
    shares /= np.where(largest > 0, largest, 1)
    equal_shares = np.full(len(operations), -math.log(len(operations)))

    def errors(log_prices):
        return np.concatenate([np.log(shares @ np.exp(log_prices)), PULL * (log_prices - equal_shares)])

    fitted = np.exp(least_squares(errors, equal_shares).x)
    return dict(zip(operations, fitted / np.where(largest > 0, largest, np.inf), strict=True))


def print_errors(timings, price_list):
    rows = []
    for family, group in by_family(timings).items():
        ratios = np.array([seconds / max(priced(work, price_list), 1e-9) for work, seconds in group])
        rows.append([family, len(group), *(f"{ratio:.2f}" for ratio in np.quantile(ratios, [0.05, 0.5, 0.95]))])
    print_table(["Family", "Fits", "Time over estimate, 5%", "Median", "95%"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=40, help="each takes about five seconds")
    parser.add_argument("--first-seed", type=int, default=0, help="give another to check on tables that set no price")
    parser.add_argument("--timings", type=Path, help="a file of earlier timings to add to")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")
    has_earlier = arguments.timings and arguments.timings.exists()
    timings = json.loads(arguments.timings.read_text()) if has_earlier else []
    with threadpool_limits(1):
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.tables):
            timings += time_models(seed)
            if arguments.timings:
                arguments.timings.write_text(json.dumps(timings))

    price_list = prices.SECONDS_PER_OPERATION
    if arguments.write:
        price_list = {}
        for group in by_family(timings).values():
            price_list |= fit_prices(group)
        lines = [f'    "{operation}": {price:.3g},' for operation, price in price_list.items()]
        Path(prices.__file__).write_text(PRICES_FILE.format(lines="\n".join(lines)))
    print_errors(timings, price_list)


if __name__ == "__main__":
    main()
