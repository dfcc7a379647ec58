"""The real tables on which `auto` is reported. None of them had a part in choosing its models."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from scipy.io.arff import loadarff
from sklearn.model_selection import train_test_split

from benchmarks.measuring import real_table

TEST_FRACTION = 0.3


@dataclass(frozen=True)
class RealTable:
    title: str
    read: Callable[[], pd.DataFrame]
    target: str
    task: str
    dropped: tuple[str, ...] = ()
    """Identifiers, and columns that give the target away."""

    def split(self, seed):
        """Give the training and the test rows, with the target as `y` and names that every library takes."""
        frame = self.read().drop(columns=list(self.dropped))
        y = frame.pop(self.target)
        frame.columns = [f"x{position}" for position in range(frame.shape[1])]
        has_classes = self.task == "classification"
        frame["y"] = "class " + y.astype(str) if has_classes else y.astype(float)
        strata = frame.y if has_classes else None
        return train_test_split(frame, test_size=TEST_FRACTION, random_state=seed, stratify=strata)


def csv(name, **options):
    return lambda: pd.read_csv(real_table(name), **options)


def german_credit():
    frame = pd.DataFrame(loadarff(real_table("german_credit.arff"))[0])
    return frame.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell)


def energy():
    return pd.read_excel(real_table("energy_efficiency.xlsx"), engine="calamine").iloc[:768, :9]


TABLES = {
    "seoul": RealTable(
        "Seoul bikes", csv("seoul_bike.csv", encoding="latin-1"), "Rented Bike Count", "regression", ("Date",)
    ),
    "telco": RealTable(
        "Telco churn", csv("telco_churn.csv", na_values=" "), "Churn", "classification", ("customerID",)
    ),
    "wine": RealTable("White wine", csv("winequality_white.csv", sep=";"), "quality", "regression"),
    "ames": RealTable("Ames housing", csv("ames_housing.csv"), "SalePrice", "regression", ("Id",)),
    "german": RealTable("German credit", german_credit, "class", "classification"),
    "heart": RealTable(
        "Heart, five grades", csv("heart_four_hospitals.csv"), "HeartDisease", "classification", ("id",)
    ),
    "titanic": RealTable("Titanic", csv("titanic.csv"), "survived", "classification"),
    "energy": RealTable("Energy efficiency", energy, "Y1", "regression"),
    "pima": RealTable("Pima diabetes", csv("pima_diabetes.csv"), "Outcome", "classification"),
}
