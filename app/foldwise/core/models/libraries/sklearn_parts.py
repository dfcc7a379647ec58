"""The classes and functions of scikit-learn, numpy and scipy that a pipeline may hold, besides the estimators.

Most classes are of the family `part`. The service treats these families in a special way:

- A `numbering_ensemble` gives its members the classes as 0, 1, 2 and so on.
- A `binary_ensemble` gives each member two classes, as 0 and 1.
- A `text_vectorizer` takes one column of text, not a table.
- A `splitter` takes a seed only if it shuffles, a `random_splitter` always does, and a `group_splitter` needs groups.
"""

from foldwise.core.models.libraries.estimator import Estimator, entries
from foldwise.core.models.libraries.tree import Importable

TRANSFORMERS = [
    *entries("part", "sklearn.pipeline", ["Pipeline", "FeatureUnion"]),
    *entries("part", "sklearn.compose", ["ColumnTransformer", "make_column_selector"]),
    *entries(
        "part",
        "sklearn.preprocessing",
        [
            "StandardScaler",
            "MinMaxScaler",
            "MaxAbsScaler",
            "RobustScaler",
            "Normalizer",
            "PowerTransformer",
            "QuantileTransformer",
            "OneHotEncoder",
            "OrdinalEncoder",
            "TargetEncoder",
            "KBinsDiscretizer",
            "Binarizer",
            "PolynomialFeatures",
            "SplineTransformer",
            "FunctionTransformer",
        ],
    ),
    *entries("part", "sklearn.impute", ["SimpleImputer", "KNNImputer", "MissingIndicator"]),
    *entries(
        "part",
        "sklearn.feature_selection",
        [
            "SelectKBest",
            "SelectPercentile",
            "SelectFpr",
            "SelectFdr",
            "SelectFwe",
            "GenericUnivariateSelect",
            "VarianceThreshold",
            "SelectFromModel",
            "RFE",
            "RFECV",
            "SequentialFeatureSelector",
        ],
    ),
    *entries(
        "part",
        "sklearn.decomposition",
        [
            "PCA",
            "IncrementalPCA",
            "KernelPCA",
            "SparsePCA",
            "TruncatedSVD",
            "FastICA",
            "FactorAnalysis",
            "NMF",
            "MiniBatchNMF",
            "LatentDirichletAllocation",
        ],
    ),
    *entries(
        "text_vectorizer",
        "sklearn.feature_extraction.text",
        ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"],
    ),
    *entries("part", "sklearn.feature_extraction.text", ["TfidfTransformer"]),
    *entries(
        "part",
        "sklearn.kernel_approximation",
        ["Nystroem", "RBFSampler", "AdditiveChi2Sampler", "PolynomialCountSketch"],
    ),
    *entries("part", "sklearn.random_projection", ["GaussianRandomProjection", "SparseRandomProjection"]),
    *entries("part", "sklearn.cluster", ["KMeans", "MiniBatchKMeans", "FeatureAgglomeration"]),
    *entries("part", "sklearn.neighbors", ["NeighborhoodComponentsAnalysis"]),
    *entries("part", "sklearn.ensemble", ["RandomTreesEmbedding"]),
    Estimator("IterativeImputer", "sklearn.impute", "part", enabled_by="sklearn.experimental.enable_iterative_imputer"),
]
MODELS = [
    *entries("part", "sklearn.compose", ["TransformedTargetRegressor"]),
    *entries("part", "sklearn.calibration", ["CalibratedClassifierCV"]),
    *entries("part", "sklearn.model_selection", ["FixedThresholdClassifier"]),
    *entries("numbering_ensemble", "sklearn.ensemble", ["StackingClassifier", "VotingClassifier", "BaggingClassifier"]),
    *entries("part", "sklearn.ensemble", ["StackingRegressor", "VotingRegressor", "BaggingRegressor"]),
    *entries("binary_ensemble", "sklearn.multiclass", ["OneVsRestClassifier", "OneVsOneClassifier"]),
    *entries(
        "part",
        "sklearn.linear_model",
        [
            "LogisticRegressionCV",
            "RidgeCV",
            "RidgeClassifierCV",
            "LassoCV",
            "ElasticNetCV",
            "Lars",
            "LassoLars",
            "ARDRegression",
            "TheilSenRegressor",
            "RANSACRegressor",
        ],
    ),
    *entries("part", "sklearn.naive_bayes", ["CategoricalNB"]),
    *entries("part", "sklearn.kernel_ridge", ["KernelRidge"]),
    *entries("part", "sklearn.gaussian_process", ["GaussianProcessClassifier", "GaussianProcessRegressor"]),
    *entries(
        "part",
        "sklearn.gaussian_process.kernels",
        ["RBF", "Matern", "RationalQuadratic", "DotProduct", "WhiteKernel", "ConstantKernel", "Sum", "Product"],
    ),
]
SPLITTERS = [
    *entries("splitter", "sklearn.model_selection", ["KFold", "StratifiedKFold", "TimeSeriesSplit"]),
    *entries(
        "random_splitter",
        "sklearn.model_selection",
        ["ShuffleSplit", "StratifiedShuffleSplit", "RepeatedKFold", "RepeatedStratifiedKFold"],
    ),
    *entries("group_splitter", "sklearn.model_selection", ["GroupKFold", "StratifiedGroupKFold"]),
]
PARTS = [*TRANSFORMERS, *MODELS, *SPLITTERS]


def _functions(module: str, names: list[str]) -> list[Importable]:
    return [Importable(module, name) for name in names]


FUNCTIONS = [
    *_functions("numpy", ["log", "log1p", "log2", "log10", "exp", "expm1", "sqrt", "cbrt", "square", "reciprocal"]),
    *_functions("numpy", ["sin", "cos", "tanh", "arcsinh", "sinh"]),
    *_functions("numpy", ["absolute", "sign", "negative", "clip", "nan_to_num", "ravel", "mean", "median"]),
    *_functions("scipy.special", ["expit", "logit"]),
    *_functions("sklearn.feature_selection", ["f_classif", "chi2", "mutual_info_classif"]),
    *_functions("sklearn.feature_selection", ["f_regression", "r_regression", "mutual_info_regression"]),
    Importable("pandas", "to_datetime"),
    # Types, for `dtype` and make_column_selector. To pandas, `float` is any float, and not the same as `float64`.
    *_functions("builtins", ["float", "int", "bool", "str", "object"]),
    *_functions("numpy", ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8"]),
    *_functions("numpy", ["number", "integer", "floating", "bool_", "object_", "datetime64", "timedelta64"]),
]
