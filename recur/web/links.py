"""Addresses within the dashboard, and the button that carries out each repair."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlencode

from msgspec import Struct, field

from recur.model.problem import JobProblem, Problem, UnscheduledFailing
from recur.model.schedule import AnySchedule
from recur.rules.repairs import (
    Backfill,
    Cancel,
    Dismiss,
    InTurn,
    Repair,
    Requeue,
    RequeueFailed,
    Resume,
    Unrepairable,
    repair_for,
)
from recur.wording import exact_time

_OWN_PAGE = re.compile(
    r"/(?:timeline|runs(?:/\d+)?|events|one-offs|schedules/[\w.:@-]+(?:/(?:why|reschedule|backfill))?)?"
    r"(?:\?[\w.~%&=+:-]*)?",
    re.ASCII,
)


def url(prefix: str, /, *parts: object, **query: object) -> str:
    """Parameters that are empty are left out."""
    path = "/" + quote("/".join(map(str, parts)), safe=":@/")  # no name has a slash
    return prefix + (with_query(path, query) if query else path)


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
    """None for a repair that takes a shell. `schedule` is the page's; the repair may be an upstream's."""
    version = {"version": schedule.version, "of": schedule.name} if schedule else {}
    match repair:
        case Requeue(runs, force):
            which = f"run {runs[0]}" if len(runs) == 1 else f"{len(runs):,} runs"
            return RepairButton(
                words=f"Start {which} anyway" if force else f"Requeue {which}",
                address=f"/runs/{runs[0]}/requeue",
                fields=version
                | {"others": " ".join(map(str, runs[1:]))}
                | ({"force": "on"} if force else {}),
            )
        case InTurn(repairs):  # the page then offers the next
            return repair_button(repairs[0], schedule)
        case RequeueFailed():
            return RepairButton(
                words="Requeue the failed runs",
                address=url("", "schedules", repair.schedule, "requeue"),
                fields=version | {"since": repair.since},
            )
        case Backfill(schedule=name) if schedule:
            start, end = exact_time(repair.first, schedule.zone), exact_time(repair.last + 1, schedule.zone)
            return RepairButton(
                words="Backfill…" if name == schedule.name else f"Backfill {name}…",
                address=url("", "schedules", name, "backfill"),
                fields={"from": start, "to": end} | ({"force": "on"} if repair.force else {}),
                has_preview=True,
            )
        case Resume(name):
            words = "Resume" if schedule and name == schedule.name else f"Resume {name}"
            return RepairButton(words=words, address=url("", "schedules", name, "resume"), fields=version)
        case Dismiss(name):
            return RepairButton(words="Dismiss", address=url("", "failures", name, "dismiss"))
        case Cancel(run):  # it may be another schedule's, so this one's version says nothing
            return RepairButton(words=f"Cancel run {run}", address=f"/runs/{run}/cancel")
    return None


def problem_buttons(problem: Problem, schedule: AnySchedule | None) -> list[RepairButton]:
    """A failed run with no schedule may also be dismissed, since no later run is sure to clear it."""
    repairs = [repair_for(problem)]
    if isinstance(problem, JobProblem) and isinstance(problem.problem, UnscheduledFailing):
        repairs.append(Dismiss(problem.job))
    return [button for repair in repairs if (button := repair_button(repair, schedule))]
