"""The folder that an export is written into. Every file in it gets a checksum."""

import hashlib
import io
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self

from PIL import Image

from polypdesk.core.cores import THREADS
from polypdesk.core.errors import Refused
from polypdesk.core.exports.contents import Still
from polypdesk.core.exports.order import Order
from polypdesk.core.home import Home
from polypdesk.core.pixels.views import encode_png

CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True)
class Column:
    name: str
    kind: type = str


@dataclass
class Document:
    """A file that is not an image. A table has columns and a number of rows."""

    name: str
    media_type: str
    about: str
    columns: tuple[Column, ...] = ()
    rows: int = 0
    sha256: str = ""


class Folder:
    def __init__(self, home: Home, path: Path, order: Order) -> None:
        self.home, self.path, self.order = home, path, order
        self._with_pixels = order.with_pixels
        self.documents: list[Document] = []
        self.images: dict[str, str] = {}
        self._pool = ThreadPoolExecutor(THREADS)
        self._pending: deque[tuple[str, Future[str]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        self._pool.shutdown(cancel_futures=True)

    def new(self, document: Document) -> Path:
        """Where to write it."""
        self.documents.append(document)
        path = self.path / document.name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def add_image(self, folder: str, still: Still) -> str:
        """Returns the image's path in the export, which it would have in one of labels only."""
        name = f"{folder}/{still.name}"
        if self._with_pixels:
            self._pending.append((name, self._pool.submit(self._write, name, still)))
            self._collect(keep=4 * THREADS)
        return name

    def settle(self) -> None:
        """Wait for the images, and take the checksums of the documents so far."""
        self._collect(keep=0)
        for document in self.documents:
            if not document.sha256:
                with (self.path / document.name).open("rb") as file:
                    document.sha256 = hashlib.file_digest(file, "sha256").hexdigest()

    def write_checksums(self) -> None:
        self.settle()
        sums = self.images | {document.name: document.sha256 for document in self.documents}
        lines = "".join(f"{sums[name]}  {name}\n" for name in sorted(sums))
        (self.path / CHECKSUMS).write_bytes(lines.encode())

    def _collect(self, keep: int) -> None:
        while len(self._pending) > keep:
            name, writing = self._pending.popleft()
            self.images[name] = writing.result()

    def _write(self, name: str, still: Still) -> str:
        frame, path = still.frozen, self.path / name
        try:
            data = self.home.image(frame.sha256, frame.format).read_bytes()
            if not self.order.identified:
                data = _cut_and_masked(data, still)
        except OSError:
            raise Refused(
                f"The picture of {still.code} is missing or damaged. If a patient was erased "
                "just now, export again; otherwise run polypdesk check."
            ) from None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return hashlib.sha256(data).hexdigest()


def _cut_and_masked(data: bytes, still: Still) -> bytes:
    """A PNG, so that fine detail suffers no further loss. It holds nothing but pixels."""
    masks = still.frozen.masks
    if masks is None:
        raise RuntimeError("a frame reached an export without having been searched for text")
    picture = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"]).convert("RGB")
    for mask in masks:
        picture.paste((0, 0, 0), mask.corners)
    return encode_png(picture.crop(still.window.corners))
