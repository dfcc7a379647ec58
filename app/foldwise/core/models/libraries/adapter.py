"""What differs between families of estimators when they are fitted. Each library's file has its own adapters."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

from foldwise.core.data.arrays import Array
from foldwise.core.models.libraries.work import FitSize, Work, of_family

Params = Mapping[str, Any]
Validation = Literal["none", "own", "given", "either"]
"""The rows that early stopping watches: the model draws its `own`, must be `given` them, or can do `either`."""

Bins = Callable[[object, Callable[[], Any]], Any]
"""Takes the settings of binning, and a function that bins the training rows. It calls that only if it has to."""


class Condition(NamedTuple):
    """When a parameter has an effect."""

    holds: Callable[[Params], object]
    remedy: str
    """How to give it one."""
    change: Params
    """The parameters that the remedy sets."""


class Adapter:
    """The defaults suit any estimator that follows scikit-learn's conventions."""

    # What the estimator takes

    ignores_features = False
    takes_time = False
    """Whether it gets each row's time and series in place of features."""
    needs_class_numbers = False
    """Whether it refuses any labels but 0, 1, 2 and so on."""
    weighs_class_numbers = False
    """Whether it takes any labels, but looks up `class_weight` by their positions: 0, 1, 2 and so on."""
    takes_categories = False
    ranks_ordered_categories = False
    """Whether it treats an ordered categorical of a data frame as a number."""
    uses_threads = False
    """Whether to give it several threads. This is only so where their number cannot change a prediction."""
    takes_every_core = False
    """Whether, without `n_jobs`, it starts a thread for each core whatever limit the process has."""
    needs_exact_scaling = False
    """Whether the last bit of a scaled value can change a prediction."""
    has_default_seed = False
    """Whether it gives the same fit every time when `random_state` is not set."""

    # Its parameters

    positive_params: tuple[str, ...] = ()
    """Parameters that weigh class 1, which they take to be the positive one."""
    binary_params: tuple[str, ...] = ()
    """Other parameters that need two classes."""
    aliases: ClassVar[Mapping[str, str]] = {}
    """For each other name of a parameter, its usual one."""
    limits: ClassVar[Mapping[str, str]] = {
        "n_estimators": "max_estimators",
        "max_iter": "max_iterations",
        "hidden_layer_sizes": "max_hidden_units",
    }
    """The setting that limits each costly parameter."""
    conditions: ClassVar[Mapping[str, Condition]] = {}
    """For the parameters that have an effect only together with others."""

    def usual_name(self, name: str) -> str:
        return self.aliases.get(name, name)

    def with_usual_names(self, params: Params) -> dict[str, Any]:
        return {self.usual_name(name): value for name, value in params.items()}

    def overridden(self, params: Params) -> dict[str, str]:
        """Find the aliases that lose, in the library, to the default of the usual name. Give each its usual name."""
        return {}

    def in_effect(self, params: Params) -> dict[str, Any]:
        """Give the parameters that the library acts on, under their usual names."""
        overridden = self.overridden(params)
        effective = {name: value for name, value in params.items() if name not in overridden}
        return self.with_usual_names(effective)

    def ignored(self, params: Params, *, binary: bool) -> dict[str, str]:
        """Find the parameters that have no effect. Give each its remedy."""
        remedies = {name: f"Call it {usual}." for name, usual in self.overridden(params).items()}
        in_effect = self.in_effect(params)
        for name in params:
            usual = self.usual_name(name)
            if name in remedies:
                continue
            if usual in self.conditions and not self.conditions[usual].holds(in_effect):
                remedies[name] = self.conditions[usual].remedy
            elif not binary and usual in (*self.positive_params, *self.binary_params):
                remedies[name] = "Leave it out: it needs two classes."
        return remedies

    def change_for_ignored(self, params: Params, name: str) -> Params:
        """Give the new values that apply the remedy for an ignored parameter. None stands for leaving one out."""
        usual = self.usual_name(name)
        if name in self.overridden(params):
            return {name: None, usual: params[name]}
        if usual not in self.conditions:
            return {name: None}

        change = self.conditions[usual].change
        aliases = [given for given in params if self.usual_name(given) in change]
        return dict.fromkeys(aliases) | dict(change)

    def from_json(self, params: Params) -> dict[str, Any]:
        """Restore the types of values that JSON cannot tell apart, where the library minds."""
        return dict(params)

    def follows_single_rows(self, params: Params) -> bool:
        """Say whether one training row can decide a prediction, as with nearest neighbours."""
        return False

    # What it costs

    def work(self, params: Params, size: FitSize) -> Work:
        """Count the operations of one fit and its predictions, without those of any estimator that it holds."""
        solving = size.cells * min(size.rows, size.columns * size.density)
        return of_family("direct", fit=1, cell=size.cells, product=solving)

    def default_rounds(self, params: Params) -> int:
        """Give the rounds that the library runs without showing them in `n_estimators`, or else 1."""
        return 1

    # Categories

    def takes_categorical_dtype(self, params: Params) -> bool:
        """Say whether it can be fitted on a categorical column of a data frame."""
        return False

    def can_split_categories(self, params: Params) -> bool:
        """Say whether a model that takes categories natively still does so with these parameters."""
        return True

    def category_arguments(self) -> tuple[Params, Params]:
        """Give the parameters, and the arguments of `fit`, that say which columns hold category codes."""
        return {}, {}

    def as_params(self, fit_params: Params) -> Params:
        """Turn arguments of `fit` into parameters, for a model that its user will fit."""
        return {}

    # Early stopping

    def validation(self, params: Params, rows: int) -> Validation:
        """Say where early stopping gets the rows that it watches, when there are this many training rows."""
        return "none"

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        """Give the arguments of `fit` that make the model watch these rows."""
        raise NotImplementedError

    def without_early_stopping(self, model: Any) -> Params:
        """Give the parameters with which a new fit runs as many rounds as this one found best."""
        raise NotImplementedError

    # Shortcuts

    def fit_on_bins(self, model: Any, matrix: Array, y: Array, arguments: Params, bins: Bins) -> Any:
        """Fit, and return what predicts. A library that bins its rows first shares them among candidates here."""
        model.fit(matrix, y, **arguments)
        return model

    def rounds_parameter(self, params: Params) -> str | None:
        """Name the parameter for the number of rounds, if a shorter run is the beginning of a longer one."""
        return None

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        """Give what a method, such as `predict`, returns after each of these numbers of rounds."""
        staged_method = getattr(model, f"staged_{method}")
        by_round = {}
        latest = matrix
        for rounds_done, latest in enumerate(staged_method(matrix), start=1):
            if rounds_done in rounds:
                by_round[rounds_done] = latest.copy()
        # A run that stopped early would have stopped there under any larger limit too.
        return [by_round.get(wanted, latest) for wanted in rounds]


ADAPTERS: dict[str, Adapter] = {}
"""By family. A family that is not here gets the plain `Adapter`."""
AdapterType = TypeVar("AdapterType", bound=type[Adapter])


def adapts(*families: str) -> Callable[[AdapterType], AdapterType]:
    """Make a class the adapter of these families of estimators."""

    def register(adapter_type: AdapterType) -> AdapterType:
        for family in families:
            ADAPTERS[family] = adapter_type()
        return adapter_type

    return register


def aliases_of(**other_names: list[str]) -> dict[str, str]:
    """Turn lists of other names, by usual name, into an adapter's `aliases`."""
    aliases: dict[str, str] = {}
    for usual, others in other_names.items():
        aliases |= dict.fromkeys(others, usual)
    return aliases
