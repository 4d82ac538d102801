"""A restored backup runs nothing that may have run since it was made."""

import shlex
import shutil

import pytest

from recur.actions.pause import pause, resume
from recur.actions.reschedule import reschedule
from recur.actions.runs import requeue, trigger
from recur.actions.state import backup, copy_state
from recur.actions.tokens import create_token, revoke_token
from recur.errors import Refused
from recur.queries import invariants
from recur.queries.gaps import gaps
from recur.queries.selector import Selector
from recur.queries.tokens import token_with_secret
from recur.store import alerts, runners
from recur.store.location import open_state
from tests.support.waiting import eventually
from tests.support.world import World, backfill, short

HOURLY = "schedules: {job: {every: hour, at: ':00', misfire: all, command: 'true'}}"
THREE_UNKNOWN = [("2027-03-10T01:00Z", "2027-03-10T03:00Z", 3, "unknown")]


@pytest.fixture
def restore(world, tmp_path, request):
    """Backs the world up. Returns a function that puts that backup on the same kind of store."""
    restored = []

    def back_up():
        file = backup(world.db, str(tmp_path / "backup.db"))

        def put_back(after):
            if world.db.shared:
                location = request.getfixturevalue("postgres_server").new_database()
                with open_state(file) as source:
                    copy_state(source, location)
            else:
                location = shutil.copy(file, str(tmp_path / f"restored-{len(restored)}.db"))
            restored.append(World(location, tmp_path))
            restored[-1].now = world.now
            return restored[-1].later(after)

        return put_back

    yield back_up
    for each in restored:
        assert invariants.violations(each.db) == []
        each.close()


def slots_of(world, starts):
    return [short(world.run(start.ref.run).slot) for start in starts]


def test_neither_a_paused_schedule_nor_a_pending_backfill_runs_twice(world, restore):
    world.sync("""
        schedules:
          job: {every: hour, at: ":00", misfire: all, command: "true"}
          other: {every: day, at: "12:00", command: "true"}
    """)
    pause(world.session, Selector(("job",)))
    backfill(world.session, "other", "2027-03-08", "2027-03-10")
    put_back = restore()
    resume(world.session, Selector(("job",)))
    assert len(world.later("3h").work_off()) == 5

    restored = put_back("1m")
    assert restored.work_off() == []
    resume(restored.session, Selector(("job",)))
    assert restored.work_off() == []
    assert restored.ranges("job") == THREE_UNKNOWN
    assert [(run.state, run.reason) for run in restored.runs()] == [("cancelled", "restored")] * 2
    assert [(gap.reason, gap.count) for gap in gaps(restored.db)] == [("unknown", 3), ("cancelled", 2)]
    assert slots_of(restored, restored.later("1h").work_off()) == ["2027-03-10T04:00Z"]


def test_that_work_runs_on_purpose_even_before_the_first_runner(world, restore):
    world.sync(HOURLY)
    trigger(world.session, "job")
    restored = restore()("3h")
    with pytest.raises(Refused, match="may have been done already: the state was restored"):
        backfill(restored.session, "job", "2027-03-10 02:00", "2027-03-10 03:00")
    backfill(restored.session, "job", "2027-03-10 02:00", "2027-03-10 03:00", force=True)
    requeue(restored.session, [1])
    assert len(restored.later("1h").work_off()) == 2
    assert restored.fates() == [("2027-03-10T00:00:30Z", "succeeded"), ("2027-03-10T02:00Z", "succeeded")]
    assert sum(gap.count for gap in gaps(restored.db) if gap.reason == "unknown") == 3


@pytest.mark.parametrize(
    "command",
    [
        lambda world: world.sync(HOURLY.replace(":00", ":30")),
        lambda world: world.sync("jobs: {other: {command: 'true'}}", force=True),
        lambda world: reschedule(world.session, "job", {"at": ":30"}),
        lambda world: resume(world.session, Selector(("job",)), skip=True),
        lambda world: resume(world.session, Selector(("job",))),
    ],
    ids=["edit", "removal", "reschedule", "resume --skip", "resume"],
)
def test_no_command_before_the_first_runner_discards_or_releases_them(world, restore, command):
    world.sync(HOURLY)
    pause(world.session, Selector(("job",)))
    restored = restore()("3h")
    command(restored)
    assert restored.work_off() == []
    assert restored.ranges("job") == THREE_UNKNOWN


def test_a_slot_that_an_edit_moves_into_the_lost_time_is_unknown_too(world, restore):
    payroll = "schedules: {job: {every: month, days: 12, at: '10:00', command: 'true'%s}}"
    world.sync(payroll % "")
    restored = restore()("1d12h")
    restored.work_off()
    restored.later("1m").sync(payroll % ", exclude: [2027-03-12], shift: previous")
    assert restored.later("2d").work_off() == []
    assert restored.ranges("job") == [("2027-03-11T10:00Z", "2027-03-11T10:00Z", 1, "unknown")]


def test_a_providers_slots_are_unknown(world, restore, tmp_path):
    (tmp_path / "hours.py").write_text(
        "from datetime import timedelta\n"
        "def after(moment, *_, **__):\n"
        "    return moment.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)\n"
    )
    world.sync("schedules: {job: {provider: 'hours:after', command: 'true'}}")
    restored = restore()("3h")
    assert restored.work_off() == []
    assert restored.ranges("job") == THREE_UNKNOWN
    assert slots_of(restored, restored.later("1h").work_off()) == ["2027-03-10T04:00Z"]


def test_a_one_off_is_not_made_up_for_at_its_next_slot(world, restore):
    world.sync(HOURLY.replace("misfire: all", "max_runs: 1"))
    restored = restore()("3h")
    assert restored.work_off() == restored.later("1h").work_off() == []
    assert restored.ranges("job") == [("2027-03-10T01:00Z", "2027-03-10T01:00Z", 1, "unknown")]


@pytest.mark.parametrize(("after", "state"), [("10m", "succeeded"), ("2h", "cancelled")])
def test_a_retry_stays_unless_it_came_due(world, restore, after, state):
    world.sync("jobs: {job: {command: 'true', retry: {times: 2, delay: 1h}}}")
    trigger(world.session, "job")
    world.work_off(code=1)
    restored = restore()("1m")
    restored.sync()
    restored.later(after).work_off()
    restored.later("3h").work_off()
    assert restored.run(1).state == state


def test_a_run_that_was_going_gets_no_retry_and_no_hook(world, restore):
    world.sync("jobs: {job: {command: 'true', retry: 2, on_retry: 'true'}}")
    trigger(world.session, "job")
    world.step()
    restored = restore()("1s")
    assert restored.work_off() == restored.later("1d").work_off() == []
    assert (restored.run(1).state, restored.run(1).reason) == ("cancelled", "restored")


def test_no_id_is_issued_again_by_any_restore_of_one_backup(world, restore):
    world.sync(HOURLY)
    put_back = restore()
    ids = [trigger(each.session, "job").runs[0].id for each in (world, put_back("1s"), put_back("1m"))]
    assert ids == [1, 1_001_001, 1_060_001]


def test_each_target_is_told_once_by_the_first_runner(world, restore):
    world.sync("""
        defaults: {notify: {command: cat}}
        schedules:
          a: {every: hour, command: "true"}
          b: {every: hour, command: "true"}
          c: {every: hour, command: "true", notify: {command: tee}}
    """)
    restored = restore()("3h")
    restored.sync()
    assert restored.events("state.restored") == []
    for _ in range(2):
        restored.work_off()
        restored.stop_runner()
    assert len(restored.events("state.restored")) == 1
    assert [alert.kind for alert in alerts.TABLE.select(restored.db, "")] == ["restored"] * 2


def test_what_gaps_prints_runs_it_when_pasted(recur, tmp_path):
    recur.sync_before_boot("""
        schedules:
          tick: {every: 1s, command: echo >> ticks}
          boot: {cron: "@reboot", command: echo >> boots}
    """)
    recur("backup", file := tmp_path / "backup.db")
    eventually(lambda: recur.json("gaps", "tick"), what="a slot to come due")
    recur.env["RECUR_DB"] = shutil.copy(file, str(tmp_path / "restored.db"))
    assert "restored from a backup" in recur("run", "--once").stdout
    assert not (tmp_path / "ticks").exists()
    assert not (tmp_path / "boots").exists()

    recur("pause", "tick")
    boot, tick = recur.json("gaps")[:2]
    assert (boot["reason"], tick["reason"]) == ("cancelled", "unknown")
    why = recur.json("why", "tick", tick["first"])
    assert (why["fate"], why["command"].split()[-1]) == ("unknown", "--force")
    for gap in (boot, tick):
        recur(*shlex.split(gap["command"])[1:])
    recur("run", "--once")
    assert (tmp_path / "boots").read_text() == "\n"
    assert (tmp_path / "ticks").read_text() == "\n" * tick["count"]


def test_a_runner_that_was_up_at_the_backup_is_not_taken_for_one_that_died(world, restore):
    world.sync(HOURLY)
    world.step()
    restored = restore()("1h")
    pause(restored.session, Selector(("job",)))
    assert (runners.unstopped(restored.db), runners.last_stopped(restored.db).stopped) == ([], world.now)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("is_in_backup", [True, False])
def test_a_runner_under_which_a_backup_is_put_back_is_still_up(world, tmp_path, is_in_backup):
    world.sync(HOURLY)
    if is_in_backup:
        world.step()
    with open_state(backup(world.db, str(tmp_path / "backup.db"))) as copy:
        world.step()
        copy.connection.backup(world.db.connection)
    world.later("1m").step()
    assert world.events("state.restored")
    with pytest.raises(Refused, match="is up"):
        copy_state(world.db, str(tmp_path / "copy.db"))


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_runner_that_copy_state_could_not_see_starts_nothing_in_the_original(world, tmp_path):
    world.sync(HOURLY)
    world.step()
    runners.mark_ended(world.db, [world.runner])
    copy_state(world.db, str(tmp_path / "copy.db"))
    with pytest.raises(Refused, match="goes on there"):
        world.later("1h").step()


def test_no_token_comes_back_with_a_backup(world, restore):
    world.sync("jobs: {job: {command: 'true', notify: {command: cat}}}")
    secrets = [create_token(world.session, name)[1] for name in ("leaked", "shop")]
    put_back = restore()
    assert all(token_with_secret(world.db, secret) for secret in secrets)
    revoke_token(world.session, "leaked")
    restored = put_back("1h")
    assert not any(token_with_secret(restored.db, secret) for secret in secrets)
    _, fresh = create_token(restored.session, "shop")
    restored.work_off()
    assert token_with_secret(restored.db, fresh).name == "shop"
    [alert] = alerts.TABLE.select(restored.db, "")
    assert "The state had leaked. To replace one" in alert.body
