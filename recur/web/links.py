"""Addresses within the dashboard, and the button that carries out each repair."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from recur.rules.repairs import Backfill, Repair, Requeue, RequeueFailed, Resume, Unrepairable
from recur.wording import exact_time

_OWN_PAGE = re.compile(
    r"/(?:timeline|runs(?:/\d+)?|events|schedules/[\w.:@-]+(?:/(?:why|reschedule|backfill))?)?"
    r"(?:\?[\w.~%&=+:-]*)?",
    re.ASCII,
)


def url(prefix: str, /, *parts: object, **query: object) -> str:
    """Parameters that are empty are left out."""
    path = "/".join(quote(str(part), safe=":@") for part in parts)
    return prefix + with_query(f"/{path}", query)


def with_query(path: str, query: Mapping[str, object], *, without: str = "") -> str:
    given = {name: value for name, value in query.items() if value and name != without}
    return f"{path}?{urlencode(given, safe=':')}" if given else path


def own_page(address: str) -> str:
    """That address if it is one of our pages, and otherwise the overview's."""
    return address if _OWN_PAGE.fullmatch(address) else "/"


@dataclass(frozen=True, kw_only=True)
class RepairButton:
    words: str
    verb: str  # the end of the path, under the schedule's
    fields: Mapping[str, object] = field(default_factory=dict)
    has_preview: bool = False


def repair_button(repair: Repair | Unrepairable | None, zone: str) -> RepairButton | None:
    """None for a repair that takes a shell."""
    match repair:
        case Requeue(runs):
            words = f"Requeue run {runs[0]}" if len(runs) == 1 else f"Requeue {len(runs):,} runs"
            return RepairButton(words=words, verb="requeue", fields={"runs": " ".join(map(str, runs))})
        case RequeueFailed():
            return RepairButton(words="Requeue the failed", verb="requeue", fields={"since": repair.since})
        case Backfill():
            window = {"from": exact_time(repair.first, zone), "to": exact_time(repair.last + 1, zone)}
            fields = window | ({"force": "on"} if repair.force else {})
            return RepairButton(words="Backfill…", verb="backfill", fields=fields, has_preview=True)
        case Resume():
            return RepairButton(words="Resume", verb="resume")
    return None
