"""What the catalogue knows about one estimator, transformer or other class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from typing import Any, Literal

from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from foldwise.core.data.parameters import Parameters
from foldwise.core.models.libraries.adapter import ADAPTERS, Adapter
from foldwise.core.models.libraries.sklearn_private import allowed_by, declared_constraints
from foldwise.core.models.libraries.tree import Name
from foldwise_client.schemas.requests import Task

# The service sets these, or they name files, codecs or code.
WITHHELD = frozenset(
    {
        *("n_jobs", "verbose", "warm_start", "copy", "copy_X", "copy_x", "solver_options"),
        *("memory", "input", "encoding", "preprocessor", "tokenizer", "transform_input"),
    }
)
# These hold other estimators, or they count columns, which default preprocessing moves.
ONLY_IN_PIPELINES = frozenset(
    {
        *("estimator", "init", "covariance_estimator", "metric_params"),
        *("categorical_features", "interaction_cst", "monotonic_cst", "cat_features", "text_features"),
    }
)


@dataclass(frozen=True, eq=False)
class Estimator:
    name: str
    module: str
    family: str
    scaled: bool = False
    """Whether numbers are standardised by default."""
    native: bool = False
    """Whether missing values and categories reach it untouched by default."""
    derives: Literal["nothing", "label", "probability"] = "nothing"
    """What follows from one call: the `label` is the likeliest class. With `probability`, that of two classes is also
    the logistic of the decision function."""
    constraints: Mapping[str, list[Any]] | None = None
    """Allowed parameters, in scikit-learn's notation. Left out, the class's own are used."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    enabled_by: str | None = None

    @property
    def path(self) -> Name:
        return Name(self.module, self.name, enabled_by=self.enabled_by)

    @property
    def library(self) -> str:
        return self.path.library

    @property
    def adapter(self) -> Adapter:
        return ADAPTERS.get(self.family) or Adapter()

    @cached_property
    def cls(self) -> Any:
        return self.path.load()

    @cached_property
    def required(self) -> list[str]:
        given = signature(self.cls).parameters.values()
        return [one.name for one in given if one.default is one.empty and one.kind == one.POSITIONAL_OR_KEYWORD]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        if self.required or not hasattr(self.cls, "get_params"):
            return {name: one.default for name, one in signature(self.cls).parameters.items()}
        return dict(self.cls().get_params(deep=False))

    @cached_property
    def pipeline_parameters(self) -> Parameters:
        """Those that a caller may set inside a pipeline."""
        declared = declared_constraints(self.cls)
        usual = {name: declared.get(name) for name in self.defaults if name not in WITHHELD}
        own = {name: allowed_by(one) for name, one in (usual if self.constraints is None else self.constraints).items()}
        return own | {alias: own[name] for alias, name in self.adapter.aliases.items() if name in own}

    @cached_property
    def parameters(self) -> Parameters:
        """Those that a caller may set in a model's `params`."""
        return {name: one for name, one in self.pipeline_parameters.items() if name not in ONLY_IN_PIPELINES}

    @cached_property
    def task(self) -> Task:
        return "classification" if is_classifier(self.cls()) else "regression"

    @cached_property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.cls, "sample_weight"))

    @property
    def takes_categories(self) -> bool:
        return self.native or self.adapter.takes_categories

    @cached_property
    def takes_sparse(self) -> bool:
        return bool(self.cls().__sklearn_tags__().input_tags.sparse)

    def takes_missing(self) -> bool:
        return bool(self.cls().__sklearn_tags__().input_tags.allow_nan)


def listed_classes(family: str, library: str, by_module: Mapping[str, str]) -> list[Estimator]:
    """Entries for the classes that each of a library's modules names, parted by spaces."""
    return [
        Estimator(name, f"{library}.{module}", family) for module, names in by_module.items() for name in names.split()
    ]
