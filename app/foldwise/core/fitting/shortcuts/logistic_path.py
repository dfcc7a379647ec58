"""Predict for a long grid of `C` in logistic regression from one regularisation path.

The path goes from the strongest penalty to the weakest, and each solution starts from the one before. The solver's
tolerance matters most at the weakest penalty, so that candidate is also fitted from scratch. The path is used only if
the two fits agree.
"""

import numpy as np

from foldwise.core.fitting.fit import fit, predict_with
from foldwise.core.fitting.shortcuts.lasso_path import SHORTEST_PATH
from foldwise.core.fitting.split import Split
from foldwise.core.models.spec import ModelSpec
from foldwise.core.tasks.outputs import Outputs

# The two fits agree if their probabilities differ by no more than this, on average.
MAX_PROBABILITY_GAP = 5e-3


def varies(spec: ModelSpec) -> str | None:
    """Name the parameter in which candidates may differ, or give None if the shortcut does not apply."""
    if spec.estimator.name == "LogisticRegression" and spec.params["solver"] == "lbfgs":
        return "C"
    return None


def run(split: Split, candidates: list[ModelSpec]) -> list[Outputs | None]:
    """Predict the test rows for each candidate. A candidate that gets None must be fitted by itself."""
    if len(candidates) < SHORTEST_PATH:
        return [None] * len(candidates)

    # A larger C is a weaker penalty.
    path = sorted(candidates, key=lambda spec: float(spec.params["C"]))
    weakest = path[-1]
    model = fit(split, weakest)
    if model.n_iter_.max() >= model.max_iter:
        return [None] * len(candidates)
    from_scratch = predict_with(split, weakest, model)

    # Without its coefficients, the model starts the path from zero.
    del model.coef_
    outputs_by_c = {}
    for spec in path:
        c = spec.params["C"]
        model.set_params(C=c, warm_start=True)
        model.fit(split.prepared(spec).train, split.y, sample_weight=split.weight)
        outputs_by_c[c] = predict_with(split, spec, model)

    largest_c = weakest.params["C"]
    from_path = outputs_by_c[largest_c]
    gaps = np.abs(np.asarray(from_path.probability) - from_scratch.probability)
    if gaps.mean() > MAX_PROBABILITY_GAP:
        return [None] * len(candidates)

    outputs: list[Outputs | None] = []
    for spec in candidates:
        c = spec.params["C"]
        outputs.append(from_scratch if spec is weakest else outputs_by_c[c])
    return outputs
