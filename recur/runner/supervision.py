"""The runner's handle on its jobs' processes."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from typing import Any

from recur.model.declared import Job
from recur.model.outcome import Ending, Outcome, Output
from recur.runner import spool as spool_files
from recur.runner.adoption import Adopted
from recur.runner.environment import CannotStart, inherited_environment
from recur.runner.launch import prepare
from recur.runner.link import Link
from recur.runner.supervisor.events import Events
from recur.runner.supervisor.record import control_path, stdin_path

LOOK_INTERVAL = 0.05
LOOK_INTERVAL_PER_KEY = 0.002  # keeps the cost of following many processes to a few percent of a core


class Supervision:
    """For one thread. No method waits for a job, or raises because the system is short of something.

    `grace` is the time from SIGTERM to SIGKILL; `idle`, how long an unused supervisor or fork server stays.
    """

    def __init__(
        self, spool: str, owner: str, *, grace: float = 10, idle: float = 60, preload_limit: float = 300
    ) -> None:
        self._spool = os.path.abspath(spool)
        self._owner = owner
        self._folder = f"{self._spool}/{owner}"
        self._grace = grace
        self._limits = grace, idle, preload_limit
        self._inherited = inherited_environment()
        self._events = Events()
        self._link: Link | None = None
        self._links: list[Link] = []  # with those that have been told to go
        self._supervisors = 0
        self._adopted: dict[str, Adopted] = {}
        self._folders: dict[str, str] = {}  # of every key that is not yet forgotten
        self._stopping: set[str] = set()
        self._outcomes: list[Outcome] = []
        self._bell, self._bell_push = os.pipe()
        self._rung = False
        self._events.watch(self._bell, self._silence)
        self._lock: FileIO | None = None
        with suppress(OSError):  # the first start tries again, and reports it
            self._lock = spool_files.hold_folder(self._folder)

    def start(self, key: str, job: Job, variables: dict[str, str]) -> None:
        """Queue a start; `flush` sends it. Whatever becomes of it, `collect` will give one outcome."""
        if key in self._folders:
            return
        try:
            launch = prepare(job, variables, self._inherited)
            link = self._connected()
            link.post("start", key, vars(launch))
        except (CannotStart, ValueError) as error:
            self._fail(key, "start", str(error))
        except (OSError, ImportError, MemoryError) as error:
            self._fail(key, "unbegun", f"can't prepare its start: {str(error) or 'out of memory'}")
        else:
            link.deadlines[key] = None if job.timeout is None else time.time() + job.timeout
        self._folders[key] = self._folder

    def flush(self) -> None:
        """What does not fit in the socket now is sent by `collect`."""
        if self._link:
            self._link.channel.flush()

    def warm(self, job: Job) -> None:
        """Get ready for a job that is due in a few seconds."""
        with suppress(CannotStart, ValueError, OSError, ImportError):  # its start will report it
            launch = vars(prepare(job, {}, self._inherited)) if job.call else None
            self._connected().post("warm", launch)
        self.flush()

    def adopt(self, key: str, owner: str, deadline: float | None) -> None:
        """Follow a process that was started under `owner`, now dead. `deadline` is on the wall clock."""
        if key not in self._folders:
            self._folders[key] = f"{self._spool}/{owner}"
            self._follow(key, deadline)

    def stop(self, key: str) -> None:
        if key in self._stopping or key not in self._folders:
            return
        self._stopping.add(key)
        if key in self._adopted:
            self._adopted[key].stop_wanted = True
            self._look_now()
        elif self._link and key in self._link.deadlines:
            self._link.post("stop", key)
            self.flush()

    def fileno(self) -> int:
        """Readable when `collect` has work."""
        return self._events.fileno()

    def patience(self) -> float | None:
        """Seconds after which to call `collect` even if `fileno` is not readable."""
        return self._events.patience()

    def collect(self) -> list[Outcome]:
        self._events.step(wait=False)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def forget(self, keys: Iterable[str]) -> None:
        """Their outcomes are committed, so the spool need not keep them."""
        for key in keys:
            self._stopping.discard(key)
            if folder := self._folders.pop(key, None):
                spool_files.remove(f"{folder}/{key}")

    def sweep(self, keep: set[str], dead_owners: set[str]) -> None:
        """Remove what dead owners left, except for the keys to keep and those that are being followed."""
        own = {key for key, folder in self._folders.items() if folder == self._folder}
        spool_files.sweep(self._spool, (keep | self._folders.keys()) - own, dead_owners - {self._owner})

    def close(self) -> None:
        """Running jobs go on, and their supervisor leaves their outcomes in the spool."""
        if self._bell < 0:
            return
        for link in self._links:
            link.close()
        if self._lock:
            self._lock.close()
        self._events.close()
        os.close(self._bell)
        os.close(self._bell_push)
        self._bell = -1

    def _connected(self) -> Link:
        if not self._lock or not os.access(spool_files.lock_path(self._folder), os.F_OK):
            self._restore_folder()
        if not self._link:
            assert self._lock
            self._supervisors += 1
            while os.path.exists(control_path(self._folder, self._supervisors)):
                self._supervisors += 1
            control = control_path(self._folder, self._supervisors)
            os.mkfifo(control, 0o600)
            try:
                link = Link(
                    self._events,
                    self._supervisors,
                    self._lock.fileno(),
                    self._inherited,
                    self._hear,
                    self._lose,
                )
            except OSError:
                spool_files.remove(control)
                raise
            link.post("configure", self._folder, link.number, self._inherited, *self._limits)
            self._link = link
            self._links.append(link)
        return self._link

    def _restore_folder(self) -> None:
        """Someone removed it. A new lock would vouch that keys whose records went with it never began."""
        if self._lock and self._folder in self._folders.values():
            spool_files.make_folder(self._folder)
            return
        self._dismiss()
        if self._lock:
            self._lock.close()
            self._lock = None
        self._lock = spool_files.hold_folder(self._folder)

    def _dismiss(self) -> None:
        if self._link:
            self._link.hang_up()
            self._link = None

    def _hear(self, link: Link, verb: str, *details: Any) -> None:
        if verb == "ended":
            key, facts, output = details
            del link.deadlines[key]
            self._outcomes.append(Outcome._make((key, *facts, Output(*output))))
        elif verb == "taken":
            self._follow(details[0], link.deadlines.pop(details[0]), "an earlier start was given up")
        elif verb == "idle" and link is self._link and details[0] == link.sent:
            self._dismiss()
        elif verb == "failed":
            link.failure = details[0]

    def _lose(self, link: Link) -> None:
        self._links.remove(link)
        if link is self._link:
            self._link = None
        loss = link.reap()
        for key, deadline in link.deadlines.items():
            self._follow(key, deadline, loss)
        spool_files.remove(control_path(self._folder, link.number))
        if not link.deadlines:
            spool_files.remove(stdin_path(self._folder, link.number))

    def _follow(self, key: str, deadline: float | None, loss: str = "") -> None:
        adopted = self._adopted[key] = Adopted(self._folders[key], key, deadline, self._grace, loss=loss)
        adopted.stop_wanted = key in self._stopping
        self._look_now()

    def _look_now(self) -> None:
        self._events.after(0, self._look)
        self._ring()

    def _look(self) -> None:
        for key, adopted in list(self._adopted.items()):
            if outcome := adopted.look():
                del self._adopted[key]
                self._outcomes.append(outcome)
        if self._adopted:
            self._events.after(LOOK_INTERVAL + LOOK_INTERVAL_PER_KEY * len(self._adopted), self._look)

    def _fail(self, key: str, ending: Ending, detail: str) -> None:
        detail = detail.encode(errors="backslashreplace").decode()
        self._outcomes.append(Outcome(key, ending, ended=time.time(), detail=detail))
        self._ring()

    def _ring(self) -> None:
        if not self._rung:
            self._rung = True
            os.write(self._bell_push, b"!")

    def _silence(self) -> None:
        self._rung = False
        os.read(self._bell, 1)
