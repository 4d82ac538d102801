"""The rules for `after` that span several keys, or several schedules."""

from collections.abc import Mapping

from recur.config.entries import Entry, Report
from recur.config.values import unknown
from recur.model.definition import Definition
from recur.structs import replace
from recur.timing import graph

_MOST_NAMED = 8


def check_dependencies(
    schedules: dict[str, Definition],
    entries: Mapping[str, Entry],
    new_names: Mapping[str, str],
    report: Report,
) -> None:
    """It also gives each follower its leader's zone. `entries` are those with `after`."""
    is_sound = True
    for name, entry in entries.items():
        for index, upstream in enumerate(schedules[name].timing.after):
            if upstream in schedules:
                continue
            is_sound = False
            error = unknown("schedule", upstream, schedules, "add it to the file, or take it out of `after`")
            fix = f"it is now {new_names[upstream]}" if upstream in new_names else error.fix
            report.error(entry.place("after", index), f"after: {error.cause}", fix)
    timings = {name: schedules[name].timing for name in entries}
    if cycle := graph.find_cycle(timings):
        shown = cycle if len(cycle) <= _MOST_NAMED else [*cycle[: _MOST_NAMED - 2], "…", cycle[-1]]
        cause = f"after: a cycle, in which none could start: {' after '.join(shown)}"
        report.error(entries[cycle[0]].place("after"), cause, "take one of these out of its `after`")
    elif is_sound:
        for name in graph.roots(timings):  # each comes after its leader
            if not entries[name].has("timezone"):
                definition = schedules[name]
                zone = schedules[definition.timing.after[0]].timing.timezone
                schedules[name] = replace(definition, timing=replace(definition.timing, timezone=zone))
