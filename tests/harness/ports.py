"""Ports that nothing takes between being chosen and being listened on.

They lie below those that the system gives to connections, in a block that this process alone uses.
"""

import itertools
import socket
from contextlib import suppress
from functools import cache

FIRST, LAST, BLOCK = 20_000, 32_000, 100


def _listening(ports):
    for port in ports:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", port))
    raise AssertionError("no port is free")


@cache
def _block():
    """The socket on its first port claims it."""
    claim = _listening(range(FIRST, LAST, BLOCK))
    first = claim.getsockname()[1]
    return claim, itertools.cycle(range(first + 1, first + BLOCK))


def free_port():
    with _listening(itertools.islice(_block()[1], BLOCK)) as probe:
        return probe.getsockname()[1]
