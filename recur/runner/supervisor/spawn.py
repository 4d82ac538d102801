"""Executing a program, and saying why that failed."""

from __future__ import annotations

import errno
import os
import resource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    Call = tuple[str, Any, dict[str, str]]  # module:function, its arguments, and variables to set first

Identity = tuple[int, int, list[int]]  # user, group and further groups

_SHORTAGES = {errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENOSPC}
_MOST_DESCRIPTORS = 1 << 20


class Launch:
    """What to execute. With a `call`, that is the interpreter of its fork server."""

    def __init__(
        self,
        *,
        program: str,
        argv: list[str],
        cwd: str,
        env: dict[str, str],
        inherits: bool,
        identity: Identity | None,
        in_shell: bool,
        call: Call | None,
        preload: list[str],
        timeout: float | None,
        log_limit: int,
    ) -> None:
        self.program = program
        self.argv = argv
        self.cwd = cwd
        self.env = env
        self.inherits = inherits  # whether `env` lies over the runner's environment
        self.identity = identity
        self.in_shell = in_shell
        self.call = call
        self.preload = preload
        self.timeout = timeout
        self.log_limit = log_limit

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        return inherited | self.env if self.inherits else self.env


def is_shortage(error: Exception) -> bool:
    """Whether the machine lacked something, so that the same start may work later."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _SHORTAGES)


def explain(error: Exception, launch: Launch) -> str:
    program = launch.program
    if not isinstance(error, OSError):
        return f"can't run {program}: {str(error) or 'out of memory'}"
    if error.filename == launch.cwd:
        return f"can't enter the folder {launch.cwd}: {error.strerror}"
    if error.errno == errno.ENOEXEC:
        return f"can't run {program}: it is not a program, and has no #! line"
    if error.errno == errno.ENOENT and (interpreter := script_interpreter(program)):
        return f"can't run {program}: its #! line names {interpreter!r}, which does not exist"
    return f"can't run {program}: {error.strerror}"


def script_interpreter(program: str) -> str | None:
    try:
        with open(program, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
            line = file.readline(256)
    except OSError:
        return None
    # A carriage return stays, as it does for the kernel.
    return os.fsdecode(line[2:].strip(b" \t\n").split(b" ")[0]) if line.startswith(b"#!") else None


def become(identity: Identity) -> None:
    user, group, groups = identity
    os.setgroups(groups)
    os.setgid(group)
    os.setuid(user)


def output_pipe(launch: Launch) -> tuple[int, int]:
    """Where it can be, the end to write to is open for reading too.

    Then, should we be killed, the job is not: it gets no SIGPIPE, and its adopter empties the pipe.
    """
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    try:
        both_ways = os.open(f"/proc/self/fd/{writer}", os.O_RDWR)
    except OSError:
        pass
    else:
        os.close(writer)
        writer = both_ways
    if launch.identity:
        try:  # noqa: SIM105
            os.fchown(writer, *launch.identity[:2])  # or the job could not open /dev/stdout
        except OSError:
            pass
    return reader, writer


def discard(pipe: int) -> None:
    """Leave a process behind that empties the pipe for as long as anything writes to it."""
    os.set_blocking(pipe, True)
    # The shell gives a background command an empty input, unless it is told another.
    command = ["sh", "-c", "exec 3<&0; cat <&3 &"]
    with open(os.devnull, "wb") as null:
        os.waitpid(in_new_session("/bin/sh", command, {}, (pipe, null.fileno(), null.fileno())), 0)


def in_new_session(
    program: str, argv: list[str], env: Mapping[str, str], standard: tuple[int, int, int]
) -> int:
    """Start a program with these as its descriptors 0, 1 and 2. Returns its pid, for the caller to reap."""
    wiring = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(standard)]
    try:
        return os.posix_spawn(program, argv, env, file_actions=wiring, setsid=True)
    except NotImplementedError:  # Pythons built against an old C library, such as conda's
        from subprocess import Popen

        stdin, stdout, stderr = standard
        child = Popen(argv, 0, program, stdin, stdout, stderr, env=env, start_new_session=True)
        child.returncode = 0  # or it would reap the process itself
        return child.pid


class Spawner:
    """Starts programs in sessions of their own, under the descriptor limit that the runner had."""

    def __init__(self, inherited: dict[str, str]) -> None:
        self.inherited = inherited
        self._null = os.open(os.devnull, os.O_RDWR)
        # posix_spawn refuses descriptors above the job's limit, so they pass through two low ones.
        self._stdin, self._output = os.dup(self._null), os.dup(self._null)
        self._standard = (self._stdin, self._output, self._output)
        self._job_limit = soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._own_limit = (max(soft, _MOST_DESCRIPTORS) if hard == resource.RLIM_INFINITY else hard, hard)
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, self._own_limit)
        except (OSError, ValueError):
            self._own_limit = self._job_limit

    def spawn(self, launch: Launch, stdin: int, output: int) -> int:
        env = launch.environment(self.inherited)
        os.dup2(stdin, self._stdin, inheritable=False)
        os.dup2(output, self._output, inheritable=False)
        try:
            pid = None if launch.identity else self._spawn_quickly(launch, env)
            return pid or self._fork(launch, env)
        finally:
            os.dup2(self._null, self._stdin, inheritable=False)
            os.dup2(self._null, self._output, inheritable=False)

    def _spawn_quickly(self, launch: Launch, env: dict[str, str]) -> int | None:
        """None if starting it takes descriptors, and we hold more than the job's limit."""
        try:
            os.chdir(launch.cwd)
            resource.setrlimit(resource.RLIMIT_NOFILE, self._job_limit)
            return in_new_session(launch.program, launch.argv, env, self._standard)
        except OSError as error:
            if error.errno == errno.EMFILE:
                return None
            raise
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, self._own_limit)
            os.chdir("/")

    def _fork(self, launch: Launch, env: dict[str, str]) -> int:
        reader, writer = os.pipe()
        with open(reader, "rb", buffering=0) as report:
            try:
                if not (pid := os.fork()):
                    self._execute(launch, env, writer)
            finally:
                os.close(writer)
            failure = report.read()
        if not failure:
            return pid
        os.waitpid(pid, 0)
        number, in_cwd = failure
        raise OSError(number, os.strerror(number), launch.cwd if in_cwd else launch.program)

    def _execute(self, launch: Launch, env: dict[str, str], report: int) -> None:
        try:
            os.setsid()
            for target, source in enumerate(self._standard):
                os.dup2(source, target)
            resource.setrlimit(resource.RLIMIT_NOFILE, self._job_limit)
            if launch.identity:
                become(launch.identity)
            os.chdir(launch.cwd)
            os.execve(launch.program, launch.argv, env)
        except OSError as error:
            os.write(report, bytes([error.errno or errno.EINVAL, error.filename == launch.cwd]))
        except ValueError:
            os.write(report, bytes([errno.EINVAL, False]))
        finally:
            os._exit(127)
