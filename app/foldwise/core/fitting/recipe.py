"""Preprocessing as plain scikit-learn: the general path, and the referee of `fast_recipe`."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, RobustScaler, StandardScaler

from foldwise.core.arrays import Floats, Ints
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.steps import build_step
from foldwise.core.sample import Sample
from foldwise.schemas.requests import Preprocessing

MAX_ONE_HOT_LEVELS = 50
MAX_NATIVE_LEVELS = 255


@dataclass(frozen=True)
class Recipe:
    """Hashable, so that models and candidates with equal recipes share one prepared fold."""

    features: tuple[str, ...]
    impute: str
    scale: str
    encode: str
    steps: str = "[]"
    to_the_bit: bool = False
    """For neighbours, where the last bit of a scaled value decides between rows at equal distances."""

    @classmethod
    def of(cls, features: list[str], wanted: Preprocessing, *, to_the_bit: bool) -> "Recipe":
        assert wanted.impute and wanted.scale and wanted.encode
        steps = json.dumps([[step.transformer, step.params] for step in wanted.steps], sort_keys=True)
        return cls(tuple(features), wanted.impute, wanted.scale, wanted.encode, steps, to_the_bit)

    @property
    def has_steps(self) -> bool:
        return self.steps != "[]"


@dataclass(frozen=True)
class Prepared:
    train: Floats
    test: Floats
    native_categories: int = 0
    """How many of the last columns are category codes that the model handles itself."""
    numbers: int = 0
    """How many of the first columns are numbers, where `fast_recipe` may yet standardise them."""

    def usable(self) -> "Prepared":
        """When every feature is empty in the training rows, one constant column lets the model fit all the same."""
        if self.train.shape[1]:
            return self
        return Prepared(np.zeros((len(self.train), 1)), np.zeros((len(self.test), 1)))


def prepare(features: Features, recipe: Recipe, train: Ints, test: Ints) -> Prepared:
    """Numbers that are empty in all training rows are dropped."""
    blocks = []
    known = ~np.isnan(features.numbers[train]).all(axis=0)
    if known.any():
        blocks.append((features.numbers[:, known], make_pipeline(_imputer(recipe.impute), _scaler(recipe.scale))))
    if features.category_names:
        codes = np.where(features.categories == features.levels, np.nan, features.categories)
        blocks.append((codes, _encoder(recipe.encode)))
    sides = [(steps.fit_transform(block[train]), steps.transform(block[test])) for block, steps in blocks]
    return Prepared(
        np.hstack([np.empty((len(train), 0)), *(side[0] for side in sides)]),
        np.hstack([np.empty((len(test), 0)), *(side[1] for side in sides)]),
        len(features.category_names) if recipe.encode == "native" else 0,
    ).usable()


def apply_steps(prepared: Prepared, recipe: Recipe, sample: Sample, train: Ints, seed: int) -> Prepared:
    steps = make_pipeline(
        *(build_step(name, params, sample.classes, seed) for name, params in json.loads(recipe.steps))
    )
    return Prepared(steps.fit_transform(prepared.train, sample.target[train]), steps.transform(prepared.test))


def _imputer(impute: str) -> Any:
    if impute == "none":
        return "passthrough"
    return SimpleImputer(strategy="constant", fill_value=0) if impute == "zero" else SimpleImputer(strategy=impute)


def _scaler(scale: str) -> Any:
    scalers = {"standard": StandardScaler, "minmax": MinMaxScaler, "robust": RobustScaler}
    return scalers[scale]() if scale in scalers else "passthrough"


def _encoder(encode: str) -> Any:
    if encode == "one_hot":
        return OneHotEncoder(handle_unknown="ignore", max_categories=MAX_ONE_HOT_LEVELS, sparse_output=False)
    if encode == "ordinal":
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2)
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=MAX_NATIVE_LEVELS)
