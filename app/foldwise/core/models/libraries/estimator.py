"""What the catalogue knows about one estimator, transformer or other class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Parameter, signature
from typing import Any, Literal

from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from foldwise.core.data.parameters import Parameters, check_parameter, require_parameter
from foldwise.core.models.libraries.adapter import ADAPTERS, Adapter
from foldwise.core.models.libraries.sklearn_private import allowed_by, declared_constraints
from foldwise.core.models.libraries.tree import Importable
from foldwise.core.tasks.task import TaskName
from foldwise_client.errors import Invalid, nearest, quoted

SET_BY_SERVICE = frozenset({"n_jobs", "verbose", "warm_start", "copy", "copy_X", "copy_x", "memory"})
# These name files, codecs or code.
UNSAFE = frozenset({"solver_options", "input", "encoding", "preprocessor", "tokenizer", "transform_input"})
HOLD_OBJECTS = frozenset({"estimator", "covariance_estimator", "metric_params"})
# Default preprocessing moves the columns that these count.
COUNT_COLUMNS = frozenset(
    {
        "cat_features",
        "categorical_column",
        "categorical_features",
        "feature_contri",
        "feature_types",
        "feature_weights",
        "ignored_features",
        "interaction_constraints",
        "interaction_cst",
        "monotonic_cst",
        "text_features",
    }
)
ONLY_IN_PIPELINES = HOLD_OBJECTS | COUNT_COLUMNS


@dataclass(frozen=True, eq=False)
class Estimator:
    """A class that a request may name, with what the service must know to check, build and fit it."""

    name: str
    module: str
    family: str
    """Its kind, such as `forest`. It selects the adapter."""
    scaled: bool = False
    """Whether numbers are standardised by default."""
    native: bool = False
    """Whether missing values and categories reach it untouched by default."""
    derives: Literal["nothing", "label", "probability"] = "nothing"
    """What follows from one call. With `label`, the prediction is the likeliest class. With `probability`, that of two
    classes is also the logistic of the decision function."""
    constraints: Mapping[str, list[Any]] | None = None
    """The allowed parameters, in scikit-learn's notation. Left out, the class's own are used."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Parameters that the service always sets."""
    enabled_by: str | None = None
    """A module that must be imported first."""
    wraps: str | None = None
    """For a class of the service's own: the library that does its work."""

    @property
    def path(self) -> Importable:
        return Importable(self.module, self.name, enabled_by=self.enabled_by)

    @property
    def library(self) -> str:
        return self.wraps or self.path.library

    @property
    def adapter(self) -> Adapter:
        return ADAPTERS.get(self.family) or Adapter()

    @cached_property
    def cls(self) -> Any:
        return self.path.load()

    # Parameters

    @cached_property
    def required(self) -> list[str]:
        """The parameters that have no default."""
        return [
            name
            for name, parameter in signature(self.cls).parameters.items()
            if parameter.default is Parameter.empty and parameter.kind not in _COLLECTING
        ]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        if not self.required and hasattr(self.cls, "get_params"):
            return dict(self.cls().get_params(deep=False))
        declared = signature(self.cls).parameters
        return {name: parameter.default for name, parameter in declared.items() if parameter.kind not in _COLLECTING}

    @cached_property
    def pipeline_parameters(self) -> Parameters:
        """The parameters that a caller may set inside a pipeline."""
        constraints = self.constraints
        if constraints is None:
            declared = declared_constraints(self.cls)
            names = [name for name in self.defaults if name not in SET_BY_SERVICE | UNSAFE]
            constraints = {name: declared.get(name) for name in names}  # type: ignore[misc]

        parameters = {name: allowed_by(constraint) for name, constraint in constraints.items()}
        for alias, usual in self.adapter.aliases.items():
            if usual in parameters:
                parameters[alias] = parameters[usual]
        return parameters

    @cached_property
    def parameters(self) -> Parameters:
        """The parameters that a caller may set in a model's `params`."""
        withheld = ONLY_IN_PIPELINES - set(self.required)
        return {
            name: allowed
            for name, allowed in self.pipeline_parameters.items()
            if name not in withheld and self.adapter.usual_name(name) not in withheld
        }

    def require_parameter(self, name: str, *, in_pipeline: bool, field: str) -> None:
        """Refuse a parameter that a caller may not set, and say truly why."""
        offered = self.pipeline_parameters if in_pipeline else self.parameters
        if name in offered:
            return None

        if name in self.pipeline_parameters:
            remedy = "Write the model as a `pipeline`, which gets no default preprocessing."
        elif name in SET_BY_SERVICE or name in self.fixed:
            remedy = "The service sets it; leave it out."
        elif name in self.defaults or name in signature(self.cls).parameters:
            remedy = "Leave it out, or train the model yourself as a foldwise.External."
        elif self._takes_any_keyword and not nearest(name, offered):
            remedy = "See /v1/catalog for those that it passes on, or train the model as a foldwise.External."
        else:
            return require_parameter(self.name, offered, name, field=field)
        message = f"The service does not pass {quoted(name)} on to {self.name}."
        raise Invalid("unknown_parameter", message, remedy=remedy, field=field)

    def check_parameter(self, name: str, value: Any, *, in_pipeline: bool, field: str) -> None:
        """Refuse a parameter that a caller may not set, or a value that it does not take."""
        self.require_parameter(name, in_pipeline=in_pipeline, field=field)
        check_parameter(self.name, self.pipeline_parameters, name, value, field=field)

    @property
    def _takes_any_keyword(self) -> bool:
        parameters = signature(self.cls).parameters.values()
        return any(parameter.kind == Parameter.VAR_KEYWORD for parameter in parameters)

    # What it can be fitted on

    @cached_property
    def tags(self) -> Tags:
        """scikit-learn's description of the class, with its default parameters."""
        return get_tags(self.cls(**dict.fromkeys(self.required)))

    @cached_property
    def task(self) -> TaskName:
        if hasattr(self.cls, "predict_survival"):
            return "survival"
        return "classification" if self.tags.estimator_type == "classifier" else "regression"

    @cached_property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.cls, "sample_weight"))

    @cached_property
    def needs_target(self) -> bool:
        """Whether it learns from the target, as a model or a feature selector does."""
        if not hasattr(self.cls, "fit"):
            return False
        y = signature(self.cls.fit).parameters.get("y")
        is_selector = "score_func" in self.defaults or "estimator" in self.defaults
        return is_selector or (y is not None and y.default is Parameter.empty)

    @property
    def takes_categories(self) -> bool:
        return self.native or self.adapter.takes_categories

    @property
    def takes_sparse(self) -> bool:
        return bool(self.tags.input_tags.sparse)

    def takes_missing(self) -> bool:
        return bool(self.tags.input_tags.allow_nan)


_COLLECTING = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def entries(family: str, module: str, names: list[str], **traits: Any) -> list[Estimator]:
    """Make the catalogue's entries for several classes of one module."""
    return [Estimator(name, module, family, **traits) for name in names]
