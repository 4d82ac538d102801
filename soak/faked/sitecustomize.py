"""libfaketime 0.9.10 rejects the system call behind `time.sleep`, so processes under it use another."""

import select
import time

time.sleep = lambda seconds: select.select([], [], [], seconds)  # type: ignore[assignment, arg-type]
