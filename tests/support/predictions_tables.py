"""Tables that hold predictions already: a wide one with a column for each model, and a long one of scores."""

import numpy as np
import pandas as pd
from scipy.special import expit

SCORES = {"task": "scores", "model_column": "model", "key": "question"}
OLD_AND_NEW = [{"name": name, "columns": {"probability": name}} for name in ("old", "new")]


def from_columns(name="model", **columns):
    return {"name": name, "columns": columns}


def wide_table(rows=400, seed=0):
    """`new` is the better model of `y`."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "y": (signal + rng.normal(scale=0.5, size=rows) > 0).astype(int),
            "old": expit(signal + rng.normal(scale=1.5, size=rows)),
            "new": expit(signal + rng.normal(scale=0.3, size=rows)),
            "speaker": np.arange(rows) // 10,
            "region": np.array(["north", "south"])[np.arange(rows) // 10 % 2],
            "w": rng.uniform(0.5, 2, rows),
        }
    )


def long_table(skills, items=120, tries=1, seed=0):
    """`skills` has each model's log-odds on an average question. The questions run from easy to hard."""
    rng = np.random.default_rng(seed)
    question = np.tile(np.arange(items), tries)
    difficulty = np.linspace(-3, 3, items)[question]

    frames = []
    for name, skill in skills.items():
        is_correct = rng.random(len(question)) < expit(skill - difficulty)
        columns = {"model": name, "number": question, "passage": question // 4, "y": is_correct.astype(int)}
        frames.append(pd.DataFrame(columns))

    table = pd.concat(frames, ignore_index=True)
    return table.assign(question="q" + table.number.astype(str), topic=np.where(table.passage % 2, "maths", "law"))
