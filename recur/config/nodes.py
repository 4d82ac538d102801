"""The file as recur sees it: text, lists and mappings that remember their lines; and its limits.

Scalars are never typed here, so `10:00`, `NO` and `010` reach their key's reader as written.
"""

# The limits count a file together with those that it includes.
MAX_BYTES = 64_000_000
MAX_SCHEDULES = 200_000
MAX_VALUES = 5_000_000
MAX_DEPTH = 32
MAX_ITEMS = 10_000  # in a list of dates, targets, paths or modules
MAX_ERRORS = 500

TOO_DEEP = (f"nested deeper than the limit of {MAX_DEPTH} levels", "flatten it")
TOO_MANY_SCHEDULES = (
    f"more than the limit of {MAX_SCHEDULES:,} schedules (or entries in one mapping)",
    "share them out among several states, each with its own --db",
)

ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u2060\u3000\ufeff"


class Quoted(str):
    """A scalar in quotes or in a block: text, whatever it looks like."""

    __slots__ = ()


class Items(list["Node"]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[int] = []


class Entries(dict[str, "Node"]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}

    @classmethod
    def of(cls, texts: dict[str, str]) -> "Entries":
        """For what was not read from a file."""
        entries = cls()
        entries.update(texts)
        entries.lines = dict.fromkeys(texts, 0)
        return entries


Node = str | Items | Entries
Step = str | int
"""From a node to one of its parts: a key or an index."""


def fold_key(key: str) -> str:
    """`Max-Runs` is `max_runs`."""
    return "_".join(key.lower().replace("-", " ").split())


def line_of(node: Node, line: int, *steps: Step) -> int:
    """The line of a part of `node`, which is itself at `line`; or of the nearest part that exists."""
    for step in steps:
        if isinstance(node, Entries) and isinstance(step, str):
            key = step if step in node else next((key for key in node if fold_key(key) == step), None)
            if key is None:
                break
            line, node = node.lines[key], node[key]
        elif isinstance(node, Items) and isinstance(step, int):
            line, node = node.lines[step], node[step]
    return line


def count_values(node: Node) -> int:
    if isinstance(node, str):
        return 1
    return 1 + sum(map(count_values, node.values() if isinstance(node, dict) else node))
