"""The classes and functions of scikit-learn, numpy and scipy that a pipeline may hold, besides the estimators."""

from foldwise.core.models.libraries.estimator import Estimator, listed_classes
from foldwise.core.models.libraries.tree import Name

TRANSFORMERS = {
    "pipeline": "Pipeline FeatureUnion",
    "compose": "ColumnTransformer make_column_selector",
    "preprocessing": "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer PowerTransformer "
    "QuantileTransformer OneHotEncoder OrdinalEncoder TargetEncoder KBinsDiscretizer Binarizer PolynomialFeatures "
    "SplineTransformer FunctionTransformer",
    "impute": "SimpleImputer KNNImputer MissingIndicator",
    "feature_selection": "SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe GenericUnivariateSelect "
    "VarianceThreshold SelectFromModel RFE RFECV SequentialFeatureSelector",
    "decomposition": "PCA IncrementalPCA KernelPCA SparsePCA TruncatedSVD FastICA FactorAnalysis NMF MiniBatchNMF "
    "LatentDirichletAllocation",
    "feature_extraction.text": "CountVectorizer TfidfVectorizer HashingVectorizer TfidfTransformer",
    "kernel_approximation": "Nystroem RBFSampler AdditiveChi2Sampler PolynomialCountSketch",
    "random_projection": "GaussianRandomProjection SparseRandomProjection",
    "cluster": "KMeans MiniBatchKMeans FeatureAgglomeration",
    "neighbors": "NeighborhoodComponentsAnalysis",
    "ensemble": "RandomTreesEmbedding",
}
MODELS = {
    "compose": "TransformedTargetRegressor",
    "calibration": "CalibratedClassifierCV",
    "ensemble": "StackingClassifier StackingRegressor VotingClassifier VotingRegressor BaggingClassifier "
    "BaggingRegressor",
    "multiclass": "OneVsRestClassifier OneVsOneClassifier",
    "linear_model": "LogisticRegressionCV RidgeCV RidgeClassifierCV LassoCV ElasticNetCV Lars LassoLars "
    "ARDRegression TheilSenRegressor RANSACRegressor",
    "naive_bayes": "CategoricalNB",
    "kernel_ridge": "KernelRidge",
    "gaussian_process": "GaussianProcessClassifier GaussianProcessRegressor",
    "gaussian_process.kernels": "RBF Matern RationalQuadratic DotProduct WhiteKernel ConstantKernel Sum Product",
}
PARTS = [
    *listed_classes("part", "sklearn", TRANSFORMERS),
    *listed_classes("part", "sklearn", MODELS),
    *listed_classes("splitter", "sklearn", {"model_selection": "KFold StratifiedKFold TimeSeriesSplit"}),
    *listed_classes("group_splitter", "sklearn", {"model_selection": "GroupKFold StratifiedGroupKFold"}),
    Estimator("IterativeImputer", "sklearn.impute", "part", enabled_by="sklearn.experimental.enable_iterative_imputer"),
]

_FUNCTIONS = {
    "numpy": "log log1p log2 log10 exp expm1 sqrt cbrt square absolute sign negative reciprocal sin cos tanh arcsinh "
    "sinh clip nan_to_num ravel mean median "
    # Types, for `dtype` and make_column_selector.
    "float32 float64 int8 int32 int64 uint8 number integer floating bool_ object_ datetime64",
    "scipy.special": "expit logit",
    "sklearn.feature_selection": "f_classif chi2 mutual_info_classif f_regression r_regression mutual_info_regression",
}
FUNCTIONS = [Name(module, name) for module, names in _FUNCTIONS.items() for name in names.split()]
