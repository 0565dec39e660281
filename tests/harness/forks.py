"""Running the command line in a fork of a process that has already loaded the libraries.

That saves a second for each command and two for each server. Polypdesk's own modules are not
loaded beforehand, so each run still imports them in its own order.
"""

import multiprocessing
import os
import sys
import threading
from multiprocessing.connection import wait
from subprocess import TimeoutExpired

LIBRARIES = """alembic.command argon2 av jinja2 numpy pandas PIL.Image plotly.graph_objects psycopg
pydantic_settings sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite sqlalchemy.orm streamlit
streamlit.web.server.starlette typer uvicorn"""

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(LIBRARIES.split())
# multiprocessing reads an exit status from a pipe, which two threads must not do at once.
_turn = threading.Lock()


class Fork:
    """As much of subprocess.Popen as tests use. Its streams are open files."""

    def __init__(self, command, *, env, cwd, stdin, stdout, stderr):
        streams = [file.name for file in (stdin, stdout, stderr)]
        self.args = list(map(str, command))
        self._process = _context.Process(target=_run, args=(self.args, env, cwd, streams))
        with _turn:
            self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        with _turn:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not wait([self._process.sentinel], timeout):
            raise TimeoutExpired(self.args, timeout)
        with _turn:
            self._process.join()
        return self.poll()


def _run(command, env, cwd, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.argv, sys.stdin = command, os.fdopen(0)

    from polypdesk.app.cli import main

    main()
