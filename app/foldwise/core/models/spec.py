"""A model spec: what is fitted on one split, as a tree. The fit, the script and the fit's identity derive from it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from foldwise.core.data.request import ResolvedRequest
from foldwise.core.models.libraries.catalog import classes, estimators
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining, Node, as_json, nodes
from foldwise.core.models.pipelines import SAMPLING_PIPELINE, entry_of, flattened, is_sampler, read_node
from foldwise.core.models.preprocessing import (
    PIPELINE,
    columns_step,
    further_step,
    options_of,
    seeded,
    with_class_numbers,
)
from foldwise_client.schemas.requests import Model, as_list


@dataclass(frozen=True)
class ModelSpec:
    features: tuple[str, ...]
    transformers: tuple[tuple[str, Node], ...]
    model: Node
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Parameters that were given and have no effect, each with its remedy. They are not in the tree."""
    takes_frame: bool = False
    """A caller's pipeline gets the columns as they were uploaded. Default preprocessing gets numbers and codes."""
    date_parts: bool = False
    log_target: bool = False
    _keys: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def estimator(self) -> Estimator:
        return classes()[self.model.cls.name]

    @cached_property
    def params(self) -> dict[str, Any]:
        """The model's, with its defaults."""
        return {**self.estimator.defaults, **self.model.params}

    @property
    def pipeline(self) -> Node:
        return (SAMPLING_PIPELINE if self.resamples else PIPELINE)([*self.transformers, ("model", self.model)])

    @cached_property
    def resamples(self) -> bool:
        return any(is_sampler(step) for _, step in self.transformers)

    @cached_property
    def default_preprocessing(self) -> tuple[str, ...] | None:
        """The `impute`, `scale` and `encode` that the first step stands for."""
        return None if self.takes_frame or not self.transformers else options_of(self.transformers[0][1])

    @cached_property
    def positive_is_one(self) -> bool:
        """Whether the model must know the positive label as class 1."""
        listed = ((node, entry) for node in nodes(self.model) if (entry := entry_of(node)))
        return any(name in node.params for node, entry in listed for name in entry.adapter.positive_params)

    @cached_property
    def key(self) -> str:
        """Equal for specs that fit alike."""
        parts = [self.features, self.pipeline.key, as_json(dict(self.fit_params)), self.takes_frame, self.log_target]
        return json.dumps(parts, sort_keys=True)

    def key_without(self, parameter: str) -> str:
        if parameter not in self._keys:
            self._keys[parameter] = self.with_params(**{parameter: None}).key
        return self._keys[parameter]

    def with_params(self, **params: Any) -> "ModelSpec":
        return replace(self, model=self.model.with_params(**params))


def spec_of(model: Model, request: ResolvedRequest) -> ModelSpec:
    features = tuple(request.features_of(model))
    if model.pipeline is None:
        return _from_shorthand(model, features, request)
    *before, last = flattened(read_node(model.pipeline, "pipeline"))
    steps = tuple((f"step_{at}", step) for at, step in enumerate(before, 1))
    ignored = classes()[last.cls.name].adapter.ignored(last.params, binary=request.positive_label is not None)
    last = replace(last, params={name: value for name, value in last.params.items() if name not in ignored})
    return ModelSpec(features, steps, last, ignored=ignored, takes_frame=True)


def _from_shorthand(model: Model, features: tuple[str, ...], request: ResolvedRequest) -> ModelSpec:
    """`estimator` and `preprocessing` are shorthand for a tree."""
    how = model.preprocessing
    assert model.estimator and how and how.impute and how.scale and how.encode
    entry, adapter = estimators()[model.estimator], estimators()[model.estimator].adapter
    params = adapter.normalised(model.params)
    if adapter.takes_time:
        return ModelSpec(tuple(as_list(params.get("series"))), (), seeded(entry, params))
    ignored = adapter.ignored(params, binary=request.positive_label is not None)
    params = with_class_numbers(entry, {name: value for name, value in params.items() if name not in ignored})
    if signs := params.get("monotone_constraints"):
        by_name = signs if isinstance(signs, dict) else dict(zip(features, signs, strict=True))
        params["monotone_constraints"] = FromTraining("signs", (by_name,))
    of_categories, fit_params = adapter.category_arguments() if how.encode == "native" else ({}, {})
    texts = len(set(features) & set(as_list(request.text)))
    columns = columns_step(how.impute, how.scale, how.encode, how.dates, texts, bool(texts) and entry.takes_sparse)
    steps = [
        (f"step_{at}", further_step(one.transformer, one.params, request.task)) for at, one in enumerate(how.steps, 1)
    ]
    return ModelSpec(
        features,
        (("columns", columns), *steps),
        seeded(entry, {**params, **of_categories}),
        fit_params,
        ignored,
        date_parts=how.dates == "parts",
        log_target=how.target == "log1p",
    )
