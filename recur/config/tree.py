"""YAML as recur sees it: text, lists and mappings that remember their lines.

Scalars are never typed here, so `10:00`, `NO` and `010` reach their key's reader as written.
"""

from typing import Any


class Quoted(str):
    """A scalar in quotes or in a block: text, whatever it looks like."""

    __slots__ = ()


class Items(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


class Entries(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


def fold_key(key: str) -> str:
    """`Max-Runs` is `max_runs`."""
    return "_".join(key.lower().replace("-", " ").split())


def find(node: Any, line: int, *steps: str | int) -> tuple[Any, int]:
    """What lies at a path below `node` (itself at `line`), and its line. A dead end stops early."""
    for step in steps:
        if isinstance(node, Entries) and isinstance(step, str):
            key = step if step in node else next((key for key in node if fold_key(key) == step), None)
            if key is None:
                break
            node, line = node[key], node.lines[key]
        elif isinstance(node, Items) and isinstance(step, int):
            node, line = node[step], node.lines[step]
    return node, line
