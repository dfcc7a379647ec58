"""The models that `auto` may choose, in the order in which a growing budget buys them.

They depend on the table's shape and on the installed libraries, and never on a value of the target. None is tuned:
they differ enough that the ensemble's weights do the tuning.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from foldwise.core.models.libraries.catalog import estimators
from foldwise.core.tasks.task import Task
from foldwise_client.schemas.requests import Model, Preprocessing, Step

# The settings below were chosen on tables of up to about this many rows, and grow with the rows beyond.
USUAL_ROWS = 3000
FASTEST_LEARNING_RATE = 0.3
# With free text, all but the linear models get only this many columns.
KEPT_WORDS = 500
# A forest stores an answer for each class in each leaf. With more than this in a tree, it is too large to ship.
MOST_LEAF_VALUES = 10_000


class Portfolio(NamedTuple):
    """A model with the name of an earlier one takes its place."""

    least: list[Model]
    """What every budget must cover."""
    main: list[Model]
    """These are worth more than further folds."""
    extra: list[Model]


class Trees(NamedTuple):
    """The settings of boosting, at its usual length."""

    rounds: int
    learning_rate: float
    leaves: int
    leaf_rows: int
    column_share: float
    cuts_at_random: bool = False


@dataclass(frozen=True)
class Shape:
    """All that the portfolio depends on."""

    task: Task
    rows: int
    has_text: bool
    has_dates: bool
    has_many_levels: bool
    """Whether a category has more levels than one-hot encoding keeps."""


def portfolio_for(shape: Shape) -> Portfolio:
    members = _Members(shape)
    if shape.task.training_loss == "log":
        return _for_classes(members)
    if shape.task.training_loss == "squared":
        return _for_numbers(members)
    return _for_rates(members)


def _for_classes(members: "_Members") -> Portfolio:
    rows = members.shape.rows
    usual = Trees(150, 0.04, _leaves(rows / 250, 12, 48), leaf_rows=8, column_share=0.5)
    deep = Trees(150, 0.06, _leaves(rows / 100, 40, 255), leaf_rows=5, column_share=0.8)
    shallow = Trees(250, 0.03, 4, leaf_rows=10, column_share=0.5)
    random = Trees(200, 0.05, _leaves(rows / 250, 16, 64), leaf_rows=5, column_share=0.8, cuts_at_random=True)

    main = [
        *members.longer_boosting(usual, deep),
        members.linear("shrunk_linear", penalty=15),
        *members.for_text(),
        *members.for_many_levels(usual),
        members.boosting("shallow_boosting", shallow),
        members.boosting("random_boosting", random),
        members.network(),
        members.extra_trees(100),
        *members.splines("splines"),
        *members.catboost(length=1),
    ]
    extra = [
        members.forest(100),
        members.kernel_features(),
        members.smooth_network("smooth_network", units=32, iterations=150),
        members.neighbours(),
        *members.slower(usual, deep),
    ]
    return Portfolio(members.least(usual), main, extra)


def _for_numbers(members: "_Members") -> Portfolio:
    rows = members.shape.rows
    usual = Trees(300, 0.04, _leaves(rows / 250, 12, 48), leaf_rows=8, column_share=0.5)
    deep = Trees(300, 0.06, _leaves(rows / 100, 40, 255), leaf_rows=5, column_share=0.8)
    shallow = Trees(250, 0.03, 4, leaf_rows=10, column_share=0.5)

    main = [
        *members.longer_boosting(usual, deep),
        members.linear("shrunk_linear", penalty=30),
        *members.for_text(),
        *members.for_many_levels(usual),
        *members.catboost(length=1),
        members.smooth_network("smooth_network", units=32, iterations=150),
        members.boosting("log_boosting", usual, target="arcsinh"),
        *members.splines("splines"),
        members.extra_trees(100),
    ]
    extra = [
        *members.splines("log_splines", target="arcsinh"),
        members.svm("svm", target="standard"),
        members.network(),
        members.boosting("shallow_boosting", shallow),
        members.neighbours(),
        members.svm("log_svm", target="arcsinh"),
        members.smooth_network("wide_network", units=64, iterations=400),
        members.forest(100),
        *members.slower(usual, deep),
    ]
    return Portfolio(members.least(usual), main, extra)


def _for_rates(members: "_Members") -> Portfolio:
    """Only models that predict a positive rate have a deviance. Events are rare, so a leaf needs many rows."""
    rows = members.shape.rows
    leaf_rows = max(20, rows // 500)
    usual = Trees(150, 0.04, _leaves(rows / 2000, 8, 32), leaf_rows, column_share=0.5)
    deep = Trees(200, 0.05, _leaves(rows / 500, 24, 128), leaf_rows, column_share=0.8)
    shallow = Trees(200, 0.03, 3, leaf_rows, column_share=0.5)

    main = [*members.longer_boosting(usual, deep), members.boosting("shallow_boosting", shallow)]
    extra = [members.boosting("random_boosting", usual._replace(cuts_at_random=True)), *members.splines("splines")]
    return Portfolio(members.least(usual), main, extra)


def _leaves(wanted: float, fewest: int, most: int) -> int:
    return min(max(round(wanted), fewest), most)


@dataclass(frozen=True)
class _Members:
    """Writes each kind of model for one table."""

    shape: Shape

    # Groups of models

    def least(self, usual: Trees) -> list[Model]:
        baseline = Model(name="baseline", estimator=self._estimator("Dummy"))
        return [baseline, self.linear("linear", penalty=1), self.boosting("boosting", usual, length=1 / 8)]

    def longer_boosting(self, usual: Trees, deep: Trees) -> list[Model]:
        """On a large table these are all that a minute buys, so they grow in small steps."""
        return [
            self.boosting("boosting", usual, length=1 / 3),
            self.boosting("deep_boosting", deep, length=1 / 3),
            self.boosting("boosting", usual, length=2 / 3),
            self.boosting("deep_boosting", deep, length=2 / 3),
            self.boosting("boosting", usual),
            self.boosting("deep_boosting", deep),
        ]

    def slower(self, usual: Trees, deep: Trees) -> list[Model]:
        """The same models with more trees, each of which counts for less."""
        return [
            *self.catboost(length=2),
            self.boosting("deep_boosting", deep, length=3),
            self.boosting("boosting", usual, length=3),
            self.extra_trees(300),
            *self.catboost(length=5),
            self.forest(300),
        ]

    def for_text(self) -> list[Model]:
        # TF-IDF values are small, so they need less penalty than standardised numbers.
        return [self.linear("text_linear", penalty=0.05)] if self.shape.has_text else []

    def for_many_levels(self, usual: Trees) -> list[Model]:
        if not self.shape.has_many_levels:
            return []
        return [
            self.linear("encoded_linear", penalty=1, encode="target", target="standard"),
            self.boosting("encoded_boosting", usual, encode="target"),
        ]

    # Linear models

    def linear(self, name: str, *, penalty: float, **options: Any) -> Model:
        estimator, params = self._linear_estimator(penalty)
        return self._model(name, estimator, params, takes_all_words=True, **options)

    def splines(self, name: str, **options: Any) -> list[Model]:
        """A smooth curve for each column, which stays level beyond the training rows. It takes no sparse matrix."""
        if self.shape.has_text:
            return []
        step = Step(transformer="SplineTransformer", params={"n_knots": 4, "degree": 2})
        return [self.linear(name, penalty=2 if self._has_classes else 1, steps=[step], **options)]

    def kernel_features(self) -> Model:
        """Close to an SVM, but with probabilities, and in time that grows only linearly with the rows."""
        step = Step(transformer="Nystroem", params={"n_components": min(300, self.shape.rows // 4 + 1)})
        estimator, params = self._linear_estimator(penalty=0.1)
        return self._model("kernel", estimator, params, steps=[step])

    def _linear_estimator(self, penalty: float) -> tuple[str, dict[str, Any]]:
        if self._has_classes:
            return "LogisticRegression", {"C": _rounded(1 / penalty), "max_iter": 300}
        if self.shape.task.training_loss == "squared":
            return "Ridge", {"alpha": penalty}
        linear = next(model for model in self.shape.task.default_models if model.name == "linear")
        assert linear.estimator is not None
        return linear.estimator, dict(linear.params)

    # Networks, kernels and neighbours

    def network(self) -> Model:
        epochs = max(round(50 / math.sqrt(self._growth)), 10)
        alpha = (0.3 if self._has_classes else 0.1) / self._growth
        params = {"hidden_layer_sizes": [64, 64], "alpha": _rounded(alpha), "learning_rate_init": 0.003}
        return self._model("network", self._estimator("MLP"), params | {"max_iter": epochs}, target="standard")

    def smooth_network(self, name: str, *, units: int, iterations: int) -> Model:
        """A full-batch solver fits a target with little noise far more closely than trees can."""
        alpha = 3 if self._has_classes else 1
        params = {"hidden_layer_sizes": [units], "solver": "lbfgs", "alpha": alpha, "max_iter": iterations}
        return self._model(name, self._estimator("MLP"), params, target="standard")

    def svm(self, name: str, *, target: str) -> Model:
        params = {"C": 3, "epsilon": 0.1} if target == "standard" else {"C": 1, "epsilon": 0.05}
        return self._model(name, "SVR", params, target=target)

    def neighbours(self) -> Model:
        # The smallest inner fit may have only a tenth of the rows.
        params = {"n_neighbors": min(15, self.shape.rows // 20 + 1), "weights": "distance"}
        return self._model("neighbours", self._estimator("KNeighbors"), params)

    # Trees

    def extra_trees(self, trees: int) -> Model:
        params = {"n_estimators": trees, "max_features": 0.4 if self._has_classes else 0.6}
        return self._model("extra_trees", self._estimator("ExtraTrees"), params | self._leaf_of_at_least(1))

    def forest(self, trees: int) -> Model:
        params = {"n_estimators": trees, "max_features": "sqrt" if self._has_classes else 0.33}
        return self._model("forest", self._estimator("RandomForest"), params | self._leaf_of_at_least(3))

    def _leaf_of_at_least(self, rows: int) -> dict[str, int]:
        values = self.shape.rows * max(len(self.shape.task.labels) / 2, 1)
        return {"min_samples_leaf": max(rows, math.ceil(values / MOST_LEAF_VALUES))}

    def boosting(self, name: str, trees: Trees, *, length: float = 1, **options: Any) -> Model:
        """`length` multiplies the rounds, and divides the learning rate. LightGBM is used if it is installed."""
        rounds = round(trees.rounds * length)
        rate = self._learning_rate(trees.learning_rate, length)
        loss = self.shape.task.training_loss

        params: dict[str, Any]
        if self._estimator("LGBM") not in estimators():
            params = {
                "max_iter": rounds,
                "learning_rate": rate,
                "max_leaf_nodes": trees.leaves,
                "min_samples_leaf": trees.leaf_rows,
                "max_features": 0.2 if trees.cuts_at_random else trees.column_share,
                "l2_regularization": 1.0,
                "early_stopping": False,
            }
            if loss in ("poisson", "tweedie"):
                params["loss"] = "poisson"
            return self._model(name, self._estimator("HistGradientBoosting"), params, **options)

        params = {
            "n_estimators": rounds,
            "learning_rate": rate,
            "num_leaves": trees.leaves,
            "min_child_samples": trees.leaf_rows,
            "colsample_bytree": trees.column_share,
            "reg_lambda": 1.0,
        }
        params |= {"extra_trees": True} if trees.cuts_at_random else {"subsample": 0.8, "subsample_freq": 1}
        if loss in ("poisson", "tweedie"):
            params["objective"] = loss
        return self._model(name, self._estimator("LGBM"), params, **options)

    def catboost(self, *, length: float) -> list[Model]:
        if self._estimator("CatBoost") not in estimators():
            return []
        rounds, rate, depth = (300, 0.05, 5) if self._has_classes else (500, 0.08, 6)
        params = {
            "n_estimators": round(rounds * length),
            "learning_rate": self._learning_rate(rate, length),
            "depth": depth,
            "border_count": 64,
        }
        return [self._model("catboost", self._estimator("CatBoost"), params)]

    def _learning_rate(self, usual_rate: float, length: float) -> float:
        # More rows bear more learning before a model overfits. So do smaller steps.
        rate = usual_rate * self._growth**0.2 / (length if length < 1 else length**0.75)
        return _rounded(min(rate, FASTEST_LEARNING_RATE))

    # What all share

    def _model(
        self, name: str, estimator: str, params: dict[str, Any], *, takes_all_words: bool = False, **options: Any
    ) -> Model:
        preprocessing = Preprocessing(**options)
        if self._has_classes:
            preprocessing.target = "none"
        if self.shape.has_dates:
            preprocessing.dates = "parts"
        if self.shape.has_text and not takes_all_words:
            preprocessing.steps.insert(0, Step(transformer="SelectKBest", params={"k": KEPT_WORDS}))
        return Model(name=name, estimator=estimator, params=params, preprocessing=preprocessing)

    def _estimator(self, stem: str) -> str:
        return stem + ("Classifier" if self._has_classes else "Regressor")

    @property
    def _has_classes(self) -> bool:
        return self.shape.task.predicts_classes

    @property
    def _growth(self) -> float:
        return max(self.shape.rows / USUAL_ROWS, 1)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
