"""Ten readers at once, over HTTP, as fast as the server lets them."""

import http.client
import json
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sqlalchemy import select

from benchmarks.filling import DATABASES, add_cases, empty_clinic
from polypdesk.db.tables import Read
from polypdesk.db.terms import Level
from tests.harness.server import Server

READERS = 10
SECONDS = 8
SEATS = 2


class Reader:
    """On the standard library's client, which leaves the two cores to the server."""

    def __init__(self, server: Server, name: str) -> None:
        [(key, token)] = server.client(name).cookies.items()
        self.headers = {"Cookie": f"{key}={token}"}
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def call(self, method: str, path: str, sent: Any = None) -> bytes:
        body = sent and json.dumps(sent).encode()
        self.connection.request(method, f"/api{path}", body, self.headers)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    def read_until(self, study: str, together: int, deadline: float) -> list[str]:
        """Fetch each frame, and send `together` reads a request. Returns the acknowledged ids."""
        stored: list[str] = []
        while time.perf_counter() < deadline:
            hand = json.loads(self.call("POST", f"/studies/{study}/lease"))
            for start in range(0, len(hand["cards"]), together):
                reads = []
                for card in hand["cards"][start : start + together]:
                    self.call("GET", f"/tickets/{card['ticket']}/frames/0")
                    read = {"id": secrets.token_hex(8), "ticket": card["ticket"], "sequence": 1}
                    reads.append(read | {"answer": "adenoma", "protocol": hand["protocol"]})
                receipt = self.call("POST", "/reads", {"user": hand["user"], "reads": reads})
                stored += json.loads(receipt)["stored"]
            if hand["outlook"] == "finished":
                break
        return stored


def measure(database: str, cases: int, together: int) -> str:
    with empty_clinic(database) as clinic:
        study = clinic.study(experts=SEATS, novices=SEATS)
        add_cases(clinic, study, cases)
        names = [clinic.user(f"reader {n}", study, list(Level)[n % 2]).name for n in range(READERS)]
        with Server(clinic.home.settings) as server, ThreadPoolExecutor(READERS) as pool:
            readers = [Reader(server, name) for name in names]
            start = time.perf_counter()
            work = partial(
                Reader.read_until, study=study.code, together=together, deadline=start + SECONDS
            )
            acknowledged = {each for ids in pool.map(work, readers) for each in ids}
            seconds = time.perf_counter() - start
        reads = clinic.all(select(Read))
    lost = len(acknowledged - {read.client_id for read in reads})
    beyond = sum(n > SEATS for n in Counter((read.case_id, read.level) for read in reads).values())
    return f"{len(reads) / seconds:.0f} reads/s, {lost} lost, {beyond} beyond the protocol"


def main() -> None:
    """The page sends each read by itself, and several together once the server falls behind."""
    for database in DATABASES:
        for cases, together in (500, 1), (500, 4), (100_000, 1):
            setting = f"{cases:,} cases, {database}, {together} a request"
            outcome = measure(database, cases, together)
            print(f"Ten readers, {setting}: {outcome} (target 100)", flush=True)


if __name__ == "__main__":
    main()
