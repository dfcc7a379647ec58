"""How often a race keeps the winner, on seeded draws from real tables. Name `searches` or `models` to run only that."""

import sys
import warnings
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, ParameterGrid

from benchmarks import populations
from benchmarks.measuring import print_table, timed
from foldwise.core.experiment.variants import MAIN
from foldwise.core.fitting.loading import load_features
from foldwise.core.fitting.searches.inner_fits import nested_fits
from foldwise.core.fitting.searches.tuning import decide
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.inference.resolution import resolution_of
from foldwise.core.planning.race import losers, next_look
from foldwise.core.planning.workload import models_to_fit
from tests.support import referee
from tests.support.api import model
from tests.support.offline import experiment_of, fit_all, predictions_of

TRIALS, MOST_ROWS = 50, 1500
GRID = {"learning_rate": [0.03, 0.1, 0.3], "num_leaves": [4, 8, 24], "reg_lambda": [0, 20]}
TABLES = {"wine": "mse", "ames": "mae", "telco": "log_loss", "pima": "roc_auc"}


def within_resolution(differences, design):
    resolution = resolution_of(differences, design, target=None, scale=1, widest=np.inf).resolution_single_run
    return resolution or 0


def search_trial(name, seed):
    """For the race and for halving: whether it kept the winner, or came within resolution; its regret; its time."""
    frame, metric = populations.table(name), TABLES[name]
    frame = frame.sample(min(MOST_ROWS, len(frame) * 4 // 5), random_state=seed, ignore_index=True)
    frame = frame.apply(lambda cells: cells.factorize(sort=True)[0] if cells.dtype == "str" else cells)
    kind, task = (LGBMRegressor, "regression") if metric in ("mse", "mae") else (LGBMClassifier, "classification")
    boosting, points = model(kind.__name__, n_estimators=40), list(ParameterGrid(GRID))
    asked = {"task": task, "metrics": [metric], "cv": {"seed": seed, "repeats": 1}}
    table, experiment = experiment_of(frame, models=[boosting | {"tune": {"grid": GRID}}], **asked)
    features = load_features(table, experiment.features, experiment.targets.rows)
    split = Split.of(FitContext(features, experiment.targets, experiment.request.cv), experiment.plan, 0)
    searching, rows = models_to_fit(experiment)[0], frame.iloc[split.train]

    def every_fit(fold):
        fits = nested_fits(split.inner(searching.inner_folds, fold), searching, fold, range(len(points)))
        return [fits[fold, one].score for one in range(len(points))]

    def halved():
        estimator, scoring = kind(n_estimators=40, n_jobs=1, verbose=-1), referee.scoring([metric])[metric]
        search = HalvingGridSearchCV(estimator, GRID, scoring=scoring, refit=False, random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            return points.index(search.fit(rows.drop(columns="y"), rows.y).best_params_)

    whole_seconds, means = timed(lambda: np.mean([every_fit(fold) for fold in range(5)], axis=0))
    winner, found = (experiment.primary.sign * means).argmax(), []
    for seconds, choice in (timed(lambda: decide(split, replace(searching, race=True)).choice), timed(halved)):
        gap, close = abs(means[winner] - means[choice]), choice == winner
        if not close:
            pair = [model(kind.__name__, str(at), n_estimators=40, **points[at]) for at in (winner, choice)]
            again, fits = fit_all(rows.reset_index(drop=True), models=pair, **asked | {"cv": {"repeats": 5}})
            close = gap <= within_resolution(
                np.subtract(*(_scores(again, one) for one in fits.values())), again.resampling
            )
        found.append([choice == winner, close, gap / means[winner], seconds / whole_seconds])
    return found


def _scores(experiment, fits):
    return predictions_of(experiment, {0: fits}).scores(0)[:, 0]


def model_trial(population, number):
    """Replays the race on kept predictions."""
    metric = "rmse" if population.task == "regression" else "roc_auc"
    whole, dropped, done = population.load(number, metrics=[metric], cv={"race": True}), {}, 0
    experiment, everyone = whole.experiment, range(len(population.models))
    while (done := next_look(experiment.plan.folds, done)) < experiment.plan.size:
        so_far = predictions_of(experiment, {at: whole.fits(at) for at in everyone}, splits=done)
        dropped |= dict.fromkeys(losers(so_far, dropped), done)
    merits = [experiment.primary.sign * whole.scores(at, MAIN)[:, 0] for at in everyone]
    winner, choice = (max(some, key=lambda at: merits[at].mean()) for some in (everyone, set(everyone) - set(dropped)))
    gaps, share = merits[winner] - merits[choice], np.mean([dropped.get(at, 50) / 50 for at in everyone])
    close = gaps.mean() <= within_resolution(gaps, experiment.resampling)
    return [choice == winner, close, gaps.mean() / abs(merits[winner].mean()), share]


def _row(title, trials):
    same, close, regret, cost = np.mean(trials, axis=0)
    return [title, len(trials), f"{same:.1%}", f"{close:.1%}", f"{regret:.2%}", f"{cost:.0%}"]


def searches():
    trials = np.array(Parallel(-1)(delayed(search_trial)(name, seed) for name in TABLES for seed in range(TRIALS)))
    return [_row("`tune.race`", trials[:, 0]), _row("`HalvingGridSearchCV`", trials[:, 1])]


def models():
    for population in populations.CHOOSING:
        population.fit_missing()
    draws = [(population, number) for population in populations.CHOOSING for number in range(2 * TRIALS)]
    return [_row("`cv.race`", Parallel(-1)(delayed(model_trial)(*draw) for draw in draws))]


if __name__ == "__main__":
    header = ["Method", "Trials", "Same winner", "Or within resolution", "Mean regret", "Cost"]
    print_table(header, (row for name in sys.argv[1:] or ["searches", "models"] for row in globals()[name]()))
