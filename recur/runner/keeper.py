"""The main process of recur-jobs.service. It keeps the jobs' cgroup while runners come and go.

When the unit stops, as at a shutdown, it has the supervisors stop their jobs. If systemd signalled the jobs
itself, they would have no grace of their own, and nobody would know why they had ended.
"""

import os
import signal
import sys
import time

from recur.process import system
from recur.process.cgroup import Cgroup, Delegation, delegated_path
from recur.process.messages import SHUTDOWN_SIGNAL, SUPERVISOR_NAME
from recur.runner.systemd import Systemd

_POLL_SECONDS = 0.1
_LEFTOVER_GRACE_SECONDS = 10
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def main() -> None:
    system.set_process_name("recur-jobs")
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    systemd, delegation = Systemd(), Delegation(delegated_path())
    if fault := delegation.fault():  # the runner needs this unit, and most jobs need no cgroup
        print(f"jobs get no cgroups: {fault}", file=sys.stderr, flush=True)
    else:
        delegation.join()
    systemd.ready()
    signal.sigwait(_STOP_SIGNALS)
    if not fault:
        _stop_jobs(delegation.root, systemd)
        _stop_leftovers(delegation.root, systemd)


def _stop_jobs(root: Cgroup, systemd: Systemd) -> None:
    """A supervisor exits after its last job, or soon after the longest grace."""
    while supervisors := [pid for pid in root.pids() if system.process_name(pid) == SUPERVISOR_NAME]:
        for pid in supervisors:
            system.signal_process(pid, SHUTDOWN_SIGNAL)
        systemd.extend_timeout(_LEFTOVER_GRACE_SECONDS)
        time.sleep(_POLL_SECONDS)


def _stop_leftovers(root: Cgroup, systemd: Systemd) -> None:
    """Daemons that jobs left, and jobs whose supervisor died. systemd kills what remains when we exit."""
    ourselves = {os.getpid()}
    root.signal(signal.SIGTERM, except_for=ourselves)
    systemd.extend_timeout(2 * _LEFTOVER_GRACE_SECONDS)
    deadline = time.monotonic() + _LEFTOVER_GRACE_SECONDS
    while root.pids() - ourselves and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    main()
