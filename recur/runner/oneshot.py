"""Running a short-lived program to its end, for providers and notify commands."""

import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress
from typing import IO, NamedTuple

from recur.model.declared import Job
from recur.model.outcome import Output
from recur.runner.environment import CannotStart, inherited_environment
from recur.runner.launch import prepare
from recur.runner.supervisor.channel import CHUNK
from recur.runner.supervisor.process import LARGEST_PIPE
from recur.runner.supervisor.record import Capture
from recur.runner.supervisor.spawn import explain
from recur.runner.supervisor.system import signal_group

EXIT_POLL = 0.05  # matters only while something that it left behind holds its output


class Finished(NamedTuple):
    status: int | None  # negative after a signal; None if it was killed at the time limit
    stdout: bytes
    stderr: bytes


def run_once(
    job: Job, *, stdin: bytes = b"", variables: dict[str, str] | None = None, timeout: float
) -> Finished:
    """Run the job's command and wait, in any thread. Each stream is cut to `job.log_limit`.

    For a `call`, this runs its interpreter, and `stdin` is a `guest.bundle`. Raises CannotStart.
    """
    try:
        launch = prepare(job, variables or {}, inherited := inherited_environment())
    except OSError as error:
        raise CannotStart(f"can't prepare its start: {error}") from None
    env = launch.environment(inherited)
    if launch.call:
        env |= launch.call[2]
    user, group, groups = launch.identity or (None, None, None)
    try:
        process = subprocess.Popen(
            launch.argv,
            executable=launch.program,
            cwd=launch.cwd,
            env=env,
            user=user,
            group=group,
            extra_groups=groups,
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
    except (OSError, ValueError) as error:
        raise CannotStart(explain(error, launch)) from None
    with process:
        assert process.stdin and process.stdout and process.stderr
        captures = {pipe: Capture(job.log_limit) for pipe in (process.stdout, process.stderr)}
        try:
            _converse(process, process.stdin, stdin, captures, time.monotonic() + timeout)
        finally:
            if (status := process.poll()) is None:
                signal_group(process.pid, signal.SIGKILL)
        for pipe, capture in captures.items():
            capture.add(pipe.read(LARGEST_PIPE) or b"")
    return Finished(status, *(Output(*capture.parts()).since() for capture in captures.values()))


def _converse(
    process: subprocess.Popen[bytes],
    stdin: IO[bytes],
    data: bytes,
    captures: dict[IO[bytes], Capture],
    deadline: float,
) -> None:
    """Like communicate(), but with bounded output, and over when the main process is."""
    unsent = memoryview(data)
    pipes = {pipe.fileno(): pipe for pipe in (stdin, *captures)}
    with selectors.PollSelector() as selector:
        for fd, pipe in pipes.items():
            os.set_blocking(fd, False)
            selector.register(fd, selectors.EVENT_WRITE if pipe is stdin else selectors.EVENT_READ)
        while selector.get_map() and process.poll() is None and time.monotonic() < deadline:
            for key, _ in selector.select(EXIT_POLL):
                pipe = pipes[key.fd]
                if pipe is stdin:
                    try:
                        unsent = unsent[os.write(key.fd, unsent) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(key.fd)
                        stdin.close()
                elif chunk := os.read(key.fd, CHUNK):
                    captures[pipe].add(chunk)
                else:
                    selector.unregister(key.fd)
    with suppress(subprocess.TimeoutExpired):
        process.wait(deadline - time.monotonic())
