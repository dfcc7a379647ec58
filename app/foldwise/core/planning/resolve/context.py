"""What is settled already when one model of a request is resolved."""

from dataclasses import dataclass

from foldwise.core.data.request import ResolvedCV
from foldwise.core.data.table import Table
from foldwise.core.models.lags import LagSpec
from foldwise.core.models.training import Training
from foldwise.core.splitting.inner import rows_are_dependent
from foldwise.core.tasks.targets import Targets
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest, Lags, as_list


@dataclass(frozen=True)
class ModelContext:
    table: Table
    request: EvaluationRequest
    targets: Targets
    cv: ResolvedCV
    limits: Limits
    features: list[str]
    """The columns that this model gets."""
    field: str
    """The model's path in the request, for a refusal."""
    lags: Lags | None = None

    @property
    def columns_with_lags(self) -> list[str]:
        """The columns of the data frame that a pipeline gets."""
        lags = LagSpec.of(self.lags)
        return self.features if lags is None else [*self.features, *lags.names]

    @property
    def texts(self) -> list[str]:
        """The features that the request marks as free text."""
        return [name for name in self.features if name in as_list(self.request.text)]

    @property
    def categories(self) -> list[str]:
        columns = self.table.columns
        return [name for name in self.features if columns[name].type == "category" and name not in self.texts]

    @property
    def rows_are_dependent(self) -> bool:
        return rows_are_dependent(self.targets, self.cv)

    @property
    def training(self) -> Training:
        """Enough about the training rows to build an object that is only inspected."""
        return Training(0, list(self.targets.labels), [], [])

    @property
    def weight_fields(self) -> str:
        """Name the fields of the request that give the rows their weights."""
        fields = [f"`{field}`" for field in ("weight", "exposure") if getattr(self.request, field) is not None]
        return " and ".join(fields)
