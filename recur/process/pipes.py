"""The pipes that carry a job's output, and the bounded copy that is kept of it."""

import os
from contextlib import suppress
from subprocess import DEVNULL

from recur.masking import MaskedStream, Secrets
from recur.model.outcome import Output
from recur.process.spec import ExecSpec, Identity, spawn

CHUNK_BYTES = 65536
LARGEST_PIPE_BYTES = 1 << 20


class Capture:
    """The start and the end of a stream, in `limit` bytes. With `secrets`, it is masked before it is cut."""

    def __init__(self, limit: int, secrets: Secrets | None = None) -> None:
        self._stream = MaskedStream(secrets) if secrets else None
        self.head_limit = limit // 2
        self.tail_limit = limit - self.head_limit
        self.head = bytearray()
        self.tail = bytearray()
        self.size = 0

    def add(self, data: bytes, *, is_last: bool = False) -> None:
        if self._stream:
            data = self._stream.feed(data, is_last=is_last)
        room = self.head_limit - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[: max(len(self.tail) - self.tail_limit, 0)]
        self.size += len(data)

    def output(self) -> Output:
        return Output(bytes(self.head), bytes(self.tail), self.size)


def open_output_pipe(owner: Identity | None) -> tuple[int, int]:
    """Returns the non-blocking read end, and the end for the job.

    Where /proc allows it, the job's end is open for reading too. Then a job whose supervisor is killed gets
    no SIGPIPE, and the runner that adopts it can empty the pipe.
    """
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with suppress(OSError):
        both_ways = os.open(f"/proc/self/fd/{writer}", os.O_RDWR)
        os.close(writer)
        writer = both_ways
    if owner:
        with suppress(OSError):
            os.fchown(writer, owner.user, owner.group)  # or the job could not open /dev/stdout
    return reader, writer


def discard_in_background(pipe: int) -> None:
    """Leave a process behind that empties the pipe for as long as anything writes to it."""
    os.set_blocking(pipe, True)
    # The shell gives a background command /dev/null as input, unless it is redirected.
    cat = ExecSpec(program="/bin/sh", argv=["sh", "-c", "exec 3<&0; cat <&3 &"], env={})
    spawn(cat, stdin=pipe, stdout=DEVNULL, stderr=DEVNULL).wait()
