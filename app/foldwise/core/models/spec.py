"""A model spec: what is fitted on one split, as a tree. The fit, the script and the fit's identity derive from it."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

from foldwise.core.data.parameters import as_python
from foldwise.core.data.request import ResolvedRequest
from foldwise.core.models.calls import call_of, with_model_classes
from foldwise.core.models.lags import LagSpec
from foldwise.core.models.libraries.catalog import classes, entry_of, estimators, params_in_effect
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.tree import FromTraining, Node, as_json, nodes
from foldwise.core.models.pipelines import read_node
from foldwise.core.models.preprocessing import ColumnOptions, columns_step, further_step, options_of
from foldwise.core.models.recoding import Recoding, recodings_of
from foldwise.core.models.steps import (
    PIPELINE,
    SAMPLING_PIPELINE,
    flattened,
    given_the_labels,
    is_sampler,
    select,
    takes_one_text,
)
from foldwise_client.schemas.requests import Model, as_list


@dataclass(frozen=True)
class ModelSpec:
    """Some named transformers, and then a model."""

    features: tuple[str, ...]
    transformers: tuple[tuple[str, Node], ...]
    model: Node
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Parameters that were given and have no effect, each with its remedy."""
    as_written: bool = False
    """Whether it is a caller's own object, which must do here what it does at home."""
    takes_frame: bool = False
    """A caller's pipeline gets the columns as they were uploaded. Default preprocessing gets numbers and codes."""
    recodings: tuple[Recoding, ...] = ()
    date_parts: bool = False
    target: str = "none"
    """The option of `preprocessing.target`."""
    lags: LagSpec | None = None
    _keys_without: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def estimator(self) -> Estimator:
        """The catalogue's entry for the model's class."""
        return classes()[self.model.cls.name]

    @cached_property
    def params(self) -> dict[str, Any]:
        """The model's parameters, defaults included, under their usual names."""
        return params_in_effect(self.model)

    @property
    def pipeline(self) -> Node:
        pipeline_class = SAMPLING_PIPELINE if self.resamples else PIPELINE
        return pipeline_class([*self.transformers, ("model", self.model)])

    @cached_property
    def resamples(self) -> bool:
        return any(is_sampler(step) for _, step in self.transformers)

    @cached_property
    def default_preprocessing(self) -> ColumnOptions | None:
        """The options that the first step stands for, if it is the plain default preprocessing."""
        if self.takes_frame or not self.transformers:
            return None
        _, first_step = self.transformers[0]
        return options_of(first_step)

    @cached_property
    def weighs_class_one(self) -> bool:
        """Whether the model has a parameter, such as `scale_pos_weight`, that takes class 1 to be the positive one."""
        for node in nodes(self.model):
            entry = entry_of(node)
            if entry and any(name in node.params for name in entry.adapter.positive_params):
                return True
        return False

    @cached_property
    def given_the_labels(self) -> list[Node]:
        """The steps that are fitted on the labels themselves, and not on an ensemble's class numbers."""
        return list(given_the_labels(self.pipeline))

    @cached_property
    def key(self) -> str:
        """A string that is equal for specs that fit alike."""
        log_target = self.target == "log1p"
        parts = [self.features, self.pipeline.key, as_json(dict(self.fit_params)), self.takes_frame, log_target]
        # These are left out where they do not apply, so that stored keys still match.
        if self.as_written:
            parts.append("as written")
        if self.target not in ("none", "log1p"):
            parts.append(f"{self.target} target")
        if self.recodings:
            parts.append([astuple(recoding) for recoding in self.recodings])
        if self.lags:
            parts.append(self.lags._asdict())
        return json.dumps(parts, sort_keys=True)

    def key_without(self, parameter: str) -> str:
        """Make a string that is equal for specs that differ in this parameter at most."""
        if parameter not in self._keys_without:
            blanked = self.with_params(**{parameter: None})
            self._keys_without[parameter] = blanked.key
        return self._keys_without[parameter]

    def with_params(self, **params: Any) -> "ModelSpec":
        """Copy the spec with these parameters of the model, which replace any aliases of theirs."""
        usual_name = self.estimator.adapter.usual_name
        others = {name: value for name, value in self.model.params.items() if usual_name(name) not in params}
        model = replace(self.model, params=others | params)
        return replace(self, model=model)


def spec_of(model: Model, request: ResolvedRequest) -> ModelSpec:
    """Make the spec of a resolved model. Its search, if it has one, is left aside."""
    spec = _of_estimator(model, request) if model.pipeline is None else _of_pipeline(model, request)
    return replace(spec, lags=LagSpec.of(model.lags)) if model.lags else spec


def _of_pipeline(model: Model, request: ResolvedRequest) -> ModelSpec:
    features = tuple(request.features_of(model))
    root = read_node(model.pipeline, "pipeline")
    *steps, last = flattened(root)
    if len(features) == 1 and takes_one_text(root):
        steps.insert(0, select(features[0]))

    entry = classes()[last.cls.name]
    params, ignored = _without_ignored(entry, last.params, request)
    transformers = tuple((f"step_{number}", step) for number, step in enumerate(steps, start=1))
    return ModelSpec(
        features, transformers, replace(last, params=params), ignored=ignored, as_written=True, takes_frame=True
    )


def _of_estimator(model: Model, request: ResolvedRequest) -> ModelSpec:
    """`estimator` and `preprocessing` are shorthand for a tree."""
    preprocessing = model.preprocessing
    assert model.estimator and preprocessing
    entry = estimators()[model.estimator]
    params = estimator_params(entry, model)
    if entry.adapter.takes_time:
        series_columns = tuple(as_list(params.get("series") or request.series))
        return ModelSpec(features=series_columns, transformers=(), model=call_of(entry, params))

    features = tuple(request.features_of(model))
    params, ignored = _without_ignored(entry, params, request)
    params = with_model_classes(entry, params, as_written=model.as_written)
    params = _with_signs_by_name(entry, params, features, None if model.as_written else request.positive_label)

    fit_params: Mapping[str, Any] = {}
    if preprocessing.encode == "native":
        category_params, fit_params = entry.adapter.category_arguments()
        params |= category_params

    return ModelSpec(
        features,
        _preprocessing_steps(entry, model, request),
        call_of(entry, params, as_written=model.as_written),
        fit_params,
        ignored,
        as_written=model.as_written,
        recodings=recodings_of(preprocessing, features),
        date_parts=preprocessing.dates == "parts",
        target=preprocessing.target,
    )


def estimator_params(entry: Estimator, model: Model) -> dict[str, Any]:
    """Read a model's `params`. In the service's own form, an alias means the same as the usual name."""
    params = {name: as_python(value) for name, value in model.params.items()}
    if not model.as_written:
        params = entry.adapter.with_usual_names(params)
    return entry.adapter.from_json(params)


def _preprocessing_steps(entry: Estimator, model: Model, request: ResolvedRequest) -> tuple[tuple[str, Node], ...]:
    options = model.preprocessing
    assert options and options.impute and options.scale and options.encode
    text_features = set(request.features_of(model)) & set(as_list(request.text))
    texts = len(text_features)
    sparse = texts > 0 and entry.takes_sparse

    first_step = columns_step(options.impute, options.scale, options.encode, options.dates, texts, sparse)
    steps = [("columns", first_step)]
    for number, step in enumerate(options.steps, start=1):
        steps.append((f"step_{number}", further_step(step.transformer, step.params, request.task)))
    return tuple(steps)


def _without_ignored(
    entry: Estimator, params: Mapping[str, Any], request: ResolvedRequest
) -> tuple[dict[str, Any], dict[str, str]]:
    """Take out the parameters that have no effect, since a library may refuse them. Return them too, with remedies."""
    ignored = entry.adapter.ignored(params, binary=request.positive_label is not None)
    # An alias that loses stays, so that the library itself decides between the names.
    removed = ignored.keys() - entry.adapter.overridden(params).keys()
    kept = {name: value for name, value in params.items() if name not in removed}
    return kept, ignored


def _with_signs_by_name(
    entry: Estimator, params: dict[str, Any], features: tuple[str, ...], positive_label: str | None
) -> dict[str, Any]:
    """Tie monotone constraints to the names of their columns, which default preprocessing moves."""
    changed = dict(params)
    for name, signs in params.items():
        if entry.adapter.usual_name(name) == "monotone_constraints" and signs:
            by_name = signs if isinstance(signs, dict) else dict(zip(features, signs, strict=True))
            args = (by_name,) if positive_label is None else (by_name, positive_label)
            changed[name] = FromTraining("signs", args)
    return changed
