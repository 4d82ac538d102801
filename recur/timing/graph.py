"""The graph that `after` makes of schedules. Each mapping gives their timings by name."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from recur.model.flow import Dependency
from recur.model.timing import Timing


def find_cycle(timings: Mapping[str, Timing]) -> list[str]:
    """Each is after the next, and the last is the first again. Empty if there is none."""
    try:
        _sorter(timings).prepare()
    except CycleError as cycle:
        return list(reversed(cycle.args[1]))
    return []


def roots(timings: Mapping[str, Timing]) -> dict[str, str]:
    """For each follower, the schedule with a timing at which its line of leaders ends."""
    by_follower: dict[str, str] = {}
    for name in _sorter(timings).static_order():
        if name in timings and (leader := timings[name].leader):
            by_follower[name] = by_follower.get(leader, leader)
    return by_follower


def dependencies_of(timings: Mapping[str, Timing], root_of: Mapping[str, str]) -> set[Dependency]:
    return {
        Dependency(
            schedule=name,
            upstream=upstream,
            root=root_of.get(upstream, upstream),
            is_leader=upstream == timing.leader,
        )
        for name, timing in timings.items()
        for upstream in timing.after
    }


def _sorter(timings: Mapping[str, Timing]) -> TopologicalSorter[str]:
    return TopologicalSorter({name: timing.after for name, timing in timings.items() if timing.after})
