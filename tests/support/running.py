"""A pytest plug-in that keeps the tests from starting processes and collecting garbage more than they must."""

import gc
import os
import re

import pytest
from xdist.scheduler import LoadFileScheduling

# Matches the id of a test whose `deployment` is "embedded".
USES_EMBEDDED_PROCESSES = re.compile(r"[\[-]embedded[\]-]")
# Python 3.11 collects after every 700.
YOUNG_OBJECTS_PER_COLLECTION = 20_000


# LightGBM starts a thread for each core whatever OMP_NUM_THREADS says. Left to spin, they starve the other worker.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


class ProcessesOnOneWorker(LoadFileScheduling):
    """Hands out tests by file, except that all which need the service's real processes go to the same worker."""

    def _split_scope(self, nodeid):
        if USES_EMBEDDED_PROCESSES.search(nodeid):
            return "embedded processes"
        return super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    # In the slow tier every worker starts those processes anyway.
    if config.option.markexpr != "not full":
        return None
    return ProcessesOnOneWorker(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make many objects and little garbage. Left alone, each full collection would walk them all."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS_PER_COLLECTION)
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Give real child processes only to the slow tests."""
    from tests.support import children

    children.install()
    if item.get_closest_marker("full"):
        children.INLINE.clear()
    else:
        children.INLINE.set()
