import pytest

from recur.actions import reschedule
from recur.actions.pause import pause, resume
from recur.actions.runs import cancel_run
from recur.actions.schedules import cancel_series, restart
from recur.actions.state import release_runner
from recur.engine import heartbeats, retention
from recur.errors import Invalid, NotFound
from recur.model.event import Actor
from recur.queries.explain import explain
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.render.explain import ExplanationText, explanation_record
from recur.render.json import status_record
from recur.rules import misfire
from tests.queries.histories import day, hourly, provided, run_hours, stop_runner


def told(world, time=None, name="roll"):
    explanation = explain(world.db, name, time and (time if "T" in time else day(time)))
    text = ExplanationText(explanation)
    return (
        explanation.outcome.fate,
        str(text).replace("2027-03-10 ", "").replace(" UTC", ""),
        text.command,
    )


def repair_of(hour):
    return f"recur backfill roll --from 2027-03-10T{hour}:00:00Z --to 2027-03-10T{hour}:00:01Z"


def test_a_success_and_what_comes_next(world):
    hourly(world)
    world.at(day("01:00")).step()
    world.later("90s").end()
    assert told(world) == (
        "succeeded",
        "The slot of 01:00 ran. Run 1 started on test at 01:00, and succeeded after 1m30s. "
        "Next run: 02:00, in 58m30s.",
        None,
    )


def test_a_failure_with_the_end_of_its_output(world):
    hourly(world, "env: {TOKEN: hunter2hunter2}")
    run_hours(world, 1, code=3, output=b"denied: hunter2hunter2\n")
    answer = vars(explanation_record(explain(world.db, "roll", day("01:00"))))
    assert (answer["fate"], answer["run"].id, answer["command"]) == ("failed", 1, "recur requeue 1")
    assert answer["output"] == "denied: ${TOKEN}"
    assert "failed within a second (exit 3)" in answer["explanation"]


@pytest.mark.parametrize(
    ("keys", "time", "kind", "words", "command"),
    [
        ("", "01:00", "running", "Run 1 started on test at 01:00, 1h ago.", None),
        ("", "02:00", "skipped", "Run 2 was skipped: run 1 had not ended.", None),
        ("overlap: queue", "02:00", "pending", "waits for the lock 'roll', behind run 1.", None),
        ("overlap: replace", "01:00", "running", "It has been asked to stop.", None),
        ("", "03:00", "upcoming", "The slot of 03:00 is still to come, in 1h.", None),
        ("max_runs: 3", "09:00", "upcoming", "max_runs allows 2 more runs.", None),
        ("", "01:20", "running", "01:20 is not a slot of roll. The nearest are 01:00 and 02:00.", None),
        (
            "",
            "00:30",
            "before",
            "The next one is 01:00. roll has no earlier slot: it was added at 00:00:30.",
            None,
        ),
        ("", "00:00", "before", "Nothing ran for 00:00, which is before roll was added", repair_of("00")),
    ],
)
def test_while_the_first_run_goes_on(world, keys, time, kind, words, command):
    hourly(world, f"timeout: 1d, {keys}")  # without one, it would be hung
    world.at(day("01:00")).step()
    world.at(day("02:00")).step()
    heartbeats.beat(world.db, world.runner)
    answer = told(world, time)
    assert (answer[0], answer[2]) == (kind, command)
    assert words in answer[1]


@pytest.mark.parametrize(
    ("keys", "kind", "words", "command"),
    [
        ("misfire: skip", "missed", "It is one of 4 such slots, from 02:00 to 05:00.", repair_of("02")),
        ("max_age: 1h", "expired", "older than max_age", repair_of("02")),
        ("misfire: all, max_backlog: 1, overflow: drop-oldest", "overflow", "max_backlog", repair_of("02")),
        (
            "",
            "coalesced",
            "Run 2, for 05:00, stands for it. Run 2 started on test at 05:30, and failed",
            "recur requeue 2",
        ),
    ],
)
def test_after_downtime(world, keys, kind, words, command):
    hourly(world, keys)
    run_hours(world, 1)
    stop_runner(world)
    world.at(day("05:30")).work_off(code=1)
    answer = told(world, "02:00")
    assert (answer[0], answer[2]) == (kind, command)
    assert words in answer[1] and "missed while no runner was up from 01:00 to 05:30" in answer[1]


def test_waiting_for_a_retry_a_pause_and_a_runner(world):
    hourly(world, "retry: {times: 1, delay: 5m}")
    run_hours(world, 1, code=2)
    assert "Attempt 1 of run 1 failed (exit 2). It will be tried again at 01:05, in 5m." in told(world)[1]
    stop_runner(world.later("10m"))
    assert "but no runner is up" in told(world)[1] and told(world)[2] == "recur run"
    pause(world.session, Selector(("roll",)), reason="disk swap")
    assert "is held: roll was paused by operator@test at 01:10 (disk swap)." in told(world)[1]
    assert told(world)[2] == "recur resume roll"


def test_waiting_for_room_in_a_queue(world):
    world.sync("""
        queues: {heavy: 1}
        defaults: {queue: heavy}
        schedules:
          first: {every: hour, command: 'true'}
          second: {every: hour, command: 'true'}
    """)
    world.at(day("01:00")).step()
    [waiting] = [run for run in world.runs() if run.state == "pending"]
    assert (
        "waits for room in the queue heavy, which allows 1 run at a time"
        in told(world, name=waiting.schedule)[1]
    )


def test_owed_slots(world):
    hourly(world, "misfire: all, max_backlog: 3")
    world.at(day("04:30"))
    assert told(world, "02:00")[::2] == ("owed", "recur run")
    world.step()
    assert "still owed: roll halted at 04:30" in told(world, "02:00")[1]
    resume(world.session, Selector(("roll",)))
    world.step()
    assert (
        "in a backlog, which moves on when run 2 starts. Run 2 waits for the lock" in told(world, "04:00")[1]
    )


def test_jitter(world):
    hourly(world, "jitter: 30m")
    world.at(day("01:00")).step()
    assert "has not run yet. Jitter puts it at 01:" in told(world)[1]


def test_a_broken_schedule(world):
    hourly(world)
    run_hours(world, 1)
    world.db.execute("UPDATE schedules SET timing = 'nonsense'")
    world.at(day("03:30"))
    assert told(world, "01:00")[0] == "succeeded"
    assert told(world, "03:00")[::2] == ("owed", "recur sync")
    assert "Its slots after 02:00 are not known until it is repaired." in told(world, "03:00")[1]


def test_a_providers_slots_are_known_only_as_far_as_it_was_asked(world):
    provided(world, "misfire: skip")
    world.at(day("03:30")).step()
    assert told(world, "02:00")[::2] == ("missed", repair_of("02"))
    assert "Its slots after 04:00 are not known until its provider is asked." in told(world, "06:00")[1]


def test_who_paused_and_who_discarded(world):
    hourly(world)
    pause(world.at(day("01:30")).session, Selector(("roll",)), reason="audit")
    resume(world.at(day("03:30")).another_session("bo@test"), Selector(("roll",)), skip=True)
    assert (
        "It was discarded by bo@test, with `recur resume --skip`, at 03:30. "
        "It had come due while it was paused by operator@test (audit) from 01:30 to 03:30."
    ) in told(world, "02:00")[1]
    assert "It had come due while no runner was up." in told(world, "01:00")[1]


def test_a_skipped_slot_before_and_after_its_time(world):
    hourly(world)
    reschedule.skip(world.session, "roll")
    assert "will not run" in told(world, "01:00")[1] and told(world, "01:00")[2] is None
    world.at(day("01:30"))
    assert "did not run" in told(world, "01:00")[1] and told(world, "01:00")[2] == repair_of("01")


def test_who_cancelled_a_run(world):
    hourly(world)
    world.at(day("01:00")).step()
    cancel_run(world.later("1m").another_session("bo@test"), 1)
    world.later("1m").end(code=143, ending="stopped")
    assert "ran, and was stopped. Run 1 was cancelled by bo@test at 01:02." in told(world)[1]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "its calendar excludes it (a Saturday). The nearest are 2027-03-12 09:00 and 2027-03-15 09:00."),
        ("shift: next", "(a Saturday; shifted to Monday 2027-03-15)"),
    ],
)
def test_a_day_that_the_calendar_excludes(world, keys, words):
    world.sync(f"schedules: {{roll: {{cron: 0 9 * * *, exclude: [sat, sun], command: 'true', {keys}}}}}")
    world.at("2027-03-14T12:00Z").work_off()
    assert words in told(world, "2027-03-13T09:00")[1]
    assert told(world)[1].startswith("Its calendar excludes 2027-03-14 09:00 (a Sunday")


def test_a_slot_of_todays_timing_from_before_it_held(world):
    hourly(world)
    run_hours(world, 1, 2)
    reschedule.reschedule(world.session, "roll", {"cron": "30 * * * *"})
    assert (
        "Today's timing would give it, but holds only since 02:00. The slot of 01:00 ran."
        in told(world, "01:30")[1]
    )


def test_an_earlier_series(world):
    hourly(world)
    run_hours(world, 1, code=1)
    cancel_series(world.at(day("01:10")).session, "roll")
    restart(world.at(day("04:30")).session, "roll")
    kind, words, command = told(world, "03:00")
    assert (kind, command) == ("failed", None)
    assert "The nearest are 01:00 and 05:00. roll was cancelled at 01:10." in words
    assert "since its series was cancelled. That was in series 1; series 2 began at 04:30." in words


def test_pruned_history(world):
    world.sync("keep: 1d\nschedules: {roll: {every: hour, command: 'true'}}")
    run_hours(world, *range(1, 24))
    list(retention.prune(world.later("2d").db, Actor.runner("test")))
    assert told(world, "02:00") == (
        "pruned",
        "The record of the slot of 02:00 is gone. History is kept for 1d, and is pruned through 03:00.",
        None,
    )
    assert (told(world, "03:30")[0], told(world, "04:00")[0]) == ("pruned", "succeeded")


def test_a_run_on_a_silent_host(world):
    if not world.db.shared:
        pytest.skip("only a shared state has other hosts")
    hourly(world)
    world.at(day("01:00")).step()
    world.db.execute("UPDATE runners SET id = 'far'")
    world.db.execute("UPDATE attempts SET runner = 'far'")
    _, words, command = told(world.later("5m"))
    assert "test has been silent since 01:00" in words and command == "recur runners --release far"
    release_runner(world.session, "far")
    _, words, command = told(world)
    assert "Its true end is unknown" in words and command == "recur requeue 1"


def test_a_fault_in_recur_is_named_and_tried_again(world, monkeypatch):
    hourly(world)
    monkeypatch.setattr(misfire, "decide", None)
    world.at(day("01:00")).step()
    kind, words, _ = told(world)
    assert kind == "owed" and "a fault in recur" in words and "it is tried again at 01:01" in words
    [trouble] = status_record(world.session, status(world.db)).trouble
    assert trouble.kind == "internal" and "TypeError" in trouble.cause and "again" in trouble.fix


def test_bad_input(world):
    hourly(world)
    with pytest.raises(NotFound, match="did you mean roll"):
        explain(world.db, "rol")
    with pytest.raises(Invalid, match="not a time"):
        explain(world.db, "roll", "teatime")
