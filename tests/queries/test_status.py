"""The page that SQL picks is the page that `rules/health.py` would."""

import random

import pytest

from recur.actions.runs import trigger
from recur.model.schedule import NoSlot
from recur.queries.selector import Scope
from recur.queries.status import StatusGroup, status, status_page
from recur.store import schedules
from tests.rules.records import INTERNAL_STALL, PROVIDER_STALL, a_pause, edited


def sync(world, names, keys="every: day, command: 'true'"):
    entries = "".join(f"  {name}: {{{keys}}}\n" for name in names)
    world.sync(f"queues: {{heavy: 1}}\nschedules:\n{entries}")


def names(db, **options):
    return [row.schedule.name for row in status_page(db, **{"size": 1000} | options).status.schedules]


def oddities(now):
    times = (now - 3600, now - 61, now - 59, now + 3600)
    return {
        "fault": ["unreadable"],
        "halted_at": times,
        "failed_run": [1],
        "failures": [2],
        "overdue": [True],
        "check_at": times,
        "stall": [PROVIDER_STALL, INTERNAL_STALL],
        "updated_at": times,
        "position": [*map(int, times), NoSlot.BOOT, NoSlot.FINISHED],
        "jitter_offset": [30.0, 7200.0],
        "recheck_at": times,
        "pause": [a_pause()],
        "removed": [True],
        "number": [2, 11],
        "cancellations": [{1: now}, {11: now}],
    }


@pytest.mark.parametrize("runner", ["none", "new", "old", "default queue only"])
def test_groups_and_order_agree_with_the_rule(world, runner):
    sync(world, [f"s{number:03}" for number in range(400)], "every: day, command: 'true', queue: heavy")
    db, dice = world.db, random.Random(runner)
    for number in range(0, 400, 40):
        trigger(world.session, f"s{number:03}")
    if runner != "none":
        world.arrive(**{"queues": ["default"]} if "queue" in runner else {})
        world.step()
    world.later("1s" if runner == "new" else "2h")
    if runner != "none":
        db.execute("UPDATE runners SET seen = ?", [world.now])
    odd = oddities(world.now)
    with db.writing():
        for schedule in schedules.every(db):
            changes = {key: dice.choice(odd[key]) for key in dice.sample(sorted(odd), dice.randrange(4))}
            if dice.random() < 0.3:
                changes["position"] = dice.choice(odd["position"])
            schedules.save(db, [edited(schedule, **changes)])

    judged = status(db, scope=Scope.ALL).schedules
    belongs = {
        "all": lambda row: row.schedule.state != "removed",
        "trouble": lambda row: row.problems,
        "running": lambda row: any(run.state == "running" for run in row.unfinished),
        "paused": lambda row: row.schedule.state == "paused",
        "ended": lambda row: row.schedule.state in ("finished", "cancelled"),
        "removed": lambda row: row.schedule.state == "removed",
    }
    expected = {group: [row.schedule.name for row in judged if test(row)] for group, test in belongs.items()}
    assert {group: names(db, group=StatusGroup(group)) for group in belongs} == expected
    assert status_page(db, size=1).counts == {group: len(matching) for group, matching in expected.items()}
    paged = [
        name
        for page in range(1, status_page(db, size=70).pages + 1)
        for name in names(db, size=70, number=page)
    ]
    assert paged == expected["all"]

    kinds = {problem.kind for row in judged for problem in row.problems}
    more = {"old": {"late", "starved"}, "default queue only": {"late", "unserved"}}.get(runner, set())
    assert kinds == {"broken", "halted", "failing", "overdue", "provider", "internal", "clock"} | more


@pytest.mark.parametrize("most_looked_up", [0, 10])
def test_search_is_literal_and_ignores_case(world, monkeypatch, most_looked_up):
    monkeypatch.setattr("recur.store.listing._MOST_LOOKED_UP", most_looked_up)
    sync(world, ["Backup", "a_b", "axb"])
    matching = {text: names(world.db, search=text) for text in ("bACK", "a_b", "%", "!", "'", "\0", "\udc80")}
    assert {text: hits for text, hits in matching.items() if hits} == {"bACK": ["Backup"], "a_b": ["a_b"]}
    assert status_page(world.db, search="a_", size=1).counts["all"] == 1


def test_search_finds_a_job(world):
    world.sync("jobs: {cleanup: {command: 'true'}}\nschedules: {tenant: {every: day, job: cleanup}}")
    assert names(world.db, search="clean") == ["tenant"]


def test_a_page_past_the_end_is_the_last(world):
    sync(world, "abc")
    assert names(world.db, size=2, number=10**17) == ["c"]


def test_a_damaged_row_is_shown_at_once_and_counted_once_a_runner_has_met_it(world):
    sync(world, "ab")
    world.db.execute("""UPDATE schedules SET job_keys = '{"cut sh' WHERE name = 'b'""")
    assert [row.schedule.state for row in status_page(world.db, size=2).status.schedules] == [
        "broken",
        "active",
    ]
    world.later("1d").step()
    assert names(world.db, group=StatusGroup.TROUBLE) == ["b"]
