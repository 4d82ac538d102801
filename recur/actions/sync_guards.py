"""The syncs that are more likely an accident than an edit, and so need `--force`."""

import os
from collections.abc import Iterable, Mapping, Sequence

from recur.errors import ErrorCode, Refused
from recur.model.definition import Config, SyncedFile
from recur.model.job import Job
from recur.model.schedule import AnySchedule, Source
from recur.rules.merge import differing
from recur.units import plural
from recur.wording import some_of

_WORK_KEYS = ("command", "call", "args")


def guard(
    config: Config, stored: Iterable[AnySchedule], old_jobs: Mapping[str, Job | None], last: SyncedFile | None
) -> None:
    """Raises Refused."""
    present = [schedule for schedule in stored if not schedule.removed]
    gone = [each for each in present if each.source is Source.FILE and each.name not in config.schedules]
    gone_jobs = old_jobs.keys() - config.jobs.keys() - {each.job for each in gone if each.job == each.name}
    names = [schedule.name for schedule in gone]

    if last and os.path.realpath(last.path) != os.path.realpath(config.path):
        replaced = _replaced_jobs(config, old_jobs, has_moved=not os.path.exists(last.path))
        if effects := [*_losses(names, gone_jobs), *_effect("replace", "job", replaced)]:
            raise Refused(
                f"this state follows {last.path}; syncing {config.path} would {' and '.join(effects)}",
                "give this file a state of its own with `db`, "
                "or `include` it from the other; `recur sync --force` switches",
                code=ErrorCode.NEEDS_FORCE,
            )
    kept_jobs = {each.job for each in present if each.source is Source.DYNAMIC}
    if config.missing_folders and (losses := _losses(names, gone_jobs - kept_jobs)):
        raise Refused(
            f"the included folder {config.missing_folders[0]} is missing, "
            f"and syncing {config.path} would {' and '.join(losses)}",
            "put the folder back, even if empty; if that is meant, run `recur sync --force`",
            code=ErrorCode.NEEDS_FORCE,
        )
    if gone and not config.schedules:
        raise Refused(
            f"{config.path} has no schedules, so syncing it would remove all of them ({some_of(names)})",
            "if that is meant, run `recur sync --force`",
            code=ErrorCode.NEEDS_FORCE,
        )


def _replaced_jobs(config: Config, old_jobs: Mapping[str, Job | None], *, has_moved: bool) -> list[str]:
    """Those that would do other work. The same command in another folder does, unless the project moved."""
    keys = _WORK_KEYS if has_moved else (*_WORK_KEYS, "cwd")
    return [
        name for name, job in config.jobs.items() if (old := old_jobs.get(name)) and differing(old, job, keys)
    ]


def _losses(schedules: Sequence[str], jobs: Iterable[str]) -> list[str]:
    return [*_effect("remove", "schedule", schedules), *_effect("remove", "job", sorted(jobs))]


def _effect(verb: str, noun: str, names: Sequence[str]) -> list[str]:
    return [f"{verb} {plural(len(names), noun)} ({some_of(names)})"] if names else []
