"""What the catalogue knows about one estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal

from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from foldwise.schemas.requests import Task

# The service sets these, or they take code, or they count columns that preprocessing moves.
WITHHELD = frozenset(
    {
        *("n_jobs", "verbose", "warm_start", "copy", "copy_X", "solver_options"),
        *("estimator", "init", "covariance_estimator", "metric_params"),
        *("categorical_features", "interaction_cst", "monotonic_cst"),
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
    """Whether gaps and categories reach it untouched by default."""
    derives: Literal["nothing", "label", "probability"] = "nothing"
    """What one prediction gives: the label is the likeliest class; or also, for two classes, the probability is the
    logistic of the decision function."""
    constraints: Mapping[str, list[Any]] | None = None
    """Allowed parameters, in scikit-learn's notation. Left out, the class's own are used."""
    fixed: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def cls(self) -> Any:
        """Imported on first use. Only the catalogue names a module, never a caller."""
        return getattr(import_module(self.module), self.name)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return dict(self.cls().get_params(deep=False))

    @cached_property
    def parameters(self) -> dict[str, list[Any] | None]:
        """Each allowed parameter's constraints; None where the class declares none."""
        if self.constraints is not None:
            return dict(self.constraints)
        declared = getattr(self.cls, "_parameter_constraints", {})
        return {
            name: declared[name] if isinstance(declared.get(name), list) else None
            for name in self.defaults
            if name not in WITHHELD
        }

    @cached_property
    def task(self) -> Task:
        return "classification" if is_classifier(self.cls()) else "regression"

    @cached_property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.cls(), "sample_weight"))

    @property
    def takes_categories(self) -> bool:
        return self.native or self.family == "histogram_boosting"

    def takes_gaps(self) -> bool:
        return bool(self.cls().__sklearn_tags__().input_tags.allow_nan)

    def build(self, params: Mapping[str, Any]) -> Any:
        return self.cls(**{**self.fixed, **params})
