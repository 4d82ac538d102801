"""The variables that a job inherits, and those that its files add."""

import io
import os
import pwd
import re
import stat
from contextlib import suppress

from recur.errors import RecurError
from recur.model.job import Job

_LARGEST_ENV_FILE_BYTES = 1_000_000
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_RUN_VARIABLES = "SCHEDULE|JOB|RUN_ID|ORIGIN|SLOT|DATE|STAMP|SINCE|MISSED|ATTEMPT|RUN_COUNT"
_RUN_VARIABLES += "|UPSTREAM|EXIT_CODE|REASON|OUTPUT"
_WITHHELD = rf"NOTIFY_SOCKET|WATCHDOG_(PID|USEC)|LISTEN_(PID|PIDFDID|FDS|FDNAMES)|RECUR_({_RUN_VARIABLES})|"
_WITHHELD += "|RECUR_CGROUP|RECUR_DB_FLAG"
_METRICS_COMMAND = re.compile(r"([\w./-]*/)?recur metrics( +(--output[ =]|-o ) *[\w./-]+)?")


class CannotStart(RecurError):
    """Something that a job names is missing or unusable."""


def inherited_environment() -> dict[str, str]:
    """The runner's environment, less what is meant for the runner alone."""
    env = {name: value for name, value in os.environ.items() if not re.fullmatch(_WITHHELD, name)}
    with suppress(KeyError):  # a container's user may have no account
        account = pwd.getpwuid(os.geteuid())
        # A system unit has none of these, and `rm -r $HOME/cache` would then be `rm -r /cache`.
        env = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name} | env
    if env.get("RECUR_DB", "").strip().lower().startswith(("postgres://", "postgresql://")):
        env["RECUR_DB"] = without_password(env["RECUR_DB"])
        env.pop("PGPASSWORD", None)
    return env


def state_credentials(job: Job) -> dict[str, str]:
    """What `inherited_environment` left out, for a job that only runs `recur metrics` on this state."""
    words = job.command if isinstance(job.command, str) else " ".join(job.command or ())
    if not _METRICS_COMMAND.fullmatch(words.strip()) or job.args or job.user or "RECUR_DB" in job.env:
        return {}
    return {name: os.environ[name] for name in ("RECUR_DB", "PGPASSWORD") if name in os.environ}


def without_password(url: str) -> str:
    url = re.sub(r"(://[^:/]*):[^/]*@", r"\1@", url, count=1)
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and not pair.partition("=")[0].endswith("password")]
    return f"{address}?{'&'.join(kept)}" if kept else address


def read_env_file(path: str) -> dict[str, str]:
    """Raises OSError if it can't be read. No message quotes the file, which holds secrets."""
    from dotenv.parser import parse_stream  # it loads `logging`, and most jobs have no such file

    if not stat.S_ISREG(os.stat(path).st_mode):
        raise CannotStart(f"env_file {path} is not a regular file")
    with open(path, "rb") as file:
        data = file.read(_LARGEST_ENV_FILE_BYTES + 1)
    if len(data) > _LARGEST_ENV_FILE_BYTES:
        raise CannotStart(f"env_file {path} is larger than the limit of 1 MB")
    if b"\0" in data:
        raise CannotStart(f"env_file {path} is not UTF-8 text; save it as UTF-8")
    values = {}
    # dotenv_values() would skip a line that it can't parse, and the job would run without that value.
    for entry in parse_stream(io.StringIO(data.decode("utf-8-sig", "surrogateescape"), newline=None)):
        if entry.error:
            text = entry.original.string
            line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise CannotStart(f"line {line} of env_file {path} is not NAME=value")
        if entry.key and entry.value is not None:
            values[entry.key] = entry.value
    return values


def read_env_file_if_possible(path: str) -> dict[str, str]:
    """For alerts: a job that failed because of this file must still be able to report that."""
    with suppress(OSError, CannotStart):
        return read_env_file(path)
    return {}
