"""Commands that write or check the schedules file."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Annotated

import typer

from recur.cli import schedules_file
from recur.cli.options import Json
from recur.cli.terminal import print_json, say, warn
from recur.config.load import load
from recur.config.permissions import open_files, refused_files
from recur.config.starter import host_zone, starter_text
from recur.errors import Diagnostic, InvalidFile, Refused
from recur.model.definition import Config
from recur.process.cgroup import why_runner_cannot_enforce
from recur.timing.grids import end_of
from recur.timing.wallclock import clock_of
from recur.units import plural


def init(as_json: Json = False) -> None:
    """Write a commented starter file in the current folder, with this machine's time zone.

    Examples:
      recur init
      recur init --file ~/.config/recur/schedules.yaml
    """
    path = (
        schedules_file.given() or schedules_file.in_folder(".") or schedules_file.absolute("schedules.yaml")
    )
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
    path = schedules_file.find_alone()
    try:
        config = load(path)
        _check_further(config, imports=imports, strict=strict)
    except InvalidFile as error:
        if as_json:
            _print_verdict(path, error.problems, ())
        raise
    warnings = sorted(
        [
            *config.warnings,
            *_past_ends(config),
            *open_files(path, config.includes),
            *_unenforceable_limits(config),
        ]
    )
    if as_json:
        _print_verdict(path, (), warnings)
        return
    for warning in warnings:
        warn(str(warning))
    others = {"job": len(config.jobs.keys() - config.schedules.keys()), "warning": len(warnings)}
    counted = "".join(f", {plural(count, what)}" for what, count in others.items() if count)
    say(f"{path} is valid: {plural(len(config.schedules), 'schedule')}{counted}.")


def _check_further(config: Config, *, imports: bool, strict: bool) -> None:
    errors = set(config.warnings) - config.machine_warnings if strict else set()
    if imports:
        from recur.process.imports import import_errors

        # It runs the code that the file names, so the file must be as safe as for a sync.
        errors.update(refused_files(config.path, config.includes) or import_errors(config))
    if errors:
        raise InvalidFile(errors)


def _past_ends(config: Config) -> Iterator[Diagnostic]:
    for name, definition in config.schedules.items():
        until = definition.timing.until
        if until and end_of(until, clock_of(definition.timing.timezone)) <= time.time():
            cause = f"`until` ({until}) is past, so `recur sync` refuses {name} where it is new"
            yield Diagnostic(*config.places[name], cause, "move `until`, or leave the schedule out")


def _unenforceable_limits(config: Config) -> Iterator[Diagnostic]:
    """Warnings, since the file may be meant for another machine."""
    explain = cache(why_runner_cannot_enforce)
    for name, job in config.jobs_as_run().items():
        if cause := explain(job.limits):
            yield Diagnostic(*config.places[name], f"{name} would fail to start on this machine: {cause}")


def _print_verdict(path: str, errors: Sequence[Diagnostic], warnings: Sequence[Diagnostic]) -> None:
    print_json(
        {
            "path": path,
            "valid": not errors,
            "errors": errors,
            "warnings": warnings,
        }
    )


def schema() -> None:
    """Print the file's JSON Schema, with which editors complete and check it.

    Example:
      recur schema > recur.schema.json
    """
    from recur.config.schema import json_schema

    print(json.dumps(json_schema(), indent=2))
