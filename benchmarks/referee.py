"""Random scikit-learn objects, each held against its own library: python -m benchmarks.referee [OBJECTS [FIRST_SEED]]

Seeds are drawn until that many objects have turned up that the library itself can fit.
"""

import sys
from collections import Counter
from itertools import count
from multiprocessing import Pool, cpu_count

from threadpoolctl import threadpool_limits

from tests.support.verdicts import judge


def judged(seed):
    with threadpool_limits(1):
        return seed, judge(seed)


def main(objects=2000, first_seed=0):
    outcomes = Counter()
    refusals = Counter()
    seeds = count(first_seed)
    with Pool(cpu_count()) as pool:
        while missing := objects - (outcomes.total() - outcomes["unfit"]):
            for seed, verdict in pool.imap_unordered(judged, [next(seeds) for _ in range(missing)]):
                outcomes[verdict.outcome] += 1
                if verdict.outcome == "refused":
                    refusals[verdict.detail] += 1
                if verdict.outcome == "different":
                    print(f"Seed {seed}: {verdict.detail}", flush=True)

    print(
        f"Of {objects:,} objects, {outcomes['equal']:,} are equal, "
        f"{outcomes['refused']:,} are refused and {outcomes['different']:,} differ."
    )
    print(f"The libraries could not fit {outcomes['unfit']:,} more.")
    for reason, times in refusals.most_common():
        print(f"{times:5} {reason}")
    return outcomes["different"]


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
