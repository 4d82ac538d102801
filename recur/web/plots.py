"""The geometry of the strip of results and of the plots of what runs used."""

from collections.abc import Callable, Sequence
from datetime import datetime
from math import ceil

from msgspec import Struct

from recur.alerts.notices import RECENT_RESULTS
from recur.model.run import RunState
from recur.queries.records import AttemptRecord, RunRecord
from recur.units import HOUR, MINUTE, format_elapsed, format_memory

_PITCH = 7
# Each result has a shape of its own, so that none depends on colour.
_STROKES = {
    "succeeded": "9v8",
    "failed": "2v15",
    "cancelled": "5v2m0 8v2",
    "skipped": "16v1",
    "blocked": "12v5",
    "none": "17v0",
}
_ROUND_SECONDS = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4, 6, 10, 20, 30, 40),
    *(minutes * MINUTE for minutes in (1, 2, 3, 4, 6, 10, 14, 20, 30, 40, 60, 90)),
)
_ROUND_BYTES = tuple(digit * 10**power for power in range(6, 12) for digit in (2, 4, 6, 10))
_WIDEST_COLUMN = 2.5


def strip(results: Sequence[RunState]) -> dict[str, str]:
    """An SVG path for each kind of result, with the newest on the right."""
    paths: dict[str, str] = {}
    for index, state in enumerate([*["none"] * (RECENT_RESULTS - len(results)), *results]):
        paths[state] = f"{paths.get(state, '')}M{2 + index * _PITCH} {_STROKES[state]}"
    return paths


class PlotColumn(Struct, frozen=True, kw_only=True):
    run: RunRecord
    amount: str
    x: float  # these two are percentages
    height: float


class Plot(Struct, frozen=True, kw_only=True):
    title: str
    columns: list[PlotColumn]
    width: float  # of a column
    scale: tuple[str, str]  # at the top, and half way
    start: datetime
    end: datetime


class _Measure(Struct, frozen=True):
    title: str
    of: Callable[[AttemptRecord], float | None]
    text: Callable[[float], str]
    round_tops: Sequence[float]


def _seconds(attempt: AttemptRecord) -> float | None:
    return (attempt.ended - attempt.started).total_seconds() if attempt.ended else None


_MEASURES = (
    _Measure("Duration", _seconds, format_elapsed, _ROUND_SECONDS),
    _Measure("CPU time", lambda attempt: attempt.cpu_seconds, format_elapsed, _ROUND_SECONDS),
    _Measure(
        "Peak memory",
        lambda attempt: attempt.peak_memory,
        lambda size: format_memory(int(size)),
        _ROUND_BYTES,
    ),
)


def plots(runs: Sequence[RunRecord]) -> list[Plot]:
    """Of the last attempt of each ended run, placed by when it started. They share that axis."""
    ended = [(run, run.last_attempt) for run in runs if run.last_attempt and not run.is_unfinished]
    ended.sort(key=lambda pair: pair[1].started)
    return [plot for measure in _MEASURES if (plot := _plot(measure, ended))]


def _plot(measure: _Measure, ended: Sequence[tuple[RunRecord, AttemptRecord]]) -> Plot | None:
    amounts = [(run, last.started, amount) for run, last in ended if (amount := measure.of(last)) is not None]
    if not amounts:
        return None
    start, end = ended[0][1].started, ended[-1][1].started
    most = max(amount for _, _, amount in amounts)
    top = next((top for top in measure.round_tops if top >= most), ceil(most / HOUR) * HOUR)
    width = min(60 / len(ended), _WIDEST_COLUMN)
    columns = [
        PlotColumn(
            run=run,
            amount=measure.text(amount),
            x=round((100 - width) * ((started - start) / (end - start) if end > start else 0.5), 2),
            height=round(max(100 * amount / top, 1.5), 2),
        )
        for run, started, amount in amounts
    ]
    scale = measure.text(top), measure.text(top / 2)
    return Plot(
        title=measure.title, columns=columns, width=round(width, 2), scale=scale, start=start, end=end
    )
