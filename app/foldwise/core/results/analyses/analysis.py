"""What an analysis declares: its options, its fits, its answer and its section of the report.

There are three sorts. A plain `Analysis` reads the stored predictions. A `RefittingAnalysis` has the models fitted
again on variants of the plan. A `MeasuringAnalysis` does work of its own on each split.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from foldwise.core.data.arrays import Array
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import History
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.split import Split
from foldwise.core.models.sources import source_of
from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import Finding, Reason, Reply, Request
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import Score

Options = TypeVar("Options", bound=Request)
Answer = TypeVar("Answer", bound=Reply)

UNDEFINED = Reason(code="undefined_folds", message="The metric is undefined, or a fit failed, on some of these folds.")


@dataclass(frozen=True)
class Outcome:
    """The main result, on which an analysis builds."""

    predictions: Predictions
    table: Table
    positions: Mapping[str, int]
    """The position of each model that has a score on every split, by name."""
    comparisons: Sequence[Comparison]
    winner: str | None
    scores: Mapping[str, Score]
    """Each model's score on the primary metric."""
    history: History

    @property
    def fitted(self) -> dict[str, int]:
        """The `positions` of the models that the service fits."""
        models = self.predictions.experiment.request.models
        return {name: position for name, position in self.positions.items() if source_of(models[position]).can_fit}


class ForestRow(NamedTuple):
    name: str
    value: float | None
    interval: list[float] | None


@dataclass(frozen=True, kw_only=True)
class ForestPlot:
    """A forest plot of one model's score in the segments, or at the sites, of one column."""

    column: str
    model: str
    metric: str
    rows: Sequence[ForestRow]
    summaries: Sequence[ForestRow] = ()
    ideal: float | None = None


@dataclass(frozen=True)
class Section:
    """A part of the report. A float in a row is a score on the primary metric."""

    title: str
    note: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str | float | None]] = ()
    curves: Mapping[str, list[tuple[float, float, float]]] = field(default_factory=dict)
    """Each model's points of a size, a score and its spread. `header` then names the size."""
    forests: Sequence[ForestPlot] = ()
    parts: Sequence["Section"] = ()
    """Smaller sections, which take the place of this one's table."""
    answers: Sequence[str] = ()
    """The answer in a few sentences, for the report's first screen."""


class Analysis(ABC, Generic[Options, Answer]):
    """An optional further answer. Each is a file in this folder, listed in `catalog.py`."""

    name: str
    """Its field in the `analyses` of the request and of the result."""
    options_type: type[Options]
    answer_type: type[Answer]
    describes_shipped_model = False
    """Whether its section is about the final fit's model, even where a gate has another as its challenger."""

    def is_asked_for(self, experiment: Experiment) -> bool:
        return getattr(experiment.request.analyses, self.name) is not None

    def options(self, experiment: Experiment) -> Options:
        options = getattr(experiment.request.analyses, self.name)
        assert isinstance(options, self.options_type)
        return options

    def filled_in(self, experiment: Experiment) -> Options:
        """Give the options with the defaults that depend on the rest of the request."""
        return self.options(experiment)

    def is_default(self, experiment: Experiment) -> bool:
        """Say whether the analysis runs without being asked for."""
        return False

    @abstractmethod
    def check(self, experiment: Experiment, table: Table) -> None:
        """Refuse a request that the analysis cannot answer."""

    @abstractmethod
    def answer(self, experiment: Experiment, outcome: Outcome) -> Answer:
        """Work out the analysis's part of the result."""

    def findings(self, answer: Answer, outcome: Outcome) -> Iterable[Finding]:
        """Give the warnings and notes that follow from the answer."""
        return ()

    @abstractmethod
    def section(self, answer: Answer, leaders: Sequence[str]) -> Section:
        """Lay the answer out for the report. `leaders` names a few models, and the first is the one to describe."""

    def refusal(self, code: str, message: str, remedy: str) -> Invalid:
        return Invalid(code, message, remedy=remedy, field=f"analyses.{self.name}")


class VariantKind(ABC):
    """One way to change the plan or the target before the models are fitted again, such as shuffling the target.

    A variant follows from the seed and its number, so it is not stored.
    """

    kind: str
    """The `kind` of its variants. Their fits are stored under this name."""
    keeps_predictions = True
    """False where only the scores are needed."""

    @abstractmethod
    def split_counts(self, experiment: Experiment) -> dict[int, int]:
        """Count the splits of each variant, by the variant's number."""

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        """Make the changed experiment."""
        return experiment

    def fits_per_split(self, experiment: Experiment) -> int:
        """Count how often each model is fitted on one split, for the limit on fits."""
        return 1


class RefittingAnalysis(Analysis[Options, Answer], VariantKind):
    """An analysis for which the models are fitted and scored again, on variants of the plan."""

    def check(self, experiment: Experiment, table: Table) -> None:
        if not experiment.fitted_models:
            message = f"{self.name} refits the models, and all are external."
            raise self.refusal("not_applicable", message, "Leave it out.")


class MeasuringAnalysis(RefittingAnalysis[Options, Answer]):
    """An analysis whose `measure` runs on each split, in place of the plain fit."""

    keeps_predictions = False

    @abstractmethod
    def can_measure(self, model: ModelToFit) -> bool:
        """Say whether the analysis applies to this model."""

    @abstractmethod
    def measure(self, experiment: Experiment, split: Split, model: ModelToFit) -> Mapping[str, Array]:
        """Work on one model and split. `Predictions.measurements` gives the arrays back."""
