"""Foldwise as real processes: embedded, or an API with Celery workers."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.api import Api
from tests.support.servers import Process, free_port, wait_until

FOLDWISE = str(Path(sys.executable).with_name("foldwise"))


def clean_environment(**more):
    # Without cached bytecode, every process would compile the project again.
    dropped = ("FOLDWISE_", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)} | more


class Deployment:
    """With `postgres` and `redis` it has `workers` Celery workers of `slots` each; else a local pool of `slots`.

    Keyword arguments are settings, and `env` is any other environment.
    """

    def __init__(self, folder, *, postgres=None, redis=None, workers=1, slots=2, env=None, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.data_dir = self.folder / "data"
        self.settings = {"data_dir": self.data_dir} | settings
        if postgres:
            self.settings |= {"database_url": postgres.new_database(), "broker_url": redis.new_database()}
        own = {f"FOLDWISE_{name.upper()}": str(value) for name, value in self.settings.items()}
        self.env = clean_environment(**own, **(env or {}))
        self.url = f"http://127.0.0.1:{self.port}"
        self.server = self._process("api", "serve", "--port", self.port, *([] if postgres else ["--workers", slots]))
        count = workers if postgres else 0
        self.workers = [self._process(f"worker-{one}", "worker", "--concurrency", slots) for one in range(count)]
        self.api = Api(self.url)

    def _process(self, name, *arguments):
        return Process([FOLDWISE, *map(str, arguments)], self.folder / f"{name}.log", env=self.env, cwd=self.folder)

    def run(self, *arguments):
        """Another `foldwise` command with the same settings. Returns its standard output."""
        done = subprocess.run([FOLDWISE, *arguments], env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self):
        if "database_url" in self.settings:
            self.run("migrate")
        for process in (self.server, *self.workers):
            if not process.running:
                process.start()
        self.wait_ready()
        return self

    def wait_ready(self):
        def ready():
            assert self.server.running, self.server.log.read_text()
            return self.api.get("/readyz", timeout=5).is_success

        wait_until(ready, 240, what="the API", ignoring=[httpx.TransportError])

    def log_lines(self, process):
        lines = []
        for line in process.log.read_text().splitlines():
            with suppress(ValueError):
                lines.append(json.loads(line))
        return lines

    def stored_files(self):
        return sorted(
            path for name in ("blobs", "scratch") for path in (self.data_dir / name).rglob("*") if path.is_file()
        )

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.api.close()
        for process in (*self.workers, self.server):
            process.kill()
