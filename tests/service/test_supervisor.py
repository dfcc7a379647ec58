"""The supervisor of fit and helper processes, with a child that is quick to start."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from foldwise.infra.supervisor import ChildDied, LimitExceeded, ReplyTooLarge, Supervisor
from tests.support.servers import wait_until

CHILD = """
import os, signal, time

print("Libraries print while they are imported.", flush=True)

def main(parent):
    for request in parent.requests():
        if request == b"exit":
            os._exit(3)
        if request == b"fork and crash":
            if os.fork() == 0:
                time.sleep(60)
            os.kill(os.getpid(), signal.SIGKILL)
        if request == b"hang":
            time.sleep(60)
        parent.reply(str(os.getpid()).encode() if request == b"pid" else request[::-1])
"""


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "toy_child.py").write_text(CHILD)
    return {"PYTHONPATH": str(tmp_path)}


@pytest.fixture
def child(environment):
    supervisor = Supervisor("toy_child", environment=environment)
    supervisor.wait_until_ready(work="The toy", watch=lambda: None)
    yield supervisor
    supervisor.kill()


def ask(child, request, max_reply_bytes=2**30, **limits):
    limits = {"max_seconds": 30, "max_bytes": 2**40} | limits
    started = time.monotonic()

    def watch():
        child.check_limits(work="The toy", seconds=time.monotonic() - started, **limits)

    return child.ask(request, work="The toy", watch=watch, max_reply_bytes=max_reply_bytes)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_messages_of_any_size_and_content_arrive_whole_and_in_order(child):
    for request in (b"", b"two\nlines\n", bytes(range(256)) * 20_000, b"small again"):
        assert ask(child, request) == request[::-1]


def test_a_reply_that_is_too_large_is_refused_and_its_child_is_ended(child):
    assert len(ask(child, bytes(1000), max_reply_bytes=1000)) == 1000

    with pytest.raises(ReplyTooLarge) as refusal:
        ask(child, bytes(1001), max_reply_bytes=1000)

    assert refusal.value.size == 1001 and not child.is_running


@pytest.mark.parametrize(
    ("order", "how"), [(b"exit", "with exit code 3"), (b"fork and crash", "by signal 9 (Killed")], ids=["exit", "crash"]
)
def test_a_death_is_reported_with_its_cause_even_if_a_fork_holds_the_connection(child, order, how):
    with pytest.raises(ChildDied) as died:
        ask(child, order)

    assert died.value.reason.code == "fit_crashed"
    assert died.value.reason.message.startswith(f"The toy ended its process {how}")


@pytest.mark.parametrize(
    ("limit", "code", "message"),
    [
        ({"max_seconds": 0.05}, "fit_timeout", "The toy ran past 0.05 seconds (FOLDWISE_MAX_FIT_SECONDS)."),
        ({"max_bytes": 2**21}, "out_of_memory", "The toy needed over 2 MiB of memory (FOLDWISE_MAX_FIT_MEMORY_BYTES)."),
    ],
    ids=["time", "memory"],
)
def test_a_child_that_passes_a_limit_is_killed(child, limit, code, message):
    with pytest.raises(LimitExceeded) as exceeded:
        ask(child, b"hang", **limit)

    assert (exceeded.value.reason.code, exceeded.value.reason.message) == (code, message)
    assert not child.is_running


def test_a_frozen_child_that_takes_no_request_is_still_watched(child):
    os.kill(int(ask(child, b"pid")), signal.SIGSTOP)

    with pytest.raises(LimitExceeded):
        ask(child, b"x" * 10**7, max_seconds=0.05)


def test_a_child_that_cannot_start_is_reported_as_dead():
    supervisor = Supervisor("a_module_that_is_not_installed")

    with pytest.raises(ChildDied, match="with exit code 1"):
        supervisor.wait_until_ready(work="The toy", watch=lambda: None)


def test_a_busy_child_ends_when_its_parent_is_killed(environment):
    parent = """
import os, signal
from foldwise.infra.supervisor import Supervisor

child = Supervisor("toy_child")
child.wait_until_ready(work="", watch=lambda: None)
print(int(child.ask(b"pid", work="", watch=lambda: None, max_reply_bytes=99)), flush=True)
child.ask(b"hang", work="", watch=lambda: os.kill(os.getpid(), signal.SIGKILL), max_reply_bytes=99)
"""
    done = subprocess.run([sys.executable, "-c", parent], env=os.environ | environment, stdout=subprocess.PIPE)

    assert wait_until(lambda: has_ended(int(done.stdout)), 30, what="the child to end")
