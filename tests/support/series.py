"""Tables of several series, and a plain loop that forecasts them from lags."""

import numpy as np
import pandas as pd

WEEK = np.array([10.0, 14, 23, 31, 48, 60, 5])


def shops(days=60, count=3, seed=0, noise=1.0):
    """Daily sales with a weekly season, from a Monday. Shop k sells k + 1 times as much as the first."""
    rng = np.random.default_rng(seed)
    parts = []
    for shop in range(count):
        sales = (shop + 1) * np.resize(WEEK, days) + noise * rng.normal(size=days) + 0.5
        parts.append(pd.DataFrame({"shop": f"s{shop}", "day": pd.date_range("2024-01-01", periods=days), "y": sales}))
    return pd.concat(parts, ignore_index=True)


def lag_model(estimator="LinearRegression", steps=(1, 7), means=(), **fields):
    return {"estimator": estimator, "lags": {"steps": list(steps), "means": list(means)}} | fields


def plain_forecasts(histories, estimator, steps, means, horizon):
    """Forecast each series of `histories`, a dict of lists with no holes. It gives a dict of lists."""

    def features(past):
        return [past[-step] for step in steps] + [np.mean(past[-window:]) for window in means]

    longest = max([*steps, *means])
    x = [features(values[:end]) for values in histories.values() for end in range(longest, len(values))]
    y = [values[end] for values in histories.values() for end in range(longest, len(values))]
    estimator.fit(np.array(x), y)

    extended = {name: list(values) for name, values in histories.items()}
    for _ in range(horizon):
        forecasts = estimator.predict(np.array([features(values) for values in extended.values()]))
        for values, forecast in zip(extended.values(), forecasts, strict=True):
            values.append(forecast)
    return {name: values[-horizon:] for name, values in extended.items()}
