"""The web process's memory while fifty readers work for ten minutes."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from statistics import median

import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from benchmarks.figures import Figure, Options
from benchmarks.filling import add_cases, empty_clinic
from benchmarks.readers import Reader
from tests.harness.server import Server

READERS, SECONDS, CASES = 50, 600, 5000
SECONDS_A_READ, READS_A_TAB = 3, 16


def measure(options: Options) -> Iterator[Figure]:
    """Streamlit keeps a closed tab's session for two minutes, so memory settles after those."""
    seconds = options.scaled(SECONDS)
    with empty_clinic("sqlite") as clinic:
        study = clinic.study(experts=None)
        add_cases(clinic, study, CASES)
        names = [clinic.user(f"reader {number}", study).name for number in range(READERS)]
        with Server(clinic.home.settings) as server, ThreadPoolExecutor(READERS) as pool:
            readers = [Reader(server, name, study) for name in names]
            process, deadline = psutil.Process(server.process.pid), time.monotonic() + seconds
            working = [
                pool.submit(_work, server, reader, deadline, SECONDS_A_READ * number / READERS)
                for number, reader in enumerate(readers)
            ]
            sizes = []
            while time.monotonic() < deadline:
                memory = process.memory_info()
                sizes.append((memory.rss - memory.shared) / 1e6)  # without the mapped database
                time.sleep(1)
            reads = sum(each.result() for each in working)
    for tenth in 4, 7, 10:
        size = median(sizes[(tenth - 1) * len(sizes) // 10 : tenth * len(sizes) // 10])
        job = f"{READERS} readers make {reads:,} reads: memory at {seconds * tenth // 10} s"
        yield Figure(job, size, "MB")


def _work(server: Server, reader: Reader, deadline: float, delay: float) -> int:
    """Reads at a person's pace, in a tab that is loaded anew every so often."""
    time.sleep(delay)
    reads, made = reader.reads(deadline), 0
    while time.monotonic() < deadline:
        address = server.url.replace("http", "ws") + "/_stcore/stream"
        with connect(address, additional_headers=reader.headers, proxy=None) as socket:
            for path in "", "label":
                _show(socket, path)
            reader.connection.close()  # the server may have closed it meanwhile
            for _ in islice(reads, READS_A_TAB):
                made += 1
                time.sleep(SECONDS_A_READ)
    return made


def _show(socket: ClientConnection, path: str) -> None:
    asking = BackMsg()
    asking.rerun_script.page_name = path
    socket.send(asking.SerializeToString())
    while not ForwardMsg.FromString(socket.recv(60)).HasField("script_finished"):
        pass
