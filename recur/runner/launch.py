"""From a job and a run's variables to what is executed."""

import os
import pwd
import stat
import sys
from functools import cache

from recur.model.declared import Job
from recur.runner.environment import SYSTEM_PATH, CannotStart, inherited_environment, read_env_file
from recur.runner.supervisor import guest
from recur.runner.supervisor.spawn import Identity, Launch, is_shortage, script_interpreter

LONGEST_VARIABLE = 32_000  # characters; Linux takes 128 KiB

# What an interpreter, its C library or a launcher such as pyenv reads before a fork server could change it.
_READ_AT_START = (
    *("PYTHON", "PYENV_", "COVERAGE_", "LD_", "DYLD_", "MALLOC_", "GLIBC_", "OPENSSL_"),
    *("LANG", "LC_", "LOCPATH", "TZ", "HOME", "PATH", "PWD"),
)


def prepare(job: Job, variables: dict[str, str], inherited: dict[str, str]) -> Launch:
    """Raises CannotStart, or OSError when the machine is short of something."""
    identity, env = _account(job.user, inherited) if job.user else (None, {})
    for path in job.env_file:
        env |= _env_file(os.path.join(job.cwd, path))
    env |= job.env
    env["PWD"] = job.cwd
    # A hook's RECUR_OUTPUT can hold anything, but an environment can't.
    variables = {name: value[-LONGEST_VARIABLE:].replace("\0", "") for name, value in variables.items()}
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise CannotStart(f"the variable {name!r} can't be set: it holds a NUL, or its name a '='")
    search_path = env.get("PATH", inherited.get("PATH", SYSTEM_PATH))
    call = None
    if job.call:
        program = _find("interpreter", job.python or sys.executable, search_path, job.cwd)
        argv = [program, *guest.ARGUMENTS]
        # Preloaded modules may read any variable, so only jobs that agree on all of them share a server.
        later = (
            {}
            if job.preload
            else {name: env.pop(name) for name in list(env) if not name.startswith(_READ_AT_START)}
        )
        call = (job.call, job.args, later | variables)
    else:
        argv = _words(job)
        program = _find("shell" if isinstance(job.command, str) else "program", argv[0], search_path, job.cwd)
        env |= variables
    return Launch(
        program=program,
        argv=argv,
        cwd=job.cwd,
        env=env,
        inherits=not job.user,
        identity=identity,
        in_shell=isinstance(job.command, str),
        call=call,
        preload=list(job.preload),
        timeout=job.timeout,
        log_limit=job.log_limit,
    )


def faults(job: Job) -> list[str]:
    """What would keep the job from starting now. Nothing is run."""

    found: list[str] = []
    inherited = inherited_environment()

    def check(variant: Job) -> Launch | None:
        try:
            return prepare(variant, {}, inherited)
        except (CannotStart, OSError) as error:
            found.append(str(error))
            return None

    # A start stops at the first fault. Set each faulty part aside, to see those behind it.
    bare = Job(command=[sys.executable], cwd=job.cwd)
    user = job.user if check(bare._replace(user=job.user)) else None
    env_files = [path for path in job.env_file if check(bare._replace(env_file=[path]))]
    launch = check(job._replace(user=user, env_file=env_files))
    identity = _account(user, inherited)[0] if user else None
    if not os.path.isdir(job.cwd):
        found.append(f"the folder {job.cwd} does not exist")
    elif not _may_execute(job.cwd, identity):
        found.append(f"{user or 'this user'} may not enter the folder {job.cwd}")
    if launch and not _may_execute(launch.program, identity):
        found.append(f"{user or 'this user'} may not execute {launch.program}")
    interpreter = launch and script_interpreter(launch.program)
    if launch and interpreter and not os.path.exists(os.path.join(job.cwd, interpreter)):
        found.append(f"the #! line of {launch.program} names {interpreter!r}, which does not exist")
    return found


def _words(job: Job) -> list[str]:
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
        return [
            _find("shell", "bash", f"{os.environ.get('PATH', '/bin')}:{SYSTEM_PATH}", "/"),
            "-e",
            "-o",
            "pipefail",
        ]
    except CannotStart:
        return ["/bin/sh", "-e"]


def _find(role: str, name: str, search_path: str, cwd: str) -> str:
    if "/" in name:
        path = os.path.join(cwd, name.removeprefix("./"))
        if os.path.exists(path) or not os.path.isdir(cwd):  # a missing folder is the better explanation
            return path
        raise CannotStart(f"the {role} {path} does not exist")
    for folder in search_path.split(":"):
        path = f"{folder}/{name}" if folder.startswith("/") else os.path.join(cwd, folder, name)
        if "\0" not in path and os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    raise CannotStart(f"the {role} {name!r} was not found; PATH was {search_path}")


def _env_file(path: str) -> dict[str, str]:
    try:
        return read_env_file(path)
    except OSError as error:
        if is_shortage(error):
            raise
        raise CannotStart(f"can't read env_file {path}: {error.strerror}") from None


def _account(user: str, inherited: dict[str, str]) -> tuple[Identity | None, dict[str, str]]:
    """Whom to become, if anyone, and their clean environment."""
    try:
        entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, ValueError, OverflowError):
        os.close(os.open(os.devnull, os.O_RDONLY))  # with no descriptor free, every user seems unknown
        raise CannotStart(f"there is no user {user!r}") from None
    env = {"HOME": entry.pw_dir, "USER": entry.pw_name, "LOGNAME": entry.pw_name, "PATH": SYSTEM_PATH}
    env["SHELL"] = entry.pw_shell or "/bin/sh"
    if "LANG" in inherited:
        env["LANG"] = inherited["LANG"]
    if entry.pw_uid == os.geteuid():
        return None, env
    if os.geteuid():
        raise CannotStart(f"only a runner started by root can run a job as {user!r}")
    return (entry.pw_uid, entry.pw_gid, os.getgrouplist(entry.pw_name, entry.pw_gid)), env


def _may_execute(path: str, identity: Identity | None) -> bool:
    """For another user this goes by permission bits, and so overlooks access control lists."""
    if not identity or not os.access(path, os.X_OK):
        return os.access(path, os.X_OK)
    user, _, groups = identity
    for step in (os.path.abspath(path), os.path.realpath(path)):
        while step != "/":
            found = os.stat(step)
            bit = (
                stat.S_IXUSR
                if found.st_uid == user
                else stat.S_IXGRP
                if found.st_gid in groups
                else stat.S_IXOTH
            )
            if not found.st_mode & bit:
                return False
            step = os.path.dirname(step)
    return True
