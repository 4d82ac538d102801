"""Starting a supervisor, and the runner's connection to it."""

import _socket
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from recur.runner import supervisor
from recur.runner.supervisor.channel import CHUNK, Channel
from recur.runner.supervisor.events import Events
from recur.runner.supervisor.spawn import in_new_session
from recur.runner.supervisor.system import describe_exit

_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(supervisor.__file__)), "__main__.py")


class Link:
    def __init__(
        self,
        events: Events,
        number: int,
        folder_lock: int,
        env: dict[str, str],
        on_message: Callable[..., None],
        on_end: Callable[["Link"], None],
    ) -> None:
        self.number = number
        self.deadlines: dict[str, float | None] = {}  # of the keys that it owes an outcome for
        self.sent = 0
        self.failure = ""
        ours, theirs = _socket.socketpair()
        command = [sys.executable, "-I", "-S", f"-Xutf8={sys.flags.utf8_mode}", _SCRIPT]
        # It inherits this mask, and lifts it once it has its handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
        try:
            with open(os.devnull, "r+b", buffering=0) as null:
                self.pid = in_new_session(
                    command[0], command, env, (theirs.fileno(), folder_lock, null.fileno())
                )
        except BaseException:
            ours.close()
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        self.channel: Channel = Channel(
            events,
            ours,
            lambda: self.channel.deliver(lambda *message: on_message(self, *message)),
            lambda: on_end(self),
        )

    def post(self, *message: object) -> None:
        self.sent += 1
        self.channel.post(*message)
        if len(self.channel.outbox) > CHUNK // 8:  # let it begin on a long batch
            self.channel.flush()

    def hang_up(self) -> None:
        """It will exit after its last job."""
        with suppress(OSError):
            self.channel.socket.shutdown(_socket.SHUT_WR)

    def reap(self) -> str:
        """How it ended. The wait is short, because only its exit closes the socket."""
        try:
            ending = describe_exit(os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]))
        except ChildProcessError:
            ending = "died"
        return f"its supervisor failed with {self.failure}" if self.failure else f"its supervisor {ending}"

    def close(self, patience: float = 2) -> None:
        """What can't be sent in time is never begun, as the next runner will find."""
        give_up = time.monotonic() + patience
        self.channel.flush()
        while self.channel.outbox and (left := give_up - time.monotonic()) > 0:
            poll = select.poll()
            poll.register(self.channel.socket, select.POLLOUT)
            poll.poll(left * 1000)
            self.channel.flush()
        self.channel.close()
