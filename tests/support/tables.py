"""Seeded tables with a known signal."""

import io

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from foldwise_client.arrow import to_arrow


def parquet_of(frame):
    """The file that the client uploads for a frame."""
    file = io.BytesIO()
    pq.write_table(to_arrow(frame), file)
    return file.getvalue()


def mixed_table(seed=0, rows=120, *, classes=2, gaps=True):
    """Numbers and categories that explain `y` in part. With no classes, `y` is a number."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=rows).round(4),
            "colour": rng.choice(["red", "green", "blue"], rows).astype(object),
            "b": (rng.normal(size=rows) * 20 + 100).round(3),
            "count": rng.poisson(3, rows),
        }
    )
    signal = frame.a + (frame.b - 100) / 30 + (frame.colour == "red") + rng.normal(size=rows)
    names = ["no", "yes"] if classes == 2 else [f"class {one}" for one in range(classes)]
    frame["y"] = pd.qcut(signal, classes, labels=names).astype(str) if classes else signal.round(4)
    if gaps:
        frame.loc[rng.random(rows) < 0.1, "b"] = np.nan
        frame.loc[rng.random(rows) < 0.1, "colour"] = np.nan
    return frame


def rare_class_table(rows=400, seed=0, signal=1.5):
    """Four columns of noise, and a rare class 1 that is likelier where `a` is high."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(y=(signal * frame.a + rng.logistic(size=rows) > 1.8).astype(int))


def weekly_table(days=120, seed=0):
    """A daily series with a weekly pattern and a trend."""
    rng, day = np.random.default_rng(seed), np.arange(days)
    y = 50 + 10 * (day % 7) + day / 5 + rng.normal(size=days)
    return pd.DataFrame({"day": pd.date_range("2024-01-01", periods=days), "x": day % 7, "y": y})


def loan_table(rows=240, seed=0):
    """Whether a loan defaults, which depends on its `risk` and not on its `amount`."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=rows)
    defaults = 1.5 * risk + rng.logistic(size=rows) > 1.5
    return pd.DataFrame({"risk": risk, "amount": rng.lognormal(5, 1, rows).round(), "y": defaults.astype(int)})


def claims_table(rows=300, seed=0):
    """Counts of claims over `years` of cover, at a rate that depends on `age`."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=rows)
    years = rng.uniform(0.05, 1, rows).round(3)
    return pd.DataFrame({"age": age, "years": years, "y": rng.poisson(years * np.exp(0.6 * age - 0.5))})
