"""Records for table tests, each healthy unless a field says otherwise."""

from recur.model.definition import Definition
from recur.model.run import LockState, Origin, Run
from recur.model.runner import Runner, Serves
from recur.model.schedule import BrokenSchedule, Cursor, Pause, Schedule, Series, Source, Stall, StallKind
from recur.model.timing import Timing
from recur.structs import replace

NOW = 1_000_000
PROVIDER_STALL = Stall(StallKind.PROVIDER, "it raised")
INTERNAL_STALL = Stall(StallKind.INTERNAL, "AttributeError")


def edited(schedule, fault=None, **fields):
    """Each field is set on the schedule, or on whichever of its parts has it."""
    for part in ("series", "cursor", "hold", "health"):
        record = getattr(schedule, part)
        own = {name: fields.pop(name) for name in list(fields) if hasattr(record, name)}
        schedule = replace(schedule, **{part: replace(record, **own)})
    schedule = replace(schedule, **fields)
    return BrokenSchedule.of(schedule, fault) if fault else schedule


def a_schedule(**fields):
    timing = Timing(every="1h")
    schedule = Schedule(
        name="a",
        source=Source.FILE,
        created=0,
        series=Series(started_at=0),
        cursor=Cursor(position=NOW + 600),
        definition=Definition(job="a", timing=timing),
        timing=timing,
    )
    return edited(schedule, **fields)


def a_run(**fields):
    slot = NOW - 60
    run = Run(id=7, schedule="a", series=1, job="a", slot=slot, origin=Origin.SCHEDULE, created=slot)
    return replace(run, **{"lock": "a", "lock_state": LockState.HOLDING, "ready_at": slot} | fields)


def a_runner(*, host="here", started=0, **serves):
    return Runner(id="r1", host=host, pid=1, started=started, seen=NOW, serves=Serves(**serves))


def a_pause(until=None):
    return Pause(by="ann", since=NOW - 5, until=until, reason="disk swap")
