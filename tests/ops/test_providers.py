import json

import pytest

from recur.errors import ProviderFailed
from recur.ops import pausing, reschedule, upcoming
from recur.ops.overview import overview
from tests.support.world import short

PROVIDER = """
import json
from datetime import datetime

def after(moment):
    times = map(datetime.fromisoformat, json.load(open("times.json")))
    return next((time for time in times if time > moment), None)
"""


@pytest.fixture
def offer(world, tmp_path):
    (tmp_path / "dates.py").write_text(PROVIDER)

    def offer(*hours):
        (tmp_path / "times.json").write_text(json.dumps([f"2027-03-10T{hour:02}:00+00:00" for hour in hours]))

    offer(1, 2, 3, 5)
    world.sync("schedules: {job: {provider: 'dates:after', command: 'true'}}")
    return offer


def test_its_slots_meet_the_misfire_policy_and_none_ends_the_series(world, offer):
    assert [short(slot) for slot in upcoming.slots_of(world.session, world.schedule("job"), 2)] == [
        "2027-03-10T01:00Z",
        "2027-03-10T02:00Z",
    ]
    world.at("2027-03-10T04:00Z").work_off()
    assert world.ranges("job") == [("2027-03-10T01:00Z", "2027-03-10T02:00Z", 2, "coalesced")]
    world.at("2027-03-10T05:00Z").work_off()
    assert [slot for slot, _ in world.fates()] == ["2027-03-10T03:00Z", "2027-03-10T05:00Z"]
    assert world.schedule("job").state == "finished"


def test_when_it_fails_the_cursor_stays_and_it_is_asked_again(world, offer, tmp_path):
    (tmp_path / "times.json").unlink()
    assert world.at("2027-03-10T01:00Z").step() == []
    assert (world.cursor("job"), world.schedule("job").due - world.now) == ("2027-03-10T01:00Z", 60)
    assert "FileNotFoundError" in overview(world.db).schedules[0].troubles[0].cause
    with pytest.raises(ProviderFailed):
        reschedule.reevaluate(world.session, "job")
    offer(1, 2)
    assert len(world.later("1m").step()) == 1
    assert (world.cursor("job"), world.schedule("job").provider_error) == ("2027-03-10T02:00Z", None)


def test_a_failing_provider_does_not_stop_a_sync(world, offer, tmp_path):
    [note] = world.sync("schedules: {job: {provider: 'later:after', command: 'true'}}")["job"].notes
    assert "its provider failed" in note
    (tmp_path / "later.py").write_text(PROVIDER)
    world.later("1m").step()
    assert world.cursor("job") == "2027-03-10T01:00Z"


def test_skip_and_reevaluate_ask_it(world, offer):
    reschedule.skip(world.session, "job", 2)
    assert world.cursor("job") == "2027-03-10T03:00Z"
    offer(2, 4)
    assert reschedule.reevaluate(world.session, "job").data["next_run"] == "2027-03-10T04:00:00Z"


def test_an_answer_is_dropped_if_the_schedule_changed_while_it_was_asked(world, offer):
    asked = []

    def ask_while_someone_pauses(*question):
        if not asked:
            other = world.another_session()
            with other.db:
                pausing.pause(other, ["job"])  # this would block, were a transaction open
        asked.append(question)
        return world.session.ask(*question)

    data = reschedule.reevaluate(world.session._replace(ask=ask_while_someone_pauses), "job").data
    assert (len(asked), data["from_version"], world.schedule("job").state) == (2, 2, "paused")
