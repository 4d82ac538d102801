"""The schedules that `after` joins to one: as a graph, and as a grid of their runs by slot."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from msgspec import Struct

from recur.model.run import Run, RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Slot
from recur.queries import find
from recur.store import activity, dependencies, dependents, runs, schedules
from recur.store.database import Database

MOST_STEPS = 50


class Step(Struct, frozen=True, kw_only=True):
    schedule: AnySchedule
    after: tuple[str, ...]  # its upstreams that are in the graph, in the order written
    depth: int  # of the longest path to it; 0 if it has no upstream there

    @property
    def name(self) -> str:
        return self.schedule.name

    @property
    def leader(self) -> str | None:
        return self.schedule.timing.leader if self.schedule.timing else None


class Graph(Struct, frozen=True, kw_only=True):
    steps: list[Step]  # by depth, so each is after its upstreams
    is_cut: bool  # more are joined to it, further away


class SlotRuns(Struct, frozen=True, kw_only=True):
    """One column of a grid."""

    slot: Slot
    runs: Mapping[str, Run]  # by step, in the grid's order, for those that have one
    stopped_at: Run | None  # the first that failed, or else has not succeeded; it may still be going


class PipelineGrid(Struct, frozen=True, kw_only=True):
    root: AnySchedule  # whose slots they are
    steps: list[Step]  # the root and its followers, as far as they are in the graph
    slots: list[SlotRuns]  # oldest first. Only those for which the root has a run
    has_earlier: bool


def graph(db: Database, name: str, most_steps: int = MOST_STEPS) -> Graph | None:
    """The steps nearest to a schedule. None if it has no upstream and no dependent."""
    with db.reading():
        name = find.schedule(db, name).name
        near, newest = {name: None}, [name]
        while newest and len(near) <= most_steps:
            joined = dependencies.neighbours(db, newest, most_steps + 1)
            newest = [each for each in dict.fromkeys(joined) if each not in near]
            near |= dict.fromkeys(newest)
        if len(near) == 1:
            return None
        shown = {each.name: each for each in schedules.named(db, list(near)[:most_steps])}
    after = {
        name: tuple(filter(shown.__contains__, each.timing.after)) if each.timing else ()
        for name, each in shown.items()
    }
    steps: dict[str, Step] = {}
    for each in TopologicalSorter(after).static_order():
        depth = max((steps[upstream].depth + 1 for upstream in after[each]), default=0)
        steps[each] = Step(schedule=shown[each], after=after[each], depth=depth)
    return Graph(
        steps=sorted(steps.values(), key=lambda step: (step.depth, step.name)), is_cut=len(near) > most_steps
    )


def grid(db: Database, of: Graph, name: str, *, count: int = 24, before: Slot | None = None) -> PipelineGrid:
    """The latest slots, or those before one, of the steps that have the same slots as the one named."""
    with db.reading():
        schedule = find.schedule(db, name)
        root = find.schedule(db, schedule.root) if schedule.root else schedule
        steps = [step for step in of.steps if root.name in (step.name, step.schedule.root)]
        heads = dependents.latest(db, root, before, count + 1)
        flows = {head.id: {root.name: head} for head in heads[:count]}
        for step in steps if flows else ():
            for run in dependents.in_flows(db, step.name, flows):
                flows[run.flow][step.name] = run
        failed = runs.by_id(db, activity.first_failures(db, flows) if flows and of.is_cut else ())
    unshown = {run.flow: run for run in failed.values() if run.name not in flows[run.flow]}
    slots = [
        SlotRuns(slot=flow[root.name].slot, runs=flow, stopped_at=_stopped_at(flow, unshown.get(head)))
        for head, flow in reversed(flows.items())
    ]
    return PipelineGrid(root=root, steps=steps, slots=slots, has_earlier=len(heads) > count)


def _stopped_at(shown: Mapping[str, Run], unshown_failure: Run | None) -> Run | None:
    """A failure, even of a step that is not in the graph, comes before a run that is blocked or going."""
    unsuccessful = [run for run in shown.values() if run.state is not RunState.SUCCEEDED]
    failures = (run for run in unsuccessful if run.state in (RunState.FAILED, RunState.CANCELLED))
    return next(failures, None) or unshown_failure or next(iter(unsuccessful), None)
