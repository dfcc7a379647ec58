"""How often Foldwise is wrong when the truth is known. The argument is the number of tables per scenario."""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.measuring import print_table
from benchmarks.simulation import SCENARIOS, simulate

TABLES = 2000
COLUMNS = ["naive", "default", "strict", "default coverage", "strict coverage", "width"]
HEADER = ["Scenario", "Rows", "Naive t", "Default", "Strict", "Coverage", "Strict coverage", "Width"]


def measure(tables, sizes=(100, 600), jobs=-1):
    """Rates in percent, by scenario and table size."""
    figures = {}
    for rows in sizes:
        outcomes = Parallel(jobs)(delayed(simulate)(number, rows) for number in range(tables))
        for name in outcomes[0]:
            found = pd.DataFrame([outcome[name] for outcome in outcomes]).astype(float)
            for test in (test for test in ("default", "strict") if f"{test} low" in found):
                truth = found.truth.mean()
                found[f"{test} coverage"] = (found[f"{test} low"] <= truth) & (truth <= found[f"{test} high"])
            rates = 100 * found.mean()
            if "mean" in found:
                rates["width"] = (found["default high"] - found["default low"]).mean() / (3.92 * found["mean"].std())
            figures[name, rows] = rates
    return pd.DataFrame(figures).T


def gates(figures):
    """Each gate, with the worst figure under it and whether it holds."""
    regular = figures.loc[[scenario.name for scenario in SCENARIOS if scenario.regular]]
    tree, neighbour, lda = (figures.loc[name] for name in ("Unpruned tree", "1-nearest neighbour", "LDA"))
    ceiling = regular.index.get_level_values(0) == "LDA, 97% accurate"
    resolution = lda[["single run", "this run"]].to_numpy()
    return [
        (name, value, low <= value <= high)
        for name, value, low, high in [
            ("Default false positives, regular, at most 7.5", regular.default.max(), 0, 7.5),
            ("Their average, at most 5", regular.default.mean(), 0, 5),
            ("Default on a tree, at most 10", tree.default.max(), 0, 10),
            ("Default on 1-NN, at most 13", neighbour.default.max(), 0, 13),
            ("Strict false positives, at most 6.5", figures.strict.max(), 0, 6.5),
            ("Coverage, regular, at least 93", regular["default coverage"].min(), 93, 100),
            ("Coverage on 1-NN, at least 89", neighbour["default coverage"].min(), 89, 100),
            ("Strict coverage, at least 93.5", figures["strict coverage"].min(), 93.5, 100),
            ("Width over the ideal, at most 1.2", regular.width[~ceiling].max(), 0, 1.2),
            ("Width when 97% accurate, at most 1.4", regular.width[ceiling].max(), 0, 1.4),
            ("Power on 100 rows, at least 70", lda.power[100], 70, 100),
            ("Power on 600 rows, at least 62", lda.power[600], 62, 100),
            ("Resolution bounds hold, at least 93", resolution.min(), 93, 100),
            ("Resolution bounds hold, at most 97", resolution.max(), 0, 97),
            ("Adaptive repeats move false positives, at most 1.5", np.abs(lda.adaptive - lda.default).max(), 0, 1.5),
            ("False positives with 30 declared groups, at most 7.5", figures.declared.max(), 0, 7.5),
            ("Control: the naive t is wrong, at least 45", regular.naive.min(), 45, 100),
            ("Control: ignoring groups is wrong, at least 30", figures.ignored.max(), 30, 100),
        ]
    ]


def main(tables):
    figures = measure(tables)
    shown = figures[COLUMNS].round(dict.fromkeys(COLUMNS, 1) | {"width": 2}).astype(object).fillna("")
    print_table(HEADER, [[one.name, rows, *shown.loc[one.name, rows]] for one in SCENARIOS for rows in one.sizes])
    checked = gates(figures)
    print_table(
        ["Gate", "Worst", "Holds"], [[name, f"{value:.2f}", "yes" if holds else "NO"] for name, value, holds in checked]
    )
    print(f"Adaptive stopping used {figures.repeats.mean() / 100:.1f} repeats on average.")
    return 0 if all(holds for *_, holds in checked) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else TABLES))
