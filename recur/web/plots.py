"""The geometry of the strip of results and of the plot of durations."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from recur.alerts.notices import RECENT_RESULTS
from recur.model.run import RunState
from recur.queries.records import RunRecord
from recur.units import HOUR, MINUTE

PLOTTED_RUNS = 60

_PITCH = 7
# Each result has a shape of its own, so that none depends on colour.
_STROKES = {"succeeded": "9v8", "failed": "2v15", "cancelled": "5v2m0 8v2", "skipped": "16v1", "none": "17v0"}
_ROUND_SCALES = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4, 6, 10, 20, 30, 40),
    *(minutes * MINUTE for minutes in (1, 2, 3, 4, 6, 10, 14, 20, 30, 40, 60, 90)),
)


def strip(results: Sequence[RunState]) -> dict[str, str]:
    """An SVG path for each kind of result, with the newest on the right."""
    paths: dict[str, str] = {}
    for index, state in enumerate([*["none"] * (RECENT_RESULTS - len(results)), *results]):
        paths[state] = f"{paths.get(state, '')}M{2 + index * _PITCH} {_STROKES[state]}"
    return paths


@dataclass(frozen=True, kw_only=True)
class Column:
    run: RunRecord
    seconds: float
    x: float  # these two are percentages
    height: float


@dataclass(frozen=True)
class Plot:
    columns: list[Column]
    width: float  # of a column
    top: float  # seconds


def plot(runs: Sequence[RunRecord]) -> Plot | None:
    """How long the last attempt of each ended run took. `runs` are newest first."""
    timed = [
        (run, (last.ended - last.started).total_seconds())
        for run in reversed(runs)
        if not run.is_unfinished and (last := run.last_attempt) and last.ended
    ]
    if not timed:
        return None
    longest = max(seconds for _, seconds in timed)
    top = next((scale for scale in _ROUND_SCALES if scale >= longest), ceil(longest / HOUR) * HOUR)
    pitch = 100 / max(len(timed), PLOTTED_RUNS // 3)
    columns = [
        Column(
            run=run,
            seconds=seconds,
            x=round((index + 0.18) * pitch, 2),
            height=round(max(100 * seconds / top, 1.5), 2),
        )
        for index, (run, seconds) in enumerate(timed)
    ]
    return Plot(columns, round(pitch * 0.64, 2), top)
