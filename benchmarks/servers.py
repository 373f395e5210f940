"""A PostgreSQL server and a Dask cluster on loopback, for the benchmarks and the tests."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

ON_PATH = shutil.which("initdb")
POSTGRES = Path(ON_PATH).parent if ON_PATH else max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
PASSWORD = "hunter2-x7"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Postgres:
    def __init__(self, parent=None):
        self.folder, self.port, self.numbers = Path(tempfile.mkdtemp(dir=parent)), free_port(), itertools.count()
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self.call("initdb", "--username=me", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8")
        self.start()
        return self

    def __exit__(self, *error):
        with suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c shared_buffers=16MB -c fsync=off"
        self.call("pg_ctl", "start", "--log", os.devnull, "--options", options)

    def revive(self):
        time.sleep(1)  # one that is giving up has then done so
        if not (self.folder / "data" / "postmaster.pid").exists():
            print("PostgreSQL had shut down", flush=True)
            self.start()

    def crash(self):
        self.call("pg_ctl", "stop", "--mode=immediate")

    def database(self):
        """The URL of a new one."""
        server, name = f"postgresql://me:{PASSWORD}@127.0.0.1:{self.port}", f"results{next(self.numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return f"{server}/{name}"

    def call(self, program, *words):
        command = [POSTGRES / program, *words, "-D", "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)


class Dask:
    """Each worker has a working folder and a cache of its own, as it would on another machine."""

    def __init__(self, folder):
        self.folder, self.processes = Path(folder), {}

    def __enter__(self):
        file = self.folder / "scheduler" / "address.json"
        self.launch("scheduler", ["scheduler", "--port", "0", "--scheduler-file", file])
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *error):
        for name in list(self.processes):
            self.kill(name)

    def worker(self, name, resources=None, **environment):
        marks = ["--resources", resources] if resources else []
        self.launch(
            name, ["worker", self.address, "--name", name, "--nthreads", "1", "--no-nanny", *marks], environment
        )

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def launch(self, name, words, environment=None):
        (folder := self.folder / name).mkdir(parents=True, exist_ok=True)
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (folder / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *private],
                cwd=folder,
                env=os.environ | {"XDG_CACHE_HOME": str(folder)} | (environment or {}),
                stdout=log,
                stderr=log,
            )
