import json

import pytest

from recur import session
from recur.actions import reschedule
from recur.actions.pause import pause, resume
from recur.errors import ProviderFailed
from recur.queries import upcoming
from recur.queries.selector import Selector
from recur.queries.status import status
from tests.support.world import short

PROVIDER = """
import json
from datetime import datetime

def after(moment):
    times = map(datetime.fromisoformat, json.load(open("times.json")))
    return next((time for time in times if time > moment), None)
"""
LATER = "schedules: {job: {provider: 'later:after', command: 'true', misfire: all, %s}}"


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
    assert "FileNotFoundError" in status(world.db).schedules[0].problems[0].error
    with pytest.raises(ProviderFailed):
        reschedule.reevaluate(world.session, "job")
    offer(1, 2)
    assert len(world.later("1m").step()) == 1
    assert (world.cursor("job"), world.schedule("job").cursor.stall) == ("2027-03-10T02:00Z", None)


def test_a_failing_provider_does_not_stop_a_sync(world, offer, tmp_path):
    [note] = world.sync("schedules: {job: {provider: 'later:after', command: 'true'}}")["job"].notes
    assert "the provider later:after" in note.cause
    (tmp_path / "later.py").write_text(PROVIDER)
    world.later("1m").step()
    assert world.cursor("job") == "2027-03-10T01:00Z"


def test_skip_and_reevaluate_ask_it(world, offer):
    reschedule.skip(world.session, "job", 2)
    assert world.cursor("job") == "2027-03-10T03:00Z"
    offer(2, 4)
    assert reschedule.reevaluate(world.session, "job").facts["next_run"] == "2027-03-10T04:00:00Z"


def test_an_answer_is_dropped_if_the_schedule_changed_while_it_was_asked(world, offer, monkeypatch):
    asked, ask = [], session.ask_provider

    def ask_while_someone_pauses(request):
        if not asked:
            other = world.another_session()
            with other.db:
                pause(other, Selector(("job",)))  # this would block, were a transaction open
        asked.append(request)
        return ask(request)

    monkeypatch.setattr(session, "ask_provider", ask_while_someone_pauses)
    facts = reschedule.reevaluate(world.session, "job").facts
    assert (len(asked), facts["from_version"], world.schedule("job").state) == (2, 2, "paused")


@pytest.mark.parametrize(
    ("act", "ran"),
    [
        (lambda world: world.sync(LATER % "max_runs: 9"), 3),
        (lambda world: reschedule.reevaluate(world.session, "job"), 0),
        (
            lambda world: [
                pause(world.session, Selector(("job",))),
                resume(world.session, Selector(("job",)), skip=True),
            ],
            0,
        ),
    ],
)
def test_slots_owed_before_the_cursor_was_known_are_accounted_for(world, offer, tmp_path, act, ran):
    world.sync(LATER % "")
    (tmp_path / "later.py").write_text(PROVIDER)
    act(world.at("2027-03-10T04:00Z"))
    assert len(world.work_off()) == ran
    assert sum(size for _, _, size, _ in world.ranges("job")) == 3 - ran


def test_its_slots_are_shifted_and_come_back_when_their_day_opens(world, offer, tmp_path):
    times = ["2027-03-11T09:00", "2027-03-13T09:00", "2027-03-14T15:00", "2027-03-16T09:00"]
    (tmp_path / "times.json").write_text(json.dumps([f"{time}+00:00" for time in times]))
    text = "schedules: {job: {provider: 'dates:after', command: 'true', exclude: [%ssat, sun], shift: next}}"
    world.sync(text % "thu, ")
    assert world.cursor("job") == "2027-03-12T09:00Z"
    world.sync(text % "")
    while cursor := world.cursor("job"):
        world.at(cursor).work_off()
    assert [slot[8:] for slot, _ in world.fates()] == ["11T09:00Z", "15T09:00Z", "15T15:00Z", "16T09:00Z"]
