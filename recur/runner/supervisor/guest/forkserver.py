"""A warm interpreter that forks once for each call. ../server.py is the other side."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would bring `enum` and more
import _socket
import _struct
import errno
import gc
import marshal
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .call import exit_status_of, leave, without_our_frames

UPTIME_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def stamp(path: str, with_contents: bool) -> tuple[int, ...]:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return (found.st_dev, found.st_ino, found.st_ctime_ns if with_contents else found.st_mode)


class Snapshot:
    """The files that this interpreter has read, to tell when a new one would differ from it."""

    def __init__(self, cwd: str, began: int) -> None:
        # Jobs write into their own folders, so those count only when a link swaps them.
        paths = {path: path.endswith("-packages") for path in (cwd, *sys.path) if path}
        paths[sys.executable] = True
        for module in list(sys.modules.values()):
            file = (
                object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(module, type(sys))
                else None
            )
            if isinstance(file, str):
                paths[file] = True
        self._stamps = {entry: stamp(*entry) for entry in paths.items()}
        now = time.time_ns()
        self._changed_while_loading = self._stamps[cwd, paths[cwd]] != stamp(".", paths[cwd]) or any(
            with_contents and found and began <= found[2] <= now
            for (_, with_contents), found in self._stamps.items()
        )

    def is_stale(self) -> bool:
        return self._changed_while_loading or any(stamp(*entry) != old for entry, old in self._stamps.items())


class Server:
    def __init__(self, cwd: str, preload: list[str], limit: float) -> None:
        self._checked = time.clock_gettime(UPTIME_CLOCK)
        began = time.time_ns()
        self._socket = _socket.socket(fileno=os.dup(0))
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        _signal.setitimer(_signal.ITIMER_REAL, limit)  # ends us even if the supervisor has died
        for module in preload:
            __import__(module)
        _signal.setitimer(_signal.ITIMER_REAL, 0)
        sys.stdout.flush()  # or every child would print it again
        sys.stderr.flush()
        self._socket.setblocking(True)
        self._snapshot = Snapshot(cwd, began)
        self._stale = False
        self._exits, self._exits_writer = os.pipe()
        os.set_blocking(self._exits_writer, False)
        self._job_wakeup = _signal.set_wakeup_fd(self._exits_writer, warn_on_full_buffer=False)
        self._job_handler = _signal.signal(_signal.SIGCHLD, lambda *_: None)

    def serve(self) -> tuple[int, int]:
        """Returns only in a child, with its socket to the supervisor and its output."""
        poll = select.poll()
        poll.register(self._exits, select.POLLIN)
        poll.register(self._socket, select.POLLIN)
        gc.freeze()  # a child's collections would otherwise copy every page
        self._report(b"R")
        while True:
            for fd, _ in poll.poll():
                if fd == self._exits:
                    self._report_exits()
                elif fds := self._answer():
                    return fds[0], fds[1]

    def _answer(self) -> list[int] | None:
        try:
            data, rights, _, _ = self._socket.recvmsg(8, _socket.CMSG_SPACE(8))
        except ConnectionError:
            data = b""
        if not data:
            os._exit(0)
        fds = [fd for _, _, packed in rights for (fd,) in _struct.iter_unpack("i", packed)]
        # One look serves every call that was asked for before it.
        if not self._stale and _struct.unpack("d", data)[0] > self._checked:
            self._checked = time.clock_gettime(UPTIME_CLOCK)
            self._stale = self._snapshot.is_stale()
            if self._stale:
                self._report(b"S")
        if fds and not self._stale:
            try:
                if len(fds) < 2:
                    raise OSError(errno.EMFILE, "")
                pid = os.fork()
            except OSError as error:
                self._report(b"F", 0, error.errno or 0)
            else:
                if not pid:
                    self._become_job()
                    return fds
                self._report(b"F", pid)
        for fd in fds:
            os.close(fd)
        return None

    def _become_job(self) -> None:
        os.setsid()
        _signal.set_wakeup_fd(self._job_wakeup)
        _signal.signal(_signal.SIGCHLD, self._job_handler or _signal.SIG_DFL)
        self._socket.close()
        os.close(self._exits)
        os.close(self._exits_writer)

    def _report_exits(self) -> None:
        os.read(self._exits, 4096)
        try:
            # Report, then reap: if we are killed in between, the supervisor inherits the status.
            while child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                exited = child.si_code == os.CLD_EXITED
                self._report(b"X", child.si_pid, child.si_status if exited else -child.si_status)
                os.waitpid(child.si_pid, 0)
        except ChildProcessError:
            pass

    def _report(self, verb: bytes, pid: int = 0, number: int = 0) -> None:
        try:
            self._socket.sendall(_struct.pack("cii", verb, pid, number))
        except ConnectionError:
            os._exit(0)


def read_call(channel: int) -> Any:
    """It comes once our pid is on record. If it never does, the call has not begun."""
    data = bytearray()
    try:
        while chunk := os.read(channel, 65536):
            data += chunk
        os.close(channel)
        return marshal.loads(data)
    except (EOFError, OSError, ValueError):
        os._exit(1)


def main(cwd: str, preload: list[str], limit: float) -> NoReturn:
    try:
        server = Server(cwd, preload, limit)
    except Exception as error:
        without_our_frames(sys.excepthook)(type(error), error, error.__traceback__)
        os._exit(1)
    inherited_modules = set(sys.modules)
    here = os.getcwd()
    channel, output = server.serve()
    target, arguments, variables = read_call(channel)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.environ.update(variables)
    sys.path_importer_cache.pop(here, None)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # unlike `random`, it would repeat itself in every child
    try:
        status = exit_status_of(target, arguments)
    finally:
        if preload:  # the job may have left anything in those modules, so they need a real shutdown
            gc.unfreeze()
    if preload:
        sys.exit(status)
    leave(status, inherited_modules)
