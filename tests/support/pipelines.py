"""Pipelines of the kinds that scikit-learn's user guide teaches, and a table for them."""

import numpy as np
import pandas as pd
import sklearn
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform
from sklearn import compose, decomposition, ensemble, feature_selection, impute, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

from tests.support.tables import mixed_table

NUMBERS = ["a", "b", "count"]
Logistic, Ridge, Scaler = linear_model.LogisticRegression, linear_model.Ridge, preprocessing.StandardScaler

IS_BEFORE_1_9 = sklearn.__version__.startswith("1.8.")
# TargetEncoder takes a splitter only from scikit-learn 1.9 on.
THREE_FOLDS_IN_ORDER = {"cv": 3, "shuffle": False} if IS_BEFORE_1_9 else {"cv": KFold(3)}


def shop_table(classes=2, rows=150):
    frame, rng = mixed_table(3, rows, classes=classes), np.random.default_rng(3)
    high = (frame.y == "yes") if classes else frame.y > frame.y.median()
    words = [["late", "broken", "refund", "again", "the"], ["great", "fast", "thanks", "again", "the"]]
    frame["note"] = [" ".join(rng.choice(words[int(one ^ (rng.random() < 0.3))], 6)) for one in high]
    frame["size"] = pd.Categorical(rng.choice(["S", "M", "L"], rows), ["S", "M", "L"], ordered=True)
    frame["member"] = rng.random(rows) < 0.4
    frame["colour"] = frame.colour.astype("str")
    return frame if classes else frame.assign(y=np.exp(frame.y / 2))


def numbers(*steps):
    """The numeric columns, imputed, and then these steps."""
    return make_pipeline(compose.make_column_transformer((impute.SimpleImputer(), NUMBERS)), *steps)


def columns():
    return compose.ColumnTransformer(
        [
            ("numbers", make_pipeline(impute.SimpleImputer(strategy="median"), Scaler()), NUMBERS),
            ("levels", preprocessing.OneHotEncoder(handle_unknown="ignore"), ["colour", "size", "member"]),
        ]
    )


def _by_dtype():
    codes = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, dtype=np.float32)
    return compose.make_column_transformer(
        (impute.KNNImputer(n_neighbors=3), compose.make_column_selector(dtype_include=np.number)),
        (codes, compose.make_column_selector(dtype_include=["category", "bool"])),
    )


def _as_frames():
    first = compose.make_column_transformer((impute.SimpleImputer(), NUMBERS), verbose_feature_names_out=False)
    second = compose.make_column_transformer((preprocessing.SplineTransformer(), ["a"]), remainder="passthrough")
    return make_pipeline(first, second, Logistic(max_iter=2000)).set_output(transform="pandas")


def _text(*steps):
    return compose.make_column_transformer((make_pipeline(*steps), "note"))


def _only(*names):
    return compose.make_column_transformer(("passthrough", list(names)), verbose_feature_names_out=False).set_output(
        transform="pandas"
    )


def _stack():
    inner = ensemble.VotingClassifier(
        [("lr", numbers(Scaler(), Logistic())), ("nb", numbers(GaussianNB()))], voting="soft"
    )
    return ensemble.StackingClassifier(
        [("vote", inner), ("words", make_pipeline(_text(CountVectorizer()), MultinomialNB()))], Logistic(), cv=3
    )


def _tree(depth=3):
    return DecisionTreeClassifier(max_depth=depth, random_state=0)


CLASSIFIERS = {
    "scaled": numbers(Scaler(), Logistic(C=0.5, class_weight={"no": 1, "yes": 3})),
    "columns": make_pipeline(columns(), Logistic()),
    "forest": make_pipeline(columns(), ensemble.RandomForestClassifier(10, random_state=1, n_jobs=-1)),
    "by dtype": make_pipeline(_by_dtype(), _tree()),
    "by position": make_pipeline(
        compose.make_column_transformer((preprocessing.MinMaxScaler((-1, 1)), [0, 3]), ("drop", slice(1, 3))), SVC()
    ),
    "as frames": _as_frames(),
    "union": numbers(
        FeatureUnion(
            [("pca", decomposition.PCA(2)), ("best", feature_selection.SelectKBest(k=1))],
            transformer_weights={"pca": 0.1},
        ),
        KNeighborsClassifier(7),
    ),
    "words": make_pipeline(_text(TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"])), LinearSVC(random_state=0)),
    "topics": make_pipeline(
        _text(CountVectorizer(), TfidfTransformer(), decomposition.TruncatedSVD(3, random_state=0)), Logistic()
    ),
    "chi2": make_pipeline(
        _text(CountVectorizer()), feature_selection.SelectKBest(feature_selection.chi2, k=4), MultinomialNB()
    ),
    "from model": make_pipeline(columns(), feature_selection.SelectFromModel(_tree()), GaussianNB()),
    "rfe": make_pipeline(columns(), feature_selection.RFE(Logistic(), n_features_to_select=4), Logistic()),
    "calibrated": make_pipeline(columns(), CalibratedClassifierCV(LinearSVC(random_state=0), cv=StratifiedKFold(3))),
    "stack": _stack(),
    "bagging": make_pipeline(columns(), ensemble.BaggingClassifier(_tree(), 5, max_samples=0.7, random_state=0)),
    "boosted stumps": make_pipeline(columns(), ensemble.AdaBoostClassifier(_tree(1), n_estimators=8, random_state=0)),
    "kernel": numbers(Scaler(), Nystroem(n_components=20, random_state=0), linear_model.RidgeClassifier()),
    "clusters": numbers(Scaler(), KMeans(4, n_init=2, random_state=0), Logistic()),
    "native": make_pipeline(
        _only("a", "b", "size"), ensemble.HistGradientBoostingClassifier(max_iter=8, monotonic_cst={"a": 1})
    ),
    "smote": make_sampling_pipeline(columns(), SMOTE(sampling_strategy={"yes": 90}, random_state=0), Logistic()),
    "undersampled": make_sampling_pipeline(
        RandomUnderSampler(sampling_strategy={"no": 20}, random_state=0),
        columns(),
        ensemble.ExtraTreesClassifier(5, random_state=0),
    ),
    "lightgbm": make_pipeline(
        _only("a", "b", "size"),
        LGBMClassifier(
            n_estimators=8, objective="binary", is_unbalance=True, feature_fraction=0.7, random_state=0, verbose=-1
        ),
    ),
    "xgboost": make_pipeline(
        _only("a", "b", "size"),
        XGBClassifier(
            n_estimators=5, enable_categorical=True, monotone_constraints={"a": 1}, scale_pos_weight=2, eta=0.2
        ),
    ),
    "catboost": make_pipeline(
        _only("a", "b", "size"),
        CatBoostClassifier(
            iterations=5, depth=3, cat_features=("size",), random_seed=1, verbose=0, allow_writing_files=False
        ),
    ),
    "grid": GridSearchCV(
        Pipeline([("columns", columns()), ("reduce", "passthrough"), ("model", Logistic())]),
        [
            {"model__C": np.logspace(-3, 1, 3), "columns__numbers__simpleimputer__strategy": ["mean", "constant"]},
            {"reduce": [decomposition.PCA(2)], "model": [_tree()], "model__max_depth": [1, 3]},
        ],
        cv=3,
        scoring="neg_log_loss",
    ),
}
REGRESSORS = {
    "log target": compose.TransformedTargetRegressor(
        make_pipeline(columns(), Ridge()), func=np.log1p, inverse_func=np.expm1
    ),
    "power target": make_pipeline(
        columns(), compose.TransformedTargetRegressor(Ridge(), transformer=preprocessing.PowerTransformer())
    ),
    "polynomial": numbers(Scaler(), preprocessing.PolynomialFeatures(2), Ridge(3)),
    "functions": numbers(
        preprocessing.FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": 110}),
        preprocessing.FunctionTransformer(np.log1p),
        linear_model.LinearRegression(),
    ),
    "iterative": make_pipeline(
        _only(*NUMBERS), impute.IterativeImputer(max_iter=3, random_state=0), linear_model.LassoCV(cv=3)
    ),
    "target encoded": make_pipeline(
        compose.make_column_transformer(
            (preprocessing.TargetEncoder(**THREE_FOLDS_IN_ORDER), ["colour", "size"]),
            (preprocessing.KBinsDiscretizer(3), ["a"]),
        ),
        Ridge(),
    ),
    "vote": make_pipeline(
        columns(),
        ensemble.VotingRegressor([("a", Ridge()), ("b", DecisionTreeRegressor(random_state=0))], weights=[2, 1]),
    ),
    "quantile": make_pipeline(
        _only("a", "b"),
        LGBMRegressor(
            n_estimators=8, objective="quantile", alpha=0.8, monotone_constraints=None, min_data_in_leaf=5, verbose=-1
        ),
    ),
    "random search": RandomizedSearchCV(
        make_pipeline(columns(), Ridge()),
        {"ridge__alpha": loguniform(0.1, 300)},
        n_iter=4,
        random_state=2,
        cv=KFold(3, shuffle=True, random_state=7),
    ),
}
