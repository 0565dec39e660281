"""Writes that arrive while another is under way share the next transaction."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from sqlalchemy.orm import Session

from polypdesk.db.engine import Database

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """`write` gives one result for each item. Nobody waits for a batch to fill."""

    def __init__(
        self, database: Database, write: Callable[[Session, Sequence[Item]], Sequence[Result]]
    ) -> None:
        self._database, self._write = database, write
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        self._writer = ThreadPoolExecutor(1)

    def submit(self, item: Item) -> Future[Result]:
        """The future is done once the item is committed. It cannot be cancelled."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        self._waiting.append((item, future))
        self._writer.submit(self._commit_waiting)
        return future

    def _commit_waiting(self) -> None:
        if batch := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            self._commit(batch)

    def _commit(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            with self._database.write() as session:
                results = self._write(session, [item for item, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                return batch[0][1].set_exception(error)
            for each in batch:  # so that the one at fault fails alone
                self._commit([each])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
