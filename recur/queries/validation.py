"""All that can be found wrong with a schedules file, without a state."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from recur.config.load import load
from recur.config.permissions import open_files, refused_files
from recur.errors import Diagnostic, InvalidFile
from recur.model.definition import Config
from recur.process.cgroup import why_runner_cannot_enforce
from recur.timing.grids import end_of
from recur.timing.wallclock import clock_of


@dataclass(frozen=True, kw_only=True)
class Verdict:
    path: str
    valid: bool
    errors: tuple[Diagnostic, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()


def validate_file(path: str, *, imports: bool, strict: bool) -> tuple[Verdict, Config | None]:
    """With what the file declares, if it is valid."""
    try:
        config = load(path)
        _check_further(config, imports=imports, strict=strict)
    except InvalidFile as error:
        return Verdict(path=path, valid=False, errors=tuple(error.problems)), None
    warnings = [
        *config.warnings,
        *_past_ends(config),
        *open_files(path, config.includes),
        *_unenforceable_limits(config),
    ]
    return Verdict(path=path, valid=True, warnings=tuple(sorted(warnings))), config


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
