"""A column of dates. Day and month are told apart by the column as a whole, never by habit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from polypdesk.core.errors import Refused
from polypdesk.core.tables.cells import plain, quoted

_MONTHS = (
    "january janvier januar enero gennaio janeiro januari",
    "february fevrier februar febrero febbraio fevereiro februari",
    "march mars marz mrz marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dicembre dezembro",
)
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(\d\d?):(\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(z|utc|[+-]\d\d:?\d*)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?")
# 24-02-13 could start with its year, so hyphens need all four digits.
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)(?:[/.] ?|-(?=\d{4}))(\d{4}|\d\d)\.?")
_DAY_NAME = re.compile(r"(\d\d?)(?:st|nd|rd|th)?\W*(?:de |of )?([a-z]{3,})\W*(?:de )?(\d{4}|\d\d)")
_NAME_DAY = re.compile(r"([a-z]{3,})\W*(\d\d?)(?:st|nd|rd|th)?\W+(\d{4}|\d\d)")
# A date cell that lost its format holds its number of days: these run from 1982 to 2091.
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_EXCEL_EPOCH = datetime(1899, 12, 30)


class AmbiguousDates(Refused):
    """Nothing in the column says whether day or month comes first: pass `day_first`."""


class Dates:
    def __init__(self, values: Sequence[str], lines: Sequence[int], day_first: bool | None) -> None:
        self._known: dict[str, datetime] = {}
        both_ways = {}
        for text in dict.fromkeys(values):
            try:
                self._known[text] = _iso(text)
            except ValueError:
                both_ways[text] = _parse(text, day_first=True), _parse(text, day_first=False)
        if day_first is None:
            orders = {bool(dm) for dm, md in both_ways.values() if bool(dm) != bool(md)}
            doubtful = [text for text, (dm, md) in both_ways.items() if dm and md and dm != md]
            if doubtful and len(orders) != 1:
                raise AmbiguousDates(
                    f"Row {lines[values.index(doubtful[0])]}: {quoted(doubtful[0])} could be "
                    "day/month or month/day; say which comes first, or write dates as 2024-12-31."
                )
        for text, (dm, md) in both_ways.items():
            if day_first is not None:
                moment = dm if day_first else md
            else:
                moment = (dm or md) if True in orders else (md or dm)
            if moment:
                self._known[text] = moment

    def moment(self, text: str) -> datetime | None:
        if text and text not in self._known:
            raise Refused(f"{quoted(text)} is not a date; write or format it as 2024-12-31")
        return self._known.get(text)

    def day(self, text: str) -> date | None:
        moment = self.moment(text)
        return moment.date() if moment else None


def _iso(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if not 1900 <= moment.year < 2200:
        raise ValueError(text)
    return moment


def _parse(text: str, *, day_first: bool) -> datetime | None:
    if _SERIAL.fullmatch(text):
        return _EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    text = _WEEKDAY.sub("", " ".join(plain(text[:80]).split()))
    clock = _CLOCK.search(text)
    text = text[: clock.start()] if clock else text
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = found.groups()
    elif found := _YEAR_LAST.fullmatch(text):
        day, month, year = found.groups() if day_first else found.group(2, 1, 3)
    elif found := _DAY_NAME.fullmatch(text):
        day, month, year = found.groups()
    elif found := _NAME_DAY.fullmatch(text):
        month, day, year = found.groups()
    else:
        return None
    with suppress(ValueError):
        number = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
        return _iso(f"{number:04}-{_month(month):02}-{int(day):02}T{_time(clock)}")
    return None


def _month(word: str) -> int:
    if word.isdigit():
        return int(word)
    (number,) = (n for n, names in enumerate(_MONTHS, 1) if f" {word}" in f" {names}")
    return number


def _time(clock: re.Match[str] | None) -> time:
    if not clock:
        return time()
    hour, rest, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return time.fromisoformat(f"{hours:02}:{rest}{'Z' if zone.isalpha() else zone}")
