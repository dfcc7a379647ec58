from sklearn.datasets import load_diabetes

import foldwise

table = load_diabetes(as_frame=True).frame

client = foldwise.Client()
evaluation = client.evaluate(table, "target", auto={"seconds": 5}, analyses={"final_fit": {}})
print(evaluation)

model = client.fitted_model(evaluation)
print(model.predict(table.head()))
