"""Writes docs/keys.md and docs/commands.md from the table of keys and the commands."""

import inspect
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from recur.cli.app import load
from recur.cli.commands import COMMANDS, SECTIONS
from recur.config import keys
from recur.config.schema import written_default
from recur.model.definition import KEYS
from recur.model.job import JOB_KEYS
from recur.model.timing import TIMING_KEYS

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference.py. Edit the source, and run that. -->"

MORE_ON_KEYS = {
    "timing.md#cron": "cron",
    "timing.md#rrule": "rrule",
    "timing.md#every": "every at days months",
    "timing.md#provider": "provider",
    "timing.md#beginning-and-ending": "start until max_runs first_run",
    "timing.md#jitter": "jitter",
    "timing.md#calendars": "calendars exclude shift",
    "dependencies.md": "after",
    "file.md#including-files": "include",
    "file.md#defaults": "defaults",
    "file.md#shared-jobs": "job jobs",
    "changes.md#renaming": "renamed_from",
    "state.md#retention": "keep",
    "jobs.md#commands": "command shell args",
    "python-jobs.md": "call python setup",
    "python-jobs.md#preload": "preload",
    "jobs.md#environment": "env env_file",
    "jobs.md#another-user": "user",
    "jobs.md#resource-limits": "limits",
    "jobs.md#timeouts-and-stopping": "timeout stop_grace",
    "jobs.md#output": "log_limit",
    "behaviour.md#conditions": "only_if",
    "behaviour.md#retries": "retry",
    "behaviour.md#overlap": "overlap lock",
    "behaviour.md#missed-slots": "misfire grace max_age max_backlog overflow",
    "behaviour.md#blackouts": "blackout",
    "behaviour.md#pauses": "enabled",
    "behaviour.md#hooks": "on_start on_success on_retry on_failure",
    "behaviour.md#queues": "queue queues",
    "applications.md#labels": "labels",
    "alerts.md": "notify notify_after notify_output ping expect_success_every",
}
MORE_ON_COMMANDS = {
    "file.md#errors-and-warnings": "validate",
    "changes.md#sync": "sync",
    "guarantees.md#when-a-runner-is-stopped": "run",
    "systemd.md": "unit",
    "from-cron.md": "import",
    "file.md#editors": "schema",
    "state.md#doctor": "doctor",
    "backups.md": "backup copy-state",
    "cli.md#status": "status",
    "cli.md#looking-ahead": "next",
    "accounting.md#why": "why",
    "accounting.md#gaps": "gaps",
    "accounting.md#requeue": "requeue",
    "accounting.md#backfill": "backfill",
    "several-machines.md#a-silent-host": "runners",
    "monitoring.md": "metrics dismiss",
    "dashboard.md": "dashboard",
    "cli.md#waiting": "trigger",
    "changes.md#overrides": "reschedule",
    "changes.md#after-a-wrong-clock": "reevaluate",
    "changes.md#skips": "skip",
    "behaviour.md#pauses": "pause resume",
    "applications.md": "add remove",
    "alerts.md": "notify-test",
}
NESTED_KEYS = {
    "retry": keys.RETRY_FIELDS,
    "limits": keys.LIMIT_FIELDS,
    "A hook": keys.HOOK_FIELDS,
    "only_if": keys.CONDITION_FIELDS,
    "A calendar": keys.CALENDAR_FIELDS,
    "A queue": keys.QUEUE_FIELDS,
}
SHARED_FLAGS = ("--db", "--file", "--json", "--if-version", "--selector")


def pages() -> Mapping[Path, str]:
    return {DOCS / "keys.md": _page("Keys", _keys()), DOCS / "commands.md": _page("Commands", _commands())}


def _page(title: str, paragraphs: Iterator[str]) -> str:
    return "\n\n".join([f"# {title}", NOTICE, *paragraphs]) + "\n"


def _keys() -> Iterator[str]:
    entry = keys.SCHEDULE_FIELDS
    yield "Every key of [the file](file.md), which also says how [values](file.md#values) are written."
    yield "## Top level"
    yield _key_table(keys.FILE_FIELDS, MORE_ON_KEYS)
    yield "## Timing keys"
    shared = ", ".join(f"`{name}`" for name, key in TIMING_KEYS.items() if key.in_defaults)
    yield (
        "A schedule has one of `cron`, `rrule`, `every` and `provider`, or else `after` alone. "
        f"`defaults` takes {shared}."
    )
    yield _key_table({name: entry[name] for name in TIMING_KEYS}, MORE_ON_KEYS)
    yield "## Job keys"
    yield "These go in a schedule, a job or `defaults`. A schedule has one of `command`, `call` and `job`."
    yield _key_table({name: entry[name] for name in JOB_KEYS}, MORE_ON_KEYS)
    yield "Only a schedule takes these:"
    yield _key_table(
        {name: entry[name] for name in entry if name not in {*JOB_KEYS, *TIMING_KEYS}}, MORE_ON_KEYS
    )
    yield "## Keys within keys"
    for title, fields in NESTED_KEYS.items():
        yield f"### {title}"
        yield _key_table(fields, {})


def _key_table(fields: keys.Fields, more: Mapping[str, str]) -> str:
    rows = []
    for name, field in fields.items():
        doc, _, default = field.doc.partition(" Default: ")
        if (written := written_default(field)) is not None:
            default = f"`{str(written).lower() if isinstance(written, bool) else written}`"
        page = _page_on(name, more)
        rows.append([f"[`{name}`]({page})" if page else f"`{name}`", default.removesuffix("."), _prose(doc)])
    return _table(["key", "default", "means"], rows)


def _commands() -> Iterator[str]:
    commands = {name: load(name) for name in COMMANDS}
    yield (
        "`recur COMMAND --help` prints the same. [The command line](cli.md) has what all commands share: "
        "selecting, times, exit statuses and JSON."
    )
    yield "\n".join(
        f"- **{title}:** {', '.join(f'[{name}](#{name})' for name in section)}"
        for title, section in SECTIONS.items()
    )
    yield "## Shared flags"
    yield "Every command takes the first two, before or after its name."
    flags = {_flag(each): each for command in commands.values() for each in command.params}
    yield "\n".join(_item(flags[flag]) for flag in SHARED_FLAGS)
    for title, section in SECTIONS.items():
        yield f"## {title}"
        for name in section:
            yield from _command(name, commands[name])


# Typer does not export the types of a command or a parameter.
def _command(name: str, command: Any) -> Iterator[str]:
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments and not each.hidden]
    keyed = [each for each in options if each.name in _key_flags(command)]
    shared = [each for each in options if _flag(each) in SHARED_FLAGS]
    own = [each for each in options if each not in keyed and each not in shared]
    yield f"### {name}"
    text = " ".join(inspect.cleandoc(command.help).replace("\n\n", "\0").split()).replace("\0", "\n\n")
    page = _page_on(name, MORE_ON_COMMANDS)
    yield _prose(text) + (f" [More]({page})." if page else "")
    examples = [line.strip() for line in command.epilog.splitlines()[2:]]
    yield "\n".join(["```sh", *examples, "```"])
    items = [_item(each) for each in (*arguments, *own)]
    if keyed:
        items.append(f"- {_listed(keyed)}: as the [keys](keys.md) of those names.")
    if others := [each for each in shared if _flag(each) not in SHARED_FLAGS[:2]]:
        items.append(f"- {_listed(others)}: [shared](#shared-flags).")
    if items:
        yield "\n".join(items)


def _listed(options: list[Any]) -> str:
    return ", ".join(f"`{_flag(each)}`" for each in options)


def _flag(option: Any) -> str:
    return max(option.opts, key=len)


def _key_flags(command: Any) -> set[str]:
    """Those that its function takes as `**flags`. One that it names, like `pause --until`, is its own."""
    return KEYS.keys() - inspect.getargs(inspect.unwrap(command.callback).__code__).args


def _item(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"- `{parameter.metavar}{'...' if parameter.nargs < 0 else ''}`: {_prose(parameter.help)}"
    usage = ", ".join(sorted(parameter.opts, key=len)) + (
        "" if parameter.is_flag else f" {parameter.metavar}"
    )
    default = f" Default: `{parameter.default}`." if parameter.default and parameter.show_default else ""
    return f"- `{usage}`: {_prose(parameter.help)}{' Required.' if parameter.required else default}"


def _page_on(name: str, more: Mapping[str, str]) -> str | None:
    return next((page for page, names in more.items() if name in names.split()), None)


def _prose(text: str) -> str:
    """Flags, globs and mappings are set as code, so that Markdown leaves them alone."""
    literal = r"`[^`]*`|(?<![\w-])(--[a-z][a-z-]*|'[^' ]*\*[^' ]*'|\$?\{[^}]*\}|\$\w+|~/[\w./]*\w|\*)"
    return re.sub(literal, lambda match: f"`{match[1]}`" if match[1] else match[0], text)


def _table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
