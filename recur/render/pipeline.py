"""Schedules that `after` joins: their graph as a tree, and what holds them up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from recur.model.problem import Failing, HeldUp, Problem
from recur.model.run import RunState
from recur.model.schedule import AnySchedule, ScheduleState
from recur.queries.health import ScheduleHealth
from recur.queries.pipeline import Graph, Step
from recur.render.blocks import Block, Line, Screen, Style
from recur.render.keys import brief_timing
from recur.rules.dependencies import by_cause
from recur.structs import replace
from recur.wording import some_of


def each_cause_once(judged: Sequence[ScheduleHealth]) -> Iterator[tuple[AnySchedule, Problem]]:
    """Their problems. A failure comes with what it blocks, and any other holdup with its first schedule."""
    every = [(entry.schedule, problem) for entry in judged for problem in entry.problems]
    held = by_cause(problem for _, problem in every if isinstance(problem, HeldUp))
    failed = {problem.run for _, problem in every if isinstance(problem, Failing)}
    by_failure = {each.holdup.schedule: each for each in held if each.holdup.run in failed}
    others = {each.schedule: each for each in held if each.holdup.run not in failed}
    for schedule, problem in every:
        if isinstance(problem, Failing):
            yield schedule, replace(problem, blocks=by_failure.get(schedule.name))
        elif not isinstance(problem, HeldUp):
            yield schedule, problem
        elif schedule.name in others:
            yield schedule, others[schedule.name]


def tree_blocks(screen: Screen, graph: Graph, shown: str) -> Iterator[Block]:
    """Each step is drawn once, under the first of its upstreams."""
    under: dict[str | None, list[Step]] = defaultdict(list)
    for step in graph.steps:
        under[step.after[0] if step.after else None].append(step)
    fork, end, bar = ("├─ ", "└─ ", "│  ") if screen.has_symbols else ("|- ", "`- ", "|  ")

    def lines(step: Step, lead: str, indent: str) -> Iterator[Line]:
        name = step.name, Style.BOLD if step.name == shown else Style.PLAIN
        note = _note(step)
        yield Line([name, (note and f"  {note}", Style.DIM)], (lead, Style.DIM), wraps=False)
        for below in under[step.name]:
            is_last = below is under[step.name][-1]
            yield from lines(below, indent + (end if is_last else fork), indent + ("   " if is_last else bar))

    for top in under[None]:
        yield from lines(top, "  ", "  ")
    if graph.is_cut:
        yield Line((f"  These are the {len(graph.steps)} nearest steps.", Style.DIM))


def _note(step: Step) -> str:
    schedule, timing = step.schedule, step.schedule.timing
    others = [name for name in timing.after if name not in step.after[:1]] if timing else []
    latest = schedule.health.recent[-1] if schedule.health.recent else RunState.SUCCEEDED
    parts = [
        timing and not step.leader and brief_timing(replace(timing, after=())),
        others and f"{'also ' if step.after else ''}after {some_of(others)}",
        schedule.state is not ScheduleState.ACTIVE and schedule.state,
        latest is not RunState.SUCCEEDED and f"last run {latest}",
    ]
    return "; ".join(str(part) for part in parts if part)
