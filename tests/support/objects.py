"""Sends scikit-learn objects through the client's own code to `core`, in this process, and takes models away."""

import json
from functools import cache

from sklearn.model_selection import cross_validate

from foldwise.core.experiment.to_ship import tree_to_ship
from foldwise.core.models.portable import portable
from foldwise.operations.catalog import build_catalog
from foldwise_client.estimators import describe, named, plain
from foldwise_client.schemas.limits import Limits
from foldwise_client.shipping import built
from foldwise_client.text_columns import types_to_keep_text
from tests.support import offline

QUICK = {"folds": 3, "repeats": 1}


@cache
def catalog():
    return build_catalog(Limits())


def as_sent(models, request):
    described = [describe(name, model, catalog, request) for name, model in named(models)]
    return json.loads(json.dumps(plain({"cv": QUICK, **request, "models": described}), allow_nan=False))


def evaluate(table, models, *, status="succeeded", **request):
    """What `client.evaluate` does with a frame."""
    sent = as_sent(models, request)
    dataset = offline.upload(table, typed=True, types=types_to_keep_text(table, sent | {"target": "y"}) or None)
    try:
        return offline.evaluate(dataset, "y", status=status, **sent)
    finally:
        offline.forget(dataset)


def taken_away(evaluation, position=0):
    """What `client.pipeline` gives."""
    _, tree = tree_to_ship(evaluation.table, evaluation.predictions, [], position)
    listed = {*catalog().classes.items(), *catalog().functions.items()}
    return built(json.loads(json.dumps(portable(tree))), listed)


def at_home(model, table, evaluation, scoring, *, x=None):
    """The fold scores of `cross_validate` on the evaluation's folds."""
    x = table.drop(columns="y") if x is None else x
    return cross_validate(model, x, table.y, cv=offline.splits(evaluation), scoring=scoring, error_score="raise")[
        "test_score"
    ]
