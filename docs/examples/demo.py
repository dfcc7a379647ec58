"""Starts Foldwise, compares three models on a real table over HTTP, prints the result and exits."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import foldwise
from foldwise.cli.private import private_service

tumours = load_breast_cancer()
models = {
    "linear": LogisticRegression(max_iter=1000),
    "neighbours": KNeighborsClassifier(n_neighbors=15),
    "tree": DecisionTreeClassifier(max_depth=4),
}

with TemporaryDirectory() as folder, private_service() as url, foldwise.Client(url) as client:
    table = Path(folder, "breast_cancer.csv")
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*tumours.feature_names, "diagnosis"])
        writer.writerows(zip(*tumours.data.T, tumours.target_names[tumours.target], strict=True))

    print(f"Comparing {len(models)} models on {len(tumours.data)} breast tumours, through {url}\n")
    print(client.evaluate(table, "diagnosis", models=models))
