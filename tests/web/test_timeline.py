"""What the timeline is given to draw, and where it puts it."""

import re
from itertools import pairwise, takewhile

import pytest

from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.engine import heartbeats
from recur.model.event import Actor
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.queries.timeline import LaneLimits, Window, activity_of
from recur.store.unit_of_work import unit_of_work
from recur.timing import search
from recur.timing.timeline import timeline
from recur.units import DAY, HOUR
from recur.web.timeline import Chart
from tests.support.world import short


def activity(world, **limits):
    return activity_of(
        world.session, status(world.db).schedules, Window(world.now, DAY), LaneLimits(**limits)
    )


def lanes(world, **limits):
    return {lane.row.schedule.name: lane for lane in activity(world, **limits).lanes}


def chart(world, **limits):
    return Chart(activity(world, **limits))


def test_an_outage_with_its_missed_slots(world):
    world.sync("schedules: {a: {every: hour, misfire: skip, command: 'true'}}")
    world.at("2027-03-10T01:00Z").work_off()
    with unit_of_work(world.db, Actor.runner("test")) as work:
        heartbeats.deregister(work, world.runner, 0)
    world.at("2027-03-10T06:30Z")
    assert short(lanes(world)["a"].owed) == "2027-03-10T02:00Z"
    world.at("2027-03-10T07:00Z").arrive()
    world.work_off()

    drawn = chart(world)
    [outage], [track] = drawn.outages, drawn.tracks
    assert (outage.x, outage.width, outage.title) == (37.5, 12.5, "No runner from Wed 01:00 to Wed 07:00")
    assert [(mark.x, mark.title) for mark in track.marks] == [
        (39.58, "5 slots missed: Wed 02:00 to Wed 06:00"),
        (37.5, "Run 1 succeeded: Wed 01:00, 0ms"),
        (50, "Run 2 succeeded: Wed 07:00, 0ms"),
    ]


def test_a_pile_up_shows_waiting_and_load(world):
    keys = "{every: day, at: '01:00', lock: disk, overlap: queue, command: 'true'}"
    world.sync(f"schedules: {{a: {keys}, b: {keys}, c: {keys}}}")
    world.at("2027-03-10T01:00Z").step()
    world.later("1h").end()
    world.later("1h")
    spans = [
        (run.state, world.now - run.owed, run.started and world.now - run.started)
        for _, lane in sorted(lanes(world).items())
        for run in lane.runs
    ]
    assert spans == [
        ("succeeded", 2 * HOUR, 2 * HOUR),
        ("running", 2 * HOUR, HOUR),
        ("pending", 2 * HOUR, None),
    ]
    assert chart(world).load.peak == pytest.approx(3)


def test_runs_from_before_the_window_are_drawn_only_if_they_reach_into_it(world):
    world.sync("schedules: {long: {every: month, command: 'true'}, short: {every: month, command: 'true'}}")
    for name in ("long", "short"):
        trigger(world.session, name)
    world.end(world.step()[1])
    world.later("30h").end()
    assert {name: len(lane.runs) for name, lane in lanes(world).items()} == {"long": 1, "short": 0}


def test_many_runs_are_grouped_and_too_many_are_cut(world):
    world.sync("schedules: {a: {every: 1m, command: 'true'}}")
    for minute in range(30):
        world.later("1m").work_off(code=int(minute == 7))
    lane = lanes(world, single_runs=10)["a"]
    assert [(group.state, group.size) for group in lane.runs] == [
        ("failed", 1),
        ("succeeded", 18),
        ("succeeded", 11),
    ]
    assert lane.cut is None

    lane = lanes(world, single_runs=10, grouped_runs=15)["a"]
    assert (sum(group.size for group in lane.runs), lane.cut) == (15, world.run(16).created)
    assert chart(world, single_runs=10, grouped_runs=15).is_cut


@pytest.mark.parametrize(
    "timing",
    [
        "every: 6h",
        "every: 20m",
        "every: 19m",
        "every: 1m",
        "cron: '*/5 9-11,15 * * *'",
        "cron: '0,1 * * * *'",
    ],
)
def test_coming_stretches_cover_the_slots_and_no_long_gap(small_world, timing):
    world = small_world
    world.sync(f"schedules: {{backup: {{{timing}, command: 'true'}}}}")
    window, coming = (
        Window(world.now, DAY),
        [(each.first, each.last) for each in lanes(world)["backup"].coming],
    )
    line = timeline(world.schedule("backup").timing)
    slots = list(takewhile(lambda slot: slot <= window.end, search.slots(line, world.now)))
    within = [[slot for slot in slots if first <= slot <= last] for first, last in coming]
    assert [slot for stretch in within for slot in stretch] == slots
    for (first, last), stretch in zip(coming, within, strict=True):
        assert (stretch[0], stretch[-1]) == (first, last)
        assert all(later - slot < 2 * window.resolution for slot, later in pairwise(stretch))


def test_nothing_comes_past_max_runs_or_while_paused(small_world):
    world, hourly = small_world, "every: hour, command: 'true'"
    world.sync(f"schedules: {{backup: {{{hourly}}}, two: {{{hourly}, max_runs: 2}}}}")
    pause(world.session, Selector(("backup",)))
    assert {name: len(lane.coming) for name, lane in lanes(world).items()} == {"backup": 0, "two": 2}


def test_ticks_follow_the_local_clock_through_a_change(small_world):
    world = small_world
    world.sync("schedules: {backup: {every: day, timezone: Europe/Rome, command: 'true'}}")
    ticks = chart(world.at("2027-03-28T10:30Z")).ticks
    midnights = [tick.x for tick in ticks if tick.label in ("Sun 28", "Mon 29")]
    assert midnights[1] - midnights[0] == pytest.approx(100 * 23 / 48, abs=0.02)


@pytest.mark.parametrize(("most", "last"), [(1000, "2027-03-10T16:40Z"), (5000, "2027-03-11T00:00Z")])
def test_coming_slots_go_on_to_the_last_that_max_runs_allows(small_world, most, last):
    small_world.sync(f"schedules: {{backup: {{every: 1m, max_runs: {most}, command: 'true'}}}}")
    [coming] = lanes(small_world)["backup"].coming
    assert (short(coming.first), short(coming.last)) == ("2027-03-10T00:01Z", last)


def test_slots_come_again_from_the_end_of_a_pause(small_world):
    world = small_world
    world.sync("schedules: {backup: {every: 1m, command: 'true'}}")
    pause(world.session, Selector(("backup",)), until="00:20")
    held, later = lanes(world)["backup"].coming
    assert list(map(short, (held.slot, held.first, later.first))) == [
        "2027-03-10T00:01Z",
        "2027-03-10T00:20Z",
        "2027-03-10T00:21Z",
    ]


def test_a_blackout_is_drawn_and_nothing_comes_in_it(small_world, serve):
    world = small_world
    world.sync("schedules: {backup: {every: 1m, blackout: '02:00..04:00', command: 'true'}}")
    coming = [
        tuple(short(time)[11:16] for time in (each.slot, each.first, each.last))
        for each in lanes(world)["backup"].coming
    ]
    assert coming == [("00:01", "00:01", "01:59"), ("02:00", "04:00", "04:00"), ("04:01", "04:01", "00:00")]
    [mark] = chart(world).tracks[0].blackouts
    assert (mark.x, mark.width, mark.title) == (54.15, 4.17, "Blackout: Wed 02:00 to Wed 04:00")
    dashboard = serve(world)
    assert (
        mark.title in dashboard.page("/timeline").text
        and "blackout" in dashboard.page(mark.link).part("answer", "div").text
    )


@pytest.mark.parametrize("count", [40, 110])
def test_each_run_of_a_crowded_lane_can_be_reached(small_world, serve, count):
    world = small_world
    world.sync("schedules: {backup: {every: 10m, command: 'true'}}")
    for _ in range(count):
        world.later("10m").work_off()
    dashboard, [track] = serve(world), chart(world).tracks
    lists = [dashboard.page(cell.link).body for cell in track.cells if cell.link.startswith("/runs")]
    assert set(re.findall(r'href="/runs/(\d+)"', "".join(lists))) == {str(run.id) for run in world.runs()}
    assert all(cell.kind == "sole-cell" for cell in track.cells if cell.link.startswith("/runs"))


def test_slots_that_a_catch_up_run_stands_for_open_their_answer(small_world, serve):
    world = small_world
    world.sync("schedules: {backup: {every: 10s, command: 'true'}}")
    world.later("5m").work_off()
    [missed] = [mark for mark in chart(world).tracks[0].marks if mark.kind == "missed"]
    text = serve(world).page(missed.link).text
    assert "had no run of its own" in text and "Run 1, for 2027-03-10 00:05:30 UTC, stands for it" in text
