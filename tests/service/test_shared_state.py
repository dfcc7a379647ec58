"""Races between processes and threads, each played out in the one order that goes wrong."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foldwise.infra import usage
from foldwise.infra.blobs import Folder, read
from foldwise.infra.services import Services
from foldwise.infra.settings import Settings
from foldwise_migrations.runner import migrate


def test_a_copy_from_another_disk_that_stops_halfway_leaves_the_stored_file_whole(tmp_path, monkeypatch):
    blobs = Folder(tmp_path / "blobs")
    blobs.write("datasets/a/table", b"the whole table")
    source = tmp_path / "second attempt"
    source.write_bytes(b"the whole table")

    def rename_across_disks(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    def copy_half(_, destination, **options):
        Path(destination).write_bytes(b"the wh")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "rename", rename_across_disks)
    monkeypatch.setattr(shutil, "copyfile", copy_half)
    with pytest.raises(OSError, match="No space"):
        blobs.move_in("datasets/a/table", source)

    assert read(blobs, "datasets/a/table") == b"the whole table"
    assert [path.name for path in (tmp_path / "blobs").iterdir()] == ["datasets"]


def test_files_deleted_while_their_folder_is_measured_stop_counting(tmp_path, monkeypatch):
    services = Services.of(Settings(data_dir=tmp_path, database_url=None, broker_url=None, storage_url=None))
    migrate(services.database)
    services.blobs.write("evaluations/a/plan", b"x" * 10)
    services.blobs.write("evaluations/a/predictions", b"x" * 1000)
    with services.database.write() as db:
        usage.reserve(services, db, "project", "evaluations/a", 5000)
        usage.measure_later(db, "evaluations/a")

    def measure_and_then_lose_the_predictions(key):
        monkeypatch.undo()
        size = services.blobs.size(key)
        services.blobs.delete("evaluations/a/predictions")
        with services.database.write() as db:
            usage.measure_later(db, key)
        return size

    monkeypatch.setattr(services.blobs, "size", measure_and_then_lose_the_predictions)
    usage.measure(services)
    usage.measure(services)

    with services.database.read() as db:
        assert usage.used(db, "project") == 10


def test_a_signal_that_interrupts_a_wait_for_the_stop_still_stops_the_worker():
    # `Event.wait` holds this lock for a moment on its way in and out.
    program = """
import signal
from foldwise.infra.services import Services

services = Services(*[None] * 6)
services.stop_on_signal(signal.SIGTERM)
with services.stopping._cond:
    signal.raise_signal(signal.SIGTERM)
print(services.stopping.wait(30))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)

    assert done.stdout == "True\n"
