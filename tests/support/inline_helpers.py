"""Runs the calls of helper processes in the calling thread, for services in the test process."""

import pickle
from contextlib import contextmanager
from unittest.mock import patch

from foldwise.infra.helpers import HELPERS


def _run_here(services, work, call):
    # The copy keeps a call from changing its caller's objects, as in a real helper.
    return pickle.loads(pickle.dumps(call))()


@contextmanager
def inline_helpers():
    """For tests that send many requests at once. Each would start a helper, which takes seconds to import."""
    with patch.object(HELPERS, "run", _run_here), patch.object(HELPERS, "add_spare", lambda: None):
        yield
