"""Pings, as Healthchecks' Pinging API describes them."""

import uuid
from urllib.parse import parse_qs, urlsplit

import pytest


@pytest.fixture
def pinging(world, receiver):
    def sync(path="/check", keys=""):
        world.sync(f"schedules: {{job: {{every: 1m, command: x, ping: '{receiver.url}{path}', {keys}}}}}")

    return sync


def paths(requests):
    return [urlsplit(request.path).path for request in requests]


def test_start_then_success_or_failure_with_one_id_for_each_run(world, pinging, post, receiver):
    pinging()
    world.later("1m").work_off()
    world.later("1m").work_off(code=1, output="déjà vu".encode())
    post.deliver()
    assert paths(receiver.accepted) == ["/check/start", "/check", "/check/start", "/check/fail"]
    ids = [parse_qs(urlsplit(request.path).query)["rid"][0] for request in receiver.accepted]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert ids == [str(uuid.UUID(run_id)) for run_id in ids]
    assert (receiver.accepted[3].method, receiver.accepted[3].body.decode()) == ("POST", "déjà vu")
    assert post.log == post.outbox() == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("path", "start", "success"),
    [
        ("/key/slug?create=1", "/key/slug/start?create=1&rid=", "/key/slug?create=1&rid="),
        ("/check/", "/check/start?rid=", "/check/?rid="),
        ("/check#note", "/check/start?rid=", "/check?rid="),
    ],
)
def test_the_rest_of_the_url_is_kept(world, pinging, post, receiver, path, start, success):
    pinging(path)
    world.later("1m").work_off()
    post.deliver()
    assert [request.path[:-36] for request in receiver.accepted] == [start, success]


def test_retries_are_one_run(world, pinging, post, receiver):
    pinging(keys="retry: {times: 1, delay: 5s}")
    world.later("1m").work_off(code=1)
    world.later("10s").work_off()
    post.deliver()
    assert paths(receiver.accepted) == ["/check/start", "/check"]


def test_pings_keep_their_order_through_an_outage_and_stale_ones_are_dropped(world, pinging, post, receiver):
    pinging()
    receiver.manner = 502
    world.later("1m").work_off()
    post.deliver()
    world.later("4m").work_off(code=1)
    post.deliver()
    assert paths(receiver.tried) == ["/check/start"] * 2

    receiver.manner = 200
    world.later("61s")
    post.deliver()
    assert paths(receiver.accepted) == ["/check/start", "/check/fail"]
    [event] = world.events("ping.dropped")
    assert (event.schedule, event.message) == ("job", "2 pings dropped, not delivered within 5m")
    assert post.outbox() == []


def test_a_backlog_of_pings_is_sent_whole(world, post, receiver):
    world.sync(f"schedules: {{job: {{every: 1s, misfire: all, command: x, ping: '{receiver.url}/c'}}}}")
    world.later("60s").work_off()
    post.deliver()
    assert paths(receiver.accepted) == ["/c/start", "/c"] * 60


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("answer", "cause"), [(b"OK (not found)", "no such check"), (b"OK (rate limited)", "limiting the rate")]
)
def test_a_ping_that_is_ignored_with_200_is_not_delivered(world, pinging, post, receiver, answer, cause):
    pinging()
    receiver.manner = answer
    world.later("1m").step()
    post.deliver()
    assert cause in post.outbox()[0].error


def test_a_service_that_knows_only_successes_gets_them(world, pinging, post, receiver):
    pinging()
    receiver.manner = lambda request: 200 if paths([request]) == ["/check"] else 404
    for code in (0, 1, 0):
        world.later("1m").work_off(code=code)
    post.deliver()
    assert paths(receiver.accepted) == ["/check", "/check"]
    [event] = world.events("ping.dropped")
    assert event.message.endswith("HTTP 404 Not Found on /fail")
    assert post.outbox() == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_404_for_a_success_is_still_an_error(world, pinging, post, receiver):
    pinging()
    receiver.manner = 404
    world.later("1m").work_off()
    post.deliver()
    assert [alert.error for alert in post.outbox()] == ["http://127.0.0.1/***: HTTP 404 Not Found"]
