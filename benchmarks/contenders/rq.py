"""RQ, with a worker for each core. A worker has imported the job, and forks once for each run.

It needs `redis-server` on the PATH. That listens on a socket in the scratch folder, and saves nothing.
"""

import os
import shutil
from pathlib import Path

from benchmarks.scratch import PROGRAMS, Scratch

RQ = "RQ"


def start_rq(venv: Path, scratch: Scratch, count: int) -> None:
    """Enqueue so many jobs, and then start the workers."""
    server, address = shutil.which("redis-server"), scratch.folder / "redis"
    if not server:
        raise RuntimeError("RQ needs redis-server; install it, or give --no-peers")
    scratch.launch(server, "--port", "0", "--unixsocket", address, "--save", "")
    scratch.wait_for(address.exists, "Redis to be ready")
    app = venv / "bin/python", PROGRAMS / "rq_app.py", address
    scratch.timed(*app, str(count))
    for _ in os.sched_getaffinity(0):
        scratch.launch(*app)
