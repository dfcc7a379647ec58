"""The documented preprocessing as a scikit-learn user would write it, sharing no code with Foldwise."""

from pandas.api.types import is_numeric_dtype
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SCORERS = {
    "log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
    "mcc": "matthews_corrcoef",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mae": "neg_mean_absolute_error",
}


def pipeline(features, estimator, *, scale, steps=()):
    numbers = [name for name in features if is_numeric_dtype(features[name])]
    categories = [name for name in features if name not in numbers]
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(strategy="median"), *[StandardScaler()] * scale), numbers),
            ("categories", OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False), categories),
        ]
    )
    return Pipeline([("columns", columns), *steps, ("model", estimator)])


def encoded(features):
    """The matrix that `pipeline` gives a model that needs no scaling. Searching on it is many times quicker.

    It is the same in every fold only if nothing is missing and every training set has every level.
    """
    assert features.notna().all(axis=None)
    return pipeline(features, "passthrough", scale=False).fit_transform(features)


def scoring(metrics):
    return {metric: SCORERS.get(metric, metric) for metric in metrics}


def fold_scores(results, metric):
    """From `cross_validate`, with losses positive."""
    return results[f"test_{metric}"] * (-1 if SCORERS.get(metric, "").startswith("neg_") else 1)
