"""What an analysis declares: its options, its fits, its answer and its part of the report."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from foldwise.core.data.arrays import Array
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import History
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.variants import Unit
from foldwise.core.fitting.features import Features
from foldwise.core.fitting.models import ModelToFit
from foldwise.core.fitting.split import FitContext, Split
from foldwise.core.splitting.plan import Plan
from foldwise_client.errors import Invalid
from foldwise_client.schemas.common import Finding, Reason, Reply, Request
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.results import Score

Options = TypeVar("Options", bound=Request)
Answer = TypeVar("Answer", bound=Reply)

UNDEFINED = Reason(code="undefined_folds", message="The metric is undefined, or a fit failed, on some of these folds.")


@dataclass(frozen=True)
class Work:
    context: FitContext
    plan: Plan
    models: Mapping[int, ModelToFit]
    with_test_rows: Callable[[], Features]
    """The features again, followed by those of the final fit's test table."""


class Study:
    """A reason to fit the models on variants of the plan. A variant follows from the seed, so it is not stored."""

    name: str
    study = ""
    """The name under which its fits are stored."""
    keeps_predictions = True
    has_own_work = False
    """Whether `measure` runs on each split, in place of the plain fit."""

    def variants(self, experiment: Experiment) -> dict[int, int]:
        """The number of splits in each variant, by the variant's number."""
        return {}

    def variant(self, experiment: Experiment, number: int) -> Experiment:
        return experiment

    def fits_for_each_split(self, experiment: Experiment) -> int:
        """How many times each model is fitted there, for the limit on fits."""
        return 1

    def later_units(self, predictions: Predictions, failed: Collection[int]) -> list[Unit]:
        """Work that depends on the scores. It is asked for again and again, until there is none."""
        return []

    def prepare(self, work: Work, number: int) -> Work:
        """What `measure` works on."""
        return work

    def measure(self, experiment: Experiment, split: Split, model: ModelToFit) -> Mapping[str, Array]:
        raise NotImplementedError


@dataclass(frozen=True)
class Outcome:
    """The main result, on which an analysis builds."""

    predictions: Predictions
    table: Table
    positions: Mapping[str, int]
    """Of the models that succeeded."""
    comparisons: Sequence[Comparison]
    winner: str | None
    scores: Mapping[str, Score]
    """On the primary metric."""
    history: History

    @property
    def fitted(self) -> dict[str, int]:
        """Without the external models."""
        return {name: at for name, at in self.positions.items() if name in self.predictions.experiment.candidates}


@dataclass(frozen=True)
class Section:
    """A part of the report. A float in a row is a score on the primary metric."""

    title: str
    note: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str | float | None]] = ()
    curves: Mapping[str, list[tuple[float, float, float]]] = field(default_factory=dict)
    """By model: points of a size, a score and its spread. `header` then names the size."""


class Analysis(Study, Generic[Options, Answer]):
    """A file in this folder that has an `ANALYSIS` adds its `name` to the request's and the result's `analyses`."""

    options_type: type[Options]
    answer_type: type[Answer]

    def options(self, experiment: Experiment) -> Options:
        return self.options_type.model_validate(experiment.request.analyses[self.name])

    def is_default(self, experiment: Experiment) -> bool:
        """Whether it runs without being asked for."""
        return False

    def check(self, experiment: Experiment, table: Table) -> None:
        """Refuses what cannot be answered."""
        if self.study and not experiment.fitted_models:
            raise self.refusal(
                "not_applicable", f"{self.name} refits the models, and all are external.", "Leave it out."
            )

    def refusal(self, code: str, message: str, remedy: str) -> Invalid:
        return Invalid(code, message, remedy=remedy, field=f"analyses.{self.name}")

    def answer(self, experiment: Experiment, outcome: Outcome) -> Answer:
        raise NotImplementedError

    def findings(self, answer: Answer, outcome: Outcome) -> Iterable[Finding]:
        return ()

    def section(self, answer: Answer, leaders: Sequence[str]) -> Section:
        """`leaders` are the best few models, best first."""
        raise NotImplementedError
