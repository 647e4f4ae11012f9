"""The times that the kernel does not read: by `--time_format`, with a zone's name, or no year."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from heavyhitters.pipelines.plan.strptime import directives, expanded
from heavyhitters.pipelines.plan.units import DAY, micros_of, show_moment

from .calendar import BAD, LOCAL, ZONED
from .zones import named_offset

type Reading = tuple[int, int]  # A time and its code.

_UNREAD = 0, BAD
_ZONE = r"[A-Za-z]+(?:/[\w+-]+)+|[A-Z]{1,5}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
# As ctime, date and syslog write it.
_CTIME = re.compile(
    rf"\[?(?:[A-Za-z]{{3}},? +)?(?P<day>[A-Za-z]{{3}} +\d\d?) (?P<clock>{_CLOCK})"
    rf"(?: (?P<zone>{_ZONE}|[+-]\d\d:?\d\d))?(?: (?P<year>\d{{4}}))?\]?"
)
_ZONE_LAST = re.compile(rf"(.*\d.*?) ?[ \[(]({_ZONE})[\])]?")
_LEAP_YEARS_APART = 8


class Speller:
    """`now` is in microseconds, and by default the wall clock."""

    def __init__(self, spelling: str | None, zone: str | None, now: int | None) -> None:
        self.spelling, self.zone = expanded(spelling or ""), zone
        self.used = directives(self.spelling)
        self.latest = (time.time_ns() // 1000 if now is None else now) + DAY
        this_year = int(show_moment(self.latest + DAY)[:4])
        self.years = range(
            this_year, this_year - _LEAP_YEARS_APART - 2, -1
        )  # For a time with none.

    def by_format(self, text: str) -> Reading:
        if "f" in self.used:
            text = re.sub(r"(?<=[.,]\d{6})\d{1,3}", "", text)
        if "Z" not in self.used:
            return self._formatted(text, self.spelling)
        # Python would take only the machine's own zones, and then ignore them.
        for name in re.findall(rf"(?<![A-Za-z])(?:{_ZONE}|utc|gmt)(?![A-Za-z])", text):
            reading = self._formatted(text, self.spelling.replace("%Z", name))
            if reading[1] != BAD:
                return self._in_zone(reading, name)
        return _UNREAD

    def by_shape(self, text: str, scan: Callable[[str], Reading]) -> Reading:
        """Puts the parts in an order that the kernel's `scan` knows."""
        if len(text) > 80:
            return _UNREAD
        if found := _CTIME.fullmatch(text):
            day, clock, zone, offset = found["day"], found["clock"], found["zone"], ""
            if zone and zone[0] in "+-":
                zone, offset = "", zone

            def in_year(year: object) -> Reading:
                reading = scan(f"{day} {year} {clock} {offset}")
                return self._in_zone(reading, zone) if zone else reading

            return in_year(found["year"]) if found["year"] else self._in_latest_year(in_year)
        found = _ZONE_LAST.fullmatch(text)
        return self._in_zone(scan(found[1]), found[2]) if found else _UNREAD

    def _formatted(self, text: str, spelling: str) -> Reading:
        if self.used & set("cGxyY"):
            return _strptime(text, spelling)
        return self._in_latest_year(lambda year: _strptime(f"{year} {text}", f"%Y {spelling}"))

    def _in_latest_year(self, in_year: Callable[[int], Reading]) -> Reading:
        for year in self.years:
            moment, code = in_year(year)
            if code <= LOCAL and moment <= self.latest:
                return moment, code
        return _UNREAD

    def _in_zone(self, reading: Reading, name: str) -> Reading:
        moment, code = reading
        if code != LOCAL:  # It has an offset too, or cannot be read.
            return reading
        offset = named_offset(name, moment, self.zone)
        return _UNREAD if offset is None else (moment - offset, ZONED)


@lru_cache(1 << 14)
def _strptime(text: str, spelling: str) -> Reading:
    try:
        when = datetime.strptime(text, spelling)
    except ValueError:
        return _UNREAD
    says_utc = re.search(r"(?<![%A-Za-z])(Z|UTC|GMT)\b|%[SMf](Z|UTC|GMT)\b", spelling)
    return micros_of(when), ZONED if when.tzinfo or says_utc else LOCAL
