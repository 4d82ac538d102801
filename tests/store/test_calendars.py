from datetime import date, timedelta

import pytest

from recur.store import missed_slots, schedules


def file(count=3, first=date(2027, 3, 11), at="09:00"):
    dates = ", ".join(str(first + timedelta(days=2 * n)) for n in range(1000))
    keys = f"every: day, at: {at}, exclude: shut, misfire: skip, command: x"
    return f"calendars: {{shut: {{dates: [{dates}]}}}}\nschedules:\n" + "".join(
        f"  s{n}: {{{keys}}}\n" for n in range(count)
    )


def lists_stored(world):
    return world.db.value("SELECT COUNT(*) FROM calendars")


def test_a_calendar_is_stored_once(world):
    world.sync(file(1000))
    world.at("2027-03-12T12:00Z").work_off()
    assert lists_stored(world) == 1
    assert world.db.value("SELECT MAX(length(declared) + length(timing)) FROM schedules") < 500
    assert world.db.value("SELECT MAX(length(timing)) FROM missed_slots") < 250
    [missed] = missed_slots.touching(world.db, "s7")
    assert (missed.size, len(missed.timing.exclude.dates)) == (2, 1000)
    assert world.cursor("s7") == "2027-03-14T09:00Z"
    assert {revision.action for revision in world.sync().values()} == {"kept"}


def test_old_dates_stay_only_while_a_record_has_them(world):
    world.sync(file(first=date(2027, 3, 13)))
    world.sync(file())
    assert lists_stored(world) == 1
    world.at("2027-03-12T12:00Z").work_off()
    world.sync(file(first=date(2027, 4, 1)))
    assert lists_stored(world) == 2
    assert missed_slots.touching(world.db, "s0")[0].timing.exclude.dates[0][0] == "2027-03-11"


@pytest.mark.parametrize("damage", ["DELETE FROM calendars", "UPDATE calendars SET dates = '[1]'"])
def test_lost_dates_break_their_schedules_until_a_sync(world, damage):
    world.sync(file())
    world.db.execute(damage)
    assert {schedule.state for schedule in schedules.every(world.db)} == {"broken"}
    assert world.at("2027-03-10T09:00Z").step() == []
    world.sync()
    assert len(world.work_off()) == 3
    assert world.cursor("s0") == "2027-03-12T09:00Z"
