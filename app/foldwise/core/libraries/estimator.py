"""What the catalogue knows about one estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from foldwise.core.libraries.adapter import ADAPTERS, Adapter
from foldwise.core.libraries.parameters import Parameters
from foldwise.core.libraries.sklearn_private import allowed_by, declared_constraints
from foldwise.core.libraries.tree import Name
from foldwise_client.schemas.requests import Task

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
    """Whether missing values and categories reach it untouched by default."""
    derives: Literal["nothing", "label", "probability"] = "nothing"
    """What follows from one call: the `label` is the likeliest class. With `probability`, that of two classes is also
    the logistic of the decision function."""
    constraints: Mapping[str, list[Any]] | None = None
    """Allowed parameters, in scikit-learn's notation. Left out, the class's own are used."""
    fixed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> Name:
        return Name(self.module, self.name)

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]

    @property
    def adapter(self) -> Adapter:
        return ADAPTERS.get(self.family) or Adapter()

    @cached_property
    def cls(self) -> Any:
        return self.path.load()

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return dict(self.cls().get_params(deep=False))

    @cached_property
    def parameters(self) -> Parameters:
        """Those that a caller may set."""
        declared = declared_constraints(self.cls)
        usual = {name: declared.get(name) for name in self.defaults if name not in WITHHELD}
        return {
            name: allowed_by(one) for name, one in (usual if self.constraints is None else self.constraints).items()
        }

    @cached_property
    def task(self) -> Task:
        return "classification" if is_classifier(self.cls()) else "regression"

    @cached_property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.cls(), "sample_weight"))

    @property
    def takes_categories(self) -> bool:
        return self.native or self.adapter.takes_categories

    def takes_missing(self) -> bool:
        return bool(self.cls().__sklearn_tags__().input_tags.allow_nan)
