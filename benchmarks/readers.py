"""Ten readers at once, over HTTP, as fast as the server lets them."""

import http.client
import json
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy import select

from benchmarks import label_studio
from benchmarks.figures import Figure, Options
from benchmarks.filling import DATABASES, add_cases, empty_clinic
from polypdesk.db.tables import Read, Study
from polypdesk.db.terms import Level
from tests.harness.clinic import Clinic
from tests.harness.server import Server

READERS, CASES, SEATS, SECONDS = 10, 1000, 2, 10


class Reader:
    """On the standard library's client, which leaves the cores to the server."""

    def __init__(self, server: Server, name: str, study: Study) -> None:
        [(key, token)] = server.client(name).cookies.items()
        self.headers, self.study = {"Cookie": f"{key}={token}"}, study.code
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def call(self, method: str, path: str, sent: Any = None) -> bytes:
        body = sent and json.dumps(sent).encode()
        self.connection.request(method, f"/api{path}", body, self.headers)
        response = self.connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    def reads(self, deadline: float) -> Iterator[str]:
        """Fetch each frame and send each read by itself. Yields the acknowledged ids."""
        while time.monotonic() < deadline:
            hand = json.loads(self.call("POST", f"/studies/{self.study}/lease"))
            for card in hand["cards"]:
                self.call("GET", f"/tickets/{card['ticket']}/frames/0")
                read = {"id": secrets.token_hex(8), "ticket": card["ticket"], "sequence": 1}
                read |= {"answer": "adenoma", "protocol": hand["protocol"]}
                receipt = self.call("POST", "/reads", {"user": hand["user"], "reads": [read]})
                yield from json.loads(receipt)["stored"]
            if hand["outlook"] == "finished":
                return


def measure(options: Options) -> Iterator[Figure]:
    rates = {}
    for database in DATABASES:
        with empty_clinic(database) as clinic:
            study = clinic.study(experts=SEATS, novices=SEATS)
            add_cases(clinic, study, CASES)
            with Server(clinic.home.settings) as server:
                rates[database] = reads_a_second(clinic, server, study, SEATS)
    peer = {}
    if options.label_studio:
        peer = {"peer": label_studio.NAME}
        peer["theirs"] = _peer(label_studio.shared(options.label_studio))
    for database, rate in rates.items():
        yield figure(rate, f"Ten readers at once, {DATABASES[database]}", **peer)


def figure(rate: float, job: str = "Ten readers at once", **more: Any) -> Figure:
    return Figure(job, rate, "reads/s", 100, more_is_better=True, **more)


def reads_a_second(clinic: Clinic, server: Server, study: Study, seats: int) -> float:
    """Fails if an acknowledged read is lost, or a case gets more reads than it has seats."""
    team = [clinic.user(f"quick {n}", study, list(Level)[n % 2]) for n in range(READERS)]
    readers = [Reader(server, user.name, study) for user in team]
    with ThreadPoolExecutor(READERS) as pool:
        start = time.monotonic()
        made = pool.map(list, [reader.reads(start + SECONDS) for reader in readers])
        acknowledged = {each for ids in made for each in ids}
        seconds = time.monotonic() - start
    theirs = Read.reader_id.in_([user.id for user in team])
    assert acknowledged == set(clinic.all(select(Read.client_id).where(theirs)))
    reads = clinic.all(select(Read).where(Read.case_id.in_(select(Read.case_id).where(theirs))))
    assert max(Counter((read.case_id, read.level) for read in reads).values()) <= seats
    return len(acknowledged) / seconds


def _peer(peer: label_studio.LabelStudio) -> float:
    """Its readers fetch no frame, and a request that fails is tried again."""
    project = peer.unread_project(CASES, seats=2 * SEATS)
    clients = [peer.client(f"reader{number}") for number in range(READERS)]

    def reads(client: Any) -> int:
        stored = 0
        while time.monotonic() < start + SECONDS:
            if (dealt := client.get(f"/api/projects/{project}/next/")).is_success:
                task = dealt.json()
                read = {"result": label_studio.result("adenoma"), "lead_time": 1.0}
                read |= {"unique_id": task["unique_lock_id"]} if task.get("unique_lock_id") else {}
                stored += client.post(f"/api/tasks/{task['id']}/annotations/", json=read).is_success
        return stored

    with ThreadPoolExecutor(READERS) as pool:
        start = time.monotonic()
        return sum(pool.map(reads, clients)) / (time.monotonic() - start)
