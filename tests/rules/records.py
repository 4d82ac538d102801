"""Records for the table tests, each healthy unless a field says otherwise."""

from recur.model.recorded import Run, Runner, Schedule

NOW = 1_000_000


def a_schedule(**fields):
    schedule = Schedule("a", "a", "file", {}, {}, {}, {"every": "1h"}, 0, 0, {}, cursor=NOW + 600)
    return schedule._replace(**fields)


def a_run(**fields):
    run = Run(7, "a", 1, "a", NOW - 60, "schedule", NOW - 60, lock="a", line="turn", ready=NOW - 60)
    return run._replace(**fields)


def a_runner(*, host="here", started=0, **serves):
    return Runner("r1", host, 1, started, NOW, serves)


def a_pause(until=None):
    return {"by": "ann", "from": NOW - 5, "until": until, "reason": "disk swap"}
