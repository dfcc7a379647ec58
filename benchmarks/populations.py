"""Real tables as populations: draws small tables from each, cross-validates them, and keeps the predictions.

They go in FOLDWISE_DRAWS (by default under ~/.cache), so that trying a formula refits nothing.
"""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.io.arff import loadarff
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

from benchmarks.measuring import real_table
from foldwise.core.data.arrays import pack, unpack
from foldwise.core.fitting.fits import Fits
from tests.support.api import model
from tests.support.offline import experiment_of, fit_all, predictions_of

FOLDER = Path(os.environ.get("FOLDWISE_DRAWS", Path.home() / ".cache" / "foldwise-draws"))
PREPARED = {"preprocessing": {"impute": "median", "scale": "none", "encode": "one_hot"}}
AMES = "OverallQual GrLivArea GarageCars TotalBsmtSF YearBuilt FullBath LotArea Fireplaces OverallCond y"
TELCO = "tenure MonthlyCharges SeniorCitizen Contract InternetService PaymentMethod PaperlessBilling y"
GERMAN = "checking_status duration credit_history savings_status age installment_commitment credit_amount y"


def _csv(name, target, **options):
    return pd.read_csv(real_table(name), **options).rename(columns={target: "y"})


def seoul():
    frame = _csv("seoul_bike.csv", "Rented Bike Count", encoding="latin-1")
    return frame.set_axis([name.split("(")[0].strip() for name in frame], axis=1)


def _rare_churn():
    frame = _csv("telco_churn.csv", "Churn")[TELCO.split()]
    return frame.drop(frame.index[frame.y == "Yes"][575:])


def _german():
    frame = pd.DataFrame(loadarff(real_table("german_credit.arff"))[0]).rename(columns={"class": "y"})[GERMAN.split()]
    return frame.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)


def _parkinsons():
    frame = _csv("parkinsons_updrs.data", "total_UPDRS", sep="\t")
    frame = frame.rename(columns={"subject#": "subject"}).groupby("subject").sample(10, random_state=0)
    return frame[["subject", "age", "sex", "test_time", "HNR", "RPDE", "DFA", "PPE", "y"]]


def _digits():
    frame = load_digits(as_frame=True).frame
    return frame.iloc[:, 2:62:3].assign(y=(frame.target == 8).astype(int))


TABLES = {
    "wine": lambda: _csv("winequality_white.csv", "quality", sep=";"),
    "pima": lambda: _csv("pima_diabetes.csv", "Outcome"),
    "digits": _digits,
    "seoul": lambda: seoul().query("Hour % 3 == 0").iloc[:, :11],
    "rare churn": _rare_churn,
    "telco": lambda: _csv("telco_churn.csv", "Churn")[TELCO.split()],
    "titanic": lambda: _csv("titanic.csv", "survived").drop(columns=["name", "ticket", "cabin"]),
    "german": _german,
    "ames": lambda: _csv("ames_housing.csv", "SalePrice")[AMES.split()],
    "energy": lambda: pd.read_excel(real_table("energy_efficiency.xlsx"), engine="calamine").iloc[:768, :9],
    "parkinsons": _parkinsons,
    "diabetes": lambda: load_diabetes(as_frame=True).frame.rename(columns={"target": "y"}),
    "tumours": lambda: (found := load_breast_cancer(as_frame=True)).data.iloc[:, 1:20:2].assign(y=found.target),
}


@cache
def table(name):
    """Its features are scaled once, as part of the population, which makes the nearest neighbours much quicker."""
    frame = TABLES[name]().rename(columns={"Y1": "y"}).reset_index(drop=True)
    return frame.assign(**frame.drop(columns="y").select_dtypes("number").apply(lambda one: one / (one.std() or 1)))


@dataclass(frozen=True)
class Population:
    name: str
    title: str
    size: int
    """The rows in a draw, or the groups."""
    task: str
    ablated: str
    """The feature that one model does without."""
    roles: dict = field(default_factory=dict)
    without: tuple = ()
    draws: int = 400
    folds: int = 5
    repeats: int = 10

    @property
    def units(self):
        frame = table(self.name)
        return pd.factorize(frame[self.roles["group"]])[0] if "group" in self.roles else np.arange(len(frame))

    @property
    def models(self):
        numbers = self.task == "regression"
        kind = "Regressor" if numbers else "Classifier"
        linear = model("Ridge" if numbers else "LogisticRegression", "linear")
        models = [
            linear,
            linear | {"name": "shrunk", "params": {"alpha": 10} if numbers else {"C": 0.3}},
            linear | {"name": "ablated", "exclude": [self.ablated]},
            model(f"KNeighbors{kind}", "1-NN", n_neighbors=1) | PREPARED,
            model(f"KNeighbors{kind}", "15-NN", n_neighbors=15) | PREPARED,
            model(f"DecisionTree{kind}", "small tree", max_depth=3, min_samples_leaf=5),
            model(f"DecisionTree{kind}", "full tree"),
            model(f"RandomForest{kind}", "forest", n_estimators=15, min_samples_leaf=3, max_features=0.4),
            model(f"ExtraTrees{kind}", "extra trees", n_estimators=15, min_samples_leaf=3, max_features=0.4),
            model(f"LGBM{kind}", "boosting", n_estimators=20, learning_rate=0.15, num_leaves=6, min_child_samples=8)
            | PREPARED,
            *(model("Ridge", f"ridge {alpha}", alpha=alpha) for alpha in (3, 30, 60, 100, 300) if numbers),
        ]
        return [one for one in models if one["name"] not in self.without]

    def draw(self, number):
        """The table and the request of one draw."""
        units, rng = self.units, np.random.default_rng([number, self.size])
        frame = table(self.name)[np.isin(units, rng.choice(units.max() + 1, self.size, replace=False))]
        cv = {"seed": number, "folds": self.folds, "repeats": self.repeats}
        return frame, {"task": self.task, "models": self.models, "cv": cv, **self.roles}

    def path(self, number):
        return FOLDER / f"{self.name}, {self.folds} folds by {self.repeats}" / f"{number}.npz"

    def fit(self, number):
        frame, request = self.draw(number)
        fits = fit_all(frame, **request)[1]
        self.path(number).parent.mkdir(parents=True, exist_ok=True)
        arrays = {name: array for at, one in fits.items() for name, array in one.to_arrays(at).items()}
        (partial := self.path(number).with_suffix("")).write_bytes(pack(arrays))
        partial.rename(self.path(number))

    def fit_missing(self):
        Parallel(-1)(delayed(self.fit)(one) for one in range(self.draws) if not self.path(one).exists())

    def load(self, number, **changes):
        """The draw's predictions, as if its request had had these changes."""
        (frame, request), arrays = self.draw(number), unpack(self.path(number).read_bytes())
        request |= {"cv": request["cv"] | changes.pop("cv", {}), **changes}
        experiment = experiment_of(frame, **request)[1]
        return predictions_of(experiment, {at: Fits.from_arrays(arrays, at) for at in range(len(self.models))})


NEIGHBOURS = ("1-NN", "15-NN")
# The formula was chosen on these.
CHOOSING = [
    Population("wine", "White wine", 300, "regression", "alcohol", draws=200),
    Population("pima", "Pima", 100, "classification", "BMI", draws=200),
    Population("digits", "Digits, 10% eights", 200, "classification", "pixel_4_3", draws=200),
    Population("seoul", "Seoul bikes, grouped by day", 30, "regression", "Humidity", {"group": "Date"}, draws=200),
]
CONFIRMING = [
    Population("ames", "Ames", 150, "regression", "GrLivArea"),
    Population("titanic", "Titanic", 120, "classification", "pclass", {}, ("15-NN",)),
    Population("parkinsons", "Parkinson's, grouped by subject", 15, "regression", "age", {"group": "subject"}),
    Population(
        "german",
        "German credit, weighted",
        150,
        "classification",
        "duration",
        {"weight": "credit_amount"},
        (*NEIGHBOURS, "shrunk", "forest", "extra trees"),
    ),
    Population("rare churn", "Telco, 10% churn", 300, "classification", "tenure", {}, ("shrunk", "15-NN")),
    Population("energy", "Energy efficiency", 100, "regression", "X7"),
    Population(
        "telco",
        "Telco",
        2000,
        "classification",
        "tenure",
        {},
        (*NEIGHBOURS, "shrunk", "full tree", "extra trees", "forest", "boosting"),
    ),
    # The formula's last change came after a look at those above, and before any at these.
    Population("diabetes", "Diabetes progression", 100, "regression", "bmi"),
    Population("tumours", "Breast cancer", 100, "classification", "mean area", {}, ("15-NN",)),
]

if __name__ == "__main__":
    for population in (*CHOOSING, *CONFIRMING):
        population.fit_missing()
