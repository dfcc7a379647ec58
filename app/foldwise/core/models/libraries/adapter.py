"""What differs between families of estimators when they are fitted. Each library's file has its own adapters."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Literal

from foldwise.core.data.arrays import Array

Params = Mapping[str, Any]
Validation = Literal["none", "own", "given", "either"]
"""The rows that early stopping watches: the model draws its `own`, must be `given` them, or can do `either`."""

Bins = Callable[[object, Callable[[], Any]], Any]
"""Gives the binned training rows for some settings, and makes them only if they are not at hand."""

ADAPTERS: dict[str, "Adapter"] = {}


class Adapter:
    """The defaults suit any estimator that follows scikit-learn's conventions."""

    ignores_features = False
    takes_time = False
    """Whether it gets each row's time and series in place of features."""
    needs_class_numbers = False
    takes_categories = False
    uses_threads = False
    """Only where the number of threads cannot change a prediction."""
    needs_exact_scaling = False
    """Whether the last bit of a scaled value can change a prediction."""
    label_params: tuple[str, ...] = ()
    """Parameters whose value is a label."""
    positive_params: tuple[str, ...] = ()
    """Parameters that take class 1 to be the positive one."""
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
    conditions: ClassVar[Mapping[str, tuple[Callable[[Params], object], str]]] = {}
    """For a parameter that has an effect only with others: whether it has one, and how to give it one."""

    def __init_subclass__(cls, families: str = "") -> None:
        ADAPTERS.update(dict.fromkeys(families.split(), cls()))

    def normalised(self, params: Params) -> dict[str, Any]:
        """The parameters under their usual names."""
        return {self.aliases.get(name, name): value for name, value in params.items()}

    def ignored(self, params: Params, *, binary: bool) -> dict[str, str]:
        """The parameters that have no effect, each with its remedy."""
        found = {
            name: remedy for name, (holds, remedy) in self.conditions.items() if name in params and not holds(params)
        }
        return found | {
            name: "Leave it out: it needs two classes."
            for name in (*self.positive_params, *self.binary_params)
            if name in params and not binary
        }

    def follows_single_rows(self, params: Params) -> bool:
        return False

    def category_arguments(self) -> tuple[Params, Params]:
        """The parameters, and the arguments of `fit`, that say which columns hold category codes."""
        return {}, {}

    def validation(self, params: Params, rows: int) -> Validation:
        return "none"

    def validation_arguments(self, model: Any, matrix: Array, y: Array, weight: Array | None) -> Params:
        raise NotImplementedError

    def without_early_stopping(self, model: Any) -> Params:
        """The parameters with which a new fit runs as many rounds as this one found best."""
        raise NotImplementedError

    def as_params(self, fit_params: Params) -> Params:
        """The arguments of `fit` as parameters, for a model that its user will fit."""
        return {}

    def fit_on_bins(self, model: Any, matrix: Array, y: Array, arguments: Params, bins: Bins) -> Any:
        """Fits, and gives what predicts. A library that bins its rows first shares them among candidates here."""
        model.fit(matrix, y, **arguments)
        return model

    def seconds(self, params: Params, rows: float, columns: int, outputs: int) -> float:
        """A rough guess of one fit's time on one core. `outputs` is the number of classes if over two, or else 1."""
        return 0.002 + 5e-8 * rows * columns * outputs

    def rounds_parameter(self, params: Params) -> str | None:
        """The parameter for the number of rounds, if a shorter run is the beginning of a longer one."""
        return None

    def stages(self, model: Any, method: str, matrix: Array, rounds: Collection[int]) -> list[Array]:
        """What a method such as `predict` gives after each of these numbers of rounds."""
        kept, last = {}, matrix
        for done, last in enumerate(getattr(model, f"staged_{method}")(matrix), start=1):
            if done in rounds:
                kept[done] = last.copy()
        # A run that stopped early would have stopped there under any larger limit too.
        return [kept.get(done, last) for done in rounds]
