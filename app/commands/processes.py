"""The commands that keep running: the server and the worker."""

import logging
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from polypdesk.app.commands.terminal import opened
from polypdesk.core.errors import Refused

Queues = Annotated[list[str] | None, typer.Option(help="Run only this queue's jobs. Repeatable.")]
Skipped = Annotated[list[str] | None, typer.Option(help="Leave this queue to others. Repeatable.")]

commands = typer.Typer()
log = logging.getLogger(__name__)


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on. [127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on. [8501]")] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Use a throwaway home, with simulated data.")
    ] = False,
    queue: Queues = None,
    skip_queue: Skipped = None,
    worker: Annotated[bool, typer.Option(help="Start a worker beside the server.")] = True,
) -> None:
    """Start the web server and one worker."""
    from polypdesk.app import preflight, server
    from polypdesk.core.accounts.links import first_admin_link
    from polypdesk.core.home import open_home
    from polypdesk.core.jobs.lifeline import beside_a_worker
    from polypdesk.core.operations import logs
    from polypdesk.core.settings import load_settings

    logs.start("server")
    queues = _chosen(queue, skip_queue)
    settings = load_settings(host=host, port=port)
    preflight.check_address(settings)
    preflight.check_provider(settings)
    # The web server passes the signal on once it has stopped. Leave in order, to clean up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        notice = None
        if demo:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="polypdesk-demo-"))
            apart = {"home": Path(folder), "database_url": None, "import_roots": ()}
            settings = settings.model_copy(update=apart)
        home = open_home(settings)
        if demo:
            from polypdesk.core.demo.study import fill

            notice = fill(home)
        with home.db.write() as session:
            link = first_admin_link(session)
        print(f"Polypdesk is at {settings.url}", f"Its data is in {home.path}", sep="\n")
        if link:
            print(f"Open this link, which works once, to create the admin:\n{settings.url}{link}")
        print(notice or "", flush=True)
        log.info("The server starts on port %d", settings.port)
        if worker:
            stack.enter_context(beside_a_worker(settings, queues))
        with suppress(KeyboardInterrupt):
            server.run(home, notice=notice)


def _chosen(only: list[str] | None, skipped: list[str] | None) -> list[str]:
    from polypdesk.core.jobs.kinds import Kind

    known = sorted({kind.queue for kind in Kind})
    if unknown := {*(only or []), *(skipped or [])}.difference(known):
        raise Refused(f"There is no queue named {min(unknown)!r}. There are: {', '.join(known)}.")
    if not (chosen := sorted(set(only or known).difference(skipped or []))):
        raise Refused("That leaves the worker no queue.")
    return chosen


@commands.command()
def worker(queue: Queues = None, skip_queue: Skipped = None) -> None:
    """Run jobs. The server has a worker of its own; more can share its work."""
    from polypdesk.core.jobs.worker import work
    from polypdesk.core.operations import logs

    logs.start("worker")
    queues = _chosen(queue, skip_queue)
    # It is stopped as by a kill, which it must survive anyway: its job then starts over.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    work(opened(), queues)
