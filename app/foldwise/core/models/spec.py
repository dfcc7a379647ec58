"""A model spec: what is fitted on one split, as a tree. The fit, the script and the fit's identity derive from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from foldwise.core.data.request import ResolvedRequest
from foldwise.core.libraries.catalog import estimators
from foldwise.core.libraries.estimator import Estimator
from foldwise.core.libraries.tree import FromTraining, Node, as_json
from foldwise.core.models.preprocessing import PIPELINE, columns_step, further_step, options_of, seeded
from foldwise_client.schemas.requests import Model, spell_label


@dataclass(frozen=True)
class ModelSpec:
    features: tuple[str, ...]
    transformers: tuple[tuple[str, Node], ...]
    model: Node
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Parameters that were given and have no effect, each with its remedy. They are not in the tree."""
    _keys: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def estimator(self) -> Estimator:
        return estimators()[self.model.cls.name]

    @cached_property
    def params(self) -> dict[str, Any]:
        """The model's, with its defaults."""
        return {**self.estimator.defaults, **self.model.params}

    @property
    def pipeline(self) -> Node:
        return PIPELINE([*self.transformers, ("model", self.model)])

    @cached_property
    def default_preprocessing(self) -> tuple[str, ...] | None:
        """The `impute`, `scale` and `encode` that the first step stands for."""
        return options_of(self.transformers[0][1])

    @property
    def positive_is_one(self) -> bool:
        """Whether the model must know the positive label as class 1."""
        return any(name in self.model.params for name in self.estimator.adapter.positive_params)

    @cached_property
    def key(self) -> str:
        """Equal for specs that fit alike."""
        return json.dumps([self.features, self.pipeline.key, as_json(dict(self.fit_params))], sort_keys=True)

    def key_without(self, parameter: str) -> str:
        if parameter not in self._keys:
            self._keys[parameter] = self.with_params(**{parameter: None}).key
        return self._keys[parameter]

    def with_params(self, **params: Any) -> "ModelSpec":
        return replace(self, model=self.model.with_params(**params))


def spec_of(model: Model, request: ResolvedRequest) -> ModelSpec:
    """`estimator` and `preprocessing` are shorthand for a tree."""
    how = model.preprocessing
    assert model.estimator and how and how.impute and how.scale and how.encode
    entry, adapter = estimators()[model.estimator], estimators()[model.estimator].adapter
    ignored = adapter.ignored(model.params, binary=request.positive_label is not None)
    params = {name: value for name, value in model.params.items() if name not in ignored}
    if request.task == "classification":
        if isinstance(weights := params.get("class_weight"), dict):
            params["class_weight"] = FromTraining("class_weight", (weights,))
        for name in (name for name in adapter.label_params if params.get(name) is not None):
            params[name] = FromTraining("class_number", (spell_label(params[name]),))
    of_categories, fit_params = adapter.category_arguments() if how.encode == "native" else ({}, {})
    steps = [
        (f"step_{at}", further_step(one.transformer, one.params, request.task)) for at, one in enumerate(how.steps, 1)
    ]
    transformers = (("columns", columns_step(how.impute, how.scale, how.encode)), *steps)
    node = seeded(entry, {**params, **of_categories})
    return ModelSpec(tuple(model.features or request.features), transformers, node, fit_params, ignored)
