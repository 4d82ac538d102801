import pytest

from recur.actions import reschedule
from recur.actions.pause import resume
from recur.engine import scheduler
from recur.errors import NewerFormat, Refused
from recur.queries.schedule_records import schedule_records
from recur.queries.selector import Selector
from recur.store import missed_slots
from tests.support.world import told

HOURLY = "schedules: {{roll: {{every: hour, command: 'true', {}}}}}"


def down_until(world, moment, keys):
    world.sync(HOURLY.format(keys))
    return world.at(moment).step()


def test_nothing_starts_before_its_slot(world):
    world.sync(HOURLY.format(""))
    world.at("2027-03-10T01:00Z").now -= 0.005
    assert world.step() == []
    [start] = world.at("2027-03-10T01:00Z").step()
    assert start.variables == {
        "RECUR_SCHEDULE": "roll",
        "RECUR_JOB": "roll",
        "RECUR_RUN_ID": "1",
        "RECUR_ORIGIN": "schedule",
        "RECUR_SLOT": "2027-03-10T01:00:00+00:00",
        "RECUR_DATE": "2027-03-10",
        "RECUR_STAMP": "20270310T010000",
        "RECUR_SINCE": "2027-03-10T00:00:00+00:00",
        "RECUR_MISSED": "0",
        "RECUR_ATTEMPT": "1",
        "RECUR_RUN_COUNT": "1",
    }
    assert world.end() == []
    assert world.fates() == [("2027-03-10T01:00Z", "succeeded")]
    assert world.events("slots.missed") == []


def test_once_runs_the_newest_for_all(world):
    world.sync("schedules: {tick: {cron: '* * * * *', command: 'true'}}")
    [start] = world.later("12h").step()
    assert start.variables["RECUR_MISSED"] == "719"
    assert start.variables["RECUR_ORIGIN"] == "catch-up"
    assert start.variables["RECUR_SINCE"] == "2027-03-10T00:00:00+00:00"
    assert world.ranges("tick") == [("2027-03-10T00:01Z", "2027-03-10T11:59Z", 719, "coalesced")]
    assert missed_slots.touching(world.db, "tick")[0].run == start.ref.run
    assert world.cursor("tick") == "2027-03-10T12:01Z"
    [event] = world.events("slots.missed")
    assert (event.level, event.data["count"], event.data["policy"]) == ("warning", 719, "once")
    assert "while no runner was up" in event.message


def test_a_clock_set_three_days_on(world):
    world.at("2027-03-10T09:00Z").sync("schedules: {job: {cron: 30 10 * * *, command: 'true'}}")
    world.at("2027-03-13T06:00Z").step()
    assert world.events("slots.missed")[0].data["count"] == 3
    assert world.cursor("job") == "2027-03-13T10:30Z"


def test_a_year_of_seconds_is_counted_up_to_the_limit(world):
    world.sync("schedules: {tick: {every: 1s, command: 'true'}}")
    assert len(world.later("365d").step()) == 1
    [event] = world.events("slots.missed")
    assert (event.data["count"], event.data["exact"]) == (10_000, False)
    assert "at least 10,000" in event.message


@pytest.mark.parametrize(
    ("now", "fates", "last_missed"),
    [
        ("2027-03-10T03:01:00Z", [("2027-03-10T03:00Z", "running")], "2027-03-10T02:00Z"),
        ("2027-03-10T03:01:01Z", [], "2027-03-10T03:00Z"),
    ],
)
def test_skip_runs_only_a_slot_within_its_grace(world, now, fates, last_missed):
    down_until(world, now, "misfire: skip")
    assert world.fates() == fates
    assert world.ranges("roll") == [("2027-03-10T01:00Z", last_missed, 3 - len(fates), "missed")]
    assert world.cursor("roll") == "2027-03-10T04:00Z"


def test_all_keeps_the_backlog_at_the_cursor_and_skips_none(world):
    down_until(world, "2027-03-10T04:00:10Z", "misfire: all, overlap: skip")
    assert world.fates() == [("2027-03-10T01:00Z", "running"), ("2027-03-10T02:00Z", "pending")]
    assert world.cursor("roll") == "2027-03-10T03:00Z"
    world.work_off()
    assert world.fates() == [(f"2027-03-10T0{hour}:00Z", "succeeded") for hour in (1, 2, 3, 4)]
    assert len(world.events("slots.missed")) == 1


@pytest.mark.parametrize(
    ("misfire", "now", "ran", "reasons"),
    [
        ("all", "2027-03-10T05:30Z", [4, 5], ["expired"]),
        ("once", "2027-03-10T05:30Z", [5], ["expired", "coalesced"]),
    ],
)
def test_slots_past_max_age_never_run(world, misfire, now, ran, reasons):
    down_until(world, now, f"misfire: {misfire}, max_age: 2h")
    world.work_off()
    assert [slot for slot, _ in world.fates()] == [f"2027-03-10T0{hour}:00Z" for hour in ran]
    assert [reason for *_, reason in world.ranges("roll")] == reasons


def test_too_large_a_backlog_halts_until_it_is_approved(world):
    assert down_until(world, "2027-03-10T04:30Z", "misfire: all, max_backlog: 3") == []
    assert (world.schedule("roll").state, world.cursor("roll")) == ("halted", "2027-03-10T01:00Z")
    assert resume(world.session, Selector()).schedules == []
    assert "4 runs will follow" in told(world, resume(world.session, Selector(("roll",))))
    assert len(world.work_off()) == 4
    with pytest.raises(Refused, match="neither paused nor halted"):
        resume(world.session, Selector(("roll",)))


def test_reevaluate_drops_a_halted_backlog(world):
    down_until(world, "2027-03-10T04:30Z", "misfire: all, max_backlog: 3")
    data = reschedule.reevaluate(world.session, "roll").facts
    assert (data["halt_released"], data["discarded"], data["next_run"]) == (True, 4, "2027-03-10T05:00:00Z")
    assert world.step() == []


def test_a_backlog_behind_a_stuck_run_halts(world):
    down_until(world, "2027-03-10T01:00Z", "misfire: all, max_backlog: 2")
    for _ in range(4):
        world.later("1h").step()
    assert world.schedule("roll").state == "halted"
    assert [state for _, state in world.fates()] == ["running", "pending"]


def test_drop_oldest_keeps_the_newest(world):
    down_until(world, "2027-03-10T05:30Z", "misfire: all, max_backlog: 2, overflow: drop-oldest")
    world.work_off()
    assert [slot for slot, _ in world.fates()] == ["2027-03-10T04:00Z", "2027-03-10T05:00Z"]
    assert world.ranges("roll") == [("2027-03-10T01:00Z", "2027-03-10T03:00Z", 3, "overflow")]


def test_jitter_delays_the_start_and_not_the_slot(world):
    assert down_until(world, "2027-03-10T01:00Z", "jitter: 30m, misfire: skip") == []
    world.now = world.schedule("roll").due
    assert 60 < world.now % 3600 < 1800
    world.step()
    assert world.fates() == [("2027-03-10T01:00Z", "running")]


def test_a_step_back_repeats_nothing(world):
    down_until(world, "2027-03-10T01:00Z", "")
    world.end()
    reschedule.reevaluate(world.at("2027-03-10T00:30Z").session, "roll")
    assert world.at("2027-03-10T01:00Z").step() == []
    assert world.cursor("roll") == "2027-03-10T02:00Z"


def test_a_bug_is_reported_with_its_traceback_and_the_slot_is_tried_again(world, monkeypatch):
    world.sync(HOURLY.format("notify: {command: cat}"))
    with monkeypatch.context() as patched:
        patched.setattr(scheduler.misfire, "decide", lambda *_, **__: None.missing)
        assert world.at("2027-03-10T01:00Z").step() == world.later("1m").step() == []
    [event] = world.events("schedule.error")
    assert "AttributeError" in event.message and "in plan_run" in event.data["traceback"]
    assert [problem.kind for problem in schedule_records(world.db, [world.schedule("roll")])[0].problems] == [
        "internal"
    ]
    assert (world.schedule("roll").state, world.db.value("SELECT COUNT(*) FROM alerts")) == ("active", 1)

    world.later("2m").work_off()
    assert world.fates() == [("2027-03-10T01:00Z", "succeeded")]
    assert "while a bug in recur kept it from running" in world.events("slots.missed")[0].message
    assert world.schedule("roll").cursor.stall is None


@pytest.mark.parametrize(
    "edit",
    [
        """UPDATE jobs SET keys = '{"command": "true", "priority": 1}'""",
        """UPDATE jobs SET keys = '{"command": "true", "retry": {"spread": 1}}'""",
        """UPDATE schedules SET job_keys = '{"priority": 1}'""",
        """UPDATE schedules SET timing = '{"every": "1h", "moon": "full"}'""",
    ],
)
def test_a_key_of_a_later_version_is_refused_and_breaks_nothing(world, edit):
    world.sync(HOURLY.format(""))
    world.db.execute(edit)
    before = world.db.rows("SELECT * FROM schedules")
    with pytest.raises(NewerFormat, match="newer format"):
        world.at("2027-03-10T01:00Z").step()
    assert world.db.rows("SELECT * FROM schedules") == before
