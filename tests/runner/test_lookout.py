"""If a schedule's work is not getting done, the probe fails and `notify` hears, once, and then of its end."""

import math
import time

import holidays
import pytest

from recur.actions.dismiss import dismiss
from recur.actions.runs import cancel_run, requeue, trigger
from recur.actions.schedules import cancel_series, restart
from recur.actions.sync import sync_for_runner
from recur.errors import Refused
from recur.model.event import Actor
from recur.queries.explain import explain
from recur.queries.metrics import samples
from recur.queries.selector import Selector
from recur.queries.status import StatusGroup, status, status_page
from recur.render.blocks import Screen, plain_lines
from recur.render.explain import ExplanationText
from recur.render.json import status_record
from recur.render.status import status_blocks
from recur.runner.lookout import Lookout, look
from recur.store import alerts, attempts
from tests.support.world import backfill

NOTIFY = "defaults: {notify: {command: 'true'}}\n"
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def wait(world, duration, times=1):
    for _ in range(times):
        world.later(duration).step()
        with world.db.writing():
            world.db.execute("UPDATE runners SET seen = ?", [world.now])
        look(world.db, Actor.runner("test"))


def trouble(world):
    return [
        (each.kind, each.cause, each.fix) for each in status_record(world.session, status(world.db)).trouble
    ]


def kinds(world):
    return [kind for kind, _, _ in trouble(world)]


def titles(world):
    return [alert.title for alert in alerts.TABLE.select(world.db, "ORDER BY id")]


def test_a_hung_run_is_seen_everywhere_and_told_once(world):
    world.sync(NOTIFY + "schedules: {a: {every: 2s, command: sleep 3000}}")
    wait(world, "2s", 3)
    assert trouble(world) == []
    wait(world, "2s", 5)
    assert trouble(world) == [("hung", "run 1 has been running for 14s", "recur cancel 1")]
    assert titles(world) == ["a is hung"]
    [alert] = alerts.TABLE.select(world.db, "")
    assert (alert.kind, alert.run) == ("hung", 1) and alert.body.endswith("recur cancel 1")
    assert ExplanationText(explain(world.db, "a")).command == "recur cancel 1"
    assert {"schedule": "a", "kind": "hung"} in [sample.labels for sample in samples(world.db)]
    assert status_page(world.db, size=1).counts[StatusGroup.TROUBLE] == 1
    assert "running 14s" in "\n".join(plain_lines(status_blocks(Screen(), status(world.db), None)))

    cancel_run(world.session, 1)
    world.end(ending="stopped")
    wait(world, "1s", 2)
    assert trouble(world) == [] and titles(world) == ["a is hung", "a is no longer hung"]


@on_sqlite
@pytest.mark.parametrize(
    ("keys", "step", "steps_until_hung"),
    [
        ("every: 1m, overlap: queue", "1m", 3),
        ("every: 1m, overlap: concurrent", "1m", 3),
        ("every: 1m, overlap: replace", "1m", 3),
        ("every: 1m, misfire: all", "1m", 3),
        ("every: 40m", "20m", 3),
        ("every: 7d", "6h", 4),
        ("every: 1m, timeout: 30d", "1d", None),
    ],
)
def test_when_a_run_is_hung(world, keys, step, steps_until_hung):
    world.sync(f"schedules: {{a: {{{keys}, command: x}}}}")
    world.now = world.schedule("a").next_run
    world.step()
    seen = []
    for _ in range(steps_until_hung or 2):
        wait(world, step)
        if stopped := [start for key, start in world.going.items() if key in world.stops]:
            world.end(*stopped, ending="stopped")
        seen.append("hung" in kinds(world))
    assert seen == [*[False] * (len(seen) - 1), bool(steps_until_hung)]


def test_a_job_that_is_always_slow_is_hung_only_at_twice_its_longest(world):
    world.sync("schedules: {a: {every: 1m, command: x}}")
    wait(world, "30s")
    world.later("10m").end()
    wait(world, "1m", 19)
    assert trouble(world) == []
    wait(world, "1m", 2)
    assert "recent successes took at most 10m" in trouble(world)[0][1]


@on_sqlite
def test_a_lasting_problem_is_recalled_daily_and_a_look_between_writes_nothing(world):
    world.sync(NOTIFY + "schedules: {a: {every: 6h, command: x}}")
    wait(world, "6h", 7)
    assert titles(world) == ["a is hung", "a is hung, after 1d"]
    written = world.db.value("SELECT total_changes()")
    assert look(world.db, Actor.runner("test")).has_problems
    assert world.db.value("SELECT total_changes()") == written


@pytest.mark.parametrize(
    ("head", "keys", "cause"),
    [
        ("concurrency: 1", "", "run 2 has waited 1h for room in the queue default"),
        ("", "lock: db", "run 2 has waited 1h for the lock 'db', behind run 1 (of hog)"),
    ],
)
def test_an_hour_first_in_line(world, head, keys, cause):
    jobs = f"jobs: {{hog: {{command: x, timeout: 9h, {keys}}}}}"
    world.sync(f"{head}\n{NOTIFY}{jobs}\nschedules: {{a: {{every: 7d, command: x, {keys}}}}}")
    trigger(world.session, "hog")
    world.step()
    trigger(world.session, "a")
    wait(world, "59m")
    assert trouble(world) == []
    wait(world, "1m")
    assert [each[:2] for each in trouble(world)] == [("starved", cause)]
    assert status_page(world.db, size=1).counts[StatusGroup.TROUBLE] == 1
    world.end()
    wait(world, "1s")
    assert trouble(world) == [] and titles(world) == ["a is starved", "a is no longer starved"]


@on_sqlite
def test_a_backfill_and_a_wait_behind_its_own_run_are_not_starved(world):
    world.sync(
        "concurrency: 1\nschedules: {a: {every: day, command: x, timeout: 9h}, b: {every: day, command: x}}"
    )
    trigger(world.session, "a")
    world.step()
    trigger(world.session, "a")
    backfill(world.session, "b", "2027-03-01", "2027-03-05")
    wait(world, "2h")
    assert trouble(world) == []


def test_every_slot_skipped_behind_another_schedule(world):
    hog = "jobs: {hog: {command: x, timeout: 9h, lock: db}}"
    world.sync(f"{NOTIFY}{hog}\nschedules: {{a: {{every: 30m, command: x, lock: db, overlap: skip}}}}")
    trigger(world.session, "hog")
    world.step()
    wait(world, "30m", 2)
    assert trouble(world) == []
    wait(world, "30m")
    [(kind, cause, fix)] = trouble(world)
    assert (kind, cause) == (
        "starved",
        "nothing has run for 1h: run 4, like 2 before it, was skipped behind run 1",
    )
    assert fix.startswith("recur requeue 4;")
    assert status_page(world.db, size=1).counts[StatusGroup.TROUBLE] == 1
    world.end()
    requeue(world.session, [4])
    world.work_off()
    wait(world, "1s")
    assert trouble(world) == [] and titles(world) == ["a is starved", "a is no longer starved"]


@on_sqlite
def test_one_skipped_slot_is_trouble_after_a_day_with_no_other(world):
    hog = "jobs: {hog: {command: x, timeout: 9h, lock: db}}"
    world.sync(f"{hog}\nschedules: {{a: {{cron: '0 1 10 * *', command: x, lock: db, overlap: skip}}}}")
    trigger(world.session, "hog")
    world.step()
    world.at("2027-03-10T01:00Z").step()
    world.end()
    wait(world, "23h")
    assert trouble(world) == []
    wait(world, "1h")
    assert kinds(world) == ["starved"]


@on_sqlite
def test_slots_skipped_behind_its_own_slow_run_are_no_trouble(world):
    world.sync("schedules: {a: {every: 30m, command: x, timeout: 9h, overlap: skip}}")
    wait(world, "30m", 8)
    assert trouble(world) == []
    world.end()
    wait(world, "1s")
    assert trouble(world) == []


@pytest.mark.parametrize(("every", "quiet_hours"), [("1h", 1), ("7d", 24)])
def test_a_run_that_retries_on_and_on(world, every, quiet_hours):
    retry = "retry: {times: 100, delay: 1h}"
    world.sync(f"{NOTIFY}schedules: {{a: {{every: {every}, command: x, {retry}}}}}")
    trigger(world.session, "a")
    world.work_off(code=1)
    wait(world, f"{quiet_hours * 60 - 1}m")
    assert trouble(world) == []
    world.end(code=1)
    wait(world, "1m")
    [(kind, cause, fix)] = trouble(world)
    assert (kind, fix) == ("retrying", "recur logs 1") and cause.startswith("run 1 has failed")
    world.end()
    world.later("1h").work_off()
    wait(world, "1s")
    assert trouble(world) == [] and titles(world) == ["a keeps retrying", "a is no longer retrying"]


@on_sqlite
def test_a_wait_for_a_condition_starves_nobody_for_a_day(world):
    waits = "waits: {command: x, lock: db, only_if: {command: y, wait: 3d, poll: 1h}}"
    world.sync(f"jobs: {{{waits}, behind: {{command: x, lock: db}}}}")
    trigger(world.session, "waits")
    world.work_off(code=1)
    trigger(world.session, "behind")
    for _ in range(24):
        assert trouble(world) == []
        wait(world, "1h")
        world.end(code=1)
    assert [cause for _, cause, _ in trouble(world)] == [
        "behind: run 2 has waited 1d for the lock 'db', behind run 1 (of waits)"
    ]


@on_sqlite
def test_a_runners_every_look_at_a_small_state_finds_a_wrong_clock(world, monkeypatch):
    world.sync("schedules: {a: {every: day, command: x}}")
    lookout = Lookout(world.db, Actor.runner("test"))
    assert lookout.after_step([], set()) == []
    world.db.execute("UPDATE schedules SET updated_at = updated_at + 9999")
    a_minute_on = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: a_minute_on)
    assert [event.data for event in lookout.after_step([], set())] == [{"trouble": "clock"}]


def test_a_failed_hook_is_trouble_until_it_succeeds_or_is_dismissed(world):
    world.sync(NOTIFY + "schedules: {a: {every: 1m, command: x, on_success: y}}")

    def run_with_hook(code):
        wait(world, "1m")
        world.end()
        world.end(code=code, output=b"first\nno route\n")

    run_with_hook(7)
    run_with_hook(7)
    cause = "the on_success hook of run 2 failed (exit 7); 2 in a row; last output: no route"
    assert trouble(world) == [("hook", cause, "recur dismiss a")]
    run_with_hook(0)
    assert trouble(world) == []
    assert titles(world) == ["a's on_success hook failed", "a's on_success hook recovered"]

    run_with_hook(7)
    assert dismiss(world.session, "a") == 1 and trouble(world) == []
    with pytest.raises(Refused, match="no failed hook"):
        dismiss(world.session, "a")
    run_with_hook(7)
    world.sync("schedules: {a: {every: 1m, command: x}}")
    assert trouble(world) == []


def test_a_failed_run_with_no_schedule(world):
    world.sync(NOTIFY + "jobs: {j: {command: x}}\nschedules: {a: {every: day, command: x}}")
    for _ in range(2):
        trigger(world.session, "j")
        world.work_off(code=3, output=b"oops\n")
    cause = "j: run 2 failed (exit 3); 2 in a row; last output: oops"
    assert trouble(world) == [("failing", cause, "recur logs 2; recur requeue 2")]
    assert {"kind": "failing"} in [sample.labels for sample in samples(world.db)]
    assert status(world.db, Selector(("a",))).is_healthy
    requeue(world.session, [2])
    world.work_off()
    assert trouble(world) == [] and titles(world) == ["j failed", "j recovered"]


def test_a_failure_gives_its_signal_and_its_last_line(world):
    world.sync("schedules: {a: {every: 1m, command: x}}")
    world.later("1m").work_off(ending="signal", output=b"noise\n" * 999 + b"disk full\n\n")
    assert trouble(world)[0][1] == "run 1 failed (killed by a signal); last output: disk full"
    assert "  last output: disk full" in plain_lines(status_blocks(Screen(), status(world.db), None))


@on_sqlite
def test_a_cancelled_schedule_is_overdue_while_the_file_expects_a_success(world):
    file = NOTIFY + "schedules: {a: {every: day, command: x, expect_success_every: 6s}}"
    world.sync(file)
    cancel_series(world.session, "a")
    wait(world, "7s", 2)
    assert [(kind, fix) for kind, _, fix in trouble(world)] == [("overdue", "recur restart a")]
    assert titles(world) == ["a has had no success in 6s"]
    world.sync(file.replace(", expect_success_every: 6s", ""))
    assert trouble(world) == []
    world.sync(file)
    restart(world.session, "a")
    assert trouble(world) == []


@on_sqlite
def test_a_cancelled_schedule_is_not_recalled_as_failing(world):
    world.sync(NOTIFY + "schedules: {a: {every: 1m, command: x}}")
    world.later("1m").work_off(code=1)
    cancel_series(world.session, "a")
    wait(world, "1d", 2)
    assert trouble(world) == [] and titles(world) == ["a failed"]


def outlive_sigkill(world):
    trigger(world.session, "a")
    [start] = world.step()
    attempts.put_survivor(world.db, start.ref.run, start.ref.key, 4242)


def refuse_a_sync(world):
    world.write("schedules: [")
    sync_for_runner(world.session, world.file)


def use_another_queue(world):
    world.arrive(queues=["other"])
    trigger(world.session, "a")


@pytest.mark.parametrize(
    ("keys", "cause", "kind"),
    [
        ("", outlive_sigkill, "unkillable"),
        ("", refuse_a_sync, "sync-refused"),
        ("", use_another_queue, "unserved"),
        ("", lambda world: world.db.execute("UPDATE schedules SET updated_at = updated_at + 9999"), "clock"),
        ("exclude: shut", lambda world: None, "holidays"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_trouble_is_told_once(world, keys, cause, kind):
    world.at(f"{holidays.country_holidays('LK').end_year}-12-01T01:00Z")
    world.sync(
        f"{NOTIFY}calendars: {{shut: {{holidays: LK}}}}\nschedules: {{a: {{every: day, command: x, {keys}}}}}"
    )
    cause(world)
    wait(world, "1m", 4)
    assert kinds(world) == [kind]
    assert [alert.kind for alert in alerts.TABLE.select(world.db, "")] == [kind]


@on_sqlite
def test_only_the_targets_that_work_hear_of_undelivered_alerts(world):
    world.sync(
        "schedules: {a: {every: 7d, command: x, notify: {command: down}}}\n"
        "jobs: {j: {command: x, notify: {command: up}}}"
    )
    trigger(world.session, "a")
    world.work_off(code=1)
    world.db.execute("UPDATE alerts SET error = 'exit 1', tries = 1")
    wait(world, "10m", 4)
    told = [
        (alert.address.target.command, alert.kind) for alert in alerts.TABLE.select(world.db, "ORDER BY id")
    ]
    assert told == [("down", "failed"), ("up", "alerts")]


@on_sqlite
def test_a_runner_looks_soon_only_if_something_may_be_wrong(world):
    lookout = Lookout(world.db, Actor.runner("test"))
    lookout.after_step([], set())
    assert lookout.seconds_to_next_look() == math.inf
    for going in ({"quick"}, set(), {"slow"}):
        lookout.after_step([], going)
        assert 5 < lookout.seconds_to_next_look() <= 60
    lookout.after_step([], {"slow"})
    assert lookout.seconds_to_next_look() <= 5
