"""Public holidays and market closures, all from the `holidays` package."""

import sys
from functools import cache, lru_cache
from glob import glob
from typing import TYPE_CHECKING

from recur.errors import Invalid, nearest
from recur.extras import missing_extra
from recur.timing.days import Day, day_of

if TYPE_CHECKING:
    from holidays import HolidayBase


@cache
def holidays_version() -> str:
    """The installed release, without loading it. Empty if there is none."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("holidays")
    except PackageNotFoundError:
        return ""


def holidays_stamp() -> str:
    """The name of its installed metadata, which changes with the version and is far quicker to learn."""
    return " ".join(sorted(name for folder in sys.path for name in glob("holidays-*", root_dir=folder)))


def _entity(name: str) -> "type[HolidayBase]":
    try:
        import holidays
    except ImportError:
        error = missing_extra("holidays", "`holidays`")
        error.key = "holidays"
        raise error from None
    from holidays.registry import COUNTRIES, FINANCIAL

    entries = [*COUNTRIES.values(), *FINANCIAL.values()]
    codes = {code.upper(): code for entry in entries for code in entry[1:]}
    if name not in codes:
        by_name = {entry[0]: entry[1] for entry in entries}
        guess = nearest(name, by_name)
        raise Invalid(
            f"there are no holidays for {name!r}",
            f"did you mean {by_name[guess]}?" if guess else "use a code such as IT, GB-ENG or NYSE",
        )
    entity: type[HolidayBase] = getattr(holidays, codes[name]).get_entity()
    return entity


@lru_cache(maxsize=256)
def read_code(text: str) -> str:
    """The canonical form of a country's, a region's or a market's code."""
    name, _, region = text.upper().replace("_", "-").partition("-")
    entity = _entity(name)
    name = name if getattr(entity, "market", None) else entity.country
    if not region:
        return name
    regions = {alias.upper(): code for alias, code in entity.subdivisions_aliases.items()}
    regions |= {code.upper(): code for code in entity.subdivisions}
    if region not in regions:
        fix = f"use one of {', '.join(entity.subdivisions)}" if regions else f"write {name} alone"
        raise Invalid(f"{name} has no region {region!r}", fix)
    return f"{name}-{regions[region]}"


@lru_cache(maxsize=512)
def holidays_in(code: str, year: int) -> dict[Day, str]:
    name, _, region = code.partition("-")
    entity = _entity(name)
    # Left unsaid, the language would follow the locale.
    language = "en_US" if "en_US" in entity.supported_languages else entity.default_language
    found = entity(years=year, subdiv=region or None, language=language)
    return {day_of(when): title for when, title in found.items()}
