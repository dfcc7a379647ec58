"""Lets the quick tests do without child processes, each of which takes seconds to import its libraries.

While `INLINE` is set, a service in the test process does the work of its helpers and fit processes in its own threads.
The work is the same, and its messages are still serialised. But no limit of time or memory stops it, and nothing is
flushed to the disk. `running.py` sets `INLINE` for every test that is not marked `full`.
"""

import os
import pickle
import threading
from functools import cache, wraps

from foldwise.infra import database, memory
from foldwise.infra.helpers import HelperPool
from foldwise.infra.logs import current_ids
from foldwise_client.errors import FoldwiseError
from foldwise_workers import fit_process, helper_process
from foldwise_workers.fitter import Fitter
from foldwise_workers.messages import UNIT_OUTCOME, Assignment
from foldwise_workers.runner import Runner

INLINE = threading.Event()
# Fits and findings change the filters of warnings, which all threads share.
_ONE_AT_A_TIME = threading.Lock()


class _NotWanted(BaseException):
    """Ends a unit where a slot would kill its process. As a BaseException it is not taken for a failed fit."""


class _InlineStatus:
    """Stands in for a `FitStatus`. Before each fit it asks whether the unit is still wanted."""

    threads = 1
    is_wanted = None

    def announce(self, position, split=0):
        if not self.is_wanted():
            raise _NotWanted


@cache
def _runner_of(fitter):
    status = _InlineStatus()
    return Runner(fitter._settings, status), status


def _run_unit(fitter, assignment, is_wanted):
    runner, status = _runner_of(fitter)
    status.is_wanted = is_wanted
    received = Assignment.model_validate_json(assignment.model_dump_json())

    with _ONE_AT_A_TIME:
        try:
            outcome = fit_process._do(runner, received)
        except _NotWanted:
            return None
    return UNIT_OUTCOME.validate_json(outcome.model_dump_json())


def _run_helpers_call(pool, services, work, call):
    request = pickle.dumps((call, current_ids()))
    with _ONE_AT_A_TIME:
        reply = pickle.dumps(helper_process._answer(request))

    answer = pickle.loads(reply)
    if isinstance(answer, FoldwiseError):
        raise answer
    return answer


def _do_nothing(*_):
    pass


def _configure_sqlite_without_flushes(connection, record, configure=database._configure_sqlite):
    configure(connection, record)
    connection.execute("PRAGMA synchronous=OFF")


def _replace_while_inline(owner, name, replacement):
    """The choice is made at each call, since one service may serve both quick and slow tests."""
    original = getattr(owner, name)

    @wraps(original)
    def either(*args, **kwargs):
        chosen = replacement if INLINE.is_set() else original
        return chosen(*args, **kwargs)

    setattr(owner, name, either)


@cache
def install():
    """Make `INLINE` take effect, for the rest of this process."""
    _replace_while_inline(Fitter, "run", _run_unit)
    _replace_while_inline(Fitter, "warm", _do_nothing)
    _replace_while_inline(HelperPool, "run", _run_helpers_call)
    _replace_while_inline(HelperPool, "add_spare", _do_nothing)
    # As in a fit process. Memory that goes back to the system is slow to get again.
    memory.keep_for_reuse()
    _replace_while_inline(memory, "release_unused", _do_nothing)
    _replace_while_inline(os, "fsync", _do_nothing)
    _replace_while_inline(database, "_configure_sqlite", _configure_sqlite_without_flushes)
