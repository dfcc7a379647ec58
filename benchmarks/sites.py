"""How often the pooled AUC's interval and the interval for a new site hold, and how often a site is called far off.

The argument is the number of tables for each scenario.
"""

import sys

import numpy as np
from scipy.special import expit, logit, ndtri

from benchmarks.measuring import print_table
from benchmarks.segments import ALPHA, classes, layout_of
from foldwise.core.inference.pooling import far_off_site, pool
from foldwise.core.inference.segment_errors import estimate_segments
from foldwise.core.scoring.catalog import METRICS

TABLES = 500
TYPICAL_AUC = 0.8
ODD_AUC = 0.6
# The standard deviation of the logit of the sites' true AUC. At 0.3, most lie between 0.69 and 0.88.
SPREADS = (0.0, 0.3)


def estimates_of(rng, true_aucs):
    """Draw a table whose sites have these AUCs, and from 600 rows down to 100."""
    sizes = np.geomspace(600, 100, len(true_aucs)).astype(int)
    site = np.repeat(np.arange(len(sizes)), sizes)
    separation = np.sqrt(2) * ndtri(true_aucs)
    drawn = classes(rng, site, np.zeros(len(site), dtype=bool), separation=1.0, shift=separation[site] - 1)
    return estimate_segments(METRICS["roc_auc"], drawn.predicted, layout_of(site, drawn))


def one_table(rng, sites, spread):
    """Whether each interval holds, whether any site is named, and whether an odd one is when there is one."""
    new_auc, *true_aucs = expit(logit(TYPICAL_AUC) + spread * rng.normal(size=sites + 1))
    everywhere = np.arange(sites)
    estimates = estimates_of(rng, np.array(true_aucs))
    pooled = pool(*estimates.on_normal_scale)
    low, high = expit(pooled.interval(ALPHA))
    new_low, new_high = expit(pooled.prediction_interval(ALPHA))

    true_aucs[1] = ODD_AUC
    with_odd_site = estimates_of(rng, np.array(true_aucs))
    return [
        low <= TYPICAL_AUC <= high,
        new_low <= new_auc <= new_high,
        far_off_site(estimates, everywhere, ALPHA) is not None,
        far_off_site(with_odd_site, everywhere, ALPHA) == 1,
    ]


def main(tables):
    rows = []
    for spread in SPREADS:
        for sites in (4, 10, 20):
            rng = np.random.default_rng([sites, round(10 * spread)])
            rates = 100 * np.mean([one_table(rng, sites, spread) for _ in range(tables)], axis=0)
            rows.append([spread, sites, *(f"{rate:.1f}" for rate in rates)])
    print_table(["Spread", "Sites", "Pooled holds", "New site holds", "Names a site", "Names the odd one"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else TABLES)
