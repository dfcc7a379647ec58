from sklearn.datasets import load_diabetes

import foldwise

table = load_diabetes(as_frame=True).frame
models = {
    "linear": "Ridge",
    "neighbours": {"estimator": "KNeighborsRegressor", "params": {"n_neighbors": 20}},
    "trees": {"estimator": "ExtraTreesRegressor", "params": {"n_estimators": 30, "min_samples_leaf": 3}},
    "ensemble": {"ensemble": {}},
}
final_fit = {"final_fit": {"model": "ensemble"}}

client = foldwise.Client()
evaluation = client.evaluate(table, "target", models=models, cv={"repeats": 3}, analyses=final_fit)
print(evaluation)

model = client.pipeline(evaluation).fit(table, table["target"])  # a VotingRegressor
