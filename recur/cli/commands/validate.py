"""recur validate"""

from collections.abc import Sequence

from recur.cli import schedules_file
from recur.cli.options import Json
from recur.cli.terminal import print_json, say, warn
from recur.config.load import load
from recur.errors import InvalidFile, Problem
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
    if as_json:
        _print_verdict(path, (), config.warnings)
        return
    for warning in config.warnings:
        warn(str(warning))
    warnings = f", {plural(len(config.warnings), 'warning')}" if config.warnings else ""
    say(f"{path} is valid: {plural(len(config.schedules), 'schedule')}{warnings}.")


def _print_verdict(path: str, errors: Sequence[Problem], warnings: Sequence[Problem]) -> None:
    print_json(
        {
            "path": path,
            "valid": not errors,
            "errors": [problem._asdict() for problem in errors],
            "warnings": [problem._asdict() for problem in warnings],
        }
    )
