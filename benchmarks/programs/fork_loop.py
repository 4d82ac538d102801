"""Forks so many Python jobs, one at a time on each core. Each exits in the usual way."""

import os
import sys

for number in range(int(sys.argv[1])):
    if number >= len(os.sched_getaffinity(0)):
        os.wait()
    if not os.fork():
        import quick_job  # type: ignore[import-not-found]

        quick_job.record()
        break
