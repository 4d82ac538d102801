"""Signals as something to select on, and the duties of process 1."""

import os
import signal
from contextlib import suppress

HANDLED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def hold() -> None:
    """Until `Signals` listens, so that none is lost and none kills us."""
    signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED)


class Signals:
    def __init__(self) -> None:
        self._pipe, writer = os.pipe()
        os.set_blocking(self._pipe, False)
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in HANDLED:
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED)

    def fileno(self) -> int:
        return self._pipe

    def received(self) -> bytes:
        """One byte for each, holding its number."""
        try:
            return os.read(self._pipe, 256)
        except BlockingIOError:
            return b""


def serve_as_init() -> None:
    """Returns in a child. Process 1 stays behind, to pass signals on and to reap orphans."""
    runner = os.fork()
    if not runner:
        os.setpgid(0, 0)  # so that a Ctrl-C reaches it once, through us
        return

    def pass_on(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(runner, number)

    for number in HANDLED:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED)
    while True:
        pid, status = os.wait()
        if pid == runner:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)
