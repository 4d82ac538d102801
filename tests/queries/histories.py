"""Histories to account for, and doing what a printed command says on a world's own clock."""

import shlex

from recur.actions.pause import resume
from recur.actions.runs import requeue, requeue_failed
from recur.queries.selector import Selector
from tests.support.world import backfill, instant


def hourly(world, keys=""):
    """Its first slot is 2027-03-10 01:00 UTC."""
    world.sync(f"schedules: {{roll: {{every: hour, command: 'true', {keys}}}}}")


def day(time):
    return f"2027-03-10T{time}Z"


def run_hours(world, *hours, **how):
    for hour in hours:
        world.at(day(f"{hour:02}:00")).work_off(**how)


def stop_runner(world):
    if not world.runner:
        world.arrive()
    world.stop_runner()


def paste(world, command):
    match shlex.split(command):
        case ["recur", "backfill", name, "--from", start, "--to", end]:
            return backfill(world.session, name, start, end)
        case ["recur", "requeue", "--failed", name, "--since", since]:
            return requeue_failed(world.session, name, since=instant(since))
        case ["recur", "requeue", *ids]:
            return requeue(world.session, list(map(int, ids)))
        case ["recur", "resume", name]:
            return resume(world.session, Selector((name,)))
        case ["recur", "run"]:
            return world.arrive()
    raise AssertionError(f"not a repair: {command}")


def provided(world, keys=""):
    """Like `hourly`, from a provider."""
    source = """
from datetime import timedelta

def hours(after):
    return after.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
"""
    with open(world.file.replace("schedules.yaml", "clock.py"), "w") as file:
        file.write(source)
    world.sync(f"schedules: {{roll: {{provider: 'clock:hours', command: 'true', {keys}}}}}")
