"""The planner is a pure function, so it is tested without a queue."""

import numpy as np

from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.store import MemoryStore
from foldwise.core.experiment.units import FitUnit
from foldwise.core.experiment.variants import MAIN, Variant
from foldwise.core.planning import planner
from tests.support.api import model
from tests.support.offline import experiment_of
from tests.support.tables import mixed_table

BAYES = {"models": [model("GaussianNB")], "metrics": ["accuracy"]}


def test_the_first_units_cover_the_plan_and_each_variant_of_it():
    analyses = {"learning_curve": {"fractions": [0.5, 1]}, "permutation_test": {"permutations": 2}}
    _, experiment = experiment_of(mixed_table(), **BAYES, cv={"folds": 3, "repeats": 4}, analyses=analyses)

    sizes = {MAIN: 12, Variant("curve"): 9, Variant("permutation", 0): 12, Variant("permutation", 1): 12}
    assert planner.first_units(experiment) == [FitUnit(0, size, variant) for variant, size in sizes.items()]


def test_more_repeats_are_planned_only_while_the_scores_move():
    table, experiment = experiment_of(
        mixed_table(), **BAYES, cv={"repeats": 2, "until": {"margin": 0.01, "max_repeats": 6}}
    )

    def planned(repeat_means, failed=()):
        store = MemoryStore(table)
        store.add(FitUnit(0, 10), [0], {"0.scores": np.repeat(repeat_means, 5)[:, None]})
        return planner.next_stage(Predictions(experiment, store), failed)

    more = planned([0.5, 0.9])
    assert more.units == [FitUnit(10, 30)]
    assert (more.experiment.plan.test_fold[:2] == experiment.plan.test_fold).all()
    assert planned([0.7, 0.7]) is None and planned([0.5, 0.9], failed=[0]) is None
