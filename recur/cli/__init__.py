"""The `recur` command: parse, call ops, render."""

from recur.cli.entry import main

__all__ = ["main"]
