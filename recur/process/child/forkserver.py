"""A warm interpreter that forks once for each call. ../supervisor/forkservers.py is the other side."""

from __future__ import annotations

import atexit
import errno
import gc
import logging
import marshal
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from stat import S_ISSOCK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, NoReturn

    from recur.process.child.call import AnswerSocket, call_for_status, set_up, without_our_frames
    from recur.process.child.protocol import REPORT, REQUEST, ServerReport

UPTIME_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
MAXRSS_PER_KIB = 1024 if sys.platform == "darwin" else 1


def stamp(path: str, with_contents: bool) -> tuple[int, ...]:
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return (stat.st_dev, stat.st_ino, stat.st_ctime_ns if with_contents else stat.st_mode)


def open_sockets() -> set[int]:
    sockets = set()
    for fd in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # the listing's own descriptor is closed by now
            if S_ISSOCK(os.fstat(fd).st_mode):
                sockets.add(fd)
    return sockets


class LoadedFiles:
    """The files that this interpreter has read, to tell when a new one would differ from it."""

    def __init__(self, cwd: str, loading_began_ns: int) -> None:
        # Jobs write into their own folders, so those count only when a link swaps them.
        paths = {path: path.endswith("-packages") for path in (cwd, *sys.path) if path}
        paths[sys.executable] = True
        for module in list(sys.modules.values()):
            if isinstance(module, type(sys)):
                # Plain attribute access would make a lazy module load itself.
                file = object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(file, str):
                    paths[file] = True
        self._stamps = {entry: stamp(*entry) for entry in paths.items()}
        now_ns = time.time_ns()
        self._changed_while_loading = self._stamps[cwd, paths[cwd]] != stamp(".", paths[cwd]) or any(
            with_contents and file_stamp and loading_began_ns <= file_stamp[2] <= now_ns
            for (_, with_contents), file_stamp in self._stamps.items()
        )

    def have_changed(self) -> bool:
        return self._changed_while_loading or any(stamp(*entry) != old for entry, old in self._stamps.items())


class Server:
    def __init__(self, cwd: str, setup: str | None, preload: Sequence[str], limit: float) -> None:
        self._checked_at = time.clock_gettime(UPTIME_CLOCK)
        loading_began_ns = time.time_ns()
        self._socket = socket.socket(fileno=os.dup(0))
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        signal.setitimer(signal.ITIMER_REAL, limit)  # ends us even if the supervisor has died
        set_up(setup, preload)
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.flush()  # or every child would print it again
        sys.stderr.flush()
        self._socket.setblocking(True)
        self._files = LoadedFiles(cwd, loading_began_ns)
        self._has_preload = bool(preload)
        self._is_stale = False
        self._signals, self._signals_writer = os.pipe()
        os.set_blocking(self._signals_writer, False)
        self._job_wakeup_fd = signal.set_wakeup_fd(self._signals_writer, warn_on_full_buffer=False)
        self._job_sigchld_handler = signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> list[int]:
        """Returns only in a child, with its socket to the supervisor and its output."""
        poll = select.poll()
        poll.register(self._signals, select.POLLIN)
        poll.register(self._socket, select.POLLIN)
        gc.freeze()  # a child's collections would otherwise copy every page
        self._report(ServerReport.READY)
        while True:
            for fd, _ in poll.poll():
                if fd == self._signals:
                    self._report_exits()
                elif child_fds := self._handle_request():
                    return child_fds

    def _handle_request(self) -> list[int] | None:
        try:
            request, fds, _, _ = socket.recv_fds(self._socket, REQUEST.size, 2)
        except ConnectionError:
            request = b""
        if not request:
            os._exit(0)
        # One check serves every call that was requested before it.
        if not self._is_stale and REQUEST.unpack(request)[0] > self._checked_at:
            self._checked_at = time.clock_gettime(UPTIME_CLOCK)
            self._is_stale = self._files.have_changed()
            if self._is_stale:
                self._report(ServerReport.STALE)
        if fds and not self._is_stale:
            try:
                if len(fds) < 2:
                    raise OSError(errno.EMFILE, "")
                pid = os.fork()
            except OSError as error:
                self._report(ServerReport.FORKED, 0, error.errno or 0)
            else:
                if not pid:
                    self._become_job()
                    return fds
                self._report(ServerReport.FORKED, pid)
                # Runs that shared a connection would read each other's replies.
                if self._has_preload and open_sockets() - {self._socket.fileno(), *fds}:
                    self._is_stale = True
                    self._report(ServerReport.STALE)
        for fd in fds:
            os.close(fd)
        return None

    def _become_job(self) -> None:
        os.setsid()
        signal.set_wakeup_fd(self._job_wakeup_fd)
        signal.signal(signal.SIGCHLD, self._job_sigchld_handler or signal.SIG_DFL)
        self._socket.close()
        os.close(self._signals)
        os.close(self._signals_writer)

    def _report_exits(self) -> None:
        os.read(self._signals, 4096)
        try:
            # Report, then reap: if we are killed in between, the supervisor inherits the status.
            while child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                code = child.si_status if child.si_code == os.CLD_EXITED else -child.si_status
                self._report(ServerReport.EXITED, child.si_pid, code)
                used = os.wait4(child.si_pid, 0)[2]
                peak_kib = min(used.ru_maxrss // MAXRSS_PER_KIB, 2**31 - 1)
                self._report(ServerReport.REAPED, child.si_pid, peak_kib, used.ru_utime + used.ru_stime)
        except ChildProcessError:
            pass

    def _report(self, report: ServerReport, pid: int = 0, number: int = 0, cpu_seconds: float = 0) -> None:
        try:
            self._socket.sendall(REPORT.pack(report, pid, number, round(cpu_seconds * 1e6)))
        except ConnectionError:
            os._exit(0)


def read_call(connection: int) -> Any:
    """It is sent once our pid is on record. If it never comes, exit: the call has not begun."""
    try:
        with open(connection, "rb", closefd=False) as file:
            return marshal.load(file)
    except (EOFError, OSError, ValueError):
        os._exit(1)


def run_call(variables: dict[str, str], **call: Any) -> int:
    os.environ.update(variables)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # unlike `random`, it would repeat itself in every child
    return call_for_status(**call)


def prepare_shutdown(own_modules: set[str], has_preload: bool) -> None:
    """Frozen objects are never collected, so a file that one of them leads to would not be flushed.

    Unfreezing doubles the cost of a short job, so it is done only where jobs are expected to leave objects.
    """
    if has_preload or logging.root.handlers or logging.root.manager.loggerDict:
        gc.unfreeze()
        return
    # A patched class may still lead to a module's globals. The shutdown clears those if the module lives.
    for name, module in list(sys.modules.items()):
        if name not in own_modules and type(module) is type(sys):
            vars(module)["__recur_module__"] = module


def main(cwd: str, setup: str | None, preload: Sequence[str], limit: float) -> NoReturn:
    atexit.register(prepare_shutdown, set(sys.modules), bool(preload))  # so it follows the job's handlers
    try:
        server = Server(cwd, setup, preload, limit)
    except Exception as error:
        without_our_frames(sys.excepthook)(type(error), error, error.__traceback__)
        os._exit(1)  # a thread that the preload started must not keep us alive
    real_cwd = os.getcwd()
    connection, output = server.serve()
    call = read_call(connection)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    sys.path_importer_cache.pop(real_cwd, None)  # files may have been added since the server listed it
    sys.exit(run_call(**call, answer=AnswerSocket(connection)))
