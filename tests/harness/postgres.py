"""A throwaway PostgreSQL server on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.harness.ports import free_port

MISSING = "PostgreSQL's server is not installed (Debian: apt-get install postgresql)"


def programs():
    """The folder that holds initdb, or None. Debian keeps it off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, *, durable=False):
        self.port, self.durable, self._names = free_port(), durable, itertools.count()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="polypdesk-postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "-D", "data", "-U", "polypdesk", "-A", "trust", "-E", "UTF8", "--no-sync"
        )
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=200"
        options += "" if self.durable else " -F -c autovacuum=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )

    def new_database(self, template=None):
        """The URL of a new database: empty, or a copy of the one at the URL `template`."""
        name, server = f"db{next(self._names)}", f"postgresql://polypdesk@127.0.0.1:{self.port}"
        source = template.rpartition("/")[2] if template else "template0"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {source}")
        return f"{server}/{name}"

    def drop(self, url):
        server, _, name = url.rpartition("/")
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
