"""imbalanced-learn. A sampler changes the training rows only."""

from foldwise.core.models.libraries.estimator import entries

OVER_SAMPLERS = ["RandomOverSampler", "SMOTE", "SMOTENC", "SMOTEN", "ADASYN", "BorderlineSMOTE", "SVMSMOTE"]
UNDER_SAMPLERS = ["RandomUnderSampler", "NearMiss", "TomekLinks", "EditedNearestNeighbours", "ClusterCentroids"]
PARTS = [
    *entries("sampler", "imblearn.over_sampling", OVER_SAMPLERS),
    *entries("sampler", "imblearn.under_sampling", UNDER_SAMPLERS),
    *entries("sampler", "imblearn.combine", ["SMOTEENN", "SMOTETomek"]),
    *entries("part", "imblearn.ensemble", ["BalancedRandomForestClassifier", "RUSBoostClassifier"]),
    *entries("numbering_ensemble", "imblearn.ensemble", ["BalancedBaggingClassifier", "EasyEnsembleClassifier"]),
]
