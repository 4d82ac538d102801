"""What becomes of a silent host's runs, on a clock of the test's own."""

import pytest

from recur.errors import NotFound, Refused
from recur.ops.engine import presence, silence
from recur.ops.shared.change import changing
from recur.queries import invariants
from recur.store import alerts, attempts, doorbell
from tests.support.world import World


@pytest.fixture
def world(postgres_server, tmp_path):
    """One run is going, on a host that is about to go silent."""
    world = World(postgres_server.new_database(), tmp_path)
    world.sync("schedules: {job: {every: 1m, timeout: 5m, command: 'true', notify: {command: cat}}}")
    world.at("2027-03-10T00:01:00Z")
    [world.order] = world.step()
    world.far = world.runner
    doorbell.take_down(world.db.folder, world.far.id)  # it hangs on another host
    yield world
    world.close()


def attend(world):
    """As a runner on another host does."""
    if any(silence.needs_attention(*pair, world.now) for pair in silence.stranded(world.db, world.now)):
        with changing(world.db, "runner@near") as change:
            silence.attend_to_silent(change)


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
        silence.release(world.session, world.far.id)
    with pytest.raises(NotFound):
        silence.release(world.later("20s").session, "elsewhere")
    assert silence.release(world.session, world.far.host) == [1]


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(("code", "state"), [(0, "succeeded"), (3, "failed")])
def test_it_returns_with_its_result(world, is_released, code, state):
    attend(world.later("20s"))
    if is_released:
        silence.release(world.session, world.far.id)
    presence.beat(world.later("5s").db, world.far)
    world.end(code=code, output=b"the truth")
    assert (world.run(1).state, attempts.get(world.db, 1, 1).exit_code) == (state, code)
    assert attempts.output(world.db, 1, 1).since() == b"the truth"
    assert [one.id for one in presence.live_runners(world.db)] == [world.far.id]
    assert not presence.in_flight(world.db) and not invariants.violations(world.db)
