"""The catalogue's entries for the estimators of survival."""

from foldwise.core.data.parameters import number, one_of
from foldwise.core.models.libraries import survival_estimators, xgboost
from foldwise.core.models.libraries.adapter import Adapter, Params, adapts
from foldwise.core.models.libraries.estimator import Estimator
from foldwise.core.models.libraries.work import FitSize, Work, of_family

MODULE = survival_estimators.__name__
COX_PARAMETERS = {"alpha": [number(0)], "ties": [one_of("breslow", "efron")], "max_iter": [number(1, whole=True)]}
XGB_PARAMETERS = {name: xgboost.PARAMETERS[name] for name in survival_estimators.XGBSurvival().get_params()}

ESTIMATORS = [
    Estimator("KaplanMeier", MODULE, "kaplan_meier", constraints={}),
    Estimator("CoxPH", MODULE, "cox", scaled=True, constraints=COX_PARAMETERS, wraps="statsmodels"),
    Estimator("XGBSurvival", MODULE, "xgboost_survival", constraints=XGB_PARAMETERS, wraps="xgboost"),
]


@adapts("kaplan_meier")
class OneCurve(Adapter):
    ignores_features = True


@adapts("xgboost_survival")
class BoostedCox(Adapter):
    aliases = xgboost.XGBoost.aliases

    def work(self, params: Params, size: FitSize) -> Work:
        return xgboost.XGBoost().work(params, size)


@adapts("cox")
class Cox(Adapter):
    def work(self, params: Params, size: FitSize) -> Work:
        # statsmodels loops over the rows in Python. Ten of them take about as long as a whole small fit.
        return super().work(params, size) | of_family("direct", fit=size.rows / 10)
