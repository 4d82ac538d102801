"""Pipelines in a World. Each schedule's command is its name."""

from uuid import uuid4

from recur.engine.step import step
from recur.model.outcome import Ending, Outcome


def file(entries, *left_out):
    lines = (
        f"  {name}: {{command: {name}, {keys}}}\n" for name, keys in entries.items() if name not in left_out
    )
    return "schedules:\n" + "".join(lines)


def going(world):
    return sorted(start.job.command for start in world.going.values())


def end(world, name, **how):
    [start] = [start for start in world.going.values() if start.job.command == name]
    return world.end(start, **how)


def states(world, name=None):
    return [run.state for run in world.runs(name)]


def last(world, name):
    return world.runs(name)[-1]


def step_once(world, runner, *succeeded, db=None):
    """Exactly one step, which records these processes' successes."""
    ended = [
        (each.ref, Outcome(each.ref.key, Ending.EXIT, ended=world.now, exit_code=0)) for each in succeeded
    ]
    return step(db or world.db, runner, lambda: f"{runner.id}-{uuid4().hex}", ended=ended)
