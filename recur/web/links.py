"""Addresses within the dashboard, and the button that carries out each repair."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlencode

from msgspec import Struct, field

from recur.model.schedule import AnySchedule
from recur.rules.repairs import Backfill, Cancel, Repair, Requeue, RequeueFailed, Resume, Unrepairable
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


class RepairButton(Struct, frozen=True, kw_only=True):
    words: str
    address: str
    fields: Mapping[str, object] = field(default_factory=dict)
    has_preview: bool = False


def repair_button(repair: Repair | Unrepairable | None, schedule: AnySchedule | None) -> RepairButton | None:
    """None for a repair that takes a shell. Runs with no schedule have repairs too."""
    version = {"version": schedule.version} if schedule else {}
    match repair:
        case Requeue((run,)):
            return RepairButton(words=f"Requeue run {run}", address=f"/runs/{run}/requeue", fields=version)
        case Requeue(runs) if schedule:
            return RepairButton(
                words=f"Requeue {len(runs):,} runs",
                address=url("", "schedules", schedule.name, "requeue"),
                fields=version | {"runs": " ".join(map(str, runs))},
            )
        case RequeueFailed():
            return RepairButton(
                words="Requeue the failed runs",
                address=url("", "schedules", repair.schedule, "requeue"),
                fields=version | {"since": repair.since},
            )
        case Backfill() if schedule:
            start, end = exact_time(repair.first, schedule.zone), exact_time(repair.last + 1, schedule.zone)
            return RepairButton(
                words="Backfill…",
                address=url("", "schedules", schedule.name, "backfill"),
                fields={"from": start, "to": end} | ({"force": "on"} if repair.force else {}),
                has_preview=True,
            )
        case Resume(name):
            return RepairButton(words="Resume", address=url("", "schedules", name, "resume"), fields=version)
        case Cancel(run):  # it may be another schedule's, so this one's version says nothing
            return RepairButton(words=f"Cancel run {run}", address=f"/runs/{run}/cancel")
    return None
