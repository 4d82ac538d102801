"""Running a short-lived program to its end, for providers and notify commands."""

import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress
from subprocess import PIPE
from typing import IO

from msgspec import Struct

from recur.masking import Secrets
from recur.model.job import Job
from recur.process import child
from recur.process.environment import CannotStart, inherited_environment
from recur.process.pipes import CHUNK_BYTES, LARGEST_PIPE_BYTES, Capture
from recur.process.prepare import prepare
from recur.process.spec import Child, explain_failure, spawn
from recur.process.system import describe_exit
from recur.process.tree import ProcessTree
from recur.structs import replace

_EXIT_POLL_SECONDS = 0.05  # matters only while a background process holds its output open


class Finished(Struct, frozen=True, kw_only=True):
    status: int | None  # negative after a signal; None if it was killed at the time limit
    stdout: bytes
    stderr: bytes
    secrets: Secrets  # its job's

    def reply(self) -> tuple[str, str]:
        """Of a bundle: the first word of its last line, and the rest. A `fault` is masked and shortened."""
        verb, _, rest = self.stdout.decode(errors="replace").rpartition("\n")[2].partition(" ")
        return verb, child.one_line(self.secrets.mask(rest)) if verb == "fault" else rest

    def explain_exit(self) -> str:
        """Of an interpreter that ended without a reply."""
        assert self.status is not None
        return ": ".join(filter(None, (describe_exit(self.status), child.last_line(self.stderr))))


def run_once(
    job: Job, *, stdin: bytes = b"", variables: dict[str, str] | None = None, timeout: float
) -> Finished:
    """Run the job's command and wait, in any thread. Each stream is masked, and cut to `job.log_limit`.

    For a `call`, this runs its interpreter, and `stdin` is a `child.bundle`. Its standard output is then a
    reply to be parsed, and is not masked. Raises CannotStart.
    """
    try:
        job_spec = prepare(job, variables or {}, inherited_environment())
    except OSError as error:
        raise CannotStart(f"can't prepare its start: {error}") from None
    spec = job_spec.exec
    if job_spec.call:
        spec = replace(spec, env={**spec.env, **job_spec.call.variables})
    try:
        process = spawn(spec, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    except (OSError, ValueError) as error:
        raise CannotStart(explain_failure(error, spec)) from None
    with process:
        assert process.stdin and process.stdout and process.stderr
        captures = {
            process.stdout: Capture(job.log_limit, None if job.call else job_spec.secrets),
            process.stderr: Capture(job.log_limit, job_spec.secrets),
        }
        try:
            _communicate(process, process.stdin, stdin, captures, time.monotonic() + timeout)
        finally:
            if (status := process.poll()) is None:
                ProcessTree([process.pid]).signal(signal.SIGKILL)
        for pipe, capture in captures.items():
            capture.add(pipe.read(LARGEST_PIPE_BYTES) or b"", is_last=True)
    stdout, stderr = (capture.output().since() for capture in captures.values())
    return Finished(status=status, stdout=stdout, stderr=stderr, secrets=job_spec.secrets)


def _communicate(
    process: Child,
    stdin: IO[bytes],
    data: bytes,
    captures: dict[IO[bytes], Capture],
    deadline: float,
) -> None:
    """Like Popen's, but it keeps a bounded output, and returns when the main process has ended."""
    unsent = memoryview(data)
    pipes = {pipe.fileno(): pipe for pipe in (stdin, *captures)}
    with selectors.PollSelector() as selector:
        for fd, pipe in pipes.items():
            os.set_blocking(fd, False)
            selector.register(fd, selectors.EVENT_WRITE if pipe is stdin else selectors.EVENT_READ)
        while selector.get_map() and process.poll() is None and time.monotonic() < deadline:
            for key, _ in selector.select(_EXIT_POLL_SECONDS):
                pipe = pipes[key.fd]
                if pipe is stdin:
                    try:
                        unsent = unsent[os.write(key.fd, unsent) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(key.fd)
                        stdin.close()
                elif chunk := os.read(key.fd, CHUNK_BYTES):
                    captures[pipe].add(chunk)
                else:
                    selector.unregister(key.fd)
    with suppress(subprocess.TimeoutExpired):
        process.wait(deadline - time.monotonic())
