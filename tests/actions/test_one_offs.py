import pytest

from recur.actions.one_offs import OneOff, book, cancel_by_key, cancel_selected
from recur.actions.pause import pause, resume
from recur.actions.runs import end_runs, requeue, trigger
from recur.engine import admission, retention, step
from recur.errors import Invalid, NotFound, Refused
from recur.model.restoration import Restoration
from recur.queries import history, invariants
from recur.queries.events import EventFilter, list_events
from recur.queries.metrics import samples
from recur.queries.selector import Selector
from recur.queries.status import status
from recur.store import meta, runs
from recur.store.unit_of_work import unit_of_work
from tests.support.world import short, told

FILE = """
    concurrency: 3
    keep: 1d
    queues: {slow: 1}
    defaults: {timezone: europe/rome}
    jobs:
      mail: {call: "app:mail", labels: {team: post}}
      brief: {command: "true", max_age: 1h, notify: {command: cat}}
      quiet: {command: "true", blackout: "01:00-03:00"}
      locked: {command: "true", lock: db}
"""
HOURLY = "    schedules: {hourly: {job: mail, cron: '@hourly'}}"


@pytest.fixture
def ask(world):
    world.sync(FILE)

    def ask(job="mail", replacing=False, **fields):
        return book(world.session, [OneOff(job=job, **fields)], replacing=replacing).runs[0]

    yield ask
    assert invariants.violations(world.db) == []


def args_of(starts):
    return [start.job.args for start in starts]


def test_a_time_means_the_future_and_a_late_one_runs(world, ask):
    times = {"00:30": "2027-03-10T23:30Z", "tuesday": "2027-03-15T23:00Z", "2h": "2027-03-10T02:00:30Z"}
    assert {text: short(ask(at=text, args=[text]).slot) for text in times} == times
    assert world.step() == []
    assert history.get_run(world.db, 1).waiting.kind == "time"
    assert args_of(world.later("2h").work_off()) == [["2h"]]
    assert args_of(world.later("300d").work_off()) == [["00:30"], ["tuesday"]]


def test_one_past_max_age_is_skipped_and_told_of(world, ask):
    late, in_time = ask("brief", at="1h"), ask("brief", at="2h", args=[1])
    assert args_of(world.later("3h").work_off()) == [["1"]]
    assert [world.run(run.id).reason for run in (late, in_time)] == ["expired", None]
    assert f"requeue {late.id}" in world.db.value("SELECT body FROM alerts WHERE kind = 'missed'")
    requeue(world.session, [late.id])
    assert [start.ref.run for start in world.work_off()] == [late.id]


def test_a_key_names_one_run_of_its_job(world, ask):
    first = ask(key="k", at="1h", args=[1], labels={"tenant": 1})
    again = book(world.session, [OneOff(job="mail", key="k", at="5h")])
    assert again.runs == [first] and "already has that key" in told(world, again)
    other = ask("locked", key="k", at="9d")
    with pytest.raises(Refused, match="name the job"):
        cancel_by_key(world.session, "k")
    assert cancel_by_key(world.session, "k", "locked").runs[0].id == other.id
    assert cancel_by_key(world.session, "k").runs[0].state == "cancelled"

    moved = ask(key="k", at="2h", args=[2], labels={"tenant": 2}, replacing=True)
    assert (moved.id, moved.state) == (first.id, "pending")
    labelled = [history.history(world.db, Selector((), {"tenant": n})).runs for n in "12"]
    assert [[run.id for run in each] for each in labelled] == [[], [first.id]]
    assert world.later("1h").step() == []
    assert args_of(world.later("1h").work_off()) == [[2]]
    assert ask(key="k").state == "succeeded"
    with pytest.raises(Refused, match="already started"):
        ask(key="k", at="1h", replacing=True)


def test_a_list_is_booked_as_if_in_turn_and_all_or_none(world, ask):
    asked = [OneOff(job="mail", key=key, args=[n]) for n, key in enumerate(["a", None, "a", None])]
    assert [(run.id, run.args) for run in book(world.session, asked).runs] == [
        (1, [0]),
        (2, [1]),
        (1, [0]),
        (3, [3]),
    ]
    assert [run.args for run in book(world.session, asked[::2], replacing=True).runs] == [[2], [2]]
    for fields, error in [
        ({"job": "nope"}, NotFound),
        ({"job": "brief", "args": {"a": 1}}, Invalid),
        ({"job": "mail", "key": "a\0"}, Invalid),
        ({"job": "mail", "at": "1901-01-01"}, Invalid),
        ({"job": "mail", "labels": {"a b": 1}}, Invalid),
    ]:
        with pytest.raises(error):
            book(world.session, [OneOff(job="mail"), OneOff(**fields)])
    assert len(world.runs()) == 3


def test_only_the_same_work_or_a_named_lock_waits(world, ask):
    for job, n in [("mail", 1), ("mail", 1), ("locked", 1), ("locked", 2), ("mail", 2)]:
        ask(job, args=[n])
    assert [start.ref.run for start in world.step()] == [1, 3, 5]
    assert sorted(start.ref.run for start in world.end()) == [2, 4]


def test_one_to_come_holds_no_lock_even_when_requeued(world, ask):
    world.sync(FILE + HOURLY)
    run = ask(at="9d", key="k")
    cancel_by_key(world.session, "k")
    requeue(world.session, [run.id])
    assert [start.variables["RECUR_SCHEDULE"] for start in world.later("1h").work_off()] == ["hourly"]
    assert world.run(run.id).is_booked


def test_a_backlog_is_let_in_as_there_is_room_and_a_slot_does_not_wait_for_it(world, ask):
    world.sync(FILE + HOURLY)
    book(world.session, [OneOff(job="mail", args=[n]) for n in range(20)])
    world.step()
    assert len(runs.unfinished(world.db)) == 3
    assert world.later("1h").step() == []
    assert world.later("1s").end()[0].variables["RECUR_SCHEDULE"] == "hourly"
    world.work_off()
    assert {run.state for run in world.runs()} == {"succeeded"}


def test_a_long_line_for_one_lock_stays_booked_and_in_order_and_delays_no_other(world, ask):
    world.sync(FILE.replace("concurrency: 3", "concurrency: 20"))
    line = book(world.session, [OneOff(job="locked")] * (admission.LONGEST_LINE + 50)).runs
    other = ask(args=[1])
    assert [start.ref.run for start in world.step()] == [line[0].id, other.id]
    assert len(runs.unfinished(world.db)) <= admission.LONGEST_LINE + 20
    in_line = [run.id for run in line[1:95]]
    with unit_of_work(world.db, world.session.actor) as work:
        end_runs(work, list(runs.by_id(world.db, in_line).values()))
    last = ask("locked")
    assert [start.ref.run for start in world.work_off()] == [run.id for run in (*line[95:], last)]


def test_they_follow_their_job_and_keep_it(world, ask):
    ask(at="1h")
    trigger(world.session, "mail")
    world.sync(FILE.replace("labels: {team: post}", "queue: slow"))
    assert [run.queue for run in world.runs()] == ["slow", "slow"]
    world.sync(FILE.replace("mail: ", "other: "), force=True)
    assert any("pending one-offs use it" in warning for warning in world.warnings)
    assert [start.job.call for start in world.later("1h").work_off()] == ["app:mail"] * 2


def test_one_that_no_runner_lets_in_is_trouble(world, ask):
    ask(at="1h")
    for delay, queue, kinds in [
        ("30m", "slow", []),
        ("31m", "slow", ["unserved"]),
        ("1m", "default", []),
        ("1h", "default", ["starved"]),
        ("1m", "slow", ["unserved"]),
    ]:
        world.later(delay).arrive(queues=[queue])
        assert [problem.kind for problem in status(world.db).problems] == kinds
        world.stop_runner()


def test_a_restored_backup_runs_none_that_may_have_run(world, ask):
    passed, to_come = ask(at="1h"), ask(at="3h")
    with world.db.writing():
        meta.RESTORATION.put(world.db, Restoration(backed_up_at=world.now))
    assert world.later("2h").step() == []
    assert world.run(passed.id).reason == "restored"
    assert [start.ref.run for start in world.later("1h").work_off()] == [to_come.id]


def test_a_schedule_with_its_own_job_lists_that_jobs_one_offs(world, ask):
    world.sync(FILE + "    schedules: {own: {every: day, command: 'true'}}")
    run = ask("own", args=[1])
    world.work_off()
    assert history.latest_run(world.db, "own").id == history.history(world.db, "own").runs[0].id == run.id


def test_labels_select_them(world, ask):
    ours, _ = ask(at="1h", labels={"tenant": 1}), ask(at="1h", labels={"tenant": 2})
    tenant = Selector((), {"tenant": "1", "team": "post"})
    [result] = cancel_selected(world.session, tenant)
    assert told(world, result) == "1 one-off cancelled."
    assert [run.state for run in world.runs()] == ["cancelled", "pending"]
    events = list_events(world.db, EventFilter(schedule=tenant))
    assert [(event.kind, event.run) for event in events] == [
        ("run.triggered", ours.id),
        ("run.cancelled", ours.id),
    ]


def test_those_that_ended_are_pruned_and_free_their_keys(world, ask):
    done = ask(key="k")
    world.work_off()
    book(world.session, [OneOff(job="mail", at="9d")] * retention.RUNS_SPARED)
    list(retention.prune(world.later("2d").db, world.session.actor))
    assert [run.state for run in world.runs()] == ["pending"] * retention.RUNS_SPARED
    assert ask(key="k").id > done.id


def test_a_pause_of_all_holds_one_offs_but_not_a_plain_trigger(world, ask):
    first, _ = ask("locked", args=[1]), ask("locked", args=[2])
    assert args_of(world.step()) == [["1"]]
    pause(world.session, Selector(), reason="maintenance")
    booked, expiring = ask(args=[3]), ask("brief")
    assert world.end() == [] and world.run(first.id).state == "succeeded"
    assert world.later("2h").step() == []
    assert history.get_run(world.db, booked.id).waiting.reason == "maintenance"
    assert not {problem.kind for problem in status(world.db).problems} & {"starved", "unserved"}
    assert status(world.db).pause_of_all.reason == "maintenance"
    trigger(world.session, "locked")
    assert len(world.work_off()) == 1

    resume(world.session, Selector(), skip=True)
    assert sorted(args_of(world.work_off()), key=str) == [["2"], [3]]
    assert world.run(expiring.id).reason == "expired"


@pytest.mark.parametrize("fields", [{"labels": {"tenant": 42}}, {"at": "2027-03-01"}, {}])
def test_a_pause_of_all_holds_any_one_off_that_was_let_in(world, ask, fields):
    _, second = ask("locked", **fields), ask("locked", **fields)
    assert len(world.step()) == 1 and not world.run(second.id).is_booked
    pause(world.session, Selector())
    assert history.get_run(world.db, second.id).waiting.kind == "paused"
    assert world.end() == []
    resume(world.session, Selector())
    assert [start.ref.run for start in world.step()] == [second.id]


def test_a_runner_wakes_for_one_offs_at_the_end_of_a_pause(world, ask):
    pause(world.session, Selector(), until="1h")
    ask(args=[1])
    assert step.step(world.db, world.arrive(), str).next_wake.retry == world.now + 3600
    assert len(world.later("1h").step()) == 1


def test_a_blackout_puts_a_one_off_off_until_its_end(world, ask):
    """It is from 00:00 to 02:00 UTC."""
    inside, late = ask("quiet", args=[1]), ask("quiet", args=[2], at=world.now - 3600)
    assert world.step() == []
    assert {short(world.run(run.id).ready_at) for run in (inside, late)} == {short(world.now + 7170)}
    assert len(world.at("2027-03-10T02:00:00Z").step()) == 2


def test_one_that_was_put_off_runs_when_the_blackout_is_removed(world, ask):
    ask("quiet")
    world.sync(FILE.replace(', blackout: "01:00-03:00"', ""))
    assert len(world.step()) == 1


def test_a_job_is_told_its_time_in_the_zone_in_which_that_was_read(world, ask):
    ask(at="2027-03-11 00:30")
    [start] = world.at("2027-03-10T23:30Z").step()
    assert start.variables["RECUR_SLOT"] == "2027-03-11T00:30:00+01:00"
    assert start.variables["RECUR_DATE"] == "2027-03-11"


@pytest.mark.parametrize(("until", "words"), [(None, "`recur resume --all`"), ("2h", "until 2027-03-10")])
def test_a_held_run_is_said_to_need_a_resume_only_if_it_does(world, ask, until, words):
    pause(world.session, Selector(), until=until)
    assert words in told(world, book(world.session, [OneOff(job="mail", key="k")]))


def test_status_finds_failed_ones_by_their_own_labels(world, ask):
    def troubles(*names, **labels):
        problems = status(world.db, Selector(names, labels)).problems
        return [(each.problem.failure.run, each.problem.others) for each in problems]

    first, second = (ask(args=[n], labels={"tenant": n}).id for n in (1, 2))
    ask(args=[3], at="1d", labels={"tenant": 3})
    world.work_off(code=1)
    assert troubles(tenant="1") == troubles("mail", tenant="1", team="post") == [(first, 0)]
    assert troubles("mail") == troubles(team="post") == [(second, 1)]
    assert troubles(tenant="3") == troubles("brief") == troubles("brief", tenant="1") == []
    with pytest.raises(NotFound):
        troubles(tenant="4")
    world.sync(FILE + "    schedules: {daily: {job: mail, every: day, labels: {tenant: 1}}}")
    assert troubles(tenant="1") == [(first, 0)]


def test_a_job_has_the_events_of_its_one_offs_and_its_edits(world, ask):
    book(world.session, [OneOff(job="mail", args=[n], at="1d") for n in range(3)])
    ask(labels={"tenant": 1})
    ask("locked", labels={"tenant": 1})
    world.work_off()

    def kinds(*names, **labels):
        return [event.kind for event in list_events(world.db, EventFilter(schedule=Selector(names, labels)))]

    of_one = ["run.triggered", "run.started", "run.succeeded"]
    assert kinds("mail") == ["job.added", "run.triggered", *of_one]
    assert kinds("mail", tenant="1") == of_one
    assert sorted(kinds(tenant="1")) == sorted(of_one * 2)


def test_metrics_count_those_that_are_due_up_to_a_limit(world, ask, monkeypatch):
    def pending():
        wanted = {"queue": "default", "state": "pending"}
        return next(sample.value for sample in samples(world.db) if sample.labels == wanted)

    book(world.session, [OneOff(job="mail", args=[n], at=f"{n}h") for n in range(1, 9)])
    world.later("5h")
    assert pending() == 5
    monkeypatch.setattr("recur.store.one_offs.MOST_COUNTED", 3)
    assert pending() == 3


def test_a_replacement_keeps_the_arguments_and_labels_that_it_does_not_give(world, ask):
    first = ask(key="k", at="1h", args=[1], labels={"tenant": 1})
    moved = ask(key="k", at="2h", replacing=True)
    assert (moved.args, moved.labels, moved.lock) == (first.args, first.labels, first.lock)
    assert history.get_one_off(world.db, "mail", "k").slot.timestamp() == first.slot + 3600
    cleared = ask(key="k", at="2h", args=[], labels={}, replacing=True)
    assert (cleared.args, cleared.labels, cleared.lock) == (None, {"team": "post"}, "mail")
    in_turn = [OneOff(job="mail", key="new", args=[5]), OneOff(job="mail", key="new", at="1h")]
    assert book(world.session, in_turn, replacing=True).runs[1].args == [5]
    assert history.get_one_off(world.db, "brief", "k") is history.get_one_off(world.db, "mail", "\0") is None


def test_it_is_told_of_in_the_zone_of_the_defaults(world, ask):
    booked = book(world.session, [OneOff(job="mail", key="k", at="09:00")])
    assert "2027-03-10 09:00 CET" in told(world, booked)
    cancel_by_key(world.session, "k")
    assert "--replace books it again" in told(world, book(world.session, [OneOff(job="mail", key="k")]))


def test_the_alert_of_a_failed_one_says_whose_it_is(world, ask):
    ask("brief", key="k", labels={"tenant": 9})
    world.work_off(code=1)
    assert "\nKey: k\nLabels: tenant=9\n" in world.db.value("SELECT body FROM alerts")
