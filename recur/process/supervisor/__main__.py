"""Arguments: the spool folder, this supervisor's number, and its timeouts.

Descriptor 0 is a socket to the runner, and 1 is the folder's lock.
"""

import os
import socket
import sys
from dataclasses import fields

from recur.process.messages import Timeouts
from recur.process.supervisor.service import Supervisor
from recur.process.system import set_process_name


def main(folder: str, number: str, *seconds: str) -> int:
    set_process_name("recur-supervise")
    names = (field.name for field in fields(Timeouts))
    timeouts = Timeouts(**dict(zip(names, map(float, seconds), strict=True)))
    runner, folder_lock = socket.socket(fileno=os.dup(0)), os.dup(1)
    os.dup2(2, 0)
    os.dup2(2, 1)
    return Supervisor(runner, folder_lock, folder, int(number), timeouts).run()


sys.exit(main(*sys.argv[1:]))
