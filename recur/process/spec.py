"""What to execute, and `spawn`, the one place where recur starts a program."""

import errno
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from recur.masking import Secrets
from recur.model.limits import IoPriority, Limits
from recur.process import io_priority

Child = subprocess.Popen[bytes]

_SHORTAGES = {errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENOSPC}


class Identity(Struct, frozen=True):
    user: int
    group: int
    extra_groups: tuple[int, ...]


class ExecSpec(Struct, frozen=True, kw_only=True):
    """A program, and everything that it starts with except its descriptors."""

    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str = "/"
    identity: Identity | None = None  # None keeps ours
    cgroup: str | None = None  # the path of one to enter; None keeps ours
    open_files: int | None = None  # the soft limit; None keeps ours
    umask: int | None = None
    nice: int | None = None
    io: IoPriority | None = None

    def __hash__(self) -> int:
        return hash((self.program, self.cwd))  # `argv` and `env` can't be hashed, but are compared


class Call(Struct, frozen=True, kw_only=True):
    """A Python function to call in a process that a fork server makes."""

    target: str  # module:function
    arguments: object
    returns_status: bool  # an int that it returns is its exit status, and not its result
    variables: dict[str, str]  # set after the fork, so that jobs that differ in them share a server
    setup: str | None  # module:function
    preload: tuple[str, ...]

    @property
    def server_setup(self) -> str | None:
        """A server with nothing to preload is shared by unlike jobs, so each of them sets itself up."""
        return self.setup if self.preload else None


class JobSpec(Struct, frozen=True, kw_only=True):
    """One attempt or hook, as the supervisor needs it."""

    exec: ExecSpec  # for a call, the interpreter of its fork server
    call: Call | None
    in_shell: bool
    ok_exit: tuple[int, ...]
    secrets: Secrets
    timeout: float | None
    stop_grace: float
    log_limit: int
    limits: Limits
    upstream: str | None = None  # for the file that RECUR_UPSTREAM names


class _Step(Struct, frozen=True):
    purpose: str  # follows "can't"
    take: Callable[[], object]


class SetupFailed(OSError):
    """A step between fork and exec failed. `strerror` says which."""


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
    with _setting_up(_setup_steps(spec)) as set_up:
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
            umask=-1 if spec.umask is None else spec.umask,
            preexec_fn=set_up,
        )


def _setup_steps(spec: ExecSpec) -> list[_Step]:
    """They run between fork and exec. The parent may have threads, so take no lock."""
    steps: list[_Step] = []
    if spec.cgroup:
        enter = partial(Path(spec.cgroup, "cgroup.procs").write_bytes, b"0")
        steps.append(_Step(f"enter the cgroup {spec.cgroup}", enter))
    if spec.open_files is not None:
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        set_limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (spec.open_files, hard))
        steps.append(_Step("set the limit on open files", set_limit))
    if spec.nice is not None:
        set_nice = partial(os.setpriority, os.PRIO_PROCESS, 0, spec.nice)
        steps.append(_Step(f"set nice to {spec.nice}", set_nice))
    if spec.io:
        steps.append(_Step(f"set io to {spec.io}", io_priority.setter(spec.io)))
    if identity := spec.identity:  # last, since the steps above may need root
        steps += [
            _Step("take the user's groups", partial(os.setgroups, identity.extra_groups)),
            _Step(f"become group {identity.group}", partial(os.setgid, identity.group)),
            _Step(f"become user {identity.user}", partial(os.setuid, identity.user)),
            _Step(f"enter the folder {spec.cwd}", partial(os.chdir, spec.cwd)),  # Popen did so as root
        ]
    return steps


@contextmanager
def _setting_up(steps: Sequence[_Step]) -> Iterator[Callable[[], None] | None]:
    """Gives Popen's `preexec_fn`. Popen drops the cause of its failure, so a pipe carries that."""
    if not steps:
        yield None  # then Popen can use vfork, which is much cheaper than fork
        return
    reader, writer = os.pipe()
    try:
        yield partial(_take_steps, steps, writer)
    except subprocess.SubprocessError:
        os.write(writer, bytes([0, errno.ENOMEM]))  # read only if the child could not even report
        index, number = os.read(reader, 2)
        raise SetupFailed(number, f"can't {steps[index].purpose}: {os.strerror(number)}") from None
    finally:
        os.close(reader)
        os.close(writer)


def _take_steps(steps: Sequence[_Step], failures: int) -> None:
    for index, step in enumerate(steps):
        try:
            step.take()
        except Exception as error:
            os.write(failures, bytes([index, getattr(error, "errno", None) or errno.EINVAL]))
            raise


def is_shortage(error: Exception) -> bool:
    """Whether the machine lacked a resource, so that the same start may work later."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _SHORTAGES)


def explain_failure(error: Exception, spec: ExecSpec) -> str:
    """Why `spawn` raised, for a user."""
    program = spec.program
    if not isinstance(error, OSError):
        return f"can't run {program}: {str(error) or 'out of memory'}"
    if isinstance(error, SetupFailed):
        return str(error.strerror)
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
