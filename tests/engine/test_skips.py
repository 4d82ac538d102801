"""Which slots are skipped for overlap, and the run that then stands for them."""

import pytest

from recur.actions.runs import requeue, trigger
from recur.actions.schedules import add
from recur.errors import Refused
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.invariants import violations
from recur.render.explain import ExplanationText
from recur.rules.repairs import Requeue
from tests.support.world import short

RSYNC = "schedules: {rsync: {every: minute, command: 'true'}}"
SHARING = """
    schedules:
      slow: {cron: "1 0 * * *", command: 'true', lock: disk}
      quick: {cron: "2-59 * * * *", command: 'true', lock: disk, %s}
"""


def tick(world, times=1):
    return [start for _ in range(times) for start in world.later("1m").step()]


def skip_three(world):
    """Run 1 outlasts the slots of runs 2 to 4."""
    world.sync(RSYNC)
    tick(world, 4)
    world.end()


def test_schedules_of_one_job_that_are_due_together_run_one_after_another(world):
    world.sync("jobs: {digest: {command: 'true'}}")
    for name in "abc":
        add(world.session, name, "digest", {"every": "minute"})
    assert len(tick(world)) == 1
    assert [len(world.end()) for _ in range(3)] == [1, 1, 0]
    assert [run.state for run in world.runs()] == ["succeeded"] * 3


def test_one_run_of_a_schedule_waits_behind_anothers(world):
    world.sync(SHARING % "")
    tick(world, 4)
    assert [(run.state, run.blocker) for run in world.runs("quick")] == [
        ("pending", None),
        ("skipped", 2),
        ("skipped", 2),
    ]
    assert [start.ref.run for start in world.end()] == [2]


def test_a_slot_is_skipped_for_a_trigger_of_its_job(world):
    world.sync("jobs: {copy: {command: 'true'}}\nschedules: {rsync: {every: minute, job: copy}}")
    trigger(world.session, "copy")
    tick(world)
    assert (world.run(2).state, world.run(2).blocker) == ("skipped", 1)


def test_a_run_that_waits_past_max_age_gives_way_to_the_next_slot(world):
    world.sync(SHARING % "max_age: 100s")
    tick(world, 4)
    assert [run.state for run in world.runs("quick")] == ["skipped", "skipped", "pending"]
    [start] = world.end()
    assert (start.variables["RECUR_MISSED"], world.run(4).blocker) == ("2", None)


def test_a_run_that_gets_its_lock_past_max_age_does_not_start(world):
    world.sync(SHARING % "max_age: 40s")
    tick(world, 2)
    assert world.later("20s").end() == []
    assert (world.run(2).state, world.run(2).blocker, violations(world.db)) == ("skipped", 1, [])


def test_the_next_success_stands_for_skipped_slots(world):
    skip_three(world)
    [start] = tick(world)
    assert (start.variables["RECUR_SINCE"], start.variables["RECUR_MISSED"]) == (
        "2027-03-10T00:01:00+00:00",
        "3",
    )
    world.end()
    text = ExplanationText(explain(world.db, "rsync", "00:03"))
    assert "Run 5, for 2027-03-10 00:05 UTC, stands for it." in text.body
    assert (gaps(world.db), text.command) == ([], None)
    assert tick(world)[0].variables["RECUR_SINCE"] == "2027-03-10T00:05:00+00:00"

    with pytest.raises(Refused, match="run 5 stands for the slot of run 3, and succeeded"):
        requeue(world.session, [3])
    assert requeue(world.session, [3], force=True).runs[0].state == "pending"


def test_skipped_slots_share_the_gap_of_a_run_that_stood_for_them_and_failed(world):
    skip_three(world)
    tick(world)
    world.end(code=1)
    [gap] = gaps(world.db)
    assert (short(gap.first), gap.count, gap.repair) == ("2027-03-10T00:02Z", 4, Requeue((5,)))
    assert explain(world.db, "rsync", "00:03").outcome.repair == Requeue((5,))


def test_no_window_reaches_back_over_a_skipped_slot_that_was_requeued(world):
    skip_three(world)
    requeue(world.session, [3])
    world.work_off()
    assert tick(world)[0].variables["RECUR_SINCE"] == "2027-03-10T00:03:00+00:00"
    assert [gap.repair for gap in gaps(world.db)] == [Requeue((2,))]


def test_no_requeue_is_advised_behind_a_run_that_is_still_going(world):
    world.sync(RSYNC)
    tick(world, 3)
    text = ExplanationText(explain(world.db, "rsync"))
    assert (text.body[-1], text.command) == ("The next run will stand for it.", None)
    assert [(gap.count, gap.repair) for gap in gaps(world.db)] == [(2, None)]
