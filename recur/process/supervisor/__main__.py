"""Arguments: the spool folder, this supervisor's number, the delegated cgroup or nothing, and its timeouts.

Descriptor 0 is a socket to the runner, and 1 is the folder's lock.
"""

import os
import signal
import socket
import sys

from recur.process.messages import SHUTDOWN_SIGNAL, SUPERVISOR_NAME, Timeouts
from recur.process.supervisor.service import Supervisor
from recur.process.system import set_process_name


def main(folder: str, number: str, cgroup: str, *seconds: str) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, [SHUTDOWN_SIGNAL])  # until it is handled
    set_process_name(SUPERVISOR_NAME)
    timeouts = Timeouts(**dict(zip(Timeouts.__struct_fields__, map(float, seconds), strict=True)))
    runner, folder_lock = socket.socket(fileno=os.dup(0)), os.dup(1)
    os.dup2(2, 0)
    os.dup2(2, 1)
    return Supervisor(runner, folder_lock, folder, int(number), cgroup, timeouts).run()


sys.exit(main(*sys.argv[1:]))
