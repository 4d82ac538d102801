"""Doctor finds a slot that ran twice under two instants, or has no record."""

import pytest

from recur.actions.reschedule import reevaluate
from recur.queries.invariants import violations
from recur.render.doctor import violation_text

PAYROLL = "schedules: {payroll: {every: month, days: 27, at: '10:00', command: 'true', %s}}"
HOURLY = """
from datetime import timedelta

def after(moment):
    return moment.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
"""


def findings(world):
    return [violation_text(violation) for violation in violations(world.db)]


def run_again(world, run, moment):
    """A copy of a run at another instant, with no claim: the database would refuse it one."""
    columns = (
        "schedule, series, job, origin, created, number, missed, state, lock, queue, always_queue, ready_at"
    )
    columns += ", attempts_before_requeue, ended"
    world.db.execute(
        f"INSERT INTO runs ({columns}, attempts, slot) SELECT {columns}, 0, ? FROM runs WHERE id = ?",
        [int(world.at(moment).now), run.id],
    )


@pytest.mark.parametrize(
    ("before", "first", "after", "second"),
    [
        ("exclude: 2027-01-27, shift: previous", "2027-01-26T10:00Z", "", "2027-01-27T10:00Z"),
        ("", "2027-01-27T10:00Z", "exclude: 2027-01-27, shift: next", "2027-01-28T10:00Z"),
    ],
)
def test_a_slot_that_ran_under_two_instants_is_found(world, before, first, after, second):
    world.at("2027-01-20T00:00Z").sync(PAYROLL % before)
    world.at(first).work_off()
    world.later("1h").sync(PAYROLL % after)
    assert findings(world) == []

    run_again(world, world.runs()[0], second)
    assert findings(world) == [f"payroll's slot of {second[:-1]}:00Z ran twice, as runs 1 and 2"]


def test_a_shifted_slot_with_no_record_is_found(world):
    world.at("2027-01-20T00:00Z").sync(PAYROLL % "")
    world.at("2027-01-26T12:00Z").sync(PAYROLL % "exclude: 2027-01-27, shift: previous")
    world.work_off()
    assert findings(world) == []

    world.db.execute("DELETE FROM runs")
    assert findings(world) == ["payroll's slot of 2027-01-26T10:00:00Z has neither a run nor a reason"]


@pytest.mark.parametrize(
    ("damage", "hour"), [("DELETE FROM runs WHERE id = 1", "01"), ("DELETE FROM missed_slots", "03")]
)
def test_a_providers_slot_with_no_record_is_found(world, tmp_path, damage, hour):
    (tmp_path / "hourly.py").write_text(HOURLY)
    world.sync("schedules: {job: {provider: 'hourly:after', command: 'true', misfire: skip}}")
    for time in ("01:00", "02:00", "03:30", "04:00"):
        world.at(f"2027-03-10T{time}Z").work_off()
    assert findings(world) == []

    world.db.execute(damage)
    assert findings(world) == [f"job's slot of 2027-03-10T{hour}:00:00Z has neither a run nor a reason"]


def test_a_providers_slot_that_is_owed_again_after_a_wrong_clock_is_no_finding(world, tmp_path):
    (tmp_path / "hourly.py").write_text(HOURLY)
    world.sync("schedules: {job: {provider: 'hourly:after', command: 'true', misfire: skip}}")
    world.at("2027-03-10T03:00Z").work_off()
    reevaluate(world.at("2027-03-10T00:30Z").session, "job", force=True)
    assert (world.cursor("job"), findings(world)) == ("2027-03-10T01:00Z", [])
