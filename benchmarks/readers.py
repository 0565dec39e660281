"""Ten readers at once, over HTTP, as fast as the server lets them."""

import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
from sqlalchemy import select

from benchmarks.filling import DATABASES, add_cases, empty_clinic
from polypdesk.db.tables import Read
from polypdesk.db.terms import Level
from tests.harness.server import Server

READERS = 10
SECONDS = 10
SEATS = 2


def read_until(client: httpx.Client, study: str, deadline: float) -> list[str]:
    """Fetch each frame and send each read by itself. Returns the acknowledged ids."""
    stored: list[str] = []
    while time.perf_counter() < deadline:
        hand = client.post(f"/api/studies/{study}/lease").raise_for_status().json()
        if hand["outlook"] == "finished":
            break
        for card in hand["cards"]:
            client.get(f"/api/tickets/{card['ticket']}/frames/0").raise_for_status()
            read = {"id": secrets.token_hex(8), "ticket": card["ticket"], "answer": "adenoma"}
            read |= {"sequence": 1, "protocol": hand["protocol"]}
            receipt = client.post("/api/reads", json={"user": hand["user"], "reads": [read]})
            stored += receipt.raise_for_status().json()["stored"]
    return stored


def measure(database: str, cases: int) -> str:
    with empty_clinic(database) as clinic:
        study = clinic.study(experts=SEATS, novices=SEATS)
        add_cases(clinic, study, cases)
        names = [clinic.user(f"reader {n}", study, list(Level)[n % 2]).name for n in range(READERS)]
        with Server(clinic.home.settings) as server, ThreadPoolExecutor(READERS) as pool:
            clients = [server.client(name) for name in names]
            start = time.perf_counter()
            sent = pool.map(lambda each: read_until(each, study.code, start + SECONDS), clients)
            acknowledged = {each for ids in sent for each in ids}
            seconds = time.perf_counter() - start
        reads = clinic.all(select(Read))
    lost = len(acknowledged - {read.client_id for read in reads})
    beyond = sum(n > SEATS for n in Counter((read.case_id, read.level) for read in reads).values())
    return f"{len(reads) / seconds:.0f} reads/s, {lost} lost, {beyond} beyond the protocol"


def main() -> None:
    for database in DATABASES:
        for cases in 500, 100_000:
            outcome = measure(database, cases)
            print(f"Ten readers, {cases:,} cases, {database}: {outcome} (target 100)", flush=True)


if __name__ == "__main__":
    main()
