"""What a supervisor reads about a running fit is always something that the fit process announced."""

import os
import signal
import subprocess
import sys
import time
from tempfile import TemporaryFile

import pytest

from foldwise_workers import fit_status
from foldwise_workers.fit_status import SIZE, FitStatus

# In every announcement the split is seven times the position, so a mixture of two shows.
WRITER = """
import sys
from foldwise_workers.fit_status import FitStatus

status = FitStatus(int(sys.argv[1]))
status.announce(1, 7)
status.threads = 300
print(flush=True)
for count in range(50_000_000):
    position = count % 1000 + 1
    status.announce(position, 7 * position)
    status.threads = 300
"""


@pytest.fixture
def descriptor():
    with TemporaryFile() as shared:
        shared.truncate(SIZE)
        yield shared.fileno()


@pytest.fixture
def writer(descriptor):
    command = [sys.executable, "-c", WRITER, str(descriptor)]
    with subprocess.Popen(command, pass_fds=[descriptor], stdout=subprocess.PIPE) as process:
        process.started = time.monotonic()
        process.stdout.readline()
        yield process
        process.kill()


def reads_whole(status, writer):
    position, split, seconds = status.current()
    was_announced = bool(position) and split == 7 * position
    return was_announced and seconds <= time.monotonic() - writer.started and status.threads == 300


def test_no_read_is_torn_while_another_process_announces(descriptor, writer):
    status = FitStatus(descriptor)

    bad_reads = sum(not reads_whole(status, writer) for _ in range(200_000))

    assert bad_reads == 0


def test_no_read_is_torn_wherever_the_writer_is_stopped_or_killed(descriptor, writer):
    status = FitStatus(descriptor)
    bad_reads = 0

    for _ in range(200):
        time.sleep(0.0005)
        writer.send_signal(signal.SIGSTOP)
        os.waitpid(writer.pid, os.WUNTRACED)
        bad_reads += not reads_whole(status, writer)
        writer.send_signal(signal.SIGCONT)
    writer.kill()
    writer.wait()

    assert bad_reads == 0
    assert reads_whole(status, writer)


def test_a_fit_ages_until_the_next_is_announced_even_if_that_has_the_same_model_and_split(descriptor, monkeypatch):
    fit_process, supervisor = FitStatus(descriptor), FitStatus(descriptor)

    def read_at(moment):
        monkeypatch.setattr(fit_status, "monotonic", lambda: moment)
        return supervisor.current()

    fit_process.announce(0, 3)
    assert read_at(9000) == (0, 3, 0)
    assert read_at(9005) == (0, 3, 5)

    fit_process.announce(0, 3)
    assert read_at(9006) == (0, 3, 0)

    fit_process.announce(None)
    assert read_at(9007) == (None, 0, 0)


def test_a_reader_that_is_held_up_does_not_add_the_delay_to_a_fit_that_ended_meanwhile(descriptor, monkeypatch):
    fit_process, supervisor = FitStatus(descriptor), FitStatus(descriptor)
    fit_process.announce(0, 3)
    supervisor.current()

    def two_hours_later():
        fit_process.announce(1, 3)
        return time.monotonic() + 7200

    monkeypatch.setattr(fit_status, "monotonic", two_hours_later)

    assert supervisor.current() == (1, 3, 0)


def test_a_late_split_of_a_late_model_is_read_as_announced(descriptor):
    status = FitStatus(descriptor)

    status.announce(100_000, 10_000_000)

    assert status.current()[:2] == (100_000, 10_000_000)
