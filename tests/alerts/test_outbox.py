"""Retries, order and leases."""

import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from recur.actions.dismiss import dismiss
from recur.actions.runs import trigger
from recur.actions.state import discard_undelivered
from recur.queries.status import status
from recur.render.problems import problem_cause
from recur.store import alerts
from tests.support.waiting import eventually


@pytest.fixture
def fail(world, receiver, other_receiver):
    """Fails the jobs that it is given. Only `elsewhere` tells the other receiver."""
    world.sync(f"""
        defaults: {{notify: "{receiver.url}/hook"}}
        jobs:
          a: {{command: "false"}}
          b: {{command: "false"}}
          elsewhere: {{command: "false", notify: "{other_receiver.url}"}}
    """)

    def fail(*names):
        for name in names:
            trigger(world.session, name)
            world.work_off(code=1)
            dismiss(world.session, name)  # so that its next failure is news too
        return world

    return fail


def troubles(world):
    return [
        problem_cause(problem, world.now) for problem in status(world.db).problems if problem.kind == "alerts"
    ]


def test_a_lone_alert_waits_two_seconds_for_company(world, fail, post, receiver):
    fail("a").later("1s")
    post.deliver()
    assert receiver.tried == []
    world.later("1s")
    post.deliver()
    assert receiver.titles() == ["a failed"]
    assert post.log == ['sent "a failed" to http://127.0.0.1/***']


def test_an_alert_is_retried_for_ever_and_none_overtakes_it(world, fail, post, receiver):
    receiver.manner = 503
    fail("a").later("2s")
    rests = []
    for _ in range(11):
        post.deliver()
        rests.append(world.db.value(alerts.EARLIEST_DUE) - world.now)
        world.now += rests[-1]
    assert rests == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300]
    assert troubles(world) == [
        "1 alert could not be delivered: http://127.0.0.1/***: HTTP 503 Service Unavailable"
    ]
    assert len(post.log) == 1

    world.later("400d")
    post.deliver()
    receiver.manner = 200
    fail("b").later("10s")
    post.deliver()
    assert receiver.accepted == []
    assert world.db.value(alerts.EARLIEST_DUE) == world.now + 290
    world.later("290s")
    post.deliver()
    assert receiver.titles() == ["a failed", "b failed"]
    assert "This alert is from 2027-03-10 00:00:30 UTC." in receiver.accepted[0].json["text"]
    assert troubles(world) == post.outbox() == []


@pytest.mark.parametrize("manner", ["hang", "dribble"])
def test_a_slow_receiver_delays_no_other(world, fail, post, receiver, other_receiver, manner):
    receiver.manner = manner
    fail("a").later("2s")
    eventually(lambda: post.step() and receiver.tried)
    fail("elsewhere").later("2s")
    eventually(lambda: post.step() and len(post.outbox()) == 1)
    assert other_receiver.titles() == ["elsewhere failed"]
    assert post.notifier.is_sending


def test_a_lease_keeps_other_notifiers_off_until_it_runs_out(world, fail, new_post, receiver):
    first, second = new_post(), new_post()
    receiver.manner = "hang"
    fail("a").later("2s")
    eventually(lambda: first.step() and receiver.tried)
    receiver.manner = 200
    fail("b").later("14s")
    second.deliver()
    assert receiver.accepted == []
    world.later("1s")
    second.deliver()
    assert receiver.titles() == ["a failed", "b failed"]

    fail("a")
    receiver.released.set()
    first.deliver()
    assert [(alert.title, alert.error) for alert in first.outbox()] == [("a failed", None)]


def test_a_lease_is_renewed_while_the_send_lasts(world, fail, new_post, receiver):
    post = new_post(renew_seconds=0.15)
    receiver.manner = "hang"
    fail("a").later("2s")
    eventually(lambda: post.step() and receiver.tried)
    world.later("1m")
    eventually(lambda: post.step() and post.outbox()[0].due > world.now)
    assert len(receiver.tried) == 1


def test_racing_notifiers_send_each_alert_once(world, new_post, receiver):
    entries = ", ".join(f"s{n}: {{every: 1m, command: x, notify: '{receiver.url}/{n}'}}" for n in range(150))
    world.sync(f"schedules: {{{entries}}}")
    world.later("1m").work_off(code=1)
    world.later("2s")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda post: post.deliver(), [new_post() for _ in range(3)]))
    assert sorted(receiver.titles()) == sorted(f"s{n} failed" for n in range(150))


def test_a_hurry_gives_each_untried_alert_one_try(world, fail, post, receiver, other_receiver):
    receiver.manner = other_receiver.manner = 500
    fail("a", "elsewhere").later("2s")
    post.deliver()
    fail("b")
    post.notifier.begin_shutdown()
    post.deliver()
    assert [request.json["count"] for request in receiver.tried] == [1, 2]
    assert len(other_receiver.tried) == 1
    assert not alerts.any_untried(world.db)


@pytest.mark.parametrize("has_failed", [False, True])
def test_an_alert_from_a_wrong_clock_holds_up_no_other(world, fail, post, receiver, has_failed):
    world.at("2098-01-01T00:00Z")
    fail("a").later("2s")
    if has_failed:
        receiver.manner = 500
        post.deliver()
        receiver.manner = 200
    world.at("2027-03-11T00:00Z")
    fail("b").later("2s")
    post.deliver()
    assert receiver.titles() == ["a failed", "b failed"]


def test_a_damaged_alert_holds_up_no_other_and_can_be_discarded(world, fail, post, other_receiver):
    fail("a")
    with world.db.writing():
        world.db.execute("UPDATE alerts SET address = 'oops'")
    fail("elsewhere").later("2s")
    post.deliver()
    assert other_receiver.titles() == ["elsewhere failed"]
    fail("elsewhere")
    assert discard_undelivered(world.session) == 1
    assert [alert.title for alert in post.outbox()] == ["elsewhere failed"]


def test_a_refused_alert_blocks_no_later_one_and_is_reported_until_discarded(world, fail, post, receiver):
    receiver.manner = lambda request: 400 if b"a failed" in request.body else 200
    fail("a").later("2s")
    post.deliver()
    assert world.db.value(alerts.EARLIEST_DUE) is None
    fail("b").later("1h")
    post.deliver()
    assert receiver.titles() == ["b failed"]
    assert len(receiver.tried) == 3  # the whole, its title, and the next

    refusal = "refused by http://127.0.0.1/***: HTTP 400 Bad Request"
    assert troubles(world) == [f"1 alert could not be delivered: {refusal}"]
    [event] = world.events("alerts.refused")
    assert (event.run, event.message) == (1, f'"a failed" will not be sent again: {refusal}')
    assert discard_undelivered(world.session) == 1
    assert troubles(world) == []


@pytest.mark.parametrize("code", [401, 403, 404])
def test_a_target_that_keeps_denying_an_alert_is_given_an_hour(world, fail, post, receiver, code):
    receiver.manner = code
    fail("a").later("2s")
    post.deliver()
    fail("b").later("59m")
    post.deliver()
    assert world.events("alerts.refused") == []
    fail("a").later("5m")
    post.deliver()
    [event] = world.events("alerts.refused")
    assert event.message.startswith('"a failed" and 1 more will not be sent again: refused by http://')

    receiver.manner = 200
    world.later("5m")
    post.deliver()
    assert [alert["run"] for alert in receiver.accepted[0].json["alerts"]] == [3]
    [trouble] = troubles(world)
    assert trouble.startswith("2 alerts could not be delivered: refused by") and f"HTTP {code}" in trouble


def test_refused_alerts_do_not_pile_up(world, fail, post, receiver):
    receiver.manner = 400
    for _ in range(4):
        fail("a").later("2d")
        post.deliver()
    assert [alert.run for alert in post.outbox()] == [3, 4]


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_one_404_at_the_end_of_an_outage_loses_nothing(world, fail, post, receiver):
    fail("a")
    for answer in (503, 404, 200):
        receiver.manner = answer
        world.later("2h")
        post.deliver()
    assert receiver.titles() == ["a failed"]


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("status", [403, 413])
def test_a_message_whose_text_is_refused_arrives_as_titles(world, fail, post, receiver, status):
    receiver.manner = lambda request: status if b"requeue" in request.body else 200
    fail("a", "b").later("2s")
    post.deliver()
    assert receiver.titles() == ["a failed", "b failed"]
    assert f"The full message was refused (HTTP {status}" in receiver.accepted[0].json["text"]
    assert world.events("alerts.refused")[0].message.startswith("only titles were sent to http://127.0.0.1/")
    assert post.outbox() == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("header", "seconds"), [("120", 120), ("1800", 1800), ("999999", 3600), ("soon", 2), ("date", 600)]
)
def test_retry_after_is_kept_even_when_more_alerts_come(world, fail, post, receiver, header, seconds):
    receiver.manner = 429
    receiver.headers["Retry-After"] = header.replace("date", formatdate(time.time() + 600, usegmt=True))
    fail("a").later("2s")
    post.deliver()
    retry_at = world.db.value(alerts.EARLIEST_DUE)
    assert retry_at - world.now == pytest.approx(seconds, abs=60 if header == "date" else 0)
    receiver.manner = 200
    fail("b").now = retry_at - 1
    post.deliver()
    assert len(receiver.tried) == 1
    world.later("2s")
    post.deliver()
    assert receiver.titles() == ["a failed", "b failed"]


def test_outputs_outlast_a_refusal_among_them_and_an_outage_of_five_days(world, post, receiver):
    world.sync(f"jobs: {{df: {{command: df, notify: '{receiver.url}', notify_output: true}}}}")
    for output, wait in [(b"old", "2d"), (b"refused", "0s"), (b"x" * 150_000, "4d")]:
        trigger(world.session, "df")
        world.work_off(output=output)
        world.later(wait)
    receiver.manner = lambda request: 400 if b"run 2" in request.body else 200
    post.deliver()
    [request] = receiver.accepted
    assert "\n[recur: 50,000 bytes cut]\n" in request.json["alerts"][0]["body"]
    assert [alert.run for alert in post.outbox()] == [2]
    assert world.events("alerts.discarded")[0].message == "1 output dropped, not delivered within 5d"
