"""Control groups (version 2), which hold all of a job's processes and limit what they use.

recur uses only the cgroup that RECUR_CGROUP names, which someone has delegated to it:

ROOT/supervisors    recur's own processes, since a cgroup with controllers for its children may hold none
ROOT/job-KEY        one attempt or hook

A supervisor outlives an upgrade, so later versions must keep this layout.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob
from subprocess import PIPE

from msgspec import Struct

from recur.model.limits import Limits
from recur.process import system
from recur.process.spec import ExecSpec, spawn

VARIABLE = "RECUR_CGROUP"
JOBS_UNIT = "recur-jobs.service"

_MOUNT = "/sys/fs/cgroup"
_CONTROLLERS = {"memory": "memory", "cpu": "cpu", "processes": "pids"}  # by the limit that needs each
_CPU_PERIOD_MICROSECONDS = 100_000
_LEAST_QUOTA_MICROSECONDS = 1000  # the kernel takes no less
_MOST_PROCESSES = 4_194_304  # nor more


class Cgroup(Struct, frozen=True):
    path: str

    def add(self, pid: int = 0) -> None:
        """0 is this process."""
        self.write("cgroup.procs", pid)

    def pids(self) -> set[int]:
        """With those of the cgroups under it."""
        pids: set[int] = set()
        for folder, _, _ in os.walk(self.path):
            pids.update(map(int, Cgroup(folder).read("cgroup.procs").split()))
        return pids - {0}  # 0 stands for a process of another PID namespace

    def is_populated(self) -> bool:
        return self._count("cgroup.events", "populated") > 0

    def ran_out_of_memory(self) -> bool:
        """Whether the OOM killer took any of its processes, for its own limit or the machine's."""
        return self._count("memory.events", "oom_kill") > 0

    def signal(self, number: int, *, except_for: set[int]) -> None:
        if number == signal.SIGKILL:
            with suppress(OSError):  # from Linux 5.14; it also reaches other users' processes
                self.write("cgroup.kill", 1)
        for pid in self.pids() - except_for:
            system.signal_process(pid, number)

    def remove(self) -> None:
        """Unless something is still in it."""
        with suppress(OSError):
            os.rmdir(self.path)

    def read(self, name: str) -> str:
        """Empty if the cgroup is gone, or lacks the controller."""
        try:
            with open(f"{self.path}/{name}", "rb", buffering=0) as file:
                return file.read().decode()
        except OSError:
            return ""

    def write(self, name: str, value: object) -> None:
        fd = os.open(f"{self.path}/{name}", os.O_WRONLY)
        try:
            os.write(fd, str(value).encode())
        finally:
            os.close(fd)

    def _count(self, name: str, counter: str) -> int:
        counts = dict(line.split() for line in self.read(name).splitlines())
        return int(counts.get(counter, 0))


class Delegation:
    """The cgroup that recur was given, and those that it makes in it."""

    def __init__(self, path: str) -> None:
        self.root = Cgroup(path)
        self._supervisors = Cgroup(f"{path}/supervisors")
        self._found_empty: set[Cgroup] = set()

    def fault(self) -> str | None:
        """Why it can't be used."""
        path = self.root.path
        if not os.path.isdir(path):
            return f"the cgroup {path} does not exist"
        if not os.path.exists(f"{path}/cgroup.controllers"):
            return f"{path} is not a cgroup of version 2"
        # Only the machine's root cgroup has no type.
        if path.endswith(".slice") or not os.path.exists(f"{path}/cgroup.type"):
            return f"the cgroup {path} belongs to the system, and can't be delegated"
        if not os.access(f"{path}/cgroup.subtree_control", os.W_OK):
            return f"the cgroup {path} is not delegated to this user"
        return None

    def join(self) -> None:
        """Get it ready, and move this process in. Raises OSError."""
        with suppress(FileExistsError):
            os.mkdir(self._supervisors.path)
        for pid in self.root.read("cgroup.procs").split():
            with suppress(ProcessLookupError):
                self._supervisors.add(int(pid))
        available = self.root.read("cgroup.controllers").split()
        if wanted := [f"+{name}" for name in _CONTROLLERS.values() if name in available]:
            self.root.write("cgroup.subtree_control", " ".join(wanted))
        try:
            self._supervisors.add()
        except PermissionError:
            _ask_systemd_to_add_us(self._supervisors)

    def of_job(self, key: str) -> Cgroup:
        return Cgroup(f"{self.root.path}/job-{key}")

    def create(self, key: str, limits: Limits) -> Cgroup:
        """Raises OSError."""
        cgroup = self.of_job(key)
        with suppress(FileExistsError):  # a call is forked again if its fork server dies
            os.mkdir(cgroup.path)
        try:
            _set_limits(cgroup, limits)
        except OSError:
            cgroup.remove()
            raise
        return cgroup

    @contextmanager
    def visiting(self, cgroup: Cgroup) -> Iterator[None]:
        """A child that is started meanwhile is born in the cgroup."""
        cgroup.add()
        try:
            yield
        finally:
            self._supervisors.add()

    def sweep(self) -> None:
        """Remove the cgroups that daemons have since left, or that a dead supervisor could not remove.

        Another supervisor may be about to fill an empty one, so it goes only if the last sweep saw it too.
        """
        jobs = map(Cgroup, glob(f"{self.root.path}/job-*"))
        empty = {cgroup for cgroup in jobs if not cgroup.is_populated()}
        for cgroup in empty & self._found_empty:
            for folder, _, _ in os.walk(cgroup.path, topdown=False):
                Cgroup(folder).remove()
        self._found_empty = empty


def delegated_path() -> str:
    """What RECUR_CGROUP names, or nothing. A relative path starts at the cgroup of this process."""
    given = os.environ.get(VARIABLE, "")
    if not given or os.path.isabs(given):
        return given and os.path.normpath(given)
    with suppress(OSError), open("/proc/self/cgroup") as file:
        for line in file:
            if line.startswith("0::"):
                return os.path.normpath(f"{_MOUNT}{line[3:].rstrip()}/{given}")
    return ""


def needed_by(limits: Limits) -> list[str]:
    """The names of the limits that take a cgroup."""
    return [name for name in _CONTROLLERS if getattr(limits, name) is not None]


def why_unenforceable(limits: Limits, path: str, fault: str | None = None) -> str | None:
    """None if the cgroup at `path` can enforce them. `fault` is what is known to be wrong with it."""
    names = needed_by(limits)
    if not names:
        return None
    if not path:
        fault = "recur has no cgroup; `recur unit --install` gives it one"
    elif not (fault := fault or Delegation(path).fault()):
        available = Cgroup(path).read("cgroup.controllers").split()
        names = [name for name in names if _CONTROLLERS[name] not in available]
        fault = f"the cgroup {path} lacks the controller"
    return f"can't limit {' or '.join(names)}: {fault}" if names else None


def why_runner_cannot_enforce(limits: Limits) -> str | None:
    """For a command, which lacks the unit's environment: it also looks where the installed units would be."""
    if not needed_by(limits):
        return None
    if path := delegated_path():
        return why_unenforceable(limits, path)
    user_units = f"{_MOUNT}/user.slice/user-*.slice/user@*.service"
    slices = (f"{_MOUNT}/system.slice", f"{user_units}/app.slice", user_units)
    paths = [path for parent in slices for path in glob(f"{parent}/{JOBS_UNIT}") if os.access(path, os.W_OK)]
    causes = [why_unenforceable(limits, path) for path in paths or [""]]
    return causes[0] if all(causes) else None


def _set_limits(cgroup: Cgroup, limits: Limits) -> None:
    if limits.memory is not None:
        cgroup.write("memory.max", limits.memory)
        cgroup.write("memory.oom.group", 1)  # half a pipeline must not go on as if nothing had happened
        with suppress(FileNotFoundError):  # or the rest would go to swap, and slow the whole machine
            cgroup.write("memory.swap.max", 0)
    if limits.cpu is not None:
        quota = max(round(limits.cpu * _CPU_PERIOD_MICROSECONDS), _LEAST_QUOTA_MICROSECONDS)
        cgroup.write("cpu.max", f"{quota} {_CPU_PERIOD_MICROSECONDS}")
    if limits.processes is not None:
        cgroup.write("pids.max", min(limits.processes, _MOST_PROCESSES))
    if limits.nice is not None:
        with suppress(FileNotFoundError):  # with this controller, niceness counts only within a cgroup
            cgroup.write("cpu.weight.nice", limits.nice)


def _ask_systemd_to_add_us(cgroup: Cgroup) -> None:
    """The kernel lets only root move a process between two system units; systemd does it for their user."""
    parent, name = os.path.split(cgroup.path)
    manager = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]
    call = ["AttachProcessesToUnit", "ssau", os.path.basename(parent), f"/{name}", "1", str(os.getpid())]
    spec = ExecSpec(program="busctl", argv=["busctl", "call", *manager, *call], env={"PATH": os.defpath})
    busctl = spawn(spec, stdin=None, stdout=None, stderr=PIPE)
    _, complaint = busctl.communicate()
    if busctl.returncode:
        raise OSError(f"systemd refused: {complaint.decode(errors='replace').strip()}")
