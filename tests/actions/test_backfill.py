import pytest

from recur.actions import reschedule
from recur.actions.pause import pause
from recur.actions.schedules import cancel_series, restart
from recur.engine import retention
from recur.errors import Invalid, Refused
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.store import missed_slots
from tests.queries.histories import day, hourly, provided, run_hours
from tests.support.world import backfill, instant, short, told


def fill(world, start, end, **options):
    reply = backfill(
        world.session, "roll", *(time if "T" in time else day(time) for time in (start, end)), **options
    )
    assert violations(world.db) == []
    return [short(run.slot)[11:16] for run in reply.runs]


def windows(starts):
    return [(start.variables["RECUR_SINCE"][11:16], start.variables["RECUR_SLOT"][11:16]) for start in starts]


@pytest.mark.parametrize("declare", [hourly, provided])
def test_a_range_is_split_and_its_slots_run_in_order(world, declare):
    declare(world, "misfire: skip")
    run_hours(world, 1)
    world.at(day("07:30")).step()
    version = world.schedule("roll").version
    assert fill(world, "04:00", "06:00") == ["04:00", "05:00"]
    assert world.ranges("roll") == [
        (day("02:00"), day("03:00"), 2, "missed"),
        (day("06:00"), day("07:00"), 2, "missed"),
    ]
    [event] = world.events("schedule.backfilled")
    assert event.data["count"] == 2 and event.data["version"] == world.schedule("roll").version == version + 1

    assert fill(world, "00:30", "07:30") == ["02:00", "03:00", "06:00", "07:00"]
    starts = world.work_off()
    assert windows(starts) == [(f"0{hour - 1}:00", f"0{hour}:00") for hour in (4, 5, 2, 3, 6, 7)]
    assert {start.variables["RECUR_ORIGIN"] for start in starts} == {"backfill"}
    assert (world.ranges("roll"), world.schedule("roll").series.run_count) == ([], 1)


def test_doing_it_twice_or_as_a_dry_run_writes_nothing(world):
    hourly(world, "misfire: skip")
    world.at(day("02:30")).step()
    before = world.schedule("roll"), world.events(), world.ranges("roll")
    assert fill(world, "01:00", "02:30", dry_run=True) == ["01:00", "02:00"]
    assert (world.schedule("roll"), world.events(), world.ranges("roll"), world.runs()) == (*before, [])
    fill(world, "01:00", "02:30")
    after = world.schedule("roll"), world.events()
    assert fill(world, "01:00", "02:30", force=True) == []
    assert (world.schedule("roll"), world.events()) == after


@pytest.mark.parametrize(
    ("start", "end", "missed", "since"),
    [("01:00", "03:00", 2, "02:00"), ("02:00", "04:00", 2, "00:00"), ("01:00", "05:00", 0, "04:00")],
)
def test_a_catch_up_run_stands_for_what_is_left(world, start, end, missed, since):
    hourly(world)
    world.at(day("05:30")).work_off(code=1)
    fill(world, start, end)
    run = world.run(1)
    assert (run.missed, short(run.since)) == (missed, day(since))
    assert sum(one.size for one in missed_slots.touching(world.db, "roll") if one.run == 1) == missed


def test_the_pieces_of_an_uncounted_range_are_counted_afresh(world):
    world.sync("schedules: {roll: {every: 1s, misfire: skip, command: 'true'}}")
    world.at(day("06:00")).step()
    fill(world, "00:01:00", "00:01:10")
    assert [(one.size, one.exact) for one in missed_slots.touching(world.db, "roll")] == [
        (29, True),
        (10_000, False),
    ]


@pytest.mark.parametrize("declare", [hourly, provided])
@pytest.mark.parametrize("keys", ["", "first_run: '2027-03-10 01:00'"])
def test_slots_from_before_the_schedule(world, declare, keys):
    declare(world, keys)
    assert fill(world, "2027-03-09T10:00Z", "2027-03-09T12:00Z") == ["10:00", "11:00"]
    assert windows(world.work_off()[1:]) == [("10:00", "11:00")]
    if (declare, keys) == (hourly, ""):
        assert windows(world.at(day("01:00")).step()) == [("00:00", "01:00")]


def test_owed_slots_are_left_to_the_cursor_and_a_pause_holds_no_backfill(world):
    hourly(world)
    reschedule.skip(world.session, "roll")
    pause(world.session, Selector(("roll",)))
    world.at(day("04:30"))
    assert fill(world, "00:30", "04:30", force=True) == ["01:00"]
    assert len(world.work_off()) == 1
    assert "from 2027-03-10 02:00 UTC on are still owed" in told(
        world, backfill(world.session, "roll", "3h", "now")
    )


def another_timing(world):
    reschedule.reschedule(world.session, "roll", {"cron": "30 * * * *"})


def another_series(world):
    cancel_series(world.session, "roll")
    restart(world.at("2027-03-11T02:10Z").session, "roll")


def pruned(world):
    list(retention.prune(world.later("40d").db, "runner@test"))


@pytest.mark.parametrize(
    ("history", "start", "end", "reason", "slots"),
    [
        (another_timing, "01:00", "03:00", "today's timing holds only since", ["01:30", "02:30"]),
        (another_series, "22:00", "2027-03-11T02:00Z", "this series began only at", ["00:00", "01:00"]),
        (pruned, "02:00", "06:00", "history is pruned through 2027-03-10 03:00", ["02:00", "03:00"]),
    ],
)
def test_slots_that_may_have_run_need_force(world, history, start, end, reason, slots):
    hourly(world)
    run_hours(world, *range(1, 24))
    history(world)
    with pytest.raises(Refused, match=f"(?s){reason}.*`force`"):
        fill(world, start, end)
    assert world.events("schedule.backfilled") == []
    assert fill(world, start, end, force=True) == slots


def test_what_a_cancelled_series_discarded_needs_force(world):
    hourly(world)
    another_series(world.at(day("02:30")))
    with pytest.raises(Refused, match="was called off"):
        fill(world, "01:00", "02:30")
    assert fill(world, "01:00", "02:30", force=True) == ["01:00", "02:00"]
    assert [run.series for run in world.runs()] == [2, 2]


def test_past_the_limit_the_refusal_gives_an_end_that_fits(world):
    world.sync("schedules: {roll: {every: 1s, command: 'true'}}")
    start = instant("2026-01-01T00:00Z")
    with pytest.raises(Refused, match=f"(?s)more than 100,000 .* `to: {short(start + 100_000)}` fits"):
        backfill(world.session, "roll", start, "now")
    assert len(backfill(world.session, "roll", start, start + 100_000, dry_run=True).runs) == 100_000


@pytest.mark.parametrize(
    ("start", "end", "options", "error", "words"),
    [
        ("1h", "2h", {}, Invalid, "is not before `to`"),
        ("1h", "tomorrow", {}, Invalid, "`to: now`"),
        ("soon", "now", {}, Invalid, "not a time"),
        ("2h", "now", {"if_version": 7}, Refused, "not 7"),
    ],
)
def test_refusals(world, start, end, options, error, words):
    hourly(world)
    with pytest.raises(error, match=words):
        backfill(world.session, "roll", start, end, **options)
    assert world.runs() == []
