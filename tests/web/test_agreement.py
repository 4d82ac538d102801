"""The pages tell what the commands' JSON tells, over generated histories."""

import random
import re
from contextlib import suppress
from operator import itemgetter
from urllib.parse import urlencode

import pytest

from recur.actions.pause import pause, resume
from recur.actions.reschedule import reschedule, skip
from recur.actions.runs import cancel_run, requeue, trigger
from recur.cli import state
from recur.errors import Refused
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.queries.timeline import Window, activity_of
from recur.units import DAY, format_utc
from tests.cli.conftest import inline  # noqa: F401
from tests.support.world import instant

FILE = """
schedules:
  plain: {every: 30m, command: 'true'}
  skipping: {every: hour, misfire: skip, timezone: Europe/Rome, command: 'true'}
  backlog: {every: 45m, misfire: all, max_backlog: 4, retry: 1, command: 'true'}
  jittered: {every: hour, jitter: 50m, exclude: [sat, sun], command: 'true'}
  dark: {every: hour, jitter: 10m, blackout: '02:30..05:30', command: 'true'}
  follower: {after: plain, command: 'true'}
  bounded: {every: 40m, max_runs: 25, lock: plain, command: 'true'}
"""
NAMES = re.findall(r"^  (\w+):", FILE, re.MULTILINE)


def live_through(world, chance):
    """A few days at most of failures, outages and commands."""
    session = world.session

    def command(name):
        run_id = chance.choice([run.id for run in world.runs()] or [None])
        of_runs = [lambda: requeue(session, [run_id]), lambda: cancel_run(session, run_id)] if run_id else []
        return chance.choice(
            [
                lambda: pause(session, Selector((name,)), until=chance.choice([None, "3h"])),
                lambda: resume(session, Selector((name,)), skip=chance.random() < 0.5),
                lambda: reschedule(session, name, {"every": chance.choice(["25m", "2h"])}),
                lambda: trigger(session, name),
                lambda: skip(session, name),
                *of_runs,
            ]
        )

    for _ in range(20):
        world.later(chance.choice(["7m", "20m", "1h", "4h"]))
        world.step()
        for start in list(world.going.values()):
            if chance.random() < 0.8:
                world.end(start, code=int(chance.random() < 0.3))
        with suppress(Refused):
            command(chance.choice(NAMES))()
    world.later(chance.choice(["1s", "10m"]))
    if chance.random() < 0.3:
        world.stop_runner()


def is_told(sentences, page):
    """Whatever the markup and the spaces."""
    return re.sub(r"[\s`]", "", sentences).lower() in re.sub(r"[\s`]", "", page.text).lower()


def times(page):
    return re.findall(r'<time datetime="([^"]+)"', page.body)


@pytest.fixture(params=range(4))
def lived(request, small_world, serve, inline, monkeypatch):  # noqa: F811
    """A world with a history, its dashboard, and its commands on the same clock."""
    world = small_world
    world.sync(FILE)
    live_through(world, random.Random(request.param))
    monkeypatch.setenv("RECUR_DB", world.location)
    monkeypatch.setattr(state, "open_session", lambda *_, **__: world.another_session())
    return world, serve(world), lambda *words, **how: inline(*words, "--json", **how).json


def test_pages_agree_with_the_commands(lived):
    world, dashboard, recur = lived
    check_status(world, dashboard, recur)
    for name in NAMES:
        page = dashboard.page(f"/schedules/{name}")
        check_history(name, dashboard, recur)
        check_gaps(name, page, recur)
        check_coming_slots(world, name, page, recur)
        check_answers(world, name, dashboard, recur)


def check_status(world, dashboard, recur):
    page, reported = dashboard.page("/"), recur("status")
    assert re.findall(r'<tr id="schedule-(\w+)', page.body) == [
        each["name"] for each in reported["schedules"]
    ]
    assert all(is_told(each["cause"], page) for each in reported["trouble"] if not each["schedule"])
    troubled = sum(bool(schedule["trouble"]) for schedule in reported["schedules"])
    assert f"Trouble {troubled} " in page.text
    assert ("All is well" in page.text) == (not reported["trouble"])
    for schedule in reported["schedules"]:
        row = page.part(f"schedule-{schedule['name']}", "tr")
        assert all(is_told(trouble["cause"], row) for trouble in schedule["trouble"])
        if schedule["state"] != "active":
            assert is_told(schedule["state"], row) and not times(row)
        elif schedule["next_run"] is None:
            assert "With plain" in row.text
        elif "Catching up" not in row.text and schedule["name"] != "dark":
            jitter = world.schedule(schedule["name"]).cursor.jitter_offset
            assert times(row) == [format_utc((instant(schedule["next_run"]) + jitter) // 1)]
        assert int(row.field("version")) == schedule["version"]


def check_history(name, dashboard, recur):
    page, runs = dashboard.page(f"/runs?schedule={name}"), recur("history", name, "-n", 50)
    assert re.findall(r'id="run-(\d+)', page.body) == [str(run["id"]) for run in runs]
    for run in runs:
        row = page.part(f"run-{run['id']}", "tr")
        assert is_told(run["state"], row) and times(row) == [run["slot"]]
        assert run["state"] != "blocked" or is_told(f"by run {run['blocker']}", row)
    page, events = dashboard.page(f"/events?schedule={name}"), recur("events", name, "-n", 50)
    assert all(is_told(event["message"], page.part(f"event-{event['id']}", "li")) for event in events)


def check_gaps(name, page, recur):
    shown, gaps = page.part("gaps", "section"), sorted(recur("gaps", name), key=itemgetter("first"))[-10:]
    assert shown.body.count('id="gap-') == len(gaps) and ("No gaps" in shown.text) == (not gaps)
    for gap in gaps:
        of_other = "" if gap["schedule"] == name else f"-{gap['schedule']}"
        entry = shown.part(f"gap-{gap['reason']}-{instant(gap['first'])}{of_other}", "li")
        assert is_told(gap["explanation"], entry) and is_told(gap["command"] or "", entry)
        assert re.match(rf"(at least )?{gap['count']} slot", entry.text) and times(entry)[-1] == gap["last"]


def check_coming_slots(world, name, page, recur):
    coming = recur("next", name, "--after", "now", "-n", 100)
    slots = [entry["slot"] for entry in coming]
    assert (times(page.part("coming", "section")) if 'id="coming"' in page.body else []) == slots[:5]

    [row] = status(world.db, Selector((name,))).schedules
    [lane] = activity_of(world.session, [row], Window(world.now, DAY)).lanes
    starts = {instant(each["slot"]): each.get("start", each["slot"]) for each in coming}
    drawn = {mark.slot: format_utc(mark.first) for mark in lane.coming if mark.slot > world.now}
    if name != "follower":  # its marks are those of its root
        assert drawn.items() <= starts.items()
    if name != "follower" and row.schedule.state == "active":
        in_view = {start for start in starts.values() if instant(start) <= world.now + DAY}
        assert in_view <= {format_utc(mark.first) for mark in lane.coming}


def check_answers(world, name, dashboard, recur):
    for hours in (-20, -6, -1, 0, 2):
        time = format_utc(int(world.now) + hours * 3600)
        page, answer = (
            dashboard.page(f"/schedules/{name}/why?{urlencode({'at': time})}"),
            recur("why", name, time),
        )
        assert is_told(answer["explanation"], page) and is_told(answer["command"] or "", page)
