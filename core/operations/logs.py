"""The log: a JSON object a line, on standard error, with no patient data.

File names often name a patient, and any library may put one in a message or an exception. So text
is logged only if it stands, letter for letter, in the source of the code that raised or logged it.
Of the values filled into it, only numbers, random codes and members of our vocabularies are kept.
"""

import json
import logging
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum
from types import FrameType
from typing import Any

WITHHELD = "[withheld]"
MOST_CAUSES = 5

_CODE = re.compile(r"[a-z]+_[0-9a-f]{16}")

log = logging.getLogger("polypdesk")


def start(process: str) -> None:
    """Take over every logger, warning and uncaught exception of this process."""

    def write(_: logging.Logger, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or record.name.startswith(log.name):
            with suppress(OSError):  # a full disk
                sys.stderr.write(json.dumps(entry(process, record)) + "\n")
                sys.stderr.flush()

    def uncaught(error: BaseException | None) -> None:
        if not isinstance(error, SystemExit):
            log.error("An error was not caught", exc_info=error)

    def warned(message: object, category: type, filename: str, lineno: int, *_: object) -> None:
        name, level = f"warnings.{category.__name__}", logging.WARNING
        write(log, logging.LogRecord(name, level, filename, lineno, str(message), None, None))

    # Streamlit, Uvicorn and DBOS each add handlers of their own, at times that we do not choose.
    logging.Logger.callHandlers = write  # type: ignore[method-assign,assignment]
    log.setLevel(logging.INFO)
    warnings.showwarning = warned  # type: ignore[assignment]
    sys.excepthook = lambda _, error, __: uncaught(error)
    sys.unraisablehook = lambda event: uncaught(event.exc_value)
    threading.excepthook = lambda event: uncaught(event.exc_value)


def entry(process: str, record: logging.LogRecord) -> dict[str, Any]:
    """Call it within the logging call, whose frames it looks at."""
    message = _literal(record.msg, (frame for frame, _ in traceback.walk_stack(sys._getframe())))
    if record.args and isinstance(record.args, tuple):
        with suppress(TypeError, ValueError):
            message %= tuple(map(_harmless, record.args))
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "process": process,
        "pid": record.process,
        "logger": record.name,
        "at": f"{record.filename}:{record.lineno}",
        "message": message.strip(),
    }
    errors: list[dict[str, Any]] = []
    error = record.exc_info[1] if record.exc_info else None
    while error and len(errors) < MOST_CAUSES:
        errors.append(_error(error))
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else [None]
        error = members[0] or error.__cause__ or error.__context__
    return fields | {"errors": errors} if errors else fields


def _error(error: BaseException) -> dict[str, Any]:
    frames = list(traceback.walk_tb(error.__traceback__))
    codes = (getattr(error, name, None) for name in ("errno", "sqlstate", "sqlite_errorname"))
    return {
        "type": f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins."),
        "code": next(filter(None, codes), None),
        "message": _literal(error.args[0] if error.args else "", (frame for frame, _ in frames)),
        "stack": [
            f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}"
            for frame, line in frames
        ],
    }


def _literal(text: object, frames: Iterable[FrameType]) -> str:
    if type(text) is str and (not text or any(text in each.f_code.co_consts for each in frames)):
        return text
    return WITHHELD


def _harmless(value: object) -> object:
    if isinstance(value, int | float | Enum) or (type(value) is str and _CODE.fullmatch(value)):
        return value
    return WITHHELD
