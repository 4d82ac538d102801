"""What to execute, and `spawn`, the one place where recur starts a program."""

import errno
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from recur.model.limits import Limits

Child = subprocess.Popen[bytes]

_SHORTAGES = {errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENOSPC}


@dataclass(frozen=True)
class Identity:
    user: int
    group: int
    extra_groups: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class ExecSpec:
    """A program, and everything that it starts with except its descriptors."""

    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str = "/"
    identity: Identity | None = None  # None keeps ours
    open_files: int | None = None  # the soft limit; None keeps ours

    def __hash__(self) -> int:
        return hash((self.program, self.cwd))  # `argv` and `env` can't be hashed, but are compared


@dataclass(frozen=True, kw_only=True)
class Call:
    """A Python function to call in a process that a fork server makes."""

    target: str  # module:function
    arguments: object
    variables: dict[str, str]  # set after the fork, so that jobs that differ in them share a server
    preload: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    """One attempt or hook, as the supervisor needs it."""

    exec: ExecSpec  # for a call, the interpreter of its fork server
    call: Call | None
    in_shell: bool
    timeout: float | None
    log_limit: int
    limits: Limits


def module_spec(module: str, *arguments: str, env: Mapping[str, str]) -> ExecSpec:
    """One of recur's own processes. `ps` shows the module's name."""
    # -P keeps a stray `json.py` in the current folder from being imported.
    options = ["-P", *(["-Xutf8"] if sys.flags.utf8_mode else [])]
    return ExecSpec(
        program=sys.executable, argv=[sys.executable, *options, "-m", module, *arguments], env=env
    )


def spawn(spec: ExecSpec, *, stdin: int | None, stdout: int | None, stderr: int | None) -> Child:
    """Start the program in a session of its own. The streams are given as for Popen.

    Raises OSError, or ValueError if an argument holds a NUL.
    """
    identity, steps = spec.identity, _setup_steps(spec)
    try:
        return subprocess.Popen(
            spec.argv,
            executable=spec.program,
            env=spec.env,
            cwd=spec.cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,
            user=identity.user if identity else None,
            group=identity.group if identity else None,
            extra_groups=identity.extra_groups if identity else None,
            # Without one, Popen can use vfork, which is much cheaper than fork.
            preexec_fn=partial(_take_steps, steps) if steps else None,
        )
    except subprocess.SubprocessError:  # Popen drops the cause, but of the steps only chdir can fail
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), spec.cwd) from None


def _setup_steps(spec: ExecSpec) -> list[Callable[[], object]]:
    """They run between fork and exec, as the new user. The parent may have threads, so take no lock."""
    steps: list[Callable[[], object]] = []
    if spec.open_files is not None:
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        steps.append(partial(resource.setrlimit, resource.RLIMIT_NOFILE, (spec.open_files, hard)))
    if spec.identity:
        steps.append(partial(os.chdir, spec.cwd))  # Popen entered it with root's rights
    return steps


def _take_steps(steps: Sequence[Callable[[], object]]) -> None:
    for step in steps:
        step()


def is_shortage(error: Exception) -> bool:
    """Whether the machine lacked a resource, so that the same start may work later."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _SHORTAGES)


def explain_failure(error: Exception, spec: ExecSpec) -> str:
    """Why `spawn` raised, for a user."""
    program = spec.program
    if not isinstance(error, OSError):
        return f"can't run {program}: {str(error) or 'out of memory'}"
    if error.filename == spec.cwd:
        return f"can't enter the folder {spec.cwd}: {error.strerror}"
    if error.errno == errno.ENOEXEC:
        return f"can't run {program}: it is not a program, and has no #! line"
    if error.errno == errno.ENOENT and (interpreter := script_interpreter(program)):
        return f"can't run {program}: its #! line names {interpreter!r}, which does not exist"
    return f"can't run {program}: {error.strerror}"


def script_interpreter(program: str) -> str | None:
    """What its #! line names. A carriage return is kept, as the kernel keeps it."""
    try:
        with open(program, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
            line = file.readline(256)
    except OSError:
        return None
    return os.fsdecode(line[2:].strip(b" \t\n").split(b" ")[0]) if line.startswith(b"#!") else None
