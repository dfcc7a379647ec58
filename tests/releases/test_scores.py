"""A request gets the scores that it got from the release that first took it."""

from copy import deepcopy

import numpy as np
import pytest
from sklearn.base import clone

from foldwise import Client
from tests.releases import objects
from tests.releases.recordings import FIRST, SECOND, assert_holds, recorded
from tests.releases.spread import REQUESTS, numbers_of, table

# scikit-learn clips probabilities at the machine's epsilon, so no log loss is higher than this.
HIGHEST_LOG_LOSS = -np.log(np.finfo(float).eps)


def within_range(then, metrics):
    """The first release let an interval for the log loss reach values that cannot be."""
    corrected = deepcopy(then)
    for intervals in corrected["intervals"]:
        for metric, interval in zip(metrics, intervals, strict=False):
            if metric == "log_loss" and interval:
                interval[1] = min(interval[1], HIGHEST_LOG_LOSS)
    return corrected


def as_fitted_then(case):
    """The second release gave the evaluation's seed to a CatBoost object, which at home keeps its own default."""
    rows, options = case
    if not isinstance(options["models"], list):
        return case
    models = []
    for model in options["models"]:
        is_catboost = type(model).__name__.startswith("CatBoost")
        models.append(clone(model).set_params(random_state=options["cv"]["seed"]) if is_catboost else model)
    return rows, options | {"models": models}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_gets_the_scores_that_it_got_then(api, name):
    classes, request = REQUESTS[name]
    # A column's mean is summed in another order now, and an iterative solver magnifies that last bit.
    tolerance = 1e-4 if name == "preprocessing" else 1e-9

    evaluation = api.evaluate(table(classes), "y", **request)

    then = within_range(recorded(FIRST, "scores")[name], evaluation["request"]["metrics"])
    assert_holds(numbers_of(api, evaluation), then, tolerance=tolerance)


@pytest.mark.parametrize("name", objects.CASES)
def test_a_call_of_the_client_gets_the_scores_that_it_got_then(embedded, name):
    with Client(embedded.url) as client:
        evaluation = objects.evaluate(client, as_fitted_then(objects.CASES[name]))

    assert_holds(objects.figures_of(embedded.api, evaluation), recorded(SECOND, "scores")[name])
