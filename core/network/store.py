"""A frozen trunk's features on disk: bounded, and erasable by image."""

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from polypdesk.core.network.examples import Source

Tokens = NDArray[np.float16]

DEFAULT_LIMIT = 4 * 2**30
_AFTER_TRIM = 0.9  # share of the limit, so that the folder is not listed at every write


class FeatureStore:
    """One folder an image, and in it one file for each trunk, crop and transform.

    When it outgrows `limit` bytes, the files used longest ago go. Processes may share it.
    """

    def __init__(self, folder: Path, *, limit: int = DEFAULT_LIMIT) -> None:
        self.folder, self.limit = folder, limit
        self._bytes: int | None = None

    def has(self, trunk: str, source: Source, transform: str = "") -> bool:
        return self._path(trunk, source, transform).exists()

    def get(self, trunk: str, source: Source, transform: str = "") -> Tokens | None:
        path = self._path(trunk, source, transform)
        try:
            tokens = load(path.read_bytes())["tokens"]
            os.utime(path)
        except (FileNotFoundError, SafetensorError):  # or cut short by a power failure
            return None
        return tokens

    def put(self, trunk: str, source: Source, tokens: Tokens, transform: str = "") -> None:
        path = self._path(trunk, source, transform)
        data = save({"tokens": np.ascontiguousarray(tokens)})
        if self._bytes is None or self._bytes + len(data) > self.limit:
            self._bytes = self._trim(len(data))
        if self._bytes + len(data) > self.limit:
            return
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        with suppress(FileNotFoundError):  # another process trimmed or erased the folder
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(data)
            partial.replace(path)
            self._bytes += len(data)

    def erase(self, images: Iterable[str]) -> None:
        """Remove all that was derived from the images with these hashes."""
        for image in images:
            with suppress(FileNotFoundError):
                shutil.rmtree(self._folder_of(image))

    def _trim(self, wanted: int) -> int:
        """Make room if there is none, and return the bytes in use."""
        files = []
        for path in self.folder.glob("*/*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
        total = sum(size for _, size, _ in files)
        if total + wanted <= self.limit:
            return total
        for _, size, path in sorted(files):
            if total + wanted <= _AFTER_TRIM * self.limit:
                break
            path.unlink(missing_ok=True)
            with suppress(OSError):  # it holds other files
                path.parent.rmdir()
            total -= size
        return total

    def _folder_of(self, image: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{64}", image):
            raise ValueError("an image is named by its SHA-256 in hex")
        return self.folder / image[:2] / image

    def _path(self, trunk: str, source: Source, transform: str) -> Path:
        key = repr((trunk, [int(each) for each in source.crop], source.masks, transform))
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        return self._folder_of(source.image) / f"{name}.safetensors"
