"""Postgres, Redis and an S3 server, started on free loopback ports with their own folders."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest


class MissingProgram(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, *, what="a condition", ignoring=()):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*ignoring):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError(f"Waited {seconds} s for {what}")


def program(name):
    # Debian keeps the Postgres server off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    # And PgBouncer off a plain user's.
    if found := (debian[-1] if debian else shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        return str(found)
    raise MissingProgram(f"{name} is not installed")


class Process:
    """A child that can be stopped, killed and started again. Its output gathers in `log`."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options, self.process = command, Path(log), options, None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        return self

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def family(self):
        """The process and its descendants."""
        with suppress(psutil.Error):
            if self.running:
                root = psutil.Process(self.process.pid)
                return [root, *root.children(recursive=True)]
        return []

    def kill(self):
        self._end(self.family())

    def stop(self, how=signal.SIGTERM, seconds=30):
        """Returns the exit code."""
        family = self.family()
        if not family:
            return None
        self.process.send_signal(how)
        try:
            return self.process.wait(seconds)
        finally:
            self._end(family)

    def _end(self, family):
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        if self.process:
            self.process.wait()


class Postgres(Process):
    def __init__(self):
        initdb, postgres = program("initdb"), program("postgres")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="foldwise-postgres-")), free_port()
        # Postgres refuses to run as root.
        options = {"cwd": self.folder, "user": "nobody" if os.geteuid() == 0 else None}
        if options["user"]:
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        create = [initdb, "-D", data, "-U", "foldwise", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        command = [postgres, "-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder, "-N", "200"]
        super().__init__(command, self.folder / "log", **options)

    def url(self, name="postgres"):
        return f"postgresql://foldwise@127.0.0.1:{self.port}/{name}"

    def start(self):
        import psycopg

        def answers():
            # After a kill, the old processes can hold the folder for a moment.
            if not self.running:
                Process.start(self)
            return psycopg.connect(self.url()).close() is None

        wait_until(answers, what="Postgres", ignoring=[psycopg.Error])
        return self

    def new_database(self):
        import psycopg

        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.stop(signal.SIGINT)
        shutil.rmtree(self.folder)


class PgBouncer(Process):
    """A pooler before a `Postgres`, with so few server connections that its clients must share them."""

    def __init__(self, postgres, mode):
        pgbouncer = program("pgbouncer")
        self.postgres = postgres
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="foldwise-pgbouncer-"))
        self.folder.chmod(0o755)

        (self.folder / "users").write_text('"foldwise" ""\n')
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={postgres.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = trust",
            "auth_file = users",
            f"pool_mode = {mode}",
            "default_pool_size = 4",
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        # It refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        super().__init__([pgbouncer, "pgbouncer.ini"], self.folder / "log", cwd=self.folder, user=user)

    def start(self):
        super().start()
        wait_until(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None, ignoring=[OSError])
        return self

    def new_database(self):
        return self.postgres.new_database().replace(f":{self.postgres.port}/", f":{self.port}/")

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


class Redis(Process):
    def __init__(self):
        server = program("redis-server")
        self.folder, self.port, self._used = Path(tempfile.mkdtemp(prefix="foldwise-redis-")), free_port(), 0
        command = [server, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--databases", "256"]
        super().__init__(command, self.folder / "log", cwd=self.folder)

    def client(self):
        import redis

        return redis.Redis("127.0.0.1", self.port)

    def start(self):
        super().start()
        wait_until(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None, ignoring=[OSError])
        return self

    def new_database(self):
        self._used += 1
        return f"redis://127.0.0.1:{self.port}/{self._used}"

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


def certificate(folder, name):
    """A self-signed certificate for `localhost`, and its key."""
    public, private = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -addext".split()  # noqa: SIM905
    command += ["subjectAltName=DNS:localhost", "-subj", f"/CN={name}", "-out", public, "-keyout", private]
    subprocess.run(command, check=True, capture_output=True)
    return public, private


class Seaweed(Process):
    """An S3-compatible server."""

    def __init__(self):
        weed = program("weed")
        self.folder = Path(tempfile.mkdtemp(prefix="foldwise-s3-"))
        self.access_key, self.secret_key = secrets.token_hex(8), secrets.token_hex(16)
        credentials = [{"accessKey": self.access_key, "secretKey": self.secret_key}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        options = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
        options |= dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1")
        options |= {f"{part}.localSocket": self.folder / f"{part}.sock" for part in ("filer", "s3")}
        options |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 16}
        options |= {"dir": self.folder, "volume.max": 50, "volume.minFreeSpace": 0}
        options |= {"s3": "true", "s3.config": self.folder / "s3.json", "s3.port.iceberg": 0}
        self.port = options["s3.port"]
        command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        super().__init__(command, self.folder / "log", cwd=self.folder)

    def start(self):
        super().start()
        wait_until(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None, ignoring=[OSError])
        return self

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)


def required(name):
    """A program's path, or a skipped test."""
    try:
        return program(name)
    except MissingProgram as missing:
        pytest.skip(str(missing))
