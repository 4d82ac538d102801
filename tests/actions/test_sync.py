import os

import pytest

from recur.actions import reschedule
from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.actions.schedules import add, cancel_series
from recur.actions.sync import sync_for_runner
from recur.errors import InvalidFile, Refused
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.render.replies import note_text
from recur.store import jobs, meta, schedules
from recur.timing.calendar import holidays_version
from tests.support.waiting import eventually
from tests.support.world import World


def report(keys="every: day, at: 09:00", more=""):
    other = "  other: {every: year, command: 'true'}"
    return f"schedules:\n{other}\n  report: {{command: 'true', {keys}}}\n{more}"


WITHOUT_REPORT = "schedules: {other: {every: year, command: 'true'}}"


def test_the_same_meaning_changes_nothing(world):
    world.sync("schedules: {a: {cron: '@daily', timeout: 1h, command: 'true'}}")
    before = world.schedule("a")
    world.later("3d")
    plan = world.sync("defaults: {timeout: 60m}\nschedules:\n  a:\n    command: 'true'\n    cron: '@DAILY'")
    assert plan["a"].action == "kept"
    assert world.schedule("a") == before


def test_a_job_edit_keeps_the_slot_that_came_due_and_the_pause(world):
    world.sync(report())
    pause(world.session, Selector(("report",)))
    entry = world.at("2027-03-10T09:30Z").sync(report("every: day, at: 09:00, timeout: 5m"))["report"]
    assert (entry.action, entry.changed) == ("updated", ["timeout"])
    assert (world.cursor("report"), world.schedule("report").state) == ("2027-03-10T09:00Z", "paused")


def test_a_new_timing_records_what_it_discards(world):
    world.sync(report())
    entry = world.at("2027-03-11T09:30Z").sync(report("every: day, at: 08:00"))["report"]
    assert (entry.action, entry.discarded.size) == ("recalculated", 2)
    assert world.ranges("report") == [("2027-03-10T09:00Z", "2027-03-11T09:00Z", 2, "discarded")]
    assert world.cursor("report") == "2027-03-12T08:00Z"


@pytest.mark.parametrize(
    ("now", "at", "note", "rebased"),
    [
        ("09:30", "10:00", "it runs twice today, unless you then `recur skip report`", "2027-03-11T10:00Z"),
        (
            "08:30",
            "08:00",
            "it does not run today, unless you then `recur trigger report`",
            "2027-03-10T08:00Z",
        ),
    ],
)
def test_the_plan_tells_of_a_doubled_or_dropped_day(world, now, at, note, rebased):
    world.sync(report())
    world.at(f"2027-03-10T{now}Z").work_off()
    before = world.schedule("report"), world.events()
    [surprise] = world.sync(report(f"every: day, at: '{at}'"), dry_run=True)["report"].notes
    assert note_text(surprise).startswith(note)
    assert (world.schedule("report"), world.events()) == before
    assert world.sync(rebase=True)["report"].action == "rebased"
    assert world.cursor("report") == rebased


@pytest.mark.parametrize("edit", ["until: 2028-01-01", "max_runs: 5", "jitter: 1s", "exclude: sun"])
def test_an_edit_of_the_bounds_keeps_what_is_owed(world, edit):
    world.sync(report())
    assert (
        world.at("2027-03-11T12:00Z").sync(report(f"every: day, at: 09:00, {edit}"))["report"].action
        == "updated"
    )
    assert (world.cursor("report"), world.ranges("report")) == ("2027-03-10T09:00Z", [])


def test_a_day_that_is_no_longer_excluded_gets_its_slot(world):
    world.sync(report("every: day, at: 09:00, exclude: 2027-03-10"))
    world.sync(report())
    assert world.cursor("report") == "2027-03-10T09:00Z"


PAYROLL = "every: month, days: 24, at: 10:00, shift: previous, exclude: [sat, sun{}]"


def test_a_shifted_run_is_not_doubled_when_its_day_opens(world):
    world.sync(report(PAYROLL.format(", 2027-03-24")))
    world.at("2027-03-23T10:00Z").work_off()
    world.at("2027-03-23T12:00Z").sync(report(PAYROLL.format("")))
    world.at("2027-03-25T00:00Z").work_off()
    assert world.fates("report") == [("2027-03-23T10:00Z", "succeeded")]
    assert (world.cursor("report"), violations(world.db)) == ("2027-04-23T10:00Z", [])


def test_a_run_shifted_into_the_past_is_due_now(world):
    world.sync(report(PAYROLL.format("") + ", misfire: skip"))
    world.at("2027-03-23T12:00Z").sync(report(PAYROLL.format(", 2027-03-24") + ", misfire: skip"))
    world.work_off()
    assert world.fates("report") == [("2027-03-23T10:00Z", "succeeded")]
    assert (world.cursor("report"), violations(world.db)) == ("2027-04-23T10:00Z", [])


def test_one_that_is_gone_keeps_its_history_and_goes_on_from_its_return(world):
    world.sync(report())
    world.at("2027-03-10T09:00Z").work_off()
    [pending] = trigger(world.session, "report").runs
    assert world.sync(WITHOUT_REPORT)["report"].action == "removed"
    assert (world.run(pending.id).state, jobs.names(world.db)) == ("cancelled", ["other"])
    assert world.at("2027-03-12T12:00Z").step() == []
    assert world.sync(report())["report"].action == "added"
    assert (world.cursor("report"), world.schedule("report").series.run_count) == ("2027-03-13T09:00Z", 1)
    assert world.ranges("report") == [("2027-03-11T09:00Z", "2027-03-12T09:00Z", 2, "removed")]


def test_a_cancelled_schedule_stays_cancelled(world):
    world.sync(report())
    cancel_series(world.session, "report")
    for text in (report("every: hour"), WITHOUT_REPORT, report()):
        world.sync(text)
    assert (world.schedule("report").state, world.cursor("report")) == ("cancelled", None)


def test_removing_everything_needs_force(world):
    world.sync(report())
    with pytest.raises(Refused, match="remove all"):
        world.sync("schedules: {}")
    assert {entry.action for entry in world.sync(force=True).values()} == {"removed"}


def test_another_file_may_add_but_not_remove(world):
    world.sync(report())
    world.file += ".other"
    with pytest.raises(Refused, match="`db`"):
        world.sync(WITHOUT_REPORT)
    assert world.sync(report(more="  third: {every: day, command: 'true'}"))["third"].action == "added"


def test_no_future_slot_is_refused_by_line_and_a_finished_one_is_not(world):
    with pytest.raises(InvalidFile, match=r"schedules.yaml:3: report has no slot to come"):
        world.sync(report("every: day, until: 2027-03-09"))
    assert schedules.names(world.db) == []
    world.sync(report("every: day, until: 2027-03-11"))
    world.at("2027-03-20T00:00Z").work_off()
    assert world.sync()["report"].schedule.state == "finished"
    assert world.sync(report("every: day, until: 2027-03-11, timezone: Asia/Tokyo"))[
        "report"
    ].schedule.is_finished


def test_raising_max_runs_reopens_the_series(world):
    world.sync(report("every: day, max_runs: 1, first_run: now"))
    world.work_off()
    assert (world.fates("report"), world.schedule("report").state) == (
        [("2027-03-10T00:00:30Z", "succeeded")],
        "finished",
    )
    world.at("2027-03-12T12:00Z").sync(report("every: day, max_runs: 2, first_run: now"))
    assert world.cursor("report") == "2027-03-13T00:00Z"
    assert world.ranges("report") == [("2027-03-11T00:00Z", "2027-03-12T00:00Z", 2, "finished")]


@pytest.mark.parametrize(
    ("flags", "edit", "left"),
    [
        ({"at": "10:00"}, "every: day, at: 09:00, timeout: 1h", {"at"}),
        ({"at": "10:00", "misfire": "skip"}, "every: day, at: 08:00", {"misfire"}),
        ({"at": "10:00", "misfire": "skip"}, "every: day, at: 09:00, misfire: all", {"at"}),
        ({"at": "10:00", "timezone": "Asia/Tokyo", "grace": "1h"}, "cron: 0 9 * * *", {"grace"}),
        ({"cron": "0 7 * * *"}, "every: day, at: 09:00, retry: 1", {"cron", "every", "at"}),
        ({"cron": "0 7 * * *"}, "every: week, at: 09:00", set()),
    ],
)
def test_an_override_lasts_until_the_file_changes_its_key(world, flags, edit, left):
    world.sync(report())
    reschedule.reschedule(world.session, "report", flags)
    assert world.sync()["report"].action == "kept"
    assert world.sync(report(edit))["report"].schedule.overrides.keys() == left


def test_the_file_takes_over_a_dynamic_schedule_and_spares_the_job_of_another(world):
    world.sync("jobs: {clean: {command: 'true'}}\n" + WITHOUT_REPORT)
    for name in ("report", "tenant"):
        add(world.session, name, "clean", {"every": "day", "at": "09:00"}, args=[name])
    world.at("2027-03-10T09:00Z").work_off()
    plan = world.sync(report())
    assert (plan["report"].action, plan["report"].schedule.series.run_count, "tenant" in plan) == (
        "adopted",
        1,
        False,
    )
    assert "'clean' is gone from the file, but stays" in world.warnings[0]
    assert len(world.later("1d").step()) == 2


def test_schedules_that_would_skip_each_other_are_warned_of(world):
    text = """
        jobs: {j: {command: 'true', overlap: skip}}
        schedules: {a: {job: j, every: day}, b: {job: j, every: hour%s}}
    """
    world.sync(text % "")
    assert "a and b share the lock 'j'" in world.warnings[0]
    world.sync(text % ", args: [1]")
    assert world.warnings == []


@pytest.mark.parametrize(
    "damage",
    [
        "timing = 'nonsense'",
        """timing = '{"cron": "61 * * * *"}'""",
        "overrides = '[]', job_keys = '{\"timeout\": []}'",
    ],
)
def test_a_damaged_row_is_broken_alone_and_repaired_by_sync(world, damage):
    world.sync(report(more="  third: {every: day, at: 09:00, command: 'true'}"))
    world.db.execute(f"UPDATE schedules SET {damage} WHERE name = 'report'")
    assert [start.variables["RECUR_SCHEDULE"] for start in world.at("2027-03-10T09:00Z").work_off()] == [
        "third"
    ]
    world.step()
    assert (world.schedule("report").state, len(world.events("schedule.broken"))) == ("broken", 1)
    assert sync_for_runner(world.session, world.file).plan
    assert [start.variables["RECUR_SCHEDULE"] for start in world.step()] == ["report"]


def test_future_cursors_follow_new_zone_data(world):
    world.sync(report("every: day, at: 09:00, timezone: Europe/Rome"))
    # As older data, an hour wrong, would have left it.
    world.db.execute("UPDATE schedules SET next_run = next_run + 3600 WHERE name = 'report'")
    meta.ZONE_DATA.put(world.db, "2020a")
    world.sync()
    assert world.cursor("report") == "2027-03-10T08:00Z"


def test_a_runner_keeps_what_is_stored_when_the_file_is_bad(world):
    world.sync(report())
    os.remove(world.file)
    assert isinstance(sync_for_runner(world.session, world.file).refusal, InvalidFile)
    assert (world.schedule("report").state, len(world.events("sync.refused"))) == ("active", 1)
    world.write(report())
    assert sync_for_runner(world.session, world.file).refusal is None
    assert meta.SYNC_REFUSAL.get(world.db) is None


def test_a_monthly_rule_saved_on_the_31st_is_warned_of(world):
    [note] = world.at("2027-03-31T12:00Z").sync(report("rrule: FREQ=MONTHLY"))["report"].notes
    assert "BYMONTHDAY=-1" in note_text(note)


@pytest.mark.parametrize(
    "column", ["next_run", "updated_at", "jitter_offset", "run_count", "recheck_at", "job", "recent"]
)
def test_a_value_of_the_wrong_type(tmp_path, column):
    world = World(str(tmp_path / "state.db"), tmp_path)
    world.sync(report(more="  third: {every: day, at: 09:00, command: 'true'}"))
    world.db.execute(f"UPDATE schedules SET {column} = x'00ff' WHERE name = 'report'")
    assert (len(world.at("2027-03-10T09:00Z").work_off()), world.schedule("report").state) == (1, "broken")
    world.sync()
    assert len(world.work_off()) == 1
    world.close()


def test_an_edit_that_rules_out_owed_slots_records_them(world):
    world.sync(report())
    entry = world.at("2027-03-11T09:30Z").sync(
        report("every: day, at: 09:00, exclude: 2027-03-10..2027-03-12")
    )
    assert entry["report"].discarded.size == 2
    world.sync(report())
    assert world.ranges("report") == [("2027-03-10T09:00Z", "2027-03-11T09:00Z", 2, "discarded")]
    assert (world.cursor("report"), violations(world.db)) == ("2027-03-12T09:00Z", [])


def test_dynamic_schedules_and_overrides_follow_the_calendars_that_they_name(world):
    text = "calendars: {shut: {dates: %s}}\njobs: {clean: {command: 'true'}}\n" + report().replace("%", "%%")
    world.sync(text % "2027-03-25")
    add(world.session, "tenant", "clean", {"every": "day", "at": "09:00", "exclude": "shut"})
    reschedule.reschedule(world.session, "report", {"exclude": ["shut", "sun"]})
    assert "tenant" not in world.sync()
    assert world.sync(text % "2027-03-10")["tenant"].action == "updated"
    assert [world.cursor(name) for name in ("tenant", "report")] == ["2027-03-11T09:00Z"] * 2


def test_less_jitter_does_not_make_a_slot_late(world):
    world.sync(report("every: day, at: 09:00, misfire: skip, jitter: 10h"))
    world.now = world.schedule("report").due - 1
    world.sync(report("every: day, at: 09:00, misfire: skip"))
    assert len(world.step()) == 1


def test_one_that_has_run_its_course_while_paused_does_not_break_a_sync(world):
    world.sync(report("every: day, until: 2027-03-11"))
    pause(world.session, Selector(("report",)))
    assert (
        world.later("9d")
        .sync(report("every: day, until: 2027-03-11, timezone: Asia/Tokyo"))["report"]
        .schedule.is_finished
    )


def test_a_runner_reads_an_unchanged_file_again_after_an_upgrade_of_holidays(
    world, tmp_path, monkeypatch, request
):
    def is_read():
        return sync_for_runner(world.session, world.file).plan is not None

    world.write("schedules: {a: {every: day, command: 'true'}}")
    eventually(lambda: not is_read())
    (installed := tmp_path / "site" / "holidays-99.0.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: holidays\nVersion: 99.0\n")
    request.addfinalizer(holidays_version.cache_clear)
    monkeypatch.syspath_prepend(tmp_path / "site")
    holidays_version.cache_clear()  # as in the fresh process that a runner syncs in
    assert is_read() and not is_read()
