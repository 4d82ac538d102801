"""From a job and a run's variables to what is executed, or to why it can't be."""

import grp
import os
import pwd
import resource
import stat
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

from recur.masking import Secrets
from recur.model.job import Job, is_entry_point
from recur.model.outcome import PATH_NOTE
from recur.process import child
from recur.process.cgroup import why_runner_cannot_enforce
from recur.process.environment import (
    SYSTEM_PATH,
    CannotStart,
    inherited_environment,
    read_env_file,
    state_credentials,
)
from recur.process.spec import Call, ExecSpec, Identity, JobSpec, is_shortage, script_interpreter
from recur.structs import replace

Entry = TypeVar("Entry")

_LONGEST_VARIABLE_CHARS = 32_000  # Linux takes 128 KiB

# What an interpreter, its C library or a launcher such as pyenv reads before a fork server could change it.
_READ_AT_START = (
    *("PYTHON", "PYENV_", "COVERAGE_", "LD_", "DYLD_", "MALLOC_", "GLIBC_", "OPENSSL_"),
    *("LANG", "LC_", "LOCPATH", "TZ", "HOME", "PATH", "PWD"),
)


def prepare(
    job: Job, variables: Mapping[str, str], inherited: dict[str, str], upstream: str | None = None
) -> JobSpec:
    """Raises CannotStart, or OSError when the machine is short of a resource."""
    identity, base_env = _account(job.user, inherited) if job.user else (None, inherited)
    from_files, credentials = _read_env_files(job), state_credentials(job)
    job_env = _job_environment(job, from_files)
    # A hook's RECUR_OUTPUT can hold anything, but an environment can't.
    run_env = {name: value[-_LONGEST_VARIABLE_CHARS:].replace("\0", "") for name, value in variables.items()}
    search_path = job_env.get("PATH", base_env.get("PATH", SYSTEM_PATH))
    if job.python:
        job_env["PATH"] = search_path = job.search_path(search_path)
    in_shell = isinstance(job.command, str)
    if job.call:
        program = _find_program("interpreter", job.python or sys.executable, search_path, job.cwd)
        argv = [program, *child.ARGUMENTS]
        # Preloaded modules may read any variable, so only jobs that agree on all of them share a server.
        env = base_env | {
            name: value for name, value in job_env.items() if job.preload or name.startswith(_READ_AT_START)
        }
        after_fork = {name: value for name, value in job_env.items() if env.get(name) != value} | run_env
        call = Call(
            target=job.call,
            arguments=job.args,
            returns_status=bool(job.ok_exit) or is_entry_point(job.call),
            variables=after_fork,
            setup=job.setup,
            preload=job.preload,
        )
    else:
        argv = _command_line(job)
        program = _find_program("shell" if in_shell else "program", argv[0], search_path, job.cwd)
        env, call = base_env | credentials | job_env | run_env, None
    return JobSpec(
        exec=ExecSpec(
            program=program,
            argv=argv,
            env=env,
            cwd=job.cwd,
            identity=identity,
            umask=int(job.umask, 8) if job.umask else None,
            nice=job.limits.nice,
            io=job.limits.io,
        ),
        call=call,
        in_shell=in_shell,
        ok_exit=job.ok_exit,
        secrets=Secrets.of(job, inherited | credentials, from_files),
        timeout=job.timeout,
        stop_grace=job.stop_grace,
        log_limit=job.log_limit,
        limits=job.limits,
        upstream=upstream,
    )


def faults(job: Job) -> list[str]:
    """Everything that would keep the job from starting now. Nothing is run."""
    causes: list[str] = []
    inherited = inherited_environment()

    def check(variant: Job) -> ExecSpec | None:
        try:
            return prepare(variant, {}, inherited).exec
        except (CannotStart, OSError) as error:
            causes.append(str(error))
            return None

    # `prepare` stops at the first fault, so check the parts alone, and then the job without the faulty ones.
    bare = Job(command=(sys.executable,), cwd=job.cwd)
    user = job.user if check(replace(bare, user=job.user)) else None
    env_files = [path for path in job.env_file if check(replace(bare, env_file=(path,)))]
    spec = check(replace(job, user=user, env_file=tuple(env_files)))
    identity = _account(user, inherited)[0] if user else None
    if not os.path.isdir(job.cwd):
        causes.append(f"the folder {job.cwd} does not exist")
    elif not _may_execute(job.cwd, identity):
        causes.append(f"{user or 'this user'} may not enter the folder {job.cwd}")
    if job.limits.nice is not None and job.limits.nice < (least := _least_nice()):
        causes.append(f"only a runner started by root can set nice below {least}")
    if spec:
        if not _may_execute(spec.program, identity):
            causes.append(f"{user or 'this user'} may not execute {spec.program}")
        interpreter = script_interpreter(spec.program)
        if interpreter and not os.path.exists(os.path.join(job.cwd, interpreter)):
            causes.append(f"the #! line of {spec.program} names {interpreter!r}, which does not exist")
    if cause := why_runner_cannot_enforce(job.limits):
        causes.append(cause)
    return causes


def _read_env_files(job: Job) -> dict[str, str]:
    env: dict[str, str] = {}
    for name in job.env_file:
        path = os.path.join(job.cwd, name)
        try:
            env |= read_env_file(path)
        except OSError as error:
            if is_shortage(error):
                raise
            raise CannotStart(f"can't read env_file {path}: {error.strerror}") from None
    return env


def _job_environment(job: Job, from_files: dict[str, str]) -> dict[str, str]:
    env = {**from_files, **job.env, "PWD": job.cwd}
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise CannotStart(f"the variable {name!r} can't be set: it holds a NUL, or its name a '='")
    return env


def _command_line(job: Job) -> list[str]:
    if job.args and isinstance(job.args, dict):
        raise CannotStart("it has named arguments, and its job is now a command, which takes only a list")
    args = [str(arg) for arg in job.args or ()]
    if isinstance(job.command, str):
        shell = job.shell or _default_shell()
        return [*shell, "-c", job.command, *([shell[0], *args] if args else ())]
    if not job.command:
        raise CannotStart("it has no command")
    return [*job.command, *args]


@cache
def _default_shell() -> list[str]:
    """Found on the runner's PATH, so that a job may narrow its own."""
    try:
        bash = _find_program("shell", "bash", f"{os.environ.get('PATH', '/bin')}:{SYSTEM_PATH}", "/")
    except CannotStart:
        return ["/bin/sh", "-e"]
    return [bash, "-e", "-o", "pipefail"]


def _find_program(role: str, name: str, search_path: str, cwd: str) -> str:
    if "/" in name:
        path = os.path.join(cwd, name.removeprefix("./"))
        if os.path.exists(path) or not os.path.isdir(cwd):  # a missing folder is the better explanation
            return path
        raise CannotStart(f"the {role} {path} does not exist")
    for folder in search_path.split(":"):
        path = os.path.join(cwd, folder, name)
        if "\0" not in path and os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    raise CannotStart(f"the {role} {name!r} was not found{PATH_NOTE}{search_path}")


def _account(account: str, inherited: dict[str, str]) -> tuple[Identity | None, dict[str, str]]:
    """The identity to take, unless it is ours already, and that user's clean environment."""
    user, _, group = account.partition(":")
    entry = _look_up("user", user, pwd.getpwnam, pwd.getpwuid)
    gid = _look_up("group", group, grp.getgrnam, grp.getgrgid).gr_gid if group else entry.pw_gid
    env = {"HOME": entry.pw_dir, "USER": entry.pw_name, "LOGNAME": entry.pw_name, "PATH": SYSTEM_PATH}
    env["SHELL"] = entry.pw_shell or "/bin/sh"
    if "LANG" in inherited:
        env["LANG"] = inherited["LANG"]
    if entry.pw_uid == os.geteuid() and (not group or gid == os.getegid()):
        return None, env
    if os.geteuid():
        raise CannotStart(f"only a runner started by root can run a job as {account!r}")
    return Identity(entry.pw_uid, gid, tuple(os.getgrouplist(entry.pw_name, gid))), env


def _look_up(kind: str, name: str, by_name: Callable[[str], Entry], by_id: Callable[[int], Entry]) -> Entry:
    try:
        return by_id(int(name)) if name.isdecimal() else by_name(name)
    except (KeyError, ValueError, OverflowError):
        os.close(os.open(os.devnull, os.O_RDONLY))  # with no descriptor free, every name seems unknown
        raise CannotStart(f"there is no {kind} {name!r}") from None


def _least_nice() -> int:
    """That this process may give to a child."""
    if not os.geteuid():
        return -20
    allowance = resource.getrlimit(resource.RLIMIT_NICE)[0] if sys.platform == "linux" else 0
    if allowance == resource.RLIM_INFINITY:
        return -20
    return min(os.getpriority(os.PRIO_PROCESS, 0), 20 - allowance)


def _may_execute(path: str, identity: Identity | None) -> bool:
    """For another user this goes by permission bits, and so overlooks access control lists."""
    if not identity or not identity.user or not os.access(path, os.X_OK):
        return os.access(path, os.X_OK)
    for step in (os.path.abspath(path), os.path.realpath(path)):
        while step != "/":
            if not _has_execute_bit(os.stat(step), identity):
                return False
            step = os.path.dirname(step)
    return True


def _has_execute_bit(file: os.stat_result, identity: Identity) -> bool:
    if file.st_uid == identity.user:
        return bool(file.st_mode & stat.S_IXUSR)
    return bool(file.st_mode & (stat.S_IXGRP if file.st_gid in identity.extra_groups else stat.S_IXOTH))
