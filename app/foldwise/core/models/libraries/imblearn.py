"""imbalanced-learn. A sampler changes the training rows only."""

from foldwise.core.models.libraries.estimator import listed_classes

SAMPLERS = {
    "over_sampling": "RandomOverSampler SMOTE SMOTENC SMOTEN ADASYN BorderlineSMOTE SVMSMOTE",
    "under_sampling": "RandomUnderSampler NearMiss TomekLinks EditedNearestNeighbours ClusterCentroids",
    "combine": "SMOTEENN SMOTETomek",
}
ENSEMBLES = "BalancedRandomForestClassifier BalancedBaggingClassifier EasyEnsembleClassifier RUSBoostClassifier"
PARTS = [*listed_classes("sampler", "imblearn", SAMPLERS), *listed_classes("part", "imblearn", {"ensemble": ENSEMBLES})]
