"""Records scikit-survival's answers in `survival_referee.json`. It imports nothing of Foldwise.

scikit-survival is GPL and needs a newer scikit-learn than we do, so it is installed apart:

    pip install --no-deps --target .venv/referee scikit-survival==0.28.0 ecos numexpr osqp
    PYTHONPATH=.venv/referee FOLDWISE_TEST_DATA=... python -m tests.support.record_survival
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import sksurv
from sklearn.model_selection import StratifiedKFold
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from tests.support import survival


def scores(train, test, risk, curves, *, times, auc_time, brier_time):
    """The five metrics, in the order of `survival.METRICS`."""
    # No later event counts, and scikit-survival would refuse one that comes after every training row.
    cut = test.copy()
    cut["event"] &= cut["time"] <= times[-1]
    cut["time"] = np.minimum(cut["time"], times[-1] + 0.5)
    return [
        metrics.concordance_index_censored(test["event"], test["time"], risk)[0],
        metrics.concordance_index_ipcw(train, test, risk, tau=times[-1])[0],
        metrics.cumulative_dynamic_auc(train, cut, risk, [auc_time])[0][0],
        metrics.brier_score(train, cut, curves[:, times.index(brier_time)], [brier_time])[1][0],
        metrics.integrated_brier_score(train, cut, curves, times),
    ]


def seeded_case(seed):
    """Fixed predictions, scored on each of three folds, and on all rows as one test set."""
    table = survival.patients(seed=seed)
    y = Surv.from_arrays(table.event, table.y)
    curves = survival.survival_at(table, survival.TIMES)
    everyone = np.arange(len(table))

    by_split = []
    for train, test in [*StratifiedKFold(3).split(table, table.event), (everyone, everyone)]:
        risk = table.x.to_numpy()[test]
        by_split.append(scores(y[train], y[test], risk, curves[test], times=survival.TIMES, auc_time=5, brier_time=4))
    return {"folds": by_split[:-1], "test_set": by_split[-1]}


def cox_curves(model, features, times):
    return np.array([curve(times) for curve in model.predict_survival_function(features)])


def fitted_case():
    """What models that are fitted on all rows predict for the first five."""
    table = survival.patients()
    y = Surv.from_arrays(table.event, table.y)
    features = np.column_stack([10 * table.x, table.arm == "c"])

    times, lasting = kaplan_meier_estimator(y["event"], y["time"])
    curves = {"kaplan_meier": lasting[np.searchsorted(times, survival.TIMES, side="right") - 1].tolist()}
    for ties in ("breslow", "efron"):
        model = CoxPHSurvivalAnalysis(alpha=5, ties=ties).fit(features, y)
        curves[ties] = cox_curves(model, features[:5], survival.TIMES).tolist()
    return curves


def rotterdam():
    table = pd.read_csv(Path(os.environ["FOLDWISE_TEST_DATA"]) / "rotterdam.csv")
    y = Surv.from_arrays(table.death, table.dtime)
    features = pd.get_dummies(table[survival.ROTTERDAM_FEATURES], drop_first=True).to_numpy(float)
    features = features - features.mean(axis=0)
    times = survival.ROTTERDAM_TIMES

    by_fold = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, table.death):
        model = CoxPHSurvivalAnalysis().fit(features[train], y[train])
        risk = model.predict(features[test])
        curves = cox_curves(model, features[test], times)
        by_fold.append(scores(y[train], y[test], risk, curves, times=times, auc_time=1825, brier_time=1825))
    return by_fold


if __name__ == "__main__":
    answers = {
        "scikit-survival": sksurv.__version__,
        "seeded": [seeded_case(seed) for seed in survival.SEEDS],
        "fitted": fitted_case(),
        "rotterdam": rotterdam(),
    }
    survival.RECORDED.write_text(json.dumps(answers) + "\n")
