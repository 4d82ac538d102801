"""Sets of integers, as sorted ranges that include both ends and don't touch."""

from bisect import bisect_left
from collections.abc import Iterable
from operator import itemgetter

Range = tuple[int, int]
Ranges = tuple[Range, ...]


def merged(ranges: Iterable[Range]) -> Ranges:
    result: list[Range] = []
    for first, last in sorted(ranges):
        if first > last:
            continue
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return tuple(result)


def without(ranges: Ranges, holes: Ranges) -> Ranges:
    pieces = []
    for first, last in ranges:
        while (hole := next_range(holes, first)) and hole[0] <= last:
            pieces.append((first, hole[0] - 1))
            first = hole[1] + 1
        pieces.append((first, last))
    return merged(pieces)


def next_range(ranges: Ranges, value: int) -> Range | None:
    """The range that holds a value, or else the one after it."""
    index = bisect_left(ranges, value, key=itemgetter(1))
    return ranges[index] if index < len(ranges) else None


def holding(ranges: Ranges, value: int) -> Range | None:
    found = next_range(ranges, value)
    return found if found and found[0] <= value else None
