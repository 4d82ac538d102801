"""Time zones, from the newer of the system's data and the tzdata package."""

import os
from datetime import datetime
from functools import cache, lru_cache
from zoneinfo import TZPATH, ZoneInfo, available_timezones

import tzdata

from recur.errors import Invalid, nearest
from recur.model.declared import Instant, Slot

_PACKAGE = os.path.dirname(tzdata.__file__)
_PACKAGE_VERSION: str = tzdata.IANA_VERSION
_OTHER_NAMES_OF_UTC = {"etc/utc", "etc/uct", "etc/universal", "etc/zulu", "uct", "universal", "zulu", "z"}


@cache
def _system_version() -> str:
    for folder in TZPATH:
        try:
            with open(os.path.join(folder, "tzdata.zi"), encoding="utf-8") as file:
                version = file.readline().removeprefix("# version").strip()
        except OSError:
            continue
        return version if version[:4].isdigit() else ""
    return ""


def zone_data_version() -> str:
    """The IANA release in use, such as `2026f`."""
    return max(_system_version(), _PACKAGE_VERSION)


def _system_is_newer() -> bool:
    return zone_data_version() != _PACKAGE_VERSION


@cache
def _names() -> dict[str, str]:
    with open(os.path.join(_PACKAGE, "zones"), encoding="utf-8") as file:
        names = set(file.read().split())
    if _system_is_newer():
        names |= available_timezones() - {"localtime"}
    return {name.lower(): name for name in sorted(names)} | dict.fromkeys(_OTHER_NAMES_OF_UTC, "UTC")


def read_zone(text: str) -> str:
    """The IANA spelling of a zone's name."""
    wanted = "_".join(text.lower().split())
    if name := _names().get(wanted):
        return name
    by_city = {name.rpartition("/")[2]: name for name in _names().values() if "/" in name}
    city = None if any(map(str.isdigit, wanted)) else nearest(wanted.rpartition("/")[2], by_city)
    raise Invalid(
        f"{text!r} is not a time zone",
        f"did you mean {by_city[city]}?" if city else "use an IANA name, such as Europe/Rome or UTC",
        key="timezone",
    )


@lru_cache(maxsize=1024)
def zone(name: str) -> ZoneInfo:
    name = name if name == "UTC" else read_zone(name)
    if _system_is_newer():
        return ZoneInfo(name)
    # Left to itself, zoneinfo takes the system's copy however old it is.
    with open(os.path.join(_PACKAGE, "zoneinfo", name), "rb") as file:
        return ZoneInfo.from_file(file, key=name)


def to_local(instant: Instant, zone_name: str) -> datetime:
    return datetime.fromtimestamp(instant, zone(zone_name))


def from_local(naive: datetime, zone_name: str) -> Slot:
    """A skipped time is the end of its gap, and a repeated time is its first pass."""
    from recur.timing.clock import clock_of
    from recur.timing.days import wall_of

    return clock_of(zone_name).instant(wall_of(naive))
