"""What becomes of a silent host's runs, on a clock of the test's own."""

import pytest

from recur.actions.state import release_runner
from recur.engine import heartbeats
from recur.errors import NotFound, Refused
from recur.model.event import Actor
from recur.queries import invariants
from recur.store import alerts, attempts, wakeup
from recur.store.unit_of_work import unit_of_work
from tests.support.world import World


@pytest.fixture
def world(postgres_server, tmp_path):
    """One run is going, on a host that is about to go silent."""
    world = World(postgres_server.new_database(), tmp_path)
    world.sync("schedules: {job: {every: 1m, timeout: 5m, command: 'true', notify: {command: cat}}}")
    world.at("2027-03-10T00:01:00Z")
    [_] = world.step()
    world.far = world.runner
    wakeup.remove(world.db.folder, world.far.id)  # its pipe is on another host
    yield world
    world.close()


def attend(world):
    """As a runner on another host does."""
    if any(stale.needs_attention(world.now) for stale in heartbeats.stale_runners(world.db, world.now)):
        with unit_of_work(world.db, Actor.runner("near")) as work:
            heartbeats.handle_stale_runners(work)


def test_it_keeps_its_lock_and_people_are_told_once(world):
    attend(world.later("15s"))
    assert not world.events("runner.silent")
    for _ in range(2):
        attend(world.later("1m"))
    assert [alert.kind for alert in alerts.TABLE.select(world.db, "")] == ["silent"]
    assert len(world.events("runner.silent")) == 1
    world.arrive()
    assert not world.step() and [run.state for run in world.runs()] == ["running", "skipped"]


def test_it_is_released_when_its_timeout_has_surely_passed(world):
    attend(world.later("6m"))
    assert world.run(1).state == "running"
    attend(world.later("1s"))
    assert (world.run(1).state, world.run(1).reason) == ("failed", "interrupted")
    world.arrive()
    assert world.step() and not invariants.violations(world.db)


def test_only_a_silent_runner_can_be_released(world):
    with pytest.raises(Refused, match="is not silent"):
        release_runner(world.session, world.far.id)
    with pytest.raises(NotFound):
        release_runner(world.later("20s").session, "elsewhere")
    assert release_runner(world.session, world.far.host) == [1]


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(("code", "state"), [(0, "succeeded"), (3, "failed")])
def test_it_returns_with_its_result(world, is_released, code, state):
    attend(world.later("20s"))
    if is_released:
        release_runner(world.session, world.far.id)
    heartbeats.beat(world.later("5s").db, world.far)
    world.end(code=code, output=b"the truth")
    assert (world.run(1).state, attempts.get(world.db, 1, 1).exit_code) == (state, code)
    assert attempts.output(world.db, 1, 1).since() == b"the truth"
    assert [runner.id for runner in heartbeats.live_runners(world.db)] == [world.far.id]
    assert not heartbeats.open_processes(world.db) and not invariants.violations(world.db)


def test_people_hear_of_a_silent_runner_that_had_no_run(world):
    world.end()
    for _ in range(2):
        attend(world.later("20s"))
    assert [alert.title for alert in alerts.TABLE.select(world.db, "")] == ["the runner on test is silent"]


def test_a_check_that_answers_after_its_release_is_closed_and_starts_nothing(world):
    world.end()
    world.sync("schedules: {job: {every: 1m, command: 'true', only_if: check}}")
    world.at("2027-03-10T00:02:00Z").step()
    release_runner(world.later("20s").session, world.far.id)
    heartbeats.beat(world.later("5s").db, world.far)
    assert world.end() == []
    assert (world.run(2).state, heartbeats.open_processes(world.db)) == ("failed", [])
