"""Sharing a runner's places, and a queue's, between schedules."""

from collections import Counter

import pytest

from tests.support.world import backfill

PAIR = """
    %s
    schedules:
      hog: {every: minute, command: hog, overlap: %s}
      tick: {every: minute, command: tick}
"""
RUNNER = "concurrency: 4"
QUEUE = "queues: {narrow: 4}\n    defaults: {queue: narrow}"


def going(world, command):
    return [start for start in world.going.values() if start.job.command == command]


@pytest.mark.parametrize("limit", [RUNNER, QUEUE])
def test_a_schedule_that_hangs_leaves_a_place_for_the_others(world, limit):
    world.sync(PAIR % (limit, "concurrent"))
    for _ in range(10):
        world.later("1m").step()
        [tick] = going(world, "tick")
        world.end(tick)
    assert Counter(run.state for run in world.runs("hog")) == {"running": 3, "pending": 7}


def test_a_fresh_slot_goes_before_a_backfill(world):
    world.sync(PAIR % ("concurrency: 1", "concurrent"))
    backfill(world.session, "hog", "2027-03-09T20:00Z", "2027-03-10T00:00Z")
    world.step()
    world.later("1m").step()
    assert [start.job.command for _ in range(3) for start in world.end()].count("tick") == 1


def test_a_fresh_slot_goes_before_runs_that_queued_behind_their_own_schedule(world):
    world.sync(PAIR.replace("tick: {every: minute", "tick: {cron: '4 * * * *'") % ("concurrency: 1", "queue"))
    for _ in range(4):
        world.later("1m").step()
    assert [start.job.command for start in world.end()] == ["tick"]


def test_a_schedule_may_fill_a_queue_of_its_own(world):
    world.sync(
        "queues: {own: 3}\nschedules: {hog: {every: minute, command: hog, overlap: concurrent, queue: own}}"
    )
    backfill(world.session, "hog", "2027-03-09T23:50Z", "2027-03-10T00:00Z")
    assert len(world.step()) == 3
