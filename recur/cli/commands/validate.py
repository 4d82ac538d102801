"""recur validate"""

import time
from collections.abc import Iterator, Sequence

from recur.cli import schedules_file
from recur.cli.options import Json
from recur.cli.terminal import print_json, say, warn
from recur.config.load import load
from recur.errors import InvalidFile, Problem
from recur.model.declared import Config
from recur.timing.anchors import end_of
from recur.timing.clock import clock_of
from recur.units import plural


def command(as_json: Json = False) -> None:
    """Check the file, and report everything that is wrong with it. Exits 2 if it is invalid.

    Examples:
      recur validate
      recur validate --file deploy/schedules.yaml
    """
    path = schedules_file.find_alone()
    try:
        config = load(path)
    except InvalidFile as error:
        if as_json:
            _print_verdict(path, error.problems, ())
        raise
    warnings = sorted([*config.warnings, *_ended(config)])
    if as_json:
        _print_verdict(path, (), warnings)
        return
    for warning in warnings:
        warn(str(warning))
    counted = f", {plural(len(warnings), 'warning')}" if warnings else ""
    say(f"{path} is valid: {plural(len(config.schedules), 'schedule')}{counted}.")


def _ended(config: Config) -> Iterator[Problem]:
    for one in config.schedules.values():
        until = one.timing.get("until")
        if until and end_of(until, clock_of(one.timing.get("timezone", "UTC"))) <= time.time():
            cause = f"`until` ({until}) is past, so `recur sync` refuses {one.name} where it is new"
            yield Problem(one.path, one.line, cause, "move `until`, or leave the schedule out")


def _print_verdict(path: str, errors: Sequence[Problem], warnings: Sequence[Problem]) -> None:
    print_json(
        {
            "path": path,
            "valid": not errors,
            "errors": [problem._asdict() for problem in errors],
            "warnings": [problem._asdict() for problem in warnings],
        }
    )
