"""YAML as recur sees it: text, lists and mappings that remember their lines.

Scalars are never typed here, so `10:00`, `NO` and `010` reach their key's reader as written.
"""

from typing import Any

ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u2060\u3000\ufeff"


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


def count_values(node: Any) -> int:
    if isinstance(node, str):
        return 1
    return 1 + sum(map(count_values, node.values() if isinstance(node, dict) else node))
