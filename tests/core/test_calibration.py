"""A small, seeded run of the calibration benchmark. Its bounds allow for so few tables."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from benchmarks import learners
from benchmarks.calibration import measure
from benchmarks.simulation import SCENARIOS, Folds, draw


@pytest.mark.full
def test_equal_models_are_seldom_called_different_and_the_naive_test_is_not_so_careful():
    figures = measure(50, sizes=[100], jobs=1)

    regular = figures.loc[[scenario.name for scenario in SCENARIOS if scenario.regular]]
    assert regular.default.mean() <= 7.5 and figures.strict.mean() <= 6.5
    assert regular["default coverage"].mean() >= 92
    assert figures.power.max() >= 60
    assert regular.naive.mean() >= 45


@pytest.mark.parametrize(
    ("learner", "peer"),
    [
        (learners.discriminant, LinearDiscriminantAnalysis()),
        (learners.centroid, NearestCentroid()),
        (learners.nearest_neighbour, KNeighborsClassifier(1)),
        (learners.ridge, Ridge(fit_intercept=False)),
    ],
)
def test_the_simulations_learners_predict_as_scikit_learns_do(learner, peer):
    rng, scenario = np.random.default_rng(0), next(one for one in SCENARIOS if one.learner is learner)
    folds = Folds(rng, 100, scenario.positives, halves=True)
    (features, *_), target = draw(rng, scenario, 100, folds.labels)

    output = learner(features, target, folds.splits)

    for split in (0, 149):
        train, tested = folds.splits.trains[split] > 0, folds.splits.split == split
        expected = peer.fit(features[train], target[train]).predict(features[folds.splits.rows[tested]])
        assert (output[tested] if learner is learners.ridge else 1 * (output[tested] > 0)) == pytest.approx(expected)
