"""A list of names that may run to thousands."""

from collections.abc import Sequence

_MOST_SHOWN = 3


def some_of(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_SHOWN
    return ", ".join(names[:_MOST_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
