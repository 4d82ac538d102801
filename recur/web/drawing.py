"""The geometry of the strip of results and of the plot of durations."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

from recur.model.recorded import RESULT_LETTERS, Attempt, Run
from recur.ops.alerts.health import RECENT_RESULTS
from recur.units import HOUR, MINUTE

PLOTTED_RUNS = 60

_PITCH = 7
# Each result has a shape of its own, so that none depends on colour.
_STROKES = {"succeeded": "9v8", "failed": "2v15", "cancelled": "5v2m0 8v2", "skipped": "16v1", "none": "17v0"}
_ROUND_SCALES = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4, 6, 10, 20, 30, 40),
    *(minutes * MINUTE for minutes in (1, 2, 3, 4, 6, 10, 14, 20, 30, 40, 60, 90)),
)


def strip(recent: str) -> dict[str, str]:
    """An SVG path for each kind of result, with the newest on the right."""
    states: dict[str, str] = {letter: state for state, letter in RESULT_LETTERS.items()}
    paths: dict[str, str] = {}
    for index, letter in enumerate(recent.rjust(RECENT_RESULTS)):
        state = states.get(letter, "none")
        paths[state] = f"{paths.get(state, '')}M{2 + index * _PITCH} {_STROKES[state]}"
    return paths


class Column(NamedTuple):
    run: Run
    seconds: float
    x: float  # these two are percentages
    height: float


class Plot(NamedTuple):
    columns: list[Column]
    width: float  # of a column
    top: float  # seconds


def plot(runs: Sequence[Run], attempts: Mapping[int, list[Attempt]]) -> Plot | None:
    """How long the last attempt of each ended run took. `runs` are newest first."""
    timed = [
        (run, last.ended - last.started)
        for run in reversed(runs)
        if not run.unfinished and run.id in attempts and (last := attempts[run.id][-1]).ended is not None
    ]
    if not timed:
        return None
    longest = max(seconds for _, seconds in timed)
    top = next((scale for scale in _ROUND_SCALES if scale >= longest), ceil(longest / HOUR) * HOUR)
    pitch = 100 / max(len(timed), PLOTTED_RUNS // 3)
    columns = [
        Column(run, seconds, round((index + 0.18) * pitch, 2), round(max(100 * seconds / top, 1.5), 2))
        for index, (run, seconds) in enumerate(timed)
    ]
    return Plot(columns, round(pitch * 0.64, 2), top)
