"""Runs one tool on one table, for `best_model`. Each tool has its own environment, so each function imports its own.

The folder holds `table.csv`, in which the test rows are those without a target.
"""

import json
import os
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd


def processor_seconds():
    """Count this process and any that it has started."""
    return sum(os.times()[:4])


def foldwise(train, test, has_classes, seconds, folder):
    from tests.support import offline

    started = processor_seconds()
    metric = "log_loss" if has_classes else "rmse"
    evaluation = offline.evaluate(
        train,
        "y",
        task="classification" if has_classes else "regression",
        metrics=[metric],
        auto={"seconds": seconds},
        analyses={"final_fit": {"test_dataset_id": offline.upload(test)["id"]}},
    )
    used = processor_seconds() - started

    final = evaluation.final
    shipped = evaluation["result"]["models"][final.position]
    if has_classes:
        predictions = pd.DataFrame(final.outputs.probability, columns=evaluation["plan"]["labels"])
    else:
        predictions = pd.DataFrame({"y": final.outputs.prediction})
    models = [model["name"] for model in evaluation["request"]["models"]]
    facts = {"estimate": shipped["scores"][metric]["mean"], "seconds": used, "models": models}
    return predictions, facts | {"version": version("foldwise")}


def autogluon(train, test, has_classes, seconds, folder, **options):
    from autogluon.tabular import TabularPredictor

    started = processor_seconds()
    problem = "regression"
    if has_classes:
        problem = "binary" if train.y.nunique() == 2 else "multiclass"
    metric = "log_loss" if has_classes else "root_mean_squared_error"
    predictor = TabularPredictor("y", problem, metric, path=str(folder / "models"), verbosity=1)
    predictor.fit(train, time_limit=seconds, num_cpus=1, num_gpus=0, **options)
    predictions = predictor.predict_proba(test) if has_classes else predictor.predict(test).to_frame("y")
    used = processor_seconds() - started

    scores = predictor.leaderboard().set_index("model").score_val
    facts = {"estimate": -scores[predictor.model_best], "seconds": used, "models": list(scores.index)}
    return predictions, facts | {"version": version("autogluon.tabular")}


def flaml(train, test, has_classes, seconds, folder):
    from flaml import AutoML

    started = processor_seconds()
    automl = AutoML()
    automl.fit(
        train.drop(columns="y"),
        train.y,
        task="classification" if has_classes else "regression",
        metric="log_loss" if has_classes else "rmse",
        time_budget=seconds,
        n_jobs=1,
        seed=0,
        verbose=0,
    )
    if has_classes:
        predictions = pd.DataFrame(automl.predict_proba(test), columns=automl.classes_)
    else:
        predictions = pd.DataFrame({"y": automl.predict(test)})
    used = processor_seconds() - started

    facts = {"estimate": automl.best_loss, "seconds": used, "models": list(automl.estimator_list)}
    return predictions, facts | {"version": version("flaml")}


TOOLS = {
    "foldwise": foldwise,
    "autogluon": partial(autogluon, presets="medium_quality"),
    # On one core the folds run one after another. In a minute, the trial of stacking would take time from the models.
    "autogluon_best": partial(
        autogluon,
        presets="best_quality",
        dynamic_stacking=False,
        num_stack_levels=0,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    ),
    "flaml": flaml,
}


def main(tool, task, seconds, folder):
    folder = Path(folder)
    # One file holds both, so that a column has one type in both.
    table = pd.read_csv(folder / "table.csv")
    train = table[table.y.notna()]
    test = table[table.y.isna()].drop(columns="y")
    predictions, facts = TOOLS[tool](train, test, task == "classification", float(seconds), folder)
    predictions.to_csv(folder / "predictions.csv", index=False)
    (folder / "facts.json").write_text(json.dumps(facts, default=float))


if __name__ == "__main__":
    main(*sys.argv[1:])
