"""Composes random scikit-learn objects from the whole allow-list, with tables of awkward dtypes and labels for them.

Parameters are drawn from what each class itself declares valid. An object may still be one that its library refuses.
"""

import random
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline as SamplingPipeline
from scipy.stats import loguniform
from sklearn import feature_selection, metrics, model_selection
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils._param_validation import Interval, StrOptions

from foldwise.core.models.libraries.catalog import classes, estimators

CLASSES = {name: entry.cls for name, entry in classes().items() if name != "SeasonalNaive"}
BOOSTERS = ("LGBM", "XGB", "CatBoost")
LABELS = [
    [0, 1],
    [1, 2],
    [-1, 1],
    [False, True],
    ["churn", "stay"],
    ["no", "yes"],
    [1.0, 3.0],
    [0, 1, 2],
    [2, 10, 33],
    ["b", "C", "a", "é"],
    ["1", "2"],
]


def named(*names):
    return [CLASSES[name] for name in names]


KERNELS = named("RBF", "Matern", "RationalQuadratic", "DotProduct", "WhiteKernel", "ConstantKernel")
VECTORIZERS = named("CountVectorizer", "TfidfVectorizer", "HashingVectorizer")
IMPUTERS = named("SimpleImputer", "KNNImputer", "IterativeImputer")
SAMPLERS = [entry.cls for entry in classes().values() if entry.family == "sampler"]
# These hold other objects, or stand only in special places. Each is drawn by a function of its own.
COMPOSED = {
    *("Pipeline", "FeatureUnion", "ColumnTransformer", "make_column_selector", "MissingIndicator"),
    *("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "TfidfTransformer", "FunctionTransformer"),
    *("SelectFromModel", "RFE", "RFECV", "SequentialFeatureSelector", "Sum", "Product"),
    *("StackingClassifier", "StackingRegressor", "VotingClassifier", "VotingRegressor", "TransformedTargetRegressor"),
    *("BaggingClassifier", "BaggingRegressor", "BalancedBaggingClassifier", "CalibratedClassifierCV"),
    *("OneVsRestClassifier", "OneVsOneClassifier", "FixedThresholdClassifier"),
}
PLAIN = [
    cls
    for name, cls in CLASSES.items()
    if name not in COMPOSED and hasattr(cls, "fit") and cls not in VECTORIZERS + IMPUTERS + SAMPLERS
]
CLASSIFIERS = [cls for cls in PLAIN if is_classifier(cls())]
REGRESSORS = [cls for cls in PLAIN if is_regressor(cls())]
TRANSFORMERS = [cls for cls in PLAIN if cls not in CLASSIFIERS + REGRESSORS]

# Small models, so that thousands can be fitted.
SMALL = {"n_estimators": 4, "n_components": 2, "n_clusters": 2, "n_quantiles": 10, "n_features": 32, "k": 2}
SMALL |= {"hidden_layer_sizes": (4,), "max_subpopulation": 40, "n_init": 1, "k_neighbors": 2, "n_knots": 3, "Cs": 2}
FEW_ITERATIONS = ("HistGradientBoosting", "MLP", "IterativeImputer", "Neighborhood", "SparsePCA", "LatentDirichlet")
# They only set a cost, or the service sets them.
LEFT_ALONE = {"n_jobs", "verbose", "warm_start", "copy", "copy_X", "copy_x", "input", "decode_error", "cache_size"}
LEFT_ALONE |= {"random_state", "max_iter", "cv", "scoring", "store_cv_results", "shuffle"}
BOOSTER_PARAMETERS = {
    "LGBM": {
        "eta": [0.5],
        "max_leaves": [3],
        "l1_regularization": [2.0],
        "lambda_l2": [3],
        "num_iterations": [3, 7],
        "feature_fraction": [0.6],
        "bagging_fraction": [0.7],
        "subsample_freq": [1],
        "boosting_type": ["dart", "goss"],
        "extra_trees": [True],
        "max_bin": [7],
        "min_data_in_bin": [1],
        "zero_as_missing": [True],
        "linear_tree": [True],
        "min_sum_hessian_per_leaf": [2],
        "sub_feature": [0.5],
    },
    "XGB": {
        "eta": [0.7],
        "lambda": [4],
        "alpha": [1],
        "subsample": [0.6],
        "colsample_bynode": [0.5],
        "tree_method": ["exact", "approx"],
        "grow_policy": ["lossguide"],
        "num_parallel_tree": [2],
        "missing": [0.0],
        "booster": ["dart"],
        "seed": [5],
    },
    "CatBoost": {
        "depth": [2, 4],
        "eta": [0.4],
        "reg_lambda": [9],
        "rsm": [0.6],
        "bootstrap_type": ["Bernoulli", "No"],
        "leaf_estimation_iterations": [2],
        "random_seed": [4],
        "boosting_type": ["Ordered"],
    },
}
BOOSTER_BASES = {
    "LGBM": {"n_estimators": 5, "min_child_samples": 4, "verbose": -1, "n_jobs": 1},
    "XGB": {"n_estimators": 4, "n_jobs": 1},
    "CatBoost": {"iterations": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1},
}


@dataclass
class Draw:
    table: pd.DataFrame
    model: object
    is_bare: bool = False
    """Whether the model gets default preprocessing."""
    text: str | None = None
    """The one column that the model is fitted on at home, if it begins with a text vectorizer."""


def draw(seed):
    return Composer(random.Random(seed), np.random.default_rng(seed)).draw()


class Composer:
    def __init__(self, rng, numbers):
        self.rng = rng
        self.numbers = numbers
        self.labels = rng.choice(LABELS) if rng.random() < 0.65 else None

    def chance(self, share):
        return self.rng.random() < share

    def draw(self):
        table = self.table()
        kind = self.rng.choices(["pipeline", "search", "bare", "bare search", "text"], [10, 5, 3, 2, 1])[0]
        if kind == "pipeline":
            return Draw(table, self.pipeline())
        if kind == "search":
            return Draw(table, self.search(self.pipeline(), "model__"))
        if kind == "text":
            pipeline = Pipeline([("words", self.text_steps()), ("model", self.plain_model())])
            return Draw(table[["note", "y"]], pipeline, text="note")

        model = self.make(self.rng.choice([cls for cls in self.model_classes() if cls.__name__ in estimators()]))
        if kind == "bare search":
            return Draw(table[["a", "single", "count", "flag", "y"]], self.search(model, ""))
        # The documented preprocessing of LightGBM and XGBoost leaves numbers as they are.
        categories = [] if type(model).__name__.startswith(("LGBM", "XGB")) else ["colour"]
        return Draw(table[["a", "gaps", "count", *categories, "y"]], model, is_bare=True)

    # The table

    def table(self, rows=90):
        normal = self.numbers.normal(size=(4, rows))
        signal = normal[0] + 0.7 * normal[1] + 0.5 * normal[3]
        words = np.array(["late", "broken", "refund", "again", "great", "fast", "thanks"])
        table = pd.DataFrame(
            {
                "a": normal[0] * self.rng.choice([1, 100]),
                "single": normal[1].astype("float32"),
                "gaps": np.where(self.numbers.random(rows) < 0.15, np.nan, normal[2]),
                "count": self.numbers.poisson(3, rows).astype(self.rng.choice(["int64", "int8", "uint8"])),
                "flag": normal[3] > 0,
                "colour": self.numbers.choice(["red", "green", "blue"], rows),
                "size": pd.Categorical.from_codes(np.digitize(signal, [-1, 1]), ["S", "M", "L"], ordered=True),
                "code": pd.Categorical(self.numbers.choice([2, 10, 7], rows)),
                "zip": self.numbers.choice(["10115", "9", "80331"], rows),
                "note": [" ".join(self.numbers.choice(words[3:] if high else words[:5], 4)) for high in signal > 0],
            }
        )
        table["colour"] = table.colour.astype(self.rng.choice(["str", "object", "category"]))
        return table.assign(y=self.target(signal + self.numbers.normal(size=rows) * 0.7))

    def target(self, signal):
        if self.labels is None:
            amounts = np.exp(signal / 3)
            return self.rng.choice([amounts, amounts.astype("float32"), np.round(amounts * 40).astype(int) + 1])

        shares = np.linspace(0, 1, len(self.labels) + 1)[1:-1]
        if self.chance(0.3):
            shares[-1] = 0.88
        order = self.rng.sample(self.labels, len(self.labels))
        y = pd.Series([order[place] for place in np.digitize(signal, np.quantile(signal, shares))])
        return y.astype("category") if self.chance(0.15) else y

    # One class

    def make(self, cls, *args, **given):
        """An object of a class, with up to three unusual parameters."""
        name = cls.__name__
        library = next((prefix for prefix in BOOSTERS if name.startswith(prefix)), None)
        if library:
            return self.booster(cls, library)

        declared = getattr(cls, "_parameter_constraints", {})
        params = {key: value for key, value in SMALL.items() if key in declared}
        if name.startswith(FEW_ITERATIONS):
            params["max_iter"] = 6
        if "coef0" in declared and "max_iter" in declared and "shrinking" in declared:
            # With a polynomial kernel on unscaled columns, libsvm would run for hours.
            params["max_iter"] = 10_000
        params |= self.unusual(cls, self.rng.randint(0, 3))
        if "random_state" in declared:
            params["random_state"] = self.rng.randint(0, 9)
        if "cv" in declared:
            params["cv"] = self.splitter(for_step=True)
        if self.labels and "class_weight" in declared and self.chance(0.4):
            params["class_weight"] = self.class_weight()
        return cls(*args, **params | self.particular(name) | given)

    def unusual(self, cls, count):
        options = {key: self.values(kinds) for key, kinds in getattr(cls, "_parameter_constraints", {}).items()}
        names = sorted(key for key, values in options.items() if values and key not in LEFT_ALONE)
        return {key: self.rng.choice(options[key]) for key in self.rng.sample(names, min(count, len(names)))}

    def values(self, kinds):
        values = []
        for kind in kinds if isinstance(kinds, list) else []:
            if isinstance(kind, StrOptions):
                values += sorted(kind.options - {"precomputed", "deprecated", "warn"})
            elif isinstance(kind, Interval):
                tried = [1, 2, 3, 5] if kind.type is Integral else [0.0, 0.05, 0.3, 0.8, 1.0, 2.5]
                values += [value for value in tried if value in kind]
            elif kind == "boolean":
                values += [True, False]
        return values

    def particular(self, name):
        if name.startswith("GaussianProcess"):
            kernels = [self.rng.choice(KERNELS)() for _ in range(2)]
            return {
                "kernel": self.rng.choice([kernels[0], kernels[0] + kernels[1], kernels[0] * kernels[1]]),
                "optimizer": None,
            }
        if name == "LogisticRegression" and self.chance(0.2):
            return {"C": np.inf}
        if name == "LogisticRegressionCV":
            return {"scoring": self.rng.choice(["accuracy", "recall", "neg_log_loss"])}
        if name == "DummyClassifier" and self.chance(0.5):
            return {"strategy": "constant", "constant": self.rng.choice(self.labels)}
        if name in (
            "SelectKBest",
            "SelectPercentile",
            "SelectFpr",
            "SelectFdr",
            "SelectFwe",
            "GenericUnivariateSelect",
        ):
            functions = [feature_selection.f_regression, feature_selection.r_regression, feature_selection.f_classif]
            return {"score_func": self.rng.choice(functions)}
        if name == "SMOTENC":
            return {"categorical_features": [0]}
        if name == "EditedNearestNeighbours":
            return {"sampling_strategy": self.rng.choice(["all", "auto"])}
        if name == "RandomOverSampler" and self.chance(0.5):
            return {"sampling_strategy": {self.rng.choice(self.labels): 70}}
        return {}

    def class_weight(self):
        keys = self.rng.choice([self.labels, range(len(self.labels))])
        weights = {key: self.rng.choice([1, 0.3, 5]) for key in keys}
        return self.rng.choice(["balanced", weights, dict([self.rng.choice(list(weights.items()))])])

    def booster(self, cls, library):
        options = dict(BOOSTER_PARAMETERS[library])
        if self.labels and len(self.labels) == 2:
            options["scale_pos_weight"] = [4]
        if self.labels and library == "LGBM":
            options["class_weight"] = [self.class_weight()]
        if self.labels and library == "CatBoost":
            options["class_weights"] = [
                list(range(1, len(self.labels) + 1)),
                dict(zip(self.labels[::-1], range(1, 5), strict=False)),
            ]
            options["eval_metric"] = ["Accuracy"]
        chosen = {
            key: self.rng.choice(options[key]) for key in self.rng.sample(sorted(options), self.rng.randint(0, 3))
        }
        return cls(**BOOSTER_BASES[library] | chosen)

    def splitter(self, *, for_step=False):
        seed = self.rng.randint(0, 9)
        splitters = [2, 3, model_selection.KFold(2), model_selection.KFold(3, shuffle=True, random_state=seed)]
        if self.labels:
            splitters.append(model_selection.StratifiedKFold(2, shuffle=True, random_state=seed))
        if not for_step:
            splitters.append(model_selection.ShuffleSplit(self.rng.randint(1, 2), train_size=0.6, random_state=seed))
            splitters.append(model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=seed))
            splitters.append(model_selection.TimeSeriesSplit(2, gap=self.rng.randint(0, 3)))
        if not for_step and self.labels:
            splitters.append(model_selection.StratifiedShuffleSplit(2, test_size=0.4, random_state=seed))
            splitters.append(model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=seed))
        return self.rng.choice(splitters)

    # Models

    def model_classes(self):
        return CLASSIFIERS if self.labels else REGRESSORS

    def plain_model(self):
        boosters = [cls for cls in self.model_classes() if cls.__name__.startswith(BOOSTERS)]
        return self.make(self.rng.choice(boosters if self.chance(0.12) else self.model_classes()))

    def quick_model(self):
        classifiers = named("LogisticRegression", "DecisionTreeClassifier", "RidgeClassifier")
        return self.make(self.rng.choice(classifiers if self.labels else named("Ridge", "DecisionTreeRegressor")))

    def model(self):
        if self.chance(0.65):
            return self.plain_model()

        suffix = "Classifier" if self.labels else "Regressor"
        members = [("one", self.plain_model()), ("two", self.quick_model())]
        inner = members[0][1]
        ensembles = [
            lambda: self.make(CLASSES[f"Voting{suffix}"], members, weights=np.array([2, 1])),
            lambda: self.make(CLASSES[f"Stacking{suffix}"], members, final_estimator=self.quick_model()),
            lambda: self.make(CLASSES[f"Bagging{suffix}"], inner),
        ]
        if self.labels:
            ensembles += [
                lambda: self.make(CLASSES["BalancedBaggingClassifier"], self.quick_model()),
                lambda: self.make(CLASSES["CalibratedClassifierCV"], inner),
                lambda: CLASSES["OneVsRestClassifier"](inner),
                lambda: CLASSES["OneVsOneClassifier"](inner),
                lambda: CLASSES["FixedThresholdClassifier"](inner, threshold=0.3, pos_label=self.labels[0]),
            ]
        else:
            ensembles += [
                lambda: CLASSES["TransformedTargetRegressor"](inner, func=np.log1p, inverse_func=np.expm1),
                lambda: CLASSES["TransformedTargetRegressor"](
                    inner, transformer=self.make(CLASSES["PowerTransformer"])
                ),
            ]
        return self.rng.choice(ensembles)()

    # Pipelines

    def text_steps(self):
        steps = [("count", self.make(self.rng.choice(VECTORIZERS), ngram_range=self.rng.choice([(1, 1), (1, 2)])))]
        if self.chance(0.3):
            steps.append(("weigh", self.make(CLASSES["TfidfTransformer"])))
        return Pipeline(steps)

    def encoder(self):
        one_hot = {
            "handle_unknown": "ignore",
            "sparse_output": False,
            "dtype": self.rng.choice([float, np.float32, int]),
        }
        target_type = "auto" if self.labels else "continuous"
        encoders = [
            lambda: self.make(CLASSES["OneHotEncoder"], **one_hot),
            lambda: CLASSES["OrdinalEncoder"](handle_unknown="use_encoded_value", unknown_value=-1),
            lambda: CLASSES["TargetEncoder"](target_type=target_type, shuffle=False, cv=2),
        ]
        return self.rng.choice(encoders)()

    def columns(self):
        selectors = [
            make_column_selector(dtype_include=self.rng.choice([float, np.number, "number", np.float64, [float, int]])),
            make_column_selector(dtype_exclude=[object, "str", "category", bool]),
            make_column_selector("^(a|single|count)$"),
            ["gaps", "a", "single"],
            [0, 1, -7],
            slice(0, 4),
        ]
        categories = [
            ["colour", "size"],
            ["code", "flag"],
            ["zip"],
            make_column_selector(dtype_include=["category", bool]),
        ]
        parts = [("numbers", self.make(self.rng.choice(IMPUTERS[:1] * 3 + IMPUTERS)), self.rng.choice(selectors))]
        if self.chance(0.6):
            parts.append(("categories", self.encoder(), self.rng.choice(categories)))
        if self.chance(0.15):
            parts.append(("words", self.text_steps(), "note"))
        if self.chance(0.1):
            parts.append(("missing", CLASSES["MissingIndicator"](features="all"), ["gaps"]))
        columns = ColumnTransformer(parts, sparse_threshold=0)
        return columns.set_output(transform="pandas") if self.chance(0.2) else columns

    def transformer(self):
        if self.chance(0.7):
            cls = self.rng.choice(TRANSFORMERS)
            # These take no negative values.
            needs_positive = cls.__name__ in ("NMF", "MiniBatchNMF", "LatentDirichletAllocation", "AdditiveChi2Sampler")
            absolute = CLASSES["FunctionTransformer"](np.abs)
            return Pipeline([("absolute", absolute), ("step", self.make(cls))]) if needs_positive else self.make(cls)

        others = [
            lambda: CLASSES["FunctionTransformer"](self.rng.choice([np.tanh, np.cbrt, np.abs])),
            lambda: FeatureUnion(
                [("left", self.transformer()), ("right", "passthrough")], transformer_weights={"left": 2}
            ),
            lambda: CLASSES["SelectFromModel"](self.quick_model(), threshold=-np.inf, max_features=2),
            lambda: CLASSES["RFE"](self.quick_model(), n_features_to_select=2, step=3),
            lambda: CLASSES["RFECV"](self.quick_model(), step=4, cv=2),
            lambda: CLASSES["SequentialFeatureSelector"](self.quick_model(), n_features_to_select=1, cv=2),
        ]
        return self.rng.choice(others)()

    def pipeline(self):
        model = self.model()
        steps = [("columns", self.columns())]
        if self.chance(0.6):
            steps.append(("transform", self.transformer()))
        if type(model).__name__ in ("MultinomialNB", "ComplementNB", "CategoricalNB"):
            steps.append(("bits", CLASSES["Binarizer"]()))
        if self.labels and self.chance(0.3):
            sampler = self.make(self.rng.choice(SAMPLERS))
            return SamplingPipeline([*steps, ("sample", sampler), ("model", model)])
        return Pipeline([*steps, ("model", model)])

    # Searches

    def scoring(self):
        if not self.labels:
            pinball = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.8, greater_is_better=False)
            names = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error", "neg_mean_poisson_deviance"]
            return self.rng.choice([None, None, *names, "neg_max_error", pinball])

        scorers = [None, "accuracy", "balanced_accuracy", "f1_macro", "matthews_corrcoef", "neg_log_loss"]
        if len(self.labels) > 2:
            return self.rng.choice([*scorers, "roc_auc_ovr", "top_k_accuracy", "precision_weighted"])
        scorers += ["roc_auc", metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=self.labels[0])]
        if 1 in self.labels:
            scorers += ["recall", "precision", "f1", "average_precision", "neg_brier_score"]
        return self.rng.choice(scorers)

    def search(self, model, prefix):
        last = model.steps[-1][1] if prefix else model
        grid = {}
        for _ in range(3):
            for key, value in self.unusual(type(last), 1).items():
                grid.setdefault(prefix + key, []).append(value)
        for key, values in [("n_estimators", [2, 6]), ("n_neighbors", [1, 4, 9, 50]), ("C", np.logspace(-2, 2, 6))]:
            if key in last.get_params(deep=False) and self.chance(0.7):
                grid[prefix + key] = values
        if "class_weight" in last.get_params(deep=False) and self.labels and self.chance(0.5):
            grid[prefix + "class_weight"] = [None, self.class_weight()]
        if not grid and not prefix:
            key, value = self.rng.choice(sorted(last.get_params().items()))
            grid[key] = [value]
        grids = [grid] if grid else []
        if prefix and (not grid or self.chance(0.3)):
            grids.append({"model": [self.quick_model(), self.quick_model()]})

        options = {
            "cv": self.splitter(),
            "scoring": self.scoring(),
            "error_score": self.rng.choice([np.nan] * 4 + [0, "raise"]),
        }
        if self.chance(0.75):
            return model_selection.GridSearchCV(model, grids, **options)
        if "alpha" in getattr(last, "_parameter_constraints", {}):
            grids[0] = grids[0] | {prefix + "alpha": loguniform(0.01, 0.9)}
        return model_selection.RandomizedSearchCV(model, grids, n_iter=3, random_state=1, **options)
