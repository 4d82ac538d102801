import pytest

from recur.model.definition import Definition
from recur.model.job import Job, Misfire, Overflow
from recur.model.schedule import Cursor, Schedule, Series, Source
from recur.model.timing import Timing
from recur.rules.misfire import decide
from recur.rules.slots import slot_range
from recur.timing.timeline import timeline

HOUR = 3600
HOURLY = Timing(every="1h")


@pytest.mark.parametrize(
    ("job", "now", "run", "passed", "halts"),
    [
        (Job(), HOUR + 60, 1, [], False),
        (Job(misfire=Misfire.SKIP), HOUR + 60, 1, [], False),
        (Job(misfire=Misfire.SKIP), HOUR + 61, None, [("missed", 1, 1)], False),
        (Job(misfire=Misfire.SKIP), 3 * HOUR, 3, [("missed", 1, 2)], False),
        (Job(), 4 * HOUR, 4, [("coalesced", 1, 3)], False),
        (Job(max_age=2 * HOUR), 4 * HOUR, 4, [("expired", 1, 1), ("coalesced", 2, 3)], False),
        (Job(misfire=Misfire.ALL, max_backlog=4), 4 * HOUR, 1, [], False),
        (Job(misfire=Misfire.ALL, max_backlog=3), 4 * HOUR, None, [], True),
        (
            Job(misfire=Misfire.ALL, max_backlog=3, overflow=Overflow.DROP_OLDEST),
            4 * HOUR,
            2,
            [("overflow", 1, 1)],
            False,
        ),
    ],
)
def test_what_becomes_of_the_slots_owed_since_hour_1(job, now, run, passed, halts):
    schedule = Schedule(
        name="a",
        source=Source.FILE,
        created=0,
        series=Series(started_at=0),
        cursor=Cursor(position=HOUR),
        definition=Definition(job="a", timing=HOURLY),
        timing=HOURLY,
    )
    decision = decide(slot_range(timeline(HOURLY), HOUR, now), schedule, job, now=now)
    assert (decision.run, decision.halt) == (run and run * HOUR, halts)
    assert [(reason, slots.first // HOUR, slots.last // HOUR) for reason, slots in decision.passed] == passed
