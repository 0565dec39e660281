"""Writes that arrive while another is under way share the next transaction."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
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
        self._turn = threading.Lock()

    def __call__(self, item: Item) -> Result:
        """Returns once the item is committed."""
        future: Future[Result] = Future()
        self._waiting.append((item, future))
        with self._turn:
            if not future.done():
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        return future.result()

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
