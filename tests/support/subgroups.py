"""A table of people with two models' probabilities, for the tests of segments, sites and their gate rules."""

import numpy as np
import pandas as pd
from scipy.special import expit

OLD = {"name": "old", "columns": {"probability": "old"}}
NEW = {"name": "new", "columns": {"probability": "new"}}


def people(rows=1200):
    """`new` beats `old` everywhere, and serves `m` better than `f`. Eight people live on a boat."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    sex = rng.choice(["f", "m"], size=rows)
    home = rng.choice(["own", "rent"], size=rows, p=[0.1, 0.9]).astype(object)
    home[150:158] = "boat"

    def calibrated(separation):
        return expit(separation * (separation * (y - 0.5) + rng.normal(size=rows)))

    return pd.DataFrame(
        {
            "y": y,
            "old": calibrated(0.4),
            "new": calibrated(np.where(sex == "m", 2.4, 1.4)),
            "sex": sex,
            "home": home,
            "site": rng.choice(list("abcde"), size=rows),
        }
    )
