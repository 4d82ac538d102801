"""Commands that write or check the schedules file."""

import json
import os
from functools import partial
from typing import Annotated

import typer

from recur.cli import schedules_file
from recur.cli.options import Json
from recur.cli.terminal import print_json, say, warn
from recur.config.sources import from_here
from recur.config.starter import host_zone, starter_text
from recur.errors import InvalidFile, Refused
from recur.queries.validation import validate_file
from recur.units import plural


def init(as_json: Json = False) -> None:
    """Write a commented starter file in the current folder, with this machine's time zone.

    Examples:
      recur init
      recur init --file ~/.config/recur/schedules.yaml
    """
    path = schedules_file.given() or schedules_file.in_folder(".") or from_here("schedules.yaml")
    zone = host_zone()
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o644)) as file:
            file.write(starter_text(zone))
    except FileExistsError:
        raise Refused(f"{path} already exists", "edit it, or give another path with --file") from None
    if as_json:
        print_json({"path": path, "timezone": zone})
    else:
        say(f"Wrote {path}, in the zone {zone}.\nEdit it, then start its schedules with `recur run`.")


def validate(
    imports: Annotated[
        bool,
        typer.Option("--import", help="Also import each Python function, as a run would. None is called."),
    ] = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Fail on warnings about the file itself, as opposed to this machine."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check the file, and report everything that is wrong with it. Exits 2 if it is invalid.

    Examples:
      recur validate
      recur validate --import --strict --file deploy/schedules.yaml
    """
    verdict, config = validate_file(schedules_file.find_alone(), imports=imports, strict=strict)
    if as_json:
        print_json(verdict)
    if config is None:
        raise InvalidFile(verdict.errors)
    if as_json:
        return
    for warning in verdict.warnings:
        warn(str(warning))
    others = {"job": len(config.jobs.keys() - config.schedules.keys()), "warning": len(verdict.warnings)}
    counted = "".join(f", {plural(count, what)}" for what, count in others.items() if count)
    say(f"{verdict.path} is valid: {plural(len(config.schedules), 'schedule')}{counted}.")


def schema() -> None:
    """Print the file's JSON Schema, with which editors complete and check it.

    Example:
      recur schema > recur.schema.json
    """
    from recur.config.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
