"""How a supervisor puts each job into a cgroup of its own, where it has been delegated one."""

from recur.model.limits import Limits
from recur.process.cgroup import Cgroup, Delegation, needed_by, why_unenforceable
from recur.process.environment import CannotStart
from recur.process.event_loop import EventLoop
from recur.process.spec import is_shortage

_SWEEP_SECONDS = 30


class Containment:
    def __init__(self, path: str, loop: EventLoop) -> None:
        """`path` is that of the delegated cgroup, or empty. This process moves into it."""
        self.delegation: Delegation | None = None
        self._path = path
        self._loop = loop
        self._fault: str | None = None
        if path:
            self._join(Delegation(path))

    def create(self, key: str, limits: Limits) -> Cgroup | None:
        """A job that needs none goes without, if need be. Raises CannotStart, or OSError in a shortage."""
        if cause := why_unenforceable(limits, self._path, self._fault):
            raise CannotStart(cause)
        try:
            return self.delegation.create(key, limits) if self.delegation else None
        except OSError as error:
            if not needed_by(limits):
                return None
            if is_shortage(error):
                raise
            raise CannotStart(f"can't set its limits in the cgroup {self._path}: {error.strerror}") from None

    def _join(self, delegation: Delegation) -> None:
        self._fault = delegation.fault()
        if self._fault:
            return
        try:
            delegation.join()
        except OSError as error:
            self._fault = f"can't enter the cgroup {self._path}: {error}"
        else:
            self.delegation = delegation
            self._sweep()

    def _sweep(self) -> None:
        assert self.delegation
        self.delegation.sweep()
        self._loop.call_later(_SWEEP_SECONDS, self._sweep)
