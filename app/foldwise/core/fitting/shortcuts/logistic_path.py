"""A long grid of `C` for logistic regression along one path, each solution starting from the one before.

The weakest penalty, where the solver's tolerance matters most, is also fitted afresh. The path steps aside unless
the two agree.
"""

import numpy as np

from foldwise.core.fitting.fit import fit, predict_with
from foldwise.core.fitting.shortcuts.lasso_path import SHORTEST_PATH
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.scoring.batch import Outputs

# Between the two fits' probabilities, on average.
AGREEMENT = 5e-3


def varies(spec: ModelSpec) -> str | None:
    return "C" if spec.estimator.name == "LogisticRegression" and spec.params["solver"] == "lbfgs" else None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    aside: list[Outputs | None] = [None] * len(candidates)
    if len(candidates) < SHORTEST_PATH:
        return aside
    *path, last = sorted(candidates, key=lambda spec: float(spec.params["C"]))
    model = fit(split, last)
    if model.n_iter_.max() >= model.max_iter:
        return aside
    afresh, outputs = predict_with(split, last, model), {}
    del model.coef_
    for spec in (*path, last):
        model.set_params(C=spec.params["C"], warm_start=True)
        model.fit(split.prepared(spec).train, split.y, sample_weight=split.weight)
        outputs[spec.params["C"]] = predict_with(split, spec, model)
    if np.abs(np.asarray(outputs[last.params["C"]].probability) - afresh.probability).mean() > AGREEMENT:
        return aside
    return [afresh if spec is last else outputs[spec.params["C"]] for spec in candidates]
