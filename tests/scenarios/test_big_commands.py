"""Commands that plan on a snapshot or work in batches, while runners and other commands go on."""

from contextlib import closing
from functools import partial
from itertools import count, pairwise

import pytest

from recur import session as sessions
from recur.actions import backfill, runs, selected
from recur.actions.pause import pause, resume
from recur.actions.schedules import add, cancel_series
from recur.actions.sync import read_file, sync
from recur.errors import InvalidFile, Refused
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from recur.store import drafts, missed_slots, schedules
from recur.store.location import connect
from tests.runner.site import Site
from tests.support.world import World

NAMES = [f"job-{number}" for number in range(5)]
ALL, JOBS = Selector(), Selector(("job-*",))


@pytest.fixture(autouse=True)
def a_few_are_many(monkeypatch):
    monkeypatch.setattr(drafts, "FEW", 0)
    for module in (sessions, backfill, runs):
        monkeypatch.setattr(module, "BATCH", 2)


def file_of(timing, names=NAMES, top=""):
    return top + "\nschedules:\n" + "".join(f"  {name}: {{{timing}, command: 'true'}}\n" for name in names)


def interrupted(world, meanwhile, transaction=1):
    """A session that calls `meanwhile` just before it takes the write lock for that transaction."""
    session, numbers = world.another_session(), count(1)
    writing = session.db.writing

    def begin(**how):
        if next(numbers) == transaction:
            meanwhile()
        return writing(**how)

    session.db.writing = begin
    return session


def sync_despite(world, text, meanwhile):
    world.write(text)
    plan = sync(interrupted(world, meanwhile), read_file(world.file))
    assert violations(world.db) == []
    return {revision.schedule.name: revision for revision in plan.revisions}


def press_ctrl_c():
    raise KeyboardInterrupt


def states(world):
    return [schedule.state for schedule in schedules.every(world.db)]


# Drafts

BEFORE = """
    jobs: {shared: {command: "true"}}
    schedules:
      kept: {every: hour, command: a}
      retimed: {every: hour, command: b, labels: {team: a, tier: low}}
      disabled: {every: hour, command: c}
      gone: {every: hour, command: d}
      old-name: {every: hour, command: e}
"""
AFTER = """
    calendars:
      long:
        dates: [2020-01-01, 2020-02-01, 2020-03-01, 2020-04-01, 2020-05-01,
                2020-06-01, 2020-07-01, 2020-08-01, 2020-09-01]
    jobs: {shared: {command: "true", labels: {team: c}}}
    schedules:
      kept: {every: hour, command: a}
      retimed: {every: day, command: b, labels: {team: b}, exclude: long}
      disabled: {every: hour, command: c, enabled: false}
      new-name: {every: hour, command: e}
      added: {every: 5m, command: "tab\\there \\\\ è", jitter: 1m}
      follower: {after: added, command: f}
"""


def test_drafts_leave_the_same_state_as_steps_under_the_lock(world, tmp_path, monkeypatch, contents):
    def edited(world):
        world.sync(BEFORE)
        add(world.session, "tenant", "shared", {"every": "1h"})
        plan = world.later("3h").sync(AFTER)
        selected.reschedule(world.session, Selector(("[kr]e*",)), {"every": "2h"})
        tables = contents(world.db)
        for table in ("events", "missed_slots"):
            tables[table] = sorted(
                (row[1:] for row in tables[table]), key=lambda row: (row[3] or "", row[:3])
            )
        del tables["meta"]
        tables["schedules"] = schedules.every(world.db)
        return plan, tables

    drafted = edited(world)
    monkeypatch.setattr(drafts.Drafts, "_draft", lambda *_: {})
    monkeypatch.setattr(drafts, "FEW", 100)
    other = World(str(tmp_path / "other.db"), tmp_path)
    assert edited(other) == drafted
    other.close()


def test_under_the_lock_only_what_a_runner_moved_is_planned_again(world):
    world.sync(file_of("every: day") + "  busy: {every: 1m, command: 'true'}\n")
    planned_at = world.now
    text = file_of("every: hour") + "  busy: {every: 30s, command: 'true'}\n"
    sync_despite(world, text, lambda: world.at("2027-03-10T00:01:10Z").work_off())
    times = {event.schedule: event.time for event in world.events("schedule.recalculated")}
    assert times == dict.fromkeys(NAMES, planned_at) | {"busy": world.now}
    world.at("2027-03-10T00:01:40Z").work_off()
    assert world.fates("busy") == [("2027-03-10T00:01Z", "succeeded"), ("2027-03-10T00:01:30Z", "succeeded")]


def test_a_reschedule_of_many_keeps_what_happened_meanwhile(world):
    world.sync(file_of("every: hour"))

    def meanwhile():
        cancel_series(world.session, "job-0")
        pause(world.session, Selector(("job-1",)))

    results = selected.reschedule(interrupted(world, meanwhile), JOBS, {"every": "2h"})
    assert [result.new.name for result in results] == NAMES[1:]
    assert states(world) == ["cancelled", "paused", "active", "active", "active"]


def test_a_removal_cancels_the_runs_that_are_pending(world):
    world.sync(file_of("every: hour"))
    runs.trigger(world.session, "job-0")
    sync_despite(world, file_of("every: hour", NAMES[2:]), lambda: runs.trigger(world.session, "job-1"))
    assert [run.state for run in world.runs()] == ["cancelled", "cancelled"]


def test_new_schedules_join_a_pause_of_all_that_began_while_they_were_planned(world):
    sync_despite(world, file_of("every: hour"), lambda: pause(world.session, ALL))
    assert states(world) == ["paused"] * 5


def test_a_job_stays_for_a_schedule_that_was_added_meanwhile(world):
    world.sync(file_of("every: hour", top="jobs: {shared: {command: 'true'}}"))
    sync_despite(
        world, file_of("every: day"), lambda: add(world.session, "tenant", "shared", {"every": "1m"})
    )
    assert [start.job.command for start in world.later("1m").step()] == ["true"]


def test_a_sync_is_planned_again_after_another(world):
    world.sync(file_of("every: hour"))
    other = file_of("every: hour", [*NAMES, "extra"]).replace("'true'", "'false'")
    plan = sync_despite(world, file_of("every: hour"), lambda: world.later("1s").sync(other))
    assert {name: each.action for name, each in plan.items()} == (
        dict.fromkeys(NAMES, "updated") | {"extra": "removed"}
    )


def test_a_refused_sync_or_a_dry_run_writes_none_of_its_drafts(world, contents):
    world.sync(file_of("every: hour"))
    before = contents(world.db)
    with pytest.raises(InvalidFile, match="no slot to come"):
        world.sync(file_of("every: day") + "  over: {every: day, until: 2020-01-01, command: 'true'}\n")
    assert {each.action for each in world.sync(file_of("every: day"), dry_run=True).values()} == {
        "recalculated"
    }
    assert contents(world.db) == before


def test_a_role_that_may_not_make_temporary_tables_can_sync(postgres_server, tmp_path):
    url = postgres_server.new_database()
    with connect(url) as db:
        database = db.value("SELECT current_database()")
        db.execute(f"CREATE ROLE of_{database} LOGIN")
        db.execute(f"REVOKE TEMP ON DATABASE {database} FROM PUBLIC")
        db.execute(f"GRANT CREATE ON DATABASE {database} TO of_{database}")
    with closing(World(url.replace("recur@", f"of_{database}@"), tmp_path)) as world:
        assert not world.db.can_stage()
        world.sync(file_of("every: hour"))
        assert states(world) == ["active"] * 5


def test_a_provider_is_asked_for_one_schedule_among_drafts(world, tmp_path):
    (tmp_path / "slots.py").write_text(
        "from datetime import timedelta\ndef hourly(after): return after + timedelta(hours=1)"
    )
    plan = world.sync(file_of("every: hour") + "  provided: {provider: 'slots:hourly', command: 'true'}\n")
    assert plan["provided"].schedule.next_run == world.now + 3600
    assert sorted(event.schedule for event in world.events("schedule.added")) == [*NAMES, "provided"]


def test_syncs_of_schedules_that_real_runners_keep_firing_lose_and_repeat_no_slot(tmp_path, location):
    """Both timings give every second, so each second must have one run or one record."""
    with Site(tmp_path, location) as site:
        site.define(file_of("every: 1s, overlap: concurrent"))
        for host in ("a", "b") if site.db.shared else (None,):
            site.runner(host=host)
        site.succeeds("job-0")
        wanted, timings = len(site.runs("job-0")) + 3, ["cron: '* * * * * *'", "every: 1s"]
        for number in range(10_000):
            plan = site.define(file_of(f"{timings[number % 2]}, overlap: concurrent"))
            assert {revision.action for revision in plan.revisions} == {"recalculated"}
            if len(site.runs("job-0")) >= wanted:
                break
        site.succeeds("job-0")
        with site.db.reading():
            assert violations(site.db) == []
            for name in NAMES:
                slots = [run.slot for run in site.runs(name)]
                for record in missed_slots.touching(site.db, name):
                    slots += range(record.first, record.last + 1)
                assert {later - earlier for earlier, later in pairwise(sorted(slots))} == {1}


# Batches


def test_a_pause_or_resume_of_all_that_was_interrupted_can_be_repeated(world):
    world.sync(file_of("every: hour"))
    for action, old, new in ((pause, "active", "paused"), (resume, "paused", "active")):
        with pytest.raises(KeyboardInterrupt):
            action(interrupted(world, press_ctrl_c, 2), ALL)
        assert states(world) == [new] * 2 + [old] * 3
        action(world.session, ALL)
        assert states(world) == [new] * 5


@pytest.mark.parametrize("transaction", [1, 2])
def test_a_pause_of_all_covers_one_that_is_added_meanwhile(world, transaction):
    world.sync(file_of("every: hour"))
    adding = partial(add, world.session, "added", "job-0", {"every": "1h"})
    pause(interrupted(world, adding, transaction), ALL)
    assert states(world) == ["paused"] * 6


def test_a_pause_passes_over_one_that_was_cancelled_meanwhile(world):
    world.sync(file_of("every: hour"))
    result = pause(interrupted(world, lambda: cancel_series(world.session, "job-4"), 2), JOBS)
    assert [schedule.name for schedule in result.schedules] == NAMES[:4]


def test_a_pause_that_is_refused_for_its_last_schedule_pauses_none(world):
    world.sync(file_of("every: hour"))
    cancel_series(world.session, "job-4")
    with pytest.raises(Refused, match="job-4 is cancelled"):
        pause(world.session, Selector(tuple(NAMES)))
    assert "paused" not in states(world)


def test_a_requeue_takes_each_run_once_though_a_runner_fails_it_again(world):
    world.sync(file_of("every: hour"))
    world.later("1h").work_off(code=1)

    def meanwhile():
        runs.requeue(world.session, [5])
        world.end(*(start for start in world.step() if start.ref.run != 5), code=1)

    result = runs.requeue_failed(interrupted(world, meanwhile, 2))
    assert [run.id for run in result.runs] == [1, 2, 3, 4]
    world.work_off()
    assert [(run.state, run.attempts) for run in world.runs()] == [("failed", 2)] * 2 + [("succeeded", 2)] * 3


def test_a_backfill_that_was_interrupted_can_be_repeated_and_runs_each_slot_once(world):
    world.sync("schedules: {job: {every: hour, misfire: skip, command: 'true'}}")
    world.at("2027-03-10T04:30Z").work_off()
    window = "2027-03-09T22:00Z", "2027-03-10T04:30Z"
    with pytest.raises(KeyboardInterrupt):
        selected.backfill(interrupted(world, press_ctrl_c, 3), Selector(("job",)), *window)
    assert len(world.runs()) == 4
    [result] = selected.backfill(interrupted(world, world.work_off, 2), Selector(("job",)), *window)
    assert len(result.runs) == 3
    world.work_off()
    done = world.runs()
    assert [(run.state, run.slot - run.since) for run in done] == [("succeeded", 3600)] * 7
    assert [run.slot for run in done] == list(range(done[0].slot, done[0].slot + 7 * 3600, 3600))
    assert (world.ranges("job"), violations(world.db)) == ([], [])
